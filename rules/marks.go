package rules

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/request"
)

// This file is what a policy says of marks: which calls leave them, and which read them.

// maxMarks bounds the different marks of a config, and so what one session can hold.
const maxMarks = 32

// markUse is where a mark is first left, and whether anything reads it.
type markUse struct {
	pos  config.Position
	read bool
}

// findMarks comes before anything that may read a mark is compiled.
func (c *compiler) findMarks() {
	c.marks = map[config.Mark]*markUse{}
	for mark, pos := range marksLeft(c.cfg) {
		if use := c.marks[mark]; use == nil || pos.Line < use.pos.Line {
			c.marks[mark] = &markUse{pos: pos}
		}
	}
	c.policy.hasMarks = len(c.marks) > 0
	if names := slices.Sorted(maps.Keys(c.marks)); len(names) > maxMarks {
		c.problems.Addf(c.marks[names[maxMarks]].pos, "the config has %d different marks, and may have %d; let tools share them", len(names), maxMarks)
	}
}

// marksLeft yields each mark that a config names, with the upstream, tool or rule that leaves it.
func marksLeft(cfg *config.Config) iter.Seq2[config.Mark, config.Position] {
	return func(yield func(config.Mark, config.Position) bool) {
		var sources []config.Rule
		for _, up := range cfg.Upstreams {
			if up != nil {
				sources = append(append(sources, config.Rule{Marks: up.Marks, Pos: up.Pos}), up.Rules...)
			}
		}
		for _, tool := range cfg.Tools {
			if tool != nil {
				sources = append(append(sources, config.Rule{Marks: tool.Marks, Pos: tool.Pos}), tool.Rules...)
			}
		}
		for _, source := range sources {
			for _, mark := range source.Marks {
				if !yield(mark, source.Pos) {
					return
				}
			}
		}
	}
}

// readMark notes that a field of the session is read. It says why that can never have a value, or returns "".
func (p place) readMark(f request.Field) (why string) {
	if p.stage != judged {
		return "marks are read only to judge a call; use it in a rule or a budget"
	}
	var names []string
	for mark, use := range p.marks {
		use.read = use.read || f.Mark() == "" || f.Mark() == mark
		names = append(names, string(mark))
	}
	switch suggestion := config.Suggest(string(f.Mark()), names); {
	case p.marks[f.Mark()] != nil, f.Mark() == "" && len(names) > 0:
		return ""
	case suggestion != "":
		return "nothing leaves that mark" + suggestion
	default:
		return `nothing leaves that mark; add it to a tool or a rule, as in "marks: [` + strings.ToLower(cmp.Or(string(f.Mark()), "private")) + `]"`
	}
}

// lintMarks comes after all that may read a mark has been compiled.
func (c *compiler) lintMarks() {
	for mark, use := range c.marks {
		if !use.read {
			c.policy.warnings.Addf(use.pos, "no rule reads the mark %s; test it with session.marks.%[1]s: {present: true}", mark)
		}
	}
}

// HasMarks reports whether any call can leave a mark. If not, sessions need no keeping.
func (p *Policy) HasMarks() bool { return p.hasMarks }

// CheckMarks returns an error unless some call can leave each of these marks.
func (p *Policy) CheckMarks(marks []config.Mark) error {
	var known []string
	for mark := range marksLeft(p.cfg) {
		known = append(known, string(mark))
	}
	for _, mark := range marks {
		if !slices.Contains(known, string(mark)) {
			return fmt.Errorf("nothing in the config leaves the mark %q%s", mark, config.Suggest(string(mark), known))
		}
	}
	return nil
}

// ReadsMarks reports whether a call's verdict can depend on its session's marks.
func (t *Tool) ReadsMarks() bool {
	return t.readsMarks || slices.ContainsFunc(t.lookalikes, func(like lookalike) bool { return like.tool.readsMarks })
}

func readsSession(fields []request.Field) bool {
	return slices.ContainsFunc(fields, func(f request.Field) bool { return f.Root() == request.RootSession })
}

// UniteMarks returns the marks of all the lists, in order and each once.
func UniteMarks(lists ...[]config.Mark) []config.Mark {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// KeepsReads reports whether a read of the tool, or of one that it looks like, is to be stored as a call.
func (t *Tool) KeepsReads() bool {
	return t.Config != nil && t.Config.Record || slices.ContainsFunc(t.lookalikes, func(like lookalike) bool { return like.tool.KeepsReads() })
}

// heldForMarks reports whether a rule that holds the call reads its session's marks. The doubt is then
// about all that the call says, so a grant frees only the fields that its reviewer names.
func (t *Tool) heldForMarks(s *request.Scope) bool {
	return t.readsMarks && slices.ContainsFunc(t.rules, func(r *rule) bool {
		_, held := t.Approval(r.spec.Risk)
		return held && r.when != nil && readsSession(r.fields) && r.when.decide(s) != no
	})
}
