package web

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/rules"
)

// This file words what a tool's answers leave behind, and what they hide, for the policy page.

func (w policyWords) answerNotes(tool *rules.Tool) (notes []string) {
	if len(tool.Marks) > 0 {
		notes = append(notes, "Its answers mark the session as "+markWords(tool.Marks)+".")
	}
	for spec := range tool.EachRule() {
		if len(spec.Marks) > 0 && w.ShowsRule(tool, spec) {
			when := "its " + string(spec.Kind) + " rule finds anything"
			if spec.If != nil {
				when = w.condition(*spec.If)
			}
			notes = append(notes, "An answer marks the session as "+markWords(spec.Marks)+" when "+when+".")
		}
	}
	var hidden []string
	for _, f := range tool.Mask.Fields {
		hidden = append(hidden, f.String())
	}
	if tool.Mask.Secrets {
		hidden = append(hidden, "secrets such as keys and tokens")
	}
	if hidden != nil {
		notes = append(notes, "Masked in what the agent receives: "+strings.Join(slices.Compact(hidden), ", ")+".")
	}
	if tool.KeepsReads() {
		notes = append(notes, "Its reads are kept as calls, with their requests.")
	}
	return notes
}

func markWords(marks []config.Mark) string {
	words := make([]string, len(marks))
	for i, mark := range marks {
		words[i] = string(mark)
	}
	return strings.Join(words, " and ")
}

// sessions says how marks are kept. It is empty if the policy has none.
func (w policyWords) sessions() string {
	if !w.Rules.HasMarks() {
		return ""
	}
	idle := display.Duration(w.Config.Sessions.Idle)
	if w.Config.Sessions.Per == config.PerAgent {
		return "All of an agent’s calls share their marks, whatever session they name. The marks end once the agent has made no call for " + idle + "."
	}
	return "Marks belong to the session that a call names, and end once that has made no call for " + idle +
		". A call that names no session sees all of its agent’s marks, and all of that agent’s calls see its own."
}
