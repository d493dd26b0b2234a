package filerule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestPaths(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{
		Within:  []string{"/workspace/"},
		Protect: []string{"/workspace/.git", "**/.env", "/workspace/keys/*.pem", "/workspace/app/[id]", "/workspace/café"},
	})
	findingtest.Run(t, c, true, findingtest.Table{
		"": {"/workspace/a.go", `\workspace\src\a.go`, "/workspace//./a b", "/workspace/.github/ci.yml", "/workspace/.env.example", "/workspace/a..b", "/workspace/100%"},
		"FILE_INVALID": {
			"", "a.go", "/workspace/../x", `/workspace\..\x`, "/workspace/.. /x", "/workspace/%2E%2e/x", "file:///workspace/a", `C:\workspace`, "c:a",
			`\\server\share`, "//workspace/a", "/workspace/a\x00", "/workspace/a\n", "/workspace/.g\u200cit", "~/a", "/workspace/\xff", "/workspace/.env\u00a0",
			"/workspace/" + strings.Repeat("a", maxBytes), "/workspace" + strings.Repeat("/a", maxSegments),
		},
		"FILE_OUTSIDE": {"/srv/a", "/workspace2/a", "/Workspace/a"},
		"FILE_PROTECTED": {
			"/workspace/.git", "/workspace/.GIT/config", "/workspace/./.git/", "/workspace/.git./config", "/workspace/.env", "/workspace/a/b/.ENV",
			"/workspace/a/.env/x", "/workspace/.env::$DATA", "/workspace/keys/a.PEM", "/workspace/app/[id]/page", "/workspace/cafe\u0301",
			"/workspace", "/workspace/app", "/workspace/.gıt",
		},
		"FILE_OUTSIDE FILE_PROTECTED": {"/", "/.env"},
	})
	findingtest.Run(t, c, false, findingtest.Table{"": {"/workspace", "/workspace/app"}, "FILE_PROTECTED": {"/workspace/.git/HEAD"}})
}

func TestBase(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Base: "/workspace", Within: []string{"."}, Protect: []string{".git", "**/.env"}})
	findingtest.Run(t, c, true, findingtest.Table{
		"":               {"a.go", "./src/a.go"},
		"FILE_INVALID":   {"../a", "~/a", "d:/a", " /srv/a"},
		"FILE_OUTSIDE":   {"/srv/a"},
		"FILE_PROTECTED": {".git/config", ".", "a/.env"},
	})
}

func TestBadRules(t *testing.T) {
	for _, rule := range []config.Rule{
		{Base: "work"}, {Within: []string{"work"}}, {Within: []string{"/work/*"}}, {Protect: []string{".env"}}, {Protect: []string{"/a/[b"}},
	} {
		if _, err := New(rule); err == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
}
