package display

import (
	"strings"
	"testing"
)

func TestOnlyWhatCouldDeceiveIsMarked(t *testing.T) {
	for _, ordinary := range []string{
		"❤️ ☺︎ 1️⃣ ‼️", "👩‍💻 👨‍👩‍👧 🏳️‍🌈 👍🏽 🧑🏿‍🚀", "5\u00a0€, «\u202foui\u202f»", "こんにちは\u3000世界", "می\u200cخواهم", "é e\u0301",
		"\U0001fae9", "🏴\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	} {
		if got := Visible(ordinary); got != ordinary {
			t.Errorf("%q is marked as %s", ordinary, got)
		}
	}
	for text, want := range map[string]string{
		"pay\u200dpal": "pay‹U+200D›pal", "1\u200c000": "1‹U+200C›000", "a\ufe0f": "a‹U+FE0F›", "❤\ufe0f\ufe0f": "❤\ufe0f‹U+FE0F›", "❤\ufe01": "❤‹U+FE01›",
		"👩\u200d\u200d💻": "👩‹U+200D›‹U+200D›💻", "rm\u00a0-rf": "rm‹U+00A0›-rf", "\u202egnp": "‹U+202E›gnp", "🏴\U000e0041": "🏴‹U+E0041›",
		"a\rb": "a‹U+000D›b", "\x1b[2J": "‹U+001B›[2J", "\xff\ufffd": "‹0xFF›\ufffd", "a\u2028b": "a‹U+2028›b",
	} {
		if one, many := Visible(text), VisibleLines(text); one != want || many != want {
			t.Errorf("%q is marked as %q and %q, want %q", text, one, many, want)
		}
	}
}

func TestLineBreaksAreMarkedOnlyWhereTextHasOneLine(t *testing.T) {
	const text = "a\r\n\tb\n"
	if one, many, flat := Visible(text), VisibleLines(text), Flatten(text); one != "a‹U+000D›‹U+000A›‹U+0009›b‹U+000A›" || many != text || strings.ContainsAny(flat, "\r\n\t") {
		t.Errorf("got %q, %q and %q", one, many, flat)
	}
}
