package request

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"toolgate/internal/display"

	"github.com/go-json-experiment/json/jsontext"
)

// View is a request or an answer as people may see it. Credentials and the redacted
// fields are masked in any letter case, in the query as in the body. Its layout for a
// page and its downloads all read it through the methods in this file, which do the masking.
type View struct {
	query  form
	header http.Header
	body   document
	redact []Field
	// quoted masks text wherever it occurs. It may be nil.
	quoted *strings.Replacer
	// Withheld says that the request has a body, which is left out as it cannot be masked.
	Withheld bool
}

// View returns the request as people may see it.
func (in *Input) View(redact []Field) *View {
	v := &View{query: in.query, header: in.Request.Header, body: in.body, redact: redact}
	if v.body.mislabelled {
		v.body = asJSONOrText([]byte(v.body.text)) // so that its fields can be masked
	}
	if v.Withheld = v.redactsBody() && v.body.mayHideFields(); v.Withheld {
		v.body = document{}
	}
	return v
}

// Quoting has the view mask these texts too, wherever they occur.
func (v *View) Quoting(quoted *strings.Replacer) *View {
	v.quoted = quoted
	return v
}

// mayHideFields reports whether a body is neither parsed nor plain text, in which a textMask can find names.
func (d *document) mayHideFields() bool {
	isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n\x1b", r) }
	return d.format == opaqueBody && (d.compressed || !utf8.ValidString(d.text) || strings.ContainsFunc(d.text, isControl))
}

// View returns the answer as if it were a request, so its fields are named body.* and
// header.*. Quoted may be nil. The view has no body if that was not kept, or cannot be
// decoded within limit.
func (a *Answer) View(redact []Field, quoted *strings.Replacer, limit int64) (_ *View, readable bool) {
	v := &View{header: a.Header, redact: redact, quoted: quoted}
	decoded, err := a.Decoded(limit)
	if readable = err == nil && !a.Partial; readable && len(decoded.Body) > 0 {
		v.body = asJSONOrText(decoded.Body) // servers label JSON carelessly
	}
	return v, readable
}

func asJSONOrText(data []byte) document {
	if doc, err := readJSON(data, defaultNestingLimit); err == nil {
		return doc
	}
	return opaque(string(data))
}

// maxInflatedStart bounds what the start of a gzipped body is inflated to.
const maxInflatedStart = 1 << 20

// SetStart replaces the body with the first bytes of one, as they were sent. Fields cannot be
// found in part of a body, so if any is redacted it leaves no body, and reports false.
func (v *View) SetStart(start []byte) bool {
	if v.body = (document{}); v.redactsBody() {
		return false
	}
	if codingOf(v.header) == gzipCoding {
		if z, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
			start, _ = io.ReadAll(io.LimitReader(z, maxInflatedStart)) // the stream is known to end too soon
		}
	}
	// Text that was cut inside a character is still text.
	for back := 1; back < utf8.UTFMax && back <= len(start); back++ {
		if text := start[:len(start)-back]; !utf8.FullRune(start[len(text):]) && utf8.Valid(text) {
			start = text
			break
		}
	}
	if len(start) > 0 {
		v.body = opaque(string(start))
	}
	return true
}

// HasBody reports whether there is a body to show.
func (v *View) HasBody() bool { return v.body.format != noBody }

func (v *View) redactsBody() bool { return len(newRedaction(RootBody, v.redact)) > 0 }

// quotesInBody reports whether the body has text to be masked, as it was sent or once its values are unescaped.
func (v *View) quotesInBody() (found bool) {
	if v.quoted == nil {
		return false
	}
	v.hide(v.body.text, &found)
	for leaf := range v.BodyLeaves {
		found = found || leaf.Masked
	}
	return found
}

// hide masks what is quoted in text, and notes in masked if there was any.
func (v *View) hide(text string, masked *bool) string {
	if v.quoted == nil {
		return text
	}
	hidden := v.quoted.Replace(text)
	*masked = *masked || hidden != text
	return hidden
}

// item is a header, a part of a form or a line of JSON, masked.
type item struct {
	name, value string
	masked      bool
}

// headers yields each value of each header, in order of name.
func (v *View) headers(yield func(item) bool) {
	for _, name := range slices.Sorted(maps.Keys(v.header)) {
		masked := IsCredential(name) || slices.ContainsFunc(v.redact, func(f Field) bool {
			return f.root == RootHeader && sameHeader(f.Name(), name)
		})
		for _, value := range v.header[name] {
			h := item{masked: masked}
			if masked {
				value = display.Mask
			}
			h.name, h.value = v.hide(name, &h.masked), v.hide(value, &h.masked)
			if !yield(h) {
				return
			}
		}
	}
}

// text returns a body that has no fields.
func (v *View) text() (_ string, masked bool) {
	text, masked := newTextMask(newRedaction(RootBody, v.redact)).apply(v.body.text)
	text = v.hide(text, &masked)
	return text, masked
}

// shownPart is a part of a form whose value has been masked.
type shownPart struct {
	part
	// redacted says that all of the value is masked, and masked that any of it is.
	redacted, masked bool
	// size is that of the value as sent.
	size int
}

// parts yields the parts of the query or the body, in the order sent.
func (v *View) parts(f *form, root Root) iter.Seq[shownPart] {
	top := newRedaction(root, v.redact)
	mask := newTextMask(top)
	return func(yield func(shownPart) bool) {
		for _, p := range f.parts {
			shown := shownPart{part: p, size: len(p.value)}
			switch r := top.enterPart(p.name); {
			case p.bare:
			case r.masks():
				shown.value, shown.redacted, shown.masked = display.Mask, true, true
			case r.entersText():
				shown.value = v.hideInText(p.value, r, &shown.masked)
			case p.doubtful:
				// Where servers may find other fields in a value, redacted ones may be among them.
				shown.value, shown.masked = mask.apply(p.value)
			}
			shown.value = v.hide(shown.value, &shown.masked)
			if !yield(shown) {
				return
			}
		}
	}
}

// jsonLine is one line of JSON laid out with a value to each line.
type jsonLine struct {
	item
	// named says that it is an object's member, and isString that the value needs quotes.
	named, isString, redacted bool
	// end follows the value: a comma, or a bracket that opens or closes.
	end    string
	indent int
	// field is valid until the next line. It is empty for a closing bracket.
	field []byte
}

// jsonLines yields the lines of a JSON body, in the order sent. It reads each byte
// once however deep it lies, and none past the last line that is wanted.
func (v *View) jsonLines(yield func(jsonLine) bool) {
	v.walkJSON(v.body.text, newRedaction(RootBody, v.redact), yield)
}

func (v *View) walkJSON(text string, r redaction, yield func(jsonLine) bool) {
	tokens := jsontext.NewDecoder(strings.NewReader(strings.TrimPrefix(text, bom)), jsontext.AllowDuplicateNames(true))
	w := jsonWalk{View: v, tokens: tokens, yield: yield}
	w.value(jsonLine{field: []byte(RootBody)}, r)
}

// jsonWalk reads JSON that is known to be valid, so it meets no errors.
type jsonWalk struct {
	*View
	tokens *jsontext.Decoder
	yield  func(jsonLine) bool
}

func (w *jsonWalk) next() string {
	token, _ := w.tokens.ReadToken()
	return token.String()
}

// more reports whether the list or object being read has another value.
func (w *jsonWalk) more() bool {
	kind := w.tokens.PeekKind()
	return kind != '}' && kind != ']' && kind != 0
}

// value yields the lines of the next value, and reports whether more are wanted.
func (w *jsonWalk) value(line jsonLine, r redaction) bool {
	switch kind := w.tokens.PeekKind(); {
	case r.masks():
		_ = w.tokens.SkipValue()
		line.value, line.redacted, line.masked = display.Mask, true, true
	case kind != '{' && kind != '[':
		sent := w.next()
		if line.value = sent; kind == '"' {
			line.value = w.hideInText(sent, r, &line.masked)
		}
		line.value = w.hide(line.value, &line.masked)
		line.isString, line.redacted = kind == '"', kind != '"' && line.value != sent
	default:
		if line.end = w.next(); !w.more() {
			line.value, line.end = line.end+w.next(), ""
			break
		}
		if !w.yield(line) || !w.children(line, kind == '{', r) {
			return false
		}
		line = jsonLine{indent: line.indent, end: w.next()}
	}
	if w.more() {
		line.end += ","
	}
	return w.yield(line)
}

func (w *jsonWalk) children(parent jsonLine, named bool, r redaction) bool {
	field := slices.Grow(parent.field, 16) // so that short names need no new memory
	for i := 0; w.more(); i++ {
		child, name := jsonLine{named: named, indent: parent.indent + 1}, strconv.Itoa(i)
		if named {
			name = w.next()
			child.name = w.hide(name, &child.masked)
		}
		child.field = appendName(field, shorten(name, maxShown))
		if !w.value(child, r.enter(name)) {
			return false
		}
	}
	return true
}
