// Package trial says what a policy would make of a request, and sends nothing.
package trial

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// Policy is a config with its compiled rules.
type Policy struct {
	Config *config.Config
	Rules  *rules.Policy
}

// Ruling is the part of a result that a recorded call has too.
type Ruling struct {
	Verdict config.Verdict `json:"verdict"`
	// Shadowed is the verdict that shadow mode records, and does not act on.
	Shadowed config.Verdict `json:"shadowed,omitzero"`
	// Tool is empty where no tool matches.
	Tool    string       `json:"tool"`
	Risk    config.Level `json:"risk,omitzero"`
	Reasons []Reason     `json:"reasons"`
	// Hold is nil unless the verdict is Held.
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
}

// Reason is a cause of a call's risk, or of its refusal.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message,omitzero"`
}

// Terms are what a held call needs in order to run.
type Terms struct {
	Quorum  int        `json:"quorum"`
	Roles   []string   `json:"roles"`
	Wait    string     `json:"wait"`
	Expires string     `json:"expires"`
	Run     config.Run `json:"run"`
}

// Rule is how one rule fared; a rule with several findings has one for each.
type Rule struct {
	Line  int          `json:"line"`
	Kind  config.Kind  `json:"kind"`
	Code  string       `json:"code,omitzero"`
	Risk  config.Level `json:"risk,omitzero"`
	Holds bool         `json:"holds"`
	Read  []Value      `json:"read"`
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
	Fits     bool `json:"fits"`
}

// Judge tries a request with nothing spent from any budget. An error is a
// mistake in the description; a request that the gateway would refuse is a Result.
func (p Policy) Judge(described Request) (Result, error) {
	req, err := described.resolve(p.Config)
	if err != nil {
		return Result{}, err
	}
	agent, err := described.caller(p.Config)
	if err != nil {
		return Result{}, err
	}
	var before *request.Answer
	if described.Before != nil {
		before = &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: described.Before}
	}
	result := Result{Upstream: req.Upstream, Agent: request.Caller{Agent: agent}.Name()}
	tool, scope, err := p.match(req, agent, before)
	if err != nil {
		result.Ruling = refused(err)
		return result, nil
	}
	verdict, traces, err := tool.Explain(scope)
	key, keyErr := request.ParseKey(req.Header["Idempotency-Key"])
	j := judged{tool: tool, verdict: verdict, keyed: key != "", err: errors.Join(keyErr, err)}
	result.Ruling, result.Charges = j.settle(accounts{}, time.Time{})
	result.Effect, result.Summary = verdict.Effect, tool.Summary(scope)
	for _, trace := range traces {
		rule := Rule{Line: trace.Pos.Line, Kind: trace.Kind, Code: trace.Code, Risk: trace.Risk, Holds: trace.Held}
		for _, read := range trace.Read {
			rule.Read = append(rule.Read, Value(read))
		}
		result.Rules = append(result.Rules, rule)
	}
	return result, nil
}

func (p Policy) match(req *request.Request, agent string, before *request.Answer) (*rules.Tool, *request.Scope, error) {
	cfg, caller := p.Config, request.Caller{}
	if known := cfg.Agents[agent]; known != nil {
		caller = request.Caller{Agent: agent, Tenant: known.Tenant}
	} else if len(cfg.Agents) > 0 {
		return nil, nil, refusal.New(refusal.Unauthenticated, "The caller is not a configured agent.")
	}
	if cfg.Upstreams[req.Upstream] == nil {
		return nil, nil, refusal.New(refusal.NotFound, "The upstream %s is not configured.", req.Upstream)
	}
	input, err := request.Read(req, request.Limits{Body: int64(cfg.Limits.Body), Nesting: cfg.Limits.Nesting})
	if err != nil {
		return nil, nil, err
	}
	tool, params := p.Rules.Match(input)
	return tool, &request.Scope{Input: input, Params: params, Caller: caller, Environment: cfg.Environment, Before: before}, nil
}

// judged is a request that the rules have seen, and budgets have not.
type judged struct {
	tool    *rules.Tool
	verdict rules.Verdict
	keyed   bool
	// err is a refusal, in which case the rest may be missing.
	err error
}

// settle decides as the running gateway does, given what has been spent by now.
func (j judged) settle(spent accounts, now time.Time) (Ruling, []Charge) {
	if j.err == nil && j.tool.Handling.Idempotency.Required && !j.keyed && j.verdict.Effect != config.Read {
		j.err = refusal.New(refusal.IdempotencyKeyRequired, "This tool needs an Idempotency-Key header.")
	}
	if j.err != nil {
		out := refused(j.err)
		if j.tool != nil {
			out.Tool = j.tool.Name
		}
		return out, nil
	}
	out := Ruling{Verdict: config.Passed, Tool: j.tool.Name, Risk: j.verdict.Risk, Reasons: reasons(j.verdict.Reasons)}
	var charges []Charge
	for _, charge := range j.verdict.Charges {
		b := charge.Budget
		_, fits := spent.of(charge).Wait(budget.Cost(charge.Amount), b.Limit.Text, now)
		fits = fits && charge.Amount != nil
		charges = append(charges, Charge{Budget: b.Name, Limit: b.Limit.Text, Window: b.Window.String(), Readable: charge.Amount != nil, Fits: fits})
		if !fits && j.verdict.Risk != config.Deny {
			out.Risk = max(out.Risk, b.Risk)
			out.Reasons = append(out.Reasons, Reason{Code: "BUDGET_EXCEEDED", Message: "The call does not fit in the budget " + b.Name + "."})
		}
	}
	terms, held := j.tool.Approval(out.Risk)
	switch {
	case out.Risk == config.Deny:
		out.Verdict = config.Denied
	case held:
		out.Verdict, out.Hold = config.Held, newTerms(terms)
	}
	if j.tool.Handling.Mode == config.Shadow && out.Verdict != config.Passed {
		out.Verdict, out.Shadowed, out.Hold = config.Passed, out.Verdict, nil
	}
	return out, charges
}

func newTerms(a config.Approval) *Terms {
	return &Terms{Quorum: a.Quorum, Roles: slices.Sorted(slices.Values(a.Roles)), Wait: a.Wait.String(), Expires: a.Expires.String(), Run: a.Run}
}

func refused(err error) Ruling {
	why, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		why = refusal.New(refusal.InvalidRequest, "%v", err)
	}
	return Ruling{Verdict: config.Refused, Refusal: &Reason{Code: string(why.Code), Message: why.Detail}}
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
