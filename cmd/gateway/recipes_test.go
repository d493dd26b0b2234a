package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var recipeConfig = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// Each section of the guide has one whole config, which brings its own tests.
func TestEveryRecipePassesItsTests(t *testing.T) {
	guide, err := os.ReadFile("../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(string(guide), "\n## ")[1:]
	if len(sections) == 0 {
		t.Fatal("found no recipes")
	}
	for _, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			found := recipeConfig.FindAllStringSubmatch(section, -1)
			if len(found) != 1 {
				t.Fatalf("it has %d configs, want 1", len(found))
			}
			wantConfigPassesItsTests(t, found[0][1])
		})
	}
}

// The guide builds one config in parts, each of which the reader adds to the end of the file.
func TestTheGuideToAFirstRulePassesItsTests(t *testing.T) {
	guide, err := os.ReadFile("../../docs/first-rule.md")
	if err != nil {
		t.Fatal(err)
	}
	var config strings.Builder
	for _, part := range recipeConfig.FindAllStringSubmatch(string(guide), -1) {
		config.WriteString(part[1])
	}
	wantConfigPassesItsTests(t, config.String())
}

func wantConfigPassesItsTests(t *testing.T, config string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"check", "test"} {
		out, err := exec.Command("gateway", command, "-c", path).CombinedOutput()
		if err != nil || strings.Contains(string(out), "warning") {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}
