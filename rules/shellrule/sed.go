package shellrule

import "strings"

const (
	sedSpaces = " \t"
	sedDigits = "0123456789"
)

// sedReader reads a script as GNU sed does.
type sedReader struct {
	rest  string
	files []value
}

// readSed returns the files that a script reads and writes. If a command runs a program or cannot be read, unclear starts with it.
func readSed(script string) (files []value, unclear string) {
	r := sedReader{rest: script}
	for r.skip(sedSpaces + "\n;"); r.rest != ""; r.skip(sedSpaces + "\n;") {
		if start := r.rest; !r.command() {
			return r.files, start
		}
	}
	return r.files, ""
}

func (r *sedReader) skip(characters string) { r.rest = strings.TrimLeft(r.rest, characters) }

// take removes a prefix, if it is there.
func (r *sedReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// next removes one byte. It gives a line break at the end.
func (r *sedReader) next() byte {
	if r.rest == "" {
		return '\n'
	}
	c := r.rest[0]
	r.rest = r.rest[1:]
	return c
}

// endsAt reports whether the script ends here, or one of the characters comes next.
func (r *sedReader) endsAt(characters string) bool {
	return r.rest == "" || strings.IndexByte(characters, r.rest[0]) >= 0
}

func (r *sedReader) line() (line string) {
	line, r.rest, _ = strings.Cut(r.rest, "\n")
	return line
}

func (r *sedReader) command() bool {
	if !r.address() || r.take(",") && !r.address() {
		return false
	}
	r.skip(sedSpaces + "!")
	switch c := r.next(); c {
	case '{', '}', '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
	case 'l', 'q', 'Q':
		r.skip(sedSpaces + sedDigits)
	case '#':
		r.line()
	case ':', 'b', 't', 'T':
		r.skip(sedSpaces)
		return r.label()
	case 'a', 'i', 'c':
		r.text()
	case 'r', 'R':
		r.file(roleRead)
	case 'w', 'W':
		r.file(roleWrite)
	case 'y':
		delimiter := r.next()
		hasSource := r.until(delimiter, false)
		return hasSource && r.until(delimiter, false)
	case 's':
		return r.substitution()
	default:
		return false
	}
	return true
}

// label accepts only names at which every sed stops in the same place.
func (r *sedReader) label() bool {
	r.skip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-." + sedDigits)
	return r.endsAt(sedSpaces + "\n;}")
}

func (r *sedReader) address() bool {
	r.skip(sedSpaces)
	switch {
	case r.take("/"):
		if !r.until('/', true) {
			return false
		}
	case r.take(`\`):
		if !r.until(r.next(), true) {
			return false
		}
	default:
		r.skip(sedSpaces + sedDigits + "$~+")
		return true
	}
	r.skip(sedSpaces + "IM")
	return true
}

func (r *sedReader) substitution() bool {
	if delimiter := r.next(); !r.until(delimiter, true) || !r.until(delimiter, false) {
		return false
	}
	if r.skip(sedSpaces + sedDigits + "gpiImM"); r.take("w") {
		r.file(roleWrite)
		return true
	}
	return r.endsAt("\n;}#")
}

// until removes a regular expression or a replacement, with the delimiter that ends it.
func (r *sedReader) until(delimiter byte, isRegexp bool) bool {
	if strings.IndexByte("\n\\[]", delimiter) >= 0 || delimiter > '~' {
		return false
	}
	for {
		switch c := r.next(); {
		case c == '\n':
			return false
		case c == delimiter:
			return true
		case c == '\\':
			r.next()
		case c == '[' && isRegexp && !r.brackets():
			return false
		}
	}
}

// brackets removes the rest of […], in which neither a backslash nor the delimiter is special.
func (r *sedReader) brackets() bool {
	r.take("^")
	r.take("]")
	for {
		switch c := r.next(); {
		case c == '\n':
			return false
		case c == ']':
			return true
		case c == '[' && r.take(":"):
			if r.skip("abcdefghijklmnopqrstuvwxyz"); !r.take(":]") {
				return false
			}
		case c == '[' && (r.take(".") || r.take("=")):
			return false
		}
	}
}

// text removes what a, i or c inserts: up to a line break with no backslash before it.
func (r *sedReader) text() {
	if r.skip(sedSpaces); r.take(`\`) {
		r.next() // a line break, or the text's first character, even if that is a backslash
	}
	for c := r.next(); c != '\n'; c = r.next() {
		if c == '\\' {
			r.next()
		}
	}
}

func (r *sedReader) file(as role) {
	r.skip(sedSpaces)
	r.files = append(r.files, value{plain(r.line()), as})
}
