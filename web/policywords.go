package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/trial"
	"toolgate/rules"
)

// This file puts a policy into plain words, leaving out what trial.DryRun.Only hides.

// clause is one thing that a policy says: "when this, the call is held".
type clause struct {
	Verdict config.Verdict
	level   config.Level
	When    string
	// Needs is the approvals, if it is held.
	Needs string
	// Code is its reason, and Calls leads to the calls that have had it.
	Code, Calls, Message string
}

// describedTool is a tool, or an upstream's calls that match none.
type describedTool struct {
	Name string
	// Requests are those that it takes, as agents address them. Try leads to the box, filled in with the first.
	Requests []string
	Try      string
	// Clauses has the highest risk level first, so the first that fits a call decides it.
	Clauses []clause
	Notes   []string
}

type describedUpstream struct {
	Name  string
	Tools []describedTool
}

// describedBudget is a budget in sentences.
type describedBudget struct {
	Name, Limit string
	// Beyond says what the budget itself does to a call for which it has no room.
	Beyond string
}

// policyWords describes one policy to one reviewer.
type policyWords struct{ trial.DryRun }

func (w policyWords) upstreams() (all []describedUpstream) {
	names := slices.Sorted(maps.Keys(w.Config.Tools))
	for _, upstream := range slices.Sorted(maps.Keys(w.Config.Upstreams)) {
		described := describedUpstream{Name: upstream}
		for _, name := range append(names, "") {
			if name != "" && w.Config.Tools[name].Upstream != upstream {
				continue
			}
			if tool := w.Rules.Tool(upstream, name); w.Shows(tool) {
				described.Tools = append(described.Tools, w.tool(tool))
			}
		}
		if len(described.Tools) > 0 {
			all = append(all, described)
		}
	}
	return all
}

// floor is the lowest risk level that some of a tool's calls can have.
type floor struct {
	// calls is "call" for all of them, or else "read" or "write".
	calls string
	level config.Level
}

func floorsOf(tool *rules.Tool) []floor {
	switch up := tool.Upstream; {
	case tool.Config != nil:
		return []floor{{"call", tool.Config.Risk}}
	case up.Protocol == config.MCP:
		return []floor{{"call", up.Unmatched.Write}}
	default:
		return []floor{{"write", up.Unmatched.Write}, {"read", up.Unmatched.Read}}
	}
}

func (w policyWords) tool(tool *rules.Tool) describedTool {
	d := describedTool{Name: tool.Name, Notes: w.notes(tool)}
	if tool.Config != nil {
		d.Requests, d.Try = requestsOf(tool.Upstream, tool.Config)
	}
	if callers, all := w.turnedAway(tool); callers != "" {
		if d.Clauses = []clause{w.reasonClause(tool, config.Deny, callers, "AGENT_NOT_ALLOWED", "")}; all {
			return d
		}
	}
	for spec, findings := range tool.EachRule() {
		if w.ShowsRule(tool, spec) {
			d.Clauses = append(d.Clauses, w.rule(tool, spec, findings)...)
		}
	}
	rest := "any "
	if len(d.Clauses) > 0 {
		rest = "any other "
	}
	for _, f := range floorsOf(tool) {
		d.Clauses = append(d.Clauses, w.clause(tool, f.level, rest+f.calls))
	}
	slices.SortStableFunc(d.Clauses, func(a, b clause) int { return cmp.Compare(b.level, a.level) })
	return d
}

// turnedAway names the calls that the `agents` lists of a tool and its upstream deny, if any, and says whether those are all.
func (w policyWords) turnedAway(tool *rules.Tool) (calls string, all bool) {
	var own []string
	if tool.Config != nil {
		own = tool.Config.Agents
	}
	if own == nil && tool.Upstream.Agents == nil {
		return "", false
	}
	admitted := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Config.Agents)), func(agent string) bool {
		return !config.Admits(own, agent) || !config.Admits(tool.Upstream.Agents, agent) || w.Only != nil && !slices.Contains(w.Only, agent)
	})
	switch {
	case len(admitted) == 0:
		return "any call, since no agent is allowed to make it", true
	case w.Only == nil:
		return "a call by any agent but " + strings.Join(admitted, ", "), false
	case len(admitted) < len(w.Only):
		return "a call by any of your agents but " + strings.Join(admitted, ", "), false
	}
	return "", false
}

// requestsOf puts the upstream's prefix in front of each pattern, as an agent must.
func requestsOf(up *config.Upstream, spec *config.Tool) (requests []string, try string) {
	for _, pattern := range spec.Match {
		method, path, _ := strings.Cut(pattern.Text, " ")
		if up.Host != "" || up.Listen != "" { // no path alone leads to such an upstream
			requests = append(requests, up.Name+" "+pattern.Text)
		} else {
			requests = append(requests, method+" "+strings.TrimSuffix(up.Prefix, "/")+strings.TrimSpace(path))
		}
	}
	for _, name := range slices.Concat(spec.MCP, spec.Hook) {
		requests = append(requests, up.Name+" "+name.Text)
	}
	return requests, linkTo(policyPath, nil, "request", strings.Replace(requests[0], "ANY ", "POST ", 1)) + "#request"
}

func (w policyWords) clause(tool *rules.Tool, level config.Level, when string) clause {
	c := clause{Verdict: config.Passed, level: level, When: when}
	if terms, held := w.Config.ApprovalFor(tool.Config, level); level == config.Deny {
		c.Verdict = config.Denied
	} else if held {
		c.Verdict, c.Needs = config.Held, approvals.Terms{Approval: terms}.Needs().String()
	}
	return c
}

// reasonClause is a clause that leads to the calls that have had its reason.
func (w policyWords) reasonClause(tool *rules.Tool, level config.Level, when, code, message string) clause {
	c := w.clause(tool, level, when)
	c.Code, c.Message = code, message
	c.Calls = linkTo(historyPath, nil, "reason", code, "upstream", tool.Upstream.Name, "tool", cmp.Or(tool.Name, console.NoTool))
	return c
}

// rule has a clause for a condition, or for each finding of another kind of rule. No call is below
// its floor, so reads and writes get a clause each where that leaves them at different levels.
func (w policyWords) rule(tool *rules.Tool, spec *config.Rule, findings map[string]config.Level) (clauses []clause) {
	add := func(code string, level config.Level, when string) {
		floors := floorsOf(tool)
		first := max(level, floors[0].level)
		if !slices.ContainsFunc(floors, func(f floor) bool { return max(level, f.level) != first }) {
			clauses = append(clauses, w.reasonClause(tool, first, when, code, spec.Message))
			return
		}
		for _, f := range floors {
			clauses = append(clauses, w.reasonClause(tool, max(level, f.level), "a "+f.calls+" "+when, code, spec.Message))
		}
	}
	if spec.If != nil && spec.Risk != 0 { // or it only leaves marks, which a note says
		add(spec.Reason, spec.Risk, "when "+w.condition(*spec.If))
	}
	if tool.Upstream.Protocol == config.Hook {
		spec = inWorkspace(*spec)
	}
	for _, code := range slices.Sorted(maps.Keys(findings)) {
		if words := findingWords(spec, code); words != "" {
			add(code, findings[code], "when "+cmp.Or(spec.Field.Text, "the body")+" "+words)
		}
	}
	return clauses
}

var operatorWords = map[config.Operator]string{
	config.Gt: "is over", config.Gte: "is at least", config.Lt: "is under", config.Lte: "is at most", config.Eq: "is", config.Ne: "is not",
	config.In: "is one of", config.NotIn: "is none of", config.Glob: "looks like", config.NotGlob: "does not look like",
	config.Regex: "matches the pattern", config.Contains: "contains", config.LongerThan: "has more bytes than",
}

func (w policyWords) condition(c config.Condition) string {
	var parts []string
	for _, test := range c.Tests {
		parts = append(parts, w.test(test))
	}
	if len(c.Any) > 0 {
		branches := make([]string, len(c.Any))
		for i, branch := range c.Any {
			branches[i] = w.condition(branch)
		}
		parts = append(parts, "("+strings.Join(branches, "; or ")+")")
	}
	if c.Expr.Text != "" {
		parts = append(parts, w.expression(c.Expr)+" is true")
	}
	return strings.Join(parts, " and ")
}

func (w policyWords) expression(expr config.Source) string {
	if w.Only != nil && strings.Contains(expr.Text, "agent") { // it may name other tenants' agents
		return "an expression about the agent"
	}
	return "“" + expr.Text + "”"
}

const markPrefix = "session.marks."

func (w policyWords) test(t config.Test) string {
	operands := make([]string, len(t.Operands))
	for i, operand := range t.Operands {
		if operands[i] = operand.Text; operand.Kind == config.String {
			operands[i] = "“" + operand.Text + "”"
		}
	}
	switch wanted := operands[0] == "true"; {
	case w.Only != nil && strings.HasPrefix(t.Field, "agent."):
		return t.Field + " is one that the rule picks out"
	case t.Operator == config.Present && strings.HasPrefix(t.Field, markPrefix):
		return "the session is " + map[bool]string{true: "", false: "not "}[wanted] + "marked as " + strings.TrimPrefix(t.Field, markPrefix)
	case t.Operator == config.Present:
		return t.Field + map[bool]string{true: " is there", false: " is missing"}[wanted]
	case t.Operator == config.Blank:
		return t.Field + map[bool]string{true: " is blank or missing", false: " is not blank"}[wanted]
	}
	words := t.Field + " " + operatorWords[t.Operator] + " " + strings.Join(operands, ", ")
	if rules.MatchesMissing(t) {
		words += " (or is missing)"
	}
	return words
}

func (w policyWords) notes(tool *rules.Tool) (notes []string) {
	if tool.Handling.Mode == config.Shadow {
		notes = append(notes, "In shadow mode: these verdicts are recorded, but the calls are let through.")
	}
	if tool.Handling.Idempotency.Required {
		notes = append(notes, "A write without an idempotency key is refused.")
	}
	if notes = append(notes, w.answerNotes(tool)...); tool.Config == nil {
		return notes
	}
	for _, field := range tool.Config.Decode {
		notes = append(notes, "The text of "+field.Text+" is read as JSON.")
	}
	if reads := tool.Config.Before; reads != nil {
		notes = append(notes, w.snapshot(reads))
	}
	for _, name := range slices.Sorted(maps.Keys(w.Config.Budgets)) {
		switch b := w.Config.Budgets[name]; {
		case !slices.Contains(b.Tools, tool.Name):
		case b.If != nil:
			notes = append(notes, "May count against the budget "+name+".")
		default:
			notes = append(notes, "Counts against the budget "+name+".")
		}
	}
	if override := tool.Config.Approval; override != nil && override.Expires != nil {
		notes = append(notes, "Its holds expire after "+display.Duration(*override.Expires)+".")
	}
	if override := tool.Config.Approval; override != nil && override.Run != nil &&
		slices.ContainsFunc(slices.Collect(maps.Keys(w.Config.Approvals)), func(l config.Level) bool { return w.Config.Approvals[l].Run != *override.Run }) {
		notes = append(notes, "A held call needs its approvals first. "+runWords(*override.Run))
	}
	if override := tool.Config.Approval; override != nil && override.Grants != nil {
		notes = append(notes, cmp.Or(grantWords(*override.Grants), "No grant may be given for its calls."))
	}
	if tool.Pinned() {
		notes = append(notes, "Pinned: if its server describes it differently, a call has at least high risk.")
	}
	if tool.HasUndo() {
		notes = append(notes, "Has an undo.")
	}
	return notes
}

// snapshot says which of a tool's `before` reads a call gets.
func (w policyWords) snapshot(reads config.Before) string {
	choices := make([]string, len(reads))
	for i, read := range reads {
		if choices[i] = read.Name(); read.If != nil {
			choices[i] += " when " + w.condition(*read.If)
		}
	}
	if reads[len(reads)-1].If != nil {
		choices = append(choices, "nothing")
	}
	return "First reads " + strings.Join(choices, ", or else ") + "."
}

func (w policyWords) budgets() (all []describedBudget) {
	for _, name := range slices.Sorted(maps.Keys(w.Config.Budgets)) {
		b := w.Config.Budgets[name]
		tools := slices.DeleteFunc(slices.Clone(b.Tools), func(tool string) bool { return !w.Shows(w.Rules.Tool(w.Config.Tools[tool].Upstream, tool)) })
		if len(tools) == 0 {
			continue
		}
		what, whose := b.Limit.Text+" calls", "for all agents together"
		var details string
		switch {
		case b.Sum != nil && b.Sum.Field.Text != "":
			what = "a total " + b.Sum.Field.Text + " of " + b.Limit.Text
		case b.Sum != nil:
			what, details = "a total of "+b.Limit.Text, " Each call adds the value of "+w.expression(b.Sum.Expr)+"."
		case b.Limit.Text == "1":
			what = "1 call"
		}
		if b.Per != nil {
			whose = "for each " + b.PerWords()
		}
		if b.If != nil {
			details += " A call counts only when " + w.condition(*b.If) + ", or when that cannot be decided."
		}
		limit := fmt.Sprintf("Up to %s in any %s, %s, through %s.%s", what, display.Duration(b.Window), whose, strings.Join(tools, ", "), details)
		all = append(all, describedBudget{name, limit, beyondWords(b)})
	}
	return all
}

// beyondWords gives no verdict for a level, since that depends on each tool's floor, terms and mode.
func beyondWords(b *config.Budget) string {
	words := fmt.Sprintf("A call that would go beyond that has at least %s risk. Its tool’s own terms and mode apply.", b.Risk)
	if b.Risk == config.Deny {
		words = "A call that would go beyond that is denied, unless its tool is in shadow mode."
	}
	if b.Pause {
		words += " Outside shadow mode, such a call also pauses its agent."
	}
	return words
}

// runWords says what follows a call's last approval.
func runWords(run config.Run) string {
	if run == config.OnApproval {
		return "The gateway then sends it."
	}
	return "It then runs when its agent is waiting, or asks again."
}

// grantWords is empty where no grant may be given.
func grantWords(g config.Grants) string {
	if !g.Allowed() {
		return ""
	}
	return fmt.Sprintf("An approval may come with a grant, which lets calls like it pass: at most %s, within %s.", count(g.Calls, "call"), display.Duration(g.For))
}

// levels says what a hold at each level needs, unless its tool says otherwise.
func (w policyWords) levels() (sentences []string) {
	for _, level := range slices.Sorted(maps.Keys(w.Config.Approvals)) {
		terms, _ := w.Config.ApprovalFor(nil, level)
		words := fmt.Sprintf("A call of %s risk needs %s within %s. %s %s",
			level, approvals.Terms{Approval: terms}.Needs(), display.Duration(terms.Expires), runWords(terms.Run), grantWords(terms.Grants))
		sentences = append(sentences, strings.TrimSpace(words))
	}
	return sentences
}
