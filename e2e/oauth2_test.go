package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

var oauthBank = edited(bank,
	"timeout: 30s}", `mask: [secrets], auth: {oauth2: {token_url: "${UPSTREAM}/token", client_id: gw, client_secret: first-secret, scopes: [pay], params: {audience: bank}}}}`,
	"    undo:", `    reconcile: {request: "GET /payments?key={{call.key}}", succeeded: {response.id: {present: true}}}
    undo:`)

// tokenBank issues tokens at /token, and takes only the newest. It quotes that in its answers.
type tokenBank struct {
	*gatetest.Upstream
	mu     sync.Mutex
	secret string
	issued int
	valid  string
}

func newTokenBank(t *testing.T) *tokenBank {
	b := &tokenBank{secret: "first-secret"}
	b.Upstream = gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && secret != b.secret:
			gatetest.JSON(w, 401, fmt.Sprintf(`{"error":"invalid_client","error_description":"%s is wrong"}`, secret))
		case r.URL.Path == "/token":
			b.issued++
			b.valid = fmt.Sprintf("issued-%d", b.issued)
			gatetest.JSON(w, 200, fmt.Sprintf(`{"access_token":%q,"expires_in":3600}`, b.valid))
		case r.Header.Get("Authorization") != "Bearer "+b.valid:
			gatetest.JSON(w, 401, `{"error":"expired"}`)
		case r.URL.RawQuery == "lose":
			gatetest.Drop()
		default:
			gatetest.JSON(w, 200, fmt.Sprintf(`{"id":"paid","as":%q}`, b.valid))
		}
	})
	return b
}

// revoke ends the token, and sets the secret that gets another.
func (b *tokenBank) revoke(secret string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.valid, b.secret = "none", secret
}

func TestOneTokenServesCallsReadsProbesAndUndosAcrossAReload(t *testing.T) {
	t.Parallel()
	up := newTokenBank(t)
	g := gatetest.Start(t, up.Upstream, oauthBank)
	equal(t, "the token in an answer", g.Send(pay, small, saga, "s").Want(200).Get("as"), "[masked]")
	g.Edit("gt: 1000", "gt: 1001")
	equal(t, "the token in a read", g.Send("GET /bank/balance", "", "Authorization", "Bearer the-agents").Want(200).Get("as"), "[masked]")
	lost := g.Send(pay+"?lose", small).WantRefusal(502, refusal.OutcomeUnknown).CallID()
	g.AwaitState("alice", "/calls/"+lost, "succeeded")
	equal(t, "the saga", g.Send("POST /_gateway/sagas/s/abort?wait=20s", "").Get("state"), "compensated")

	equal(t, "the token request", up.WantHits(t, "POST /token", 1)[0].Body, "audience=bank&grant_type=client_credentials&scope=pay")
	up.WantHits(t, "POST /pay", 2)
	up.WantHits(t, "POST /refunds", 1)
	if record := g.Log() + fmt.Sprint(g.Ledger()); strings.Contains(record, "issued-1") || strings.Contains(record, "first-secret") {
		t.Fatalf("a credential is in the log or the ledger: %s", record)
	}
}

func TestARevokedTokenIsReplacedWithinOneCall(t *testing.T) {
	t.Parallel()
	up := newTokenBank(t)
	g := gatetest.Start(t, up.Upstream, oauthBank)
	g.Send("GET /bank/balance", "").Want(200)
	up.revoke("first-secret")
	id := g.Send(pay, small).Want(200).CallID()
	hits := up.WantHits(t, "POST /pay", 2)
	equal(t, "the second try's key", hits[1].Header.Get(key), hits[0].Header.Get(key))
	wantEvents(t, g, id, "call.sending", "call.succeeded")
}

func TestA401ThatMayFollowWorkIsNotSentAgain(t *testing.T) {
	t.Parallel()
	config := edited(oauthBank, "mask: [secrets],", "outcome: {unknown: {response.error: {eq: expired}}},")
	t.Run("a call", func(t *testing.T) {
		up := newTokenBank(t)
		g := gatetest.Start(t, up.Upstream, config)
		g.Send("GET /bank/balance", "").Want(200)
		up.revoke("first-secret")
		id := g.Send(pay, small).Want(401).CallID()
		g.AwaitState("alice", "/calls/"+id, "succeeded") // by its probe, which has a new token
		up.WantHits(t, "POST /pay", 1)
	})
	t.Run("an undo", func(t *testing.T) {
		up := newTokenBank(t)
		g := gatetest.Start(t, up.Upstream, config)
		g.Send(pay, small, saga, "s").Want(200)
		up.revoke("first-secret")
		equal(t, "the undo", g.Send("POST /_gateway/sagas/s/abort?wait=20s", "").Get("steps.0.undo"), "unknown")
		up.WantHits(t, "POST /refunds", 1)
	})
}

func TestWithNoTokenNothingIsSentAndTheApprovalIsKept(t *testing.T) {
	t.Parallel()
	up, file := newTokenBank(t), filepath.Join(t.TempDir(), "secret")
	save := func(secret string) {
		if err := os.WriteFile(file, []byte(secret+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("wrong-secret")
	g := gatetest.Start(t, up.Upstream, edited(oauthBank, "first-secret", fmt.Sprintf(`"${file:%s}"`, filepath.ToSlash(file)),
		"tools:", "tools:\n  edit: {match: PUT /note, before: GET /note}"))
	id := g.Send(pay, large).WantHeld().CallID()
	g.Approve("alice", id).Want(200)

	const remedy = "invalid_client; check client_id and client_secret"
	for line, body := range map[string]string{pay: large, "GET /bank/balance": "", "PUT /bank/note": small} {
		if got := g.Send(line, body).WantRefusal(503, refusal.UpstreamUnreachable).Body; !strings.Contains(got, remedy) || strings.Contains(got, "wrong-secret") {
			t.Errorf("%s: got %s", line, got)
		}
	}
	if log := g.Log(); !strings.Contains(log, remedy) || strings.Contains(log, "wrong-secret") {
		t.Errorf("the log has %s", log)
	}
	held := g.Admin("alice", "GET /calls/"+id, "")
	equal(t, "the call", held.Get("state")+" "+held.Get("cause"), "approved no_token")
	equal(t, "requests other than for tokens", len(up.Lines()), len(up.Hits("POST /token")))

	save("first-secret")
	gatetest.Eventually(t, "the new secret is used", func() bool { return g.Send("GET /bank/balance", "").Status == 200 })
	equal(t, "the call that ran", g.Send(pay, large).Want(200).CallID(), id)
	up.WantHits(t, "POST /pay", 1)
}

func TestANewClientKeepsAnApprovalAndANewIssuerDoesNot(t *testing.T) {
	t.Parallel()
	up := newTokenBank(t)
	g := gatetest.Start(t, up.Upstream, oauthBank)
	kept, lost := g.Send(pay, large).WantHeld().CallID(), g.Send(pay, `{"amount":3000}`).WantHeld().CallID()
	g.Approve("alice", kept).Want(200)
	g.Approve("alice", lost).Want(200)

	up.revoke("second-secret")
	g.Edit("client_id: gw, client_secret: first-secret", "client_id: gw2, client_secret: second-secret")
	equal(t, "the call that ran", g.Send(pay, large).Want(200).CallID(), kept)
	g.Edit("/token", "/other/token")
	g.Send(pay, `{"amount":3000}`)
	g.AwaitState("alice", "/calls/"+lost, "cancelled")
	up.WantHits(t, "POST /pay", 1)
}

func TestReviewersDoNotSeeATokenThatAnAnswerQuotes(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, newTokenBank(t).Upstream, edited(oauthBank, "mask: [secrets],", ""))
	answer := g.Send(pay, small).Want(200)
	equal(t, "what the agent gets with no mask", answer.Get("as"), "issued-1")
	if shown := g.Admin("alice", "GET /calls/"+answer.CallID(), "").Want(200).Body; strings.Contains(shown, "issued-1") || !strings.Contains(shown, "paid") {
		t.Fatalf("got %s", shown)
	}
}

func TestAgentsThatShareATokenDoNotShareKeys(t *testing.T) {
	t.Parallel()
	up := newTokenBank(t)
	g := gatetest.Start(t, up.Upstream, oauthBank+"agents: {one: {token: one-token}, two: {token: two-token}}\n")
	g.Send(pay, small, key, "k", "Gateway-Token", "one-token").Want(200)
	g.Send(pay, small, key, "k", "Gateway-Token", "two-token").Want(200)
	if hits := up.WantHits(t, "POST /pay", 2); hits[0].Header.Get(key) == hits[1].Header.Get(key) {
		t.Fatal("the upstream would answer one agent with the other's result")
	}
}
