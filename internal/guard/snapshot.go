package guard

import (
	"context"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// snapshot is what an upstream says just before a call is judged: the answer to
// the tool's `before` read, and whether its definition is still the pinned one.
type snapshot struct {
	taken bool
	// answer is nil if the read failed.
	answer *request.Answer
	// passing says that it failed in a way that says nothing of the target.
	passing bool
	// drift is the digest of a definition that is not the pinned one.
	drift string
	// blind says that the definition could not be read.
	blind bool
}

func readsBefore(tool *rules.Tool) bool { return tool.Config != nil && tool.Config.Before != nil }

func pinned(tool *rules.Tool) bool { return tool.Config != nil && tool.Config.Pin != "" }

// takeSnapshot takes the envelope of the MCP request at hand, if there is one.
func (g *Guard) takeSnapshot(p *Policy, tool *rules.Tool, scope *request.Scope, host string, envelope *mcp.Envelope) snapshot {
	snap := snapshot{taken: true}
	if req := scope.Input.Request; pinned(tool) {
		ctx, cancel := context.WithTimeout(g.life, tool.Upstream.Timeout)
		defer cancel()
		var err error
		if snap.drift, err = p.servers[req.Upstream].Drift(ctx, req, host, envelope, tool.Config.Pin); err != nil {
			g.logUpstream(req.Upstream, err)
			snap.blind = tool.Handling.Mode != config.Shadow
		}
	}
	req, err := tool.Before(scope)
	if req == nil || err != nil || snap.blind {
		return snap
	}
	switch answer, err := g.fetch(p, req, host, p.deadline(req.Upstream, time.Now()), true); {
	case err != nil:
		snap.passing = true
	case answer.Status < 200 || answer.Status > 299:
		// An MCP error does not say whether the target is gone or the server is failing.
		snap.passing = req.MCP != "" || call.StateForStatus(answer.Status) != call.Failed
	default:
		snap.answer = storable(answer, int64(p.Config.Limits.Body))
	}
	return snap
}

// keepsPin looks at the definition of a read's tool, if that is pinned.
func (g *Guard) keepsPin(v *visit) bool {
	if pinned(v.tool) {
		v.snapshot = g.takeSnapshot(v.policy, v.tool, &v.scope, v.Host, v.MCP)
	}
	return v.snapshot.drift == "" && !v.snapshot.blind
}

func refuseBlind(rec *call.Call) step {
	return refuse(rec, refusal.UpstreamUnreachable, "The server did not list its tools, so the gateway cannot tell whether this one has changed. Send the same request again later.")
}

// judgeDrifted is the tool's verdict, raised if its definition has drifted.
func judgeDrifted(tool *rules.Tool, scope *request.Scope, drift string) (rules.Verdict, error) {
	verdict, err := tool.Judge(scope)
	if err == nil && drift != "" {
		verdict.Risk = max(verdict.Risk, config.High)
		verdict.Reasons = append(verdict.Reasons, call.Reason{
			Code: "TOOL_CHANGED", Message: "The server now describes this tool differently from when it was pinned.",
			Evidence: []call.Evidence{{Field: "pin", Value: drift}},
		})
	}
	return verdict, err
}
