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

// documentedStates reads a table of outcomes.md. The pattern captures a row's list of answers, and its state.
func documentedStates(t *testing.T, rowPattern *regexp.Regexp) map[string]call.State {
	page, err := os.ReadFile("outcomes.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]call.State{}
	for _, row := range rowPattern.FindAllStringSubmatch(string(page), -1) {
		for answer := range strings.SplitSeq(row[1], ", ") {
			documented[answer] = call.State(row[2])
		}
	}
	return documented
}

var statusRow = regexp.MustCompile("(?m)^\\| (\\d[\\dx]{2}(?:, \\d[\\dx]{2})*) \\| `(\\w+)` \\|")

func TestTheTableOfStatusesIsTheCodes(t *testing.T) {
	documented := documentedStates(t, statusRow)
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
	documented := documentedStates(t, codeRow)
	for code := -33000; code < 1000; code++ {
		if got, want := call.StateForCode(code), cmp.Or(documented[fmt.Sprint(code)], documented["Any other"]); got != want {
			t.Errorf("%d is %q in the code, and %q in outcomes.md", code, got, want)
		}
	}
}
