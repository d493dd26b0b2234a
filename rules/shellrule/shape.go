package shellrule

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/display"
	"toolgate/rules/finding"
)

const (
	// hole stands for free operands in a shape's Key. No text that parses has it.
	hole = "\x00"
	// wordsRoom bounds a shape's Words.
	wordsRoom display.Room = 240
)

// operandKind names the operands of a program that a grant may let vary.
type operandKind string

// operandPatterns lacks the kind "nothing".
var operandPatterns = map[operandKind]*regexp.Regexp{
	// A leading +, @ or : makes an option, a file of options or a pattern for some programs.
	"files": regexp.MustCompile(`^[^-+@:]`),
	// A name in a registry, with or without a version: no URL, path, archive or repository.
	"packages": regexp.MustCompile(`^(@[\w.-]+/)?\w[\w-]*(\.js|\.io)?(\[[\w,-]+\])?([@=<>~^!]+(\d[\d.,=<>!*]*|latest))?$`),
	// No + that forces a push, and no : that deletes a branch.
	"branches": regexp.MustCompile(`^\w[\w./-]*$`),
	"urls":     regexp.MustCompile(`^https?://`),
}

var (
	scriptFile = regexp.MustCompile(`\.(py|[cm]?js|ts|rb|pl|php|lua)$`)
	// To a program that is not known, any other word may be a subcommand, a script or a program.
	dataFile = regexp.MustCompile(`^[\w./][\w./ -]*\.(txt|md|csv|tsv|log|json|xml|html|pdf|png|jpe?g|gif|svg)$`)
)

// wellKnown is lookUp for the programs whose data says what a grant may free.
func wellKnown(args []argument) (*program, []argument) {
	if p, rest := lookUp(args); p != nil && p.Free != "" {
		return p, rest
	}
	return nil, nil
}

// Shape implements finding.Shaper. It is the text with a hole in place of the operands that may vary.
// The paths that a finding is about stay as well.
func (c *checker) Shape(text, code string, whole bool) (finding.Subject, bool) {
	o, ok := c.workOut(text)
	if !ok {
		return finding.Subject{}, false
	}
	paths, remarks := o.pathsOf(code), ""
	if paths != nil {
		remarks = ", on the same paths"
	}
	// A computed word may take its value from any step.
	amongOthers := c.judgesPaths && !whole && !o.computes && !o.defines
	if amongOthers {
		var err error
		if text, err = o.heldSteps(); err != nil {
			return finding.Subject{}, false
		}
		if o, ok = c.workOut(text); !ok {
			return finding.Subject{}, false
		}
		remarks += ", alone or among commands that pass"
	}
	key := withHoles(text, o.freeOperands())
	if key == text && !amongOthers {
		return finding.Subject{Key: text}, true
	}
	words := describeShape(key) + remarks
	if paths != nil {
		key += hole + hole + strings.Join(paths, hole)
	}
	return finding.Subject{Key: key, Words: words}, true
}

func withHoles(text string, free []freeOperand) string {
	var key strings.Builder
	end := 0
	for i, operand := range free {
		between := text[end:operand.from()]
		if joins := i > 0 && operand.many && strings.Trim(between, " \t") == ""; !joins {
			key.WriteString(between + hole)
		}
		end = operand.to()
	}
	return key.String() + text[end:]
}

// pathsOf returns the paths that cause findings with a code, each with what is done to it.
func (o *outline) pathsOf(code string) (paths []string) {
	for _, objection := range o.objections {
		if objection.code == code && objection.path != "" {
			paths = append(paths, objection.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// describeShape gives one line, in which only a hole reads as an ellipsis.
func describeShape(key string) string {
	words := strings.NewReplacer(hole, "…", "…", "...").Replace(strings.TrimSpace(key))
	return display.Clip(display.Flatten(words), wordsRoom)
}

// freeOperand is a word that may vary. With many, it is one with the free operands next to it.
type freeOperand struct {
	argument
	many bool
}

// freeOperands returns them in the order of the text. What one command is given can reach another, through a pipe,
// a file or $_, and be code or an option there. So a command has none unless all the others are well known.
func (o *outline) freeOperands() (free []freeOperand) {
	if o.defines || o.computes && o.statements > 1 {
		return nil
	}
	commands := slices.DeleteFunc(slices.Clone(o.commands), func(one command) bool {
		p, _ := wellKnown(one.args)
		return p != nil && (p.Filter || one.input != unknownInput)
	})
	if len(commands) > 1 {
		return nil
	}
	if len(commands) == 0 {
		commands = o.commands
	}
	for _, one := range commands {
		if p, rest := wellKnown(one.args); p != nil {
			free = append(free, p.freeAmong(rest)...)
		} else {
			free = append(free, dataFiles(one.args)...)
		}
	}
	slices.SortFunc(free, func(a, b freeOperand) int { return cmp.Compare(a.from(), b.from()) })
	return free
}

// dataFiles returns what is free for a program that is not known. It stops at a
// runner, and at the first word that may be an option, which may take any number of values.
func dataFiles(args []argument) (free []freeOperand) {
	for i, arg := range args {
		if arg.isOption() || arg.certainty >= unanchored || runnerAt(args, i) != notRunner {
			break
		}
		if i > 0 && arg.certainty == exact && dataFile.MatchString(arg.text) {
			free = append(free, freeOperand{argument: arg})
		}
	}
	return free
}

func (p *program) freeAmong(args []argument) (free []freeOperand) {
	var mayBeValue, isMessage bool // of the next word
	operands := 0
	for _, arg := range args {
		switch {
		case arg.certainty >= unanchored || arg.isOption():
			isMessage = !mayBeValue && p.takesMessage(arg)
			mayBeValue = !p.isWholeOption(arg)
			continue
		case isMessage && arg.certainty == exact:
			free = append(free, freeOperand{argument: arg})
		case mayBeValue:
		default:
			if operands++; operands > p.Kept && p.frees(arg) {
				free = append(free, freeOperand{arg, p.Many})
			}
		}
		mayBeValue, isMessage = false, false
	}
	return free
}

func (p *program) frees(arg argument) bool {
	// npm takes these for the value of the flag before them.
	switches := slices.Contains([]string{"true", "false", "null"}, arg.text)
	pattern := operandPatterns[p.Free]
	return pattern != nil && arg.certainty != inHome && !switches && pattern.MatchString(arg.text)
}

// isWholeOption reports whether an option leaves the next word alone.
func (p *program) isWholeOption(arg argument) bool {
	switch {
	case arg.certainty != exact:
		return false
	case strings.HasPrefix(arg.text, "--"):
		return arg.text == "--" || strings.Contains(arg.text, "=") || p.hasFlag(arg.text)
	}
	return p.hasLetters(arg.text[1:])
}

// takesMessage reports whether an option is such as -m or -am.
func (p *program) takesMessage(arg argument) bool {
	last := len(arg.text) - 1
	return arg.certainty == exact && last > 0 && p.options["-"+arg.text[last:]].value == roleMessage && p.hasLetters(arg.text[1:last])
}

func (p *program) hasFlag(name string) bool {
	o, known := p.options[name]
	return known && o.value == roleNone
}

func (p *program) hasLetters(letters string) bool {
	return !strings.ContainsFunc(letters, func(letter rune) bool { return !p.hasFlag("-" + string(letter)) })
}
