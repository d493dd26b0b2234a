// Package shellrule judges a shell script by every command it could run.
package shellrule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/rules/finding"
)

const (
	codeNotAllowed = "SHELL_NOT_ALLOWED"
	codeInvalid    = "SHELL_INVALID"

	// The parser recurses without a limit of its own. These two keep its stack small.
	maxBytes       = 32 << 10
	maxParentheses = 1000

	maxHeredocs = 32
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeNotAllowed: config.High, codeInvalid: config.Deny,
}}

type checker struct {
	finding.Catalog
	allow [][]string // the words a command may start with
}

// New returns the checker for a shell rule.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog}
	for _, entry := range rule.Allow {
		var words []string
		for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(entry)) {
			text, fixed := "", false
			if err == nil {
				text, fixed = literal(word)
			}
			if !fixed {
				words = nil
				break
			}
			words = append(words, text)
		}
		if words == nil {
			return nil, fmt.Errorf(`allow entry %q is not plain words; write a command's first words, such as "git status", which allows any arguments after them`, entry)
		}
		c.allow = append(c.allow, words)
	}
	return c, nil
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	file, err := parse(text)
	if err != nil {
		return c.Refuse("The command %v.", err)
	}
	switch s := c.walk(text, file); {
	case s.invalid != "":
		return c.Refuse("The command %s.", s.invalid)
	case s.endsHeredocEarly():
		return c.Refuse("The command has a line inside a here-document that starts with its delimiter.")
	case s.objection != "":
		return []finding.Finding{c.Finding(codeNotAllowed, s.objection)}
	}
	return nil
}

func (c *checker) walk(text string, file *syntax.File) *script {
	s := &script{text: text, allow: c.allow, heredocs: map[string]int{}}
	syntax.Walk(file, s.visit)
	return s
}

// Locate points at each command, redirection or other piece of syntax that is not allowed.
func (c *checker) Locate(text string, codes []string) (parts []display.Span) {
	if file, err := parse(text); err == nil && slices.Contains(codes, codeNotAllowed) {
		for _, node := range c.walk(text, file).objected {
			parts = append(parts, display.Span{From: int(node.Pos().Offset()), To: int(node.End().Offset())})
		}
	}
	return parts
}

// parse's errors complete "The command …".
func parse(text string) (*syntax.File, error) {
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	case strings.Count(text, "(") > maxParentheses:
		return nil, fmt.Errorf("has more than %d parentheses", maxParentheses)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, control):
		// The parser takes a carriage return for a space; shells take it for a letter.
		return nil, errors.New("has a carriage return or another control character")
	case strings.Count(text, "\\\n") != strings.Count(text, " \\\n")+strings.Count(text, "\t\\\n"):
		return nil, errors.New("continues a line in the middle of a word; put a space before the backslash")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		// The parser's own message may quote a value.
		if bad, ok := errors.AsType[syntax.ParseError](err); ok {
			return nil, fmt.Errorf("has a syntax error at line %d, column %d", bad.Pos.Line(), bad.Pos.Col())
		}
		return nil, errors.New("is not Bash")
	}
	if len(file.Stmts) == 0 {
		return nil, errors.New("is empty")
	}
	return file, nil
}
