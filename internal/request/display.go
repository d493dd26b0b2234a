package request

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"toolgate/internal/display"

	"github.com/dustin/go-humanize"
)

// Layout lays out as much as fits: the query in one headRoom, the headers in
// another, and the body in bodyRoom. Nothing is formatted that is not shown.
func (v *View) Layout(form display.Form, headRoom, bodyRoom display.Room) (d display.Layout) {
	query, headers := v.head(page{room: headRoom, form: form})
	body := page{room: bodyRoom, form: form}
	switch v.body.format {
	case noBody:
	case jsonBody:
		d.Format = "JSON"
		body.addJSON(v)
	case formBody:
		d.Format = "form"
		body.addForm(v, &v.body.form, RootBody)
	case multipartBody:
		d.Format = "multipart form"
		body.addForm(v, &v.body.form, RootBody)
	case opaqueBody:
		d.Format = "unparsed " + describeData(v.body.text)
		text, masked := v.text()
		body.addData(display.Line{}, text, masked)
	}
	if v.HasBody() {
		d.Format += ", " + humanize.IBytes(uint64(len(v.body.text)))
	}
	d.Query, d.Headers, d.Body = query.lines, headers.lines, body.lines
	d.HeadCut, d.BodyCut = query.cut || headers.cut, body.cut
	return d
}

func (v *View) head(empty page) (query, headers page) {
	query, headers = empty, empty
	query.addForm(v, &v.query, RootQuery)
	for h := range v.headers {
		line := display.Line{Field: "header." + display.Visible(shorten(h.name, maxFieldText)), Masked: h.masked}
		if !headers.add(line, phrase{text: h.name, after: ": "}, phrase{text: h.value}, "") {
			break
		}
	}
	return query, headers
}

// page gathers lines until its room is used up.
type page struct {
	lines []display.Line
	room  display.Room
	form  display.Form
	// cut says that anything was left out, and full that all further lines are.
	cut, full bool
}

// phrase is a line's label or value.
type phrase struct {
	text string
	// quote, if set, puts the text in quotes.
	quote func(string) string
	// isText marks a value that a page shows as it is.
	isText bool
	// after is the gateway's own punctuation.
	after string
}

func quoteJSON(text string) string { return string(appendQuoted(nil, text)) }

// add completes a line with its text, and reports false if there is no room for it.
func (p *page) add(line display.Line, label, value phrase, end string) bool {
	if p.full {
		return false
	}
	if !p.room.Row(line.Indent) {
		p.lines, p.cut, p.full = append(p.lines, display.Line{Text: display.RestMark, Cut: true}), true, true
		return false
	}
	line.Text = p.take(label, &line)
	if line.HasValue = value.isText && p.form == display.ForPage; line.HasValue {
		var cut bool
		line.Value, cut = p.room.Keep(value.text)
		line.End, line.Cut = end, line.Cut || cut
	} else {
		line.Text += p.take(value, &line) + end
	}
	p.lines, p.cut = append(p.lines, line), p.cut || line.Cut
	return true
}

func (p *page) take(from phrase, line *display.Line) string {
	if from.quote != nil {
		// What this drops would not have fitted, and would cost six times its size to quote.
		from.text = from.quote(from.text[:min(len(from.text), int(p.room))])
	}
	shown, cut := p.room.Take(from.text)
	line.Cut = line.Cut || cut
	return shown + from.after
}

// maxFieldText bounds Line.Field, which would otherwise repeat a long path on every line.
const maxFieldText = 1000

func (p *page) addJSON(v *View) {
	for l := range v.jsonLines {
		line, label, value := display.Line{Indent: l.indent, Masked: l.masked}, phrase{}, phrase{text: l.value}
		if len(l.field) <= maxFieldText {
			line.Field = string(l.field)
		}
		if l.named {
			label = phrase{text: l.name, quote: quoteJSON, after: ": "}
		}
		if l.isString {
			value.quote, value.isText = quoteJSON, true
		}
		if !p.add(line, label, value, l.end) {
			return
		}
	}
}

// addForm shows each part as name = value.
func (p *page) addForm(v *View, f *form, root Root) {
	names := map[*branch]string{}
	leafNames(names, f.node(), []byte(root))
	for part := range v.parts(f, root) {
		label, value := phrase{text: part.name, after: " = "}, phrase{text: part.value}
		if !plainName.MatchString(shorten(part.name, maxFieldText)) {
			label.quote = strconv.Quote
		}
		isData := !part.redacted && (part.file || !isText(part.value))
		switch {
		case part.bare:
			label.after = ""
		case isData:
			value.text = fmt.Sprintf("(%s, %s)", describeData(part.value), humanize.IBytes(uint64(part.size)))
		case !part.redacted:
			value.quote, value.isText = quoteJSON, true
		}
		if !p.add(display.Line{Field: names[part.leaf], Masked: part.masked && !isData}, label, value, "") {
			return
		}
		below := display.Line{Field: names[part.leaf], Indent: 1}
		for header := range strings.Lines(part.headers) {
			p.add(below, phrase{text: strings.TrimSuffix(header, "\n")}, phrase{}, "")
		}
		if isData {
			p.addData(below, part.value, part.masked)
		}
	}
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
