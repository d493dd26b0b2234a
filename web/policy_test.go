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

const remembering = `
upstreams:
  shop: {url: "${UPSTREAM}", mask: [secrets], marks: [outside]}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}, critical: {quorum: 1}}
sessions: {idle: 2h}
budgets:
  orders: {tools: "*", if: {body.live: {eq: true}}, sum: {expr: "body.price * body.n"}, per: [agent, body.currency], limit: 900, window: 1h}
tools:
  customer:
    match: GET /customer
    marks: [private]
    mask: [response.ssn]
    record: true
    rules: [{if: {query.notes: {eq: all}}, marks: [untrusted]}]
  mail:
    match: POST /mail
    decode: [body.blocks]
    before: [{if: {body.draft: {present: true}}, request: "GET /drafts/{{body.draft}}?key=hidden"}]
    rules:
      - {email: body.to, domains: [acme.example]}
      - {if: {session.marks.private: {present: true}, session.marks.outside: {present: false}}, risk: high, reason: MAY_LEAK}
  file: {match: POST /file, rules: [{file: body.path, within: [/work], protect: ["**/.env*"], except: ["**/.env.example"]}]}
  query: {match: POST /query, rules: [{sql: body.q, functions: [slugify], protect: [salaries]}]}
  preset: {match: POST /preset, rules: [{shell: body.p, preset: coding}]}
  words: {match: POST /words, rules: [{shell: body.w, allow: [ls]}]}
  run:
    match: POST /run
    rules: [{shell: body.c, preset: coding, allow: [pytest], deny: [git push], env: [CI], base: /work, within: [/work], protect: ["**/.git"]}]
`

func TestThePolicyWordsMarksMasksAndEveryList(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), remembering)
	s.visit("alice", "/policy").says(200,
		"Its answers mark the session as outside and private. An answer marks the session as untrusted when query.notes is “all”. "+
			"Masked in what the agent receives: response.ssn, secrets such as keys and tokens. Its reads are kept as calls",
		"when the session is marked as private and the session is not marked as outside", "end once that has made no call for 2 h",
		"The text of body.blocks is read as JSON.", "when body.to has an address outside acme.example",
		"when body.path touches **/.env*, apart from **/.env.example",
		"may change something, other than slugify", "when body.q touches salaries",
		"does anything but run pytest, the programs of the coding preset, or sets a variable other than CI",
		"denied when body.c runs git push", "when body.c touches a path outside /work", "when body.c touches **/.git, or changes the whole of /work",
		"when body.c does something that the rule cannot work out",
		"Up to a total of 900 in any 1 h, for each agent and body.currency, through", "May count against the budget",
		"Each call adds the value of “body.price * body.n”. A call counts only when body.live is true, or when that cannot be decided.",
		"First reads GET /drafts/{{body.draft}} when body.draft is there, or else nothing.",
		"when body.p touches a path outside the folder that it starts in", "when body.p changes the whole of the folder that it starts in",
		"!body.w touches", "!body.w changes", "!body.w does something",
		"!has this finding", "!passed when query.notes")
	s.visit("alice", "/policy", "request", "POST /shop/mail", "body", `{"to":"a@acme.example"}`, "marks", "private, untrusted").says(200, "It would be held")
	s.visit("alice", "/policy", "request", "POST /shop/mail", "body", `{"to":"a@acme.example"}`).says(200, "It would be passed", "Marks The session as outside", "Masks secrets")
	s.visit("alice", "/policy", "request", "POST /shop/mail", "marks", "privat").says(400, "did you mean")
	s.visit("alice", "/policy", "request", "POST /shop/mail", "body", `{"to":"a@acme.example","live":true,"price":1,"n":1}`).says(200,
		"orders: is counted for each body.currency")
	s.Edit("idle: 2h", "per: agent")
	s.visit("alice", "/policy").says(200, "All of an agent’s calls share their marks")
}
