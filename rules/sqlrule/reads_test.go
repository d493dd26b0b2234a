package sqlrule

import (
	"os"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

// Each line of these files is a read that its database runs, given tables named users and orders.
func TestOrdinaryReads(t *testing.T) {
	for _, dialect := range dialects {
		var reads []string
		for _, name := range []config.Dialect{"every", dialect} {
			text, err := os.ReadFile("testdata/reads-" + string(name) + ".sql")
			if err != nil {
				t.Fatal(err)
			}
			reads = append(reads, strings.Split(strings.TrimSpace(string(text)), "\n")...)
		}
		run(t, dialect, nil, findingtest.Table{codeReadOnly: reads})
	}
}
