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

// opaqueLines shows data that has no fields: text line by line, anything else in hex.
func opaqueLines(data string, mask textMask) []display.Line {
	data, masked := mask.apply(data)
	if !isText(data) {
		data = hex.Dump([]byte(data))
	}
	var lines page
	for line := range strings.Lines(data) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		indented := strings.TrimLeft(line, "\t")
		lines.add(display.Line{
			Text:   strings.Repeat("    ", len(line)-len(indented)) + display.Visible(indented),
			Masked: masked && strings.Contains(line, display.Mask),
		})
	}
	return lines.finish()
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
			`)(?:["'\]]|%5d)*(?:\s*[:=>]|\r?\n\r?\n)\s*["']?)[^"'<&;,}\r\n]+`)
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
