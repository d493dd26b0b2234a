package sqlrule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"toolgate/config"
)

const (
	maxBytes  = 256 << 10
	maxTokens = 50_000
	spaces    = " \t\n\r\f"
)

var (
	errUnclosed      = errors.New("has a quote or comment that is not closed")
	errControl       = errors.New("has a control character outside a string")
	errTooManyTokens = fmt.Errorf("has more than %d tokens", maxTokens)
)

// emptyExponent matches a number such as 1.e, which MySQL silently drops, together with a sign after it.
// So in 1.e-- f() there is no comment, and f is called.
var emptyExponent = regexp.MustCompile(`^(\d+\.\d*|\.\d+)[eE]($|[^-+\d]|[-+]($|\D))`)

// scanner finds where Postgres or MySQL would see strings, names and comments begin and end.
type scanner struct {
	dialect     config.Dialect
	backslashes bool // a backslash escapes the next character in every string
	tokens      []token
}

// scan splits a text into tokens, and measures the limits on them before a parser runs.
func scan(text string, dialect config.Dialect) ([]token, error) {
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, errors.New("has a NUL or is not UTF-8")
	}
	tokens, err := tokensOf(text, dialect)
	if err != nil {
		return nil, err
	}
	if depth(tokens) > maxDepth {
		return nil, fmt.Errorf("is nested or chained more than %d deep", maxDepth)
	}
	return tokens, nil
}

func tokensOf(text string, dialect config.Dialect) ([]token, error) {
	if dialect == config.SQLite {
		return sqliteTokens(text)
	}
	s := scanner{dialect: dialect, backslashes: dialect == config.MySQL}
	err := s.run(text)
	return s.tokens, err
}

// run leaves the tokens before an error in place.
func (s *scanner) run(text string) error {
	for at := 0; at < len(text); {
		kind, length, err := s.next(text[at:])
		if err != nil {
			return err
		}
		if kind != blank {
			if len(s.tokens) == maxTokens {
				return errTooManyTokens
			}
			s.tokens = append(s.tokens, token{kind, text[at : at+length], at})
		}
		at += length
	}
	return nil
}

func (s *scanner) next(rest string) (tokenKind, int, error) {
	postgres, mysql := s.dialect == config.Postgres, s.dialect == config.MySQL
	switch c := rest[0]; {
	case strings.IndexByte(spaces, c) >= 0:
		return blank, 1, nil
	case c < ' ' || c == 0x7f || strings.HasPrefix(rest, "\ufeff"):
		return blank, 0, errControl
	case mysql && c == '#', strings.HasPrefix(rest, "--") && (!mysql || len(rest) == 2 || rest[2] <= ' '):
		return blank, span(rest, 0, func(c byte) bool { return c != '\n' && (c != '\r' || !postgres) }), nil
	case strings.HasPrefix(rest, "/*"):
		length, err := s.comment(rest)
		return blank, length, err
	case c == '\'' || mysql && c == '"':
		if last := len(s.tokens) - 1; last >= 0 && s.tokens[last].kind == escapeString {
			return blank, 0, errors.New("continues an E'…' string in a second one")
		}
		length, err := quoted(rest, 0, s.backslashes)
		return plainString, length, err
	case postgres && (c == 'e' || c == 'E') && strings.HasPrefix(rest[1:], "'"):
		length, err := quoted(rest, 1, true)
		return escapeString, length, err
	case c == '"' || c == '`' && mysql:
		length, err := quoted(rest, 0, false)
		return quotedName, length, err
	case c == '$' && postgres:
		if tag := span(rest, 1, isAlphanumeric); strings.HasPrefix(rest[tag:], "$") && !isDigit(rest[1]) {
			length, err := through(rest, tag+1, rest[:tag+1])
			return plainString, length, err
		}
		return symbol, 1, nil
	case mysql && (isDigit(c) || c == '.') && emptyExponent.MatchString(rest):
		return blank, 0, errors.New("has a number whose exponent has no digits")
	case isDigit(c):
		return number, span(rest, 0, isAlphanumeric), nil
	case isAlphanumeric(c) || c == '$' && mysql:
		return word, span(rest, 0, func(c byte) bool { return isAlphanumeric(c) || c == '$' }), nil
	default:
		return symbol, 1, nil
	}
}

func (s *scanner) comment(rest string) (int, error) {
	if s.dialect == config.MySQL {
		for _, live := range []string{"/*!", "/*+", "/*M!", "/*T!"} {
			if strings.HasPrefix(rest, live) {
				return 0, errors.New("has a " + live + " comment, which the server may execute")
			}
		}
	}
	open := 1
	for i := 2; i+1 < len(rest); i++ {
		switch pair := rest[i : i+2]; {
		case pair == "*/":
			if i, open = i+1, open-1; open == 0 {
				return i + 1, nil
			}
		case pair == "/*" && s.dialect == config.Postgres: // only there do comments nest
			i, open = i+1, open+1
		}
	}
	return 0, errUnclosed
}

// quoted returns the end of the quotation that opens at rest[start]. A doubled quote stands for itself.
func quoted(rest string, start int, backslashes bool) (int, error) {
	quote := rest[start]
	for i := start + 1; i < len(rest); i++ {
		switch {
		case backslashes && rest[i] == '\\', rest[i] == quote && i+1 < len(rest) && rest[i+1] == quote:
			i++
		case rest[i] == quote:
			return i + 1, nil
		}
	}
	return 0, errUnclosed
}

func through(rest string, start int, closing string) (int, error) {
	at := strings.Index(rest[start:], closing)
	if at < 0 {
		return 0, errUnclosed
	}
	return start + at + len(closing), nil
}

func span(rest string, at int, belongs func(byte) bool) int {
	for at < len(rest) && belongs(rest[at]) {
		at++
	}
	return at
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool {
	return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= utf8.RuneSelf
}
