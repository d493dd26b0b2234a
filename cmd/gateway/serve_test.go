package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLinksFollowTheAdminListenFlag(t *testing.T) {
	for _, c := range []struct{ admin, flag, want string }{
		{"{}", "127.0.0.1:9081", "http://127.0.0.1:9081"},
		{"{listen: '127.0.0.1:7081'}", "[::1]:9081", "http://[::1]:9081"},
		{"{}", "0.0.0.0:9081", "http://localhost:9081"},
		{"{}", ":9081", "http://localhost:9081"},
		{"{url: 'https://gate.example'}", "127.0.0.1:9081", "https://gate.example"},
		// With no URL, links take the address at which the listener opens.
		{"{}", "127.0.0.1:0", ""},
		{"{}", "127.0.0.1:", ""},
	} {
		path := filepath.Join(t.TempDir(), "gateway.yaml")
		if err := os.WriteFile(path, []byte("upstreams: {shop: {url: 'http://127.0.0.1:9000'}}\nadmin: "+c.admin), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := serveCommand()
		cmd.Flags().String("config", "", "")
		if err := cmd.Flags().Set("config", path); err != nil {
			t.Fatal(err)
		}
		settings, err := serveFlags{adminListen: c.flag}.settings(cmd)
		if err != nil {
			t.Fatal(err)
		}
		if admin := settings.Config.Admin; admin.Listen != c.flag || admin.URL.Text != c.want {
			t.Errorf("admin: %s with %s listens at %s and links to %q, want %q", c.admin, c.flag, admin.Listen, admin.URL.Text, c.want)
		}
	}
}
