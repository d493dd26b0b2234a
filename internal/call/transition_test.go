package call

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheDiagramInTheManualIsTheTransitionTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/calls.md")
	if err != nil {
		t.Fatal(err)
	}
	var drawn, allowed []string
	for _, edge := range regexp.MustCompile(`(?m)^ *(\S+) --> (\w+)`).FindAllStringSubmatch(string(page), -1) {
		drawn = append(drawn, strings.TrimPrefix(edge[1], "[*]")+" --> "+edge[2])
	}
	for from, states := range transitions {
		for _, to := range states {
			allowed = append(allowed, string(from+" --> "+to))
		}
	}
	for _, edge := range allowed {
		if !slices.Contains(drawn, edge) {
			t.Errorf("the diagram lacks %s", edge)
		}
	}
	for _, edge := range drawn {
		if !slices.Contains(allowed, edge) {
			t.Errorf("the diagram has %s, which the table does not allow", edge)
		}
	}
}

func TestAMoveOutsideTheTableLeavesTheCallAsItWas(t *testing.T) {
	c := &Call{State: Held}
	if err := c.MoveTo(Sending, Repeated); err == nil || c.State != Held || c.Cause != "" {
		t.Errorf("a held call went to %s (%s), with the error %v", c.State, c.Cause, err)
	}
	if err := c.MoveTo(Cancelled, ByAgent); err != nil || c.State != Cancelled || c.Cause != ByAgent {
		t.Errorf("a cancelled call is %s (%s), with the error %v", c.State, c.Cause, err)
	}
}
