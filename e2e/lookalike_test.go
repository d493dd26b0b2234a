package e2e

import (
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const accounts = `
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers:
  fay: {token: fay-token, roles: [finance]}
  sam: {token: sam-token, roles: [support]}
  sue: {token: sue-token, roles: [support]}
  bo: {token: bo-token, roles: [finance, support]}
  ned: {token: ned-token}
approvals: {high: {wait: 0s}}
tools:
  account: {match: "POST /accounts/{id}", risk: high, approval: {roles: [finance]}, repeatable: true}
  sandbox: {match: POST /accounts/test, risk: high, approval: {roles: [support]}}
`

const lookalike = "POST /bank/accounts/test.prod"

// page fetches one of the console's pages as a reviewer.
func page(t *testing.T, g *gatetest.Gateway, reviewer, line, form string) gatetest.Answer {
	line = strings.Replace(line, " ", " "+g.AdminURL(), 1)
	return gatetest.Do(t, gatetest.NewRequest(t, line, form, "Authorization", "Bearer "+reviewer+"-token"))
}

func wantText(t *testing.T, answer gatetest.Answer, text string) {
	t.Helper()
	if !strings.Contains(answer.Body, text) {
		t.Errorf("the answer lacks %q: %.4000s", text, answer.Body)
	}
}

func TestALookalikeNeedsTheApprovalsOfBothTools(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, accounts)
	id := g.Send(lookalike, small).WantHeld().CallID()
	g.Approve("ned", id).WantRefusal(403, refusal.Forbidden)
	g.Approve("sam", id).Want(200)
	twice := g.Approve("sue", id).Want(200)
	equal(t, "after two of support", twice.Get("state"), "held")
	equal(t, "still needed", twice.Get("hold.still_needed"), `[{"quorum":1,"roles":["finance"]}]`)
	wantText(t, page(t, g, "sam", "GET /calls/"+id, ""), "It still needs 1 approval with the role finance.")
	wantText(t, page(t, g, "fay", "GET /calls/"+id, ""), "Approving lets exactly this call go")
	g.Send(lookalike, small).WantHeld()
	up.WantHits(t, "", 0)

	g.Restart()
	equal(t, "after finance", g.Approve("fay", id).Get("state"), "approved")
	g.Send(lookalike, small).Want(201)
	up.WantHits(t, "", 1)

	id = g.Send(lookalike, large).WantHeld().CallID()
	wantText(t, page(t, g, "fay", "GET /calls/"+id, ""), "it then still needs 1 approval with the role support.")
	equal(t, "after finance alone", g.Approve("fay", id).Get("state"), "held")
	g.Edit("fay-token, roles: [finance]", "fay-token")
	equal(t, "once she has lost the role", g.Admin("sam", "GET /calls/"+id, "").Get("hold.still_needed.#"), "2")
	equal(t, "after one with both roles", g.Approve("bo", id).Get("state"), "approved")

	id = g.Send(lookalike, "{}").WantHeld().CallID()
	equal(t, "after a rejection by either", g.Admin("sam", "POST /calls/"+id+"/reject", "").Get("state"), "rejected")
	equal(t, "the exact path", g.Approve("sam", g.Send("POST /bank/accounts/test", "{}").WantHeld().CallID()).Get("state"), "approved")
}

func TestALookalikeThatIsNotRepeatableIsNotRepeated(t *testing.T) {
	up := gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) { gatetest.Drop() })
	g := gatetest.Start(t, up, strings.ReplaceAll(accounts, "risk: high, ", ""))
	for range 2 {
		g.Send(lookalike, small, key, "one").WantRefusal(502, refusal.OutcomeUnknown)
		g.Send("POST /bank/accounts/live", small, key, "two").WantRefusal(502, refusal.OutcomeUnknown)
	}
	up.WantHits(t, "POST /accounts/test.prod", 1)
	up.WantHits(t, "POST /accounts/live", 2)
}
