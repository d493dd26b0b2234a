package hook

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// event is one of a host's, with members besides its session, folder, name and id.
func event(host Host, name, members string) []byte {
	id := `"tool_use_id":"use_1",`
	if host == Gemini {
		id = ""
	}
	return fmt.Appendf(nil, `{"session_id":"s","cwd":"/work/app","hook_event_name":%q,%s%s}`, name, id, members)
}

func before(host Host, tool, input string) (*Event, error) {
	name := "PreToolUse"
	if host == Gemini {
		name = "BeforeTool"
	}
	return Read(host, event(host, name, fmt.Sprintf(`"tool_name":%q,"tool_input":%s`, tool, input)))
}

func command(text string) string { return `{"command":` + strconv.Quote(text) + `}` }

const addsA = "*** Begin Patch\n*** Add File: a\n+$1\n*** End Patch"

func TestToolsTakeCommonNamesAndFields(t *testing.T) {
	const patchOfA = `{"patch":"*** Begin Patch\n*** Add File: a\n+$1\n*** End Patch","paths":["a"]}`
	for _, c := range []struct {
		host              Host
		tool, input, want string
	}{
		{Claude, "Bash", `{"timeout":5,"command":"ls","description":"List"}`, `shell /work/app {"command":"ls","timeout":5}`},
		{Claude, "Monitor", `{"command":"tail -f log","description":"Watch"}`, `shell /work/app {"command":"tail -f log"}`},
		{Claude, "Monitor", `{"ws":{"url":"wss://a.example"}}`, `Monitor /work/app {"ws":{"url":"wss://a.example"}}`},
		{Claude, "Read", `{"file_path":"/a","limit":2}`, `read /work/app {"limit":2,"paths":["/a"]}`},
		{Claude, "Grep", `{"pattern":"/x/"}`, `read /work/app {"paths":["."],"pattern":"/x/"}`},
		{Claude, "Grep", `{"pattern":"x","path":"src","glob":".env"}`, `read /work/app {"glob":".env","paths":["src","src/.env"],"pattern":"x"}`},
		{Claude, "Grep", `{"glob":"!a *.{b,c},.env"}`, `read /work/app {"glob":"!a *.{b,c},.env","paths":[".","*.{b,c}",".env"]}`},
		{Claude, "Glob", `{"pattern":"/etc/*.{a,b}","path":"src"}`, `read /work/app {"paths":["src","/etc/*.{a,b}"],"pattern":"/etc/*.{a,b}"}`},
		{Claude, "MultiEdit", `{"file_path":"/a","edits":[]}`, `write /work/app {"edits":[],"paths":["/a"]}`},
		{Claude, "NotebookEdit", `{"notebook_path":"/n.ipynb","new_source":"1"}`, `write /work/app {"new_source":"1","paths":["/n.ipynb"]}`},
		{Claude, "WebFetch", `{"url":"https://a.example","prompt":"Sum up"}`, `fetch /work/app {"urls":["https://a.example"]}`},
		{Claude, "Agent", `{"isolation":"remote"}`, `RemoteAgent /work/app {"isolation":"remote"}`},
		{Claude, "mcp__tracker__create", `{"description":"kept"}`, `mcp__tracker__create /work/app {"description":"kept"}`},
		{Claude, "Bash", command("apply_patch <<'EOF'\nx\nEOF"), `shell /work/app {"command":"apply_patch <<'EOF'\nx\nEOF"}`},
		{Codex, "view_image", `{"path":"a.png"}`, `read /work/app {"paths":["a.png"]}`},
		{Codex, "apply_patch", command(addsA + "\n"), "write /work/app " + patchOfA},
		{Codex, "Bash", command("apply_patch <<'EOF'\n" + addsA + "\nEOF\n"), "write /work/app " + patchOfA},
		{Codex, "Bash", command(`cd "../my lib" && apply_patch <<"END"` + "\n" + addsA + "\nEND"), "write /work/my lib " + patchOfA},
		{Codex, "freeform", `"text"`, `freeform /work/app {"input":"text"}`},
		{Gemini, "run_shell_command", `{"command":"ls","dir_path":"../lib/","wait_for_previous":true}`, `shell /work/lib {"command":"ls"}`},
		{Gemini, "run_shell_command", `{"command":"\ufeffcat .env\u00a0"}`, `shell /work/app {"command":"cat .env"}`},
		{Gemini, "run_shell_command", command("ssh -c aes host; sh a.sh"), `shell /work/app {"command":"ssh -c aes host; sh a.sh"}`},
		{Gemini, "write_file", `{"file_path":"/a/@types/100%.md"}`, `write /work/app {"paths":["/a/@types/100%.md"]}`},
		{Gemini, "list_directory", `{"dir_path":"src"}`, `read /work/app {"paths":["src"]}`},
		{Gemini, "read_many_files", `{"include":["a","../b/**","!c"]}`, `read /work/app {"include":["a","../b/**","!c"],"paths":[".","a","../b/**"]}`},
		{Gemini, "replace", `{"file_path":"/a","instruction":"x"}`, `write /work/app {"instruction":"x","paths":["/a"]}`},
		{Gemini, "web_fetch", `{"prompt":"https://a.example or\nhttp://b.example"}`, `fetch /work/app {"prompt":"https://a.example or\nhttp://b.example","urls":["https://a.example","http://b.example"]}`},
	} {
		e, err := before(c.host, c.tool, c.input)
		if err != nil {
			t.Errorf("%s %s: %v", c.tool, c.input, err)
		} else if got := e.Tool.Name + " " + e.Tool.Folder + " " + string(e.Arguments); got != c.want {
			t.Errorf("%s %s:\n got %s\nwant %s", c.tool, c.input, got, c.want)
		}
	}
}

func TestAPatchNamesEveryFileThatItTouches(t *testing.T) {
	paths, err := patchedFiles("*** Begin Patch\r\n*** Update File: a: b\r\n*** Move to: c\n@@\n-x\n+*** Add File: text\n*** End of File\n  *** Delete File: d \n*** End Patch")
	if got := strings.Join(paths, "|"); got != "a: b|c|d" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACommandThatDoesMoreThanPatchStaysACommand(t *testing.T) {
	quoted := "apply_patch <<'EOF'"
	for _, text := range []string{
		quoted + "; reboot\n" + addsA + "\nEOF",
		quoted + " && reboot\n" + addsA + "\nEOF",
		quoted + " > /etc/motd\n" + addsA + "\nEOF",
		quoted + " &\n" + addsA + "\nEOF",
		quoted + "\n" + addsA + "\nEOF\nreboot",
		quoted + "\n" + addsA + "\nEOF\nreboot\nEOF",
		"apply_patch <<EOF\n" + addsA + "\nEOF",
		"apply_patch <<-'EOF'\n" + addsA + "\n\tEOF\nreboot\nEOF",
		"PATH=. " + quoted + "\n" + addsA + "\nEOF",
		"./" + quoted + "\n" + addsA + "\nEOF",
		"reboot && " + quoted + "\n" + addsA + "\nEOF",
		"cd $(reboot) && " + quoted + "\n" + addsA + "\nEOF",
		"cd ~ && " + quoted + "\n" + addsA + "\nEOF",
		"cd a || " + quoted + "\n" + addsA + "\nEOF",
		quoted + "\r\n" + addsA + "\nEOF\r\nreboot\nEOF",
		"apply_patch",
	} {
		if e, err := before(Codex, "Bash", command(text)); err != nil || e.Tool.Name != ShellTool {
			t.Errorf("%q: got %+v, %v", text, e, err)
		}
	}
}

func TestAnEventThatCannotBeUnderstoodIsRefused(t *testing.T) {
	use := func(host Host, tool, input string) error {
		_, err := before(host, tool, input)
		return err
	}
	whole := func(host Host, body string) error {
		_, err := Read(host, []byte(body))
		return err
	}
	for want, err := range map[string]error{
		"not a JSON object":       whole(Claude, "ls"),
		"in the shape":            use(Claude, "Bash", `{"command":"ls","command":"reboot"}`),
		`"PreToolUse", which`:     whole(Gemini, `{"hook_event_name":"PreToolUse"}`),
		"needs a session_id":      whole(Claude, `{"hook_event_name":"PreToolUse","cwd":"/a"}`),
		"cwd is not an absolute":  whole(Claude, `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"a"}`),
		"no tool_use_id":          whole(Codex, `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/a"}`),
		"needs a tool_name":       use(Claude, "", `{}`),
		"is not an object":        use(Claude, "Bash", `null`),
		"needs command as text":   use(Codex, "Bash", `{"command":["ls"]}`),
		"not valid Unicode":       use(Claude, "Write", `{"file_path":"/a","content":"\ud83d"}`),
		"has paths":               use(Claude, "Read", `{"file_path":"/a","paths":["/b"]}`),
		"has a common name":       use(Codex, "Shell", `{"command":"ls"}`),
		"dir_path in its":         use(Gemini, "run_shell_command", `{"command":"ls","dir_path":1}`),
		"on a network share":      use(Gemini, "run_shell_command", `{"command":"ls","dir_path":"//host/a"}`),
		"names a drive":           use(Gemini, "run_shell_command", `{"command":"ls","dir_path":"C:/../keys"}`),
		"has a backslash":         use(Gemini, "run_shell_command", `{"command":"ls","dir_path":"a\\b/../keys"}`),
		"backslash and two dots":  use(Codex, "apply_patch", command(`*** Add File: a\b/../keys/c`)),
		"choice in braces":        use(Claude, "Glob", `{"pattern":"{src,/etc}/*"}`),
		"lead to another folder":  use(Claude, "Glob", `{"pattern":"{..,src}/*"}`),
		"has no URL":              use(Gemini, "web_fetch", `{"prompt":"a.example"}`),
		"names no file":           use(Codex, "apply_patch", command("*** Begin Patch\n*** End Patch")),
		"instruction other than":  use(Codex, "apply_patch", command("*** Add File: a\n*** Copy to: b")),
		"acts on another machine": use(Codex, "apply_patch", command(addsA)+`,"tool_target_is_remote":true`),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOutcomesClaimNoMoreThanTheHostSays(t *testing.T) {
	shellOutput := func(text string) string {
		return `"tool_name":"run_shell_command","tool_response":{"llmContent":` + strconv.Quote("<untrusted_context>\n"+text+"\n</untrusted_context>") + `}`
	}
	for _, c := range []struct {
		host          Host
		name, members string
		want          Outcome
	}{
		{Claude, "PostToolUse", `"tool_name":"Bash","tool_response":{"stdout":"\ud83d"}`, Succeeded},
		{Claude, "PostToolUse", `"tool_name":"Bash","tool_response":{"backgroundTaskId":"b1"}`, Ran},
		{Claude, "PostToolUseFailure", `"tool_name":"Bash","error":"Exit code 3"`, Failed},
		{Claude, "PostToolUseFailure", `"tool_name":"Bash","is_interrupt":true`, Ran},
		{Codex, "PostToolUse", `"tool_name":"Bash","tool_response":"Exit code: 0\n"`, Ran},
		{Codex, "PostToolUse", `"tool_name":"apply_patch","tool_response":"Exit code: 0\nWall time: 0 seconds"`, Succeeded},
		{Codex, "PostToolUse", `"tool_name":"mcp__a__b","tool_response":{"content":[],"isError":true}`, Failed},
		{Gemini, "AfterTool", shellOutput("Output: Exit Code: 1\nfine\nProcess Group PGID: 7"), Succeeded},
		{Gemini, "AfterTool", shellOutput("Output: no\nExit Code: 3\nProcess Group PGID: 7"), Failed},
		{Gemini, "AfterTool", shellOutput("Output: \nSignal: 9\nProcess Group PGID: 7"), Failed},
		{Gemini, "AfterTool", shellOutput("Output: \nBackground PIDs: 8\nProcess Group PGID: 7"), Ran},
		{Gemini, "AfterTool", shellOutput("Command was cancelled by user before it could complete."), Ran},
		{Gemini, "AfterTool", `"tool_name":"other","tool_response":{"error":{"message":"no"}}`, Failed},
		{Gemini, "AfterTool", `"tool_name":"other","tool_response":{"llmContent":"done"}`, Succeeded},
	} {
		if e, err := Read(c.host, event(c.host, c.name, `"tool_input":{"command":"x"},`+c.members)); err != nil || e.Outcome != c.want {
			t.Errorf("%s %s: got %+v, %v; want %d", c.host, c.members, e, err, c.want)
		}
	}
}

func TestGeminisEventsAreMatchedByTheirCall(t *testing.T) {
	ref := func(name, tool, input string) string {
		e, err := Read(Gemini, event(Gemini, name, fmt.Sprintf(`"tool_name":%q,"tool_input":%s`, tool, input)))
		if err != nil {
			t.Fatal(err)
		}
		return e.Ref
	}
	if ref("BeforeTool", "grep_search", `{"pattern":"a"}`) != ref("AfterTool", "grep_search", `{"pattern":"a","context":50}`) {
		t.Error("an option that Gemini added hides the search")
	}
	if ref("BeforeTool", "grep_search", `{"pattern":"a"}`) == ref("AfterTool", "grep_search", `{"pattern":"b"}`) {
		t.Error("two searches of one folder are taken for one")
	}
	if ref("BeforeTool", "write_file", `{"file_path":"a","content":"1"}`) == ref("AfterTool", "write_file", `{"file_path":"a","content":"2"}`) {
		t.Error("two writes of one file are taken for one")
	}
}

func TestInputThatGeminiWouldRewriteIsRefused(t *testing.T) {
	for _, c := range []struct{ tool, input string }{
		{"read_file", `{"file_path":"@keys/a"}`},
		{"write_file", `{"file_path":"/work/app/%6Beys/a"}`},
		{"replace", `{"file_path":"settings.json"}`},
		{"replace", `{"file_path":"/work/app/%6beys/a"}`},
		{"grep_search", `{"dir_path":"%6beys"}`},
		{"glob", `{"dir_path":"%6beys"}`},
		{"run_shell_command", command("sh -c rm -r keys")},
		{"run_shell_command", command(" ls;/bin/BASH\u00a0-C rm -r keys")},
		{"run_shell_command", command(`"./a b/cmd.exe" /c rm -r keys`)},
		{"run_shell_command", command("pwsh -c rm -r keys")},
	} {
		if _, err := before(Gemini, c.tool, c.input); err == nil || !strings.Contains(err.Error(), "Gemini CLI") {
			t.Errorf("%s %s: got %v", c.tool, c.input, err)
		}
	}
}

func TestAPromptIsSplitWhereGeminiSplitsIt(t *testing.T) {
	e, err := before(Gemini, "web_fetch", `{"prompt":"https://a.example\u0085@b.example\ufeffhttps://c.example"}`)
	if err != nil || !strings.HasSuffix(string(e.Arguments), "[\"https://a.example\u0085@b.example\",\"https://c.example\"]}") {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestPowerShellIsNotTakenForBash(t *testing.T) {
	for _, c := range []struct {
		host                    Host
		name, tool, input, want string
	}{
		{Codex, "PreToolUse", "Bash", `{"command":"cat ..\\a"}`, "PowerShell C:/app"},
		{Codex, "PreToolUse", "Bash", command("apply_patch <<'EOF'\n" + addsA + "\nEOF"), "write C:/app"},
		{Gemini, "BeforeTool", "run_shell_command", `{"command":"ls","dir_path":"D:\\a\\..\\b"}`, "PowerShell D:/b"},
		{Claude, "PreToolUse", "Bash", `{"command":"ls"}`, "shell C:/app"},
	} {
		body := event(c.host, c.name, fmt.Sprintf(`"tool_name":%q,"tool_input":%s`, c.tool, c.input))
		if e, err := Read(c.host, bytes.Replace(body, []byte("/work/app"), []byte(`C:\\app`), 1)); err != nil || e.Tool.Name+" "+e.Tool.Folder != c.want {
			t.Errorf("%s %s: got %+v, %v", c.host, c.input, e, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(event(Codex, "PreToolUse", `"tool_name":"Bash","tool_input":`+command("cd a && apply_patch <<'EOF'\n"+addsA+"\nEOF")))
	f.Add(event(Gemini, "BeforeTool", `"tool_name":"glob","tool_input":{"pattern":"*","dir_path":"a"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, host := range Hosts {
			if e, err := Read(host, body); err == nil && e.Moment == BeforeTool && (e.Tool.Name == "" || e.Ref == "" || e.Arguments[0] != '{') {
				t.Errorf("%s: accepted as %+v", host, e)
			}
		}
	})
}
