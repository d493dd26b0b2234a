package config

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Request describes a request that the gateway makes itself.
type Request struct {
	Pos Position `yaml:"-"`
	// Line is a method and a path template, such as "POST /refunds".
	Line Source `yaml:"request" for:"http"`
	Body *Node  `yaml:"body" for:"http"`
	// Headers are templates, added to those inherited from the step.
	Headers map[string]Secret `yaml:"headers" config:"empty" for:"http"`
	// Upstream defaults to the tool's.
	Upstream string `yaml:"upstream"`
	// MCP names a tool to call, in place of Line.
	MCP       string `yaml:"mcp" for:"mcp"`
	Arguments *Node  `yaml:"arguments" for:"mcp"`

	// TypedLine is Line before expansion, and Inserted is what references have brought into the request. Any of that may be secret.
	TypedLine string   `yaml:"-"`
	Inserted  []Secret `yaml:"-"`
}

// Name is the request as the config words it, without the query or what any ${NAME} stands for, since either may be a secret.
func (r Request) Name() string {
	line, _, _ := strings.Cut(r.TypedLine, "?")
	return cmp.Or(r.MCP, strings.Join(strings.Fields(line), " "))
}

// Reconcile is a read that finds out how an unknown call ended.
type Reconcile struct {
	Request   `yaml:",inline"`
	Succeeded *Condition `yaml:"succeeded"`
	Failed    *Condition `yaml:"failed"`
	NotSent   *Condition `yaml:"not_sent"`
	// Result is the field that becomes the call's answer. Default: response.
	Result Source `yaml:"result" default:"response"`
}

// prepare lets "GET /path" stand for the whole request.
func (r *Request) prepare(_ *decoder, n *node) *node {
	if n.shape == ScalarShape {
		return mapping(n.line, pair{key: "request", line: n.line, value: n})
	}
	return n
}

// check runs for a before or reconcile request, which must be a read. An undo may
// write, and has a check of its own.
func (r *Request) check(d *decoder, n *node) {
	r.complete(d, n)
	d.deferred = append(d.deferred, func() { r.checkIsRead(d, n) })
}

func (r *Request) complete(d *decoder, n *node) {
	checkDefined(d, n.get("upstream"), "upstream", d.config.Upstreams)
	if !n.has("upstream") {
		r.Upstream = d.tool.Upstream
	}
	if upstream := d.config.Upstreams[r.Upstream]; upstream == nil || upstream.Protocol != Hook {
		checkProtocolKeys[Request](d, n, r.Upstream, "request")
	} else if d.tool == nil || d.tool.Upstream != r.Upstream { // a hook's own tool is told that it can have no such request
		d.rejectf(n.get("upstream"), "the gateway cannot call upstream %q, whose tools only a coding agent's host runs; name another", r.Upstream)
	}
	r.TypedLine, r.Inserted = n.get("request").text, slices.Concat(d.insertedIn(n.get("request")), d.insertedIn(n.get("body")), d.insertedIn(n.get("arguments")))
	r.Headers = d.canonicalHeaders(r.Headers, n.get("headers"))
	if r.Arguments != nil && r.Arguments.Shape != ObjectShape && !strings.Contains(r.Arguments.Scalar.Text, "{{") {
		d.expect(n.get("arguments"), ObjectShape, "arguments")
	}
}

// InsertedTexts returns the values of Inserted.
func (r *Request) InsertedTexts() (texts []string) {
	for _, secret := range r.Inserted {
		texts = append(texts, secret.Value())
	}
	return texts
}

func (r *Request) method() string {
	method, _, _ := strings.Cut(strings.TrimSpace(r.Line.Text), " ")
	return strings.ToUpper(method)
}

// checkIsRead refuses a probe that may write: probes skip the rules, and are repeated.
func (r *Request) checkIsRead(d *decoder, n *node) {
	if r.method() == http.MethodGet || r.method() == http.MethodHead || d.config.Upstreams[r.Upstream] == nil {
		return
	}
	switch {
	case r.isDeclaredRead(d):
	case r.MCP != "":
		d.rejectf(n.get("mcp"), `a probe must be a read, and MCP tools are writes by default; add a tool with "mcp: %s" and "effect: read"`, n.get("mcp").text)
	case r.Line.Text != "":
		d.rejectf(n.get("request"), `a probe must be a read; start it with GET or HEAD, or add a tool with "effect: read" that matches exactly this method and path`)
	}
}

// isDeclaredRead reports whether a tool calls the request a read. A tool that
// names it exactly counts before any glob.
func (r *Request) isDeclaredRead(d *decoder) bool {
	line, _, _ := strings.Cut(r.Line.Text, "?")
	reads, writes := false, false
	for _, tool := range d.config.Tools {
		if tool.Upstream != r.Upstream {
			continue
		}
		exact := slices.ContainsFunc(tool.Match, func(s Source) bool { return s.Text == line }) ||
			slices.ContainsFunc(tool.MCP, func(s Source) bool { return s.Text == r.MCP })
		if exact {
			return tool.Effect == Read
		}
		if slices.ContainsFunc(tool.MCP, func(s Source) bool { return doublestar.MatchUnvalidated(s.Text, r.MCP) }) {
			reads, writes = reads || tool.Effect == Read, writes || tool.Effect != Read
		}
	}
	return reads && !writes
}

func (r *Reconcile) check(d *decoder, n *node) {
	r.Request.check(d, n)
	if !n.has("succeeded") && !n.has("failed") && !n.has("not_sent") {
		d.addf(n.line, "reconcile could never settle a call; add a condition under succeeded, failed or not_sent")
	}
}
