package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolgate/config"
	"toolgate/internal/request"
)

// lint warns of a tool's settings that can have no effect.
func (p place) lint(t *Tool) {
	spec, warnings := t.Config, &p.policy.warnings
	for _, r := range spec.Rules {
		if r.If != nil && r.Risk < spec.Risk && len(r.Marks) == 0 {
			warnings.Addf(r.Pos, "rule %s can never change a verdict: it is %s, and tool %s is always %s; rules only raise the risk",
				r.Reason, r.Risk, spec.Name, spec.Risk)
		}
	}
	if len(spec.Agents) > 0 && !slices.ContainsFunc(spec.Agents, t.allowsAgent) {
		warnings.Addf(spec.Pos, "nobody may call tool %s: upstream %s lists none of its agents", spec.Name, spec.Upstream)
	}
	if prefix := t.Upstream.Prefix; len(prefix) > 1 {
		for _, source := range spec.Match {
			if words := strings.Fields(source.Text); len(words) == 2 && strings.HasPrefix(words[1], prefix+"/") {
				warnings.Addf(source.Pos, "pattern %q matches requests to %s%s; a pattern is the path after the prefix %s",
					source.Text, prefix, words[1], prefix)
			}
		}
	}
}

func (p place) lintRule(r *rule) {
	if why := p.never(r.when); why != "" {
		p.policy.warnings.Addf(r.spec.Pos, "rule %s can never match: %s", r.spec.Reason, why)
	}
	p.lintAddresses(r.spec.If)
}

// addressGlob matches a glob for every address at a domain, such as *@acme.example.
var addressGlob = regexp.MustCompile(`^\*+@(.+\..+)$`)

// lintAddresses warns of a glob that is meant to keep mail inside a domain. Its star also fits the start of a list of addresses.
func (p place) lintAddresses(c *config.Condition) {
	for _, t := range c.Tests {
		if root, _, _ := strings.Cut(t.Field, "."); t.Operator != config.NotGlob || root != "body" && root != "query" {
			continue
		}
		var domains []string
		for _, operand := range t.Operands {
			if match := addressGlob.FindStringSubmatch(operand.Text); match != nil {
				domains = append(domains, strconv.Quote(match[1]))
			}
		}
		if domains != nil {
			p.policy.warnings.Addf(t.Pos, "not_glob lets a list of addresses pass if its last one fits; the email rule reads each: {email: %s, domains: [%s]}",
				t.Field, strings.Join(domains, ", "))
		}
	}
	for i := range c.Any {
		p.lintAddresses(&c.Any[i])
	}
}

// never says why no readable request satisfies a condition; "" if one may.
func (p place) never(c *condition) string {
	for _, t := range c.tests {
		if t.templated {
			continue
		}
		if t.contradictory() {
			return "no value of " + t.field.String() + " passes all its operators, which must all match; use any for either"
		}
		if t.field.Root() == request.RootAgent && !p.matchesSomeAgent(&condition{tests: []*test{t}}) {
			return "no configured agent has such an " + t.field.String()
		}
	}
	if c.expr != nil && len(c.expr.fields) == 0 && (&condition{expr: c.expr}).decide(new(request.Scope)) == no {
		return "its expr is always false"
	}
	why := ""
	for _, branch := range c.any {
		if why = p.never(branch); why == "" {
			break
		}
	}
	return why
}

func (p place) matchesSomeAgent(c *condition) bool {
	for name := range p.cfg.Agents {
		if c.decide(callerScope(p.cfg, name)) != no {
			return true
		}
	}
	return len(p.cfg.Agents) == 0 && c.decide(callerScope(p.cfg, "")) != no
}

// contradictory reports whether two of the operators exclude each other.
func (t *test) contradictory() bool {
	for _, a := range t.comparisons {
		for _, b := range t.comparisons {
			if a.excludes(b) {
				return true
			}
		}
	}
	return false
}

func (c comparison) excludes(other comparison) bool {
	bound := other.operands[0].number
	upper := other.operator == config.Lt || other.operator == config.Lte
	switch c.operator {
	case config.Present:
		return c.ifMissing == yes && other.ifMissing == no
	case config.Gt, config.Gte:
		least := c.operands[0].number
		return upper && (!inOrder(other.operator, least.Cmp(bound)) || !inOrder(c.operator, bound.Cmp(least)))
	case config.Eq, config.In:
		ordering := upper || other.operator == config.Gt || other.operator == config.Gte
		return ordering && !slices.ContainsFunc(c.operands, func(o operand) bool {
			return o.number == nil || inOrder(other.operator, o.number.Cmp(bound))
		})
	default:
		return false
	}
}
