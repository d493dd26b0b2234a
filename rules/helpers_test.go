package rules

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// shop opens every test config. Text that follows may add to the upstream.
const shop = `environment: production
agents:
  bot: {token: bot-token-0123456789abcdef, tenant: acme}
  other: {token: other-token-0123456789abcdef}
reviewers:
  alice: {password: alice-password-0123456789, roles: [finance]}
  bob: {password: bob-password-0123456789, roles: [finance, support]}
upstreams:
  shop:
    url: http://127.0.0.1:9000
`

func compileText(t testing.TB, text string) (*Policy, config.Problems) {
	t.Helper()
	cfg, problems := config.Parse("testdata/gateway.yaml", []byte(shop+text), config.Options{})
	if len(problems) > 0 {
		t.Fatalf("the config does not load:\n%v", problems)
	}
	return Compile(cfg)
}

func mustCompile(t testing.TB, text string) *Policy {
	t.Helper()
	policy, problems := compileText(t, text)
	if len(problems) > 0 {
		t.Fatalf("the config does not compile:\n%v", problems)
	}
	return policy
}

// pay is a config with one tool, whose further settings are given on one line.
func pay(settings string) string {
	return "tools:\n  pay: {match: ['POST /pay', 'POST /pay/{id}'], " + settings + "}\n"
}

// holdIf is a config under which a payment is held if it matches the condition.
func holdIf(condition string) string {
	return pay("rules: [{if: " + condition + ", risk: high, reason: HELD}]")
}

// newRequest builds a request from a line such as "POST /pay?x=1" or "MCP name".
// A body is JSON if it starts like JSON, and otherwise a form.
func newRequest(line, body string, headers ...string) *request.Request {
	method, target, _ := strings.Cut(line, " ")
	req := &request.Request{Upstream: "shop", Method: method, Header: http.Header{}, Body: []byte(body)}
	req.Path, req.Query, _ = strings.Cut(target, "?")
	if method == "MCP" {
		req.Method, req.Path, req.MCP = http.MethodPost, "", target
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if strings.ContainsAny(body[:1], "{[") {
			req.Header.Set("Content-Type", "application/json")
		}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return req
}

func tryMatch(policy *Policy, req *request.Request) (*Tool, *request.Scope, error) {
	tool, scope, err := policy.Read(req, request.Caller{Agent: "bot", Tenant: "acme"})
	return tool, &scope, err
}

func match(t testing.TB, policy *Policy, req *request.Request) (*Tool, *request.Scope) {
	t.Helper()
	tool, scope, err := tryMatch(policy, req)
	if err != nil {
		t.Fatal(err)
	}
	return tool, scope
}

func judge(t testing.TB, policy *Policy, req *request.Request) Verdict {
	t.Helper()
	tool, scope := match(t, policy, req)
	verdict, err := tool.Judge(scope)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

// fate is a request's level, or the code of its refusal.
func fate(t testing.TB, policy *Policy, req *request.Request) string {
	t.Helper()
	var verdict Verdict
	tool, scope, err := tryMatch(policy, req)
	if err == nil {
		verdict, err = tool.Judge(scope)
	}
	if refusal, ok := errors.AsType[*refusal.Error](err); ok {
		return string(refusal.Code)
	} else if err != nil {
		t.Fatal(err)
	}
	return verdict.Risk.String()
}

// brief is a verdict on one line: "high write LARGE_CHARGE".
func brief(verdict Verdict) string {
	words := []string{verdict.Risk.String(), string(verdict.Effect)}
	for _, reason := range verdict.Reasons {
		words = append(words, reason.Code)
	}
	return strings.Join(words, " ")
}

func answer(status int, body string) *request.Answer {
	return &request.Answer{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
}
