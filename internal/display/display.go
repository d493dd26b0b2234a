// Package display holds the forms in which an agent's text is shown to people,
// so that it cannot deceive them or steer their terminal.
package display

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mask stands for a value that people may not see.
const Mask = "[redacted]"

// Layout is a request laid out for a reviewer. It holds all that will be sent
// after the path, except what is masked or cut. Every string in it is plain text, with
// invisible characters marked; it has no HTML, and must be escaped like any text.
type Layout struct {
	Query, Headers, Body []Line
	// Format describes the body, as in "JSON, 1.2 KiB". It is empty if there is none.
	Format string
	// HeadCut says that there was no room for all of the query and headers, and BodyCut of the body.
	HeadCut, BodyCut bool
}

// Line is one line of a Layout.
type Line struct {
	// Field is the concrete field that the line shows, spelled as in a rule's evidence. It
	// is empty for a closing bracket, and in a body whose fields cannot be read.
	Field string
	// Indent is the line's depth of nesting.
	Indent int
	Text   string
	// Value is the part of Text that is a field's value, if that is no list or object.
	Value string
	// Masked marks a line that has Mask in place of a value, and Cut one that has CutMark.
	Masked, Cut bool
}

// Visible marks the characters that a person would not see, or that reorder
// those around them, as in ‹U+202E›. It marks a byte that is not UTF-8 as ‹0xFF›.
func Visible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, invisible) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, "‹0x%02X›", text[0])
		case invisible(r):
			fmt.Fprintf(&out, "‹%U›", r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

func invisible(r rune) bool {
	const blankBraille = 0x2800
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
