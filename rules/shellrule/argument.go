package shellrule

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// certainty is how much of a word its text settles, from most to least.
type certainty uint8

const (
	exact    certainty = iota
	inHome             // starts with ~
	anchored           // a glob with a literal start, which all its matches share
	computed           // any other glob, braces, a variable or a substitution
)

// argument is a word of a command, the program's name included. Where literal asks whether a word can
// be matched with an allow entry, this also reads escapes, and tells the kinds of expansion apart.
type argument struct {
	// text has no quotes, and lacks what is computed.
	text      string
	certainty certainty
	from, to  int
}

func (a argument) isOption() bool { return strings.HasPrefix(a.text, "-") }

var doubleQuoteEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`", "\\\n", "")

func readArgument(word *syntax.Word) argument {
	a := argument{from: int(word.Pos().Offset()), to: int(word.End().Offset())}
	var text strings.Builder
	unquotedAt := map[byte]int{} // where in text each special character first is
	for _, part := range word.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(p.Value); i++ {
				c := p.Value[i]
				if c == '\\' && i+1 < len(p.Value) {
					i++
				} else if _, seen := unquotedAt[c]; !seen && strings.IndexByte("*?[{~", c) >= 0 {
					unquotedAt[c] = text.Len()
				}
				text.WriteByte(p.Value[i])
			}
		case *syntax.SglQuoted:
			if text.WriteString(p.Value); p.Dollar {
				a.certainty = computed
			}
		case *syntax.DblQuoted:
			inner := (&syntax.Word{Parts: p.Parts}).Lit()
			if text.WriteString(doubleQuoteEscapes.Replace(inner)); p.Dollar || inner == "" && len(p.Parts) > 0 {
				a.certainty = computed
			}
		default:
			a.certainty = computed
		}
	}
	a.text = text.String()
	for special, at := range unquotedAt {
		a.certainty = max(a.certainty, certaintyOf(special, at == 0, a.text[at:]))
	}
	if _, home := unquotedAt['~']; home && a.certainty == anchored && a.text[0] == '~' {
		a.certainty = computed // its start is not literal
	}
	return a
}

// certaintyOf is for an unquoted special character, with which rest starts.
func certaintyOf(special byte, startsWord bool, rest string) certainty {
	switch {
	case special == '~' && startsWord:
		return inHome
	case special == '{' && (strings.Contains(rest, ",") || strings.Contains(rest, "..")):
		return computed
	case special == '~', special == '{', special == '[' && !strings.Contains(rest, "]"):
		return exact
	case startsWord:
		return computed
	}
	return anchored
}
