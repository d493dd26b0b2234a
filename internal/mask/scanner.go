package mask

import (
	"bytes"
	"encoding/hex"
	"html"
	"io"
)

// This file finds secrets in any bytes, in one pass, whichever of their characters are escaped.

const (
	// maxSecret bounds how far a pattern's rest is followed, and so what a stream holds back.
	maxSecret = 16 << 10
	// keyReach is how far the next line of a private key may be from the last. Each may be in an event of its own.
	keyReach = 1 << 10
	// leastKeyLine is the shortest base64 that is taken for such a line where it does not stand alone.
	leastKeyLine = 20
)

// pattern is a fixed start, and then a run of characters.
type pattern struct {
	start string
	// rest is nil if the start is all. Most is 0 for any length.
	rest        *charset
	least, most int
	// insideWords lets it follow a letter or a digit.
	insideWords bool
	role        role
}

// role is what a pattern means for the text that follows it.
type role uint8

const (
	keyStart role = iota + 1
	keyLine
	keyEnd
)

var keyLinePattern = pattern{rest: base64Chars, least: 1, role: keyLine}

// patternSet has patterns by their first byte.
type patternSet [256][]pattern

func newPatternSet(patterns []pattern) *patternSet {
	var set patternSet
	for _, p := range patterns {
		set[p.start[0]] = append(set[p.start[0]], p)
	}
	return &set
}

// undecided is the length of a match, or of a character, that depends on bytes which are still to come.
const undecided = -1

// scanner keeps what one part of a stream means for the next.
type scanner struct {
	patterns *patternSet
	// previous is the last character to have begun, and escapeLeft how many of its bytes are still to come.
	previous   byte
	escapeLeft int
	// keyLeft is how many more bytes may be lines of a private key.
	keyLeft int
}

// scan writes data with its secrets masked, and returns how much it has used.
// Unless data is the last, the rest must be given again, with more after it.
func (s *scanner) scan(to io.Writer, data []byte, last bool) (used int) {
	written := 0
	for used < len(data) {
		c, width := data[used], 1
		if startsEscape[c] {
			c, width = nextChar(data[used:], last)
		}
		length := 0
		if width != undecided && (s.patterns[c] != nil || s.keyLeft > 0) {
			length = s.match(data[used:], c, last)
		}
		if width == undecided || length == undecided {
			break
		}
		if length > 0 {
			_, _ = to.Write(data[written:used]) // it is a buffer
			_, _ = io.WriteString(to, Placeholder)
			used += length
			written, s.previous, s.escapeLeft = used, 0, 0
			continue
		}
		// A secret is looked for inside an escape too, since "%" or "\" may have been meant as it stands.
		if s.escapeLeft == 0 {
			s.previous, s.escapeLeft = c, width
		}
		used, s.escapeLeft, s.keyLeft = used+1, s.escapeLeft-1, max(s.keyLeft-1, 0)
	}
	_, _ = to.Write(data[written:used])
	return used
}

// match returns the length of the longest secret at the start of data, whose first character is c.
func (s *scanner) match(data []byte, c byte, last bool) (longest int) {
	inWord := wordChars[s.previous]
	var found role
	for i := range s.patterns[c] {
		p := &s.patterns[c][i]
		if inWord && !p.insideWords {
			continue
		}
		if length := p.match(data, last); length == undecided {
			return undecided
		} else if length > longest {
			longest, found = length, p.role
		}
	}
	if longest == 0 && s.keyLeft > 0 && !inWord {
		longest, found = s.matchKeyLine(data, last), keyLine
	}
	switch {
	case longest <= 0:
	case found == keyEnd, found == keyStart && endsKey(data[:longest]):
		s.keyLeft = 0
	case found == keyStart, found == keyLine:
		s.keyLeft = keyReach
	}
	return longest
}

func (s *scanner) matchKeyLine(data []byte, last bool) int {
	length := keyLinePattern.match(data, last)
	standsAlone := length > 0 && s.previous == '\n' && (length == len(data) || data[length] == '\r' || data[length] == '\n')
	if length == undecided || length >= leastKeyLine || standsAlone {
		return length
	}
	return 0
}

// endsKey reports whether text ends with the last line of a private key.
func endsKey(text []byte) bool {
	const longestLine = len("-----END ENCRYPTED PRIVATE KEY-----")
	return bytes.HasSuffix(text, []byte("-----")) && bytes.Contains(text[max(len(text)-longestLine, 0):], []byte("-----END "))
}

// match returns how many bytes at the start of data fit the pattern. It never goes past the end of a line.
func (p *pattern) match(data []byte, last bool) (length int) {
	for i := range len(p.start) {
		c, width := nextChar(data[length:], last)
		if width == undecided {
			return undecided
		} else if width == 0 || c != p.start[i] {
			return 0
		}
		length += width
	}
	count := 0
	for ; p.rest != nil && length < maxSecret && (p.most == 0 || count <= p.most); count++ {
		c, width := nextChar(data[length:], last)
		if width == undecided {
			return undecided
		} else if width == 0 || !p.rest[c] || data[length] == '\r' || data[length] == '\n' {
			break
		}
		if length += width; p.role == keyStart && c == '-' && endsKey(data[:length]) {
			break
		}
	}
	if count < p.least || p.most > 0 && count > p.most {
		return 0
	}
	return length
}

var startsEscape = charsetOf(`\%&`)

// nextChar reads one character as JSON, a URL or HTML may spell it. Its width is 0 at the end of the last data.
func nextChar(data []byte, last bool) (c byte, width int) {
	switch {
	case len(data) == 0 && last:
		return 0, 0
	case len(data) == 0:
		return 0, undecided
	case data[0] == '\\':
		c, width = backslashed(data)
	case data[0] == '%':
		c, width = hexadecimal(data, 1, 2)
	case data[0] == '&':
		c, width = entity(data)
	}
	if width == 0 || width == undecided && last {
		return data[0], 1
	}
	return c, width
}

// backslashed takes several backslashes for one, since they double each time that JSON is quoted.
func backslashed(data []byte) (c byte, width int) {
	const most = 1 << maxQuoting
	for width < min(len(data), most) && data[width] == '\\' {
		width++
	}
	if width == len(data) {
		return 0, undecided
	}
	if i := bytes.IndexByte([]byte(`"/nrt`), data[width]); i >= 0 {
		return "\"/\n\r\t"[i], width + 1
	}
	if data[width] == 'u' {
		if c, whole := hexadecimal(data, width+1, 4); whole != 0 {
			return c, whole
		}
	}
	return '\\', width
}

var hexChars = charsetOf("0123456789abcdefABCDEF")

// hexadecimal reads the byte that some digits spell, from an offset. The width is 0 if they spell none.
func hexadecimal(data []byte, from, digits int) (c byte, width int) {
	for width = from; width < from+digits; width++ {
		if width == len(data) {
			return 0, undecided
		} else if !hexChars[data[width]] {
			return 0, 0
		}
	}
	var value [2]byte
	_, _ = hex.Decode(value[2-digits/2:], data[from:width]) // they have been checked
	if value[0] != 0 {
		return 0, 0
	}
	return value[1], width
}

func entity(data []byte) (c byte, width int) {
	for width = 1; width < len("&equals;"); width++ {
		switch {
		case width == len(data):
			return 0, undecided
		case data[width] == ';':
			if text := html.UnescapeString(string(data[:width+1])); len(text) == 1 {
				return text[0], width + 1
			}
			return 0, 0
		case !wordChars[data[width]] && data[width] != '#':
			return 0, 0
		}
	}
	return 0, 0
}

// unescaped returns text as the scanner reads it.
func unescaped(text string) string {
	var plain []byte
	for data := []byte(text); len(data) > 0; {
		c, width := nextChar(data, true)
		plain, data = append(plain, c), data[width:]
	}
	return string(plain)
}
