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
	// Clauses has the strictest first.
	Clauses []clause
	Notes   []string
}

type describedUpstream struct {
	Name  string
	Tools []describedTool
}

// describedBudget is a budget in a sentence.
type describedBudget struct {
	Name, Limit string
	Beyond      clause
	Pauses      bool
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

func (w policyWords) tool(tool *rules.Tool) describedTool {
	d, up := describedTool{Name: tool.Name}, tool.Upstream
	floors := []clause{w.clause(tool, up.Unmatched.Write, "a write"), w.clause(tool, up.Unmatched.Read, "a read")}
	floor := min(up.Unmatched.Read, up.Unmatched.Write)
	if spec := tool.Config; spec != nil {
		floor, floors = spec.Risk, []clause{w.clause(tool, spec.Risk, "any call")}
		d.Requests, d.Try = requestsOf(up, spec)
	} else if up.Protocol == config.MCP {
		floor, floors = up.Unmatched.Write, []clause{w.clause(tool, up.Unmatched.Write, "any call")}
	}
	for spec, findings := range tool.EachRule() {
		if w.ShowsRule(tool, spec) {
			d.Clauses = append(d.Clauses, w.rule(tool, spec, findings, floor)...)
		}
	}
	for i := range floors {
		if len(d.Clauses) > 0 {
			floors[i].When = "any other " + strings.Fields(floors[i].When)[1]
		}
	}
	slices.SortStableFunc(d.Clauses, func(a, b clause) int { return cmp.Compare(b.level, a.level) })
	d.Clauses, d.Notes = append(d.Clauses, floors...), w.notes(tool)
	return d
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
	for _, name := range spec.MCP {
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

// rule has a clause for a condition, or for each finding of another kind of rule. No call is below its tool's floor.
func (w policyWords) rule(tool *rules.Tool, spec *config.Rule, findings map[string]config.Level, floor config.Level) (clauses []clause) {
	add := func(code string, level config.Level, when string) {
		c := w.clause(tool, max(level, floor), when)
		c.Code, c.Message = code, spec.Message
		c.Calls = linkTo(historyPath, nil, "reason", code, "upstream", tool.Upstream.Name, "tool", cmp.Or(tool.Name, console.NoTool))
		clauses = append(clauses, c)
	}
	if spec.If != nil {
		add(spec.Reason, spec.Risk, "when "+w.condition(*spec.If))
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
	switch {
	case c.Expr.Text == "":
	case w.Only != nil && strings.Contains(c.Expr.Text, "agent"): // it may name other tenants' agents
		parts = append(parts, "an expression about the agent is true")
	default:
		parts = append(parts, "“"+c.Expr.Text+"” is true")
	}
	return strings.Join(parts, " and ")
}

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

var findingPhrases = map[string]string{
	"SQL_READ_ONLY": "only reads", "SQL_INSERT": "inserts rows", "SQL_SELECTIVE_UPDATE": "updates some rows", "SQL_SELECTIVE_DELETE": "deletes some rows",
	"SQL_SIDE_EFFECT": "locks, stores or calls a function that may change something", "SQL_UNBOUNDED_UPDATE": "may update every row",
	"SQL_UNBOUNDED_DELETE": "may delete every row", "SQL_OTHER": "is another kind of statement", "SQL_DESTRUCTIVE": "drops or truncates",
	"SQL_MULTIPLE_STATEMENTS": "has several statements", "SQL_INVALID": "cannot be read as SQL",
	"GRAPHQL_QUERY": "only queries", "GRAPHQL_MUTATION": "has a mutation that is not listed", "GRAPHQL_INVALID": "cannot be read as GraphQL",
	"URL_INVALID": "is no plain URL", "URL_HTTPS_REQUIRED": "is not HTTPS", "URL_INTERNAL_TARGET": "names localhost or an IP address",
	"URL_PORT_NOT_ALLOWED": "names a port that is not listed", "FILE_INVALID": "is no plain path", "SHELL_INVALID": "cannot be read as a command",
}

// findingWords completes "when FIELD …". It is empty for a finding that needs a list which the rule lacks.
func findingWords(spec *config.Rule, code string) string {
	listing := func(words string, list []string) string {
		if len(list) == 0 {
			return ""
		}
		return words + " " + strings.Join(list, ", ")
	}
	switch code {
	case "SQL_TABLE_NOT_ALLOWED":
		return listing("names a table other than", spec.Tables)
	case "GRAPHQL_ALLOWED":
		return listing("has only the mutations", spec.Allow)
	case "URL_HOST_NOT_ALLOWED":
		return listing("names a host other than", spec.Hosts)
	case "FILE_OUTSIDE":
		return listing("is outside", spec.Within)
	case "FILE_PROTECTED":
		return listing("touches", spec.Protect)
	case "SHELL_NOT_ALLOWED":
		return cmp.Or(listing("does anything but run", spec.Allow), "runs anything")
	case "SCHEMA_INVALID":
		return "does not meet the schema " + spec.SchemaPath
	}
	return cmp.Or(findingPhrases[code], "has this finding")
}

func (w policyWords) notes(tool *rules.Tool) (notes []string) {
	if tool.Handling.Mode == config.Shadow {
		notes = append(notes, "In shadow mode: these verdicts are recorded, but the calls are let through.")
	}
	if tool.Upstream.Agents != nil || tool.Config != nil && tool.Config.Agents != nil {
		allowed := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Config.Agents)), func(agent string) bool {
			return !tool.Permits(agent) || w.Only != nil && !slices.Contains(w.Only, agent)
		})
		if len(allowed) > 0 {
			notes = append(notes, "Only some agents may call it: "+strings.Join(allowed, ", ")+".")
		}
	}
	if tool.Config == nil {
		return notes
	}
	for _, name := range slices.Sorted(maps.Keys(w.Config.Budgets)) {
		if slices.Contains(w.Config.Budgets[name].Tools, tool.Name) {
			notes = append(notes, "Counts against the budget "+name+".")
		}
	}
	if override := tool.Config.Approval; override != nil && override.Expires != nil {
		notes = append(notes, "Its holds expire after "+exactSpan(*override.Expires)+".")
	}
	if tool.HasUndo() {
		notes = append(notes, "Has an undo.")
	}
	return notes
}

func (w policyWords) budgets() (all []describedBudget) {
	for _, name := range slices.Sorted(maps.Keys(w.Config.Budgets)) {
		b := w.Config.Budgets[name]
		tools := slices.DeleteFunc(slices.Clone(b.Tools), func(tool string) bool { return !w.Shows(w.Rules.Tool(w.Config.Tools[tool].Upstream, tool)) })
		if len(tools) == 0 {
			continue
		}
		what, whose := b.Limit.Text+" calls", "for all agents together"
		if b.Sum.Text != "" {
			what = "a total " + b.Sum.Text + " of " + b.Limit.Text
		}
		if b.Per.Text != "" {
			whose = "for each " + b.Per.Text
		}
		beyond := w.clause(&rules.Tool{}, b.Risk, "a call that would go beyond that")
		if len(tools) == 1 {
			beyond = w.clause(&rules.Tool{Config: w.Config.Tools[tools[0]]}, b.Risk, beyond.When)
		}
		all = append(all, describedBudget{name, fmt.Sprintf("Up to %s in any %s, %s, through %s.", what, exactSpan(b.Window), whose, strings.Join(tools, ", ")), beyond, b.Pause})
	}
	return all
}

// levels says what a hold at each level needs, unless its tool says otherwise.
func (w policyWords) levels() (sentences []string) {
	for _, level := range slices.Sorted(maps.Keys(w.Config.Approvals)) {
		terms, runs := w.Config.Approvals[level], "It then runs when its agent is waiting, or asks again."
		if terms.Run == config.OnApproval {
			runs = "The gateway then sends it."
		}
		sentences = append(sentences, fmt.Sprintf("A call of %s risk needs %s within %s. %s", level, approvals.Terms{Approval: terms}.Needs(), exactSpan(terms.Expires), runs))
	}
	return sentences
}
