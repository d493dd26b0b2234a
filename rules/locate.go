package rules

import (
	"regexp"
	"slices"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/request"
	"toolgate/rules/finding"
)

// maxLocated bounds the parts of one text that a condition points at.
const maxLocated = 200

// Locate finds the parts of a call's texts that gave it reasons with these codes, by their concrete
// fields. It is for showing a call, and leaves out a value that matched as a whole.
func (t *Tool) Locate(s *request.Scope, codes []string) map[string][]display.Span {
	parts := map[string][]display.Span{}
	for _, r := range t.rules {
		if locator, ok := r.checker.(finding.Locator); ok {
			values, _ := s.Lookup(r.fields[0]) // a field that is refused has no parts
			if r.excess(values) == "" {
				values = slices.DeleteFunc(slices.Clone(values), func(v request.Value) bool {
					_, joined := r.joinWords(v) // a list of words matches as a whole
					return joined
				})
				locateIn(values, parts, func(text string) []display.Span { return locator.Locate(text, codes) })
			}
		} else if r.when != nil && slices.Contains(codes, r.spec.Reason) {
			r.when.locate(s, parts)
		}
	}
	return parts
}

func (c *condition) locate(s *request.Scope, parts map[string][]display.Span) {
	if c.decide(s) == no {
		return
	}
	for _, t := range c.tests {
		values, _ := s.Lookup(t.field)
		for _, compared := range t.comparisons {
			if pattern := compared.sought(); pattern != nil {
				locateIn(values, parts, func(text string) (spans []display.Span) {
					for _, found := range pattern.FindAllStringIndex(text, maxLocated) {
						spans = append(spans, display.Span{From: found[0], To: found[1]})
					}
					return spans
				})
			}
		}
	}
	for _, branch := range c.any {
		branch.locate(s, parts)
	}
}

// sought is what a comparison looks for inside a text. It is nil for one that judges the whole.
func (c *comparison) sought() *regexp.Regexp {
	switch o := c.operands[0]; {
	case o.template != nil:
	case c.operator == config.Regex:
		return o.pattern
	case c.operator == config.Contains:
		pattern, _ := regexp.Compile("(?i)" + regexp.QuoteMeta(o.text)) // nil unless it is UTF-8
		return pattern
	}
	return nil
}

func locateIn(values []request.Value, parts map[string][]display.Span, find func(text string) []display.Span) {
	for v := range elements(values) {
		if text, _ := v.Text(); v.Kind() == request.String {
			if found := find(text); len(found) > 0 {
				parts[v.Field()] = append(parts[v.Field()], found...)
			}
		}
	}
}
