// Package request reads what agents and upstreams send: bodies, the fields
// that rules and templates look up in them, and the fingerprint that says which
// requests are the same. It also fills in the templates of new requests.
package request

import (
	"fmt"
	"net/http"
)

// Caller is who sent a request. It never comes from a body.
type Caller struct {
	// Agent is the configured name; empty for an anonymous caller.
	Agent  string `cbor:"1,keyasint,omitempty"`
	Tenant string `cbor:"2,keyasint,omitempty"`
	// Credentials is a keyed digest of what an anonymous caller signed in with.
	Credentials string `cbor:"3,keyasint,omitempty"`
}

// ID tells callers apart: it scopes keys, sagas and holds.
func (c Caller) ID() string {
	if c.Agent != "" {
		return "agent:" + c.Agent
	}
	return "anonymous:" + c.Credentials
}

// Name is the caller as people read it.
func (c Caller) Name() string {
	if c.Agent != "" {
		return c.Agent
	}
	return "anonymous"
}

// Request is what goes to an upstream, before credentials are injected.
type Request struct {
	Upstream string `cbor:"1,keyasint"`
	Method   string `cbor:"2,keyasint"`
	// Path follows the gateway's prefix, escaped exactly as it was sent.
	Path string `cbor:"3,keyasint,omitempty"`
	// Query is the raw query, without its "?".
	Query string `cbor:"4,keyasint,omitempty"`
	// Header has no hop-by-hop headers and none of the gateway's own.
	Header http.Header `cbor:"5,keyasint,omitempty"`
	// Body is the bytes as sent, still compressed if they were.
	Body []byte `cbor:"6,keyasint,omitempty"`
	// MCP names the tool of a tools/call. Body then holds its arguments as JSON.
	MCP string `cbor:"7,keyasint,omitempty"`
	// Roots is the JSON list of roots that the MCP client had given its server; empty if
	// none, or RootsNotGiven.
	Roots string `cbor:"8,keyasint,omitempty"`
	// Task is the `task` of a tools/call that was made as one, as JSON.
	Task string `cbor:"9,keyasint,omitempty"`
	// Hook is set for a tool that a coding agent's host runs itself. Body then holds its input as JSON.
	Hook *Hook `cbor:"10,keyasint,omitempty"`
	// AWS marks a request that the gateway signs for AWS. Only then are AWS's own media types read as JSON.
	AWS bool `cbor:"11,keyasint,omitempty"`
}

// IsReadMethod reports whether a request with this method is a read, where the config does not say.
func IsReadMethod(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// HookMethod is the Method of a request that has a Hook. It proves nothing, since an HTTP request may have any method.
const HookMethod = "HOOK"

// Hook is a tool that a coding agent's host asks about, and where it would run.
type Hook struct {
	// Name is the tool's common name, such as "shell", if it has one. HostsName is the host's own, such as "Bash".
	Name      string `cbor:"1,keyasint" json:"name"`
	HostsName string `cbor:"2,keyasint" json:"tool"`
	Host      string `cbor:"3,keyasint" json:"host"`
	// Workspace is the folder in which the session began, and Folder the one that relative paths start from.
	Workspace string `cbor:"4,keyasint" json:"workspace"`
	Folder    string `cbor:"5,keyasint" json:"folder"`
	// Home is the user's home folder. It is empty if that is not known.
	Home string `cbor:"6,keyasint,omitempty" json:"home,omitzero"`
}

// ToolName is the name by which a request calls an MCP server's or a host's tool. It is empty for HTTP.
func (r *Request) ToolName() string {
	if r.Hook != nil {
		return r.Hook.Name
	}
	return r.MCP
}

// Setting is what decides, besides its arguments, what a named tool does: an MCP client's roots, or a host and its folders.
func (r *Request) Setting() string {
	if h := r.Hook; h != nil {
		return fmt.Sprintf("%q %q %q %q %q", h.Host, h.HostsName, h.Workspace, h.Folder, h.Home)
	}
	return r.Roots
}

// Size is about how many bytes the request has.
func (r *Request) Size() int64 {
	return int64(len(r.Path)+len(r.Query)+len(r.Body)+len(r.Setting())+len(r.Task)) + HeaderSize(r.Header)
}

// HeaderSize is about how much memory a header takes, which for short lines is mostly not their text.
func HeaderSize(header http.Header) (size int64) {
	const perLine = 64
	for name, values := range header {
		for _, value := range values {
			size += int64(len(name) + len(value) + perLine)
		}
	}
	return size
}

// RootsNotGiven stands for the roots of a client that has some, but gives them
// only to a server that asks in the course of a call.
const RootsNotGiven = "null"

// Answer is what an upstream said.
type Answer struct {
	Status int         `cbor:"1,keyasint"`
	Header http.Header `cbor:"2,keyasint,omitempty"`
	// Body is the bytes as received, still compressed if they were.
	Body    []byte      `cbor:"3,keyasint,omitempty"`
	Trailer http.Header `cbor:"4,keyasint,omitempty"`
	// Partial marks an answer whose body was too large to keep. Body is empty,
	// and every field of it is unreadable.
	Partial bool `cbor:"5,keyasint,omitempty"`
}

// Size is about how many bytes the answer has. It accepts nil.
func (a *Answer) Size() int64 {
	if a == nil {
		return 0
	}
	return int64(len(a.Body)) + HeaderSize(a.Header) + HeaderSize(a.Trailer)
}

// RPCTrailer is the trailer in which an MCP tool's answer keeps its JSON-RPC response.
const RPCTrailer = "Mcp-Response"

// RPC returns the JSON-RPC response that the answer came as; "" if it is not one.
func (a *Answer) RPC() string { return a.Trailer.Get(RPCTrailer) }
