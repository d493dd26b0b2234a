package shellrule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/finding"
)

// script is one walk over a parsed text.
type script struct {
	text     string
	allow    [][]string
	heredocs map[string]int // how many use each delimiter

	objection string // the first thing that is not allowed
	invalid   string // the first thing that shells read differently; completes "The command …"

	// node is being visited, and objected has all the nodes that are not allowed.
	node     syntax.Node
	objected []syntax.Node
}

func (s *script) object(detail string) {
	s.objection, s.objected = cmp.Or(s.objection, detail), append(s.objected, s.node)
}

func (s *script) refuse(reason string) { s.invalid = cmp.Or(s.invalid, reason) }

// visit passes only the syntax it knows to be harmless.
func (s *script) visit(node syntax.Node) bool {
	s.node = node
	switch n := node.(type) {
	case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause,
		*syntax.WhileClause, *syntax.CaseClause, *syntax.CaseItem, *syntax.TimeClause, *syntax.ProcSubst,
		*syntax.Word, *syntax.Lit, *syntax.DblQuoted, *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.ParenArithm:
	case *syntax.CallExpr:
		s.command(n.Args)
	case *syntax.Redirect:
		s.redirect(n)
	case *syntax.Assign, *syntax.DeclClause:
		s.object("The command sets a variable, which can change what a program does.")
	case *syntax.FuncDecl:
		s.object("The command defines a function.")
	case *syntax.ForClause:
		if n.Select {
			s.object("The command sets a variable with select.")
		}
	case *syntax.WordIter:
		if !scratchVariable(n.Name.Value) {
			s.object("The loop sets " + finding.Quote(n.Name.Value) + "; use a short lower-case name.")
		}
	case *syntax.ParamExp:
		if !plainExpansion(n) {
			s.object("The command has a ${…} expansion that can assign or run code.")
		}
	case *syntax.ArithmExp:
		// Bash evaluates a variable's value as an expression, in which a subscript can run a command.
		if n.Bracket || strings.Trim(s.text[n.Left.Offset()+1:n.Right.Offset()], "0123456789+-*/%() ") != "" {
			s.object("The command does arithmetic on more than numbers, which can run code.")
		}
		return false
	case *syntax.CmdSubst:
		if n.TempFile || n.ReplyVar {
			s.object("The command has a ${ …; } substitution.")
		}
		if n.Backquotes && strings.ContainsAny(s.text[n.Left.Offset()+1:n.Right.Offset()], "\\`") {
			s.refuse("has a backslash or backquote inside backquotes; use $(…)")
		}
	case *syntax.SglQuoted:
		if n.Dollar && strings.Contains(n.Value, `\'`) {
			s.refuse(`has \' inside $'…', which ends the string in some shells`)
		}
	case *syntax.Comment:
		if strings.HasSuffix(strings.TrimSuffix(n.Text, "\n"), `\`) {
			s.refuse("has a comment that ends with a backslash")
		}
		if at := n.Hash.Offset(); at > 0 && !strings.ContainsAny(s.text[at-1:at], " \t\n;") {
			s.refuse("has a comment with no space before it")
		}
	default:
		s.object("The command uses syntax that can run code unseen, such as [[ ]], (( )), let, coproc or an extended glob.")
	}
	return true
}

func (s *script) command(args []*syntax.Word) {
	if len(args) == 0 {
		return // only assignments
	}
	var words []string // up to the first that is computed
	for _, arg := range args {
		word, fixed := literal(arg)
		if !fixed {
			break
		}
		words = append(words, word)
	}
	starts := func(entry []string) bool { return len(words) >= len(entry) && slices.Equal(words[:len(entry)], entry) }
	switch {
	case len(words) == 0:
		s.object("A command's name is computed at run time.")
	case !slices.ContainsFunc(s.allow, starts):
		s.object("This use of " + finding.Quote(words[0]) + " is not on the allow list.")
	case mayNameVariable(words, len(args)):
		s.object("This use of " + finding.Quote(words[0]) + " may name a variable with -v, which can run code.")
	}
}

// mayNameVariable covers the harmless-looking builtins whose -v evaluates a subscript.
func mayNameVariable(words []string, args int) bool {
	switch words[0] {
	case "printf":
		return args > 1 && (len(words) == 1 || strings.HasPrefix(words[1], "-v"))
	case "test", "[":
		return len(words) < args || slices.Contains(words, "-v")
	}
	return false
}

func (s *script) redirect(r *syntax.Redirect) {
	target, fixed := literal(r.Word)
	if r.N != nil && !digits(r.N.Value) {
		s.object("A redirection sets a variable.")
	}
	switch r.Op {
	case syntax.WordHdoc:
	case syntax.Hdoc, syntax.DashHdoc:
		if !fixed || target == "" || len(r.Word.Parts) != 1 {
			s.refuse("has a here-document whose delimiter is not a plain word")
		} else if s.heredocs[target]++; len(s.heredocs) > maxHeredocs {
			s.refuse(fmt.Sprintf("has more than %d here-document delimiters", maxHeredocs))
		}
	case syntax.RdrIn:
		_, piped := r.Word.Parts[0].(*syntax.ProcSubst)
		if !piped && (!fixed || strings.HasPrefix(target, "/dev/tcp/") || strings.HasPrefix(target, "/dev/udp/")) {
			s.object("A redirection may open a network connection.")
		}
	case syntax.DplIn, syntax.DplOut:
		if target != "-" && !digits(target) {
			s.object("A redirection writes to a file.")
		}
	case syntax.RdrOut, syntax.AppOut:
		if target != "/dev/null" {
			s.object("A redirection writes to a file.")
		}
	default:
		// Even &>/dev/null: a POSIX shell ends the command at & and runs the words after it.
		s.object("A redirection writes to a file.")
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
