// Package shellrule judges a shell script by every command it could run, and by what those read and write.
//
// parse.go and syntax.go refuse text that cannot be trusted, and script.go and loop.go follow the statements. command.go
// decides whether each command may run. operands.go gives each of its words a role, from the data that program.go
// loads, and paths.go judges those that are paths. outline.go and shape.go say what a grant may cover.
package shellrule

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/rules/filerule"
	"toolgate/rules/finding"
)

const (
	codeNotAllowed = "SHELL_NOT_ALLOWED"
	codeOutside    = "SHELL_OUTSIDE"
	codeProtected  = "SHELL_PROTECTED"
	codeUnclear    = "SHELL_UNCLEAR"
	codeDenied     = "SHELL_DENIED"
	codeInvalid    = "SHELL_INVALID"
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeNotAllowed: config.High, codeOutside: config.High, codeProtected: config.High, codeUnclear: config.High,
	codeDenied: config.Deny, codeInvalid: config.Deny,
}}

type checker struct {
	finding.Catalog
	preset config.Preset
	allow  []allowEntry
	deny   []denyEntry
	env    []string
	bounds *filerule.Bounds
	// judgesPaths is false for a rule that goes only by the first words of each command.
	judgesPaths bool
	// confined says that paths must be within some folders, which makes it safe to let redirections write.
	confined bool
}

// New returns the checker for a shell rule.
func New(rule config.Rule) (finding.Checker, error) { return NewAt(rule, filerule.Site{}) }

// NewAt is New for the calls that run at one site.
func NewAt(rule config.Rule, site filerule.Site) (_ finding.Checker, err error) {
	c := &checker{Catalog: catalog, preset: rule.Preset, env: rule.Env, judgesPaths: rule.JudgesPaths()}
	var defaultBase filerule.Path
	if rule.Within == nil {
		defaultBase = filerule.Workspace
		if rule.Preset != "" {
			rule.Within = []string{"."}
		}
	}
	c.confined = rule.Within != nil
	if c.bounds, err = filerule.NewBounds(rule, site, defaultBase); err != nil {
		return nil, err
	}
	if c.allow, err = readAllowEntries(rule.Allow, c.bounds); err != nil {
		return nil, err
	}
	if c.deny, err = readDenyEntries(rule.Deny); err != nil {
		return nil, err
	}
	return c, checkVariableNames(rule.Env)
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	_, r := c.judge(text)
	return r.findings(c.Catalog)
}

// judge returns the parsed text, if it can be parsed, and all that there is against it.
func (c *checker) judge(text string) (*syntax.File, *report) {
	s := &script{checker: c, report: &report{}, text: text}
	start := c.bounds.Start
	if c.judgesPaths && !start.Equal(c.bounds.Base) { // a command that names no path works there
		s.resolvedPath(start, finding.Quote(start.String())+", where the command starts,", roleFolder)
	}
	return s.run(folders{start}), s.report
}

// Locate points at each command, redirection or other piece of syntax that causes a finding.
func (c *checker) Locate(text string, codes []string) (parts []display.Span) {
	_, r := c.judge(text)
	for _, o := range r.objections {
		if o.node != nil && slices.Contains(codes, o.code) {
			parts = append(parts, display.Span{From: int(o.node.Pos().Offset()), To: int(o.node.End().Offset())})
		}
	}
	return slices.Compact(parts)
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:@%+,-]+$`)

// Join implements finding.Joiner, for a list such as ["git", "status"].
func (c *checker) Join(words []string) (string, bool) {
	if len(words) < 2 || strings.ContainsAny(words[0], " \t\n") || !c.judgesPaths && c.mayHideCommand(words) {
		return "", false
	}
	quoted := slices.Clone(words)
	for i, word := range words {
		if !needsNoQuotes.MatchString(word) || syntax.IsKeyword(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " "), true
}

var plainOption = regexp.MustCompile(`^-[\w=,.-]*$`)

// mayHideCommand is for a rule that judges no paths, whose field may be a list of commands. It reports whether an entry
// would pass as an operand what could be a command of its own, such as the second of ["ls", "reboot"].
func (c *checker) mayHideCommand(words []string) (may bool) {
	for _, e := range c.allow {
		if e.matches(invocation{in: folders{c.bounds.Start}}, words[0], words) {
			if may = slices.ContainsFunc(words[len(e.words):], func(word string) bool { return !plainOption.MatchString(word) }); !may {
				return false
			}
		}
	}
	return may
}
