package rules

import (
	"fmt"
	"testing"

	"toolgate/config"
)

func TestMatching(t *testing.T) {
	policy := mustCompile(t, `tools:
  root: {match: GET /}
  repo: {match: "DELETE /repos/{id}"}
  mine: {match: DELETE /repos/Mine}
  read: {match: "GET /repos/{id}"}
  whatever: {match: "ANY /repos/{id}"}
  file: {match: "PUT /repos/{id}/files/{path...}"}
  hook: {match: "PUT /{owner}/x/files/hook"}
  deep: {match: "PUT /{owner}/x/other"}
  peek: {match: HEAD /big}
  fetch: {match: [GET /big, "GET /caf%C3%A9"]}
`)
	for line, want := range map[string]string{
		"GET /":                        "root map[]",
		"GET ":                         "root map[]",
		"DELETE /repos/7":              "repo map[id:7]",
		"DELETE //REPOS//AbC/":         "repo map[id:AbC]",
		"DELETE /%72epos/a%2Fb":        "repo map[id:a/b]",
		"DELETE /repo%C5%BF/7":         "repo map[id:7]",
		"delete /repos/7":              "repo map[id:7]",
		"DELETE /repos/mine":           "mine map[]",
		"GET /repos/mine":              "read map[id:mine]",
		"HEAD /repos/7":                "read map[id:7]",
		"PATCH /repos/7":               "whatever map[id:7]",
		"PUT /repos/7/files/a/b.txt":   "file map[id:7 path:a/b.txt]",
		"PUT /repos/7/files":           "file map[id:7 path:]",
		"PUT /repos/x/files/hook":      "file map[id:x path:hook]",
		"PUT /repos/x/other":           "deep map[owner:repos]",
		"HEAD /big":                    "peek map[]",
		"GET /big":                     "fetch map[]",
		"GET /CAF%C3%89":               "fetch map[]",
		"DELETE /repos":                " map[]",
		"DELETE /repos/7/more":         " map[]",
		"POST /big?path=/repos/7#frag": " map[]",
	} {
		tool, scope := match(t, policy, newRequest(line, ""))
		if got := fmt.Sprint(tool.Name, " ", scope.Params); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
		if tool != policy.Tool("shop", tool.Name) || (tool.Config == nil) != (tool.Name == "") {
			t.Errorf("%s: Match and Tool disagree", line)
		}
	}
	if policy.Tool("shop", "gone") != nil || policy.Tool("gone", "") != nil || policy.Tool("gone", "repo") != nil {
		t.Error("Tool finds what is not there")
	}
}

func TestMatchingMCP(t *testing.T) {
	policy := mustCompile(t, `    protocol: mcp
tools:
  get: {mcp: "get_*", effect: read}
  secret: {mcp: [get_secret, "get_*_key"], risk: critical}
  file: {mcp: "*_file"}
  dotted: {mcp: "a.?"}
`)
	for name, want := range map[string]string{
		"get_user":    "get low read",
		"get_a/b":     "get low read",
		"get_secret":  "secret critical write TOOL_RISK",
		"GET_SECRET":  "secret critical write TOOL_RISK",
		"get_api_key": "secret critical write TOOL_RISK",
		"get_file":    "get low read",
		"write_file":  "file low write",
		"a.b":         "dotted low write",
		"axb":         " high write UNMATCHED_WRITE",
		"forget_user": " high write UNMATCHED_WRITE",
	} {
		req := newRequest("MCP "+name, "{}")
		tool, _ := match(t, policy, req)
		if got := tool.Name + " " + brief(judge(t, policy, req)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestSuffixesDoNotEscapeATool(t *testing.T) {
	policy := mustCompile(t, `tools:
  export: {match: GET /export, risk: critical}
  search: {match: POST /search, effect: read}
  trigger: {match: GET /trigger, effect: write}
  private: {match: GET /private, agents: [other]}
  user: {match: "GET /users/{id}"}
  admin: {match: "DELETE /users/{id}", rules: [{if: {path.id: {eq: admin}}, risk: deny, reason: ADMIN}]}
  mail: {match: "PUT /users/{id}", rules: [{if: {path.id: {not_glob: "*@example.com"}}, risk: deny}]}
  purge: {match: "DELETE /{org}/users/{id}", rules: [{if: {path.id: {eq: admin}, path.org: {ne: sandbox}}, risk: deny, reason: ADMIN}]}
  cel: {match: "POST /users/{id}", rules: [{if: {expr: '!path.id.endsWith("@example.com")'}, risk: deny}]}
  dump: {match: GET /users/dump, risk: deny}
  open: {match: GET /docs/index.html}
  docs: {match: "GET /docs/{rest...}", risk: high}
  log:
    match: GET /repos/{repo}/log
    rules: [{if: {path.repo: {eq: vault}}, risk: high, reason: VAULT}]
`)
	for line, want := range map[string]string{
		"GET /export.json":              "critical read TOOL_RISK",
		"GET /EXPORT.csv.gz/":           "critical read TOOL_RISK",
		"GET /export%2Ejson":            "critical read TOOL_RISK",
		"GET /export/.json":             "critical read TOOL_RISK",
		"GET /export.":                  "critical read TOOL_RISK",
		"GET /export;x":                 "critical read TOOL_RISK",
		"GET /;x/export.json;y=1.2":     "critical read TOOL_RISK",
		"DELETE /users/admin.json":      "deny write ADMIN",
		"DELETE /users/admin;x":         "deny write ADMIN",
		"PUT /users/a@example.com":      "low write",
		"GET /repos/vault;b/log":        "high read VAULT",
		"DELETE /prod/users/admin.json": "deny write ADMIN",
		"POST /users/a@example.com":     "low write",
		"GET /exports":                  "low read",
		"POST /search.json":             "high write UNMATCHED_WRITE",
		"GET /trigger.json":             "high write UNMATCHED_WRITE",
		"GET /private.json":             "deny read AGENT_NOT_ALLOWED",
		"GET /repos;a/vault;b/log.json": "high read VAULT",
		"GET /repos/site/log.json":      "low read",
		"GET /users/dump.json":          "deny read TOOL_RISK",
		"GET /users/a@example.com":      "low read",
		"GET /docs/index.html":          "low read",
	} {
		if got := brief(judge(t, policy, newRequest(line, ""))); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestALookalikeKeepsItsToolsProtections(t *testing.T) {
	policy := mustCompile(t, "    mode: shadow\n"+pay(`mode: enforce, redact: [body.card],
    rules: [{if: {header.User-Agent: {eq: x}}, risk: high, reason: AGENT}]`)+
		"budgets:\n  daily: {tools: [pay], limit: 5, window: 1h}\n")
	req := newRequest("POST /pay.json", "{}")
	tool, _ := match(t, policy, req)
	if tool.Name != "" || tool.Handling.Mode != config.Enforce || !tool.Headers.Counts("User-Agent") || len(tool.Redact) != 1 {
		t.Errorf("got %+v", tool)
	}
	if charges := judge(t, policy, req).Charges; len(charges) != 1 {
		t.Errorf("charges: %v", charges)
	}
	if plain := policy.Tool("shop", ""); plain.Handling.Mode != config.Shadow || plain.Headers.Counts("User-Agent") || len(plain.Redact) != 0 {
		t.Errorf("the unmatched tool was changed: %+v", plain)
	}
}
