package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// withMail is bank after a deploy that adds an upstream, with a tool that runs on approval, is probed and is undone.
var withMail = edited(bank, "reviewers:", `  post: {url: "${UPSTREAM}/post", timeout: 30s}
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
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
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
		g := gatetest.StartOn(t, backend, up, edited(bank, "30s}", "30s, unmatched: {write: low}}"))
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
