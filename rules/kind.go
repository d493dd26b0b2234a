package rules

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/rules/emailrule"
	"toolgate/rules/finding"
)

const (
	// maxTexts bounds the elements that one rule parses: a parser's fixed cost makes
	// many short texts far dearer than one long one.
	maxTexts = 1000
	// maxProgramBytes bounds a list of statements or commands together, as their own
	// limits bound each. A list must not be a way to have more parsed.
	maxProgramBytes = 256 << 10
)

// rule is a condition, or else a checker for the one field in fields.
type rule struct {
	spec    *config.Rule
	fields  []request.Field
	when    *condition
	checker finding.Checker
	// named lists the path parameters that the condition tests; see namedParameters.
	named []string
}

// EachRule yields the tool's rules and its upstream's. With each comes the level of every finding that it can have, or nil for a condition.
func (t *Tool) EachRule() iter.Seq2[*config.Rule, map[string]config.Level] {
	return func(yield func(*config.Rule, map[string]config.Level) bool) {
		for _, r := range t.rules {
			var levels map[string]config.Level
			if r.checker != nil {
				levels = r.checker.Codes()
				maps.Copy(levels, r.spec.Levels)
			}
			if !yield(r.spec, levels) {
				return
			}
		}
	}
}

func (r *rule) decidesEffect() bool {
	return r.spec.Kind == config.KindSQL || r.spec.Kind == config.KindGraphQL
}

func (p place) rules(specs []config.Rule) []*rule {
	var rules []*rule
	for i := range specs {
		r := &rule{spec: &specs[i]}
		if r.spec.If != nil {
			reported := len(p.problems)
			r.when = p.condition(r.spec.If)
			r.fields, r.named = r.when.fields, namedParameters(*r.spec.If)
			if len(p.problems) == reported {
				p.lintRule(r)
			}
		} else if !p.kind(r) {
			continue
		}
		rules = append(rules, r)
	}
	return rules
}

var unsetName = regexp.MustCompile(`\$\{[^}]*\}`)

// withStandIns gives a rule well-formed paths, hosts and names where a name is unset,
// so that commands which run without the environment can still compile it.
func withStandIns(cfg *config.Config, spec config.Rule) config.Rule {
	if !cfg.Unset {
		return spec
	}
	replace := func(standIn string, lists ...*[]string) {
		for _, list := range lists {
			*list = slices.Clone(*list)
			for i, text := range *list {
				(*list)[i] = unsetName.ReplaceAllString(text, standIn)
			}
		}
	}
	paths := []*[]string{&spec.Within, &spec.Except}
	names := []*[]string{&spec.Tables, &spec.Functions, &spec.Allow, &spec.Deny, &spec.Env}
	if spec.Kind == config.KindSQL {
		names = append(names, &spec.Protect)
	} else {
		paths = append(paths, &spec.Protect)
	}
	spec.Base = unsetName.ReplaceAllString(spec.Base, "/unset")
	replace("/unset", paths...)
	replace("unset", names...)
	replace("unset.invalid", &spec.Hosts, &spec.Domains)
	return spec
}

func (p place) kind(r *rule) bool {
	if checkers[r.spec.Kind] == nil {
		return false // the loader could not read it, and has said so
	}
	field, ok := fixedField("body"), true
	if r.spec.Kind != config.KindSchema {
		field, ok = p.field(r.spec.Field)
	}
	r.fields = []request.Field{field}
	var err error
	if r.checker, err = p.newChecker(withStandIns(p.cfg, *r.spec)); err != nil {
		for line := range strings.Lines(err.Error()) {
			p.problems.Addf(r.spec.Pos, "%s rule: %s", r.spec.Kind, strings.TrimSpace(line))
		}
		return false
	}
	codes := slices.Sorted(maps.Keys(FindingLevels(r.spec.Kind, r.checker.Codes())))
	for code := range r.spec.Levels {
		if !slices.Contains(codes, code) {
			p.problems.Addf(r.spec.Pos, "levels: %s rules have no finding %q%s", r.spec.Kind, code,
				cmp.Or(config.Suggest(code, codes), "; use one of "+strings.Join(codes, ", ")))
		}
	}
	return ok
}

// statements sums up the texts that sql and graphql rules were given.
type statements struct {
	reads, writes, absent bool
}

// effect returns a call's effect, given the declared one. A statement that writes
// turns a read into a write. Statements that all only read turn a write into a read
// only if mayRead. That is false if the tool declares an effect, or if no tool
// matched, since the endpoint may then ignore the statement altogether.
func (s statements) effect(declared config.Effect, mayRead bool) config.Effect {
	switch {
	case s.writes && declared == config.Read:
		return config.Write
	case s.reads && !s.writes && !s.absent && mayRead:
		return config.Read
	default:
		return declared
	}
}

func (s *statements) add(v request.Value, findings []finding.Finding) {
	switch {
	case missing(v):
		s.absent = true
	case slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Read }):
		s.reads = true
	default:
		s.writes = true
	}
}

// check runs a rule's checker on each element of its field.
func (j *judgement) check(r *rule, s *request.Scope, write bool, seen *statements) error {
	values, err := s.Lookup(r.fields[0])
	if err != nil {
		return err
	}
	first := len(j.causes)
	if r.spec.Kind == config.KindSchema {
		findings := []finding.Finding{r.checker.Invalid("The body is missing or cannot be read.")}
		if body := values[0].JSON(); body != nil {
			findings = r.checker.Check(string(body), write)
		}
		for _, f := range findings {
			j.found(r, first, f)
		}
		return nil
	}
	if excess := r.excess(values); excess != "" {
		seen.writes = seen.writes || r.decidesEffect()
		j.found(r, first, r.checker.Invalid(excess))
		return nil
	}
	for v := range r.texts(values) {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		findings := r.findings(v, write)
		if r.decidesEffect() {
			seen.add(v.Value, findings)
		}
		for _, f := range findings {
			if v.isText && (v.Redacted(j.redact) || r.fields[0].Root() == request.RootBefore) {
				f.Detail = "" // it may quote a name from the text, and a denial would show the agent part of a snapshot
			}
			if c := j.found(r, first, f); len(c.Evidence) < maxEvidence {
				c.Evidence = addEvidence(c.Evidence, show([]request.Value{v.Value}, j.redact)...)
			}
		}
	}
	return nil
}

// excess says how a field's elements are too much to parse, or is "".
func (r *rule) excess(values []request.Value) string {
	isProgram := r.decidesEffect() || r.spec.Kind == config.KindShell
	count, size := 0, 0
	for v := range elements(values) {
		text, _ := v.Text()
		switch count, size = count+1, size+len(text); {
		case count > maxTexts:
			return fmt.Sprintf("%s has more than %d elements.", r.fields[0], maxTexts)
		case count > 1 && isProgram && size > maxProgramBytes:
			return fmt.Sprintf("The elements of %s are together longer than %d bytes.", r.fields[0], maxProgramBytes)
		}
	}
	return ""
}

// checkedValue is a value that a checker is given: a string, a list of words, or something that is no text.
type checkedValue struct {
	request.Value
	text   string
	isText bool
}

// texts yields the elements of a rule's field, except that a command's list of words is one text.
func (r *rule) texts(values []request.Value) iter.Seq[checkedValue] {
	return func(yield func(checkedValue) bool) {
		for i, whole := range values {
			if text, joined := r.joinWords(whole); joined {
				if !yield(checkedValue{whole, text, true}) {
					return
				}
				continue
			}
			for v := range elements(values[i : i+1]) {
				if text, _ := v.Text(); !yield(checkedValue{v, text, v.Kind() == request.String}) {
					return
				}
			}
		}
	}
}

func (r *rule) joinWords(list request.Value) (string, bool) {
	joiner, joins := r.checker.(finding.Joiner)
	if !joins || list.Kind() != request.List {
		return "", false
	}
	var words []string
	for v := range list.Elements() {
		if v.Kind() != request.String {
			return "", false
		}
		word, _ := v.Text()
		words = append(words, word)
	}
	return joiner.Join(words)
}

func (r *rule) findings(v checkedValue, write bool) []finding.Finding {
	problem := " cannot be read as text."
	if v.isText {
		return r.checker.Check(v.text, write)
	} else if missing(v.Value) {
		if r.spec.Kind == config.KindEmail && emailrule.MayBeMissing(v.Field()) {
			return nil
		}
		problem = " is missing."
	}
	return []finding.Finding{r.checker.Invalid(r.fields[0].String() + problem)}
}

// found returns the cause that has the finding's code, adding it if it is new. It
// looks only at j.causes[first:], which are this rule's.
func (j *judgement) found(r *rule, first int, f finding.Finding) *cause {
	for i := first; i < len(j.causes); i++ {
		if j.causes[i].Code == f.Code {
			addMessage(&j.causes[i].Reason, f.Detail)
			return &j.causes[i]
		}
	}
	reason := call.Reason{Code: f.Code, Message: strings.TrimSpace(f.Detail + " " + r.spec.Message), Remedy: r.remedyFor(f)}
	j.causes = append(j.causes, cause{cmp.Or(r.spec.Levels[f.Code], f.Level), reason})
	return &j.causes[len(j.causes)-1]
}
