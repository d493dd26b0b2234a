package mcp

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
)

func TestClaimsInMetaWinAndNeverReachTheServer(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		var body strings.Builder
		_, _ = io.Copy(&body, r.Body)
		gatetest.JSON(w, http.StatusOK, `{"jsonrpc":"2.0","id":`+cmp.Or(gjson.Get(body.String(), "id").Raw, "1")+`,"result":{"content":[]}}`)
	})
	g := gatetest.Start(t, up, strings.Replace(policy, "TARGET", "url: "+up.URL, 1))
	message := func(method, params, meta string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + `"_meta":{"kept":1,` + meta + `}}}`
	}
	send := func(body string) gatetest.Answer {
		return g.Send("POST /till", body, "Gateway-User", "claimed-by-header", "Gateway-Session", "claimed-by-header")
	}
	const (
		pay    = `"name":"pay","arguments":{"amount":5},`
		claims = `"gateway/user":"Zoë claimed","gateway\/intent":"claimed%20refund","gateway/session":null`
	)
	paid := send(message("tools/call", pay, claims+`,"gateway/idempotency-key":"k"`)).Want(200).CallID()
	if got := g.Admin("alice", "GET /calls/"+paid, "").Get("[user,intent,session,request.json]"); got != `["Zoë claimed","claimed refund","claimed-by-header",{"amount":5}]` {
		t.Errorf("the call has %s", got)
	}
	if again := send(message("tools/call", pay, `"gateway/user":"claimed too","gateway/idempotency-key":"k"`)); again.CallID() != paid || !again.Replayed() {
		t.Errorf("a retry with other claims got %s", again.Body)
	}
	send(message("tools/call", `"name":"balance",`, claims)).Want(200)
	send(message("resources/list", "", claims)).Want(200)
	send("[" + message("ping", "", claims) + `,{"jsonrpc":"2.0","id":9,"result":{"_meta":{` + claims + `}}}]`).Want(200)

	for meta, want := range map[string]string{
		`"gateway/user":42`: "must be a string", `"Gateway/User":"claimed"`: "another letter case",
		`"gateway/intent":"` + strings.Repeat("claimed", 300) + `"`: "at most 2000",
	} {
		if refused := send(message("tools/call", pay, meta)).Body; !strings.Contains(refused, "NOT EXECUTED") || !strings.Contains(refused, want) {
			t.Errorf("%.40s got %s", meta, refused)
		}
	}
	if seen := fmt.Sprint(up.WantHits(t, "POST", 4)); strings.Contains(seen+g.Log(), "claimed") || strings.Count(seen, `"kept":1`) != 4 {
		t.Errorf("the server saw %s", seen)
	}
}

func TestASessionsToolCallsCanBeFoundAndRewound(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(5, "", mcp.SessionMeta, "kept")
		r.pay(6, "", mcp.SessionMeta, "runaway")
		chosen := r.Admin("alice", "GET /rewinds/candidates?session=runaway", "").Want(200).Get("items")
		preview := r.Admin("alice", "POST /rewinds", `{"dry_run":true,"calls":`+chosen+"}").Want(200)
		r.equal("the preview", preview.Get("items.#.requests.0.line"), `["tools/call refund"]`)
		r.AwaitState("alice", "/sagas/"+r.Admin("alice", "POST /rewinds", `{"calls":`+chosen+"}").Want(200).Get("id"), "compensated")
		r.wantEffects("pay:5 pay:6 refund:pay_2")
	})
}
