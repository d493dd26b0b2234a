package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAFileFullOfEntriesFromAWrongClockIsReportedAndCanBeArchived(t *testing.T) {
	t.Parallel()
	cfg := writeStoreConfig(t, "upstreams: {bank: {url: 'http://127.0.0.1:1'}}\nsecret: the secret of this test's store\n")
	fillStore(t, cfg, 65_600, time.Now().AddDate(10, 0, 0))
	dir := filepath.Join(t.TempDir(), "archive")
	for _, step := range []struct {
		args  []string
		fails bool
		says  string
	}{
		{[]string{"archive", "--before", "1s", "--to", dir}, true, "entries 0 to 65535 are dated in the future"},
		{[]string{"archive", "--before", "2999-01-01", "--to", dir}, false, "Archived entries 0 to 65600"},
		{[]string{"verify", "--archive", dir}, false, "65602 entries"},
	} {
		output, err := exec.Command("gateway", append([]string{"-c", cfg.Path, "ledger"}, step.args...)...).CombinedOutput()
		if (err != nil) != step.fails || !strings.Contains(string(output), step.says) {
			t.Fatalf("%v: %v: %s", step.args, err, output)
		}
	}
}
