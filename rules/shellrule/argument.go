package shellrule

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/filerule"
)

// certainty is how much of a word its text settles, from most to least.
type certainty uint8

const (
	exact      certainty = iota
	inHome               // starts with ~
	anchored             // a glob with a literal start, which all its matches share
	unanchored           // any other glob
	computed             // braces, a variable or a substitution
)

// argument is a word of a command, the program's name included.
type argument struct {
	// text has no quotes. That of a computed word is only its literal start.
	text      string
	certainty certainty
	// home says that it starts with an unquoted ~, and splits that a computed word may become several.
	home, splits bool
	// word is nil for one that no script has as it is, such as the value in --option=value.
	word *syntax.Word
	// found is set for a word that find or xargs fills in.
	found *searchResults
}

// searchResults stands for whatever find finds.
type searchResults struct {
	below []filerule.Path
	// cut says that the names may be cut at spaces or line breaks, so that a command may only read them.
	cut bool
}

func plain(text string) argument { return argument{text: text} }

func (a argument) isOption() bool { return strings.HasPrefix(a.text, "-") }

func (a argument) isGlob() bool { return a.certainty == anchored || a.certainty == unanchored }

// mayHideOption reports whether what is computed in the word may turn out to be an option.
func (a argument) mayHideOption() bool {
	endsName := a.text != "" && (!a.isOption() || strings.HasPrefix(a.text, "--") && strings.Contains(a.text, "="))
	return a.certainty == computed && a.found == nil && !a.isPipe() && (a.splits || !endsName)
}

// isPipe reports whether the word is <(…) or >(…).
func (a argument) isPipe() bool {
	if a.word == nil || len(a.word.Parts) != 1 {
		return false
	}
	_, is := a.word.Parts[0].(*syntax.ProcSubst)
	return is
}

func (a argument) from() int { return int(a.word.Pos().Offset()) }
func (a argument) to() int   { return int(a.word.End().Offset()) }

const specials = "*?[{~"

var doubleQuoteEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`", "\\\n", "")

func readArguments(words []*syntax.Word) []argument {
	args := make([]argument, len(words))
	for i, word := range words {
		args[i] = readArgument(word)
	}
	return args
}

func readArgument(word *syntax.Word) argument {
	a := argument{word: word}
	var text strings.Builder
	write := func(part string) {
		if a.certainty != computed {
			text.WriteString(part)
		}
	}
	var unquotedAt [len(specials)]int // one past where in text each special character first is
	for _, part := range word.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text.Grow(len(p.Value))
			for i := 0; i < len(p.Value); i++ {
				if p.Value[i] == '\\' && i+1 < len(p.Value) {
					i++
				} else if special := strings.IndexByte(specials, p.Value[i]); special >= 0 && a.certainty == computed {
					a.splits = true
				} else if special >= 0 && unquotedAt[special] == 0 {
					unquotedAt[special] = text.Len() + 1
				}
				write(p.Value[i : i+1])
			}
		case *syntax.SglQuoted:
			if p.Dollar {
				a.certainty = computed
			}
			write(p.Value)
		case *syntax.DblQuoted:
			if p.Dollar {
				a.certainty = computed
			}
			for _, inner := range p.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					write(doubleQuoteEscapes.Replace(lit.Value))
				} else {
					variable, ok := inner.(*syntax.ParamExp)
					a.certainty, a.splits = computed, a.splits || ok && variable.Param != nil && variable.Param.Value == "@"
				}
			}
		default:
			variable, ok := part.(*syntax.ParamExp)
			isStatus := ok && variable.Short && variable.Param.Value == "?" // one number
			a.certainty, a.splits = computed, a.splits || !isStatus
		}
	}
	a.text = text.String()
	for special, at := range unquotedAt {
		if at > 0 {
			a.addSpecial(specials[special], at == 1, a.text[at-1:])
		}
	}
	if a.home && a.certainty == anchored {
		a.certainty = unanchored
	}
	return a
}

// addSpecial is for an unquoted special character, with which rest starts.
func (a *argument) addSpecial(special byte, startsWord bool, rest string) {
	switch {
	case special == '~':
		if a.home = startsWord; a.home {
			a.certainty = max(a.certainty, inHome)
		}
	case a.certainty == computed, special == '{' && (strings.Contains(rest, ",") || strings.Contains(rest, "..")):
		a.certainty, a.splits = computed, true
	case special == '{', special == '[' && !strings.Contains(rest, "]"):
	case startsWord:
		a.certainty = unanchored
	default:
		a.certainty = max(a.certainty, anchored)
	}
}

// withBracesExpanded turns a/{b,c} into two words. A word that is long, or that would make many, stays computed.
func withBracesExpanded(args []argument) []argument {
	expanded := make([]argument, 0, len(args))
	for _, arg := range args {
		if words := braceWords(arg); words != nil {
			expanded = append(expanded, readArguments(words)...)
		} else {
			expanded = append(expanded, arg)
		}
	}
	return expanded
}

func braceWords(arg argument) (words []*syntax.Word) {
	const maxLength, maxWords = 256, 16
	if arg.certainty != computed || arg.word == nil {
		return nil
	}
	// Sequences, escapes and empty choices each have rules of their own, which are not worth following.
	text, word := arg.word.Lit(), *arg.word
	if text == "" || len(text) > maxLength || strings.Contains(text, "..") || strings.ContainsAny(text, `\~`) || !syntax.SplitBraces(&word) {
		return nil
	}
	for one, err := range expand.BracesSeq(nil, &word) {
		if err != nil || len(words) == maxWords || one.Lit() == "" {
			return nil
		}
		words = append(words, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: one.Lit()}}})
	}
	return words
}

func exactStart(args []argument) (words []string) {
	for _, arg := range args {
		if arg.certainty != exact {
			break
		}
		words = append(words, arg.text)
	}
	return words
}
