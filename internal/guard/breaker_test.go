package guard_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/guard"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/store"
)

// outages has a destination that asks for outages, two that ask for one tenant's, and one that does not ask.
const outages = `
upstreams:
  bank: {url: "${UPSTREAM}", timeout: 30s, breaker: {after: 5}}
agents:
  ann: {token: ann-token, tenant: acme}
  bob: {token: bob-token, tenant: globex}
approvals:
  high: {wait: 0s, expires: 1h}
tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 9000}}, risk: deny, reason: HUGE}
    undo: none
  mail: {match: POST /mail}
x-hook: &hook {secret: dGhlIHNpZ25pbmcga2V5IG9mIHRoZXNlIHRlc3Rz}
x-asks: &asks [upstream.down, upstream.up, call.unknown]
notifications:
  pager: {<<: *hook, url: "${UPSTREAM}/hook/pager", events: *asks}
  acme: {<<: *hook, url: "${UPSTREAM}/hook/acme", events: *asks, tenants: acme}
  globex: {<<: *hook, url: "${UPSTREAM}/hook/globex", events: *asks, tenants: globex}
  usual: {<<: *hook, url: "${UPSTREAM}/hook/usual"}
`

var (
	withHealth = edited(outages, "after: 5", "after: 5, health: GET /healthz")
	ann, bob   = request.Caller{Agent: "ann", Tenant: "acme"}, request.Caller{Agent: "bob", Tenant: "globex"}
)

const (
	// quiet outlasts the wait for more unknown calls.
	quiet     = 91 * time.Second
	downAndUp = "upstream.down upstream.up"
)

// outageRig is a rig whose upstream can be taken down, and which also receives notifications.
type outageRig struct {
	*rig
	// down fails every write and the health read. A write whose body has "poison" always fails.
	down atomic.Bool
	// deaf fails every notification.
	deaf atomic.Bool
	// ran counts, by body, the writes that the upstream has carried out.
	ran  sync.Map
	sent int
}

func duringOutages(t *testing.T, yaml string, test func(*testing.T, *outageRig)) {
	o := &outageRig{}
	onControlledTime(t, yaml, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case strings.HasPrefix(r.URL.Path, "/hook/"):
			w.Header().Set("Connection", "close") // a connection that waits would keep the clock from moving
			if o.deaf.Load() {
				w.WriteHeader(http.StatusInternalServerError)
			}
		case o.down.Load() && r.Method == http.MethodGet:
			w.WriteHeader(http.StatusServiceUnavailable)
		case o.down.Load(), strings.Contains(string(body), "poison"):
			gatetest.Drop()
		default:
			count, _ := o.ran.LoadOrStore(string(body), new(atomic.Int32))
			count.(*atomic.Int32).Add(1)
			gatetest.JSON(w, http.StatusOK, `{}`)
		}
	}, func(t *testing.T, r *rig) {
		o.rig = r
		test(t, o)
	})
}

// write sends a body under a key that is made from it.
func (o *outageRig) write(from request.Caller, path, body, saga string) guard.Reply {
	lease, err := new(share.Memory).Open("", 0, 1<<20)
	o.must(err)
	defer lease.Close()
	return o.Guard.Handle(o.t.Context(), &guard.Incoming{Lease: lease, Caller: from, Key: body, Saga: saga, Request: request.Request{
		Upstream: "bank", Method: http.MethodPost, Path: path, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body),
	}})
}

// writes sends n writes that differ from all before, each of which must get this refusal. It returns the last reply.
func (o *outageRig) writes(n int, from request.Caller, path, note string, want refusal.Code) (reply guard.Reply) {
	o.t.Helper()
	for range n {
		o.sent++
		reply = o.write(from, path, fmt.Sprintf(`{"amount":5,"note":"%s%d"}`, note, o.sent), "")
		o.wantCode(reply, want)
	}
	return reply
}

func (o *outageRig) pays(n int, from request.Caller, want refusal.Code) guard.Reply {
	o.t.Helper()
	return o.writes(n, from, "/pay", "", want)
}

// trip takes the upstream down, and opens an agent's circuit for payments.
func (o *outageRig) trip(from request.Caller) {
	o.t.Helper()
	o.down.Store(true)
	o.pays(5, from, refusal.OutcomeUnknown)
	o.pays(1, from, refusal.UpstreamUnreachable)
}

// wantTold checks the events that a destination has had, in order.
func (o *outageRig) wantTold(destination, want string) {
	o.t.Helper()
	o.pass(100 * time.Millisecond)
	var events []string
	for _, hit := range o.up.Hits("POST /hook/" + destination) {
		events = append(events, gjson.Get(hit.Body, "type").Str)
	}
	equal(o.t, "the events at "+destination, strings.Join(events, " "), want)
}

func (o *outageRig) calls(state call.State) (n int) {
	for _, err := range records.EachCall(o.t.Context(), o.DB.Records, state) {
		o.must(err)
		n++
	}
	return n
}

func (o *outageRig) inbox(r approvals.Reviewer) []console.Group {
	page, err := console.New(o.DB, o.Life).NewInbox().Page(o.t.Context(), r, console.InboxFilter{Need: console.NeedsOutcome}, 1)
	o.must(err)
	return page.Groups
}

func TestAFiveMinuteOutageLeavesFewUnknownCallsAndTwoNotifications(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		yaml   string
		atMost int
	}{"with trials": {outages, 20}, "with health": {withHealth, 5}} {
		t.Run(name, func(t *testing.T) {
			duringOutages(t, c.yaml, func(t *testing.T, o *outageRig) {
				const writes = 200
				var stopped []string
				o.down.Store(true)
				for i := range writes {
					body := fmt.Sprintf(`{"amount":5,"order":%d}`, i)
					if reply := o.write(ann, "/pay", body, ""); reply.Call != nil {
						o.wantCode(reply, refusal.OutcomeUnknown)
					} else {
						o.wantCode(reply, refusal.UpstreamUnreachable)
						stopped = append(stopped, body)
					}
					o.pass(5 * time.Minute / writes)
				}
				unknown := o.calls(call.Unknown)
				t.Logf("%d unknown calls, %d writes stopped, %d health reads", unknown, len(stopped), len(o.up.Hits("GET /healthz")))
				equal(t, "few are unknown", unknown >= 5 && unknown <= c.atMost, true)
				equal(t, "the calls", o.calls(""), unknown)
				o.up.WantHits(t, "POST /pay", unknown)
				groups := o.inbox(approvals.Operator())
				equal(t, "the inbox is one ongoing outage", len(groups) == 1 && groups[0].Outage.Ongoing && len(groups[0].Calls) == unknown, true)

				o.down.Store(false)
				o.pass(o.write(ann, "/pay", stopped[0], "").RetryAfter)
				for _, body := range slices.Concat(stopped, stopped) {
					o.wantCode(o.write(ann, "/pay", body, ""), "")
					count, _ := o.ran.Load(body)
					equal(t, "runs of "+body, count.(*atomic.Int32).Load(), 1)
				}
				o.pass(2 * quiet)
				o.wantTold("pager", downAndUp)
				o.wantTold("acme", downAndUp)
				o.wantTold("globex", "")
				o.wantTold("usual", strings.TrimSpace(strings.Repeat("call.unknown ", unknown)))
				equal(t, "the outage goes on", o.inbox(approvals.Operator())[0].Outage.Ongoing, false)
			})
		})
	}
}

func TestTrialsComeFurtherApartUntilOneIsAnswered(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.down.Store(true)
		o.pays(4, ann, refusal.OutcomeUnknown)
		o.down.Store(false)
		o.pays(1, ann, "") // so those four do not count
		o.trip(ann)
		for _, seconds := range []int{1, 2, 4, 8, 16, 30, 30} {
			wait := time.Duration(seconds) * time.Second
			equal(t, "the wait", o.pays(1, ann, refusal.UpstreamUnreachable).RetryAfter, wait)
			o.pass(wait - time.Millisecond)
			o.pays(1, ann, refusal.UpstreamUnreachable)
			o.pass(time.Millisecond)
			o.pays(1, ann, refusal.OutcomeUnknown)
		}
		o.down.Store(false)
		o.pass(30 * time.Second)
		o.pays(3, ann, "")
	})
}

func TestAnOpenBreakerStopsOnlyWhatWouldBeSent(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		const lost, step = `{"amount":5,"note":"poison"}`, `{"amount":6}`
		o.wantCode(o.write(ann, "/pay", small, saga), "")
		o.wantCode(o.write(ann, "/pay", lost, ""), refusal.OutcomeUnknown)
		o.writes(4, ann, "/pay", "poison", refusal.OutcomeUnknown)

		o.wantCode(o.write(ann, "/pay", step, saga), refusal.UpstreamUnreachable)
		equal(t, "a retry is replayed", o.write(ann, "/pay", small, saga).Replayed, true)
		o.wantCode(o.write(ann, "/pay", lost, ""), refusal.OutcomeUnknown)
		o.wantCode(o.write(ann, "/pay", `{"amount":9001}`, ""), refusal.Denied)
		held := o.write(ann, "/pay", large, saga)
		o.wantCode(held, refusal.ApprovalRequired)
		o.approve(held.Call)
		o.wantCode(o.write(ann, "/pay", large, saga), refusal.UpstreamUnreachable)
		o.wantState(held.Call.ID, call.Approved)
		o.up.WantHits(t, "POST /pay", 6)
		o.pays(1, bob, "")
		o.writes(1, ann, "/mail", "", "")

		o.pass(time.Second)
		o.wantCode(o.write(ann, "/pay", large, saga), "")
		o.wantCode(o.write(ann, "/pay", step, saga), "")
		found, err := o.Guard.OwnSaga(t.Context(), ann, saga, 0)
		o.must(err)
		equal(t, "the saga", found.State, compensate.Open)
	})
}

func TestACallThatRunsOnApprovalWaitsOutAFailingHealthRead(t *testing.T) {
	duringOutages(t, edited(withHealth, "expires: 1h", "expires: 1h, run: on_approval"), func(t *testing.T, o *outageRig) {
		o.trip(ann)
		o.pass(time.Second)
		o.writes(1, bob, "/mail", "", refusal.UpstreamUnreachable)
		held := o.write(bob, "/pay", large, "").Call
		o.approve(held)
		o.pass(time.Minute)
		o.wantState(held.ID, call.Approved)
		o.up.WantHits(t, "POST /pay", 5)
		o.down.Store(false)
		o.pass(time.Minute)
		o.wantState(held.ID, call.Succeeded)
		o.up.WantHits(t, "POST /pay", 6)
		o.wantTold("pager", downAndUp)
	})
}

func TestAHealthReadThatPassesWhileOneToolFailsMakesOneOutage(t *testing.T) {
	duringOutages(t, withHealth, func(t *testing.T, o *outageRig) {
		o.writes(5, ann, "/pay", "poison", refusal.OutcomeUnknown)
		for range 8 {
			o.pass(o.pays(1, ann, refusal.UpstreamUnreachable).RetryAfter)
			o.pays(1, bob, "")
			o.writes(1, ann, "/pay", "poison", refusal.OutcomeUnknown)
		}
		o.wantTold("pager", "upstream.down")
		o.pass(30 * time.Second)
		o.pays(1, ann, "")
		o.wantTold("pager", downAndUp)
	})
}

func TestWritesThatComeTogetherGetOneTrial(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.trip(ann)
		o.pass(time.Second)
		var writers sync.WaitGroup
		for i := range 30 {
			writers.Go(func() { o.write(ann, "/pay", fmt.Sprintf(`{"amount":5,"writer":%d}`, i), "") })
		}
		writers.Wait()
		o.up.WantHits(t, "POST /pay", 6)
	})
}

func TestATrialThatIsNotClaimedGoesToTheNextWrite(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.trip(ann)
		o.down.Store(false)
		o.pass(time.Second)
		o.store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
		o.pays(1, ann, refusal.StoreUnavailable)
		o.store.Break(nil)
		// This one's transaction runs again, once its body has been stored in pieces.
		big := fmt.Sprintf(`{"amount":5,"note":%q}`, strings.Repeat("x", records.PieceSize))
		o.wantCode(o.write(ann, "/pay", big, ""), "")
	})
}

func TestARepeatCanBeTheTrial(t *testing.T) {
	duringOutages(t, edited(outages, "undo: none", "repeatable: true"), func(t *testing.T, o *outageRig) {
		o.down.Store(true)
		for range 6 { // one write, however often it is repeated
			o.wantCode(o.write(ann, "/pay", small, ""), refusal.OutcomeUnknown)
		}
		o.pays(4, ann, refusal.OutcomeUnknown)
		o.down.Store(false)
		o.wantCode(o.write(ann, "/pay", small, ""), refusal.OutcomeUnknown)
		o.up.WantHits(t, "POST /pay", 10)
		o.pass(time.Second)
		o.wantCode(o.write(ann, "/pay", small, ""), "")
		o.wantTold("pager", downAndUp)
	})
}

func TestALoneUnknownCallIsToldOnceItProvesToBeNoOutage(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		o.writes(1, ann, "/pay", "poison", refusal.OutcomeUnknown)
		o.wantTold("usual", "call.unknown")
		o.wantTold("pager", "")
		o.pays(1, ann, "")
		o.wantTold("pager", "call.unknown")

		o.writes(1, bob, "/pay", "poison", refusal.OutcomeUnknown) // and bob is not heard from again
		o.stop()
		o.start()
		o.pass(quiet)
		o.wantTold("pager", "call.unknown call.unknown")
		o.wantTold("usual", "call.unknown call.unknown")
		o.wantTold("globex", "call.unknown")
		left, err := records.Outages.ReadOne(t.Context(), o.DB.Records, "bank")
		o.must(err)
		equal(t, "the upstream's record", left, nil)
		equal(t, "the inbox has an outage", o.inbox(approvals.Operator())[0].Outage, nil)
	})
}

func TestOneOutageSpansAgentsToolsAndARestart(t *testing.T) {
	duringOutages(t, outages, func(t *testing.T, o *outageRig) {
		began := time.Now()
		o.down.Store(true)
		o.writes(2, ann, "/mail", "", refusal.OutcomeUnknown)
		for range 5 { // as slowly as sends that time out
			o.pass(15 * time.Second)
			o.pays(1, ann, refusal.OutcomeUnknown)
		}
		o.wantTold("globex", "")
		o.stop()
		o.start()
		o.trip(bob)
		o.trip(ann)
		groups := o.inbox(approvals.Operator())
		equal(t, "the inbox is one outage", len(groups) == 1 && groups[0].Size == 17 && groups[0].Outage.Since.Equal(began), true)
		equal(t, "a tenant's part of it", o.inbox(approvals.Reviewer{Tenants: []string{"globex"}})[0].Size, 5)

		o.down.Store(false)
		o.pass(time.Second)
		o.pays(1, ann, "")
		o.wantTold("pager", "upstream.down") // bob's writes may still be failing
		o.pass(quiet)
		for _, destination := range []string{"pager", "acme", "globex"} {
			o.wantTold(destination, downAndUp)
		}

		o.trip(ann)
		o.wantTold("pager", downAndUp+" upstream.down")
		o.wantTold("globex", downAndUp)
		equal(t, "the groups", len(o.inbox(approvals.Operator())), 2)
	})
}

func TestAfterARestartTheHealthReadEndsTheOutage(t *testing.T) {
	duringOutages(t, withHealth, func(t *testing.T, o *outageRig) {
		o.trip(ann)
		o.pass(2 * time.Second)
		o.stop()
		o.start()
		o.pass(time.Millisecond)
		o.pays(1, bob, refusal.UpstreamUnreachable)
		o.down.Store(false)
		o.pass(3 * time.Second)
		o.wantTold("pager", downAndUp)
	})
}

func TestAReloadKeepsABreakerUnlessItChangesWhatThatKnows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		old, replacement string
		want             refusal.Code
	}{
		"another tool":     {"mail: {", "post: {", refusal.UpstreamUnreachable},
		"no breaker":       {"{after: 5, health: GET /healthz}", "false", ""},
		"no health read":   {", health: GET /healthz", "", ""},
		"another address":  {`", timeout`, `/v2", timeout`, ""},
		"a different read": {"/healthz", "/ready", ""},
	} {
		t.Run(name, func(t *testing.T) {
			duringOutages(t, withHealth, func(t *testing.T, o *outageRig) {
				o.trip(ann)
				o.pass(20 * time.Second)
				o.down.Store(c.want != "")
				o.reload(c.old, c.replacement)
				o.pays(1, ann, c.want)
				o.pass(time.Second)
				if c.want == "" {
					o.wantTold("pager", downAndUp)
				}
			})
		})
	}
}

func TestWithNoBreakerEveryWriteIsSentAndToldOf(t *testing.T) {
	duringOutages(t, edited(outages, "{after: 5}", "false"), func(t *testing.T, o *outageRig) {
		o.down.Store(true)
		o.pays(7, ann, refusal.OutcomeUnknown)
		o.wantTold("pager", strings.TrimSpace(strings.Repeat("call.unknown ", 7)))
	})
}
