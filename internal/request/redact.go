package request

import (
	"slices"
	"strings"
)

// Redacted reports whether the value is, lies in or may contain one of the
// redacted fields. A header that carries credentials always is.
func (v Value) Redacted(redact []Field) bool {
	root := v.field.root
	if (root == RootHeader || root == RootResponseHeader) && IsCredential(v.field.Name()) {
		return true
	}
	r := newRedaction(root, redact)
	if len(r) == 0 {
		return false
	}
	for _, s := range v.path() {
		if s.kind != oneChild {
			break
		}
		r = r.enter(s.name)
	}
	return len(r) > 0
}

// Redacted is Value.Redacted for whatever value the field has.
func (f Field) Redacted(redact []Field) bool { return Value{field: f}.Redacted(redact) }

// redaction tracks the redacted fields during a descent into a body. It has the
// remaining steps of each field whose path has matched so far; a field with no steps
// left masks the current value.
type redaction [][]step

func newRedaction(root Root, redact []Field) redaction {
	var r redaction
	for _, f := range redact {
		if !reaches(f, root) {
			continue
		}
		// Names are split at dots, on both sides, so card.number and card[number] are one.
		path := []step{}
		for _, s := range f.steps {
			for i, name := range strings.Split(s.name, ".") {
				path = append(path, step{kind: s.kind, name: name, inText: s.inText && i == 0})
			}
		}
		r = append(r, path)
	}
	return r
}

// reaches reports whether a redacted field's value could be read under root.
func reaches(f Field, root Root) bool {
	switch f.root {
	case RootBody, RootQuery, RootParam:
		// A named field, such as body.card, is masked under that name in the query,
		// the snapshot and the answer too. Redacting the whole of body does not mask
		// those.
		return root == f.root || root == RootParam || len(f.steps) > 0 && slices.Contains([]Root{RootBody, RootQuery, RootBefore, RootResponse}, root)
	case RootResponse, RootResponseText:
		return root == RootResponse || root == RootResponseText
	default:
		return root == f.root
	}
}

// masks reports whether a whole redacted path has been matched.
func (r redaction) masks() bool {
	return slices.ContainsFunc(r, func(path []step) bool { return len(path) == 0 })
}

// enterPart goes down to a form's part, by every name that it may have. Some servers
// take what follows a semicolon for its name, and PHP has a name of its own for it.
func (r redaction) enterPart(name string) (all redaction) {
	if len(r) == 0 {
		return nil
	}
	whole, _ := splitName(nil, name)
	last, _ := splitName(nil, name[strings.LastIndex(name, ";")+1:])
	for _, path := range [][]string{whole, last, strings.Split(strings.TrimSuffix(phpPlace(name), endOfName), endOfName)} {
		below := r
		for _, child := range path {
			below = below.enter(child)
		}
		for _, rest := range below {
			all = all.with(rest)
		}
	}
	return all
}

// enter goes down to a child. It leans toward masking: letter case is ignored,
// and a list may stand where the path expects none.
func (r redaction) enter(name string) redaction {
	if len(r) == 0 || r.masks() {
		return r
	}
	pieces := r
	for piece := range strings.SplitSeq(name, ".") {
		if len(pieces) == 0 || pieces.masks() {
			break
		}
		var next redaction
		for _, path := range pieces {
			if path[0].kind != oneChild || strings.EqualFold(path[0].name, piece) {
				next = next.with(path[1:])
			}
			if countDigits(piece) == len(piece) && path[0].kind != everyElement {
				next = next.with(path)
			}
		}
		pieces = next
	}
	// A * stands for a whole name too, dots and all.
	for _, path := range r {
		if path[0].kind != oneChild {
			pieces = pieces.with(path[1:])
		}
	}
	return pieces
}

// with adds the rest of a path, unless that very rest is there already.
func (r redaction) with(path []step) redaction {
	if slices.ContainsFunc(r, func(p []step) bool { return len(p) == len(path) && (len(p) == 0 || &p[0] == &path[0]) }) {
		return r
	}
	return append(r, path)
}

var credentialWords = []string{
	"authorization", "auth", "authentication", "cookie", "token", "secret", "password", "credential", "credentials", "apikey", "jwt",
}

var credentialKeys = []string{"api", "access", "private", "subscription", "application", "functions", "license"}

// IsCredential reports whether a header's name says that it carries credentials.
func IsCredential(header string) bool {
	previous := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(header), func(r rune) bool { return r == '-' || r == '_' }) {
		if slices.Contains(credentialWords, word) || word == "key" && slices.Contains(credentialKeys, previous) {
			return true
		}
		previous = word
	}
	return false
}
