package e2e

import (
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func wantInvalid(t *testing.T, answer gatetest.Answer, words string) {
	t.Helper()
	if detail := answer.WantRefusal(400, refusal.InvalidRequest).Get("detail"); !strings.Contains(detail, words) {
		t.Errorf("the refusal %q does not say %q", detail, words)
	}
}

func TestTheAdminAPIRefusesWhatARouteDoesNotRead(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	held := g.Send(pay, large).WantHeld()
	g.Send(pay, small, saga, "s").Want(201)
	fill := strings.NewReplacer("ID", held.CallID(), "FP", `"fingerprint":"`+held.Get("call.fingerprint")+`"`).Replace
	for _, c := range []struct{ line, body, words string }{
		{"POST /calls/ID/approve", `{FP,"body":{"amount":150}}`, `no field "body"; it takes fingerprint, comment, grant.`},
		{"POST /calls/ID/approve", `{FP,"outcome":"failed"}`, `no field "outcome"`},
		{"POST /calls/ID/approve", `{FP,"Comment":"ok"}`, `no field "Comment"; did you mean "comment"?`},
		{"POST /calls/ID/approve", `{FP,"body":null}`, `no field "body"`},
		{"POST /calls/ID/approve", `{FP,FP}`, `the field "fingerprint" twice`},
		{"POST /calls/ID/approve", `{FP,"comment":7}`, `"comment" must be a string`},
		{"POST /calls/ID/approve", `{FP} {"body":{}}`, "is not JSON"},
		{"POST /calls/ID/approve", `[{FP}]`, "must be a JSON object"},
		{"POST /calls/ID/approve?amount=150", `{FP}`, `no query parameter "amount"; it takes none.`},
		{"POST /calls/ID/reject", `{FP}`, `no field "fingerprint"`},
		{"POST /calls/ID/reject", `comment=no`, "is not JSON"},
		{"POST /calls/ID/reconcile", `{"comment":"now"}`, `no field "comment"; it takes none.`},
		{"POST /calls/ID/resolve", `{"outcome":"failed","status":402}`, `no field "status"`},
		{"POST /sagas/s/abort", `{"dry_run":true}`, `no field "dry_run"`},
		{"POST /sagas/s/complete?dry_run", ``, `no query parameter "dry_run"`},
		{"POST /sagas/s/retry", `{"resend_unknown":"yes"}`, `"resend_unknown" must be true or false`},
		{"POST /sagas/s/resolve", `{"resend_unknown":true}`, `no field "resend_unknown"`},
		{"GET /calls?stat=held", ``, `no query parameter "stat"; did you mean "state"?`},
		{"GET /calls?state=held&state=unknown", ``, `"state" more than once`},
		{"GET /calls", `{"state":"held"}`, `no field "state"`},
		{"GET /calls/ID?wait=5s", ``, `no query parameter "wait"`},
		{"GET /sagas?q=s", ``, `no query parameter "q"`},
		{"GET /sagas/s?limit=1", ``, `no query parameter "limit"`},
		{"GET /ledger?tenant=acme", ``, `no query parameter "tenant"`},
		{"GET /ledger/verify?call=ID", ``, `no query parameter "call"`},
		{"GET /ledger/checkpoint?size=1", ``, `no query parameter "size"`},
		{"GET /manifest?format=yaml", ``, `no query parameter "format"`},
	} {
		wantInvalid(t, g.Admin("alice", fill(c.line), fill(c.body)), c.words)
	}
	g.Send(pay, large).WantHeld()
	equal(t, "the saga", g.Admin("alice", "GET /sagas/s", "").Get("state"), "open")
	up.WantHits(t, "", 1)

	// The command line sends its empty filters too.
	g.Admin("alice", "GET /calls?cursor=&limit=50&q=&saga=&state=", "").Want(200)
	g.Admin("alice", "GET /ledger?agent=&call=&cursor=3&event=&saga=s", "").Want(200)
	g.Admin("alice", fill("POST /calls/ID/approve"), fill("\uFEFF"+`{FP,"comment":null}`+"\r\n")).Want(200)
	g.Send(pay, large).Want(201)
}

func TestTheAgentsRoutesRefuseWhatTheyDoNotRead(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	hold := "/_gateway/calls/" + g.Send(pay, large).WantHeld().CallID()
	g.Send(pay, small, saga, "s").Want(201)
	for _, c := range []struct{ line, body, words string }{
		{"GET " + hold + "?wiat=20s", ``, `did you mean "wait"?`},
		{"GET " + hold + "?wait=1s&wait=2s", ``, `"wait" more than once`},
		{"DELETE " + hold + "?if=approved", ``, `no query parameter "if"`},
		{"POST /_gateway/sagas/s/abort", `{"steps":["one"]}`, `no field "steps"`},
		{"POST /_gateway/sagas/s/abort?dry_run=1;x", ``, "query cannot be read"},
		{"POST /_gateway/sagas/s/complete", `except=one`, "is not JSON"},
	} {
		wantInvalid(t, g.Send(c.line, c.body), c.words)
	}
	equal(t, "the hold", g.Send("GET "+hold, "").Get("state"), "held")
	equal(t, "the saga", g.Send("POST /_gateway/sagas/s/complete?wait=1s", "{}").Want(200).Get("state"), "completed")
	up.WantHits(t, "", 1)
}
