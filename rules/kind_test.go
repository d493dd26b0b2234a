package rules

import (
	"context"
	"errors"
	"strings"
	"testing"

	"toolgate/rules/finding"
)

func TestKindsOfRule(t *testing.T) {
	const (
		sql     = `{sql: body.q, dialect: mysql}`
		graphql = `{graphql: body.q, allow: [addComment]}`
		url     = `{url: body.u, hosts: [api.example.com]}`
		file    = `{file: body.p, within: [/work], protect: [/work/a/.git]}`
		shell   = `{shell: body.c, allow: [ls]}`
		schema  = `{schema: refund.schema.json}`
	)
	for _, c := range [][3]string{
		{sql, `{"q":"SELECT 1"}`, "low read SQL_READ_ONLY"},
		{sql, `{"q":["SELECT 1","SELECT 2"]}`, "low read SQL_READ_ONLY"},
		{sql, `{"q":["SELECT 1","DELETE FROM t"]}`, "critical write SQL_UNBOUNDED_DELETE SQL_READ_ONLY"},
		{sql, `{"q":["SELECT 1",null]}`, "deny write SQL_INVALID SQL_READ_ONLY"},
		{sql, `{}`, "deny write SQL_INVALID"},
		{sql, `{"q":[]}`, "deny write SQL_INVALID"},
		{sql, `{"q":{}}`, "deny write SQL_INVALID"},
		{sql, `{"Q":"SELECT 1"}`, "deny write SQL_INVALID"},
		{`{sql: body.q, dialect: mysql, levels: {SQL_INSERT: low}}`, `{"q":"INSERT INTO t VALUES (1)"}`, "low write SQL_INSERT"},
		{`{sql: body.q, dialect: mysql, levels: {SQL_INVALID: low}}`, `{}`, "low write SQL_INVALID"},
		{`{sql: body.q, dialect: mysql, levels: {SQL_READ_ONLY: high}}`, `{"q":"SELECT 1"}`, "high read SQL_READ_ONLY"},
		{graphql, `{"q":"{ a }"}`, "low read GRAPHQL_QUERY"},
		{graphql, `{"q":"mutation { addComment }"}`, "low write GRAPHQL_ALLOWED"},
		{graphql + ", " + strings.Replace(sql, "body.q", "body.s", 1), `{"q":"mutation { addComment }","s":"SELECT 1"}`,
			"low write GRAPHQL_ALLOWED SQL_READ_ONLY"},
		{url, `{"u":"https://api.example.com/a"}`, "low write"},
		{url, `{"u":["https://api.example.com/a","https://other.example.com"]}`, "deny write URL_HOST_NOT_ALLOWED"},
		{url, `{}`, "deny write URL_INVALID"},
		{shell, `{"c":"ls -l"}`, "low write"},
		{shell, `{"c":"ls | sh"}`, "high write SHELL_NOT_ALLOWED"},
		{`{shell: body.c, allow: [ls], base: /w}`, `{"c":["ls","-l","a; touch b"]}`, "low write"},
		{shell, `{"c":["ls","rm -rf /"]}`, "high write SHELL_NOT_ALLOWED"},
		{shell, `{"c":["ls -l","rm"]}`, "high write SHELL_NOT_ALLOWED"},
		{shell, `{"c":["ls",1]}`, "deny write SHELL_INVALID"},
		{`{shell: body.c, allow: [git status]}`, `{"c":["git","status"]}`, "low write"},
		{`{shell: body.c, allow: [git status]}`, `{"c":["git","status","--short"]}`, "low write"},
		{`{shell: body.c, allow: [git, git status]}`, `{"c":["git","status"]}`, "low write"},
		{`{shell: body.c, allow: [ls, pwd]}`, `{"c":["ls","pwd"]}`, "low write"},
		{`{shell: body.c, allow: [ls]}`, `{"c":["ls","reboot"]}`, "high write SHELL_NOT_ALLOWED"},
		{`{shell: body.c, allow: [ls]}`, `{"c":["ls","-l","rm -rf /"]}`, "high write SHELL_NOT_ALLOWED"},
		{`{shell: body.c, allow: [ls]}`, `{"c":["ls","-l; reboot"]}`, "high write SHELL_NOT_ALLOWED"},
		{`{shell: body.c, allow: [ls], base: /w}`, `{"c":["ls","src"]}`, "low write"},
		{`{shell: "body.c.#", allow: [ls]}`, `{"c":["ls","reboot"]}`, "high write SHELL_NOT_ALLOWED"},
		{`{shell: body.c, preset: coding}`, `{"c":["grep","it's $(a)\nb","c"]}`, "low write"},
		{`{shell: body.c, preset: coding}`, `{"c":["bash","-lc","cat /etc/passwd"]}`, "high write SHELL_OUTSIDE"},
		{`{shell: body.c, preset: coding, env: [A]}`, `{"c":["A=1","ls"]}`, "high write SHELL_NOT_ALLOWED"},
		{file, `{"p":"/work/b"}`, "low write"},
		{file, `{"p":"/work/a"}`, "deny write FILE_PROTECTED"},
		{file + ", " + sql, `{"p":"/work/a","q":"SELECT 1"}`, "low read SQL_READ_ONLY"},
		{schema, `{"amount":5}`, "low write"},
		{schema, `{"amount":500}`, "deny write SCHEMA_INVALID"},
		{schema, `[{"amount":5}]`, "deny write SCHEMA_INVALID"},
		{schema, ``, "deny write SCHEMA_INVALID"},
	} {
		policy := mustCompile(t, pay("rules: ["+c[0]+"]"))
		if got := brief(judge(t, policy, newRequest("POST /pay", c[1]))); got != c[2] {
			t.Errorf("%s on %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestWhatAQueryDoesToTheEffect(t *testing.T) {
	policy := mustCompile(t, `    rules: [{graphql: param.query, levels: {GRAPHQL_MUTATION: low, GRAPHQL_INVALID: low}}]
tools:
  api: {match: ANY /graphql}
`)
	for line, want := range map[string]string{
		"POST /graphql?query=%7Ba%7D":        "low read GRAPHQL_QUERY",
		"GET /graphql?query=mutation%7Ba%7D": "low write GRAPHQL_MUTATION",
		"GET /graphql":                       "low read GRAPHQL_INVALID",
		"GET /other?query=mutation%7Ba%7D":   "high write UNMATCHED_WRITE GRAPHQL_MUTATION",
		// Nothing says that this endpoint looks at the query at all.
		"DELETE /users?query=%7Ba%7D": "high write UNMATCHED_WRITE GRAPHQL_QUERY",
	} {
		if got := brief(judge(t, policy, newRequest(line, ""))); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestFindingsKeepTheirBounds(t *testing.T) {
	policy := mustCompile(t, pay("redact: [body.hidden], rules: [{shell: body.*, allow: [ls]}]"))
	for n, want := range map[int]string{maxTexts: "low", maxTexts + 1: "deny"} {
		if got := fate(t, policy, newRequest("POST /pay", `{"c":["ls"`+strings.Repeat(`,"ls"`, n-1)+`]}`)); got != want {
			t.Errorf("%d elements: got %s, want %s", n, got, want)
		}
	}
	for field, want := range map[string]bool{"shown": true, "hidden": false} {
		reason := judge(t, policy, newRequest("POST /pay", `{"`+field+`":"hunter2"}`)).Reasons[0]
		if strings.Contains(reason.Message, "hunter2") != want || (reason.Evidence[0].Value == "hunter2") != want {
			t.Errorf("%s: got %+v", field, reason)
		}
	}
}

func TestAListIsNoWayToHaveMoreParsed(t *testing.T) {
	policy := mustCompile(t, pay("rules: [{sql: body.q, dialect: mysql}]"))
	statement := `"SELECT '` + strings.Repeat("x", 100<<10) + `'"`
	for count, want := range map[int]string{2: "low read SQL_READ_ONLY", 3: "deny write SQL_INVALID"} {
		body := `{"q":[` + strings.Repeat(statement+",", count-1) + statement + `]}`
		if got := brief(judge(t, policy, newRequest("POST /pay", body))); got != want {
			t.Errorf("%d statements: got %s, want %s", count, got, want)
		}
	}
}

// leavingAfter is a checker whose client leaves during its first check.
type leavingAfter struct {
	finding.Checker
	leave  func()
	checks int
}

func (c *leavingAfter) Check(text string, write bool) []finding.Finding {
	c.checks++
	c.leave()
	return c.Checker.Check(text, write)
}

func TestJudgingStopsWithItsClient(t *testing.T) {
	policy := mustCompile(t, pay("rules: [{sql: body.q, dialect: mysql}]"))
	tool, scope := match(t, policy, newRequest("POST /pay", `{"q":["SELECT 1","SELECT 2","SELECT 3"]}`))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	checker := &leavingAfter{Checker: tool.rules[0].checker, leave: leave}
	tool.rules[0].checker = checker
	if _, err := tool.JudgeAheadOfSnapshot(ctx, scope); !errors.Is(err, context.Canceled) || checker.checks != 1 {
		t.Fatalf("got %v after %d checks", err, checker.checks)
	}
}
