package active

import (
	"crypto/sha256"
	"iter"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/grant"
	"toolgate/internal/request"
	"toolgate/rules"
)

// GrantPolicy digests what must stay as it is for a tool's grants to count: its rules and terms, and where its calls go.
func (s *Setup) GrantPolicy(tool *rules.Tool) request.Digest {
	key := [2]string{tool.Upstream.Name, tool.Name}
	known, ok := s.grantPolicies.Load(key)
	if !ok {
		policy, target := s.Manifest.ToolSum(tool.Upstream.Name, tool.Name), s.Target(tool.Upstream)
		known = request.Digest(sha256.Sum256(append(policy[:], target[:]...)))
		s.grantPolicies.Store(key, known)
	}
	return known.(request.Digest)
}

// Covering yields those of a caller's grants for a tool that cover a call with this verdict, in this session.
// It does not ask whether they have time or calls left.
func (s *Setup) Covering(covers []grant.Cover, tool *rules.Tool, scope *request.Scope, verdict rules.Verdict, session string) iter.Seq[*grant.Cover] {
	return func(yield func(*grant.Cover) bool) {
		terms, held := tool.Approval(verdict.Risk)
		bases := map[string]*rules.Basis{} // by the fields that vary
		for i := range covers {
			c := &covers[i]
			if !held || c.Session != "" && c.Session != session || c.Policy != s.GrantPolicy(tool) || !c.Meets(terms, s.Config, scope.Caller) {
				continue
			}
			varied := strings.Join(c.Vary, "\x00")
			basis := bases[varied]
			if basis == nil {
				vary, _ := grant.ParseVary(c.Vary) // they were read when the grant was given
				basis = tool.Basis(scope, verdict, vary)
				bases[varied] = basis
			}
			if basis.Obstacle == "" && c.Grounds.Include(basis.Grounds) && !yield(c) {
				return
			}
		}
	}
}

// Covers is Covering for one grant.
func (s *Setup) Covers(c *grant.Cover, tool *rules.Tool, scope *request.Scope, verdict rules.Verdict, session string) bool {
	return len(slices.Collect(s.Covering([]grant.Cover{*c}, tool, scope, verdict, session))) > 0
}

// WhyGrantLapsed says why a grant covers nothing under this setup. It is empty if the grant still counts.
func (s *Setup) WhyGrantLapsed(g *grant.Grant) string {
	tool := s.Rules.Tool(g.Upstream, g.Tool)
	if tool == nil || g.Policy != s.GrantPolicy(tool) {
		return "The tool's rules, terms or upstream have changed since it was given."
	}
	if !approvals.KnownCaller(s.Config, g.Caller) {
		return "Its agent is no longer configured as it was."
	}
	if terms, _ := tool.Approval(g.Risk); !g.Meets(terms, s.Config, g.Caller) {
		return "Those who gave it no longer have the right to."
	}
	return ""
}
