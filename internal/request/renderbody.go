package request

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"toolgate/config"
)

// bodyTemplate is one value of a request template's body.
type bodyTemplate struct {
	kind Kind
	// literal is the JSON of a Null, Bool or Number.
	literal string
	// text is a String's.
	text Template
	// name is set for a member of an Object.
	name     Template
	children []*bodyTemplate
}

func (c *compiler) body(n config.Node) *bodyTemplate {
	b := &bodyTemplate{}
	switch {
	case n.Shape == config.ListShape:
		b.kind = List
		for _, item := range n.Items {
			b.children = append(b.children, c.body(item))
		}
	case n.Shape == config.ObjectShape:
		b.kind = Object
		for _, m := range n.Members {
			child := c.body(m.Value)
			child.name = c.template(m.Name, m.Value.Pos, false)
			b.children = append(b.children, child)
		}
	case n.Scalar.Kind == config.Null:
		b.kind, b.literal = Null, "null"
	case n.Scalar.Kind == config.Bool:
		b.kind, b.literal = Bool, strings.ToLower(n.Scalar.Text)
	case n.Scalar.Kind == config.Number:
		b.kind, b.literal = Number, n.Scalar.Text
	default:
		b.kind, b.text = String, c.template(n.Scalar.Text, n.Pos, true)
	}
	return b
}

// render returns the body as JSON.
func (b *bodyTemplate) render(s *Scope) ([]byte, error) {
	body, err := b.appendTo(nil, s)
	if err == nil && !jsontext.Value(body).IsValid() {
		return nil, errors.New("the body would have a key twice")
	}
	return body, err
}

func (b *bodyTemplate) appendTo(dst []byte, s *Scope) ([]byte, error) {
	switch b.kind {
	case String:
		if f, alone := b.text.Alone(); alone {
			return appendField(dst, s, f)
		}
		text, err := b.text.Render(s)
		return appendQuoted(dst, text), err
	case List, Object:
		brackets := bracketsOf(b.kind)
		dst = append(dst, brackets[0])
		for i, child := range b.children {
			if i > 0 {
				dst = append(dst, ',')
			}
			name, err := child.name.Render(s)
			if err != nil {
				return nil, err
			}
			if b.kind == Object {
				dst = append(appendQuoted(dst, name), ':')
			}
			if dst, err = child.appendTo(dst, s); err != nil {
				return nil, err
			}
		}
		return append(dst, brackets[1]), nil
	default:
		return append(dst, b.literal...), nil
	}
}

// appendField keeps a value's type and digits. A field with # or * gives a list.
//
// Only a snapshot's value may be null or empty, since that is what is put back. From
// anywhere else it would leave out what the request is about, such as a refund's amount.
func appendField(dst []byte, s *Scope, f Field) ([]byte, error) {
	if f.root == RootBefore {
		v := s.restored(f)
		return v.node.appendJSON(dst), checkPresent(v)
	}
	values, err := s.required(f)
	if err != nil {
		return nil, err
	}
	if !f.Many() {
		return values[0].node.appendJSON(dst), nil
	}
	separator := byte('[')
	for _, v := range values {
		dst, separator = v.node.appendJSON(append(dst, separator)), ','
	}
	return append(dst, ']'), nil
}

// jsonToForm writes an object as a form with brackets.
func jsonToForm(body []byte) ([]byte, error) {
	parsed := gjson.ParseBytes(body)
	root := jsonNode(&parsed)
	if root.kind != Object {
		return nil, errors.New("the body is not an object, so it cannot be sent as a form")
	}
	return appendForm(nil, "", root)
}

func appendForm(dst []byte, prefix string, parent node) ([]byte, error) {
	i := 0
	for name, child := range parent.children {
		switch {
		case parent.kind == List:
			name = prefix + "[" + strconv.Itoa(i) + "]"
		case name == "", prefix != "" && strings.ContainsAny(name, "[]"):
			// The name would put its value somewhere else.
			return nil, errors.New("the body has a key that is empty or has brackets, so it cannot be sent as a form")
		case prefix != "":
			name = prefix + "[" + name + "]"
		}
		i++

		if (child.kind == List || child.kind == Object) && !child.empty() {
			var err error
			if dst, err = appendForm(dst, name, child); err != nil {
				return nil, err
			}
			continue
		}
		if len(dst) > 0 {
			dst = append(dst, '&')
		}
		dst = append(append(dst, escapeQuery(name)...), '=')
		if !child.empty() {
			dst = append(dst, escapeQuery(child.text)...)
		}
	}
	return dst, nil
}
