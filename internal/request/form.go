package request

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"toolgate/internal/refusal"
)

// maxFormNames bounds the names in a form or query; a[b][c] has three. Each
// costs far more memory than the two bytes it takes to send.
const maxFormNames = 100_000

// part is one field of a query, a form or a multipart body, decoded.
type part struct {
	name, value string
	// laxName is the name as a laxer server would decode it. It is mostly the same.
	laxName string
	// bare marks a name sent with no "=".
	bare bool
	// doubtful marks a value that is not text, or that servers read in different ways.
	doubtful bool
	// file and headers belong to a multipart body. headers holds whatever
	// describes the part beyond its name, one to a line.
	file    bool
	headers string
	// leaf is where the part is in its form's tree.
	leaf *branch
}

// form is a query, a form or a multipart body.
type form struct {
	// parts are in the order sent.
	parts []part
	root  *branch
	// spellings has every name in the tree, in the order sent.
	spellings []spelling
	// malformed marks a semicolon or a broken escape. The parts are then a guess.
	malformed bool
	names     int
}

func readForm(data []byte, nesting int) (document, error) {
	text := asText(data)
	if startsWith(text, "{") || startsWith(text, "[") && wellFormed(data) {
		doc := opaque(text)
		doc.mislabelled = true
		return doc, nil
	}
	f, err := parseForm(strings.TrimPrefix(text, bom), nesting)
	return document{format: formBody, text: text, root: f.node(), form: f}, err
}

func parseForm(text string, nesting int) (form, error) {
	var f form
	if text == "" {
		return f, nil
	}
	f.parts = make([]part, 0, min(strings.Count(text, "&")+1, 64))
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		p, decoded := decodePair(pair)
		_, rest, split := strings.Cut(pair, ";")
		if split || !decoded {
			f.malformed, p.doubtful = true, true
		}
		if err := f.place(&p, nesting); err != nil {
			return form{}, err
		}
		f.parts = append(f.parts, p)
		// Older servers split at semicolons too, and so find further fields.
		for pair := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ';' }) {
			p, _ := decodePair(pair)
			p.doubtful = true
			if err := f.place(&p, nesting); err != nil {
				return form{}, err
			}
		}
	}
	f.finish()
	return f, nil
}

// decodePair leaves a name or value with a broken escape as it was sent.
func decodePair(pair string) (p part, decoded bool) {
	name, value, assigned := strings.Cut(pair, "=")
	p = part{name: name, value: value, bare: !assigned}
	name, nameErr := url.QueryUnescape(name)
	if nameErr == nil {
		p.name, p.laxName = name, name
	} else {
		p.laxName = unescapeLaxly(p.name)
	}
	value, valueErr := url.QueryUnescape(value)
	if valueErr == nil {
		p.value = value
	}
	return p, nameErr == nil && valueErr == nil
}

// finish follows the last call of place.
func (f *form) finish() {
	if f.root != nil {
		f.root.sortLists()
	}
}

func (f *form) node() node {
	if f.root == nil {
		return node{}
	}
	return node{kind: Object, branch: f.root}
}

// place puts a part where its brackets say.
func (f *form) place(p *part, nesting int) error {
	if strings.Count(p.name, "[") >= nesting || strings.Count(p.name, "]") >= nesting {
		return refuseNesting(nesting)
	}
	var room [8]string
	path, regular := splitName(room[:0], p.name)
	if f.names += len(path); f.names > maxFormNames {
		return refusal.New(refusal.BodyTooLarge, "The form or query has more than %d field names.", maxFormNames)
	}
	if f.root == nil {
		f.root = &branch{}
	}
	doubtful := p.doubtful || !regular || !utf8.ValidString(p.name) || !utf8.ValidString(p.value)
	p.leaf = f.root.put(path, p.value, doubtful)
	f.spellings = append(f.spellings, newSpelling(p.name, p.laxName))
	return nil
}

// splitName turns a[b][] into "a", "b" and "". A name that is not regular, such
// as [a] or a[b, is split as the laxest server would split it.
func splitName(path []string, name string) (_ []string, regular bool) {
	first, rest := name, ""
	if i := strings.IndexAny(name, "[]"); i >= 0 {
		first, rest = name[:i], name[i:]
	}
	regular = first != "" && first == strings.TrimSpace(first) && !strings.Contains(name, "\x00")
	path = append(path, first)
	for regular && rest != "" {
		end := strings.IndexAny(rest[1:], "[]") + 1
		if regular = rest[0] == '[' && end > 0 && rest[end] == ']'; regular {
			path, rest = append(path, rest[1:end]), rest[end+1:]
		}
	}
	if regular {
		return path, true
	}

	path = path[:0]
	visible, _, _ := strings.Cut(name, "\x00")
	for piece := range strings.FieldsFuncSeq(strings.TrimSpace(visible), func(r rune) bool { return r == '[' || r == ']' }) {
		path = append(path, piece)
	}
	if len(path) == 0 {
		path = append(path, name+"=")
	}
	return path, false
}
