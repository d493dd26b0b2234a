package records

import (
	"time"

	"toolgate/internal/request"
)

// MCPSession is what is known of the roots of a client that has some.
type MCPSession struct {
	// Roots is the latest list that it gave, as in request.Request.
	Roots string `cbor:"1,keyasint,omitempty"`
	// Current is false until it gives one, and again when it says that they have changed.
	Current bool      `cbor:"2,keyasint,omitempty"`
	SweepAt time.Time `cbor:"3,keyasint"`
	GivenAt time.Time `cbor:"4,keyasint,omitzero"`
	// Heard is the latest list with any roots that it gave to its server, and not only to the gateway.
	Heard string `cbor:"5,keyasint,omitempty"`
}

// Size is about how many bytes the session takes in the store. It accepts nil.
func (s *MCPSession) Size() int64 {
	const overhead = 256
	if s == nil {
		return 0
	}
	return int64(overhead + len(s.Roots) + len(s.Heard))
}

// ToolDefinition is the JSON behind a pin, kept so that a reviewer can see what has changed.
type ToolDefinition struct {
	Text    string    `cbor:"1,keyasint"`
	SweepAt time.Time `cbor:"2,keyasint"`
}

// MCPID names something in a caller's session with an MCP upstream: with no more
// parts, the session itself.
func (d *Digester) MCPID(caller request.Caller, upstream, session string, parts ...string) string {
	return ID(d.of(append([]string{"mcp", caller.ID(), upstream, session}, parts...)...))
}

// DefinitionID names the definition that has a pin.
func (d *Digester) DefinitionID(pin string) string { return ID(d.of("definition", pin)) }
