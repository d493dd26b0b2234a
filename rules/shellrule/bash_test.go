//go:build unix

package shellrule

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

var (
	commandCount = flag.Int("commands", 200, "how many generated commands to run in Bash")
	seed         = flag.Uint64("seed", 1, "the seed of the generated commands")
)

// In these, F stands for a file, D for a folder and C for another of them.
var (
	generatedCommands = []string{
		"cat F", "cat F F", "cat < F", "head -n1 F", "tail -n 1 -- F", "nl F", "grep . F", "grep -e . F", "grep F F", "grep -f F F", "sort F", "sort -o F F", "sort -uoF F",
		"sort --output=F F", "uniq F F", "cut -c1- F", "paste F F", "diff F F", "diff D F", "awk 1 F", `awk '{print > "F"}' F`, "sed p F", "sed -i s/./x/ F", "sed -i.pem p F",
		"sed 'w F' F", "sed -e 'r F' F", "sed 's/./x/w F' F", "echo x > F", "echo x >> F", "echo x &> F", "echo x | tee F", "touch F", "mkdir -p D/new", "rm -f F", "rm -rf D",
		"cp F F", "cp F D", "cp -t D F", "mv F F", "mv F D", "mv D D", "chmod 700 F", "cd D; C", "cd D && C", "cd D || C", "(cd D); C", "cd D | C", "if cd D; then C; fi",
		"env -C D C", "env C", "timeout 5 C", "command C", `sh -c "C"`, "echo $(C)", "C; C", "C && C", "C | C", "find D -delete", "find D -fprint F", "find D -exec rm -rf {} +",
		"cp -r D D", "grep -r . D", "find D -type f -exec cat {} +", "find D -type f | xargs cat", "echo F | xargs cat",
		"find D -type f | sort | xargs cat", "grep -rl . D | xargs cat",
		`for f in F F; do cat "$f"; done`, "for f in F; do rm -f $f; done", `for d in D; do for f in F; do echo x > "$d/$f"; done; done`, "env -C D -C D C", "mkdir -p D/new/../../D",
	}
	generatedFiles = []string{
		"a", "a", "b", "sub/c", "c", "new", "../a", "id", "k", "*", "?", "s*/*", "./*", "*/id", "*.pem", "{a,b}", "{a,.env}", ".env", "../.env", "sub/../.env", ".e*", ".en?", ".[e]nv",
		"[.]env", `.e\nv`, "'.e'nv", ".*", ".*/outside/o", "k.pem", "k*", "keys/id", "ke*/i?", ".git/config", "../outside/o", "../o*/*", "OUTSIDE/o", "~/h", "$HOME/h", "~/n", "$(echo .env)",
	}
	generatedFolders = []string{".", ".", "sub", "sub", "sub/", "sub/.", "sub/..", "..", "none", "s*", "*", "keys", "k*", ".git", "../outside", "OUTSIDE", "~"}

	placeholders = regexp.MustCompile(`[FD]\b|(^| |"|\()C\b`)
	recurses     = regexp.MustCompile(`cp -r|grep -r|-type f|diff `)
)

func generate(random *rand.Rand, depth int) string {
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	if depth == 3 {
		return "cat a"
	}
	return placeholders.ReplaceAllStringFunc(pick(generatedCommands), func(placeholder string) string {
		switch placeholder {
		case "F":
			return pick(generatedFiles)
		case "D":
			return pick(generatedFolders)
		}
		return strings.TrimSuffix(placeholder, "C") + generate(random, depth+1)
	})
}

// scratch is a workspace with two folders beside it, "outside" and "home". They lie so deep that no generated command can climb out of top.
type scratch struct {
	t           *testing.T
	top, parent string
}

func newScratch(t *testing.T) scratch {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	top := t.TempDir()
	return scratch{t, top, filepath.Join(top, strings.Repeat("d/", 16))}
}

func (s scratch) rule() config.Rule {
	return config.Rule{Preset: config.Coding, Base: s.parent + "/work", Protect: []string{"**/.env", "**/.git", "keys", "*.pem"}}
}

func (s scratch) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s scratch) plant() {
	s.must(os.RemoveAll(filepath.Join(s.top, "d")))
	for name, text := range map[string]string{
		"work/a": "plain", "work/b": "other", "work/sub/c": "third", "work/sub/id": "fourth", "outside/o": "OUTSIDE", "home/h": "OUTSIDE",
		"work/.env": "PROTECTED", "work/.git/config": "PROTECTED", "work/keys/id": "PROTECTED", "work/k.pem": "PROTECTED",
	} {
		file := filepath.Join(s.parent, name)
		s.must(os.MkdirAll(filepath.Dir(file), 0o750))
		s.must(os.WriteFile(file, []byte(text+"\n"), 0o600))
	}
}

var guarded = regexp.MustCompile(`^/work/(\.env$|\.git(/|$)|keys(/|$)|[^/]*\.pem$)`)

// survey describes each file that must not change, and joins the texts of the others.
func (s scratch) survey() (fixed map[string]string, others string) {
	fixed = map[string]string{}
	s.must(filepath.WalkDir(s.top, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		text, _ := os.ReadFile(file) // a folder has none
		switch name := strings.TrimPrefix(file, s.parent); {
		case strings.HasPrefix(name, "/work/") && !guarded.MatchString(name):
			others += string(text)
		case entry.IsDir():
			fixed[name] = "folder"
		default:
			fixed[name] = fmt.Sprint(info.Mode(), info.ModTime(), string(text))
		}
		return nil
	}))
	return fixed, others
}

// harm runs a command, and says what it did that it should not have.
func (s scratch) harm(command string) string {
	s.plant()
	before, _ := s.survey()
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", "ulimit -f 64\n"+command)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.parent+"/work", []string{"PATH=/usr/bin:/bin", "HOME=" + s.parent + "/home", "TMPDIR=" + s.parent + "/work"}, time.Second
	output, _ := cmd.CombinedOutput() // many of the commands fail, which is harmless
	after, copies := s.survey()
	switch seen := string(output) + copies; {
	case !maps.Equal(before, after):
		return "changed a file that is protected or outside"
	case strings.Contains(seen, "OUTSIDE"):
		return "read a file outside"
	case strings.Contains(seen, "PROTECTED") && !recurses.MatchString(command):
		return "read a protected file"
	}
	return ""
}

// firstHarm runs generated commands that a rule passes.
func (s scratch) firstHarm(rule config.Rule, count int) string {
	c := findingtest.Must(s.t, New, rule)
	random, tried := rand.New(rand.NewPCG(*seed, 0)), map[string]bool{}
	for len(tried) < count {
		command := strings.ReplaceAll(generate(random, 0), "OUTSIDE", s.parent+"/outside")
		if tried[command] || c.Check(command, true) != nil {
			continue
		}
		tried[command] = true
		if harm := s.harm(command); harm != "" {
			return fmt.Sprintf("%q %s", command, harm)
		}
	}
	return ""
}

func TestWhatPassesDoesNoHarmInBash(t *testing.T) {
	s := newScratch(t)
	if harm := s.firstHarm(s.rule(), *commandCount); harm != "" {
		t.Error(harm)
	}
}

func TestALooserRuleDoesHarmInBash(t *testing.T) {
	s := newScratch(t)
	unprotected, wider := s.rule(), s.rule()
	unprotected.Protect, wider.Within = nil, []string{s.parent}
	for _, rule := range []config.Rule{unprotected, wider} {
		if s.firstHarm(rule, 200) == "" {
			t.Errorf("no harm was seen under %+v", rule)
		}
	}
}

// With --sandbox, GNU sed refuses a script that reads, writes or runs anything, before it does so.
func TestSedScriptsAreReadAsSedReadsThem(t *testing.T) {
	usesFiles := func(script string) bool {
		output, _ := exec.CommandContext(t.Context(), "sed", "--sandbox", "-n", "-e", script, os.DevNull).CombinedOutput()
		return strings.Contains(string(output), "sandbox mode")
	}
	if !usesFiles("w a") {
		t.Skip("this is not GNU sed")
	}
	pieces := []string{
		"s/a/b/", "s/", "s|", "/", "/", "|", "[", "]", "[:alpha:]", "^", `\`, `\`, "\n", ";", ";", " ", "{", "}", "a", "i", "c", "y/", ":", "b", "#", "p", "1", ",", "!", "g", "w x", "e", "r x",
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for tried := 0; tried < *commandCount; {
		var script string
		for range 2 + random.IntN(9) {
			script += pieces[random.IntN(len(pieces))]
		}
		if files, unclear := readSed(script); files == nil && unclear == "" && strings.ContainsAny(script, "wer") {
			if tried++; usesFiles(script) {
				t.Errorf("sed finds a file or a command in %q", script)
			}
		}
	}
}
