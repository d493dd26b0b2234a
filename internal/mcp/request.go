package mcp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/call"
)

// The headers of the Streamable HTTP transport.
const (
	SessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
	paramPrefix   = "Mcp-Param-"
	keyHeader     = "Idempotency-Key"
	resumeHeader  = "Last-Event-Id"
)

// The members of _meta that the gateway reads or writes.
const (
	KeyMeta   = "gateway/idempotency-key"
	SagaMeta  = "gateway/saga"
	ErrorMeta = "gateway/error"
	TaskMeta  = "io.modelcontextprotocol/related-task"

	UserMeta    = "gateway/user"
	IntentMeta  = "gateway/intent"
	SessionMeta = "gateway/session"

	replayedMeta     = "gateway/replayed"
	versionMeta      = "io.modelcontextprotocol/protocolVersion"
	capabilitiesMeta = "io.modelcontextprotocol/clientCapabilities"
	clientMeta       = "io.modelcontextprotocol/clientInfo"
	subscriptionMeta = "io.modelcontextprotocol/subscriptionId"
)

const (
	callMethod   = "tools/call"
	listMethod   = "tools/list"
	cancelMethod = "notifications/cancelled"

	// sessionVersion is the last revision with a handshake, and statelessVersion
	// the first without.
	sessionVersion   = "2025-11-25"
	statelessVersion = "2026-07-28"

	maxToolName = 512
)

// Request is the body of an agent's POST.
type Request struct {
	// Message is one message or a batch, on one line. It is "" if the body only replied to an Offer.
	Message JSON
	// ID is "" unless the message is a single request.
	ID JSON
	// Tool is empty unless the message is a tools/call.
	Tool string
	// Arguments and Meta are that call's. Arguments is always an object.
	Arguments, Meta JSON
	// Claims has the message's UserMeta, IntentMeta and SessionMeta, or a batch's last. They are
	// for the gateway alone, so neither Message nor Meta has them.
	Claims JSON
	// AfterOffer is the call whose page a stateless client was offered, if this is the retry that follows.
	AfterOffer call.ID
	// lists says that it asks for the list of tools.
	lists bool
}

// Fault is why a body is not passed on.
type Fault struct {
	Code   Code
	Detail string
}

func invalid(format string, args ...any) *Fault {
	return &Fault{Code: InvalidRequest, Detail: fmt.Sprintf(format, args...)}
}

// ReadRequest refuses any body in which a server might find a tools/call other
// than the one that the gateway finds. With a Fault, only the ID can be relied on.
func ReadRequest(header http.Header, body []byte) (r Request, fault *Fault) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return r, invalid("The body is not one JSON-RPC message in plain UTF-8.")
	}
	r.Message = oneLine(body)
	for _, message := range r.Message.messages() {
		if fault = checkMessage(message); fault != nil {
			return r, fault
		}
		if message.method() == callMethod && r.Message.isArray() {
			return r, invalid("A tools/call cannot be part of a batch. Send it by itself.")
		}
		r.lists = r.lists || message.method() == listMethod
	}
	if r.Message.isRequest() {
		r.ID = JSON(strings.Clone(string(r.Message.Get("id")))) // or it would keep alive a message that takeClaims replaces
	}
	if fault = r.takeClaims(); fault != nil {
		return r, fault
	}
	r.dropRepliesToOffers()
	if fault = checkMirror(header, methodHeader, r.Message.method()); fault != nil || r.Message.method() != callMethod {
		return r, fault
	}
	return r, r.readCall(header)
}

// takeClaims removes the claims from every message, since a client may put them on all that it sends.
func (r *Request) takeClaims() *Fault {
	names := []string{UserMeta, IntentMeta, SessionMeta}
	messages, changed := r.Message.messages(), false
	for i, message := range messages {
		holder := "params"
		if message.method() == "" {
			holder = "result"
		}
		sent := message.Get(holder, "_meta")
		if fault := checkNames(sent, names...); fault != nil {
			return fault
		}
		if earlier, named := r.Claims.Get(SessionMeta), sent.Get(SessionMeta); earlier.Present() && named.Present() && earlier.Text() != named.Text() {
			return invalid("The messages of a batch name different sessions in %s. Send each session's by themselves.", SessionMeta)
		}
		meta := sent
		for _, name := range names {
			if meta.Get(name).Present() {
				r.Claims = r.Claims.With(meta.Get(name), name)
			}
			meta = meta.With("", name)
		}
		if meta != sent {
			messages[i], changed = message.With(meta, holder, "_meta"), true
		}
	}
	switch {
	case changed && r.Message.isArray():
		r.Message = array(messages)
	case changed:
		r.Message = messages[0]
	}
	return nil
}

func checkMessage(message JSON) *Fault {
	if !message.isObject() {
		return invalid("A JSON-RPC message is an object.")
	}
	if fault := checkNames(message, "jsonrpc", "id", "method", "params", "result", "error"); fault != nil {
		return fault
	}
	method := message.Get("method")
	plain := !strings.ContainsFunc(method.Text(), func(r rune) bool { return r <= ' ' || r > '~' })
	if method != "" && !method.IsString() || !plain || method.Text() != callMethod && strings.EqualFold(method.Text(), callMethod) {
		return invalid("The method must be a string, spelled exactly as in the protocol.")
	}
	return nil
}

// checkNames refuses a known member that is repeated or in another letter case:
// Go's decoder, for one, takes "Method" for "method", and the last of two.
func checkNames(object JSON, known ...string) *Fault {
	seen := map[string]bool{}
	for name := range object.Members() {
		for _, want := range known {
			if !strings.EqualFold(name, want) {
				continue
			}
			if name != want || seen[want] {
				return invalid("The member %q is sent twice or in another letter case, and servers differ on which counts. Send it once, as spelled here.", want)
			}
			seen[want] = true
		}
	}
	return nil
}

func (r *Request) readCall(header http.Header) *Fault {
	params := r.Message.Get("params")
	if fault := checkNames(params, "name", "arguments", "_meta"); fault != nil {
		return fault
	}
	r.Tool, r.Arguments, r.Meta = params.Get("name").Text(), params.Get("arguments"), params.Get("_meta")
	if !r.Arguments.Present() {
		r.Arguments = "{}"
	}
	switch {
	case r.ID == "":
		return invalid("A tools/call needs an id, or nobody could learn how it ended.")
	case r.Tool == "" || len(r.Tool) > maxToolName || r.Tool != strings.TrimSpace(r.Tool):
		return invalid("A tools/call needs params.name, of at most %d bytes and with no spaces around it.", maxToolName)
	case !r.Arguments.isObject():
		return invalid("The arguments of a tools/call are an object.")
	}
	if fault := checkNames(r.Meta, KeyMeta, SagaMeta); fault != nil {
		return fault
	}
	return checkMirror(header, nameHeader, r.Tool)
}

func checkMirror(header http.Header, name, want string) *Fault {
	for _, value := range header[name] {
		if value != encodeHeader(want) && value != want && value != inBase64(want) {
			return &Fault{Code: headerMismatch, Detail: fmt.Sprintf("The %s header contradicts the body. Send the same value in both.", name)}
		}
	}
	return nil
}

func inBase64(value string) string {
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(value)) + "?="
}

// encodeHeader spells a value from the body for the header that mirrors it.
func encodeHeader(value string) string {
	unsafe := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || value != strings.TrimSpace(value) || strings.HasPrefix(value, "=?base64?") {
		return inBase64(value)
	}
	return value
}

// TakeTransport moves the protocol's own headers out of header, and deletes
// those that describe bodies, which the gateway writes itself. What is left is
// part of the call.
func TakeTransport(header http.Header) http.Header {
	transport := http.Header{}
	stateless := header.Get(versionHeader) >= statelessVersion
	for name, values := range header {
		switch {
		case name == SessionHeader, name == versionHeader, name == resumeHeader:
			transport[name] = values[:1]
		case strings.HasPrefix(name, paramPrefix):
			// Only a server of the stateless version checks these against the
			// arguments that the rules judged, so for any other they are dropped.
			if stateless {
				transport[name] = values
			}
		case name == methodHeader, name == nameHeader, name == "Accept", name == "Accept-Encoding", strings.HasPrefix(name, "Content-"):
		default:
			continue
		}
		delete(header, name)
	}
	return transport
}

// IsOldTransport reports whether a GET looks like the start of the HTTP+SSE
// transport of 2024-11-05, in which calls go to an address that the server names.
func IsOldTransport(transport http.Header) bool {
	return transport.Get(SessionHeader) == "" && transport.Get(versionHeader) == ""
}

// DataReads returns the method of each message, in the request or its batch, that reads the server's data without calling a tool.
func (r *Request) DataReads() (methods []string) {
	for _, message := range r.Message.messages() {
		if method := message.method(); method == "resources/read" || method == "prompts/get" {
			methods = append(methods, method)
		}
	}
	return methods
}
