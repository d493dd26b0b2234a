package request

import (
	"net/http"
	"strings"

	"toolgate/internal/refusal"
)

const (
	methodField = "_method"
	// overrideHeader is in canonical form.
	overrideHeader = "X-Http-Method-Override"
)

var overrideHeaders = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}

// StandsForGET reports whether the request is a POST that asks to be taken for a GET.
// Google's clients send one when a query is too long for a URL.
func (r *Request) StandsForGET() bool {
	named := r.Header[overrideHeader]
	return len(named) == 1 && strings.EqualFold(named[0], http.MethodGet) && r.Method == http.MethodPost && r.MCP == ""
}

// errOverrideBody is for a body that a server may take for the query, though no rule could read it as one.
var errOverrideBody = refusal.New(refusal.InvalidRequest,
	"The request asks with X-HTTP-Method-Override to be taken for a GET, but its body is not a form. Send the query as %s in UTF-8.", formType)

// AsGET returns the GET that a request stands for, in which a form is part of the query.
// It is for an input that Read has just returned, since it adds the memory that it takes to that one's Size.
func (in *Input) AsGET() (*Input, error) {
	get, req := *in, *in.Request
	get.Request, req.Method = &req, http.MethodGet
	if in.body.format == noBody {
		return &get, nil
	}
	if in.body.format != formBody {
		return nil, errOverrideBody
	}
	req.Query, req.Body = strings.TrimPrefix(req.Query+"&"+strings.TrimPrefix(in.body.text, bom), "&"), nil
	var err error
	if get.query, err = parseForm(req.Query, in.nesting); err != nil {
		return nil, err
	}
	get.queryRoot, get.body = get.query.node(), document{}
	in.decodedSize += int(get.Size()) + 2*len(req.Query) // its text, and its values unescaped
	return &get, nil
}

// methodOverride says where the request names another method, if it does.
// It passes over the header of one that StandsForGET, which is for the policy to allow or refuse.
func (in *Input) methodOverride() string {
	for name := range in.Request.Header {
		if name == overrideHeader && in.Request.StandsForGET() {
			continue
		}
		for _, override := range overrideHeaders {
			if sameHeader(name, override) {
				return "the " + override + " header"
			}
		}
	}
	switch {
	case in.query.mayName(methodField):
		return "_method in its query"
	case in.Request.ToolName() == "" && in.body.overridesMethod():
		return "_method in its body"
	}
	return ""
}

func hasMethodMember(root node) bool {
	if root.kind != Object {
		return false
	}
	for name := range root.children {
		if isMethodName(name) {
			return true
		}
	}
	return false
}

// isMethodName allows for PHP, which reads a dot in a name as an underscore.
func isMethodName(name string) bool {
	return strings.EqualFold(name, methodField) || strings.EqualFold(name, ".method")
}

func (d *document) overridesMethod() bool {
	if d.form.mayName(methodField) {
		return true
	}
	if !d.concealed && !d.mislabelled {
		return hasMethodMember(d.root)
	}
	// Whatever the upstream takes this body for: a form, JSON or a multipart body.
	for pair := range strings.FieldsFuncSeq(d.text, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, _, assigned := strings.Cut(pair, "="); assigned {
			if p, _ := decodePair(name); newSpelling(p.name, p.laxName).mayName(methodField) {
				return true
			}
		}
	}
	if startsWith(d.text, "{") && hasMethodMember(node{kind: Object, text: strings.TrimPrefix(d.text, bom)}) {
		return true
	}
	lower := strings.ToLower(d.text)
	return strings.Contains(lower, `name="_method"`) || strings.Contains(lower, "name=_method")
}
