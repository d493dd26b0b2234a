package shellrule

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file is all that the package knows of particular programs.

// program says which words of a command are its operands.
type program struct {
	// operand matches those that may vary. It is nil if none may.
	operand *regexp.Regexp
	// many says that their number may vary too.
	many bool
	// kept is how many of the first operands stay, such as the remote of a push.
	kept int
	// flags are options that take no value. The word after any other option may be its value, and stays.
	flags string
	// message is the letter of an option whose value is only prose, and may vary.
	message string
	// filter says that it takes what is piped to it as data, and only prints.
	filter bool
}

var (
	// A leading +, @ or : makes an option, a file of options or a pattern for some programs.
	anyFile = regexp.MustCompile(`^[^-+@:]`)
	// A name in a registry, with or without a version: no URL, path, archive or repository.
	packageName = regexp.MustCompile(`^(@[\w.-]+/)?\w[\w-]*(\.js|\.io)?(\[[\w,-]+\])?([@=<>~^!]+(\d[\d.,=<>!*]*|latest))?$`)
	// No + that forces a push, and no : that deletes a branch.
	branchName = regexp.MustCompile(`^\w[\w./-]*$`)
	webAddress = regexp.MustCompile(`^https?://`)
	scriptFile = regexp.MustCompile(`\.(py|[cm]?js|ts|rb|pl|php|lua)$`)
	// To a program that is not known, any other word may be a subcommand, a script or a program.
	dataFile = regexp.MustCompile(`^[\w./][\w./ -]*\.(txt|md|csv|tsv|log|json|xml|html|pdf|png|jpe?g|gif|svg)$`)
)

var (
	npmInstall = program{operand: packageName, many: true, flags: "-D -E -g --save --save-dev --save-exact --global"}
	pipInstall = program{operand: packageName, many: true, flags: "-U -q --upgrade --quiet --user"}
)

// programs is by name, or by name and subcommand.
var programs = map[string]program{
	"cd": {}, "pwd": {}, "echo": {}, "true": {}, "git status": {}, "git diff": {}, "git log": {},

	"ls":    {operand: anyFile, many: true, flags: "-a -A -l -h -R -t -r -d -1"},
	"rm":    {operand: anyFile, many: true, flags: "-r -R -f -d -v --recursive --force"},
	"rmdir": {operand: anyFile, many: true, flags: "-p"},
	"mkdir": {operand: anyFile, many: true, flags: "-p -v --parents"},
	"touch": {operand: anyFile, many: true},
	"cp":    {operand: anyFile, flags: "-r -R -a -p -f -n -v"},
	"mv":    {operand: anyFile, flags: "-f -n -v"},
	"cat":   {operand: anyFile, many: true, filter: true, flags: "-n"},
	"head":  {operand: anyFile, many: true, filter: true},
	"tail":  {operand: anyFile, many: true, filter: true},
	"wc":    {operand: anyFile, many: true, filter: true, flags: "-l -w -c"},
	"grep":  {operand: anyFile, many: true, filter: true, flags: "-r -R -n -i -l -v -w -c -E -F"},

	"git add":    {operand: anyFile, many: true, flags: "-A -u -f"},
	"git commit": {flags: "-a -q -s --all --amend --no-verify", message: "m"},
	"git push":   {operand: branchName, kept: 1, flags: "-u -f -q --set-upstream --force --force-with-lease"},

	"npm install": npmInstall, "npm i": npmInstall, "pip install": pipInstall, "pip3 install": pipInstall,

	"curl":   {operand: webAddress, flags: "-s -S -f -L -i -I -v --silent --fail --location"},
	"pytest": {operand: anyFile, many: true, flags: "-q -v -x -s"},
}

// lookUp returns a well-known program, and the words that follow its name and subcommand.
func lookUp(args []argument) (_ program, rest []argument, known bool) {
	name := args[0].text
	if p, ok := programs[name]; ok && !strings.Contains(name, " ") {
		return p, args[1:], true
	}
	if len(args) > 1 && args[1].certainty == exact {
		if p, ok := programs[name+" "+args[1].text]; ok {
			return p, args[2:], true
		}
	}
	return program{}, args[1:], false
}

// runner is the way in which a program runs what it is given.
type runner uint8

const (
	notRunner   runner = iota
	wrapper            // runs a program, or a script of its own kind, that its words give
	repeater           // a wrapper that adds words which it finds or reads
	interpreter        // runs code from its words, or else from its input
	shell              // runs shell code from its words or its input
)

var runners = map[runner][]string{
	wrapper: strings.Fields(`sudo doas env timeout time nice ionice nohup setsid stdbuf chroot strace command builtin exec run
		hash enable npx uvx make awk gawk mawk sed`),
	repeater:    strings.Fields(`xargs find`),
	interpreter: strings.Fields(`python node deno bun ruby perl php lua psql mysql sqlite`),
	shell:       strings.Fields(`sh bash dash ash zsh ksh csh tcsh fish pwsh eval source trap alias su ssh watch flock script parallel at`),
}

// runnerAt is for a command's i-th word. It takes no note of a program's folder or version, as in /usr/bin/python3.12.
func runnerAt(args []argument, i int) runner {
	if args[i].text == "." && (i == 0 || args[i-1].text == "command" || args[i-1].text == "builtin") { // anywhere else it is a folder
		return shell
	}
	name := strings.TrimRight(path.Base(args[i].text), "0123456789.")
	for kind, names := range runners {
		if slices.Contains(names, name) {
			return kind
		}
	}
	return notRunner
}
