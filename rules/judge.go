package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/hook"
	"toolgate/internal/request"
)

// Verdict is what the policy says of one call.
type Verdict struct {
	Risk config.Level
	// Reasons has the riskiest first, and no code twice.
	Reasons []call.Reason
	Effect  config.Effect
	Charges []Charge
	// Marks are those that the call's answer leaves, in order.
	Marks []config.Mark
	// readings is nil unless the request has lookalikes.
	readings []reading
}

// Trace is how one rule fared. A rule with several findings has one for each.
type Trace struct {
	Rule *config.Rule
	// Code and Risk are the rule's, or its finding's; empty where a kind found nothing.
	Code string
	Risk config.Level
	// Matches is true if the rule's condition matches the call, or its checker has a finding.
	Matches bool
	// Open is true if it does not match without the snapshot, and might with it.
	Open bool
	// Read has the values that the rule read, bounded and masked like evidence.
	Read []call.Evidence
}

// cause is a reason with its level.
type cause struct {
	// level is zero for a rule that only leaves marks.
	level config.Level
	call.Reason
}

// Judge returns a call's verdict. The error is a *refusal.Error.
func (t *Tool) Judge(s *request.Scope) (Verdict, error) {
	j := judgement{redact: t.Redact, ctx: context.Background()}
	return j.run(t, s)
}

// JudgeAheadOfSnapshot is Judge for a call whose `before` read has not been made
// yet. It leaves out whatever that read could decide, so a call that it denies is
// denied whatever the read would say. It stops with the error of ctx if that ends.
func (t *Tool) JudgeAheadOfSnapshot(ctx context.Context, s *request.Scope) (Verdict, error) {
	j := judgement{redact: t.Redact, snapshotToCome: t.ReadsBeforeFor(s), ctx: ctx}
	return j.run(t, s)
}

// Explain is Judge, with a trace of every rule.
func (t *Tool) Explain(s *request.Scope) (Verdict, []Trace, error) {
	j := judgement{redact: t.Redact, explain: true, ctx: context.Background()}
	verdict, err := j.run(t, s)
	return verdict, j.traces, err
}

// ExplainAheadOfSnapshot is JudgeAheadOfSnapshot, with a trace of every rule.
func (t *Tool) ExplainAheadOfSnapshot(s *request.Scope) (Verdict, []Trace, error) {
	j := judgement{redact: t.Redact, explain: true, snapshotToCome: t.ReadsBeforeFor(s), ctx: context.Background()}
	verdict, err := j.run(t, s)
	return verdict, j.traces, err
}

// judgement gathers one verdict.
type judgement struct {
	ctx            context.Context
	redact         []request.Field
	explain        bool
	snapshotToCome bool

	causes   []cause
	charges  []Charge
	marks    []config.Mark
	traces   []Trace
	readings []reading
	// floor is the highest floor so far; its level is zero until there is one.
	floor cause
}

func (j *judgement) run(t *Tool, s *request.Scope) (Verdict, error) {
	effect, err := j.apply(t, s)
	if err != nil {
		return Verdict{}, err
	}
	own := effect
	if len(t.lookalikes) > 0 {
		if effect, err = j.applyLookalikes(t, s, own); err != nil {
			return Verdict{}, err
		}
	}
	if t.Config == nil {
		j.raiseFloor(t.unmatchedFloor(effect))
		j.raiseFloor(t.unmatchedFloor(own))
	}

	j.causes = slices.DeleteFunc(j.causes, func(c cause) bool { return c.level == 0 })
	j.settleRemedies()
	slices.SortStableFunc(j.causes, func(a, b cause) int { return cmp.Compare(b.level, a.level) })
	verdict := Verdict{Risk: j.floor.level, Effect: effect, Charges: j.charges, Marks: j.marks, readings: j.readings}
	if len(j.causes) > 0 && j.causes[0].level >= verdict.Risk {
		verdict.Risk = j.causes[0].level
	} else if _, held := t.cfg.Approvals[verdict.Risk]; held || verdict.Risk > config.Low {
		verdict.Reasons = append(verdict.Reasons, j.floor.Reason)
	}
	for _, c := range j.causes {
		i := slices.IndexFunc(verdict.Reasons, func(r call.Reason) bool { return r.Code == c.Code })
		if i < 0 {
			verdict.Reasons = append(verdict.Reasons, c.Reason)
			continue
		}
		same := &verdict.Reasons[i]
		addMessage(same, c.Message)
		same.Evidence = addEvidence(same.Evidence, c.Evidence...)
	}
	return verdict, nil
}

// apply adds what one tool says of the call, and returns the call's effect.
func (j *judgement) apply(t *Tool, s *request.Scope) (config.Effect, error) {
	if !t.allowsAgent(s.Caller.Agent) {
		j.causes = append(j.causes, cause{config.Deny, call.Reason{Code: "AGENT_NOT_ALLOWED", Message: "This agent may not make this call."}})
	}
	j.leave(t.Marks)
	declared := t.declaredEffect(s.Input.Request)
	effect := declared
	var seen statements
	for _, r := range t.rules {
		if err := j.ctx.Err(); err != nil {
			return "", err
		}
		before := len(j.causes)
		if err := j.rule(r, s, effect != config.Read, &seen); err != nil {
			return "", err
		}
		if r.decidesEffect() {
			effect = seen.effect(declared, t.Config != nil && t.Config.Effect == "")
		}
		if j.explain {
			j.trace(r, s, j.causes[before:])
		}
	}
	j.raiseFloor(t.floor)
	for _, b := range t.budgets {
		if err := j.charge(b, s, s); err != nil {
			return "", err
		}
	}
	return effect, nil
}

// charge adds a budget's charge for s if its condition matches tested, which is s or another
// reading of its path. It does so only once for a tool and its lookalikes.
func (j *judgement) charge(b *budgetRule, s, tested *request.Scope) error {
	if slices.ContainsFunc(j.charges, func(c Charge) bool { return c.Budget == b.spec }) || j.awaitsSnapshot(b.fields) {
		return nil
	}
	if applies, err := b.applies(tested); !applies || err != nil {
		return err
	}
	charge, err := b.charge(s)
	j.charges = append(j.charges, charge)
	return err
}

func (j *judgement) leave(marks []config.Mark) {
	if len(marks) > 0 {
		j.marks = UniteMarks(j.marks, marks)
	}
}

// rule adds a rule's causes and, if it has any, its marks.
func (j *judgement) rule(r *rule, s *request.Scope, write bool, seen *statements) error {
	first := len(j.causes)
	err := j.findCauses(r, s, write, seen)
	if len(j.causes) > first {
		j.leave(r.spec.Marks)
	}
	return err
}

func (j *judgement) findCauses(r *rule, s *request.Scope, write bool, seen *statements) error {
	undecided := j.awaitsSnapshot(r.fields)
	if r.checker != nil {
		if undecided {
			return nil
		}
		return j.check(r, s, write, seen)
	}
	var why []request.Value
	result, err := r.when.eval(s, &why)
	if err == nil && (result == yes || result == doubt && !undecided) {
		reason := call.Reason{Code: r.spec.Reason, Message: r.spec.Message, Evidence: show(why, j.redact)}
		j.causes = append(j.causes, cause{r.spec.Risk, reason})
	}
	return err
}

func (j *judgement) awaitsSnapshot(fields []request.Field) bool {
	return j.snapshotToCome && slices.ContainsFunc(fields, func(f request.Field) bool { return f.Root() == request.RootBefore })
}

func (j *judgement) trace(r *rule, s *request.Scope, causes []cause) {
	trace := Trace{Rule: r.spec, Code: r.spec.Reason, Risk: r.spec.Risk}
	var read []call.Evidence
	for _, f := range r.fields {
		values, _ := s.Lookup(f) // the rule has just read it without a refusal
		read = addEvidence(read, show(values, j.redact)...)
	}
	if len(causes) == 0 {
		trace.Read, trace.Open = read, j.awaitsSnapshot(r.fields) && (r.when == nil || r.when.decide(s) != no)
		j.traces = append(j.traces, trace)
	}
	for _, c := range causes {
		trace.Code, trace.Risk, trace.Matches = c.Code, c.level, true
		trace.Read = addEvidence(slices.Clone(c.Evidence), read...)
		j.traces = append(j.traces, trace)
	}
}

func (j *judgement) raiseFloor(floor cause) {
	if floor.level > j.floor.level {
		j.floor = floor
	}
}

func toolFloor(tool *config.Tool) cause {
	if tool.Effect == config.Irreversible && tool.Risk == config.High {
		return cause{tool.Risk, call.Reason{Code: "IRREVERSIBLE", Message: "This call cannot be undone."}}
	}
	message := fmt.Sprintf("The policy gives the tool %s %s risk, whatever its arguments.", tool.Name, tool.Risk)
	if tool.Risk == config.Deny {
		message = fmt.Sprintf("The policy denies the tool %s, whatever its arguments.", tool.Name)
	}
	return cause{tool.Risk, call.Reason{Code: "TOOL_RISK", Message: message}}
}

func (t *Tool) unmatchedFloor(effect config.Effect) cause {
	if effect == config.Read {
		return cause{t.Upstream.Unmatched.Read, call.Reason{Code: "UNMATCHED_READ", Message: "No configured tool matches this read."}}
	}
	return cause{t.Upstream.Unmatched.Write, call.Reason{Code: "UNMATCHED_WRITE", Message: "No configured tool matches this write."}}
}

func (t *Tool) declaredEffect(req *request.Request) config.Effect {
	switch {
	case t.Config != nil && t.Config.Effect != "":
		return t.Config.Effect
	case req.Hook != nil && hook.OnlyReads(req.Hook.Name), req.MCP == "" && request.IsReadMethod(req.Method):
		return config.Read
	default:
		return config.Write
	}
}
