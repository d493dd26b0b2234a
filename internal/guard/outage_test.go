package guard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
)

func withRefunds(yaml string) string {
	return edited(yaml, "undo: none", `undo: {request: POST /refunds, body: {of: "{{body.note}}"}}`)
}

func TestASagaWhoseAgentWaitsOutABreakerDoesNotTimeOut(t *testing.T) {
	duringOutages(t, withRefunds(withHealth)+"sagas: {timeout: 20s, on_timeout: compensate}\n", func(t *testing.T, o *outageRig) {
		const second = `{"amount":6,"note":"second"}`
		o.wantCode(o.write(bob, "/pay", `{"amount":5,"note":"first"}`, saga), "")
		o.trip(ann)
		o.pass(2 * time.Second)
		for range 12 {
			reply := o.write(bob, "/pay", second, saga)
			o.wantCode(reply, refusal.UpstreamUnreachable)
			o.pass(reply.RetryAfter)
		}
		o.down.Store(false)
		o.pass(o.write(bob, "/pay", second, saga).RetryAfter)
		o.wantCode(o.write(bob, "/pay", second, saga), "")
		o.up.WantHits(t, "POST /refunds", 0)
	})
}

func TestARewindWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		yaml string
		// noticed says that agents' writes have failed first.
		noticed bool
		inDoubt int
	}{
		"by its own trials":              {outages, false, 18},
		"with a health read, not asked":  {withHealth, false, 18},
		"while the health read is known": {withHealth, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			duringOutages(t, withRefunds(c.yaml), func(t *testing.T, o *outageRig) {
				const calls = 60
				var ids []call.ID
				for range calls {
					ids = append(ids, o.pays(1, bob, "").Call.ID)
				}
				if o.down.Store(true); c.noticed {
					o.trip(ann)
					o.pass(2 * time.Second)
				}
				id := o.rewind(ids...)
				if o.pass(5 * time.Minute); c.noticed {
					o.stop()
					o.pass(time.Minute) // so that the undo is due before the new process has made its own health read
					o.start()
					o.pass(time.Millisecond)
				}
				equal(t, "what it waits for", o.wholeSaga(id).WaitsFor, "bank")
				o.down.Store(false)
				o.pass(time.Minute)
				undos := map[compensate.UndoState]int{}
				for _, step := range o.wholeSaga(id).Steps {
					undos[step.Undo()]++
				}
				equal(t, "undos in doubt", undos[compensate.InDoubt], c.inDoubt)
				equal(t, "undos done", undos[compensate.Undone], calls-c.inDoubt)
				o.up.WantHits(t, "POST /refunds", calls)
			})
		})
	}
}

func TestAnOutageThatWentQuietLongAgoHidesNoNewCall(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.trip(ann) // and nobody writes again, so nothing shows that it is over
		o.down.Store(false)
		o.pass(time.Hour)
		lost := o.writes(1, ann, "/mail", "poison", refusal.OutcomeUnknown).Call
		equal(t, "whether the call is in the outage", !lost.OutageSince.IsZero(), false)
		o.writes(1, ann, "/mail", "", "")
		o.wantTold("pager", "upstream.down call.unknown upstream.up")
	})
}

func TestASlowAgentsFailuresBeginNoFurtherOutages(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.writes(5, ann, "/pay", "poison", refusal.OutcomeUnknown)
		for range 3 {
			o.writes(1, ann, "/mail", "", "")
			o.pass(quiet)
			o.writes(1, ann, "/pay", "poison", refusal.OutcomeUnknown)
		}
		o.pass(quiet)
		const told = downAndUp + " call.unknown call.unknown call.unknown"
		o.wantTold("pager", told)
		equal(t, "whether the end claims only what is known", strings.Contains(o.up.Hits("POST /hook/pager")[1].Body, "have not been tried again"), true)

		for range 5 { // as fast as its breaker allows
			o.writes(1, ann, "/pay", "poison", refusal.OutcomeUnknown)
			o.pass(30 * time.Second)
		}
		o.wantTold("pager", told+" upstream.down")
	})
}

func TestTheEndOfAnOutageIsNotToldBeforeItsStart(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.deaf.Store(true)
		o.trip(ann)
		o.pass(20 * time.Second)
		failed := len(o.up.Hits("POST /hook/pager"))
		o.deaf.Store(false)
		o.down.Store(false)
		o.pays(1, ann, "")
		o.pass(10 * time.Minute)
		o.wantTold("pager", strings.Repeat("upstream.down ", failed)+downAndUp)
	})
}

func TestAnOutageIsShownWhileItStopsWritesThoughNoCallIsUnknown(t *testing.T) {
	duringOutages(t, withHealth, func(t *testing.T, o *outageRig) {
		shownTo := func(tenant string) string {
			inbox, r := console.New(o.DB, o.Life).NewInbox(), approvals.Reviewer{Tenants: []string{tenant}}
			_, err := inbox.Tally(t.Context(), r)
			o.must(err)
			return fmt.Sprint(len(inbox.Stoppages(r)))
		}
		o.trip(ann)
		equal(t, "outages shown to acme and to globex", shownTo("acme")+shownTo("globex"), "10")
		o.pass(time.Hour)
		equal(t, "… once the health read fails", shownTo("acme")+shownTo("globex"), "11")
		o.down.Store(false)
		o.pass(time.Minute)
		equal(t, "… and once it passes", shownTo("acme")+shownTo("globex"), "00")
	})
}

func TestAFailingHealthReadBeginsAnOutageThoughFewCallsAreUnknown(t *testing.T) {
	duringOutages(t, withHealth, func(t *testing.T, o *outageRig) {
		o.writes(5, ann, "/pay", "poison", refusal.OutcomeUnknown)
		o.pass(quiet)
		o.wantTold("pager", downAndUp)
		o.down.Store(true)
		o.pays(1, ann, refusal.OutcomeUnknown)
		o.pass(time.Hour)
		o.pays(1, bob, refusal.UpstreamUnreachable)
		o.wantTold("pager", downAndUp+" upstream.down")
		o.down.Store(false)
		o.pass(time.Minute)
		o.wantTold("acme", downAndUp+" "+downAndUp)
	})
}

func TestASagaWhoseAgentRetriesAFailingSnapshotDoesNotTimeOut(t *testing.T) {
	yaml := edited(withRefunds(outages), "mail: {match: POST /mail}", "mail: {match: POST /mail, before: GET /mailbox}") + "sagas: {timeout: 20s, on_timeout: compensate}\n"
	duringOutages(t, yaml, func(t *testing.T, o *outageRig) {
		o.wantCode(o.write(ann, "/pay", `{"amount":5,"note":"first"}`, saga), "")
		o.down.Store(true)
		for range 6 {
			o.wantCode(o.write(ann, "/mail", `{}`, saga), refusal.UpstreamUnreachable)
			o.pass(15 * time.Second)
		}
		o.up.WantHits(t, "POST /refunds", 0)
		o.pass(10 * time.Second) // and then it does go quiet
		o.up.WantHits(t, "POST /refunds", 1)
	})
}
