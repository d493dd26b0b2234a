package request

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/display"

	"github.com/dustin/go-humanize"
)

// Display lays the request out, masking credentials and the redacted fields in
// any letter case, in the query as in the body.
func (in *Input) Display(redact []Field) display.Layout {
	d := display.Layout{
		Query:   formLines(&in.query, RootQuery, redact),
		Headers: headerLines(in, redact),
	}
	doc := &in.body
	if doc.mislabelled {
		// Read as what it is, so that its fields can be masked.
		if actual, err := readJSON([]byte(doc.text), defaultNestingLimit); err == nil {
			doc = &actual
		}
	}

	switch doc.format {
	case noBody:
		return d
	case jsonBody:
		p := printer{field: []byte(RootBody)}
		p.value("", doc.root, "", newRedaction(RootBody, redact))
		d.Format, d.Body = "JSON", p.page.finish()
	case formBody:
		d.Format, d.Body = "form", formLines(&doc.form, RootBody, redact)
	case multipartBody:
		d.Format, d.Body = "multipart form", formLines(&doc.form, RootBody, redact)
	case opaqueBody:
		d.Format, d.Body = "unparsed "+describeData(doc.text), opaqueLines(doc.text, newTextMask(newRedaction(RootBody, redact)))
	}
	d.Format += ", " + humanize.IBytes(uint64(len(doc.text)))
	return d
}

func headerLines(in *Input, redact []Field) []display.Line {
	var lines []display.Line
	header := in.Request.Header
	for _, name := range slices.Sorted(maps.Keys(header)) {
		masked := IsCredential(name) || slices.ContainsFunc(redact, func(f Field) bool {
			return f.root == RootHeader && sameHeader(f.Name(), name)
		})
		for _, value := range header[name] {
			if masked {
				value = display.Mask
			}
			lines = append(lines, display.Line{Field: "header." + display.Visible(name), Text: display.Visible(name + ": " + value), Masked: masked})
		}
	}
	return lines
}

// page gathers lines. Past maxLines it packs them, so that a body of millions
// of tiny values is still shown whole, in memory of the order of its size.
type page struct {
	lines  []display.Line
	packed []byte
	masked bool
}

const (
	maxLines     = 20_000
	packedLength = 4 << 10
)

func (p *page) full() bool { return len(p.lines) >= maxLines }

func (p *page) add(line display.Line) {
	if !p.full() {
		p.lines = append(p.lines, line)
		return
	}
	p.packed = append(append(p.packed, line.Text...), " ↵ "...)
	if p.masked = p.masked || line.Masked; len(p.packed) >= packedLength {
		p.finish()
	}
}

func (p *page) finish() []display.Line {
	if len(p.packed) > 0 {
		p.lines = append(p.lines, display.Line{Text: string(p.packed), Masked: p.masked})
		p.packed, p.masked = p.packed[:0], false
	}
	return p.lines
}

// maxFieldText bounds Line.Field, which would otherwise repeat a long path on every line.
const maxFieldText = 1000

// printer pretty-prints JSON, in the order sent.
type printer struct {
	page   page
	field  []byte
	indent int
}

func (p *printer) add(label, value, end string, masked bool) {
	label = display.Visible(label)
	line := display.Line{Indent: p.indent, Text: label + display.Visible(value) + end, Masked: masked}
	line.Value = line.Text[len(label) : len(line.Text)-len(end)]
	if len(p.field) <= maxFieldText && !p.page.full() {
		line.Field = string(p.field)
	}
	p.page.add(line)
}

func (p *printer) value(label string, n node, comma string, r redaction) {
	switch brackets := bracketsOf(n.kind); {
	case r.masks():
		p.add(label, display.Mask, comma, true)
	case n.kind != List && n.kind != Object:
		p.add(label, string(n.appendJSON(nil)), comma, false)
	case n.empty():
		p.add(label, brackets, comma, false)
	default:
		p.add(label, "", brackets[:1], false)
		p.children(n, r)
		p.page.add(display.Line{Indent: p.indent, Text: brackets[1:] + comma})
	}
}

func (p *printer) children(parent node, r redaction) {
	p.indent++
	field, i, left := p.field, 0, 0
	for range parent.children {
		left++
	}
	for name, child := range parent.children {
		label, comma := "", ","
		if parent.kind == List {
			name = strconv.Itoa(i)
		} else {
			label = string(appendQuoted(nil, name)) + ": "
		}
		if i++; i == left {
			comma = ""
		}
		p.field = appendName(field, shorten(name, maxShown))
		p.value(label, child, comma, r.enter(name))
	}
	p.field = field
	p.indent--
}

// formLines shows each part as name = value, in the order sent.
func formLines(f *form, root Root, redact []Field) []display.Line {
	var lines page
	top, names := newRedaction(root, redact), map[*branch]string{}
	leafNames(names, f.node(), []byte(root))
	mask := newTextMask(top)
	for _, p := range f.parts {
		line := display.Line{Field: names[p.leaf], Text: strconv.Quote(p.name), Masked: top.masksPart(p.name)}
		if plainName.MatchString(p.name) {
			line.Text = p.name
		}
		label := display.Visible(line.Text) + " = "
		var below []display.Line
		for header := range strings.Lines(p.headers) {
			below = append(below, display.Line{Text: display.Visible(strings.TrimSuffix(header, "\n"))})
		}
		// Where servers may find other fields in a value, redacted ones may be among them.
		var hidden textMask
		if p.doubtful {
			hidden = mask
		}
		switch {
		case p.bare:
			line.Masked = false
		case line.Masked:
			line.Text += " = " + display.Mask
		case p.file || !isText(p.value):
			line.Text += fmt.Sprintf(" = (%s, %s)", describeData(p.value), humanize.IBytes(uint64(len(p.value))))
			below = append(below, opaqueLines(p.value, hidden)...)
		default:
			var value string
			value, line.Masked = hidden.apply(p.value)
			line.Text += " = " + string(appendQuoted(nil, value))
		}
		line.Text = display.Visible(line.Text)
		line.Value = line.Text[min(len(label), len(line.Text)):]
		lines.add(line)
		for _, more := range below {
			more.Field, more.Indent = line.Field, 1
			lines.add(more)
		}
	}
	return lines.finish()
}

// plainName matches a name that cannot be mistaken for a name and a value.
var plainName = regexp.MustCompile(`^[\w.\-\[\]]+$`)

// leafNames records the concrete field of each branch that has a value.
func leafNames(names map[*branch]string, parent node, field []byte) {
	if parent.branch == nil || len(field) > maxFieldText {
		return
	}
	if parent.branch.values > 0 {
		names[parent.branch] = string(field)
	}
	for i, child := range parent.branch.children {
		name := shorten(child.name, maxShown)
		if parent.kind == List {
			name = strconv.Itoa(i)
		}
		leafNames(names, child.node(), appendName(field, name))
	}
}
