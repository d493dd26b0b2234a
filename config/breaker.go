package config

import (
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// DefaultBreakerAfter is the default of Breaker.After.
const DefaultBreakerAfter = 5

// Breaker stops writes whose outcomes keep ending unknown. It is written as a mapping, or as true or false.
type Breaker struct {
	Off bool `yaml:"-"`
	// After is how many of one agent's writes to one tool must end unknown in a row. Default 5.
	After int `yaml:"after" default:"5"`
	// Health is a read that is asked in place of letting a write through. While it fails, nobody's writes are sent.
	Health *Health `yaml:"health"`
}

// Health is a read that succeeds while its upstream is well. It belongs to no call, so it has no {{fields}}.
type Health struct {
	// Line is GET or HEAD and a path, such as "GET /healthz".
	Line Source `yaml:"request" for:"http"`
	// MCP names a tool to call, in place of request.
	MCP       string `yaml:"mcp" for:"mcp"`
	Arguments *Node  `yaml:"arguments" for:"mcp"`
}

func (b *Breaker) decode(d *decoder, n *node, f field) bool {
	if n.shape == ObjectShape {
		return d.section(reflect.ValueOf(b).Elem(), n, f.key)
	}
	var text string
	if n.shape == ScalarShape && !d.into(&text, n, f.key) {
		return false
	}
	value := typedAs(text)
	if value.Kind != Bool {
		d.rejectf(n, "%s must be true, false or a mapping, as in {after: 5, health: GET /healthz}", f.key)
		return false
	}
	*b = Breaker{Off: value.Text == "false", After: DefaultBreakerAfter}
	return true
}

// prepare lets "GET /path" stand for the whole request.
func (*Health) prepare(d *decoder, n *node) *node { return new(Request).prepare(d, n) }

var healthLine = regexp.MustCompile(`^\s*(GET|HEAD)\s+(/[^\s#]*)\s*$`)

// Target returns the method and the address of an HTTP upstream's read. The address is nil if Line has none.
func (h *Health) Target() (method string, address *url.URL) {
	parts := healthLine.FindStringSubmatch(h.Line.Text)
	if parts == nil {
		return "", nil
	}
	address, _ = url.ParseRequestURI(parts[2])
	return parts[1], address
}

// checkFor needs the whole config, whose tools say which MCP calls are reads.
func (h *Health) checkFor(d *decoder, n *node, upstream *Upstream) {
	n = h.prepare(d, n)
	if upstream.Protocol == MCP && n.has("request") {
		d.rejectf(n.get("request"), "the health of an MCP server is one of its tools; write health: {mcp: NAME}")
		return
	}
	if upstream.Protocol != MCP && len(n.pairs) == 0 {
		d.addf(n.line, `health is empty; write a read, as in "health: GET /healthz"`)
		return
	}
	checkProtocolKeys[Health](d, n, upstream.Name, "request")
	if hasField(h.Arguments) || strings.ContainsAny(h.Line.Text, "{}") {
		d.addf(n.line, "health belongs to no call, so it cannot have a {{field}}; write the value itself")
		return
	}
	if upstream.Protocol == MCP {
		if h.Arguments != nil {
			d.expect(n.get("arguments"), ObjectShape, "arguments")
		}
		(&Request{Upstream: upstream.Name, MCP: h.MCP}).checkIsRead(d, n)
	} else if line, known := d.peek(n.get("request")); known && line != "" {
		if _, address := h.Target(); address == nil {
			d.rejectf(n.get("request"), `health must be GET or HEAD and a path with no spaces, as in "GET /healthz"; the path follows the upstream's url`)
		}
	}
}

// hasField reports whether a value, which may be nil, has a {{field}} anywhere in it.
func hasField(n *Node) bool {
	return n != nil && (strings.Contains(n.Scalar.Text, "{{") ||
		slices.ContainsFunc(n.Items, func(item Node) bool { return hasField(&item) }) ||
		slices.ContainsFunc(n.Members, func(m Member) bool { return strings.Contains(m.Name, "{{") || hasField(&m.Value) }))
}
