package display

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible marks the characters that could deceive a person, as in ‹U+202E›: those that they would
// not see, or that reorder or break the line. It marks a byte that is not UTF-8 as ‹0xFF›.
func Visible(text string) string { return mark(text, oneLine) }

// VisibleLines is Visible for text that is shown with its line breaks and tabs, which it leaves as they are.
func VisibleLines(text string) string { return mark(text, manyLines) }

var lineBreaks = strings.NewReplacer("\r\n", " ↵ ", "\n", " ↵ ", "\t", " ")

// Flatten fits text into a row of a list, with an arrow for each line break.
func Flatten(text string) string { return lineBreaks.Replace(text) }

// setting is where text is shown.
type setting bool

const oneLine, manyLines setting = false, true

func mark(text string, in setting) string {
	var out strings.Builder
	copied := 0
	for at, c := range characters(text, in) {
		if !c.deceives {
			continue
		}
		out.WriteString(text[copied:at])
		if copied = at + c.size; c.size == 1 && c.rune == utf8.RuneError {
			fmt.Fprintf(&out, "‹0x%02X›", text[at])
		} else {
			fmt.Fprintf(&out, "‹%U›", c.rune)
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

type character struct {
	rune
	size     int
	deceives bool
}

// characters yields each character of a text, after its offset.
func characters(text string, in setting) iter.Seq2[int, character] {
	return func(yield func(int, character) bool) {
		var before, twoBefore rune
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRuneInString(text[at:])
			if r == blackFlag {
				size = max(size, len(regionFlag.FindString(text[at:])))
			}
			c := character{r, size, r == utf8.RuneError && size == 1}
			if invisible(r) {
				after, _ := utf8.DecodeRuneInString(text[at+size:])
				c.deceives = !belongs(twoBefore, before, r, after) && (in == oneLine || !laysOut(r, after))
			}
			if !yield(at, c) {
				return
			}
			twoBefore, before, at = before, r, at+size
		}
	}
}

const blackFlag = '🏴'

// regionFlag is that of England, Scotland or Wales. Each is spelled in tag characters, which could hide any other text.
var regionFlag = regexp.MustCompile("^🏴" + asTags("gb") + "(" + asTags("eng") + "|" + asTags("sct") + "|" + asTags("wls") + ")" + asTags("\x7f"))

func asTags(ascii string) string { return strings.Map(func(r rune) rune { return r + 0xe0000 }, ascii) }

// isEmoji goes by the blocks that are kept for them, since new ones come every year.
func isEmoji(r rune) bool { return r >= 0x1f900 && r <= 0x1faff }

func invisible(r rune) bool {
	const blankBraille, blankNote = 0x2800, 0x1d159
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) && !isEmoji(r) || r == blankBraille || r == blankNote ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func laysOut(r, after rune) bool { return r == '\n' || r == '\t' || r == '\r' && after == '\n' }

const (
	nonJoiner, joiner     = 0x200c, 0x200d
	textStyle, emojiStyle = 0xfe0e, 0xfe0f
	keycap                = 0x20e3
)

// belongs reports whether an invisible character stands where ordinary writing needs it, and so shows in
// the shape of its neighbours. Nowhere is that inside a Latin word or a number, or in a run of such characters.
func belongs(twoBefore, before, r, after rune) bool {
	switch {
	case r == textStyle || r == emojiStyle:
		return pictorial(before) || after == keycap
	case r == joiner && pictorial(after):
		return pictorial(before) || before == emojiStyle && pictorial(twoBefore)
	case r == joiner || r == nonJoiner:
		return joins(before) && joins(after)
	case unicode.Is(unicode.Zs, r): // as in "5 €", or between Japanese words
		return isForeign(before) || isForeign(after)
	}
	return false
}

// isForeign reports whether a character is visible, and is not ASCII.
func isForeign(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError && !invisible(r) }

func pictorial(r rune) bool {
	return isForeign(r) && (isEmoji(r) || unicode.In(r, unicode.So, unicode.Sk, unicode.Sm) || strings.ContainsRune("‼⁉ℹ〰〽", r))
}

// joins reports whether a character is of a script whose spelling uses joiners.
func joins(r rune) bool {
	return isForeign(r) && unicode.In(r, unicode.Arabic, unicode.Bengali, unicode.Devanagari, unicode.Gujarati,
		unicode.Gurmukhi, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Tamil, unicode.Telugu)
}
