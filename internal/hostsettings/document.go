package hostsettings

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	byteOrderMark = "\uFEFF"
	whitespace    = " \t\r\n"
)

// document is JSON, perhaps with comments, that is edited by splicing its text, so
// that every byte outside an edit stays as it was.
type document struct {
	text []byte
	root hujson.Value
}

func parse(text []byte) (*document, error) {
	blanked := bytes.Clone(text)
	if bytes.HasPrefix(blanked, []byte(byteOrderMark)) {
		copy(blanked, "   ")
	}
	// The parser wants a line break after a last comment.
	root, err := hujson.Parse(append(blanked, '\n'))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return &document{text: text, root: root}, nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// item is an element of an array, or a member of an object.
type item struct {
	name  string
	value *hujson.Value
	// start is the offset of a member's name, or else of the value.
	start int
	// before is the white space and comments between start and the previous comma or bracket.
	before []byte
}

func itemsOf(container *hujson.Value) (items []item) {
	if container == nil {
		return nil
	}
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			m := &c.Members[i]
			items = append(items, item{name: stringOf(&m.Name), value: &m.Value, start: m.Name.StartOffset, before: m.Name.BeforeExtra})
		}
	case *hujson.Array:
		for i := range c.Elements {
			e := &c.Elements[i]
			items = append(items, item{value: e, start: e.StartOffset, before: e.BeforeExtra})
		}
	}
	return items
}

// stringOf returns a string's text, or another literal as it is written.
func stringOf(v *hujson.Value) string {
	if v == nil {
		return ""
	}
	literal, _ := v.Value.(hujson.Literal)
	return literal.String()
}

// commaAfter returns the offset of the comma that follows an item, if one does.
func (d *document) commaAfter(it item) (offset int, found bool) {
	offset = it.value.EndOffset + len(it.value.AfterExtra)
	return offset, d.text[offset] == ','
}

// indentAt returns the white space with which the line at an offset begins.
func (d *document) indentAt(offset int) string {
	line := d.text[bytes.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// indentStep returns the document's own step of indentation.
func (d *document) indentStep() (step string) {
	if items := itemsOf(&d.root); len(items) > 0 {
		step = d.indentAt(items[0].start)
	}
	return cmp.Or(step, "  ")
}

// appendItem adds a last item to the object or array at a JSON pointer. The item's
// text is indented with tabs, and takes on the style of its neighbours.
func (d *document) appendItem(pointer, text string) (*document, error) {
	container := d.root.Find(pointer)
	items := itemsOf(container)
	newline, step := newlineOf(d.text), d.indentStep()
	outer := d.indentAt(container.StartOffset)
	indent := outer + step
	if len(items) > 0 && bytes.Contains(items[0].before, []byte("\n")) {
		indent = d.indentAt(items[0].start)
	}

	// The item goes after any comments, and before the line of the closing bracket.
	closing := container.EndOffset - 1
	at := len(bytes.TrimRight(d.text[:closing], whitespace))
	lastBreak := bytes.LastIndexByte(d.text[at:closing], '\n')
	if lastBreak >= 0 {
		at = len(bytes.TrimSuffix(d.text[:at+lastBreak], []byte("\r")))
	}
	layout := strings.NewReplacer("\n", newline+indent, "\t", step)
	if lastBreak < 0 && len(items) > 0 {
		layout = strings.NewReplacer("\n", "", "\t", "")
	}
	text = layout.Replace("\n" + text)

	if len(items) == 0 {
		if lastBreak < 0 {
			text += newline + outer
		}
		return parse(slices.Concat(d.text[:at], []byte(text), d.text[at:]))
	}
	last := items[len(items)-1]
	if _, found := d.commaAfter(last); found {
		return parse(slices.Concat(d.text[:at], []byte(text+","), d.text[at:]))
	}
	end := last.value.EndOffset
	return parse(slices.Concat(d.text[:end], []byte(","), d.text[end:at], []byte(text), d.text[at:]))
}

// removeItem is the reverse of appendItem, for the item at any position. Comments
// around the item stay.
func (d *document) removeItem(container *hujson.Value, index int) (*document, error) {
	items := itemsOf(container)
	it := items[index]
	from, to := it.start, it.value.EndOffset
	comma, followed := d.commaAfter(it)
	rest := d.text[to:]
	if followed {
		rest = slices.Concat(d.text[to:comma], d.text[comma+1:])
	}
	// The item's line break goes with it, unless what follows would then join a comment.
	endsLine := bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r"), []byte("\n"))
	if lastBreak := bytes.LastIndexByte(it.before, '\n'); lastBreak >= 0 && endsLine && len(bytes.Trim(it.before[lastBreak:], whitespace)) == 0 {
		from -= len(it.before) - len(bytes.TrimSuffix(it.before[:lastBreak], []byte("\r")))
	}
	head := d.text[:from]
	if !followed && index > 0 {
		comma, _ = d.commaAfter(items[index-1])
		head = slices.Concat(d.text[:comma], d.text[comma+1:from])
	}
	return parse(slices.Concat(head, rest))
}

// isBare reports whether an object or array has neither items nor comments.
func (d *document) isBare(container *hujson.Value) bool {
	return len(bytes.Trim(d.text[container.StartOffset+1:container.EndOffset-1], whitespace)) == 0
}
