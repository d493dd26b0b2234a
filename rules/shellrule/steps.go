package shellrule

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A script's steps are its statements, cut at each &&. An agent could send a step that passes as a call of its
// own, with no hold. So such a step is no part of what a reviewer grants, unless it bears on the steps after it.

// shellSetters are the builtins whose effect lasts for the rest of a script.
var shellSetters = strings.Fields(`. alias builtin cd command enable eval exec getopts hash mapfile popd pushd read readarray set shopt source trap ulimit umask unalias unset`)

func stepsOf(statements []*syntax.Stmt, steps []*syntax.Stmt) []*syntax.Stmt {
	for _, statement := range statements {
		if pair, ok := statement.Cmd.(*syntax.BinaryCmd); ok && pair.Op == syntax.AndStmt && !statement.Background && !statement.Negated {
			steps = stepsOf([]*syntax.Stmt{pair.X, pair.Y}, steps)
		} else {
			steps = append(steps, statement)
		}
	}
	return steps
}

// heldSteps returns the script with no comments, and without the steps that would pass by themselves.
func (o *outline) heldSteps() (string, error) {
	objected := map[syntax.Node]bool{}
	for _, objection := range o.objections {
		objected[objection.node] = true
	}
	var held []string
	printer := syntax.NewPrinter()
	for _, step := range stepsOf(o.file.Stmts, nil) {
		matters := false
		syntax.Walk(step, func(node syntax.Node) bool {
			matters = matters || objected[node] || setsShell(node)
			return !matters
		})
		if matters {
			var text strings.Builder
			step.Comments = nil
			if err := printer.Print(&text, step); err != nil {
				return "", err
			}
			held = append(held, text.String())
		}
	}
	return strings.Join(held, "\n"), nil
}

func setsShell(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.CallExpr:
		return len(n.Args) == 0 || slices.Contains(shellSetters, readArgument(n.Args[0]).text)
	case *syntax.DeclClause:
		return true
	}
	return false
}
