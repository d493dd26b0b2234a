package web

import (
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/console"
	"toolgate/internal/display"
)

// This file is the one way in which other people's text reaches a page. Each function
// escapes it, makes what could deceive stand out, and keeps it from reordering what is around it.

var (
	marks = regexp.MustCompile(`‹(U\+|0x)[0-9A-F]+›|‹\d+ blank lines›|` + display.CutMark + "|" + display.RestMark)
	// blankLines would push what follows them out of sight.
	blankLines = regexp.MustCompile(`\n(?:[ \t]*\n){10,}`)
)

// escape is for a piece of a text.
func escape(text string) string {
	text = strings.ReplaceAll(display.VisibleLines(text), "\r\n", "\n")
	text = blankLines.ReplaceAllStringFunc(text, func(run string) string { return fmt.Sprintf("\n‹%d blank lines›\n", strings.Count(run, "\n")-1) })
	return marks.ReplaceAllString(template.HTMLEscapeString(text), `<span class="odd">$0</span>`)
}

// markedText keeps the text's lines.
func markedText(text string) template.HTML { return highlighted(text, nil) }

// briefRoom is ample for an ordinary summary or value, of which a page may have hundreds.
const briefRoom display.Room = 2 << 10

// briefText is markedText on one line, and cut short if it is long.
func briefText(text string) template.HTML {
	return markedText(display.Clip(display.Flatten(text), briefRoom))
}

// highlighted is markedText with some parts picked out. They may overlap, and reach past its end.
func highlighted(text string, parts []display.Span) template.HTML {
	var out strings.Builder
	parts = slices.SortedFunc(slices.Values(parts), func(a, b display.Span) int { return a.From - b.From })
	at, end := 0, len(strings.TrimSuffix(text, display.CutMark))
	for _, part := range parts {
		if from, to := max(part.From, at), min(part.To, end); from < to {
			fmt.Fprintf(&out, "%s<mark>%s</mark>", escape(text[at:from]), escape(text[from:to]))
			at = to
		}
	}
	return template.HTML("<bdi>" + out.String() + escape(text[at:]) + "</bdi>")
}

// inlineLength is the most bytes of a string that is shown in quotes on its field's line.
const inlineLength = 60

// isBlock reports whether a line's value is laid out as a text of its own. One with a
// quote in it is, or it could pass for the end of one field and the start of another.
func isBlock(line console.Line) bool {
	return line.HasValue && (len(line.Value) > inlineLength || strings.ContainsAny(line.Value, "\n\t\"") || line.Text == "" && line.Field == "body")
}

func lineCount(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

// valueText is a line's value, with the parts that a rule matched picked out.
func valueText(line console.Line) template.HTML { return highlighted(line.Value, line.Parts) }

// textListing lists one text, such as an error's.
func textListing(text string) console.Listing {
	return console.NewListing([]display.Line{{Field: "body", HasValue: true, Value: text}})
}
