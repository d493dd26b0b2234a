package request

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/display"
)

func isText(data string) bool { return utf8.ValidString(data) && !strings.Contains(data, "\x00") }

func describeData(data string) string {
	if isText(data) {
		return "text"
	}
	return "binary data"
}

// maxTabs bounds the tabs that are shown as indentation. Any more are marked.
const maxTabs = 100

// addData shows data that has no fields: text line by line, anything else in hex.
// Each line is like the given one.
func (p *page) addData(like display.Line, data string, masked bool) {
	if !isText(data) {
		// Hex is over four times as long, so this much fills the page.
		data = hex.Dump([]byte(data[:min(len(data), max(int(p.room)/4, 1))]))
	}
	if p.form == display.ForPage {
		p.add(like, phrase{}, phrase{text: data, isText: true}, "")
		return
	}
	for text := range strings.Lines(data) {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
		line, tabs := like, min(len(text)-len(strings.TrimLeft(text, "\t")), maxTabs)
		line.Indent += 2 * tabs
		line.Masked = masked && strings.Contains(text, display.Mask)
		if !p.add(line, phrase{text: text[tabs:]}, phrase{}, "") {
			return
		}
	}
}

// textMask does what can be done for text with no known structure: it masks the
// value that follows a redacted field's last name, as in <cvc>123</cvc>,
// cvc=123 or "cvc": "123". The zero textMask masks nothing.
type textMask struct {
	all   bool
	value *regexp.Regexp
}

func newTextMask(r redaction) textMask {
	var names []string
	for _, path := range r {
		for _, s := range slices.Backward(path) {
			if s.kind == oneChild {
				names = append(names, regexp.QuoteMeta(strings.ToValidUTF8(s.name, "")))
				break
			}
		}
	}
	m := textMask{all: r.masks()}
	if len(names) > 0 {
		m.value = regexp.MustCompile(`(?i)((?:^|[^/[:alnum:]]|%5b)(?:` + strings.Join(names, "|") +
			`)(?:\\*["'\]]|%5d)*(?:\s*[:=>]|\r?\n\r?\n)\s*(?:\\*["'])?)[^"'<&;,}\r\n]+`)
	}
	return m
}

func (m textMask) apply(text string) (_ string, masked bool) {
	switch {
	case m.all:
		return display.Mask, true
	case m.value == nil:
		return text, false
	}
	out := m.value.ReplaceAllString(text, "${1}"+display.Mask)
	return out, out != text
}
