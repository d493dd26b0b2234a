package proxy_test

import (
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/apitest"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/proxy"
)

func TestTheAgentsRoutesAreAsDescribedAndShowOnlyTheirOwn(t *testing.T) {
	doc, routes := apitest.Load(t), apitest.Routes(proxy.Router())
	doc.WantRoutes(t, "/_gateway", slices.Sorted(slices.Values(append(routes, hookRoute))))
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents: {one: {token: one-token}, two: {token: two-token}}
approvals: {high: {wait: 0s}}
tools: {order: {match: POST /orders, undo: none}}
`)
	for _, route := range routes {
		othersGet := 404
		if !strings.Contains(route, "{id}") {
			othersGet = 200 // a list, which is empty for them
		}
		saga := strings.NewReplacer("/", "", "{", "", "}", "", " ", "").Replace(route)
		id := g.Send("POST /shop/orders", "{}", "Gateway-Token", "one-token", "Saga-Id", saga).Want(201).CallID()
		if strings.Contains(route, "/sagas/") {
			id = saga
		} else if strings.HasPrefix(route, "DELETE") {
			id = g.Send("POST /shop/other", "{}", "Gateway-Token", "one-token").WantHeld().CallID()
		}
		for _, c := range []struct {
			token  string
			status int
		}{{"", 401}, {"two-token", othersGet}, {"one-token", 200}} {
			answer := g.Send(strings.Replace(route, "{id}", id, 1), "", "Gateway-Token", c.token)
			if doc.WantAnswer(t, route, answer); answer.Status != c.status {
				t.Errorf("%s with %q: got %d, want %d", route, c.token, answer.Status, c.status)
			}
			if c.token != "one-token" && strings.Contains(answer.Body, `"id"`) {
				t.Errorf("%s with %q: got %s", route, c.token, answer.Body)
			}
		}
	}
}

const hookRoute = "POST /_gateway/hooks/{host}"

func TestTheHookRouteIsAsDescribedAndTakesOnlyAnAgentsOwnReports(t *testing.T) {
	doc := apitest.Load(t)
	g := gatetest.Start(t, nil, `
upstreams: {laptop: {protocol: hook}}
agents: {one: {token: one-token}, two: {token: two-token}}
tools: {shell: {hook: shell}}
`)
	send := func(name, token string) gatetest.Answer {
		answer := g.Send("POST /_gateway/hooks/claude",
			`{"hook_event_name":"`+name+`","session_id":"s","cwd":"/a","tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"1"}`, "Gateway-Token", token)
		doc.WantAnswer(t, hookRoute, answer)
		return answer
	}
	send("PreToolUse", "").WantRefusal(401, refusal.Unauthenticated)
	id := send("PreToolUse", "one-token").Want(200).CallID()
	if others, own := send("PostToolUse", "two-token").CallID(), send("PostToolUse", "one-token").CallID(); others != "" || own != id || id == "" {
		t.Errorf("the reports of the call %q reached %q and %q", id, others, own)
	}
}
