package shellrule

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/filerule"
)

// This file reads a rule's lists, and matches commands with their entries.

// assignment is NAME=value before a command.
type assignment struct {
	name, value string
	computed    bool
}

func readAssignments(assigns []*syntax.Assign) (all []assignment) {
	for _, a := range assigns {
		var value argument
		if a.Value != nil {
			value = readArgument(a.Value)
		}
		all = append(all, assignment{a.Name.Value, value.text, value.certainty != exact || a.Append})
	}
	return all
}

// cutAssignments takes the words such as NAME=value from the start of a command. As for env, any word with an = is one.
func cutAssignments(args []argument) (all []assignment, rest []argument) {
	for ; len(args) > 0 && !args[0].splits && !args[0].isGlob(); args = args[1:] {
		name, value, found := strings.Cut(args[0].text, "=")
		if !found {
			break
		}
		all = append(all, assignment{name, value, args[0].certainty != exact})
	}
	return all, args
}

func checkVariableNames(names []string) error {
	for _, name := range names {
		if !syntax.ValidName(name) {
			return fmt.Errorf(`env entry %q is not a variable's name; write one such as CI, or put "CI=true npm test" in allow`, name)
		}
	}
	return nil
}

// readEntry returns nil for an entry that is not a list of words.
func readEntry(entry string) (args []argument) {
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(entry)) {
		if err != nil {
			return nil
		}
		args = append(args, readArgument(word))
	}
	return args
}

// allowEntry is the start of the commands that may run.
type allowEntry struct {
	assignments []assignment
	// words start with the program. If that is a glob, paths has what it stands for.
	words []string
	paths []filerule.Pattern
}

func readAllowEntries(entries []string, bounds *filerule.Bounds) (all []allowEntry, err error) {
	for _, text := range entries {
		var e allowEntry
		args := readEntry(text)
		if assignments, rest := cutAssignments(args); len(rest) > 0 {
			e.assignments, args = assignments, rest
		}
		if len(args) > 0 && args[0].isGlob() && strings.Contains(args[0].text, "/") {
			if e.paths, err = bounds.Patterns(args[0].text); err != nil {
				return nil, fmt.Errorf(`allow entry %q %w; give the rule a base, and write a glob such as "./**"`, text, err)
			}
			args[0].certainty = exact
		}
		e.words = exactStart(args)
		if len(args) == 0 || len(e.words) < len(args) || slices.ContainsFunc(e.assignments, func(a assignment) bool { return a.computed }) {
			return nil, fmt.Errorf(`allow entry %q is not plain words; write a command's first words, such as "git status", which allows any arguments after them`, text)
		}
		all = append(all, e)
	}
	return all, nil
}

// matches is for a command that starts with these exact words, and whose program also goes by name.
func (e *allowEntry) matches(call invocation, name string, words []string) bool {
	if len(words) < len(e.words) || !slices.Equal(words[1:len(e.words)], e.words[1:]) ||
		slices.ContainsFunc(e.assignments, func(a assignment) bool { return !slices.Contains(call.assignments, a) }) {
		return false
	}
	if e.paths == nil {
		return e.words[0] == words[0] || e.words[0] == name
	}
	return strings.Contains(words[0], "/") && !slices.ContainsFunc(call.in, func(folder filerule.Path) bool {
		file, err := folder.Join(words[0])
		return err != nil || !slices.ContainsFunc(e.paths, func(t filerule.Pattern) bool { return t.Matches(file) })
	})
}

// denyEntry is a command that may not run, in whatever order its options come.
type denyEntry struct {
	text, program string
	operands      []string
	// options has all the names of each option.
	options [][]string
}

func readDenyEntries(entries []string) (all []denyEntry, err error) {
	for _, text := range entries {
		args := readEntry(text)
		if assignments, _ := cutAssignments(args); len(args) == 0 || len(exactStart(args)) < len(args) || assignments != nil {
			return nil, fmt.Errorf(`deny entry %q is not plain words; write a program and what it may not be given, such as "git push --force"`, text)
		}
		e := denyEntry{text: text, program: path.Base(args[0].text)}
		p, _ := lookUp(args)
		for _, arg := range args[1:] {
			const longestCluster = len("-rfv") // a longer one is a word, as in find -delete
			switch {
			case !arg.isOption():
				e.operands = append(e.operands, arg.text)
			case len(arg.text) <= longestCluster && !strings.HasPrefix(arg.text, "--"):
				for _, letter := range arg.text[1:] {
					e.options = append(e.options, p.namesOf("-"+string(letter)))
				}
			default:
				e.options = append(e.options, p.namesOf(arg.text))
			}
		}
		all = append(all, e)
	}
	return all, nil
}

// namesOf returns all the names of an option. The program may be nil.
func (p *program) namesOf(name string) []string {
	names := []string{name}
	if p != nil {
		for other, o := range p.options {
			if o.name == p.options[name].name {
				names = append(names, other)
			}
		}
	}
	return names
}

// matches reports whether a command is the entry's for certain, and whether its computed words could make it so.
func (e *denyEntry) matches(args []argument) (is, mayBe bool) {
	if path.Base(args[0].text) != e.program {
		return false, false
	}
	args = args[1:]
	wanted := e.operands
	for i, arg := range args {
		mayBeValue := i > 0 && args[i-1].isOption()
		switch {
		case len(wanted) == 0 || arg.isOption():
		case arg.certainty == computed && arg.found == nil:
			return false, true
		case arg.text == wanted[0]:
			wanted = wanted[1:]
		case !mayBeValue:
			return false, false
		}
	}
	if len(wanted) > 0 {
		return false, false
	}
	is = !slices.ContainsFunc(e.options, func(names []string) bool {
		return !slices.ContainsFunc(args, func(arg argument) bool { return givesOption(arg.text, names) })
	})
	return is, slices.ContainsFunc(args, argument.mayHideOption)
}

// givesOption reports whether a word has an option by one of its names: whole, abbreviated, with a value, or in a cluster.
func givesOption(word string, names []string) bool {
	given, _, _ := strings.Cut(word, "=")
	long := strings.HasPrefix(word, "--")
	for _, name := range names {
		abbreviates := long && len(given) > len("--") && strings.HasPrefix(name, given) && !strings.Contains(name, "=")
		inCluster := !long && len(name) == len("-f") && strings.HasPrefix(word, "-") && strings.Contains(given[1:], name[1:])
		if word == name || given == name || abbreviates || inCluster {
			return true
		}
	}
	return false
}
