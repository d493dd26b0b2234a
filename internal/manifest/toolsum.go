package manifest

import (
	"crypto/sha256"

	"toolgate/config"
)

// ToolSum digests what decides a tool's verdicts and the terms of its holds. The name "" stands for an upstream's
// unmatched requests. It leaves out settings that decide neither, such as a summary or an undo.
func (m *Manifest) ToolSum(upstream, name string) [sha256.Size]byte {
	up, t := m.policy.Upstreams[upstream], m.policy.Tools[name]
	var shared unmatched
	if name == "" {
		shared = up.Unmatched
	}
	return sha256.Sum256(compact(struct {
		Tool          tool
		UpstreamRules []rule
		Unmatched     unmatched
		Approvals     map[config.Level]approval
	}{
		tool{Upstream: upstream, Match: t.Match, MCP: t.MCP, Hook: t.Hook, Pin: t.Pin, Effect: t.Effect, Risk: t.Risk, Rules: t.Rules, Approval: t.Approval, BeforeIf: t.BeforeIf, Before: t.Before, Decode: t.Decode},
		up.Rules, shared, m.policy.Approvals,
	}))
}
