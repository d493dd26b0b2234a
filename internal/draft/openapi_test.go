package draft

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/trial"
)

const bank = "testdata/bank.yaml"

// draftOf drafts from an OpenAPI 3 description whose paths are given in YAML's flow style.
func draftOf(t *testing.T, paths string) string {
	t.Helper()
	return drafted(t, saved(t, "openapi: 3.0.3\nservers: [{url: 'http://127.0.0.1:9000'}]\npaths: {"+paths+"}"))
}

// content is a request body or an answer with these properties, of which "name" is required.
func content(properties string) string {
	return "{content: {application/json: {schema: {required: [name], properties: {" + properties + "}}}}}"
}

// ruling sums up how a request such as "POST /bank/payouts BODY" fares.
func ruling(t *testing.T, run trial.DryRun, request string) string {
	t.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	result := judge(t, run, trial.Request{Method: parts[0], Target: parts[1], Body: []byte(parts[2])})
	return strings.Join(strings.Fields(fmt.Sprint(result.Verdict, " ", result.Effect, " ", result.Tool, " ", strings.Join(result.Codes(), " "))), " ")
}

func expectRulings(t *testing.T, text string, want map[string]string) {
	t.Helper()
	run := dryRun(t, check(t, text))
	for request, want := range want {
		if got := ruling(t, run, request); got != want {
			t.Errorf("%s: %s, want %s", request, got, want)
		}
	}
}

func TestDraftOfASwagger2Description(t *testing.T) {
	text := drafted(t, bank)
	expectRulings(t, text, map[string]string{
		`POST /bank/payouts {"items": [{"amount": {"value": "50000.00"}}]}`: "held write post_payouts LARGE_AMOUNT",
		`POST /bank/payouts {"items": [{"amount": {"value": "5.00"}}]}`:     "held write post_payouts TOOL_RISK",
		"POST /bank/customers/1/credits amount=-50000":                      "held write credit NEGATIVE_AMOUNT",

		"POST /bank/projects/1/delete": "held write post_projects_id_delete TOOL_RISK",
		"POST /bank/webhooks":          "held write post_webhooks TOOL_RISK",
		"PUT /bank/files/a/b.txt":      "held write put_file TOOL_RISK",
		"OPTIONS /bank/customers/1":    "held write UNMATCHED_WRITE",
		"GET /bank/auth.revoke":        "held write get_auth_revoke TOOL_RISK",
		"GET /bank/balance":            "passed read",
		"POST /bank/search":            "passed read post_search",
		"POST /bank/search.json":       "held write UNMATCHED_WRITE",
		"POST /bank/customers/search":  "held write post_customers_search TOOL_RISK",
	})
	cfg := check(t, text)
	if got := cfg.Upstreams["bank"].URL.Text; got != "https://127.0.0.1:9000/v2" {
		t.Errorf("url = %s", got)
	}
	credit := cfg.Tools["credit"]
	if want := "credit: amount {{body.amount}}, currency {{body.currency}}, customer {{path.customer}}"; credit.Summary.Text != want {
		t.Errorf("summary = %q", credit.Summary.Text)
	}
	if len(credit.Redact) != 1 || credit.Redact[0].Text != "body.pin" {
		t.Errorf("redact = %v", credit.Redact)
	}
	if drafted(t, saved(t, "\ufeff"+strings.ReplaceAll(read(t, bank), "\n", "\r\n"))) != text {
		t.Error("a BOM and CRLF change the draft")
	}
}

func lowered(text string) string {
	return strings.ReplaceAll(text, "\n    risk: high", "\n    risk: medium")
}

func TestALoweredToolPassesOnlySmallSums(t *testing.T) {
	expectRulings(t, lowered(drafted(t, bank)), map[string]string{
		`POST /bank/payouts {"items": [{"amount": {"value": "5.00"}}]}`:                                  "passed write post_payouts TOOL_RISK",
		`POST /bank/payouts {"items": [{"amount": {"value": "5.00"}}, {"amount": {"value": "100.01"}}]}`: "held write post_payouts LARGE_AMOUNT",
		`POST /bank/payouts {"items": [{"amount": {"value": "5.00"}, "tip": {"value": "500"}}]}`:         "held write post_payouts LARGE_AMOUNT",
		`POST /bank/payouts {"items": [{"amount": {"value": "-5.00"}}]}`:                                 "held write post_payouts NEGATIVE_AMOUNT",
		`POST /bank/customers/1/credits currency=usd`:                                                    "held write credit LARGE_AMOUNT",
	})
	for schema, large := range map[string]string{
		"unit_amount_decimal: {type: string}":                                `"unit_amount_decimal": "500.5"`,
		"balance: {type: integer}":                                           `"balance": 500`,
		"tip_amount: {}":                                                     `"tip_amount": 500`,
		"cost: {properties: {units: {type: string}}}":                        `"cost": {"units": "500"}`,
		"by: {additionalProperties: {properties: {fee: {type: number}}}}":    `"by": {"eur": {"fee": 500}}`,
		"tax_amount: {anyOf: [{type: string, enum: ['']}, {type: integer}]}": `"tax_amount": 500`,
	} {
		expectRulings(t, lowered(draftOf(t, "/pay: {post: {requestBody: "+content("amount: {type: number}, "+schema)+"}}")), map[string]string{
			`POST /api/pay {"amount": 1}`:                "passed write post_pay TOOL_RISK",
			`POST /api/pay {"amount": 1, ` + large + `}`: "held write post_pay LARGE_AMOUNT",
		})
	}
}

func TestAPostIsGuessedToBeAReadOnlyIfEverySignAgrees(t *testing.T) {
	for paths, want := range map[string]bool{
		"/v1/search: {post: {operationId: post-search, summary: Search by title}}": true,
		"'/{index}/_search': {post: {}}":                                           true,
		"/users.search: {post: {summary: Searches for refunds}}":                   true,
		"/rows/query: {post: {requestBody: " + content("filter: {}") + "}}":        true,

		"/refunds/search: {post: {description: Finds refunds. Set a limit.}}": true,

		"/bulk-delete/search: {post: {}}":                                                   false,
		"/search: {post: {operationId: searchUpdate}}":                                      false,
		"/search: {post: {summary: 検索して削除}}":                                                false,
		"/search: {post: {description: Finds items. It also deletes each one.}}":            false,
		"/search: {post: {requestBody: " + content("delete_found: {type: boolean}") + "}}":  false,
		"/search: {post: {requestBody: " + content("action: {enum: [find, DELETE]}") + "}}": false,

		"/search: {put: {}}":        false,
		"/saved-search: {post: {}}": false,
		"/search/jobs: {post: {}}":  false,
		"/_delete_by_query: {post: {requestBody: " + content("filter: {}") + "}}": false,
		"'/docs/{id}:search': {post: {}}":                                         false,
		"/search: {post: {summary: Remember a search}}":                           false,
		"/search: {post: {summary: Search and replace}}":                          false,
		"/search: {post: {operationId: createSearch}}":                            false,
		"/search: {post: {responses: {'201': {description: made}}}}":              false,
		"/search: {post: {requestBody: " + content("fee: {type: number}") + "}}":  false,
		"/search: {post: {requestBody: " + content("SQL: {}") + "}}":              false,
		"/query: {post: {}}": false,
		"/query: {post: {requestBody: " + content("query: {}, filter: {}") + "}}":   false,
		"/a/search: {post: {}}, '/a/{id}': {post: {}}":                              false,
		"'/a/{id}/search': {post: {}}, '/a/{+name}': {post: {}}":                    false,
		"'/a/b/c/search': {post: {}}, '/a/{+name}/search': {post: {summary: Save}}": false,
		"/search: {post: {}}, /Search: {post: {summary: Save}}":                     false,
	} {
		text := draftOf(t, paths)
		passes := slices.ContainsFunc(slices.Collect(maps.Values(check(t, text).Tools)), func(tool *config.Tool) bool { return tool.Risk < config.High })
		if passes != want || strings.Contains(text, "A guess: safe to PASS") != want {
			t.Errorf("%s: want a read: %t\n%s", paths, want, text)
		}
	}
}

func TestReadsGetNoTool(t *testing.T) {
	text := draftOf(t, "/a: {get: {}, head: {}}, '/pulls/{n}/merge': {get: {summary: Check if it is merged}}, /refunds: {get: {summary: Refund history}}")
	if tools := check(t, text).Tools; len(tools) > 0 {
		t.Errorf("tools in:\n%s", text)
	}
}

func TestParametersWithSlashes(t *testing.T) {
	for _, paths := range []string{
		"'/f/{p}': {put: {operationId: f, parameters: [{name: p, in: path, x-multi-segment: true}]}}",
		"'/f/{p}': {put: {operationId: f, parameters: [{name: p, in: path, x-ms-skip-url-encoding: true}]}}",
		"'/f/{+p}': {put: {operationId: f}}",
		"'/f/{p+}': {put: {operationId: f}}, '/f/{p}': {put: {}}",
	} {
		expectRulings(t, draftOf(t, paths), map[string]string{"PUT /api/f/a/b.txt": "held write f TOOL_RISK"})
	}
	text := draftOf(t, "'/branches/{+branch}/rename': {post: {}}")
	expectRulings(t, text, map[string]string{"POST /api/branches/a/b/rename": "held write UNMATCHED_WRITE"})
	if !strings.Contains(text, "A {branch} with a slash") {
		t.Errorf("no note in:\n%s", text)
	}
}

func TestAnOperationsOwnServerIsAnUpstream(t *testing.T) {
	text := draftOf(t, `/a: {servers: [{url: 'http://localhost:9001/'}], post: {}, put: {servers: [{url: 'http://127.0.0.1:9000'}]}},
		/b: {post: {servers: [{url: /other}]}}`)
	expectRulings(t, text, map[string]string{
		"POST /api_localhost/a": "held write post_a TOOL_RISK",
		"PUT /api/a":            "held write put_a TOOL_RISK",
		"POST /api/a":           "held write UNMATCHED_WRITE",
		"POST /api_2/b":         "held write post_b TOOL_RISK",
	})
	if got := check(t, text).Upstreams["api_localhost"].URL.Text; got != "http://localhost:9001" || !strings.Contains(text, "gives only /other") {
		t.Errorf("url = %s in:\n%s", got, text)
	}
}

func TestAnUndoUsesItsParametersOwnField(t *testing.T) {
	const all = "id: {type: integer}, number: {type: integer}, name: {type: string}, slug: {type: string}"
	for _, c := range []struct{ collection, parameter, answer, want string }{
		{"milestones", "milestone_number", all, "response.number"},
		{"teams", "team_slug", all, "response.slug"},
		{"labels", "name", all, "response.name"},
		{"policies", "policyId", all, "response.id"},
		{"webhooks", "hook_id", all, "response.id"},
		{"videos", "video_id", all, "response.id"},
		{"issues", "issueIdOrKey", all, "response.id"},
		{"users", "user_id", all + ", userId: {type: string}", "response.userId"},
		{"variables", "name", "id: {type: string}", "body.name"},
		{"customers", "customer", "id: {type: string}", "response.id"},
		{"orgs", "org", "id: {type: integer}", ""},
		{"projects", "project", "id: {type: string}, slug: {type: string}", ""},
		{"teams", "team_slug", "id: {type: string}", ""},
		{"issues", "index", all, ""},
		{"members", "user_id", all, ""},
	} {
		text := draftOf(t, fmt.Sprintf(`/%s: {post: {requestBody: %s, responses: {'201': %s}}},
			'/%[1]s/{%[4]s}': {delete: {parameters: [{name: %[4]s, in: path, schema: {type: string}}]}}`,
			c.collection, content("name: {type: string}"), content(c.answer), c.parameter))
		got := ""
		if found := regexp.MustCompile(`# undo: .*\{\{(.*)\}\}`).FindStringSubmatch(text); found != nil {
			got = found[1]
		}
		if got != c.want {
			t.Errorf("/%s/{%s}: the undo has %q, want %q", c.collection, c.parameter, got, c.want)
		}
	}
}

func TestChoosing(t *testing.T) {
	for _, c := range []struct {
		choice Choice
		want   string
	}{
		{Choice{Tags: []string{"money"}}, "credit get_auth_revoke post_payouts"},
		{Choice{Tags: []string{"Customers"}}, "get_auth_revoke merge_customers post_customers_search update_customer"},
		{Choice{Paths: []string{"customers/{id}/credits/", "/files/*"}}, "credit get_auth_revoke put_file"},
		{Choice{Tags: []string{"Money"}, Paths: []string{"/search"}}, "credit get_auth_revoke post_payouts post_search"},
		{Choice{Paths: []string{"/customers/search"}}, "get_auth_revoke post_customers_search"},
	} {
		text := draftedWith(t, bank, c.choice)
		tools := check(t, text).Tools
		if got := strings.Join(slices.Sorted(maps.Keys(tools)), " "); got != c.want {
			t.Errorf("%s: tools %s, want %s", c.choice, got, c.want)
		}
		run := dryRun(t, check(t, text))
		for _, request := range []string{"POST /bank/webhooks", "POST /bank/customers/search", "GET /bank/auth.revoke"} {
			if got := ruling(t, run, request); !strings.HasPrefix(got, "held") {
				t.Errorf("%s: %s: %s", c.choice, request, got)
			}
		}
	}
}
