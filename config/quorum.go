package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// heldFindings lists the findings whose default level is held. Every other
// finding is low or denied unless a rule's levels say otherwise.
var heldFindings = map[Kind]map[string]Level{
	KindSQL: {
		"SQL_INSERT": High, "SQL_SELECTIVE_UPDATE": High, "SQL_SELECTIVE_DELETE": High, "SQL_SIDE_EFFECT": High,
		"SQL_UNBOUNDED_UPDATE": Critical, "SQL_UNBOUNDED_DELETE": Critical, "SQL_OTHER": Critical,
	},
	KindGraphQL: {"GRAPHQL_MUTATION": High},
	KindEmail:   {"EMAIL_EXTERNAL": High},
	KindShell:   {"SHELL_NOT_ALLOWED": High, "SHELL_OUTSIDE": High, "SHELL_PROTECTED": High, "SHELL_UNCLEAR": High},
}

// reach maps each level that a call can be given to a line of the config that gives
// it, which is where a problem with that level is reported.
type reach map[Level]int

func (r reach) add(level Level, pos Position) {
	if _, ok := r[level]; !ok {
		r[level] = pos.Line
	}
}

func (r reach) addRules(rules []Rule, floor Level) {
	for _, rule := range rules {
		levels := map[string]Level{rule.Reason: rule.Risk}
		maps.Copy(levels, heldFindings[rule.Kind])
		if rule.Kind == KindShell && !rule.JudgesPaths() {
			levels = map[string]Level{"SHELL_NOT_ALLOWED": High}
		}
		maps.Copy(levels, rule.Levels)
		for _, level := range levels {
			if level > floor {
				r.add(level, rule.Pos)
			}
		}
	}
}

// quorumCheck finds levels that a call can reach and no reviewers could approve.
type quorumCheck struct {
	*decoder
	agents []string
	// shortfalls remembers the answer for each set of terms and callers.
	shortfalls map[string]string
}

func (d *decoder) checkQuorums() {
	c := d.config
	q := quorumCheck{decoder: d, agents: slices.Sorted(maps.Keys(c.Agents)), shortfalls: map[string]string{}}
	for _, upstream := range c.Upstreams {
		if upstream.Mode == Shadow {
			continue
		}
		levels := reach{}
		levels.add(upstream.Unmatched.Read, upstream.Pos)
		levels.add(upstream.Unmatched.Write, upstream.Pos)
		levels.addRules(upstream.Rules, min(upstream.Unmatched.Read, upstream.Unmatched.Write))
		q.check(fmt.Sprintf("an unmatched request to %q", upstream.Name), nil, levels, upstream.Agents, nil)
	}
	budgets := map[string][]*Budget{}
	for _, name := range slices.Sorted(maps.Keys(c.Budgets)) {
		for _, tool := range c.Budgets[name].Tools {
			budgets[tool] = append(budgets[tool], c.Budgets[name])
		}
	}
	for _, tool := range c.Tools {
		if upstream := c.Upstreams[tool.Upstream]; upstream != nil && tool.Mode != Shadow {
			q.check(fmt.Sprintf("tool %q", tool.Name), tool, toolReach(tool, upstream, budgets[tool.Name]), upstream.Agents, tool.Agents)
		}
	}
}

func toolReach(tool *Tool, upstream *Upstream, budgets []*Budget) reach {
	levels := reach{tool.Risk: tool.Pos.Line}
	levels.addRules(tool.Rules, tool.Risk)
	levels.addRules(upstream.Rules, tool.Risk)
	if tool.Pin != "" {
		levels.add(max(High, tool.Risk), tool.Pos)
	}
	for _, budget := range budgets {
		levels.add(max(budget.Risk, tool.Risk), budget.Pos)
	}
	return levels
}

func (q *quorumCheck) check(subject string, tool *Tool, levels reach, upstreamAgents, toolAgents []string) {
	for level, line := range levels {
		terms, held := q.config.ApprovalFor(tool, level)
		if !held {
			continue
		}
		if tool != nil && tool.Approval != nil && tool.Approval.By == nil && q.config.Approvals[level].By == ByOwner && terms.By != ByOwner {
			q.addf(line, `%s can be held as %s, which its agent's owner confirms alone, but its approval sets %s; add "by: reviewers" there, or remove that`,
				subject, level, tool.Approval.reviewersKey())
			continue
		}
		key := fmt.Sprintf("%s %d %q %q %q", terms.By, terms.Quorum, terms.Roles, upstreamAgents, toolAgents)
		shortfall, seen := q.shortfalls[key]
		if !seen {
			shortfall = q.shortfall(terms, upstreamAgents, toolAgents)
			q.shortfalls[key] = shortfall
		}
		if shortfall == "" {
			continue
		}
		setting := "approvals." + level.String()
		if tool != nil && tool.Approval != nil {
			setting += " or the tool's approval"
		}
		if terms.By == ByOwner {
			q.addf(line, "%s can be held as %s for its agent's owner to confirm, but %s, or change %s", subject, level, shortfall, setting)
		} else {
			q.addf(line, "%s can be held as %s with a quorum of %d, but %s; add reviewers, or change %s", subject, level, terms.Quorum, shortfall, setting)
		}
	}
}

// shortfall says why the terms cannot be met for some caller, or returns "".
func (q *quorumCheck) shortfall(terms Approval, upstreamAgents, toolAgents []string) string {
	if !q.config.HasReviewers() {
		if terms.Quorum > 1 {
			return "with no reviewers configured only one person can sign in"
		}
		return ""
	}
	if len(q.agents) == 0 {
		return q.shortfallFor(terms, &Agent{}, "anonymous calls")
	}
	for _, name := range q.agents {
		if !Admits(upstreamAgents, name) || !Admits(toolAgents, name) {
			continue
		}
		if shortfall := q.shortfallFor(terms, q.config.Agents[name], fmt.Sprintf("calls of agent %q", name)); shortfall != "" {
			return shortfall
		}
	}
	return ""
}

func (q *quorumCheck) shortfallFor(terms Approval, agent *Agent, calls string) string {
	if terms.By == ByOwner {
		return q.ownerShortfall(agent)
	}
	able := 0
	var barred []string
	for name, group := range cmp.Or(q.config.OIDC, &OIDC{}).Groups {
		why := bars(&Reviewer{Name: "group " + name, Rights: *group}, terms, agent)
		if why == "" {
			return "" // only the provider knows how many members it has
		}
		barred = append(barred, fmt.Sprintf("the group %q %s", name, why))
	}
	for name, reviewer := range q.config.Reviewers {
		if why := bars(reviewer, terms, agent); why != "" {
			barred = append(barred, fmt.Sprintf("%q %s", name, why))
		} else if able++; able >= terms.Quorum {
			return ""
		}
	}
	shortfall := fmt.Sprintf("only %d may approve %s", able, calls)
	if able == 0 {
		shortfall = "nobody may approve " + calls
	}
	if len(barred) == 0 {
		return shortfall
	}
	const shown = 5
	slices.Sort(barred)
	return shortfall + " (" + strings.Join(barred[:min(shown, len(barred))], ", ") + ")"
}

// ownerShortfall says why the agent has no owner who could confirm its calls, and what to do about it, or returns "".
func (q *quorumCheck) ownerShortfall(agent *Agent) string {
	switch {
	case agent.Name == "":
		return "anonymous callers have no owner; add agents with owners"
	case agent.Owner == "":
		return fmt.Sprintf("agent %q has no owner; give it one", agent.Name)
	case q.config.Unset && reference.MatchString(agent.Owner):
		return ""
	}
	able := func(rights *Rights) bool { return !rights.Auditor && Admits(rights.Tenants, agent.Tenant) }
	owner := fmt.Sprintf("%q, the owner of agent %q,", agent.Owner, agent.Name)
	switch reviewer := q.config.Reviewers[agent.Owner]; {
	case reviewer != nil && able(&reviewer.Rights):
		return ""
	case reviewer != nil && reviewer.Auditor:
		return owner + " is an auditor; name another owner"
	case reviewer != nil:
		return owner + " is limited to other tenants; let them see the agent's"
	case q.config.OIDC == nil:
		return owner + " cannot sign in; add them to reviewers"
	case slices.ContainsFunc(slices.Collect(maps.Values(q.config.OIDC.Groups)), able):
		return "" // only the provider knows who is in the group
	}
	return owner + " is not among the reviewers, and no group of oidc may decide that agent's calls; add them to reviewers"
}

// bars says why the reviewer may not approve the agent's calls, or returns "".
func bars(reviewer *Reviewer, terms Approval, agent *Agent) string {
	switch {
	case reviewer.Auditor:
		return "is an auditor"
	case reviewer.Name == agent.Owner:
		return "owns the agent"
	case !Admits(reviewer.Tenants, agent.Tenant):
		return "is limited to other tenants"
	case terms.Roles != nil && !slices.ContainsFunc(reviewer.Roles, func(role string) bool { return slices.Contains(terms.Roles, role) }):
		return "lacks the role " + strings.Join(terms.Roles, " or ")
	}
	return ""
}

// Admits reports whether a list, which is nil for everyone, lets name in.
func Admits(list []string, name string) bool { return list == nil || slices.Contains(list, name) }
