package rules

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

func compileHooks(t *testing.T, tools string) (*Policy, config.Problems) {
	t.Helper()
	cfg, problems := config.Parse("gateway.yaml", []byte("upstreams: {laptop: {protocol: hook}, shop: {url: \"http://shop.example\"}}\ntools:\n"+tools), config.Options{})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return Compile(cfg)
}

func TestAHooksRulesAreReadInTheFoldersOfItsCall(t *testing.T) {
	policy, problems := compileHooks(t, `
  write: {upstream: laptop, hook: write, rules: [{file: body.paths, within: [., ~/notes], protect: ["keys/*.pem", "~/notes/*.key", ~/.ssh]}]}
  shell:
    upstream: laptop
    hook: shell
    rules:
      - {shell: body.command, preset: coding, allow: ["./**"]}
      - {if: {expr: "hook.host == 'gemini' && hook.folder != hook.workspace"}, risk: high, reason: AWAY}
`)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	// The names of these folders are no globs.
	odd := request.Hook{Host: "claude", Workspace: "/srv/[id]/{a,b}", Folder: "/srv/[id]/{a,b}/keys", Home: "/srv/[id]"}
	windows := request.Hook{Workspace: "C:/Users/ann/app", Folder: "C:/Users/ann/app", Home: "C:/Users/ann"}
	noHome := request.Hook{Host: "gemini", Workspace: "/home/ann/app", Folder: "/home/ann/app/src"}
	for _, c := range []struct {
		at               request.Hook
		tool, body, want string
	}{
		{odd, "write", `{"paths":["a.txt","../b","/srv/[id]/notes/a"]}`, ""},
		{odd, "write", `{"paths":["a.pem"]}`, "FILE_PROTECTED"},
		{odd, "write", `{"paths":["/srv/[id]/notes/a.key"]}`, "FILE_PROTECTED"},
		{odd, "write", `{"paths":["/srv/i/a/keys/a.pem"]}`, "FILE_OUTSIDE"},
		{odd, "write", `{"paths":["/home/bob/.ssh/id"]}`, "FILE_OUTSIDE FILE_PROTECTED"},
		{odd, "shell", `{"command":"../build.sh"}`, ""},
		{odd, "shell", `{"command":"../../build.sh"}`, "SHELL_NOT_ALLOWED"},
		{windows, "write", `{"paths":["c:\\users\\ann\\app\\a"]}`, ""},
		{windows, "write", `{"paths":["C:\\Users\\ann\\.ssh\\id"]}`, "FILE_OUTSIDE FILE_PROTECTED"},
		{noHome, "write", `{"paths":["/home/ann/.ssh/id"]}`, "FILE_OUTSIDE FILE_PROTECTED"},
		{noHome, "shell", `{"command":"cat ~/app/a"}`, "SHELL_OUTSIDE AWAY"},
	} {
		c.at.Name = c.tool
		tool, scope, err := policy.Read(&request.Request{Upstream: "laptop", Hook: &c.at, Body: []byte(c.body)}, request.Caller{})
		if err != nil {
			t.Fatal(err)
		}
		verdict, err := tool.Judge(&scope)
		if got := strings.Join(call.ReasonCodes(verdict.Reasons), " "); got != c.want || err != nil {
			t.Errorf("%s in %s: got %q, %v; want %q", c.body, c.at.Folder, got, err, c.want)
		}
	}
}

func TestHookNamesAndFieldsThatCouldNeverMatchAreReported(t *testing.T) {
	for tool, want := range map[string]string{
		"{upstream: laptop, hook: shell, rules: [{if: {query.a: {eq: 1}}, risk: high}]}":    "a hook's call has only its tool's input",
		"{upstream: laptop, hook: [WebFetch, Read, Monitor, Agent], risk: deny}":            `"WebFetch": it would never match`,
		"{upstream: shop, match: POST /a, rules: [{if: {hook.host: {eq: a}}, risk: high}]}": "only the calls of an upstream whose protocol is hook",
	} {
		if _, problems := compileHooks(t, "  a: "+tool); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %v, want %q", tool, problems, want)
		}
	}
}
