package shellrule

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/finding"
)

// This file decides whether a script can be worked out: whether its text fixes what it runs.

// input is what a command may read on its standard input, from the most certain to the least.
type input uint8

const (
	noInput      input = iota // or a file that the script names
	writtenInput              // a here-document or here-string with nothing computed
	unknownInput              // a pipe, or something computed
)

type command struct {
	args  []argument // at least one
	input input
}

// outline is the commands of a script, and what else bears on their operands.
type outline struct {
	file       *syntax.File
	commands   []command
	objections []objection
	// statements counts those in substitutions too.
	statements int
	// computes says that some word is computed, and defines that the script has a function.
	computes, defines bool
	// hidesCode says that syntax other than a command may decide what runs.
	hidesCode bool
}

// Subject implements finding.Narrower. A grant covers only the same text, and none that cannot be worked out.
func (c *checker) Subject(text, _ string) (finding.Subject, bool) {
	if _, ok := c.workOut(text); !ok {
		return finding.Subject{}, false
	}
	return finding.Subject{Key: text}, true
}

func (c *checker) workOut(text string) (*outline, bool) {
	file, r := c.judge(text)
	if r.has(codeInvalid) || r.has(codeUnclear) || slices.ContainsFunc(r.objections, func(o objection) bool { return runsUnseen(o.node) }) {
		return nil, false
	}
	o := &outline{file: file, objections: r.objections}
	o.gather(file, noInput)
	return o, !o.hidesCode && !slices.ContainsFunc(o.commands, func(one command) bool { return !c.fixesWhatRuns(one) })
}

// runsUnseen is for a node that is never allowed, or a command that is not. Of those, only these few show all that they do.
func runsUnseen(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.CallExpr, *syntax.Redirect, *syntax.DeclClause, *syntax.FuncDecl, *syntax.ForClause, *syntax.WordIter:
		return false
	case *syntax.Assign:
		return n.Index != nil
	}
	return true
}

func (o *outline) gather(root syntax.Node, in input) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			if redirected := inputOf(n); redirected > in {
				o.gather(n, redirected)
				return false
			}
			o.statements++
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				o.gather(n.X, in)
				o.gather(n.Y, unknownInput)
				return false
			}
		case *syntax.ProcSubst:
			if n.Op == syntax.CmdOut && in != unknownInput {
				o.gather(n, unknownInput)
				return false
			}
		case *syntax.FuncDecl: // it may be called with any input
			o.defines = true
			o.gather(n.Body, unknownInput)
			return false
		case *syntax.Assign: // PATH, BASH_ENV and many others say what runs
			setting := n.Name == nil || !scratchVariable(n.Name.Value)
			o.hidesCode = o.hidesCode || setting && n.Value != nil && readArgument(n.Value).certainty >= unanchored
		case *syntax.Word:
			o.computes = o.computes || len(n.Parts) > 0 && readArgument(n).certainty >= unanchored
		case *syntax.CallExpr:
			if len(n.Args) > 0 {
				o.commands = append(o.commands, command{readArguments(n.Args), in})
			}
		}
		return true
	})
}

func inputOf(statement *syntax.Stmt) (in input) {
	for _, r := range statement.Redirs {
		switch target := readArgument(r.Word); r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			if in = max(in, writtenInput); r.Hdoc != nil && len(r.Hdoc.Parts) > 0 && r.Hdoc.Lit() == "" {
				return unknownInput
			}
		case syntax.WordHdoc:
			if in = max(in, writtenInput); target.certainty >= unanchored {
				return unknownInput
			}
		case syntax.RdrIn, syntax.RdrInOut:
			if target.certainty > inHome || isStream(target.text) {
				return unknownInput
			}
		case syntax.DplIn:
			return unknownInput
		default:
		}
	}
	return in
}

func isStream(file string) bool {
	return file != "/dev/null" && (strings.HasPrefix(file, "/dev/") || strings.HasPrefix(file, "/proc/"))
}

// fixesWhatRuns looks for a runner in every word, since a program that is not known may run the rest, as in `kubectl exec pod -- sh`.
func (c *checker) fixesWhatRuns(one command) bool {
	if one.args[0].certainty != exact || mayNameVariable(exactStart(one.args), len(one.args)) {
		return false
	}
	if p, _ := wellKnown(one.args); p != nil {
		return true
	}
	seen := map[runner]bool{}
	for i, arg := range one.args {
		if len(seen) > 0 && (arg.certainty > inHome || strings.HasPrefix(arg.text, "$")) || seen[shell] && !c.isFixedCode(arg) {
			return false
		}
		if seen[repeater] && strings.Contains(arg.text, "{}") && slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, one.args[i-1].text) {
			return false // find runs what it finds
		}
		if kind := runnerAt(one.args, i); kind != notRunner {
			if seen[repeater] || runsInput(kind, one.input, one.args[i+1:]) {
				return false
			}
			seen[kind] = true
		}
	}
	return true
}

// isFixedCode is for a word that a shell may take for a script. Some join their words and read them again, so none may have a $.
func (c *checker) isFixedCode(arg argument) bool {
	if strings.ContainsAny(arg.text, "$`") {
		return false
	}
	if arg.text == "" || arg.certainty == inHome {
		return true
	}
	_, ok := c.workOut(arg.text)
	return ok
}

// runsInput reports whether a runner with these words after it may run code that the script's text does not have.
func runsInput(kind runner, in input, rest []argument) bool {
	switch {
	case kind == shell:
		return in != noInput
	case in != unknownInput:
		return false
	case kind == interpreter: // unless it is given code, a module or a script at once
		return len(rest) == 0 || !slices.Contains([]string{"-c", "-e", "-m"}, rest[0].text) && (rest[0].isOption() || !scriptFile.MatchString(rest[0].text))
	}
	// A wrapper that is given no program may start a shell, as sudo -s does.
	hasProgram := slices.ContainsFunc(rest, func(arg argument) bool { return !arg.isOption() && !isStream(arg.text) })
	return !hasProgram || slices.Contains([]string{"-s", "-i", "--shell", "--login"}, rest[len(rest)-1].text)
}
