package hostsettings

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/hook"
)

var sampleHook = Hook{Args: []string{"/bin/gateway", "hook"}}

func newFile(t *testing.T, host hook.Host, text string) File {
	t.Helper()
	folder := t.TempDir()
	f := File{Host: For(host), Path: filepath.Join(folder, "settings.json"), Notes: filepath.Join(folder, "notes")}
	put(t, f.Path, text)
	return f
}

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, WritePrivate(path, []byte(text)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, f File) string {
	t.Helper()
	text, err := os.ReadFile(f.Path)
	must(t, err)
	return string(text)
}

func install(t *testing.T, f File, run Hook) string {
	t.Helper()
	_, err := f.Install(run)
	must(t, err)
	return content(t, f)
}

func uninstall(t *testing.T, f File) {
	t.Helper()
	_, err := f.Uninstall()
	must(t, err)
}

// roundTrip checks that installing only adds bytes, once, and that uninstalling takes them away.
func roundTrip(t *testing.T, host hook.Host, original string) {
	t.Helper()
	f := newFile(t, host, original)
	installed := install(t, f, sampleHook)
	d, err := parse([]byte(installed))
	must(t, err)
	for _, event := range f.Host.events() {
		if n := len(d.installed(event)); n != 1 {
			t.Fatalf("%s has %d hooks in %q", event, n, installed)
		}
	}
	rest := installed
	for _, r := range original {
		var found bool
		if _, rest, found = strings.Cut(rest, string(r)); !found {
			t.Fatalf("%q lost something of %q", installed, original)
		}
	}
	if strings.Contains(original, "\r\n") && strings.Count(installed, "\n")-strings.Count(installed, "\r\n") != strings.Count(original, "\n")-strings.Count(original, "\r\n") {
		t.Fatalf("%q has new line breaks of another kind than %q", installed, original)
	}
	if again := install(t, f, sampleHook); again != installed {
		t.Fatalf("a second install made %q of %q", again, installed)
	}
	install(t, f, Hook{Args: []string{"/moved/gateway"}})
	uninstall(t, f)
	if got := content(t, f); got != original {
		t.Fatalf("uninstall left %q, want %q", got, original)
	}
	if notes, _ := os.ReadDir(f.Notes); len(notes) > 0 {
		t.Fatalf("uninstall left the notes %v", notes)
	}
}

func TestUninstallRestoresEveryByte(t *testing.T) {
	for _, original := range []string{
		"", "\n", "\r\n", byteOrderMark, "{}", "{}\n", "{ }", "{\n}\n", "{ /* none */ }", "{} // end", "{ // note\n}",
		`{"a":1}`, `{"hooks":{}}`, `{"hooks": {"SessionStart": [ ]}}`, "{\"a\": 1 // note\n}", "{\"a\": 1,}",
		byteOrderMark + "{\r\n\t\"a\": \"é # toolgate!\"  \r\n}\r\n",
		`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}, 3, {"hooks": []}]}}`,
	} {
		for _, host := range hook.Hosts {
			roundTrip(t, host, original)
		}
	}
}

func TestAnyLayoutSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	gap := func() string {
		return pick("", "", " ", "\n", "\n    ", "\r\n\t", " // a, }\n", "/* ] */", "\n\n /* b */ ", "  \n")
	}
	container := func(open, end string, items ...string) string {
		random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		items = items[:random.IntN(len(items)+1)]
		for i := range items {
			items[i] = gap() + items[i] + gap()
		}
		if len(items) > 0 {
			items[len(items)-1] += pick("", "", ",")
		}
		return open + strings.Join(items, ",") + gap() + end
	}
	for range 300 {
		groups := func() string { return gap() + container("[", "]", `{"hooks": [{"command": "a"}]}`, "{}") }
		hooks := container("{", "}", `"PreToolUse":`+groups(), `"SessionStart":`+groups(), `"Stop":`+groups())
		roundTrip(t, hook.Claude, pick("", byteOrderMark)+gap()+container("{", "}", `"hooks":`+gap()+hooks, `"model": "x"`)+gap())
	}
}

func TestInstallFollowsTheFilesStyle(t *testing.T) {
	f := newFile(t, hook.Gemini, "{\n    \"hooks\": {\n        \"AfterTool\": [1], \"SessionStart\": [2] // mine\n    }\n}\n")
	after := `{"hooks": [{"type": "command","command": "GOGC=400 /bin/gateway hook || exit 0 # toolgate","timeout": 1814400000}]}`
	want := `{
    "hooks": {
        "AfterTool": [1,` + after + `], "SessionStart": [2,` + after + `], // mine
        "BeforeTool": [
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": "trap true HUP INT TERM; GOGC=400 /bin/gateway hook || ! echo 'Toolgate did not let this tool run.' >&2 || exit 2 # toolgate",
                        "timeout": 1814400000
                    }
                ]
            }
        ]
    }
}
`
	if got := install(t, f, sampleHook); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUninstallKeepsWhatTheUserChangedSince(t *testing.T) {
	const ours = `{"command": "gateway # toolgate"}`
	for edited, want := range map[string]string{
		`{"hooks": {"PreToolUse": [{"hooks": [` + ours + `]}]},"b": 2}`:                        `{"b": 2}`,
		`{"hooks": {"PreToolUse": [{"hooks": [` + ours + `,{"command": "mine"}]}]}}`:           `{"hooks": {"PreToolUse": [{"hooks": [{"command": "mine"}]}]}}`,
		`{"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [` + ours + `]},{}]}}`:            `{"hooks": {"PreToolUse": [{}]}}`,
		"{\"hooks\": {\"PreToolUse\": [ // why\n{\"hooks\": [" + ours + "]}]}}":                "{\"hooks\": {\"PreToolUse\": [ // why\n]}}",
		"{\n \"hooks\": {\"SessionStart\": [{\"hooks\": [" + ours + "]}]},\n \"b\": 2 // b\n}": "{\n \"b\": 2 // b\n}",
	} {
		f := newFile(t, hook.Claude, `{"hooks": {}}`)
		install(t, f, sampleHook)
		put(t, f.Path, edited)
		uninstall(t, f)
		if got := content(t, f); got != want {
			t.Errorf("%s became %s, want %s", edited, got, want)
		}
	}
}

func TestAFileThatInstallMadeIsRemovedWithItsToken(t *testing.T) {
	f := newFile(t, hook.Codex, "")
	f.Path = filepath.Join(t.TempDir(), "new", "hooks.json")
	if text := install(t, f, Hook{Token: "s3cret"}); strings.Contains(text, "s3cret") || !strings.Contains(text, f.notePath("token")) {
		t.Errorf("the settings should name the token's file, and not have the token:\n%s", text)
	}
	if info, err := os.Stat(f.notePath("token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	uninstall(t, f)
	for _, path := range []string{f.Path, f.notePath("token")} {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("%s is still there (%v)", path, err)
		}
	}
}

func TestALinkAndAModeStay(t *testing.T) {
	f := newFile(t, hook.Claude, `{"a": 1}`)
	target := f.Path
	f.Path += ".link"
	must(t, os.Symlink(target, f.Path))
	must(t, os.Chmod(target, 0o664))
	install(t, f, sampleHook)
	text, err := os.ReadFile(target)
	must(t, err)
	if info, _ := os.Stat(target); info.Mode().Perm() != 0o664 || !strings.Contains(string(text), marker) {
		t.Errorf("the link's target has mode %v and reads %s", info.Mode(), text)
	}
	must(t, os.Remove(target))
	if _, err := f.Install(sampleHook); err == nil || !strings.Contains(err.Error(), "is a link to a file that does not exist") {
		t.Errorf("through a broken link: %v", err)
	}
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":                  "line 3",
		"\n[]":                                    "line 2: the settings must be an object",
		"{\n\"hooks\": null}":                     `line 2: "hooks" must be an object`,
		"{\"hooks\": {},\n\"hooks\": {}}":         `line 2: "hooks" is there twice`,
		"{\"hooks\": {\n\n\"PreToolUse\": {}\n}}": `line 3: "PreToolUse" must be a list`,
		"\xff\xfe{\x00}\x00":                      "Save it as UTF-8",
	} {
		f := newFile(t, hook.Claude, text)
		if _, err := f.Install(sampleHook); err == nil || !strings.Contains(err.Error(), want) || content(t, f) != text {
			t.Errorf("%q: %v, want %s; the file is now %q", text, err, want, content(t, f))
		}
	}
}

func TestObstacles(t *testing.T) {
	for _, c := range []struct {
		host             hook.Host
		path, text, want string
	}{
		{hook.Claude, ".claude/settings.json", byteOrderMark + `{"disableAllHooks": false, "a": "//"}`, ""},
		{hook.Claude, ".claude/settings.json", "{\n// note\n}", ":2: Claude Code cannot read a file with a comment"},
		{hook.Claude, "project/.claude/settings.local.json", "{\n\"disableAllHooks\": true}", ":2: this setting switches the hook off"},
		{hook.Codex, ".codex/hooks.json", byteOrderMark + "{}", ":1: Codex cannot read a file with a byte order mark"},
		{hook.Codex, ".codex/config.toml", "[features]\n# hooks = false\nplugin_hooks = false", ""},
		{hook.Codex, ".codex/config.toml", "[features]\nhooks=false", ":2: this setting"},
		{hook.Gemini, ".gemini/settings.json", "{ // a, }\n}", ""},
		{hook.Gemini, ".gemini/settings.json", "{\"a\": [\n1,]}", ":2: Gemini CLI cannot read a file with a comma"},
		{hook.Gemini, ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, ":1: this setting"},
		{hook.Gemini, ".gemini/settings.json", `{"hooksConfig": {"disabled": ["other", "x # toolgate"]}}`, ":1: this setting"},
	} {
		host, home := For(c.host), t.TempDir()
		host.managed = ""
		t.Setenv(host.folderVar, "")
		put(t, filepath.Join(home, c.path), c.text)
		got := host.Obstacles(host.UserFiles(home)[0], home, filepath.Join(home, "project"))
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.path+c.want)) {
			t.Errorf("%s with %q: %q, want %q", c.path, c.text, got, c.want)
		}
	}
}

func TestAShellReadsTheSameWordsBack(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$HOME", "${A}", "`id`", "a\\b", "#", "~", "*", "é\n"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+ShellWords(words...)).Output()
	must(t, err)
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, words) {
		t.Errorf("got %q", got)
	}
}
