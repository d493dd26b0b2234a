package manifest

import (
	"strings"
	"testing"
)

func TestChangesToAHooksPolicy(t *testing.T) {
	const read = "  read: {hook: read, rules: [{file: body.paths, protect: [~/.ssh]}]}\n"
	const was = "upstreams: {laptop: {protocol: hook}}\ntools:\n" + read +
		"  write: {hook: write, rules: [{file: body.paths, within: [.]}]}\n"
	added := func(tool string) [2]string { return [2]string{read, read + "  added: " + tool + "\n"} }
	for change, widens := range map[[2]string]bool{
		{read, ""}:                              true,
		{"within: [.]", "within: [..]"}:         true,
		{"within: [.]", "within: [., ~/notes]"}: true,
		{"hook: write", "hook: [write, Cr*]"}:   true,
		added("{hook: shell}"):                  true,
		added(`{hook: "mcp__*"}`):               true,

		{"[~/.ssh]", "[~/.ssh, .git]"}:         false,
		added("{hook: TodoWrite}"):             false,
		added("{hook: WebSearch, risk: high}"): false,
	} {
		findings := Verify(compiled(t, was), compiled(t, strings.Replace(was, change[0], change[1], 1))).Findings
		if (len(findings) > 0) != widens {
			t.Errorf("from %q to %q: got %v", change[0], change[1], findings)
		}
	}
}
