package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

var testEnv = map[string]string{
	"SHOP_TOKEN": "shop-s3cret", "BOT_TOKEN": "bot-s3cret", "ALICE_PASSWORD": "password-s3cret", "ALICE_TOKEN": "alice-s3cret",
	"EMPTY": "", "LIMIT": "250", "NESTED": "${LIMIT}", "LINES": "s3cret\nX: y",
}

var testOptions = Options{LookupEnv: func(name string) (string, bool) {
	value, ok := testEnv[name]
	return value, ok
}}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestLoadsTheSample(t *testing.T) {
	c, problems := Load("testdata/shop.yaml", testOptions)
	if problems != nil {
		t.Fatal(problems)
	}
	shop, charge := c.Upstreams["shop"], c.Tools["charge"]
	equal(t, "data_dir", c.DataDir, filepath.Join("testdata", "data"))
	equal(t, "prefix", shop.Prefix, "/shop")
	equal(t, "injected header", shop.Headers["Authorization"].Value(), "Bearer shop-s3cret")
	equal(t, "critical", c.Approvals[Critical], Approval{Quorum: 1, Roles: []string{"finance"}, Wait: 25 * time.Second, Expires: time.Hour, Run: OnRetry})
	equal(t, "inherited outcome", charge.Outcome.Failed.Tests[0].Operands, []Scalar{{"false", Bool}})
	test := charge.Rules[1].If.Tests[0]
	test.Pos = Position{}
	equal(t, "test", test, Test{Field: "body.amount", Operator: Gt, Operands: []Scalar{{"10000", Number}}, Optional: true})
	equal(t, "undo", charge.Undo.Actions[0].Upstream, "shop")
	equal(t, "result", charge.Reconcile.Result.Text, "response.0")
	equal(t, "budget", c.Budgets["daily-charges"].Limit, Scalar{"1000", Number})
}

func TestForUpstreamHasEveryDefault(t *testing.T) {
	c, problems := ForUpstream("http://127.0.0.1:9000/v1")
	if problems != nil {
		t.Fatal(problems)
	}
	const day = 24 * time.Hour
	u := c.Upstreams["default"]
	equal(t, "upstream", []any{u.Name, u.Prefix, u.URL.Parsed.Path, u.Protocol, u.Mode, u.Timeout, u.Unmatched},
		[]any{"default", "/", "/v1", HTTP, Enforce, 30 * time.Second, Unmatched{Low, High}})
	equal(t, "top level", []any{c.Path, c.Listen, c.DataDir, c.Admin.Listen, c.Admin.URL.Text, c.Admin.Session},
		[]any{"", "127.0.0.1:8080", "data", "127.0.0.1:8081", "http://127.0.0.1:8081", 12 * time.Hour})
	equal(t, "approvals", c.Approvals, map[Level]Approval{
		High:     {Quorum: 1, Wait: 25 * time.Second, Expires: time.Hour, Run: OnRetry},
		Critical: {Quorum: 2, Wait: 25 * time.Second, Expires: time.Hour, Run: OnRetry},
	})
	equal(t, "sagas", c.Sagas, Sagas{15 * time.Minute, TimeoutReview, FailureCompensate, StuckContinue, 8, 250 * time.Millisecond, 30 * time.Second, 1000, nil})
	equal(t, "limits", c.Limits, Limits{10 << 20, 100, 1 << 20, 1000, 256 << 20, 10 * time.Second, time.Minute})
	equal(t, "retention", c.Retention, Retention{day, 7 * day, 30 * day})
	equal(t, "ledger", c.Ledger, Ledger{Reads: true, Checkpoints: filepath.Join("data", "checkpoints")})

	_, problems = ForUpstream("localhost:9000")
	equal(t, "problem", problems.Error(), "--upstream: url is not an http or https address; write it as in https://api.example.com")
}

var samples = []string{"testdata/shop.yaml", "testdata/everything.yaml"}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func parse(text string) (*Config, Problems) {
	return Parse("testdata/gateway.yaml", []byte(text), testOptions)
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, problems := parse(text)
	if problems != nil {
		t.Fatal(problems)
	}
	return c
}

func TestToolsInheritAndOverride(t *testing.T) {
	c := mustParse(t, read(t, "testdata/everything.yaml"))
	refund, ship, write := c.Tools["refund"], c.Tools["ship"], c.Tools["write"]
	equal(t, "floors", []Level{refund.Risk, ship.Risk}, []Level{High, Low})
	equal(t, "repeatable", []bool{refund.Repeatable.Allowed, ship.Repeatable.Allowed}, []bool{true, false})
	equal(t, "modes", []Mode{refund.Mode, write.Mode}, []Mode{Enforce, Shadow})
	equal(t, "idempotency, key by key", refund.Idempotency, Idempotency{Required: true, Dedupe: new(time.Duration)})
	equal(t, "the upstream's own", c.Upstreams["shop"].Idempotency, Idempotency{Required: true})
	equal(t, "inherited outcome", refund.Outcome.Failed.Tests[0].Operands, []Scalar{{"false", Bool}})
	equal(t, "outcome, as a whole", []bool{ship.Outcome.Failed != nil, ship.Outcome.Succeeded != nil}, []bool{false, true})
	equal(t, "recoverable", [][]int{refund.Recoverable, ship.Recoverable}, [][]int{{402}, {}})

	var undos []string
	for _, action := range append(refund.Undo.Actions, write.Undo.Actions...) {
		undos = append(undos, fmt.Sprint(action.Upstream, " ", action.Repeatable))
	}
	equal(t, "undos", undos, []string{"shop true", "shop false", "files false", "shop true"})
	equal(t, "undo: none", []*Undo{ship.Undo, c.Tools["look"].Undo}, []*Undo{{}, nil})
	equal(t, "before", []string{refund.Before[0].Line.Text, refund.Before[0].Upstream, write.Before[0].MCP}, []string{"GET /refunds/{{path.id}}", "shop", "read_file"})
}

func TestUndoIsRepeatableByItsMethod(t *testing.T) {
	for method, want := range map[string]bool{"PUT": true, "DELETE": true, "POST": false, "PATCH": false} {
		c := mustParse(t, shop+"tools: {t: {match: POST /a, undo: "+method+" /a}}")
		equal(t, method, c.Tools["t"].Undo.Actions[0].Repeatable, want)
	}
}

func TestValuesStayAsTyped(t *testing.T) {
	c := mustParse(t, read(t, "testdata/everything.yaml"))
	refund, shop, files := c.Tools["refund"], c.Upstreams["shop"], c.Upstreams["files"]
	merged, either := refund.Rules[0], refund.Rules[1]
	equal(t, "merged rule", []any{merged.Risk, merged.Reason, merged.If.Tests[0].Operands}, []any{Critical, "LARGE", []Scalar{{"250", Number}}})
	equal(t, "operands", either.If.Any[0].Tests[0].Operands, []Scalar{{"0123", String}, {"NO", String}, {"5e3", Number}, {"7", String}})
	equal(t, "any on a rule", []string{either.If.Any[1].Expr.Text, either.Reason, either.Message}, []string{"!has(body.note)", "RULE_MATCHED", "over $500, or ${literally}"})
	var kinds []Kind
	for _, rule := range refund.Rules[2:] {
		kinds = append(kinds, rule.Kind)
	}
	equal(t, "kinds", kinds, []Kind{KindIf, KindSQL, KindGraphQL, KindURL, KindFile, KindShell, KindSchema})
	sql := refund.Rules[3]
	equal(t, "sql", []any{sql.Field.Text, sql.Dialect, sql.Levels}, []any{"body.statement", Postgres, map[string]Level{"SQL_INSERT": Low}})
	equal(t, "schema", string(bytes.TrimSpace(refund.Rules[8].Schema)), `{"type": "object", "required": ["amount"]}`)

	body := refund.Undo.Actions[0].Body.Members
	tags := body[2].Value.Items
	equal(t, "body", []Scalar{body[1].Value.Scalar, tags[0].Scalar, tags[1].Scalar, tags[2].Scalar},
		[]Scalar{{"null", Null}, {"0123", String}, {"1.50", Number}, {"true", Bool}})
	equal(t, "limit", c.Budgets["refunds"].Limit.Text, "9007199254740993.50")
	equal(t, "quantities", []any{c.Admin.Session, c.Limits.Body, c.Sagas.SettleWait, c.Ledger.Reads}, []any{36 * time.Hour, Size(512000), time.Duration(0), false})
	equal(t, "routes", []string{shop.Host, shop.Prefix, files.Prefix}, []string{"shop.example.com", "/", "/mcp/files"})
	equal(t, "header", shop.Headers["X-Api-Key"].Value(), "shop-s3cret")
	equal(t, "env", files.Env, map[string]Secret{"DEBUG": {}})
	equal(t, "path", shop.TLS.CA, filepath.Join("testdata", "tls", "ca.pem"))
}

func TestApprovalFor(t *testing.T) {
	c := mustParse(t, read(t, "testdata/everything.yaml"))
	for level, want := range map[Level]bool{Low: false, Medium: true, High: true, Critical: true, Deny: false} {
		_, held := c.ApprovalFor(c.Tools["refund"], level)
		equal(t, level.String(), held, want)
	}
	terms, _ := c.ApprovalFor(nil, Critical)
	equal(t, "critical", terms, Approval{Quorum: 2, Expires: time.Hour, Run: OnRetry})
	terms, _ = c.ApprovalFor(c.Tools["refund"], High)
	equal(t, "override", terms, Approval{
		By: ByReviewers, Quorum: 2, Roles: []string{"finance"}, Wait: 25 * time.Second, Expires: time.Hour, Run: OnApproval, Grants: Grants{For: 8 * time.Hour, Calls: 200},
	})
}

func TestWhoApprovesUnderALevelAndAnOverride(t *testing.T) {
	for _, c := range []struct{ level, override, want string }{
		{"by: owner", "wait: 0s", "owner 1 [] false"},
		{"by: owner", "quorum: 1", "owner 1 [] false"},
		{"by: owner", "by: reviewers", "reviewers 2 [] false"},
		{"by: owner", "roles: [x]", "reviewers 2 [x] false"},
		{"quorum: 3, roles: [x], grants: {for: 1h, calls: 1}", "by: owner", "owner 1 [] true"},
		{"grants: {for: 1h, calls: 1}", "by: owner, grants: none", "owner 1 [] false"},
	} {
		cfg := mustParse(t, shop+"approvals: {critical: {"+c.level+"}}\ntools: {t: {match: POST /t, approval: {"+c.override+"}}}")
		terms, _ := cfg.ApprovalFor(cfg.Tools["t"], Critical)
		equal(t, c.level+" under "+c.override, fmt.Sprintf("%s %d %s %t", terms.By, terms.Quorum, terms.Roles, terms.Grants.Allowed()), c.want)
	}
}

func TestAnOwnerWhoseNameIsUnsetIsNotChecked(t *testing.T) {
	const text = shop + "agents: {bot: {token: t, owner: '${OWNER}'}}\nreviewers: {alice: {token: a}}\napprovals: {high: {by: owner}}"
	_, problems := Parse("gateway.yaml", []byte(text), Options{AllowUnset: true, LookupEnv: func(string) (string, bool) { return "", false }})
	equal(t, "problems", len(problems), 0)
}

func TestExposedWithoutAgents(t *testing.T) {
	open, anonymous, known := mustParse(t, shop), mustParse(t, shop+"anonymous: true"), mustParse(t, shop+"agents: {a: {token: t}}")
	for listen, want := range map[string]bool{
		"127.0.0.1:0": false, "127.8.8.8:80": false, "[::1]:80": false, "LocalHost:80": false,
		":80": true, "0.0.0.0:80": true, "[::]:80": true, "192.0.2.1:80": true, "localhost.example.com:80": true, "80": true,
	} {
		equal(t, listen, []bool{open.ExposedWithoutAgents(listen), anonymous.ExposedWithoutAgents(listen), known.ExposedWithoutAgents(listen)}, []bool{want, false, false})
	}
}

func TestLoadNamesAFileItCannotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	c, problems := Load(path, Options{})
	if c != nil || !strings.HasPrefix(problems.Error(), path+": cannot read the config: ") {
		t.Errorf("missing file: %v", problems)
	}
	write(t, path, strings.Repeat("#", maxFileSize+1))
	_, problems = Load(path, Options{})
	equal(t, "large file", problems.Error(), path+": cannot read the config: it is larger than 4 MiB")
}
