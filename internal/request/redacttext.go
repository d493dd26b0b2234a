package request

import (
	"slices"
	"strings"

	"toolgate/internal/display"
)

// This file keeps a redacted field that lies inside decoded text from being shown as part of that text.

// RedactInText returns the redacted fields and, for each that lies inside a decoded text,
// one more that says where the text begins. Whatever masks fields then looks into it.
func RedactInText(redact, decode []Field) []Field {
	all := slices.Clone(redact)
	for _, f := range redact {
		for _, text := range decode {
			if inner, ok := f.below(text); ok && f.CanDecode() {
				inside := fieldOf(text.root, inner)
				inside.steps[len(text.steps)].inText = true
				all = append(all, inside)
			}
		}
	}
	return all
}

// below returns the path of that part of the field which lies inside another. Like
// redaction.enter, it ignores letter case, and lets the field leave a list's # out.
func (f Field) below(outer Field) (path []step, found bool) {
	rest := f.steps
	for _, s := range outer.steps {
		switch {
		case len(rest) == 0:
			return nil, false
		case rest[0].kind != oneChild:
			rest = rest[1:]
		case s.kind == everyElement && rest[0].index < 0:
		case s.kind != oneChild, strings.EqualFold(s.name, rest[0].name):
			s, rest = rest[0], rest[1:]
		case s.index < 0 || rest[0].index >= 0:
			return nil, false
		}
		path = append(path, s)
	}
	return append(path, rest...), len(rest) > 0
}

// Wrapped returns the field's path under a root, below that many members of any name.
func (f Field) Wrapped(root Root, wrappers int) Field {
	return fieldOf(root, slices.Concat(slices.Repeat([]step{{kind: everyMember}}, wrappers), f.steps))
}

// entersText reports whether the current value, if it is a string, is JSON with a redacted field in it.
func (r redaction) entersText() bool {
	return slices.ContainsFunc(r, func(path []step) bool { return len(path) > 0 && path[0].inText })
}

// hideInText masks the redacted fields in a string that holds JSON, and notes in masked if there were
// any. Text that is not JSON after all is masked whole, since they could be anywhere in it.
func (v *View) hideInText(text string, r redaction, masked *bool) string {
	if text == "" || !r.entersText() {
		return text
	}
	if data := []byte(text); nestedDeeper(data, defaultNestingLimit) || !wellFormed(data) {
		*masked = true
		return display.Mask
	}
	var out strings.Builder
	found := false
	writeJSON(&out, func(yield func(jsonLine) bool) {
		v.walkJSON(text, r, func(line jsonLine) bool {
			found = found || line.masked
			return yield(line)
		})
	})
	if !found {
		return text
	}
	*masked = true
	return out.String()
}

// secretsOf returns the values of a redacted field. Where it lies in text that has not been decoded, all of that text is one.
func (s *Scope) secretsOf(f Field) (secrets []Value) {
	values, _ := s.Lookup(f) // a field that cannot be read has no value to look for
	text := slices.IndexFunc(f.steps, func(s step) bool { return s.inText })
	if text >= 0 && s.Input != nil && slices.ContainsFunc(values, isUnreadable) {
		outer, _ := s.Lookup(f.prefix(text))
		inner, _ := s.Input.DecodedAround(f).parameter(f) // the text may be sound, and only a lookalike's to decode
		values = slices.Concat(values, outer, inner)
	}
	for _, v := range values {
		if secrets = append(secrets, v); v.node.decoding != nil {
			secrets = append(secrets, Value{node: v.node.asSent()})
		}
	}
	return secrets
}
