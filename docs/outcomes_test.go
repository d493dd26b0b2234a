package docs

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"toolgate/internal/call"
)

var statusRow = regexp.MustCompile("(?m)^\\| (\\d[\\dx]{2}(?:, \\d[\\dx]{2})*) \\| `(\\w+)` \\|")

func TestTheTableOfStatusesIsTheCodes(t *testing.T) {
	page, err := os.ReadFile("outcomes.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]call.State{}
	for _, row := range statusRow.FindAllStringSubmatch(string(page), -1) {
		for status := range strings.SplitSeq(row[1], ", ") {
			documented[status] = call.State(row[2])
		}
	}
	for status := 100; status < 600; status++ {
		want, listed := documented[fmt.Sprint(status)]
		if !listed {
			want = documented[fmt.Sprint(status/100, "xx")]
		}
		if got := call.StateForStatus(status); got != want {
			t.Errorf("%d is %q in the code, and %q in outcomes.md", status, got, want)
		}
	}
}

var codeRow = regexp.MustCompile("(?m)^\\| (-\\d+(?:, -\\d+)*|Any other) \\| `(\\w+)` \\|")

func TestTheTableOfErrorCodesIsTheCodes(t *testing.T) {
	page, err := os.ReadFile("outcomes.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]call.State{}
	for _, row := range codeRow.FindAllStringSubmatch(string(page), -1) {
		for code := range strings.SplitSeq(row[1], ", ") {
			documented[code] = call.State(row[2])
		}
	}
	for code := -33000; code < 1000; code++ {
		if got, want := call.StateForCode(code), cmp.Or(documented[fmt.Sprint(code)], documented["Any other"]); got != want {
			t.Errorf("%d is %q in the code, and %q in outcomes.md", code, got, want)
		}
	}
}
