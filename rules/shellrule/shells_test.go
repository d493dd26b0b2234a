//go:build unix

package shellrule

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

// Real shells run generated scripts that pass with only echo allowed. None may run the other command in them.
func TestRealShellsRunNothingElse(t *testing.T) {
	pieces := []string{
		" ", " ", "\n", "\n", ";", "'", `"`, "`", `\`, "#", "$", "$(", "(", ")", "${a:-", "${a#", "{ ", "}", "$'", " \\\n", "\\\n", "\\\n", "echo ", "|", "&&",
		"<<E\n", "<<'E'\n", "<<-E", "\nE\n", "E", "\t", "$((", "1", "case a in ", "esac", " mark ", ";mark;", "\nmark\n", "$(mark)", "`mark`",
	}
	c := findingtest.Must(t, New, config.Rule{Allow: []string{"echo"}})
	random := rand.New(rand.NewPCG(*seed, 2))
	var scripts []string
	for len(scripts) < *commandCount {
		text := "echo "
		for range 2 + random.IntN(9) {
			text += pieces[random.IntN(len(pieces))]
		}
		if strings.Contains(text, "mark") && c.Check(text, true) == nil {
			scripts = append(scripts, text)
		}
	}
	for _, shell := range []string{"bash", "sh"} {
		if _, err := exec.LookPath(shell); err != nil {
			t.Skip(err)
		}
		dir := t.TempDir()
		marks := func(text string) bool {
			cmd := exec.CommandContext(t.Context(), shell, "-c", "mark() { : >marked; }\n"+text)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
			_ = cmd.Run() // many of the scripts fail, which is harmless
			return os.Remove(filepath.Join(dir, "marked")) == nil
		}
		if !marks("echo $(mark)") {
			t.Fatalf("%s left no mark when it should", shell)
		}
		for _, text := range scripts {
			if marks(text) {
				t.Errorf("%s ran the hidden command in %q", shell, text)
			}
		}
	}
}
