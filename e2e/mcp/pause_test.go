package mcp

import (
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

func TestAPauseStopsToolsAndResourcesButNotTheSession(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		gatetest.JSON(w, http.StatusOK, `{"jsonrpc":"2.0","id":1,"result":{"content":[],"tools":[]}}`)
	})
	g := gatetest.Start(t, up, strings.Replace(policy, "TARGET", "url: "+up.URL, 1))
	g.Admin("alice", "POST /pauses", `{"upstream":"till"}`).Want(200)
	message := func(method, params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + `}}`
	}
	for _, stopped := range []string{
		message("tools/call", `"name":"pay","arguments":{"amount":5}`), message("tools/call", `"name":"balance"`),
		message("resources/read", `"uri":"file:///a"`), message("prompts/get", `"name":"a"`), "[" + message("resources/read", `"uri":"file:///a"`) + "]",
	} {
		if answer := g.Send("POST /till", stopped); !strings.Contains(answer.Body, "NOT EXECUTED. A person has paused") || answer.Code() != "paused" {
			t.Errorf("%s got %s", stopped, answer.Body)
		}
	}
	up.WantHits(t, "", 0)
	g.Send("POST /till", message("ping", "")).Want(200)
	g.Send("POST /till", message("tools/list", "")).Want(200)
	up.WantHits(t, "POST", 2)
}
