package model

import (
	"fmt"
	"strings"
)

// protocol is how an agent reaches the upstream. The gateway knows each as an upstream of that name.
type protocol string

const (
	overHTTP protocol = "http"
	overMCP  protocol = "mcp"
)

// action is what a tool does.
type action string

const (
	write  action = "write"  // overwrites a document; its undo puts back what was there
	charge action = "charge" // takes money; its undo is a refund
)

// terms are how a tool's calls get to run.
type terms string

const (
	passes     terms = "passes"
	onRetry    terms = "on_retry"
	onApproval terms = "on_approval"
	waits      terms = "waits" // the request stays open until its call is decided
)

var termsYAML = map[terms]string{
	passes:     "risk: low",
	onRetry:    "risk: high",
	onApproval: "risk: high, approval: {run: on_approval}",
	waits:      "risk: high, approval: {wait: 40s}",
}

var (
	agents    = []string{"ann", "bob"}
	protocols = []protocol{overHTTP, overMCP}
)

const (
	reviewer = "rita"
	budget   = 150 // of each agent's charges
)

// tool is one of the policy's tools. There is one for each combination.
type tool struct {
	protocol protocol
	action   action
	terms    terms
}

func (t tool) String() string { return fmt.Sprintf("%s_%s_%s", t.protocol, t.action, t.terms) }

// budgeted leaves out on_approval, whose calls would wait for room at times of the gateway's choosing.
func (t tool) budgeted() bool { return t.action == charge && t.terms != onApproval }

// route is an HTTP tool's method and path.
func (t tool) route() (method, path string) {
	if t.action == write {
		return "PUT", "/docs/" + string(t.terms)
	}
	return "POST", "/charges/" + string(t.terms)
}

func (t tool) yaml() string {
	const (
		restore = `{doc: "{{body.doc}}", text: "{{before.text}}", undoes: "{{response.id}}"}`
		refund  = `{amount: "{{body.amount}}", undoes: "{{response.id}}"}`
	)
	method, path := t.route()
	var keys string
	switch {
	case t.protocol == overHTTP && t.action == write:
		keys = fmt.Sprintf(`match: %s %s, before: "GET /docs?doc={{body.doc}}", undo: {request: PUT /docs, body: %s}`, method, path, restore)
	case t.protocol == overHTTP:
		keys = fmt.Sprintf(`match: %s %s, undo: {request: POST /refunds, body: %s}`, method, path, refund)
	case t.action == write:
		keys = fmt.Sprintf(`mcp: %s, before: {mcp: read, arguments: {doc: "{{body.doc}}"}}, undo: {mcp: restore, arguments: %s, repeatable: true}`, t, restore)
	default:
		keys = fmt.Sprintf(`mcp: %s, undo: {mcp: refund, arguments: %s}`, t, refund)
	}
	return fmt.Sprintf("  %s: {upstream: %s, %s, %s}\n", t, t.protocol, termsYAML[t.terms], keys)
}

// policy is the gateway's config. It leaves `dedupe` and `outcome` at their defaults, which are what is tested.
func policy() string {
	var tools strings.Builder
	var budgeted []string
	for _, p := range protocols {
		for terms := range termsYAML {
			for _, t := range []tool{{p, write, terms}, {p, charge, terms}} {
				tools.WriteString(t.yaml())
				if t.budgeted() {
					budgeted = append(budgeted, t.String())
				}
			}
		}
	}
	return fmt.Sprintf(`
agents: {ann: {token: ann-token}, bob: {token: bob-token}}
reviewers: {rita: {token: rita-token}}
approvals: {high: {wait: 0s}}
sagas: {undo_attempts: 3, undo_backoff: 1ms}
upstreams:
  http: {url: "${UPSTREAM}"}
  mcp: {url: "${UPSTREAM}/mcp", protocol: mcp, gateway_tools: true}
budgets:
  spending: {tools: [%s], sum: body.amount, limit: %d, window: 24h, per: agent, risk: deny}
tools:
  read: {upstream: mcp, mcp: read, effect: read}
%s`, strings.Join(budgeted, ", "), budget, &tools)
}
