package request

import "strings"

const methodField = "_method"

var overrideHeaders = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}

// methodOverride says where the request names another method, if it does.
func (in *Input) methodOverride() string {
	for name := range in.Request.Header {
		for _, override := range overrideHeaders {
			if sameHeader(name, override) {
				return "the " + override + " header"
			}
		}
	}
	switch {
	case in.query.mayName(methodField):
		return "_method in its query"
	case in.Request.MCP == "" && in.body.overridesMethod():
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
