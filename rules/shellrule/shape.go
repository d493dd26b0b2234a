package shellrule

import (
	"cmp"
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

// Shape implements finding.Shaper. It is the text as it was written, with a hole in place of the operands that may vary.
func (c *checker) Shape(text string) (finding.Subject, bool) {
	o, ok := c.workOut(text)
	if !ok {
		return finding.Subject{}, false
	}
	free := o.freeOperands()
	if len(free) == 0 {
		return finding.Subject{Key: text}, true
	}
	var key strings.Builder
	end := 0
	for i, operand := range free {
		between := text[end:operand.from]
		if joins := i > 0 && operand.many && strings.Trim(between, " \t") == ""; !joins {
			key.WriteString(between + hole)
		}
		end = operand.to
	}
	key.WriteString(text[end:])
	return finding.Subject{Key: key.String(), Words: describeShape(key.String())}, true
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
		p, _, known := lookUp(one.args)
		return known && (p.filter || one.input != unknownInput)
	})
	if len(commands) > 1 {
		return nil
	}
	if len(commands) == 0 {
		commands = o.commands
	}
	for _, one := range commands {
		if p, rest, known := lookUp(one.args); known {
			free = append(free, p.freeAmong(rest)...)
		} else {
			free = append(free, dataFiles(one.args)...)
		}
	}
	slices.SortFunc(free, func(a, b freeOperand) int { return cmp.Compare(a.from, b.from) })
	return free
}

// dataFiles returns what is free for a program that is not known. It stops at a
// runner, and at the first word that may be an option, which may take any number of values.
func dataFiles(args []argument) (free []freeOperand) {
	for i, arg := range args {
		if arg.isOption() || arg.certainty == computed || runnerAt(args, i) != notRunner {
			break
		}
		if i > 0 && arg.certainty == exact && dataFile.MatchString(arg.text) {
			free = append(free, freeOperand{argument: arg})
		}
	}
	return free
}

func (p program) freeAmong(args []argument) (free []freeOperand) {
	var mayBeValue, isMessage bool // of the next word
	operands := 0
	for _, arg := range args {
		switch {
		case arg.certainty == computed || arg.isOption():
			isMessage = !mayBeValue && p.takesMessage(arg)
			mayBeValue = !p.isWholeOption(arg)
			continue
		case isMessage && arg.certainty == exact:
			free = append(free, freeOperand{argument: arg})
		case mayBeValue:
		default:
			if operands++; operands > p.kept && p.frees(arg) {
				free = append(free, freeOperand{arg, p.many})
			}
		}
		mayBeValue, isMessage = false, false
	}
	return free
}

func (p program) frees(arg argument) bool {
	// npm takes these for the value of the flag before them.
	switches := slices.Contains([]string{"true", "false", "null"}, arg.text)
	return p.operand != nil && arg.certainty != inHome && !switches && p.operand.MatchString(arg.text)
}

// isWholeOption reports whether an option leaves the next word alone.
func (p program) isWholeOption(arg argument) bool {
	switch {
	case arg.certainty != exact:
		return false
	case strings.HasPrefix(arg.text, "--"):
		return arg.text == "--" || strings.Contains(arg.text, "=") || p.hasFlag(arg.text)
	}
	return p.hasLetters(arg.text[1:])
}

// takesMessage reports whether an option is such as -m or -am.
func (p program) takesMessage(arg argument) bool {
	before, ends := strings.CutSuffix(arg.text, p.message)
	return p.message != "" && arg.certainty == exact && ends && p.hasLetters(before[1:])
}

func (p program) hasFlag(option string) bool { return slices.Contains(strings.Fields(p.flags), option) }

func (p program) hasLetters(letters string) bool {
	return !strings.ContainsFunc(letters, func(letter rune) bool { return !p.hasFlag("-" + string(letter)) })
}
