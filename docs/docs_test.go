// Package docs tests the manual.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlugs = regexp.MustCompile(`[^\w -]`)
)

func anchors(text string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	manual, _ := filepath.Glob("*.md")
	guides, _ := filepath.Glob("../*/*/README.md")
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range slices.Concat(manual, guides, []string{"../README.md"}) {
		if slices.Contains(manual, page) && !strings.Contains(string(readme), "docs/"+page) {
			t.Errorf("the README does not list %s", page)
		}
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			content, _ := os.ReadFile(target) // a folder has none
			if _, err := os.Stat(target); err != nil || found[2] != "" && !slices.Contains(anchors(string(content)), found[2]) {
				t.Errorf("%s: %s leads nowhere", page, found[0])
			}
		}
	}
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	page, err := os.ReadFile("architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	list := exec.Command("go", "list", "./...")
	list.Dir = ".."
	packages, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(packages)) {
		if name := strings.TrimPrefix(path, "toolgate/"); !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("architecture.md does not name %s", name)
		}
	}
}
