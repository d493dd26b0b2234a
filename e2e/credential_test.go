package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// passThrough is the bank for an agent that sends its users' own tokens.
var passThrough = strings.Replace(bank, "    undo:", `    reconcile: {request: "GET /payments?key={{call.key}}", succeeded: {response.id: {present: true}}}
    undo:`, 1) + "agents: {bot: {token: bot-token}}\n"

// expiring is an upstream that takes one token at a time, and loses the answer to a payment with a query.
func expiring(t *testing.T) (up *gatetest.Upstream, accept func(token string)) {
	var valid atomic.Value
	valid.Store("Bearer first")
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != valid.Load():
			gatetest.JSON(w, 401, `{}`)
		case r.Method == http.MethodPost && r.URL.RawQuery != "":
			valid.Store("Bearer second")
			gatetest.Drop()
		default:
			gatetest.JSON(w, 200, `{"id":"paid"}`)
		}
	}), func(token string) { valid.Store("Bearer " + token) }
}

func as(token string, headers ...string) []string {
	return append(headers, "Gateway-Token", "bot-token", "Authorization", "Bearer "+token, key, "k")
}

func abortAsBot(t *testing.T, g *gatetest.Gateway) {
	equal(t, "the saga", g.Send("POST /_gateway/sagas/s/abort?wait=20s", "", "Gateway-Token", "bot-token").Get("state"), "compensated")
}

func TestARetryWithARefreshedTokenIsRecognisedAndRenewsTheUndo(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, accept := expiring(t)
		g := gatetest.StartOn(t, backend, up, passThrough)
		id := g.Send(pay, small, as("first", saga, "s")...).Want(200).CallID()
		accept("second")
		equal(t, "the retry", g.Send(pay, small, as("second", saga, "s")...).Want(200).CallID(), id)
		g.Send(pay, small, as("third", saga, "s", "Account", "other")...).WantRefusal(422, refusal.IdempotencyMismatch)
		g.Send(pay, `{"amount":6}`, as("third", saga, "s")...).WantRefusal(422, refusal.IdempotencyMismatch)
		g.Send(pay, small, "Gateway-Token", "bot-token", key, "k", saga, "s").WantRefusal(422, refusal.IdempotencyMismatch)
		up.WantHits(t, "POST /pay", 1)

		abortAsBot(t, g)
		up.WantHits(t, "POST /refunds", 1)
		wantEvents(t, g, id, "call.sending", "call.succeeded", "call.credential_renewed", "undo.sending", "undo.succeeded")
	})
}

func TestARefreshedTokenLetsAProbeSettleACall(t *testing.T) {
	t.Parallel()
	up, _ := expiring(t)
	g := gatetest.Start(t, up, passThrough)
	id := g.Send(pay+"?lose", small, as("first")...).WantRefusal(502, refusal.OutcomeUnknown).CallID()
	equal(t, "with the old token", g.Admin("alice", "POST /calls/"+id+"/reconcile", "").Get("state"), "unknown")
	g.Send(pay+"?lose", small, as("second")...).WantRefusal(502, refusal.OutcomeUnknown)
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	g.Send(pay+"?lose", small, as("second")...).Want(200)
	up.WantHits(t, "POST", 1)
}

func TestAnotherTokenCannotSpendAnApproval(t *testing.T) {
	t.Parallel()
	up, accept := expiring(t)
	g := gatetest.Start(t, up, passThrough)
	id := g.Send(pay, large, as("first")...).WantHeld().CallID()
	g.Send(pay, large, as("second")...).WantRefusal(422, refusal.IdempotencyMismatch)
	g.Approve("alice", id).Want(200)
	g.Send(pay, large, as("second")...).WantRefusal(422, refusal.IdempotencyMismatch)
	up.WantHits(t, "POST", 0)

	// A send that had no effect leaves the approval unspent, and still the first user's.
	accept("second")
	g.Send(pay, large, as("first")...).Want(401)
	g.Send(pay, large, as("second")...).WantRefusal(422, refusal.IdempotencyMismatch)
	up.WantHits(t, "POST", 1)
}

func TestAnUndoCarriesTheIgnoredCredentialThatItsCallWasSentWith(t *testing.T) {
	t.Parallel()
	up, accept := expiring(t)
	g := gatetest.Start(t, up, strings.Replace(passThrough, "timeout: 30s", "timeout: 30s, ignore_headers: [Authorization]", 1))
	g.Approve("alice", g.Send(pay, large, as("first", saga, "s")...).WantHeld().CallID()).Want(200)
	accept("second")
	g.Send(pay, large, as("second", saga, "s")...).Want(200)
	abortAsBot(t, g)
	up.WantHits(t, "POST /refunds", 1)
}

func TestARenewedCallKeepsItsWindow(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	g := gatetest.Start(t, up, passThrough)
	id := g.Send(pay, small, as("first")...).Want(500).CallID()
	g.Send(pay, small, as("second")...).WantRefusal(502, refusal.OutcomeUnknown)
	g.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"succeeded","response":{}}`).Want(200)
	equal(t, "a retry with no key", g.Send(pay, small, "Gateway-Token", "bot-token", "Authorization", "Bearer second").Want(200).CallID(), id)
	up.WantHits(t, "POST", 1)
}

func TestATokenThatIsRefreshedInFlightReachesTheUndo(t *testing.T) {
	t.Parallel()
	slow, release := context.WithCancel(t.Context())
	defer release()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		<-slow.Done()
		gatetest.JSON(w, 200, `{"id":"paid"}`)
	})
	g := gatetest.Start(t, up, passThrough)
	first := g.Go(pay, small, as("first", saga, "s")...)
	g.AwaitCall("alice", call.Sending)
	retry := g.Go(pay, small, as("second", saga, "s")...)
	gatetest.Eventually(t, "the renewal", func() bool {
		return slices.ContainsFunc(g.Ledger(), func(e ledger.Entry) bool { return e.Event == ledger.CallCredentialRenewed })
	})
	release()
	first().Want(200)
	retry().Want(200)
	abortAsBot(t, g)
	equal(t, "the undo's token", up.WantHits(t, "POST /refunds", 1)[0].Header.Get("Authorization"), "Bearer second")
}

func TestASecretThatSaysWhatACallDoesIsNotRenewed(t *testing.T) {
	t.Parallel()
	up, _ := expiring(t)
	g := gatetest.Start(t, up, passThrough)
	g.Send(pay, small, as("first", "X-Card-Token", "ann", "X-Api-Key", "old")...).Want(200)
	g.Send(pay, small, as("first", "X-Card-Token", "bob", "X-Api-Key", "old")...).WantRefusal(422, refusal.IdempotencyMismatch)
	g.Send(pay, small, as("first", "X-Card-Token", "ann", "X-Api-Key", "new")...).Want(200)
	up.WantHits(t, "POST", 1)
}
