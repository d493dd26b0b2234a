package web_test

import (
	"testing"

	"toolgate/internal/dev/gatetest"
)

const ownersDesk = `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents: {acme-bot: {token: acme-token, owner: olga}}
reviewers:
  olga: {token: olga-token}
  alice: {token: alice-token}
approvals:
  high: {wait: 0s, grants: {for: 8h, calls: 200}}
  critical: {wait: 0s, by: owner}
tools:
  mail: {match: POST /mail, risk: critical}
  wire: {match: POST /wires, risk: high, approval: {grants: none}}
  note: {match: POST /notes, risk: high, approval: {grants: {for: 10m, calls: 1}}}
`

func TestPagesSayThatTheOwnerConfirms(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), ownersDesk)
	path := "/calls/" + s.hold("/mail", 1)
	s.visit("alice", "/").says(200, "for the agent's owner")
	s.visit("alice", path).says(200, "It waits for the agent's owner to confirm it.", "Only the agent's owner, olga, can approve this call.", "Reject", `!id="approve"`)
	s.visit("alice", "/next").then().says(200, "Nothing else needs you.")

	page := s.visit("olga", s.visit("olga", "/next").next()).says(200, "The agent's owner confirms it, alone.", "Approving lets exactly this call go", "!You own")
	s.visit("olga", path+"/approve", "fingerprint", page.find(`name="fingerprint" value="(\w+)"`)).then().says(200, "You approved this call. The sending is up to the agent")
}

func TestThePolicySaysWhoConfirmsAndWhatMayBeGranted(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), ownersDesk)
	s.visit("alice", "/policy").says(200,
		"POST /shop/mail Try held any call, until it has the approval of the agent's owner",
		"A call of critical risk needs the approval of the agent's owner within 1 h.",
		"or asks again. An approval may come with a grant, which lets calls like it pass: at most 200 calls, within 8 h.",
		"at most 1 call, within 10 min.", "No grant may be given for its calls.")
	s.visit("alice", "/policy", "request", "POST /shop/other").says(200, "Needs 1 approval Grants at most 200 calls, within 8h")
	s.visit("alice", "/policy", "request", "POST /shop/mail").says(200, "Needs the approval of the agent's owner", "!<dt>Grants")
}
