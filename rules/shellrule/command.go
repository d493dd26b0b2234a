package shellrule

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"toolgate/rules/finding"
)

// maxDepth bounds commands inside commands, as in `env timeout 5 sh -c …`.
const maxDepth = 8

// invocation is one command, and what it is run with.
type invocation struct {
	assignments []assignment
	args        []argument
	in          folders
	// input is what find has piped to it, if anything.
	input *searchResults
	// entry is the entry of `allow` that it matches, if any.
	entry *allowEntry
}

// systemFolders hold the programs that are usually run by their names alone.
var systemFolders = []string{"/bin/", "/usr/bin/", "/usr/local/bin/"}

// command decides whether a command may run, and judges what it does.
func (s *script) command(call invocation) outcome {
	words := exactStart(call.args)
	if len(words) == 0 {
		if s.checkAssignments(call.assignments, nil); len(call.args) > 0 {
			s.object(codeNotAllowed, "The name of the command "+s.name(call.args[0])+" is computed at run time.")
		}
		return staying(call.in)
	}
	name := words[0]
	if folder, file := path.Split(name); s.judgesPaths && slices.Contains(systemFolders, folder) && file != "cd" { // only the shell's own cd moves it
		name = file
	}
	call.entry = s.entryFor(call, name, words)
	s.checkAssignments(call.assignments, call.entry)
	s.checkDenials(call.args)
	if words[0] = name; mayNameVariable(words, len(call.args)) && (!s.judgesPaths || !isPlainTest(name, call.args[1:])) {
		s.object(codeNotAllowed, "This use of "+finding.Quote(name)+" may name a variable, as with -v, which can run code.")
	}
	call.args = withBracesExpanded(call.args)
	call.args[0].text = name
	if !s.judgesPaths {
		if call.entry == nil {
			s.notAllowed(name)
		}
		defer func(was bool) { s.onlyDenials = was }(s.onlyDenials)
		s.onlyDenials = true
	}
	return s.program(call)
}

// entryFor prefers the entry that permits the most assignments, and then the longest.
func (s *script) entryFor(call invocation, name string, words []string) (best *allowEntry) {
	for i := range s.allow {
		e := &s.allow[i]
		if e.matches(call, name, words) && (best == nil || cmp.Or(len(e.assignments)-len(best.assignments), len(e.words)-len(best.words)) > 0) {
			best = e
		}
	}
	return best
}

func (s *script) notAllowed(name string) {
	s.object(codeNotAllowed, "This use of "+finding.Quote(name)+" is not on the allow list.")
}

func (s *script) checkAssignments(assignments []assignment, entry *allowEntry) {
	for _, a := range assignments {
		if !slices.Contains(s.env, a.name) && (entry == nil || !slices.Contains(entry.assignments, a)) {
			s.object(codeNotAllowed, "The command sets "+finding.Quote(a.name)+", which can change what a program does.")
		}
	}
}

func (s *script) checkDenials(args []argument) {
	for i := range s.deny {
		if is, mayBe := s.deny[i].matches(args); is {
			s.add(objection{code: codeDenied, detail: finding.Quote(s.deny[i].text) + " is on the deny list."})
		} else if mayBe {
			s.add(objection{code: codeNotAllowed, detail: "A computed word could make this " + finding.Quote(s.deny[i].text) + ", which is on the deny list."})
		}
	}
}

// program judges a command by what the data says of its program.
func (s *script) program(call invocation) outcome {
	p, rest := lookUp(call.args)
	if p == nil {
		s.unknownProgram(call.args[0].text, call)
		return staying(call.in)
	}
	if call.entry == nil && (s.preset == "" || p.preset != s.preset) {
		s.notAllowed(p.name)
	}
	switch call.args = rest; {
	case p.Inert:
		s.listings(call.args, call.in)
		return staying(call.in)
	case asksForHelp(call.args):
		return staying(call.in)
	case p.Operands == roleSearch:
		return s.search(p, call)
	}
	return s.use(s.readWords(p, call))
}

// asksForHelp is true only if there is no other word: `git log --help -w` starts a browser.
func asksForHelp(args []argument) bool {
	return len(args) == 1 && args[0].certainty == exact && (args[0].text == "--help" || args[0].text == "--version")
}

// unknownProgram cannot tell which words are paths, so it looks only for those that are protected.
func (s *script) unknownProgram(name string, call invocation) {
	if call.entry == nil {
		s.notAllowed(name)
	}
	for i, arg := range call.args {
		if i > 0 || strings.Contains(arg.text, "/") {
			s.path(arg, roleMention, call.in)
		}
	}
}

// inner judges a command that another one runs.
func (s *script) inner(call invocation) outcome {
	if !s.mayGoDeeper() {
		return staying(call.in)
	}
	s.depth++
	defer func() { s.depth-- }()
	return s.command(call)
}

func (s *script) mayGoDeeper() bool {
	if s.depth == maxDepth {
		s.object(codeUnclear, "The command has too many commands inside each other.")
	}
	return s.depth < maxDepth && s.spend()
}

// runs judges the operands of a program that runs them.
func (s *script) runs(u *usage, as role) outcome {
	call := invocation{args: u.operands, in: u.in}
	switch {
	case len(u.operands) == 0:
		// With nothing to run, a shell runs its input and env prints every secret.
		if u.entry == nil && as != roleSubcommand && as != roleRepeated {
			s.notAllowed(u.name)
		}
	case as == roleSubcommand:
		s.subcommand(u)
	case as == roleCode:
		s.code(u.operands[0], u.in)
	case as == roleScript:
		s.scriptFile(u)
	case as == roleRepeated:
		s.inner(invocation{args: u.withInput(), in: u.in})
	case as == roleEnvironment:
		if call.assignments, call.args = cutAssignments(call.args); len(call.args) == 0 && u.entry == nil {
			s.notAllowed(u.name)
		}
		s.inner(call)
	default:
		return staying(s.inner(call).either()) // `command cd` changes the shell's folder
	}
	return staying(u.shellIn)
}

// subcommand is for a program whose own options have been read.
func (s *script) subcommand(u *usage) {
	call := invocation{args: append([]argument{plain(u.name)}, u.operands...), in: u.in, entry: u.entry}
	if p, _ := lookUp(call.args); p != u.program {
		s.program(call)
	} else if u.operands[0].certainty != exact {
		s.object(codeUnclear, "The subcommand "+s.name(u.operands[0])+" is computed at run time.")
	} else {
		s.unknownProgram(u.name+" "+u.operands[0].text, call)
	}
}

// code judges the text of sh -c.
func (s *script) code(text argument, in folders) {
	if text.certainty != exact || strings.HasPrefix(text.text, "+") || text.text == "-" {
		s.object(codeUnclear, "The shell is given "+s.name(text)+", which is not plain code.")
	} else if s.mayGoDeeper() {
		inner := script{checker: s.checker, report: s.report, text: text.text, outer: cmp.Or(s.outer, s.node), depth: s.depth + 1, onlyDenials: s.onlyDenials}
		inner.run(in)
	}
}

// scriptFile takes `sh a.sh` for `./a.sh`, unless the shell itself is allowed.
func (s *script) scriptFile(u *usage) {
	file := u.operands[0]
	if strings.HasPrefix(file.text, "+") || file.text == "-" {
		s.unknownOption(u, file.text)
	}
	if s.path(file, roleRead, u.in); u.entry != nil {
		return
	}
	if !strings.Contains(file.text, "/") {
		if path.Ext(file.text) != ".sh" {
			s.object(codeNotAllowed, "The shell may find "+s.name(file)+" among the system's programs; put ./ before it.")
		}
		u.operands[0].text = "./" + file.text
	}
	s.inner(invocation{args: u.operands, in: u.in})
}
