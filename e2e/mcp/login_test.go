package mcp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/oauthtest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

const loginPolicy = `
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s}
upstreams:
  notes: {url: "${UPSTREAM}/mcp", protocol: mcp, auth: {login: {}}}
tools:
  note:
    mcp: note
    rules:
      - {if: {body.risky: {eq: true}}, risk: high, reason: RISKY}
`

// loginRig is a gateway in front of a server that wants a login.
type loginRig struct {
	*gatetest.Gateway
	t      *testing.T
	server *oauthtest.Server
}

// startWithLogin takes pairs of texts to replace in the policy.
func startWithLogin(t *testing.T, backend gatetest.Backend, server *oauthtest.Server, edits ...string) loginRig {
	return loginRig{gatetest.StartOn(t, backend, server.MCP, strings.NewReplacer(edits...).Replace(loginPolicy)), t, server}
}

func (r loginRig) begin(reviewer string) gatetest.Answer {
	return r.Admin(reviewer, "POST /logins/notes/begin", `{"callback":"http://127.0.0.1:1/callback"}`)
}

// visit begins a login, and returns the query with which the browser would come back.
func (r loginRig) visit() url.Values {
	r.t.Helper()
	return oauthtest.Visit(r.t, r.begin("alice").Want(http.StatusOK).Get("url")).Query()
}

func (r loginRig) finish(reviewer string, query url.Values) gatetest.Answer {
	return r.Admin(reviewer, "POST /logins/notes/finish", fmt.Sprintf(`{"query":%q}`, query.Encode()))
}

func (r loginRig) logIn() {
	r.t.Helper()
	r.finish("alice", r.visit()).Want(http.StatusOK)
}

func (r loginRig) call(arguments string, headers ...string) gatetest.Answer {
	return r.Send("POST /notes", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"note","arguments":`+arguments+`}}`,
		append(headers, "Accept", "application/json, text/event-stream", "MCP-Protocol-Version", "2025-06-18")...)
}

var noteNumber atomic.Int64

// note makes a write that is like no other.
func (r loginRig) note() gatetest.Answer { return r.call(fmt.Sprintf(`{"n":%d}`, noteNumber.Add(1))) }

func (r loginRig) wantText(answer gatetest.Answer, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(answer.Body, text) {
			r.t.Fatalf("got %d %s (error %v), want %q in it", answer.Status, answer.Body, answer.Err, text)
		}
	}
}

func (r loginRig) wantNoted() {
	r.t.Helper()
	r.wantText(r.note(), "noted for")
}

func (r loginRig) awaitNoted() {
	r.t.Helper()
	gatetest.Eventually(r.t, "a call to run", func() bool { return strings.Contains(r.note().Body, "noted for") })
}

// wantAskedToLogIn checks what an agent and a reviewer are told, and that nothing is sent.
func (r loginRig) wantAskedToLogIn(need string) {
	r.t.Helper()
	before := len(r.server.MCP.Lines())
	r.wantText(r.note(), "NOT EXECUTED", "gateway login notes")
	if sent := len(r.server.MCP.Lines()) - before; sent > 0 {
		r.t.Errorf("%d requests were sent with no login", sent)
	}
	r.awaitNeed(need)
	if unknown := r.Admin("alice", "GET /calls?state=unknown", "").Get("items.#"); unknown != "0" {
		r.t.Errorf("%s calls are unknown", unknown)
	}
}

func (r loginRig) awaitNeed(need string) {
	r.t.Helper()
	gatetest.Eventually(r.t, "the need to be "+need, func() bool {
		return r.Admin("alice", "GET /logins", "").Want(http.StatusOK).Get("items.0.need") == need
	})
}

// awaitEntries takes the ledger's entries about logins, each as its event, reviewer and note.
func (r loginRig) awaitEntries(want ...string) {
	r.t.Helper()
	var got []string
	gatetest.Eventually(r.t, "the ledger's entries", func() bool {
		got = nil
		for _, e := range r.Ledger() {
			if e.Event == ledger.LoginStarted || e.Event == ledger.LoginEnded {
				got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Event, " ", e.Reviewer, " ", e.Note)), " "))
			}
		}
		return len(got) >= len(want)
	})
	if strings.Join(got, ", ") != strings.Join(want, ", ") {
		r.t.Errorf("the ledger has %q, want %q", got, want)
	}
}

func TestAnApprovedCallWaitsForALoginThatOutlastsARestart(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		r := startWithLogin(t, backend, oauthtest.Start(t, oauthtest.Settings{}))
		r.wantAskedToLogIn("not_logged_in")
		r.wantText(r.Send("POST /notes", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`), "gateway login notes")
		r.wantText(gatetest.Do(t, gatetest.NewRequest(t, "GET "+r.AdminURL()+"/", "", "Authorization", "Bearer alice-token")), "notes needs a login", "gateway login notes")
		gatetest.Eventually(t, "a warning in the log", func() bool { return strings.Contains(r.Log(), "needs a login") })

		const risky = `{"risky":true}`
		r.call(risky)
		r.Approve("alice", r.AwaitCall("alice", "held")).Want(http.StatusOK)
		r.wantText(r.call(risky), "NOT EXECUTED", "gateway login notes")
		r.logIn()
		r.Restart()
		r.wantText(r.call(risky), "noted for")

		r.wantText(r.Admin("alice", "DELETE /logins/notes", ""), `"was_logged_in":true`, `"revoked":true`)
		r.wantAskedToLogIn("not_logged_in")
		r.wantText(r.Admin("alice", "DELETE /logins/notes", ""), `"was_logged_in":false`)
		r.awaitEntries("login.started alice", "login.ended alice logout")
		if counts := r.server.Counts(); counts.Notes != 1 || counts.Live != 0 {
			t.Errorf("the tool ran %d times, and %d refresh tokens are still good", counts.Notes, counts.Live)
		}
	})
}

func TestALoginIsGoodOnlyForItsSettings(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}))
	r.logIn()
	for _, edit := range [][2]string{{"/mcp", "/mcp/other"}, {"login: {}", "login: {scopes: [less]}"}, {"login: {}", "login: {client_id: other}"}} {
		begun := r.visit()
		r.Edit(edit[0], edit[1])
		r.wantAskedToLogIn("settings_changed")
		r.wantText(r.finish("alice", begun).WantRefusal(http.StatusConflict, refusal.Conflict), "settings have changed")
		r.Edit(edit[1], edit[0])
		r.wantNoted()
	}
}

func TestTokensAreMaskedAndWrittenNowhere(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "gateway.db")
	r := startWithLogin(t, func() (store.Store, error) { return sqlite.Open(path) }, oauthtest.Start(t, oauthtest.Settings{}), "    mcp: note\n", "    mcp: note\n    mask: secrets\n")
	r.logIn()
	r.server.RevokeAccess()
	answer := r.note()
	r.wantText(answer, "noted for")
	seen := answer.Body + r.Log() + fmt.Sprint(r.Ledger()) + r.Admin("alice", "GET /logins", "").Body
	r.Stop()
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	secrets := r.server.Counts().Secrets
	if len(secrets) != 4 {
		t.Fatalf("%d tokens were given out, want two pairs", len(secrets))
	}
	for _, secret := range secrets {
		if strings.Contains(seen, secret) || strings.Contains(string(stored), secret) {
			t.Errorf("a token can be read; the answer was %s", answer.Body)
		}
	}
}

func TestWhoMayLogIn(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}), "auth: {login: {}}", "agents: [east-bot, west-bot], auth: {login: {roles: [admin]}}",
		"upstreams:\n", "upstreams:\n  shop: {url: \"http://127.0.0.1:1\"}\n", "    mcp: note\n", "    upstream: notes\n    mcp: note\n",
		"  alice: {token: alice-token}\n", `  alice: {token: alice-token, roles: [admin]}
  both: {token: both-token, roles: [admin], tenants: [east, west]}
  east: {token: east-token, roles: [admin], tenants: [east]}
  north: {token: north-token, roles: [admin], tenants: [north]}
  plain: {token: plain-token}
  audit: {token: audit-token, auditor: true}
agents:
  east-bot: {token: east-bot-token, tenant: east}
  west-bot: {token: west-bot-token, tenant: west}
  north-bot: {token: north-bot-token, tenant: north}
`)
	r.logIn()
	query := r.visit()
	for reviewer, told := range map[string]string{"east": "outside your tenants", "north": "no upstream", "plain": "the role admin", "audit": "An auditor", "nobody": "unauthenticated"} {
		r.wantText(r.begin(reviewer), told)
		r.wantText(r.finish(reviewer, query), told)
		r.wantText(r.Admin(reviewer, "DELETE /logins/notes", ""), told)
	}
	r.wantText(r.Admin("north", "GET /logins", ""), `"items":[]`)
	r.wantText(r.finish("both", query), "not for the latest login that you began")
	r.begin("both").Want(http.StatusOK)
	r.wantText(r.Admin("alice", "DELETE /logins/shop", ""), "takes no login")
	r.wantText(r.Admin("alice", "DELETE /logins/note", ""), `did you mean \"notes\"`)
	r.awaitEntries("login.started alice")
}

func TestAFailedLoginNamesItsCause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings oauthtest.Settings
		login    string
		// spoil changes the browser's query. If it is nil, the login must fail before that.
		spoil func(url.Values)
		told  string
	}{
		"no metadata":      {settings: oauthtest.Settings{NoMetadata: true}, told: "has no OAuth metadata"},
		"another resource": {settings: oauthtest.Settings{Resource: "https://bank.test/mcp"}, told: "bank.test"},
		"not a web page":   {settings: oauthtest.Settings{AuthorizeAt: "file://localhost/some/program"}, told: "only https"},
		"disguised host":   {settings: oauthtest.Settings{AuthorizeAt: "https://bank.test@other.test/"}, told: "no user name"},
		"escape sequence":  {spoil: func(q url.Values) { q.Set("error", "\x1b[2J") }, told: "‹U+001B›[2J"},
		"no registration":  {settings: oauthtest.Settings{ClientSecret: "right"}, told: "Put its client_id under"},
		"wrong secret":     {settings: oauthtest.Settings{ClientSecret: "right"}, login: "client_id: toolgate, client_secret: wrong", spoil: func(url.Values) {}, told: "invalid_client"},
		"declined":         {settings: oauthtest.Settings{Declines: true}, spoil: func(url.Values) {}, told: "was declined"},
		"wrong state":      {spoil: func(q url.Values) { q.Set("state", "other") }, told: "its state is another's"},
		"wrong issuer":     {spoil: func(q url.Values) { q.Set("iss", "https://other.test") }, told: "as its issuer"},
		"wrong code":       {spoil: func(q url.Values) { q.Set("code", "other") }, told: "invalid_grant"},
		"bad scope":        {spoil: func(q url.Values) { q.Set("error", "invalid_scope") }, told: "gave no code (invalid_scope)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, c.settings), "login: {}", "login: {"+c.login+"}")
			if c.spoil == nil {
				r.wantText(r.begin("alice"), c.told)
			} else {
				query := r.visit()
				c.spoil(query)
				r.wantText(r.finish("alice", query), c.told)
			}
			r.wantAskedToLogIn("not_logged_in")
		})
	}
}

func TestARegisteredClientLogsInAndRefreshesWithItsPresentSecret(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{ClientSecret: "first"}),
		"login: {}", "login: {client_id: toolgate, client_secret: first, scopes: [write]}")
	r.wantText(r.begin("alice"), "scope=write+offline_access")
	r.wantText(r.Admin("alice", "POST /logins/notes/begin", `{"callback":"https://elsewhere.test:443/callback"}`), "must be on loopback")
	query := r.visit()
	r.finish("alice", query).Want(http.StatusOK)
	r.finish("alice", query).WantRefusal(http.StatusConflict, refusal.Conflict)

	r.server.Change(func(s *oauthtest.Settings) { s.ClientSecret = "second" })
	r.server.RevokeAccess()
	r.wantText(r.note(), "NOT EXECUTED", "keeps trying")
	r.Edit("first", "second")
	r.awaitNoted()
	r.awaitEntries("login.started alice")
}

func TestAClientsSecretDoesNotFollowTheUpstreamToAnotherIssuer(t *testing.T) {
	t.Parallel()
	registered := oauthtest.Settings{ClientSecret: "right"}
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, registered), "login: {}", "login: {client_id: toolgate, client_secret: right}")
	r.logIn()
	other := oauthtest.Start(t, registered).Authority
	r.server.Change(func(s *oauthtest.Settings) { s.Issuer = other.URL })
	r.wantText(r.begin("alice").WantRefusal(http.StatusConflict, refusal.Conflict), other.URL, "gateway logout notes")
	r.Admin("alice", "DELETE /logins/notes", "").Want(http.StatusOK)
	other.WantHits(t, "POST", 0)
	r.wantText(r.begin("alice").Want(http.StatusOK), other.URL)
}

func TestAServersNameMayHaveItsURLsQuery(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}), "/mcp", "/mcp?project=a")
	r.server.Change(func(s *oauthtest.Settings) { s.Resource = r.server.URL() + "?project=a" })
	r.wantText(r.begin("alice").Want(http.StatusOK), "mcp%3Fproject%3Da")
}

func TestProbesAndUndosWaitForALoginAndCarryIt(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}), "tools:\n", "tools:\n  look: {mcp: look, effect: read}\n",
		"    mcp: note\n", "    mcp: note\n    undo: {mcp: erase}\n    reconcile: {mcp: look, succeeded: {status: {eq: 200}}}\n")
	r.logIn()
	r.wantText(r.call(`{}`, "Saga-Id", "trip"), "noted for")
	r.Admin("alice", "DELETE /logins/notes", "").Want(http.StatusOK)
	r.Send("POST /_gateway/sagas/trip/abort?wait=0s", "")
	gatetest.Eventually(t, "the undo's first try", func() bool {
		return strings.Contains(r.Send("GET /_gateway/sagas/trip", "").Body, "next_try_at")
	})
	r.logIn()
	r.server.RevokeAccess()
	gatetest.Eventually(t, "the undo", func() bool { return r.Send("GET /_gateway/sagas/trip", "").Get("state") == "compensated" })

	unknown := r.call(`{"breaks":true}`).CallID()
	r.server.RevokeAccess()
	r.AwaitState("alice", "/calls/"+unknown, "succeeded")
	if ran := r.server.Counts().Notes; ran != 3 {
		t.Errorf("%d tools ran, want the write, its undo and a probe", ran)
	}
}

// unreadable is a store whose reads fail while it is down.
type unreadable struct {
	store.Store
	down *atomic.Bool
}

func (s unreadable) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if s.down.Load() {
		return nil, store.ErrUnavailable
	}
	return s.Store.Get(ctx, keys...)
}

func TestWhileTheStoreIsDownReadsCarryTheLoginThatWasInForce(t *testing.T) {
	t.Parallel()
	backend, down := gatetest.SQLite(t), &atomic.Bool{}
	r := startWithLogin(t, func() (store.Store, error) {
		opened, err := backend()
		return unreadable{opened, down}, err
	}, oauthtest.Start(t, oauthtest.Settings{}), "tools:\n", "tools:\n  look: {mcp: look, effect: read}\n")
	lookInOutage := func() gatetest.Answer {
		down.Store(true)
		defer down.Store(false)
		return r.Send("POST /notes", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look"}}`)
	}
	r.logIn()
	r.wantNoted()
	r.wantText(lookInOutage(), "noted for")

	r.Admin("alice", "DELETE /logins/notes", "").Want(http.StatusOK)
	gatetest.Eventually(t, "reads to stop", func() bool { return strings.Contains(lookInOutage().Body, "cannot be used") })
}
