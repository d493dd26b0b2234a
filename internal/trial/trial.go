// Package trial says what a policy would make of a request, and sends nothing.
package trial

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// DryRun tries requests against a config and its compiled rules.
type DryRun struct {
	Config *config.Config
	Rules  *rules.Policy
	// Only, unless it is nil, names the agents that the person asking may know of. They
	// are told nothing of an upstream, tool or rule that is only for others.
	Only []string
}

// Ruling is how a request fares. A recorded call has one too, so the two can be compared.
type Ruling struct {
	Verdict config.Verdict `json:"verdict"`
	// Shadowed is the verdict that shadow mode records, and does not act on.
	Shadowed config.Verdict `json:"shadowed,omitzero"`
	// Tool is empty where no tool matches.
	Tool    string       `json:"tool"`
	Risk    config.Level `json:"risk,omitzero"`
	Reasons []Reason     `json:"reasons"`
	// Hold is nil unless the verdict is Held, and for a recorded call that a grant spared its hold.
	Hold *Terms `json:"hold,omitzero"`
	// Refusal is nil unless the verdict is Refused.
	Refusal *Reason `json:"refusal,omitzero"`
}

// Result is what would become of a request, and why. Its text may come from the
// request, with redacted fields masked but invisible characters unmarked.
type Result struct {
	Ruling
	Upstream string        `json:"upstream"`
	Agent    string        `json:"agent"`
	Effect   config.Effect `json:"effect,omitzero"`
	Summary  string        `json:"summary,omitzero"`
	Rules    []Rule        `json:"rules"`
	Charges  []Charge      `json:"budgets"`
	// Leaves are the marks that its answer would leave. Mask is what would be hidden of that answer.
	Leaves []config.Mark `json:"leaves,omitempty"`
	Mask   []string      `json:"mask,omitempty"`
	// Open says that some of the rules are, so that the verdict may be stricter.
	Open bool `json:"-"`
	// Withheld says that all but the verdict is left out, because of DryRun.Only.
	Withheld bool `json:"-"`
}

// Reason is a cause of a call's risk, or of its refusal.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message,omitzero"`
}

// Terms are what a held call needs in order to run.
type Terms struct {
	// By is empty, unless the agent's owner must approve.
	By     config.By `json:"by,omitempty"`
	Quorum int       `json:"quorum"`
	Roles  []string  `json:"roles"`
	// Also is what else is needed, where a server may take the request for another tool's.
	Also    approvals.Needs `json:"also,omitempty"`
	Wait    string          `json:"wait"`
	Expires string          `json:"expires"`
	Run     config.Run      `json:"run"`
	// Grants is nil where the terms allow none.
	Grants *Grants `json:"grants,omitempty"`
}

// Grants is the most that a grant may cover.
type Grants struct {
	For   string `json:"for"`
	Calls int    `json:"calls"`
}

// String reads like "at most 200 calls, within 8h0m0s".
func (g Grants) String() string {
	if g.Calls == 1 {
		return "at most 1 call, within " + g.For
	}
	return fmt.Sprintf("at most %d calls, within %s", g.Calls, g.For)
}

// Needs lists every approval that is needed. The terms may be nil.
func (t *Terms) Needs() approvals.Needs {
	if t == nil {
		return nil
	}
	return append(approvals.Needs{{By: t.By, Quorum: t.Quorum, Roles: t.Roles}}, t.Also...)
}

// Rule is how one rule fared; a rule with several findings has one for each.
type Rule struct {
	Line    int          `json:"line"`
	Kind    config.Kind  `json:"kind"`
	Code    string       `json:"code,omitzero"`
	Risk    config.Level `json:"risk,omitzero"`
	Matches bool         `json:"holds"`
	Read    []Value      `json:"read"`
	// Open says that it may match, depending on a snapshot that was not given.
	Open bool `json:"-"`
}

// Value is one that a rule read.
type Value struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// Charge is what the call would take from a budget.
type Charge struct {
	Budget string `json:"budget"`
	Limit  string `json:"limit"`
	Window string `json:"window"`
	// Readable is false if the amount, or whose it is, cannot be read.
	Readable bool `json:"readable"`
	// Problem then says which, and completes "The budget daily …".
	Problem string `json:"problem,omitzero"`
	Fits    bool   `json:"fits"`
}

// Judge tries a request with nothing spent from any budget. An error is a
// mistake in the description; a request that the gateway would refuse is a Result.
func (d DryRun) Judge(described Request) (Result, error) {
	req, err := described.resolve(d.Config, d.upstreams())
	if err != nil {
		return Result{}, err
	}
	agent, err := described.caller(d.Config, d.Only)
	if err != nil {
		return Result{}, err
	}
	if err := d.Rules.CheckMarks(described.Marks); err != nil {
		return Result{}, err
	}
	var before *request.Answer
	if described.Before != nil {
		before = &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: described.Before}
	}
	result := Result{Upstream: req.Upstream, Agent: request.Caller{Agent: agent}.Name()}
	tool, scope, err := d.match(req, agent, before, described.Marks)
	if err != nil {
		result.Ruling = judged{}.ruling(refuse(err))
		return result, nil
	}
	explain := tool.Explain
	if described.BeforeUnknown {
		explain = tool.ExplainAheadOfSnapshot
	}
	verdict, traces, err := explain(scope)
	key, keyErr := request.ParseKey(req.Header[request.KeyHeader])
	j := judged{tool: tool, verdict: verdict, keyed: key != "", err: errors.Join(keyErr, err)}
	decision := j.decide(accounts{}, time.Time{})
	result.Ruling = j.ruling(decision)
	if !d.Shows(tool) {
		return Result{Agent: result.Agent, Withheld: true, Ruling: Ruling{Verdict: result.Verdict, Shadowed: result.Shadowed}}, nil
	}
	for i, fits := range decision.Fits {
		charge := verdict.Charges[i]
		b := charge.Budget
		result.Charges = append(result.Charges, Charge{Budget: b.Name, Limit: b.Limit.Text, Window: b.Window.String(), Readable: charge.Amount != nil, Problem: charge.Problem, Fits: fits})
	}
	result.Effect, result.Summary = verdict.Effect, tool.Summary(scope)
	if result.Verdict == config.Passed || result.Verdict == config.Held {
		result.Leaves, result.Mask = verdict.Marks, tool.Mask.Names()
	}
	for _, trace := range traces {
		if !d.ShowsRule(tool, trace.Rule) {
			continue
		}
		rule := Rule{Line: trace.Rule.Pos.Line, Kind: trace.Rule.Kind, Code: trace.Code, Risk: trace.Risk, Matches: trace.Matches, Open: trace.Open}
		result.Open = result.Open || trace.Open && result.Verdict != config.Denied
		for _, read := range trace.Read {
			rule.Read = append(rule.Read, Value(read))
		}
		result.Rules = append(result.Rules, rule)
	}
	return result, nil
}

func (d DryRun) match(req *request.Request, agent string, before *request.Answer, marks []config.Mark) (*rules.Tool, *request.Scope, error) {
	cfg, caller := d.Config, request.Caller{}
	if known := cfg.Agents[agent]; known != nil {
		caller = request.Caller{Agent: agent, Tenant: known.Tenant}
	} else if len(cfg.Agents) > 0 {
		return nil, nil, refusal.New(refusal.Unauthenticated, "The caller is not a configured agent.")
	}
	if cfg.Upstreams[req.Upstream] == nil {
		return nil, nil, refusal.New(refusal.NotFound, "The upstream %s is not configured.", req.Upstream)
	}
	tool, scope, err := d.Rules.Read(req, caller)
	if scope.Marks = rules.UniteMarks(marks); err == nil && tool.ReadsBeforeFor(&scope) {
		scope.Before = before
	}
	return tool, &scope, err
}

// judged is a request that the rules have seen, and budgets have not.
type judged struct {
	tool    *rules.Tool
	verdict rules.Verdict
	keyed   bool
	// twin is set for a recorded call that was held because an identical one had just run.
	twin *call.Twin
	// err is a refusal, in which case the rest may be missing.
	err error
}

// decide asks what the running gateway would, given what has been spent by now.
func (j judged) decide(spent accounts, now time.Time) rules.Decision {
	if j.err != nil {
		return refuse(j.err)
	}
	facts := rules.Facts{Verdict: j.verdict, HasKey: j.keyed, Twin: j.twin, Now: now}
	for _, charge := range j.verdict.Charges {
		facts.Balances = append(facts.Balances, spent.of(charge))
	}
	return j.tool.Decide(facts)
}

// verdicts has the words that reports and the config's tests use for each action.
var verdicts = map[rules.Action]config.Verdict{rules.Pass: config.Passed, rules.Hold: config.Held, rules.Deny: config.Denied, rules.Refuse: config.Refused}

func (j judged) ruling(d rules.Decision) Ruling {
	out := Ruling{Verdict: verdicts[d.Action], Shadowed: verdicts[d.Shadowed], Risk: d.Risk, Reasons: reasons(d.Reasons)}
	if j.tool != nil {
		out.Tool = j.tool.Name
	}
	if d.Action == rules.Hold {
		out.Hold = newTerms(d.Terms)
	}
	if d.Action == rules.Refuse {
		out.Refusal = &Reason{Code: string(d.Refusal.Code), Message: d.Refusal.Detail}
	}
	return out
}

func newTerms(a approvals.Terms) *Terms {
	terms := &Terms{
		By: a.Needs()[0].By, Quorum: a.Quorum, Roles: slices.Sorted(slices.Values(a.Roles)), Also: a.Also,
		Wait: a.Wait.String(), Expires: a.Expires.String(), Run: a.Run,
	}
	if a.Grants.Allowed() {
		terms.Grants = &Grants{For: a.Grants.For.String(), Calls: a.Grants.Calls}
	}
	return terms
}

// refuse is the decision on a request that could not be read or judged.
func refuse(err error) rules.Decision {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		refused = refusal.New(refusal.InvalidRequest, "%v", err)
	}
	return rules.Decision{Action: rules.Refuse, Refusal: refused}
}

func reasons(given []call.Reason) []Reason {
	var out []Reason
	for _, reason := range given {
		out = append(out, Reason{Code: reason.Code, Message: reason.Message})
	}
	return out
}

// Codes lists the reasons' codes, each once.
func (o Ruling) Codes() []string {
	var codes []string
	for _, reason := range o.Reasons {
		if !slices.Contains(codes, reason.Code) {
			codes = append(codes, reason.Code)
		}
	}
	return codes
}

// accounts holds what has been spent, by budget and bucket.
type accounts map[[2]string]*budget.Account

func (a accounts) of(charge rules.Charge) *budget.Account {
	key := [2]string{charge.Budget.Name, charge.Bucket}
	if a[key] == nil {
		a[key] = &budget.Account{}
	}
	return a[key]
}
