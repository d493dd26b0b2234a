package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// withMail is bank after a deploy that adds an upstream, with a tool that runs on approval, is probed and is undone.
var withMail = edited(bank, "reviewers:", `  post: {url: "${UPSTREAM}/post", timeout: 30s, breaker: false}
reviewers:`, "  pay:\n", "  pay:\n    upstream: bank\n") + `  mail:
    upstream: post
    match: POST /mail
    rules: [{if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}]
    approval: {run: on_approval}
    undo: DELETE /mail
    reconcile: {request: "GET /sent", succeeded: {response.sent: {eq: true}}}
`

// startDeploy starts three replicas with the old policy, and then one with the new.
func startDeploy(t *testing.T, up *gatetest.Upstream, oldYAML, newYAML string) (old []*gatetest.Gateway, fresh *gatetest.Gateway) {
	backend := gatetest.Redis(t)
	for range 3 {
		old = append(old, gatetest.StartOn(t, backend, up, oldYAML))
	}
	return old, gatetest.StartOn(t, backend, up, newYAML)
}

func TestOldReplicasLeaveTheApprovedCallsOfANewerPolicy(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	old, fresh := startDeploy(t, up, bank, withMail)
	var held []string
	for i := range 20 {
		held = append(held, fresh.Send("POST /post/mail", fmt.Sprintf(`{"amount":%d}`, 2000+i)).WantHeld().CallID())
	}
	old[0].Restart() // it is no newer for that
	for i, id := range held {
		old[i%3].Approve("alice", id).Want(200)
		fresh.AwaitState("alice", "/calls/"+id, "succeeded")
	}
	up.WantHits(t, "POST /post/mail", 20)
}

func TestOldReplicasLeaveTheProbesAndUndosOfANewerPolicy(t *testing.T) {
	t.Parallel()
	var probes atomic.Int64
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "drop" {
			gatetest.Drop()
		}
		gatetest.JSON(w, 200, fmt.Sprintf(`{"sent":%t}`, r.Method == http.MethodGet && probes.Add(1) > 20))
	})
	_, fresh := startDeploy(t, up, bank, withMail)
	var unknown []string
	for i := range 10 {
		body := fmt.Sprintf(`{"amount":%d}`, i)
		unknown = append(unknown, fresh.Send("POST /post/mail?drop", body).WantRefusal(502, refusal.OutcomeUnknown).CallID())
		fresh.Send("POST /post/mail", body, saga, fmt.Sprint(i)).Want(200)
		fresh.Send(fmt.Sprintf("POST /_gateway/sagas/%d/abort", i), "").Want(200)
	}
	for i, id := range unknown {
		fresh.AwaitState("alice", "/calls/"+id, "succeeded")
		fresh.AwaitState("alice", fmt.Sprint("/sagas/", i), "compensated")
	}
	up.WantHits(t, "DELETE", 10)
	equal(t, "undos that found no upstream", countEvents(fresh, ledger.UndoNotSent), 0)
}

func TestARetryAtAnOldReplicaKeepsItsApprovalUntilTheDeployIsRolledBack(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	old, fresh := startDeploy(t, up, bank, bank+"  wire: {match: POST /wire, risk: high}\n")
	var held []string
	for _, k := range []string{"runs", "rolled back"} {
		held = append(held, fresh.Send("POST /bank/wire?"+k[:2], small, key, k).WantHeld().CallID())
		fresh.Approve("alice", held[len(held)-1]).Want(200)
	}
	old[0].Send("POST /bank/wire?ru", small, key, "runs").WantRefusal(503, refusal.Overloaded)
	equal(t, "the call that ran", fresh.Send("POST /bank/wire?ru", small, key, "runs").Want(201).CallID(), held[0])

	fresh.Edit("  wire: {match: POST /wire, risk: high}\n", "")
	fresh.AwaitState("alice", "/calls/"+held[1], "cancelled")
	up.WantHits(t, "", 1)
}

func TestUnknownCallsAreProbedAFewAtATimeOnceAProbeIsAdded(t *testing.T) {
	t.Parallel()
	gatetest.OnEachQuickStore(t, func(t *testing.T, backend gatetest.Backend) {
		const calls = 100
		var probing, most atomic.Int64
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				gatetest.Drop()
			}
			if now := probing.Add(1); now > most.Load() {
				most.Store(now)
			}
			time.Sleep(40 * time.Millisecond)
			probing.Add(-1)
			gatetest.JSON(w, 200, `{"done":true}`)
		})
		g := gatetest.StartOn(t, backend, up, edited(bank, "30s}", "30s, unmatched: {write: low}, breaker: false}"))
		for i := range calls {
			g.Send([]string{pay, "POST /bank/other"}[i%2], fmt.Sprintf(`{"amount":%d}`, i)).WantRefusal(502, refusal.OutcomeUnknown)
		}
		g.Stop()
		const probe = "reconcile: {request: GET /done, succeeded: {response.done: {eq: true}}}"
		g.Edit("tools:\n  pay:\n", "tools:\n  other: {match: POST /other, "+probe+"}\n  pay:\n    "+probe+"\n")
		g.Restart()
		gatetest.Eventually(t, "every call to be settled", func() bool { return countEvents(g, ledger.CallSucceeded) == calls })
		up.WantHits(t, "POST", calls)
		if most.Load() > 4 {
			t.Errorf("%d probes were made at once", most.Load())
		}
	})
}

// dropsOnRequest is an upstream that gives no answer to `?drop`, and whose probes prove a success.
func dropsOnRequest(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery == "drop" {
		gatetest.Drop()
	}
	gatetest.JSON(w, 200, `{"id":"p","sent":true}`)
}

func TestReviewersWorkOnANewerPolicysCallIsRefusedAtAnOldReplica(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, dropsOnRequest)
	const misc = "  misc: {match: \"POST /acct/{x}\", undo: none}\n"
	old, fresh := startDeploy(t, up, bank+misc, bank+misc+"  wire: {match: POST /acct/wire, undo: DELETE /wire}\n  note: {match: POST /acct/note}\n")
	unknown := "/calls/" + fresh.Send("POST /bank/acct/wire?drop", small, saga, "unknown").WantRefusal(502, refusal.OutcomeUnknown).CallID()
	fresh.Send("POST /bank/acct/note", small, saga, "stuck").Want(200)
	fresh.Send("POST /_gateway/sagas/stuck/abort", "")
	fresh.AwaitState("alice", "/sagas/stuck", "needs_attention")

	const succeeded = `{"outcome":"succeeded","comment":"seen"}`
	for path, body := range map[string]string{unknown + "/resolve": succeeded, unknown + "/reconcile": "{}", "/sagas/stuck/retry": "{}"} {
		equal(t, path, old[0].Admin("alice", "POST "+path, body).Status, 503)
	}
	fresh.Admin("alice", "POST "+unknown+"/resolve", succeeded).Want(200)
	fresh.AwaitState("alice", "/sagas/unknown", "compensated")
	up.WantHits(t, "DELETE /wire", 1)
}

func TestASagaTimesOutUnderTheNewestPolicyThatHasAStepInIt(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	old, fresh := startDeploy(t, up, bank+"sagas: {on_timeout: compensate}\n", bank+"sagas: {timeout: 1s}\n")
	for i := range 10 {
		if i%2 == 0 {
			old[0].Send(pay, small, saga, fmt.Sprint(i)).Want(201)
		}
		fresh.Send(pay, `{"amount":6}`, saga, fmt.Sprint(i)).Want(201)
	}
	for i := range 10 {
		fresh.AwaitState("alice", fmt.Sprint("/sagas/", i), "needs_attention")
	}
	up.WantHits(t, "POST /refunds", 0)
}

func TestASagaWithStepsThatOnlyOnePolicyKnowsIsUndoneByBoth(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	old, fresh := startDeploy(t, up, withMail, bank+"  wire: {match: POST /wire, undo: DELETE /wire}\n")
	fresh.Send("POST /bank/wire?1", small, saga, "s").Want(201)
	old[0].Send("POST /post/mail", small, saga, "s").Want(201)
	fresh.Send("POST /bank/wire?2", small, saga, "s").Want(201)
	old[0].Send("POST /_gateway/sagas/s/abort", "")
	fresh.AwaitState("alice", "/sagas/s", "compensated")
	up.WantHits(t, "DELETE", 3)
}

func TestOldReplicasLeaveTheLostSendsOfANewerPolicy(t *testing.T) {
	t.Parallel()
	const sagas = 8
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}
		dropsOnRequest(w, r)
	})
	backend, newYAML := gatetest.Redis(t), edited(withMail, `/post", timeout: 30s`, `/post", timeout: 2s`)
	for range 3 {
		gatetest.StartOn(t, backend, up, bank)
	}
	fresh, dying := gatetest.StartOn(t, backend, up, newYAML), gatetest.StartOn(t, backend, up, newYAML)
	for i := range sagas {
		defer dying.Go("POST /post/mail", fmt.Sprintf(`{"amount":%d}`, i), saga, fmt.Sprint(i))()
	}
	awaitHits(t, up, "POST", sagas)
	dying.Kill()
	gatetest.Eventually(t, "the probes", func() bool { return countEvents(fresh, ledger.CallSucceeded) == sagas })
	for i := range sagas {
		equal(t, "the saga", fresh.Admin("alice", fmt.Sprint("GET /sagas/", i), "").Get("state"), "open")
	}
}

func TestTheHoldsOfAPolicyThatHasGoneAreTheNewestPolicys(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	old, fresh := startDeploy(t, up, bank, withMail)
	held := fresh.Send("POST /post/mail", large).WantHeld().CallID()
	fresh.Edit("tools:", "sagas: {max_steps: 900}\ntools:")
	old[0].Restart()
	time.Sleep(txn.Horizon) // in which it looks for holds to cancel
	fresh.Approve("alice", held).Want(200)
	fresh.AwaitState("alice", "/calls/"+held, "succeeded")
}

func TestOldReplicasLeaveTheirOwnCallsToANewerPolicysProbe(t *testing.T) {
	t.Parallel()
	const calls = 30
	backend, up := gatetest.Redis(t), gatetest.NewUpstream(t, dropsOnRequest)
	old := gatetest.StartOn(t, backend, up, edited(bank, "30s}", "30s, breaker: false}"))
	for i := range calls {
		old.Send(pay+"?drop", fmt.Sprintf(`{"amount":%d}`, i)).WantRefusal(502, refusal.OutcomeUnknown)
	}
	gatetest.StartOn(t, backend, up, bank+"    reconcile: {request: GET /sent, succeeded: {response.sent: {eq: true}}}\n")
	gatetest.Eventually(t, "every call to be settled", func() bool { return countEvents(old, ledger.CallSucceeded) == calls })

	later := old.Send(pay+"?drop", `{"amount":99}`).WantRefusal(502, refusal.OutcomeUnknown).CallID()
	old.AwaitState("alice", "/calls/"+later, "succeeded")
}

func TestASagaWaitsForAProbeThatOnlyANewerPolicyHas(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, dropsOnRequest)
	old, _ := startDeploy(t, up, bank, bank+"    reconcile: {request: GET /sent, succeeded: {response.sent: {eq: true}}}\n")
	g := old[0]
	g.Send(pay, small, saga, "s")
	id := g.Send(pay+"?drop", `{"amount":6}`, saga, "s").WantRefusal(502, refusal.OutcomeUnknown).CallID()
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	equal(t, "the saga", g.Admin("alice", "GET /sagas/s", "").Get("state"), "open")
}

func TestAWriteThatIsUnderWayWhenItsProbeIsAddedIsProbed(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		arrived, reloaded := make(chan struct{}), make(chan struct{})
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "drop&late" {
				close(arrived)
				<-reloaded
				gatetest.Drop()
			}
			dropsOnRequest(w, r)
		})
		g := gatetest.StartOn(t, backend, up, edited(bank, "30s}", "30s, unmatched: {write: low}}"))
		earlier := g.Send("POST /bank/other?drop", small).WantRefusal(502, refusal.OutcomeUnknown).CallID()
		answer := g.Go("POST /bank/other?drop&late", small)
		<-arrived
		g.Edit("tools:\n", "tools:\n  other: {match: POST /other, reconcile: {request: GET /sent, succeeded: {response.sent: {eq: true}}}}\n")
		g.AwaitState("alice", "/calls/"+earlier, "succeeded") // so the reload has been through the unknown calls
		close(reloaded)
		g.AwaitState("alice", "/calls/"+answer().WantRefusal(502, refusal.OutcomeUnknown).CallID(), "succeeded")
		up.WantHits(t, "POST", 2)
	})
}

func TestWorkThatIsLeftToOthersIsNotReadAgainUntilThePoliciesChange(t *testing.T) {
	t.Parallel()
	const calls = 50
	var proves atomic.Bool
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			gatetest.Drop()
		}
		gatetest.JSON(w, 200, fmt.Sprintf(`{"sent":%t}`, proves.Load()))
	})
	backend, reads := gatetest.Redis(t), &callReads{}
	old := gatetest.StartOn(t, func() (_ store.Store, err error) {
		reads.Store, err = backend()
		return reads, err
	}, up, withMail)
	fresh := gatetest.StartOn(t, backend, up, withMail+"sagas: {max_steps: 900}\n")
	for i := range calls {
		fresh.Send("POST /post/mail", fmt.Sprintf(`{"amount":%d}`, i)).WantRefusal(502, refusal.OutcomeUnknown)
	}
	fresh.Stop()
	gatetest.Eventually(t, "the old replica to rest", func() bool {
		before := reads.count.Load()
		time.Sleep(2 * txn.Horizon)
		return reads.count.Load() == before
	})
	proves.Store(true)
	old.Edit("tools:", "sagas: {max_steps: 800}\ntools:")
	gatetest.Eventually(t, "the probes", func() bool { return countEvents(old, ledger.CallSucceeded) > calls/2 })
}

// callReads counts the reads of calls.
type callReads struct {
	store.Store
	count atomic.Int64
}

func (c *callReads) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if len(keys) > 0 && keys[0][0] == records.Calls.Prefix {
		c.count.Add(1)
	}
	return c.Store.Get(ctx, keys...)
}
