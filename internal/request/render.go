package request

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
)

// RequestTemplate is a request that the gateway makes itself: an undo, a read
// before a write, or a probe.
type RequestTemplate struct {
	upstream, method, mcp string
	target                target
	// headers are parsed at each use, since one read from a file may change.
	headers map[string]config.Secret
	body    *bodyTemplate
	fields  []Field
}

// CompileRequest checks a request's templates. With problems, it returns nil.
func CompileRequest(spec config.Request) (*RequestTemplate, config.Problems) {
	c := compiler{parseField: ParseField}
	t := &RequestTemplate{upstream: spec.Upstream, mcp: spec.MCP, headers: spec.Headers}
	body := spec.Body
	if spec.MCP != "" {
		t.method = http.MethodPost
		body = cmp.Or(spec.Arguments, &config.Node{Shape: config.ObjectShape})
	} else {
		t.method, t.target = c.line(spec.Line.Text, cmp.Or(spec.Line.Pos, spec.Pos))
	}
	if body != nil {
		t.body = c.body(*body)
		if _, whole := t.body.text.Alone(); body.Shape == config.ScalarShape && !whole && len(c.problems) == 0 {
			c.problems.Addf(body.Pos, `write the body as YAML, as in {id: "{{response.id}}"}, or as one field, as in "{{before}}"`)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) {
			c.problems.Addf(spec.Pos, "%q is not a header's name", name)
		}
		value, err := parseHeader(name, spec.Headers[name])
		if err != nil {
			c.problems.Addf(spec.Pos, "%v", err)
		}
		c.note(value, spec.Pos, false)
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	t.fields = c.fields
	return t, nil
}

// compiler gathers the fields and the problems of one request's templates.
type compiler struct {
	parseField fieldParser
	fields     []Field
	problems   config.Problems
}

func (c *compiler) template(text string, pos config.Position, listAllowed bool) Template {
	t, err := parseUnfiltered(text, c.parseField)
	if err != nil {
		c.problems.Addf(pos, "%v", err)
	}
	c.note(t, pos, listAllowed)
	return t
}

func (c *compiler) note(t Template, pos config.Position, listAllowed bool) {
	_, alone := t.Alone()
	for _, f := range t.Fields() {
		if f.Many() && (!listAllowed || !alone) {
			c.problems.Addf(pos, "{{%s}} may have several values, so it can only stand alone in a body; use an index for one of them", f)
		}
		c.fields = append(c.fields, f)
	}
}

// parseHeader does not quote the template, which may hold a secret.
func parseHeader(name string, value config.Secret) (Template, error) {
	t, err := ParseTemplate(value.Value())
	if err != nil {
		return Template{}, fmt.Errorf("header %s has a {{ that does not start a valid {{field}}", name)
	}
	return t, nil
}

// Fields returns every field that the request reads.
func (t *RequestTemplate) Fields() []Field { return t.fields }

// Upstream returns the upstream that the request names; "" if it goes to its step's.
func (t *RequestTemplate) Upstream() string { return t.upstream }

// Method returns the request's method; POST for an MCP call.
func (t *RequestTemplate) Method() string { return t.method }

// Render fills the request in. It goes to the upstream of the scope's request,
// the step, unless it names another, and has the inherited headers, less those
// that described the step's own body or preconditions. Its body is a form if
// the step's was, and JSON otherwise; a Content-Type among its headers overrides that.
//
// An error names the field at fault, and never its value.
func (t *RequestTemplate) Render(s *Scope, inherited http.Header) (Request, error) {
	step := s.Input.Request
	req := Request{Upstream: cmp.Or(t.upstream, step.Upstream), Method: t.method, MCP: t.mcp, Header: http.Header{}}
	if req.Upstream == step.Upstream {
		req.Roots, req.AWS = step.Roots, step.AWS
	}
	for name, values := range inherited {
		// One service's credentials are not for another.
		if !describesStep(name) && (req.Upstream == step.Upstream || !IsCredential(name)) {
			req.Header[name] = slices.Clone(values)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.headers)) {
		value, err := renderHeader(s, name, t.headers[name])
		if err != nil {
			return Request{}, err
		}
		req.Header.Set(name, value)
	}

	var err error
	if req.Path, req.Query, err = t.target.render(s); err != nil || t.body == nil {
		return withError(req, err)
	}
	if req.Body, err = t.body.render(s); err != nil || t.mcp != "" {
		return withError(req, err)
	}
	label := cmp.Or(req.Header.Get("Content-Type"), inheritedType(step, req.AWS))
	req.Header.Set("Content-Type", label)
	if media, _, _ := parseMediaType(label); media == formType {
		req.Body, err = jsonToForm(req.Body)
	}
	return withError(req, err)
}

// withError keeps a half-rendered request from being sent.
func withError(req Request, err error) (Request, error) {
	if err != nil {
		return Request{}, err
	}
	return req, nil
}

func renderHeader(s *Scope, name string, value config.Secret) (string, error) {
	t, err := parseHeader(name, value)
	if err != nil {
		return "", err
	}
	return t.render(s, func(p piece, text string) (string, error) {
		// HTTP has no escapes in headers, and drops the spaces around a value.
		if !httpguts.ValidHeaderFieldValue(text) || text != strings.Trim(text, " \t") {
			return "", fmt.Errorf("%s has characters that header %s cannot carry", p.field, name)
		}
		return text, nil
	})
}

// stepHeaders are true only of the request that they came with.
var stepHeaders = newNameSet(
	"Content-*", "If-*", "Range", "Digest", "Repr-Digest", "Expect", "Signature", "Signature-Input",
	"Idempotency-Key", overrideHeader, "Mcp-Method", "Mcp-Name", "Mcp-Param-*",
)

func describesStep(header string) bool { return stepHeaders.has(header) }

// inheritedType is the media type for a body that follows the step's.
func inheritedType(step *Request, toAWS bool) string {
	switch media, _, _ := parseMediaType(step.Header.Get("Content-Type")); {
	case step.MCP != "":
	case media == formType || media == multipartType:
		return formType
	// JSON:API and its like insist on their own type, but a patch's says how to apply it.
	case strings.HasSuffix(media, "+json") && !strings.Contains(media, "patch"), toAWS && isAWSJSON(media):
		return media
	}
	return jsonType
}
