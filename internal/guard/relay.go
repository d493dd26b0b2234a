package guard

import (
	"toolgate/internal/call"
	"toolgate/internal/mcp"
)

// relaying returns the envelope in which a request's call goes to its MCP server, or nil if e is. What
// the server says before its answer, such as progress, is no reply, so this is its exit in place of finishReply.
// The call is nil for a plain read.
func (g *Guard) relaying(req *liveRequest, rec *call.Call, e *mcp.Envelope) *mcp.Envelope {
	if e == nil || e.Relay == nil || !req.setup.Rules.HasMarks() {
		return e
	}
	guarded, marked := *e, g.markOnce(req, rec)
	guarded.Relay = func(message mcp.JSON) {
		if marked() {
			e.Relay(message)
		}
	}
	return &guarded
}
