package e2e

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const mailAndDatabase = `
upstreams:
  app: {url: "${UPSTREAM}"}
reviewers:
  alice: {token: alice-token}
  carol: {token: carol-token}
approvals:
  high: {wait: 0s}
tools:
  query:
    match: POST /query
    rules:
      - {sql: body.sql, dialect: sqlite, protect: [api_keys], levels: {SQL_OTHER: deny}}
      - {if: {body.admin: {eq: true}}, risk: deny, reason: NO_ADMIN}
  send:
    match: POST /mail
    redact: [body.bcc]
    rules:
      - {email: body.to, domains: [acme.example]}
      - {email: body.cc, domains: [acme.example]}
      - {email: body.bcc, domains: [acme.example]}
`

func wantDetail(t *testing.T, answer gatetest.Answer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if detail := answer.Get("detail"); !strings.Contains(detail, part) {
			t.Errorf("the agent is told %s, without %s", detail, part)
		}
	}
}

func TestAnAgentIsAskedToCorrectOnlyWhatWouldThenPass(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, mailAndDatabase)
	for body, parts := range map[string][]string{
		`{"sql":"SELECT * FORM t"}`:               {`"FORM"`, "Correct that"},
		`{"sql":"SELECT 1; SELECT 2"}`:            {"one per call", "Correct that"},
		`{"query":"SELECT 1"}`:                    {"body.sql is missing", "Correct that"},
		`{"sql":"SELECT * FROM api_keys"}`:        {`"api_keys"`, "Do not retry", "without the part"},
		`{"sql":"SELECT 1; DROP TABLE t"}`:        {`"DROP TABLE t"`, "Do not retry"},
		`{"sql":"SELECT * FORM t", "admin":true}`: {"NO_ADMIN", "Do not retry"},
	} {
		for range 2 { // the second answer comes from the stored call
			wantDetail(t, g.Send("POST /app/query", body, key, body).WantRefusal(403, refusal.Denied), parts...)
		}
	}
	up.WantHits(t, "", 0)
	g.Send("POST /app/query", `{"sql":"SELECT * FROM t"}`).Want(201)
	up.WantHits(t, "", 1)
}

func TestOutsideAddressesAreNamedToTheAgentAndTheReviewerAlone(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, mailAndDatabase)
	const mail = `{"to":["x@other.example, boss@acme.example","Y <y@other.example>"],"cc":"z@other.example","bcc":"hidden@other.example"}`
	held := g.Send("POST /app/mail", mail).WantHeld()
	wantDetail(t, held, "x@other.example", "y@other.example", "z@other.example", "do without the part")
	findings := g.Admin("alice", "GET /calls/"+held.CallID(), "").Want(200).Get("findings")
	equal(t, "the reviewer is told", strings.Contains(findings, `Mail to \"y@other.example\"`), true)
	equal(t, "a redacted address is shown", strings.Contains(held.Body+findings, "hidden@"), false)
	up.WantHits(t, "", 0)

	g.Send("POST /app/mail", `{"to":"boss@acme.example","cc":[],"bcc":""}`).Want(201)
	wantDetail(t, g.Send("POST /app/mail", `{"cc":"boss@acme.example"}`).WantRefusal(403, refusal.Denied), "body.to is missing", "Correct that")
	g.Approve("alice", held.CallID()).Want(200)
	g.Send("POST /app/mail", mail).Want(201)
	up.WantHits(t, "", 2)
	equal(t, "the log or the ledger has an address", strings.Contains(g.Log()+fmt.Sprint(g.Ledger()), "other.example"), false)
}

func TestACallThatRunsOnApprovalIsNotToBeReplaced(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(mailAndDatabase, "wait: 0s", "wait: 0s, run: on_approval"))
	wantDetail(t, g.Send("POST /app/mail", `{"to":"x@other.example"}`).WantHeld(), "x@other.example", "do not change or split it")
}
