package shellrule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// The parser recurses without a limit of its own. These two keep its stack small.
	maxBytes       = 32 << 10
	maxParentheses = 1000

	maxHeredocs = 32
)

// parse returns nil for a text that it has objected to.
func (s *script) parse() *syntax.File {
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	switch {
	case len(s.text) > maxBytes:
		s.distrust(fmt.Sprintf("is longer than %d bytes", maxBytes))
	case strings.Count(s.text, "(") > maxParentheses:
		s.distrust(fmt.Sprintf("has more than %d parentheses", maxParentheses))
	case !utf8.ValidString(s.text) || strings.ContainsFunc(s.text, control):
		// The parser takes a carriage return for a space; shells take it for a letter.
		s.distrust("has a carriage return or another control character")
	default:
		file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(s.text), "")
		if err != nil {
			s.refuseSyntax(err)
			return nil
		}
		if len(file.Stmts) == 0 && !s.judgesPaths {
			s.distrust("is empty")
		}
		return file
	}
	return nil
}

// readLater finds the syntax that Bash reads only when it comes to run it, or reads more leniently than the parser.
var readLater = regexp.MustCompile("`|" + `\$[{[]|<<|\(\(|\[\[|\w\[|!|\\\n|\b(let|export|declare|local|readonly|typeset|nameref|coproc|time)\b`)

func (s *script) refuseSyntax(err error) {
	reason := "is not Bash"
	bad, isSyntax := errors.AsType[syntax.ParseError](err)
	if isSyntax { // the parser's own message may quote a value
		reason = fmt.Sprintf("has a syntax error at line %d, column %d", bad.Pos.Line(), bad.Pos.Col())
	}
	if !isSyntax || s.outer != nil || readLater.MatchString(s.text) {
		s.distrust(reason)
	} else {
		s.object(codeInvalid, "The command "+reason+".")
	}
}

// distrust is for a text that Bash may accept, and read in another way than the parser. The reason completes "The command …".
func (s *script) distrust(reason string) {
	code := codeInvalid
	if s.judgesPaths {
		code = codeUnclear
	}
	s.object(code, "The command "+reason+".")
}

// continuations returns the offsets of the backslashes that end lines in a text, which starts at an offset of its own.
func continuations(text string, start int) (offsets []int) {
	for line := range strings.Lines(text) {
		if start += len(line); strings.HasSuffix(line, "\\\n") {
			offsets = append(offsets, start-len("\\\n"))
		}
	}
	return offsets
}

// continuesWord reports whether a backslash joins two lines into one word. The parser can miss syntax that is made so.
func (s *script) continuesWord() bool {
	return slices.ContainsFunc(continuations(s.text, 0), func(at int) bool {
		return !s.harmless[at] && (at == 0 || s.text[at-1] != ' ' && s.text[at-1] != '\t')
	})
}

// noteContinuations says whether those in a node are harmless, unless a node around it has said so.
func (s *script) noteContinuations(n syntax.Node, harmless bool) {
	for _, at := range continuations(s.source(n), int(n.Pos().Offset())) {
		if _, noted := s.harmless[at]; !noted {
			s.harmless[at] = harmless
		}
	}
}

func (s *script) source(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(s.text))
	return s.text[min(int(n.Pos().Offset()), end):end]
}

func (s *script) noteHeredoc(r *syntax.Redirect) {
	delimiter := readArgument(r.Word)
	if delimiter.certainty != exact || delimiter.text == "" || len(r.Word.Parts) != 1 || strings.ContainsAny(delimiter.text, `\$`) {
		s.distrust("has a here-document whose delimiter is not a plain word")
		return
	}
	s.heredocs[delimiter.text]++
	if quoted := r.Word.Lit() == ""; r.Hdoc != nil {
		s.noteContinuations(r.Hdoc, quoted)
	}
}

// checkText looks for what shells read differently, once the walk has found the quotes and here-documents.
func (s *script) checkText() {
	switch s.node = nil; {
	case s.continuesWord():
		s.distrust("continues a line in the middle of a word; put a space before the backslash")
	case len(s.heredocs) > maxHeredocs:
		s.distrust(fmt.Sprintf("has more than %d here-document delimiters", maxHeredocs))
	case s.endsHeredocEarly():
		s.distrust("has a line inside a here-document that starts with its delimiter")
	}
}

// endsHeredocEarly reports whether more lines start with a delimiter than there are here-documents
// to end. Shells may stop at such a line, and run what the parser took for text.
func (s *script) endsHeredocEarly() bool {
	for delimiter, uses := range s.heredocs {
		for line := range strings.Lines(s.text) {
			rest, starts := strings.CutPrefix(strings.TrimLeft(line, "\t"), delimiter)
			if starts && (rest == "" || rest == "\n" || strings.ContainsAny(rest, ")`")) {
				uses--
			}
		}
		if uses < 0 {
			return true
		}
	}
	return false
}
