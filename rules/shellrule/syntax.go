package shellrule

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/finding"
)

// checkSyntax passes only the syntax it knows to be harmless. It reports whether to look at the node's parts.
func (s *script) checkSyntax(node syntax.Node) bool {
	s.node = node
	switch n := node.(type) {
	case nil, *syntax.File, *syntax.CallExpr, *syntax.Redirect, *syntax.Subshell, *syntax.Block, *syntax.IfClause,
		*syntax.WhileClause, *syntax.CaseClause, *syntax.CaseItem, *syntax.TimeClause, *syntax.ProcSubst,
		*syntax.Word, *syntax.Lit, *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.ParenArithm:
	case *syntax.Assign:
		if n.Index != nil || n.Array != nil {
			s.object(codeNotAllowed, "The command sets an array, which can run code.")
		}
	case *syntax.DeclClause:
		s.declaration(n)
	case *syntax.FuncDecl:
		s.object(codeNotAllowed, "The command defines a function.")
	case *syntax.ForClause:
		if n.Select {
			s.object(codeNotAllowed, "The command sets a variable with select.")
		}
	case *syntax.WordIter:
		if !scratchVariable(n.Name.Value) {
			s.object(codeNotAllowed, "The loop sets "+finding.Quote(n.Name.Value)+"; use a short lower-case name.")
		}
	case *syntax.ParamExp:
		if !plainExpansion(n) {
			s.object(codeNotAllowed, "The expansion "+s.quote(n)+" can assign or run code.")
		}
	case *syntax.ArithmExp:
		// Bash evaluates a variable's value as an expression, in which a subscript can run a command.
		if n.Bracket || strings.Trim(s.text[n.Left.Offset()+1:n.Right.Offset()], "0123456789+-*/%() ") != "" {
			s.object(codeNotAllowed, "The arithmetic "+s.quote(n)+" has more than numbers, and can run code.")
		}
		return false
	case *syntax.CmdSubst:
		if n.TempFile || n.ReplyVar {
			s.object(codeNotAllowed, "The command has a ${ …; } substitution.")
		}
		if n.Backquotes && strings.ContainsAny(s.text[n.Left.Offset()+1:n.Right.Offset()], "\\`") {
			s.distrust("has a backslash or backquote inside backquotes; use $(…)")
		}
	case *syntax.SglQuoted:
		if s.noteContinuations(n, !n.Dollar); n.Dollar && strings.Contains(n.Value, `\'`) {
			s.distrust(`has \' inside $'…', which ends the string in some shells`)
		}
	case *syntax.DblQuoted:
		if (&syntax.Word{Parts: n.Parts}).Lit() != "" {
			s.noteContinuations(n, !strings.Contains(s.source(n), "$\\\n"))
		}
	case *syntax.Comment:
		if strings.HasSuffix(strings.TrimSuffix(n.Text, "\n"), `\`) {
			s.distrust("has a comment that ends with a backslash")
		}
		if at := n.Hash.Offset(); at > 0 && !strings.ContainsAny(s.text[at-1:at], " \t\n;") {
			s.distrust("has a comment with no space before it")
		}
	default:
		s.object(codeNotAllowed, "The syntax of "+s.quote(n)+" can run code unseen.")
	}
	return true
}

// declaration passes only an export of variables that may be set.
func (s *script) declaration(d *syntax.DeclClause) {
	if d.Variant.Value != "export" || len(d.Args) == 0 || slices.ContainsFunc(d.Args, func(a *syntax.Assign) bool { return a.Name == nil }) {
		s.object(codeNotAllowed, "This use of "+finding.Quote(d.Variant.Value)+" may set a variable, which can change what a program does.")
		return
	}
	s.checkAssignments(readAssignments(d.Args), nil)
}

// countFormat is printf's %n, which sets the variable that an argument names.
var countFormat = regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`)

// mayNameVariable covers the harmless-looking builtins that can set a variable, or evaluate its subscript.
func mayNameVariable(words []string, args int) bool {
	switch words[0] {
	case "printf":
		format := 1
		if len(words) > 1 && words[1] == "--" {
			format = 2
		}
		return args > format && (len(words) == format || strings.HasPrefix(words[1], "-v") || args > format+1 && countFormat.MatchString(words[format]))
	case "test", "[":
		return len(words) < args || slices.Contains(words, "-v")
	}
	return false
}

var comparisons = strings.Fields("= == != -eq -ne -lt -le -gt -ge -nt -ot")

// isPlainTest reports whether a command is such as [ -f "$a" ] or [ $? -eq 0 ], in which no computed word can be the operator.
func isPlainTest(name string, args []argument) bool {
	if name != "test" && name != "[" || slices.ContainsFunc(args, func(arg argument) bool { return arg.splits }) {
		return false
	}
	if name == "[" && len(args) > 0 {
		args = args[:len(args)-1] // the closing bracket
	}
	if len(args) > 0 && args[0].certainty == exact && args[0].text == "!" {
		args = args[1:]
	}
	switch len(args) {
	case 2:
		return args[0].certainty == exact && args[0].text != "-v"
	case 3:
		return args[1].certainty == exact && slices.Contains(comparisons, args[1].text)
	}
	return false
}

// plainExpansion reports whether ${…} only reads a variable, with at most a literal default or pattern.
func plainExpansion(p *syntax.ParamExp) bool {
	if p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Names != 0 {
		return false
	}
	if p.Exp == nil {
		return true
	}
	switch p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull,
		syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		// Quotes in here mean different things inside and outside double quotes.
		word := p.Exp.Word
		return word == nil || word.Lit() != "" && !strings.ContainsAny(word.Lit(), "'\"\\`$({")
	default:
		return false
	}
}

// scratchVariable reports names that no shell or program takes for a setting, unlike PATH,
// http_proxy or zsh's path.
func scratchVariable(name string) bool {
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") == "" && !strings.HasSuffix(name, "path")
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
