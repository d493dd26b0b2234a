package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/apitest"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/oauthtest"
)

func TestALoginsAnswersAreAsDescribed(t *testing.T) {
	doc := apitest.Load(t)
	g := gatetest.Start(t, oauthtest.Start(t, oauthtest.Settings{}).MCP, `
reviewers: {alice: {token: alice-token}}
upstreams: {notes: {url: "${UPSTREAM}/mcp", protocol: mcp, auth: {login: {}}}}
`)
	ask := func(route, body string) gatetest.Answer {
		t.Helper()
		answer := g.Admin("alice", strings.Replace(route, "{id}", "notes", 1), body).Want(http.StatusOK)
		doc.WantAnswer(t, strings.Replace(route, " ", " /api/v1", 1), answer)
		return answer
	}
	ask("GET /logins", "")
	begun := ask("POST /logins/{id}/begin", `{"callback":"http://127.0.0.1:1/"}`)
	ask("POST /logins/{id}/finish", fmt.Sprintf(`{"query":%q}`, oauthtest.Visit(t, begun.Get("url")).RawQuery))
	ask("DELETE /logins/{id}", "")
}
