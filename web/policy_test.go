package web_test

import (
	"testing"

	"toolgate/internal/dev/gatetest"
)

const finePrint = `
upstreams:
  shop:
    url: "${UPSTREAM}"
    rules: [{if: {header.X-Mode: {eq: test}}, risk: medium, reason: TEST}]
  locked: {url: "${UPSTREAM}", agents: [globex-bot]}
  m: {url: "${UPSTREAM}", protocol: mcp, agents: [acme-bot]}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  acme-two: {token: second-token, tenant: acme}
  globex-bot: {token: globex-token, tenant: globex}
reviewers:
  alice: {token: alice-token}
  insider: {token: insider-token, tenants: [acme]}
  outsider: {token: outsider-token, tenants: [globex]}
approvals: {high: {wait: 0s}}
budgets:
  both: {tools: [pay, wire], limit: 1, window: 1h}
  mild: {tools: [wire], limit: 2, window: 1h, risk: medium}
  unfelt: {tools: [trial], limit: 3, window: 1h, risk: deny, pause: true}
tools:
  pay: {upstream: shop, match: POST /pay, approval: {quorum: 2, run: on_approval}}
  wire: {upstream: shop, match: POST /wire, effect: irreversible, idempotency: {required: true}}
  trial: {upstream: shop, match: POST /trial, mode: shadow, rules: [{if: {body.n: {gt: 0}}, risk: high, reason: TRIED}]}
  nobody: {upstream: locked, match: POST /x, agents: [acme-bot]}
  remove: {upstream: m, mcp: repo/delete, risk: high, pin: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
`

func TestThePolicySaysOnlyWhatTheGatewayDoes(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), finePrint)
	s.write("acme", "/other", 1, "X-Mode", "test").WantHeld()
	s.Send("GET /shop/other", "", "Gateway-Token", "acme-token", "X-Mode", "test").Want(200)
	s.visit("alice", "/policy").says(200,
		"Anything else held a write when header.X-Mode is “test”, until it has 1 approval TEST held any other write, until it has 1 approval "+
			"passed a read when header.X-Mode is “test” TEST passed any other read",
		"POST /locked/x Try denied any call, since no agent is allowed to make it AGENT_NOT_ALLOWED Anything else denied a call by any agent but globex-bot",
		"Up to 1 call in any 1 h, for all agents together, through pay, wire. A call that would go beyond that has at least high risk.",
		"through wire. A call that would go beyond that has at least medium risk. Its tool’s own terms and mode apply.",
		"is denied, unless its tool is in shadow mode. Outside shadow mode, such a call also pauses its agent.",
		"A held call needs its approvals first. The gateway then sends it.", "A write without an idempotency key is refused.", "Pinned:", "!strictest")
	s.visit("insider", "/policy").says(200, "denied a call by any of your agents but acme-bot", "!globex")
	s.visit("outsider", "/policy").says(200, "Calls to locked", "!AGENT_NOT_ALLOWED", "!acme")
}

func TestTheBoxTakesAnMCPToolWithASlash(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), finePrint)
	s.visit("alice", "/policy", "agent", "acme-bot", "request", "m repo/delete").says(200, "It would be held", "remove, on m")
	// An upstream that is hidden from a reviewer is taken for a method, as any other word is.
	s.visit("outsider", "/policy", "agent", "globex-bot", "request", "m repo/delete").says(400, "is not a path")
}
