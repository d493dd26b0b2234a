package finding

import (
	"strings"
	"testing"
)

func TestQuote(t *testing.T) {
	for name, want := range map[string]string{
		"users":                 `"users"`,
		"a\u202eb\n":            `"a\u202eb\n"`,
		strings.Repeat("é", 65): `"` + strings.Repeat("é", 64) + `…"`,
	} {
		if got := Quote(name); got != want {
			t.Errorf("Quote(%q) = %s, want %s", name, got, want)
		}
	}
}
