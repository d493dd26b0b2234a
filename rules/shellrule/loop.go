package shellrule

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/filerule"
)

// This file follows a variable through a loop such as `for f in a.py tests/*.py; do cat "$f"; done`.

// maxRounds bounds how often one command is judged. In a longer loop, the variable is computed.
const maxRounds = 32

// round has a value for each variable of the loops around a command. A glob stands for all that it matches.
type round map[string]argument

// plainItem matches the words that mean the same in quotes, out of them, and as part of another word.
var plainItem = regexp.MustCompile(`^[\w./:+=*?-]+$`)

// loop judges a for or while loop, and returns the folders that the shell may be in after it.
func (s *script) loop(n syntax.Command, in folders) folders {
	if !s.judgesPaths {
		return s.walk(n, in)
	}
	outer := s.rounds
	if clause, ok := n.(*syntax.ForClause); ok {
		if list, ok := clause.Loop.(*syntax.WordIter); ok {
			items := withBracesExpanded(readArguments(list.Items))
			s.node = list
			s.listings(items, in)
			s.bind(list.Name.Value, items, clause)
		}
	}
	after := s.walk(n, in)
	if s.node, s.rounds = n, outer; !slices.EqualFunc(after, in, filerule.Path.Equal) {
		s.object(codeUnclear, "A loop changes folder; put its cd in parentheses.")
		return unknownFolder
	}
	return after
}

// bind adds a loop's variable to the rounds, if its values are certain.
func (s *script) bind(name string, items []argument, clause *syntax.ForClause) {
	outer := s.rounds
	if outer == nil {
		outer = []round{{}}
	}
	isUncertain := func(item argument) bool {
		return item.certainty == computed || !plainItem.MatchString(item.text) || item.certainty == exact && strings.ContainsAny(item.text, "*?")
	}
	count := len(items) * len(outer)
	if count == 0 || count > maxRounds || slices.ContainsFunc(items, isUncertain) {
		return
	}
	if s.repeated += count * len(s.source(clause)); s.repeated > maxBytes || mayUnsettle(clause.Do, name) {
		return
	}
	s.rounds = nil
	for _, around := range outer {
		for _, item := range items {
			r := maps.Clone(around)
			r[name] = item
			s.rounds = append(s.rounds, r)
		}
	}
}

// mayUnsettle reports whether a loop's body may give its variable another value, or leave the folder that its globs were matched in.
func mayUnsettle(body []*syntax.Stmt, name string) (may bool) {
	for _, statement := range body {
		syntax.Walk(statement, func(node syntax.Node) bool {
			inner, isLoop := node.(*syntax.WordIter)
			may = may || isLoop && inner.Name.Value == name || setsShell(node)
			return !may
		})
	}
	return may
}

// inEachRound judges a command with each value that the loops around it give to its words, apart from its name.
func (s *script) inEachRound(n *syntax.CallExpr, in folders, input *searchResults) outcome {
	call := invocation{assignments: readAssignments(n.Assigns), args: readArguments(n.Args), in: in, input: input}
	if s.rounds == nil || !slices.ContainsFunc(call.args, func(arg argument) bool { return arg.certainty == computed }) {
		return s.command(call)
	}
	for _, r := range s.rounds {
		call.args = call.args[:1]
		for _, word := range n.Args[1:] {
			call.args = append(call.args, r.read(word))
		}
		s.command(call)
	}
	return staying(in) // a loop with a cd has no rounds
}

// readings returns what a word may be in the rounds of the loops around it.
func (s *script) readings(word *syntax.Word) (all []argument) {
	if arg := readArgument(word); s.rounds == nil || arg.certainty != computed {
		return []argument{arg}
	}
	for _, r := range s.rounds {
		all = append(all, r.read(word))
	}
	return all
}

// read is readArgument with the variables filled in, if that leaves nothing computed.
func (r round) read(word *syntax.Word) argument {
	var parts []syntax.WordPart
	for _, part := range word.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			if strings.ContainsAny(p.Value, "{~") { // the shell expands these first
				return readArgument(word)
			}
		case *syntax.DblQuoted:
			for _, inner := range p.Parts {
				if item, known := r.valueOf(inner); known {
					parts = append(parts, &syntax.Lit{Value: item.text})
				} else {
					parts = append(parts, &syntax.DblQuoted{Dollar: p.Dollar, Parts: []syntax.WordPart{inner}})
				}
			}
			continue
		}
		// Out of quotes, a name that a glob has matched would be cut at its spaces.
		if item, known := r.valueOf(part); known && item.certainty == exact {
			part = &syntax.Lit{Value: item.text}
		}
		parts = append(parts, part)
	}
	filled := readArgument(&syntax.Word{Parts: parts})
	if filled.certainty == computed {
		return readArgument(word)
	}
	filled.word = nil
	return filled
}

// valueOf is for $name and ${name}.
func (r round) valueOf(part syntax.WordPart) (item argument, known bool) {
	if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil && plainExpansion(p) && p.Exp == nil && !p.Length {
		item, known = r[p.Param.Value]
	}
	return item, known
}
