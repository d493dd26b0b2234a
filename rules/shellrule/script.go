package shellrule

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/filerule"
	"toolgate/rules/finding"
)

// script is one walk over a text. It follows cd through the statements.
type script struct {
	*checker
	*report
	text string

	// node is being judged. For the text of sh -c, outer is that command in the outermost script.
	node, outer syntax.Node
	// depth counts the commands, such as env or sh, that the current one is inside.
	depth int
	// onlyDenials is set while a rule that judges no paths looks into a command for what `deny` names.
	onlyDenials bool

	// rounds has the values of the variables of the loops that the current command is in.
	rounds []round

	heredocs map[string]int // how many use each delimiter
	// harmless has, by offset, the backslashes before a line break that are in quotes and so can make no syntax.
	harmless map[int]bool
}

func (s *script) object(code, detail string) { s.objectToPath(code, detail, "") }

func (s *script) objectToPath(code, detail, path string) {
	if !s.onlyDenials {
		s.add(objection{code: code, detail: detail, path: path})
	}
}

func (s *script) add(o objection) {
	if o.node = s.node; s.outer != nil {
		o.node = s.outer
	}
	s.objections = append(s.objections, o)
}

// folders are those that the shell may be in at some point, since a cd can fail or be passed over.
type folders []filerule.Path

const maxFolders = 8

var unknownFolder = folders{{}}

func (f folders) or(others folders) folders {
	for _, other := range others {
		if !slices.ContainsFunc(f, other.Equal) {
			if f = append(slices.Clip(f), other); len(f) > maxFolders {
				return unknownFolder
			}
		}
	}
	return f
}

// outcome is what a statement leaves to the next.
type outcome struct {
	succeeded, failed folders
	// prints is set if its output is the names that a search has found.
	prints *searchResults
}

func staying(in folders) outcome { return outcome{succeeded: in, failed: in} }

func (o outcome) either() folders { return o.succeeded.or(o.failed) }

// run returns the parsed text, or nil.
func (s *script) run(in folders) *syntax.File {
	s.heredocs, s.harmless = map[string]int{}, map[int]bool{}
	file := s.parse()
	if file != nil {
		s.walk(file, in)
		s.checkText()
	}
	return file
}

// walk judges a node and its parts. It takes each statement among them for one that may or may not run.
func (s *script) walk(root syntax.Node, in folders) folders {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			in = s.statement(n, in, nil).either().or(in)
			return false
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			if node != root { // a cd in there ends with it
				s.walk(node, in)
				return false
			}
		}
		return s.checkSyntax(node)
	})
	return in
}

// statement takes as input what find has piped to it, if anything.
func (s *script) statement(statement *syntax.Stmt, in folders, input *searchResults) outcome {
	for i := range statement.Comments {
		s.checkSyntax(&statement.Comments[i])
	}
	// Any redirection but >/dev/null may change what passes through a pipe.
	redirected := slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool { return r.Op != syntax.RdrOut || r.Word.Lit() != "/dev/null" })
	if redirected {
		input = nil
	}
	result := s.compound(statement.Cmd, in, input)
	for _, r := range statement.Redirs {
		for _, target := range s.readings(r.Word) {
			s.redirect(r, target, statement, in)
		}
		s.walk(r, in)
	}
	switch {
	case statement.Background:
		return staying(in)
	case statement.Negated || redirected: // to a POSIX shell, &> puts the command in the background
		return staying(result.either())
	}
	return result
}

func (s *script) compound(command syntax.Command, in folders, input *searchResults) outcome {
	switch n := command.(type) {
	case nil:
		return staying(in)
	case *syntax.CallExpr:
		s.node = n
		result := s.inEachRound(n, in, input)
		s.walk(n, in)
		return result
	case *syntax.BinaryCmd:
		return s.pair(n, in)
	case *syntax.Subshell:
		s.walk(n, in)
		return staying(in)
	case *syntax.ForClause, *syntax.WhileClause:
		return staying(s.loop(n, in))
	}
	return staying(s.walk(command, in))
}

func (s *script) pair(n *syntax.BinaryCmd, in folders) outcome {
	first := s.statement(n.X, in, nil)
	switch n.Op {
	case syntax.AndStmt:
		second := s.statement(n.Y, first.succeeded, nil)
		return outcome{succeeded: second.succeeded, failed: second.failed.or(first.failed)}
	case syntax.OrStmt:
		second := s.statement(n.Y, first.failed, nil)
		return outcome{succeeded: second.succeeded.or(first.succeeded), failed: second.failed}
	case syntax.PipeAll:
		first.prints = nil
	default:
	}
	last := s.statement(n.Y, in, first.prints)
	after := last.either().or(in) // some shells run the last of a pipe themselves
	return outcome{succeeded: after, failed: after, prints: last.prints}
}

func (s *script) redirect(r *syntax.Redirect, target argument, statement *syntax.Stmt, in folders) {
	s.node = r
	if r.N != nil && !digits(r.N.Value) {
		s.object(codeNotAllowed, "A redirection sets a variable.")
	}
	switch r.Op {
	case syntax.WordHdoc:
	case syntax.Hdoc, syntax.DashHdoc:
		s.noteHeredoc(r)
	case syntax.RdrIn:
		s.redirectFrom(target, in)
	case syntax.DplIn, syntax.DplOut:
		if target.certainty != exact || target.text != "-" && !digits(target.text) {
			s.redirectTo(target, in)
		}
	case syntax.RdrAll, syntax.AppAll:
		if statement.Cmd != nil && statement.Cmd.End().After(r.Pos()) {
			s.object(codeNotAllowed, "Words follow &>, which a POSIX shell would run as a command; put the redirection last.")
		}
		s.redirectTo(target, in)
	default:
		s.redirectTo(target, in)
	}
}

func isSocket(file string) bool {
	return strings.HasPrefix(file, "/dev/tcp/") || strings.HasPrefix(file, "/dev/udp/")
}

func (s *script) redirectFrom(source argument, in folders) {
	switch {
	case source.isPipe():
	case isSocket(source.text) || source.certainty != exact && !s.judgesPaths:
		s.object(codeNotAllowed, "The redirection from "+s.name(source)+" may open a network connection.")
	case s.judgesPaths:
		s.path(source, roleRead, in)
	}
}

func (s *script) redirectTo(target argument, in folders) {
	if target.certainty == exact && target.text == "/dev/null" {
		return
	}
	if !s.confined || isSocket(target.text) {
		s.object(codeNotAllowed, "A redirection writes to "+s.name(target)+".")
	}
	if s.judgesPaths {
		s.path(target, roleWrite, in)
	}
}

// name quotes a word for a finding.
func (s *script) name(arg argument) string {
	if arg.certainty == computed && arg.word != nil && arg.word.Pos().IsValid() {
		return s.quote(arg.word)
	}
	return finding.Quote(arg.text)
}

func (s *script) quote(n syntax.Node) string { return finding.Quote(s.source(n)) }
