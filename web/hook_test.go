package web_test

import (
	"fmt"
	"testing"

	"toolgate/internal/dev/gatetest"
)

func TestAHooksCallIsShownAsItsHostWouldRunIt(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), `
upstreams: {laptop: {protocol: hook}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools:
  shell: {hook: shell, rules: [{shell: body.command, preset: coding}]}
  write: {hook: write, rules: [{file: body.paths, within: [.], levels: {FILE_OUTSIDE: high}}]}
`)
	send := func(host, name, tool, input string) gatetest.Answer {
		return s.Send("POST /_gateway/hooks/"+host, fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s","cwd":"/app","tool_use_id":"1","tool_name":%q,"tool_input":%s}`, name, tool, input))
	}
	const command = `{"command":"make '<b>'"}`
	id := send("claude", "PreToolUse", "Bash", command).WantHeld().CallID()
	s.visit("alice", "/calls/"+id).says(200, "The command", "claude, with its tool Bash", "/app", "Approving lets the agent’s host run", "Run make '<b>'", "!type into")
	s.visit("alice", "/calls/"+send("codex", "PreToolUse", "Bash", command).WantHeld().CallID()).says(200, "Codex can type into a command")
	s.Approve("alice", id).Want(200)
	s.visit("alice", "/calls/"+id).says(200, "It waits for its agent", "!Run it now")
	send("claude", "PreToolUse", "Bash", command).Want(200)
	s.visit("alice", "/calls/"+id).says(200, "its host has not said whether it ran", "!Sent")
	send("claude", "PostToolUseFailure", "Bash", command).Want(200)
	s.visit("alice", "/calls/"+id).says(200, "It may have had effects", "!upstream refused")

	edit := send("claude", "PreToolUse", "Edit", `{"file_path":"/etc/a","old_string":"one","new_string":"two"}`).WantHeld().CallID()
	patch := send("codex", "PreToolUse", "apply_patch", `{"command":"*** Update File: /etc/a\n-one\n+two"}`).WantHeld().CallID()
	for _, id := range []string{edit, patch} {
		s.visit("alice", "/calls/"+id).says(200, "Change /etc/a", "1 line added, 1 removed").has(`<ins data-n="\d*">(.*?)</ins>`, "two")
	}

	s.visit("alice", "/policy").says(200, "laptop shell", "body.paths is outside the workspace")
	s.visit("alice", "/policy", "request", "laptop shell", "body", `{"command":"make"}`).says(200, "Run make")
}
