package web_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/apitest"
	"toolgate/internal/dev/gatetest"
	"toolgate/web"
)

const tenants = `
upstreams: {shop: {url: "${UPSTREAM}", breaker: false}}
agents:
  acme-bot: {token: agent-token, tenant: acme, owner: owner}
  globex-bot: {token: other-token, tenant: globex}
reviewers:
  finance: {token: finance-token, roles: [finance]}
  insider: {token: insider-token, roles: [finance], tenants: [acme]}
  outsider: {token: outsider-token, roles: [finance], tenants: [globex]}
  auditor: {token: auditor-token, roles: [finance], auditor: true}
  roleless: {token: roleless-token}
  owner: {token: owner-token, roles: [finance]}
approvals: {high: {wait: 0s, roles: [finance], grants: {for: 1h, calls: 5}}}
tools:
  lose:
    match: POST /lose
    reconcile: {request: GET /lost, succeeded: {response.found: {eq: true}}}
  keep: {match: POST /keep}
`

// users are in the order of the columns below. The agent's token is no reviewer's.
var users = []string{"nobody", "agent", "outsider", "auditor", "roleless", "owner", "insider", "finance"}

// These are the outcomes of a request that names nothing.
const (
	mustSignIn = "ss(400)(400)(400)(400)(400)(400)"
	mustDecide = "ss(400)f(400)(400)(400)(400)"
)

// An outcome is one letter: allowed, sent to sign in, forbidden, or not found.
// A call or saga in a route is acme's, and is made anew for each try.
var access = map[string]string{
	"GET /healthz":       "yyyyyyyy",
	"GET /readyz":        "yyyyyyyy",
	"GET /static/{file}": "yyyyyyyy",
	"GET /signin":        "yyyyyyyy",
	// These take no token, and so lead everyone to sign in.
	"POST /signin":              "ssssssss",
	"POST /signout":             "ssssssss",
	"GET /signin/oidc":          "ssssssss",
	"GET /signin/oidc/callback": "ssssssss",

	"GET /":         "ssyyyyyy",
	"POST /":        "ssnfffyy",
	"GET /events":   "ssyyyyyy",
	"GET /rows":     "ssyyyyyy",
	"GET /next":     "ssyyyyyy",
	"GET /overview": "ssyyyyyy",
	"GET /policy":   "ssyyyyyy",
	"POST /policy":  "ssfyyyyy",
	"POST /ledger":  "ssfyyyfy",
	"GET /agents":   "ssyyyyyy",

	// These are given nothing to act on, so they show only who gets as far as being told that.
	// Their rights within tenants are tested in incident_test.go and e2e/api_test.go.
	"POST /pauses":                   mustDecide,
	"POST /pauses/{id}/resume":       "ssnnnnnn",
	"GET /undo":                      mustDecide,
	"POST /undo":                     mustDecide,
	"POST /api/v1/pauses":            mustDecide,
	"DELETE /api/v1/pauses/{id}":     "ssnnnnnn",
	"POST /api/v1/calls/resolve":     mustSignIn,
	"POST /api/v1/calls/reconcile":   mustDecide,
	"POST /api/v1/rewinds":           mustDecide,
	"GET /api/v1/rewinds/candidates": mustSignIn,

	// These name no upstream. Their rights are tested in e2e/mcp/login_test.go.
	"GET /api/v1/logins":              "ssyyyyyy",
	"POST /api/v1/logins/{id}/begin":  mustSignIn,
	"POST /api/v1/logins/{id}/finish": mustSignIn,
	"DELETE /api/v1/logins/{id}":      mustSignIn,

	"GET /api/v1/calls/{id}/download/{part}": "ssnyyyyy",

	"GET /grants/{id}":             "ssnyyyyy",
	"POST /grants/{id}/revoke":     "ssnfyyyy",
	"DELETE /api/v1/grants/{id}":   "ssnfyyyy",
	"POST /calls/{id}":             "ssnyyyyy",
	"GET /api/v1/calls/{id}/grant": "ssnfffyy",
	// The first says in its page why there can be no grant. The second lacks the digest of a sentence that was shown.
	"GET /calls/{id}/grant":  "ssnyyyyy",
	"POST /calls/{id}/grant": "ssnfff(400)(400)",

	"GET /api/v1/ledger/verify":     "ssfyyyfy",
	"GET /api/v1/ledger/checkpoint": "ssfyyyfy",
	"GET /api/v1/manifest":          "ssfyyyfy",
}

// alsoInTheAPI holds the routes that are both a page and under /api/v1.
var alsoInTheAPI = map[string]string{
	"GET /calls":                 "ssyyyyyy",
	"GET /pauses":                "ssyyyyyy",
	"GET /grants":                "ssyyyyyy",
	"GET /sagas":                 "ssyyyyyy",
	"GET /ledger":                "ssyyyyyy",
	"GET /calls/{id}":            "ssnyyyyy",
	"GET /sagas/{id}":            "ssnyyyyy",
	"POST /calls/{id}/approve":   "ssnfffyy",
	"POST /calls/{id}/run":       "ssnfffyy",
	"POST /calls/{id}/reject":    "ssnffyyy",
	"POST /calls/{id}/amend":     "ssnffyyy",
	"POST /calls/{id}/reconcile": "ssnfyyyy",
	"POST /calls/{id}/resolve":   "ssnfyyyy",
	"POST /sagas/{id}/abort":     "ssnfyyyy",
	"POST /sagas/{id}/complete":  "ssnfyyyy",
	"POST /sagas/{id}/retry":     "ssnfyyyy",
	"POST /sagas/{id}/resolve":   "ssnfyyyy",
}

// subject makes something of acme's that the route can act on, and returns its id and fingerprint.
func subject(g *gatetest.Gateway, route string, n int) (id, fingerprint string) {
	send := func(path string, headers ...string) gatetest.Answer {
		return g.Send("POST /shop"+path, fmt.Sprintf(`{"n":%d}`, n), append(headers, "Gateway-Token", "agent-token")...)
	}
	if strings.Contains(route, "/sagas") {
		id = fmt.Sprint("acme-saga-", n)
		send("/keep", "Saga-Id", id)
		if strings.Contains(route, "/re") {
			g.Admin("finance", "POST /sagas/"+id+"/abort", "")
			g.AwaitState("finance", "/sagas/"+id, "needs_attention")
		}
		return id, ""
	}
	path := "/acme-hold"
	if strings.HasSuffix(route, "/reconcile") || strings.HasSuffix(route, "/resolve") {
		path = "/lose"
	}
	answer := send(path)
	if strings.HasSuffix(route, "/run") {
		g.Approve("finance", answer.CallID())
	}
	if strings.Contains(route, "/grants") {
		return g.Grant("finance", answer.CallID(), "{}").Want(200).Get("hold.granted"), ""
	}
	return answer.CallID(), answer.Get("call.fingerprint")
}

func try(t *testing.T, g *gatetest.Gateway, route, user string, n int) gatetest.Answer {
	id, fingerprint := subject(g, route, n)
	headers := []string{"Authorization", "Bearer " + user + "-token"}
	body := map[string]string{
		"POST /api/v1/calls/{id}/approve": fmt.Sprintf(`{"fingerprint":%q}`, fingerprint),
		"POST /api/v1/calls/{id}/resolve": `{"outcome":"failed"}`,
		"POST /api/v1/calls/{id}/amend":   fmt.Sprintf(`{"fingerprint":%q,"changes":{"body.n":-%d}}`, fingerprint, n),
	}[route]
	if !strings.Contains(route, "/api/") {
		body = url.Values{
			"fingerprint": {fingerprint}, "outcome": {"failed"}, "action": {"approve"}, "call": {id + " " + fingerprint},
			"agent": {"acme-bot"}, "name": {user}, "request": {"POST /shop/keep"},
		}.Encode()
	}
	const terms = "grant=on&grant.for=1h&grant.calls=1"
	body += map[string]string{"POST /calls/{id}/grant": "&" + terms, "POST /calls/{id}/amend": fmt.Sprintf("&value.%s=-%d", key("body.n"), n)}[route]
	line := route + map[string]string{"GET /calls/{id}/grant": "?" + terms}[route]
	if strings.HasPrefix(route, "GET") || route == "POST /pauses" {
		body = ""
	}
	r := gatetest.NewRequest(t, strings.NewReplacer(" ", " "+g.AdminURL(), "{id}", id, "{file}", "base.css", "{part}", "body", "/rows", "/rows?calls="+id).Replace(line), body, headers...)
	answer := gatetest.Do(t, r)
	if cookie, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";"); route == "POST /" && answer.Header.Get("Location") == "/" {
		return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL(), "", append(headers, "Cookie", cookie)...))
	}
	return answer
}

func outcome(answer gatetest.Answer) string {
	switch status := answer.Status; {
	case status == http.StatusUnauthorized, strings.HasPrefix(answer.Header.Get("Location"), "/signin"):
		return "s"
	// A bulk decision and a trial say it in the page.
	case status == http.StatusNotFound, strings.Contains(answer.Body, "There is no such call"):
		return "n"
	case status == http.StatusForbidden, strings.Contains(answer.Body, "Not approved:"), strings.Contains(answer.Body, "listed agents"):
		return "f"
	case status == http.StatusOK, status == http.StatusSeeOther:
		return "y"
	}
	return fmt.Sprintf("(%d)", answer.Status)
}

func TestEveryRouteAsEveryKindOfUser(t *testing.T) {
	want := maps.Clone(access)
	for route, outcomes := range alsoInTheAPI {
		want[route], want[strings.Replace(route, " ", " /api/v1", 1)] = outcomes, outcomes
	}
	doc, routes := apitest.Load(t), apitest.Routes(web.Router())
	doc.WantRoutes(t, "/api", routes)
	if listed := slices.Sorted(maps.Keys(want)); !slices.Equal(listed, routes) {
		t.Fatalf("this test lists %q, and the routes are %q", listed, routes)
	}
	g := gatetest.Start(t, gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/lose" {
			gatetest.Drop()
		}
		_, _ = io.WriteString(w, "{}")
	}), tenants)
	n := 0
	for _, route := range routes {
		got := ""
		for _, user := range users {
			n++
			answer := try(t, g, route, user, n)
			got += outcome(answer)
			doc.WantAnswer(t, route, answer)
			if slices.Index(users, user) <= 2 && (strings.Contains(answer.Body, "acme") || strings.Contains(answer.Body, "data-call") || route == "GET /events" && answer.Status == 200 && !strings.Contains(answer.Body, `"waiting":0`)) {
				t.Errorf("%s shows %s something of acme's: %.3000s", route, user, answer.Body)
			}
		}
		if got != want[route] {
			t.Errorf("%s: got %s, want %s, for %v", route, got, want[route], users)
		}
	}
}
