package shellrule

import (
	"bytes"
	"embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"toolgate/config"
)

// This file loads all that the package knows of particular programs, from the folder programs.

// role is what a program does with a word.
type role string

const (
	// Words that name no file.
	roleNone        role = ""            // the program is not known to take such a word
	roleText        role = "text"        // a pattern, a number or the like
	roleMessage     role = "message"     // prose, which a grant may free
	rolePair        role = "pair"        // text, and so is the next word
	roleSuffix      role = "suffix"      // is added to each operand's name, for a backup
	rolePlaceholder role = "placeholder" // stands for the input in the command that follows

	// Paths.
	roleMention   role = "mention" // may be a path, which must then not be protected
	roleRead      role = "read"
	roleCompare   role = "compare"  // is read, and if it is a folder then so is each other operand's name in it
	rolePathspec  role = "pathspec" // git's: a path, a glob, a revision, or REVISION:PATH
	roleLines     role = "lines"    // git's RANGE:PATH
	roleWrite     role = "write"
	roleOverwrite role = "overwrite" // is written with what is below it
	roleReplace   role = "replace"   // is removed or changed with all that is below it, so it may not be a root
	roleTarget    role = "target"    // is written, or is the folder that the other operands go to
	roleFolder    role = "folder"    // the program, or the shell, goes there

	// Scripts in the languages of these programs.
	roleSed role = "sed"
	roleAwk role = "awk"
	roleJq  role = "jq"

	// Roles that take all the remaining words.
	roleCommand     role = "command"
	roleEnvironment role = "environment" // assignments, and then a command
	roleRepeated    role = "repeated"    // a command, to which the input adds words
	roleSubcommand  role = "subcommand"
	roleScript      role = "script" // a file of shell code, and its arguments
	roleCode        role = "code"   // shell code, and its arguments
	roleSearch      role = "search" // find's folders and expression
)

// program is one entry of a data file. Options are separated by spaces, and the names of one option by commas.
// Other keys call an option by its first name.
type program struct {
	// Inert says that no word makes it touch a file or run anything.
	Inert bool `yaml:"inert"`

	// Flags take no value, or only one after an equals sign. -NUM stands for any number.
	Flags string `yaml:"flags"`
	// Values lists the options that need a value, by its role.
	Values map[role]string `yaml:"values"`
	// Attached lists those that have a value only if it is in the same word.
	Attached map[role]string `yaml:"attached"`
	// Apart says that a short option's value must be a word of its own.
	Apart bool `yaml:"apart"`
	// LooksAhead says that it looks for some options in every word, even in one that is another option's value.
	LooksAhead bool `yaml:"looksAhead"`
	// Ordered says that options end at the first operand.
	Ordered bool `yaml:"ordered"`
	// Never lists sets of options that may not be given together.
	Never []string `yaml:"never"`
	// Open says that this entry is not complete, and that an entry of `allow` permits what it lacks.
	Open bool `yaml:"open"`

	// Operands is the role of the words that are not options, and With gives them another if an option is there.
	Operands role            `yaml:"operands"`
	With     map[string]role `yaml:"with"`
	// First is the role of the first operand, unless an option in FirstFrom takes its place.
	First     role   `yaml:"first"`
	FirstFrom string `yaml:"firstFrom"`
	// Last is the role of the last operand, unless an option's value has that role.
	Last role `yaml:"last"`
	// Only matches the operands that are harmless, for a program whose operands have no role.
	Only *regexp.Regexp `yaml:"only"`

	// Names is the option with which it prints only the names of files that it has read.
	Names string `yaml:"names"`
	// Picks lists the options with which, given no file, it prints only whole lines of its input.
	Picks string `yaml:"picks"`

	// Free says which operands a grant may let vary. A program that has it runs none of its words.
	Free operandKind `yaml:"free"`
	// Many says that their number may vary too.
	Many bool `yaml:"many"`
	// Kept is how many of the first operands stay, such as the remote of a push.
	Kept int `yaml:"kept"`
	// Filter says that it takes what is piped to it as data, and only prints.
	Filter bool `yaml:"filter"`

	name    string
	preset  config.Preset
	options map[string]option
}

type option struct {
	// name is the first of its names.
	name string
	// value is roleNone for a flag.
	value    role
	attached bool
}

//go:embed programs
var data embed.FS

// load panics, since the data is part of the program and every test reads it.
func load[T any](file string) (into T) {
	text, err := data.ReadFile("programs/" + file + ".yaml")
	if err == nil {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		err = decoder.Decode(&into)
	}
	if err != nil {
		panic(fmt.Sprintf("shellrule: reading %s: %v", file, err))
	}
	return into
}

// programs is by name, or by name and subcommand.
var programs = sync.OnceValue(func() map[string]*program {
	all := map[string]*program{}
	for file, preset := range map[string]config.Preset{"coding": config.Coding, "others": ""} {
		for names, p := range load[map[string]program](file) {
			p.preset, p.options = preset, map[string]option{}
			p.addOptions(p.Flags, option{})
			for role, options := range p.Values {
				p.addOptions(options, option{value: role})
			}
			for role, options := range p.Attached {
				p.addOptions(options, option{value: role, attached: true})
			}
			for name := range strings.SplitSeq(names, ", ") {
				named := p
				named.name, all[name] = name, &named
			}
		}
	}
	return all
})

func (p *program) addOptions(options string, o option) {
	for names := range strings.FieldsSeq(strings.Replace(options, "-NUM", "-0,-1,-2,-3,-4,-5,-6,-7,-8,-9", 1)) {
		o.name, _, _ = strings.Cut(names, ",")
		for name := range strings.SplitSeq(names, ",") {
			p.options[name] = o
		}
	}
}

// lookUp returns a command's program, or nil, and the words that follow its name and subcommands.
func lookUp(args []argument) (p *program, rest []argument) {
	const longestName = 3
	name := ""
	for i, arg := range args[:min(len(args), longestName)] {
		if arg.certainty != exact || arg.text == "" || strings.Contains(arg.text, " ") {
			break
		}
		if name += arg.text; programs()[name] != nil {
			p, rest = programs()[name], args[i+1:]
		}
		name += " "
	}
	return p, rest
}

// runner is the way in which a program runs what it is given.
type runner string

const (
	notRunner   runner = ""
	wrapper     runner = "wrapper"     // runs a program, or a script of its own kind, that its words give
	repeater    runner = "repeater"    // a wrapper that adds words which it finds or reads
	interpreter runner = "interpreter" // runs code from its words, or else from its input
	shell       runner = "shell"       // runs shell code from its words or its input
)

var runners = sync.OnceValue(func() map[string]runner {
	byName := map[string]runner{}
	lists := load[map[runner]string]("runners")
	for _, kind := range []runner{wrapper, repeater, interpreter, shell} {
		for name := range strings.FieldsSeq(lists[kind]) {
			byName[name] = kind
		}
	}
	return byName
})

// runnerAt is for a command's i-th word. It takes no note of a program's folder or version, as in /usr/bin/python3.12.
func runnerAt(args []argument, i int) runner {
	if args[i].text == "." && (i == 0 || slices.Contains([]string{"command", "builtin"}, args[i-1].text)) { // anywhere else it is a folder
		return shell
	}
	return runners()[strings.TrimRight(path.Base(args[i].text), "0123456789.")]
}
