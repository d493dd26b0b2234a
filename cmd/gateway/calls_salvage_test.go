package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABrokenConfigGivesItsOwnAddressOrNone(t *testing.T) {
	const (
		admin     = "admin:\n  # for people\n  listen: 0.0.0.0:9001\n"
		upstreams = "upstreams:\n  bank: {url: 'http://127.0.0.1:1'}\n"
		people    = "agents:\n  bot: {token: bot-token, tenant: acme}\nreviewers:\n  alice: {token: alice-token, tenants: [acme]}\n"
		mistake   = "tools:\n  pay: {match: POST /pay, risk: hgih}\n"
		garbled   = "tools:\n  pay: {match: \"POST\n"
	)
	for name, c := range map[string]struct{ text, listen, token string }{
		"a mistake elsewhere":  {admin + upstreams + people + mistake, "0.0.0.0:9001", "alice-token"},
		"not YAML":             {upstreams + garbled + admin + people, "0.0.0.0:9001", "alice-token"},
		"from Windows":         {"\uFEFF" + strings.ReplaceAll(admin+upstreams+people+garbled, "\n", "\r\n"), "0.0.0.0:9001", "alice-token"},
		"no admin section":     {upstreams + people + garbled, "127.0.0.1:8081", "alice-token"},
		"a misspelt section":   {"admni: {listen: '127.0.0.1:9001'}\n" + upstreams + people, "", "alice-token"},
		"a misspelt key":       {"admin: {lisen: '127.0.0.1:9001'}\n" + upstreams + people, "", "alice-token"},
		"a lost indent":        {"admin:\nlisten: 127.0.0.1:9001\n" + upstreams + people, "", "alice-token"},
		"the section not YAML": {upstreams + "admin: {listen: [\n" + people, "", "alice-token"},
		"a broken reviewer":    {admin + upstreams + people + "  carol: {tokn: carol-token}\n", "0.0.0.0:9001", ""},
		"on one line":          {`{admin: {listen: "127.0.0.1:9001"}, upstreams: {`, "", ""},
	} {
		path := filepath.Join(t.TempDir(), "gateway.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		var listen, token string
		if cfg := salvageConfig(path, "admin"); cfg != nil {
			listen = cfg.Admin.Listen
		}
		if cfg := salvageConfig(path, "reviewers"); cfg != nil {
			token, _ = reviewerToken(cfg, "")
		}
		if listen != c.listen || token != c.token {
			t.Errorf("%s: got %q and %q, want %q and %q", name, listen, token, c.listen, c.token)
		}
	}
}
