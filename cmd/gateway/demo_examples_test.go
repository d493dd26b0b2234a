package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAISDKExampleNeedsUnderTwentyLinesOfGlue(t *testing.T) {
	glue, err := os.ReadFile("../../examples/ai-sdk/glue.mjs")
	if lines := strings.Count(string(glue), "\n"); err != nil || lines >= 20 {
		t.Errorf("got %d lines and %v", lines, err)
	}
	for line := range strings.Lines(string(glue)) {
		if len(line) > 120 {
			t.Errorf("this line is too wide to count as one: %s", line)
		}
	}
}

func TestExamplesPassCheck(t *testing.T) {
	configs, err := filepath.Glob("../../examples/*/gateway.yaml")
	if err != nil || len(configs) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, path := range append(configs, "../../deploy/compose/gateway.yaml", "../../testdata/demo.yaml") {
		t.Run(strings.TrimPrefix(path, "../../"), func(t *testing.T) {
			t.Parallel()
			out, err := exec.Command("gateway", "check", "-c", path).CombinedOutput()
			if err != nil || strings.Contains(string(out), "warning") {
				t.Errorf("check: %v\n%s", err, out)
			}
		})
	}
}
