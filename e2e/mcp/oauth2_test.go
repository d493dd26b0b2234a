package mcp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// startWithTokens puts the till behind OAuth. It revokes the first token as the first tool is called,
// and issues no more than this many.
func startWithTokens(t *testing.T, settings string, tokens int32) *rig {
	t.Parallel()
	r := &rig{t: t, style: inSession, till: till{dir: t.TempDir()}, progress: make(chan string, 10)}
	r.server = r.till.server()
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.server }, nil)
	var newest, issued atomic.Int32
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("tools/call")) {
			newest.CompareAndSwap(1, 2)
		}
		switch {
		case req.URL.Path == "/token" && issued.Add(1) > tokens:
			gatetest.JSON(w, 400, `{"error":"invalid_scope"}`)
		case req.URL.Path == "/token":
			gatetest.JSON(w, 200, fmt.Sprintf(`{"access_token":"issued-%d"}`, newest.Add(1)))
		case req.Header.Get("Authorization") != fmt.Sprintf("Bearer issued-%d", newest.Load()):
			gatetest.JSON(w, 401, `{}`)
		default:
			handler.ServeHTTP(w, req)
		}
	})
	t.Cleanup(r.closeServerSessions)
	target := `url: "${UPSTREAM}", auth: {oauth2: {token_url: "${UPSTREAM}/token", client_id: gw, client_secret: s3cret}}` + settings
	r.Gateway = gatetest.Start(t, up, strings.Replace(policy, "TARGET", target, 1))
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
	return r
}

func TestASessionOutlastsTheGatewaysToken(t *testing.T) {
	r := startWithTokens(t, "", 2)
	r.pay(5, "", "gateway/saga", "s").wantID("pay_1", false)
	r.equal("the saga", r.Send("POST /_gateway/sagas/s/abort?wait=20s", "").Get("state"), "compensated")
	r.equal("the effects", fmt.Sprint(len(r.till.effects())), "2")
}

func TestAToolWhose401MayFollowWorkIsNotCalledAgain(t *testing.T) {
	r := startWithTokens(t, ", outcome: {unknown: {status: {eq: 401}}}", 2)
	r.pay(5, "")
	r.AwaitCall("alice", "unknown")
	r.wantEffects("")
}

func TestAModelIsToldWhyThereIsNoToken(t *testing.T) {
	r := startWithTokens(t, "", 1)
	for _, got := range []result{r.pay(5, ""), invoke(r, "balance", arguments{})} {
		if text := got.wantRefusal(refusal.UpstreamUnreachable, "NOT EXECUTED").text(); !strings.Contains(text, "invalid_scope; check scopes") {
			t.Errorf("got %s", text)
		}
	}
	r.AwaitCall("alice", "not_sent")
	r.wantEffects("")
}
