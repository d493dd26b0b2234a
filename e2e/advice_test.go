package e2e

import (
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// These tests are of what could lead an agent or a probe to repeat a write.

func wantAdvice(t *testing.T, answer gatetest.Answer, want string) {
	t.Helper()
	if !strings.Contains(answer.Get("detail"), want) {
		t.Fatalf("the agent is told %q, want %q in it", answer.Get("detail"), want)
	}
}

func TestAWriteGoesUnderTheKeyThatItsAgentSent(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	g.Send(pay, small, key, `"quoted"`).Want(201)
	g.Send(pay, small, key, "hidden", "Connection", key).Want(201)
	hits := up.WantHits(t, "", 2)
	equal(t, "the keys", hits[0].Header.Get(key)+" "+hits[1].Header.Get(key), `"quoted" hidden`)
}

func TestAKeyStillAnswersWhenOtherHeadersComeToCount(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	g.Send(pay, small, key, "k").Want(201)
	g.Edit("    rules:\n", "    rules:\n      - {if: {header.User-Agent: {eq: other}}, risk: high}\n")
	equal(t, "replayed", g.Send(pay, small, key, "k").Want(201).Replayed(), true)
	g.Send(pay, small, key, "k", "User-Agent", "other").WantRefusal(422, refusal.IdempotencyMismatch)
	up.WantHits(t, "", 1)
}

func TestOnlyAnIdenticalRequestIsInvitedToAskAgain(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, newForgetful(t).Upstream, bank)
	payUnknown(g, "X-Try", "1")
	wantAdvice(t, g.Send(pay, small, "X-Try", "1"), "send the same request later")
	wantAdvice(t, g.Send(pay, small, "X-Try", "2"), "Do not send this request again")
}

func TestAStepThatIsNotUndoneIsNotSaidToBe(t *testing.T) {
	t.Parallel()
	up := told(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, http.StatusOK, `{"ok":false}`) })
	const outcome = "    outcome: {failed: {response.ok: {eq: false}}}\n"
	g := gatetest.Start(t, up, edited(orders, outcome, "", "    match: POST /pay\n", "    match: POST /pay\n"+outcome))
	g.Send(pay, `{"id":"a"}`, saga, "s", key, "k").Want(200)
	equal(t, "the undo", abort(g, "needs_attention").Get("steps.0.undo"), "unknown")
	wantAdvice(t, g.Send(pay, `{"id":"a"}`, saga, "s", key, "k"), "may still stand")
}

func TestDrainingAnswersWaitersAndRecordsSends(t *testing.T) {
	t.Parallel()
	up, release := gated(t)
	g := gatetest.Start(t, up, edited(bank, "wait: 0s", "wait: 50s"))
	waiting, sending := g.Go(pay, large), g.Go(pay, small, key, "k")
	g.AwaitCall("alice", call.Held)
	awaitHits(t, up, "POST", 1)
	go func() {
		waiting() // it is answered once draining has begun
		release()
	}()
	g.Restart()
	waiting().WantHeld()
	equal(t, "the replay's call", g.Send(pay, small, key, "k").Want(201).CallID(), sending().Want(201).CallID())
	up.WantHits(t, "", 1)
}
