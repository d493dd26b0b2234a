package request

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Template is text with {{field}} in it.
type Template struct {
	pieces []piece
}

// piece is literal text, or else a field.
type piece struct {
	literal string
	field   Field
	// slashes marks {{field...}}, which keeps its slashes in a path.
	slashes bool
	// currency is set by the money filter, which only a summary may have.
	currency *currency
}

func (p piece) isField() bool { return p.literal == "" }

// ParseTemplate reads a template that has no filters.
func ParseTemplate(text string) (Template, error) { return parseUnfiltered(text, ParseField) }

// fieldParser says which fields a template may have.
type fieldParser func(string) (Field, error)

func parseUnfiltered(text string, parseField fieldParser) (Template, error) {
	t, err := parseTemplate(text, parseField)
	if slices.ContainsFunc(t.pieces, func(p piece) bool { return p.currency != nil }) {
		return Template{}, errors.New("the money filter is for people to read, and works only in a summary; remove it")
	}
	return t, err
}

// ParseSummary reads a template that is only for Template.Summary.
func ParseSummary(text string) (Template, error) { return parseTemplate(text, ParseField) }

func parseTemplate(text string, parseField fieldParser) (Template, error) {
	var t Template
	for text != "" {
		open := strings.Index(text, "{{")
		if open < 0 {
			open = len(text)
		}
		// In {{{x}}}, the outer braces are text.
		for open+2 < len(text) && text[open+2] == '{' {
			open++
		}
		if open > 0 {
			t.pieces, text = append(t.pieces, piece{literal: text[:open]}), text[open:]
			continue
		}
		inside, rest, closed := strings.Cut(text[2:], "}}")
		if !closed {
			return Template{}, fmt.Errorf("%q has no closing }}", shorten(text, 40))
		}
		p, err := parsePlaceholder(inside, parseField)
		if err != nil {
			return Template{}, err
		}
		t.pieces, text = append(t.pieces, p), rest
	}
	return t, nil
}

// filtered is FIELD | FILTER. In a field, a backslash makes the next character part of a name.
// A filter has a space in it, which tells it from the rest of a header's name such as A|B.
var filtered = regexp.MustCompile(`(?s)^((?:[^\\|]|\\.)*)\|(.*\s.*)$`)

// parsePlaceholder reads what stands between {{ and }}.
func parsePlaceholder(text string, parseField fieldParser) (p piece, err error) {
	if parts := filtered.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
		if p.currency, err = parseMoneyFilter(parts[2]); err != nil {
			return p, err
		}
		text = parts[1]
	}
	text, p.slashes = strings.CutSuffix(strings.TrimSpace(text), "...")
	p.field, err = parseField(text)
	return p, err
}

// Fields returns the fields that the template reads.
func (t Template) Fields() []Field {
	var fields []Field
	for _, p := range t.pieces {
		if p.isField() {
			fields = append(fields, p.field)
		}
		if p.currency != nil && p.currency.code == "" {
			fields = append(fields, p.currency.field)
		}
	}
	return fields
}

// Alone returns the field that makes up the whole template, if one does.
func (t Template) Alone() (Field, bool) {
	if len(t.pieces) != 1 || !t.pieces[0].isField() {
		return Field{}, false
	}
	return t.pieces[0].field, true
}

// Render fills the template in, with no escaping. Each field must have one
// value, a string, number or boolean that is not empty. An error names the
// field and never its value; it is a *refusal.Error where Lookup gives one.
func (t Template) Render(s *Scope) (string, error) {
	return t.render(s, func(_ piece, text string) (string, error) { return text, nil })
}

// render passes each field's text through escape.
func (t Template) render(s *Scope, escape func(p piece, text string) (string, error)) (string, error) {
	var out strings.Builder
	for _, p := range t.pieces {
		text := p.literal
		if p.isField() {
			var err error
			if text, err = s.text(p.field); err != nil {
				return "", err
			}
			if text, err = escape(p, text); err != nil {
				return "", err
			}
		}
		if len(t.pieces) == 1 {
			return text, nil
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// Summary fills the template in for people, with values as Value.Show gives them.
func (t Template) Summary(s *Scope, redact []Field) string {
	const maxListed = 10
	var out strings.Builder
	for _, p := range t.pieces {
		if !p.isField() {
			out.WriteString(p.literal)
			continue
		}
		values := s.toShow(p.field)
		for i, v := range values[:min(len(values), maxListed)] {
			if i > 0 {
				out.WriteString(", ")
			}
			if p.currency == nil || v.Kind() == Missing {
				out.WriteString(v.Show(redact))
			} else {
				out.WriteString(showMoney(v.Show(redact), p.currency.show(s, redact)))
			}
		}
		if len(values) > maxListed {
			fmt.Fprintf(&out, " and %d more", len(values)-maxListed)
		}
	}
	return out.String()
}

// toShow is Lookup, with an unreadable value in place of a refusal.
func (s *Scope) toShow(f Field) []Value {
	values, err := s.Lookup(f)
	if err != nil {
		return []Value{{node: node{kind: Unreadable}}}
	}
	return values
}

// required returns a field's values, if all of them can be put in a request. A decoded
// field is its text again, which is the form in which the upstream takes it.
func (s *Scope) required(f Field) ([]Value, error) {
	values, err := s.Lookup(f)
	if err != nil {
		return nil, err
	}
	for i := range values {
		values[i].node = values[i].node.asSent()
		v := values[i]
		switch kind, err := v.Kind(), checkPresent(v); {
		case err != nil:
			return nil, err
		case kind == Null:
			return nil, fmt.Errorf("%s is null", f)
		case kind == String && v.Empty():
			return nil, fmt.Errorf("%s is empty", f)
		}
	}
	return values, nil
}

func checkPresent(v Value) error {
	switch v.Kind() {
	case Missing:
		return fmt.Errorf("%s is missing", v.field)
	case Unreadable:
		return fmt.Errorf("%s is unreadable", v.field)
	default:
		return nil
	}
}

func (s *Scope) text(f Field) (string, error) {
	values, err := s.required(f)
	if err != nil {
		return "", err
	}
	text, ok := values[0].Text()
	if !ok || len(values) > 1 {
		return "", fmt.Errorf("%s is a list or an object, where one value is needed", f)
	}
	return text, nil
}
