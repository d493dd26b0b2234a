package shellrule

import (
	"slices"
	"strings"
)

// This file reads find and xargs, which give the names that are found to another command.

// search judges find. It cannot see which files an expression picks, so each action counts for the whole of the folders.
func (s *script) search(p *program, call invocation) outcome {
	u := &usage{program: p, invocation: call}
	start := slices.IndexFunc(call.args, func(arg argument) bool { return arg.isOption() || arg.text == "(" || arg.text == "!" })
	if start < 0 {
		start = len(call.args)
	}
	roots, rest := call.args[:start], call.args[start:]
	if len(roots) == 0 {
		roots = []argument{plain(".")}
	}
	found := &searchResults{}
	for _, root := range roots {
		if root.found != nil {
			s.computedWord(u, root)
		}
		found.below = append(found.below, s.path(root, roleRead, call.in)...)
	}
	printsNames := true
	for len(rest) > 0 {
		arg := rest[0]
		rest = rest[1:]
		o, known := p.options[arg.text]
		switch {
		case arg.certainty != exact:
			s.computedWord(u, arg)
		case !known:
			s.unknownOption(u, arg.text)
		case o.name == "-delete":
			s.foundPaths(found, roleReplace)
		case o.value == roleCommand:
			rest = s.execute(u, found, rest)
		case o.value != roleNone && len(rest) > 0:
			if s.value(u, value{rest[0], o.value}); rest[0].splits {
				s.computedWord(u, rest[0])
			}
			rest = rest[1:]
		}
		printsNames = printsNames && known && o.value != roleCommand && !slices.Contains([]string{"-printf", "-ls", "-fls"}, o.name)
	}
	result := staying(call.in)
	if printsNames {
		result.prints = found
	}
	return result
}

// execute judges the command of -exec, and returns the words that follow it.
func (s *script) execute(u *usage, found *searchResults, rest []argument) []argument {
	end := 0
	for ; end < len(rest) && rest[end].text != ";" && (rest[end].text != "+" || end == 0 || rest[end-1].text != "{}"); end++ {
		if rest[end].certainty == computed { // it may be the semicolon
			s.computedWord(u, rest[end])
		}
	}
	s.inner(invocation{args: fillIn(rest[:end], "{}", argument{text: "{}", certainty: computed, found: found}), in: u.in})
	return rest[min(end+1, len(rest)):]
}

// fillIn puts a word in place of a placeholder. A word that has more than the placeholder cannot be worked out.
func fillIn(args []argument, placeholder string, with argument) []argument {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.text == placeholder && arg.certainty == exact {
			args[i] = with
		} else if strings.Contains(arg.text, placeholder) {
			args[i] = argument{text: arg.text, certainty: computed, splits: true}
		}
	}
	return args
}

// printedNames is nil unless the command prints only names of files that may be read, as `grep -l a src` and `find src | sort` do.
func (u *usage) printedNames() *searchResults {
	changesLines := func(option string) bool { return !slices.Contains(strings.Fields(u.Picks), option) }
	if u.has(u.Names) || u.input != nil && u.Picks != "" && len(u.operands) == 0 && !slices.ContainsFunc(u.given, changesLines) {
		return &searchResults{cut: true}
	}
	return nil
}

// withInput returns the command that xargs runs.
func (u *usage) withInput() []argument {
	placeholder, replaces := u.valueOf(rolePlaceholder)
	input := argument{text: "the input of xargs", certainty: computed, splits: true}
	if u.input != nil {
		input.splits, input.found = false, &searchResults{below: u.input.below, cut: u.input.cut || !replaces && !u.has("-0")}
	}
	if replaces {
		if placeholder.certainty != exact {
			placeholder.text = "" // which every word has
		}
		return fillIn(u.operands, placeholder.text, input)
	}
	return append(slices.Clip(u.operands), input)
}
