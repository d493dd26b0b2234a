package console

import (
	"slices"
	"strings"

	"toolgate/internal/display"
	"toolgate/internal/hook"
	"toolgate/internal/request"
)

// HookContext is what a call's page shows of a coding agent's own tool.
type HookContext struct {
	request.Hook
	// Command is nil unless the tool is a shell.
	Command *Line
}

// describeHook sets a command or a patch apart from the rest of the request.
func (p *CallPage) describeHook() {
	p.Hook = &HookContext{Hook: *p.body.Request.Hook}
	switch {
	case p.Hook.Name == hook.ShellTool:
		if p.Hook.Command = p.Body.line("body.command"); p.Hook.Command != nil {
			p.Hook.Command.Moved = true
		}
	case p.Hook.Name == hook.WriteTool && p.Hook.Host == string(hook.Codex):
		if patch := p.Body.line("body.patch"); patch != nil {
			p.Difference = &Difference{shown: display.Table{Room: differenceRoom}}
			p.Difference.addPatch(valuesOf(p.Request).byField[patch.Field].Text)
			patch.Moved = !p.Difference.Texts[0].Cut
		}
	}
}

// line returns the one that has a field's value, or nil.
func (l Listing) line(field string) *Line {
	if i := slices.IndexFunc(l.Lines, func(line Line) bool { return line.Field == field && line.HasValue }); i >= 0 {
		return &l.Lines[i]
	}
	return nil
}

// addPatch shows one of Codex's patches as it is written, since the gateway cannot see the files.
func (d *Difference) addPatch(patch string) {
	change := TextChange{Name: "The patch"}
	for text := range strings.SplitSeq(patch, "\n") {
		line := TextLine{Kind: Kept, Text: text}
		if added, is := strings.CutPrefix(text, "+"); is {
			line, change.Added = TextLine{Kind: Added, Text: added}, change.Added+1
		} else if removed, is := strings.CutPrefix(text, "-"); is {
			line, change.Removed = TextLine{Kind: Removed, Text: removed}, change.Removed+1
		} else {
			line.Text = strings.TrimPrefix(text, " ")
		}
		d.addLine(&change, line)
	}
	d.Texts = append(d.Texts, change)
}
