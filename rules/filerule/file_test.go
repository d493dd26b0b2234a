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
			"", "a.go", "/workspace/../x", `/workspace\..\x`, "/workspace/.. /x", "/workspace/%2E%2e/x", "file:///workspace/a", "c:a",
			`\\server\share`, "//workspace/a", "/workspace/a\x00", "/workspace/a\n", "/workspace/.g\u200cit", "~/a", "/workspace/\xff", "/workspace/.env\u00a0",
			"/workspace/" + strings.Repeat("a", maxBytes), "/workspace" + strings.Repeat("/a", maxSegments),
		},
		"FILE_OUTSIDE": {`C:\workspace\a`, "/srv/a", "/workspace2/a", "/Workspace/a"},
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
		"":               {"a.go", "./src/a.go", "test/../src/a.js", `a\..\b`, "../workspace/a", "Meeting: notes.md", "10:30.txt"},
		"FILE_INVALID":   {"../a", "a/../../b", "../../../a", "a/.../b", "~/a", "d:a", "A: b", "s3://a/b", "file:a", "host:a", " /srv/a"},
		"FILE_OUTSIDE":   {"/srv/a", "d:/a"},
		"FILE_PROTECTED": {".git/config", ".", "a/.env", "a/../.git/config", "a/.."},
	})
}

func TestDotsStayInTheBaseWhereNothingElseBoundsThem(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Base: "/workspace"})
	findingtest.Run(t, c, true, findingtest.Table{"": {"a/../b", "/srv/a"}, "FILE_INVALID": {"../srv/a"}})
}

func TestExcept(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{
		Base: "/w", Protect: []string{"**/.env*", "keys", "{a/b,c{d,e}}/*.pem"}, Except: []string{"**/.env.example", "keys/public"},
	})
	findingtest.Run(t, c, true, findingtest.Table{
		"":               {".env.example", "a/.env.example", "keys/public/a", "a/x.pem", "c/x.pem"},
		"FILE_PROTECTED": {".env", ".env.local", ".env.example.", ".ENV.example", ".env.example/../.env", "keys", "keys/public2", "a/b/x.pem", "ce/x.pem"},
	})
}

func TestWindowsPaths(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Base: `C:\Users\ann`, Within: []string{`C:\Users\ann`}, Protect: []string{`docs\tax`, "~/.ssh", "**/.env"}})
	findingtest.Run(t, c, false, findingtest.Table{
		"":               {`C:\Users\ann\docs`, "c:/users/ANN/a.txt", `docs\..\a.txt`, `\Users\ann\a`},
		"FILE_INVALID":   {`C:docs`, `C:`, `..\bob`, `\\?\C:\Users\ann`, `\\host\share`, `C:\Users\ann\.. \bob`, "c://Users/ann"},
		"FILE_OUTSIDE":   {`D:\Users\ann`, `C:\Users\anna`, `\Windows`, "/C:/Users/ann"},
		"FILE_PROTECTED": {`C:\Users\ann\Docs\TAX.\a`, `.ssh\id`, `a\.env:x`},
	})
}

func TestFindingsNameThePath(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Within: []string{"/w"}, Protect: []string{"**/.env"}})
	for _, path := range []string{"/etc/a", "/w/.env", "a/b"} {
		if found := c.Check(path, true); len(found) != 1 || !strings.Contains(found[0].Detail, path) {
			t.Errorf("%s: %v", path, found)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, rule := range []config.Rule{
		{Base: "work"}, {Within: []string{"work"}}, {Within: []string{"/work/*"}}, {Protect: []string{".env"}}, {Protect: []string{"/a/[b"}}, {Except: []string{"a"}},
	} {
		if _, err := New(rule); err == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
}
