package mask

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/request"
)

// This file masks named fields in JSON. All else stays byte for byte as it came.

const (
	quotedPlaceholder = `"` + Placeholder + `"`
	// maxQuoting is how deep JSON may be quoted inside strings.
	maxQuoting = 4
	// blank may stand before a value: JSON's spaces, and a byte order mark.
	blank = " \t\r\n\uFEFF"
)

// Fields masks the fields in a JSON value, or in several objects and lists in a row. It leaves secrets to Text.
func (m *Masker) Fields(data []byte) ([]byte, error) { return maskJSON(data, m.root, 0) }

// AtAnyDepth returns a masker for JSON that is not the tool's answer, and may have that anywhere inside it.
func (m *Masker) AtAnyDepth() *Masker {
	deep := *m
	deep.root = m.root.AtAnyDepth()
	return &deep
}

// IsStructured reports whether text starts as a JSON object or list. A part of a larger answer
// must: a string or a number alone could be the value of a masked field, cut off from its name.
func IsStructured(text []byte) bool {
	text = bytes.TrimLeft(text, blank)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

func maskJSON(data []byte, root request.Cursor, quoting int) ([]byte, error) {
	start := len(data) - len(bytes.TrimLeft(data, blank))
	w := walk{source: data, start: start, quoting: quoting, decoder: jsontext.NewDecoder(bytes.NewBuffer(data[start:]), jsontext.AllowInvalidUTF8(true))}
	for more := start < len(data); more; {
		switch err := w.value(root); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return nil, errDuplicate
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, ErrCutShort
		case err != nil:
			return nil, ErrNotJSON
		}
		rest := bytes.TrimLeft(data[w.offset():], blank)
		if more = len(rest) > 0; more && (!IsStructured(data[start:]) || !IsStructured(rest)) {
			return nil, ErrNotJSON
		}
	}
	if w.masked == nil {
		return data, nil
	}
	return append(w.masked, data[w.copied:]...), nil
}

// walk reads JSON once, and copies it only if something is replaced.
type walk struct {
	source []byte
	// decoder reads source from start.
	decoder *jsontext.Decoder
	start   int
	quoting int

	// masked stands for source[:copied].
	masked []byte
	copied int
}

func (w *walk) offset() int { return w.start + int(w.decoder.InputOffset()) }

func (w *walk) value(at request.Cursor) error {
	kind := w.decoder.PeekKind()
	if (kind == '{' || kind == '[') && !at.OnField() && !at.Astray() {
		return w.children(at, kind == '{')
	}
	raw, err := w.decoder.ReadValue()
	switch {
	case err != nil, at.Astray():
	case at.OnField():
		w.replace(raw, []byte(quotedPlaceholder))
	case kind == '"' && bytes.IndexByte(raw, '\\') >= 0: // the names of quoted JSON need escapes
		w.quoted(raw, at)
	}
	return err
}

func (w *walk) children(at request.Cursor, named bool) error {
	if _, err := w.decoder.ReadToken(); err != nil {
		return err
	}
	for i := 0; w.decoder.PeekKind() != '}' && w.decoder.PeekKind() != ']'; i++ {
		var child request.Cursor
		if !named {
			child = at.Element(i)
		} else if name, err := w.decoder.ReadToken(); err != nil {
			return err
		} else {
			child = at.Member(name.String())
		}
		if err := w.value(child); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

// quoted looks inside a string that stands on the way to a field. One that has
// something like JSON in it, but cannot be searched, is masked whole.
func (w *walk) quoted(raw jsontext.Value, at request.Cursor) {
	text, _ := jsontext.AppendUnquote(nil, raw) // the only error left is invalid UTF-8, which it replaces
	if !bytes.ContainsRune(text, '{') || !bytes.ContainsRune(text, '"') {
		return
	}
	if w.quoting == maxQuoting {
		w.replace(raw, []byte(quotedPlaceholder))
	} else if masked, err := maskJSON(text, at, w.quoting+1); err != nil {
		w.replace(raw, []byte(quotedPlaceholder))
	} else if !bytes.Equal(masked, text) {
		quoted, _ := jsontext.AppendQuote(nil, masked)
		w.replace(raw, quoted)
	}
}

// replace puts something in place of the value that has just been read.
func (w *walk) replace(raw jsontext.Value, with []byte) {
	if w.masked == nil {
		w.masked = make([]byte, 0, len(w.source)+len(w.source)/8)
	}
	end := w.offset()
	w.masked = append(append(w.masked, w.source[w.copied:end-len(raw)]...), with...)
	w.copied = end
}
