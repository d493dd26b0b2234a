package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"toolgate/internal/client"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const shaped = `
limits: {body: 1KiB}
upstreams:
  chat:
    url: "${UPSTREAM}"
    unmatched: {read: deny}
    refusal: {status: 200, body: {ok: false, error: "{{detail}}", why: ["{{code}}: {{title}}", "{{status}}"]}}
  status-only: {url: "${UPSTREAM}", unmatched: {write: deny}, refusal: {status: 400}}
  body-only: {url: "${UPSTREAM}", unmatched: {write: deny}, refusal: {body: {fault: "{{code}}"}}}
agents:
  bot: {token: bot-token}
approvals:
  high: {wait: 0s}
budgets:
  posts: {tools: [post], limit: 1, window: 1h, risk: deny}
tools:
  post: {upstream: chat, match: POST /post}
  masked: {upstream: chat, match: POST /masked, mask: [response.secret]}
  archive:
    upstream: chat
    match: POST /archive
    rules: [{if: {body.force: {eq: true}}, risk: deny, message: 'Say "no", \ {{code}} <b>'}]
`

func TestRefusalShapesEveryAnswerOfTheGatewaysOwn(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "the upstream's own", http.StatusAccepted) })
	g := gatetest.Start(t, up, shaped)
	bot := func(more ...string) []string { return append([]string{"Gateway-Token", "bot-token"}, more...) }
	equal(t, "the upstream's answer", g.Send("POST /chat/post", "{}", bot()...).Want(202).Body, "the upstream's own\n")

	for _, c := range []struct {
		line, body string
		headers    []string
		status     int
		code       refusal.Code
		says       string
	}{
		{"POST /chat/other", "{}", bot(), 428, refusal.ApprovalRequired, "A person must approve"},
		{"POST /_gateway/in/s1/chat/other", "{}", bot(), 428, refusal.ApprovalRequired, "A person must approve"},
		{"POST /chat/archive", `{"force":true}`, bot(), 403, refusal.Denied, `Say "no", \ {{code}} <b>`},
		{"POST /chat/post", "{}", bot(), 429, refusal.BudgetExceeded, "no room"},
		{"POST /chat/post", "{}", nil, 401, refusal.Unauthenticated, "token"},
		{"POST /_gateway/in/s1/chat/post", "{}", nil, 401, refusal.Unauthenticated, "token"},
		{"POST /_gateway/in/s1/chat/post", "{}", bot(saga, "s2"), 400, refusal.InvalidRequest, "two sagas"},
		{"POST /chat/post", "{}", bot("Origin", "https://page.example"), 403, refusal.Forbidden, "origins"},
		{"POST /chat/post", strings.Repeat(" ", 2000), bot(), 413, refusal.BodyTooLarge, "limit"},
		{"POST /chat/masked", "{}", bot(), 409, refusal.AnswerWithheld, "EXECUTED."},
	} {
		answer := g.Send(c.line, c.body, c.headers...).WantRefusal(200, c.code)
		equal(t, c.line, answer.Get("ok")+" "+answer.Header.Get("Cache-Control"), "false no-store")
		if !strings.Contains(answer.Get("error"), c.says) || !strings.HasPrefix(answer.Get("why.0"), string(c.code)+": ") || !strings.HasSuffix(answer.Body, fmt.Sprintf(",%d]}\n", c.status)) {
			t.Errorf("%s: got %s, want %q, %s and %d in it", c.line, answer.Body, c.says, c.code, c.status)
		}
		equal(t, "Retry-After is set", answer.Header.Get("Retry-After") != "", c.code == refusal.BudgetExceeded)
	}
	up.WantHits(t, "", 2)

	g.Send("HEAD /chat/x", "", bot()...).WantRefusal(403, refusal.Denied)
	g.Send("GET /_gateway/calls/none", "", bot()...).WantRefusal(404, refusal.NotFound)
	g.Send("GET /_gateway/calls/none", "").WantRefusal(401, refusal.Unauthenticated)
	equal(t, "the usual body", g.Send("POST /status-only/x", "", bot()...).WantRefusal(400, refusal.Denied).Get("error.code"), "denied")
	equal(t, "the shaped body", g.Send("POST /body-only/x", "", bot()...).WantRefusal(403, refusal.Denied).Body, `{"fault":"denied"}`+"\n")
}

func TestOurOwnClientsTakeNoRefusalForASuccess(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	inner := gatetest.Start(t, up, shaped)

	misaddressed := client.NewAgent(inner.URL()+"/chat", nil)
	if _, err := misaddressed.Complete(t.Context(), "s1"); !client.Refused(err, refusal.Unauthenticated) {
		t.Errorf("completing a saga at an upstream's address: got %v", err)
	}

	outer := gatetest.Start(t, up, strings.Replace(bank, "${UPSTREAM}", inner.URL()+"/chat", 1))
	id := outer.Send(pay, small).WantRefusal(200, refusal.Unauthenticated).CallID()
	equal(t, "a write that another gateway refused", outer.Send("GET /_gateway/calls/"+id, "").Get("state"), "unknown")
	up.WantHits(t, "", 0)
}

func TestA401SaysHowToAuthenticate(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank+"agents: {bot: {token: bot-token}}\n")
	for _, line := range []string{pay, "GET /_gateway/calls", "GET /.well-known/oauth-authorization-server", "POST /register"} {
		for _, headers := range [][]string{nil, {"Authorization", "Bearer wrong"}} {
			equal(t, line, g.Send(line, "", headers...).WantRefusal(401, refusal.Unauthenticated).Header.Get("WWW-Authenticate"), `Bearer realm="toolgate"`)
		}
	}
	registering := g.Send("POST /register", `{"client_name":"an MCP client"}`)
	if registering.Get("error") != "access_denied" || !strings.Contains(registering.Get("error_description"), "no OAuth") {
		t.Errorf("an OAuth client is told %s", registering.Body)
	}
}

// The requests are those of @slack/web-api 8.8.0.
func TestTheSlackExample(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if failure := r.FormValue("text"); failure != "Hello" {
			gatetest.JSON(w, 200, `{"ok":false,"error":"`+failure+`"}`)
			return
		}
		gatetest.JSON(w, 200, `{"ok":true,"channel":"C0SUPPORT","ts":"1.2"}`)
	})
	example, err := os.ReadFile("../examples/slack/gateway.yaml")
	if err != nil {
		t.Fatal(err)
	}
	filled := strings.NewReplacer("${SLACK_URL}", "${UPSTREAM}", "${SLACK_BOT_TOKEN}", "xoxb-1", "${GATEWAY_TOKEN}", "support-bot-token").Replace(string(example))
	g := gatetest.Start(t, up, filled+"reviewers: {alice: {token: alice-token}}\n")
	sdk := func(method, args string) gatetest.Answer {
		return g.Send("POST /slack/"+method, "token=support-bot-token&"+args, contentType, form, "Authorization", "Bearer support-bot-token")
	}

	equal(t, "a denial", sdk("conversations.archive", "channel=C0SUPPORT").WantRefusal(200, refusal.Denied).Get("gateway_error"), "denied")
	held := sdk("chat.postMessage", "channel=C0GENERAL&text=Hello").WantRefusal(200, refusal.ApprovalRequired)
	if held.Get("ok") != "false" || !strings.HasPrefix(held.Get("error"), "NOT EXECUTED. A person must approve") {
		t.Fatalf("a hold is %s", held.Body)
	}
	g.Approve("alice", held.CallID()).Want(200)
	for range 2 {
		equal(t, "ok", sdk("chat.postMessage", "channel=C0GENERAL&text=Hello").Get("ok"), "true")
	}
	hit := up.WantHits(t, "", 1)[0]
	equal(t, "what Slack got", hit.Header.Get("Authorization")+" "+hit.Body, "Bearer xoxb-1 channel=C0GENERAL&text=Hello")

	for failure, state := range map[string]string{"channel_not_found": "failed", "fatal_error": "unknown", "invalid_auth": "not_sent"} {
		id := sdk("chat.postMessage", "channel=C0SUPPORT&text="+failure).CallID()
		equal(t, failure, g.Admin("alice", "GET /calls/"+id, "").Want(200).Get("state"), state)
	}
}
