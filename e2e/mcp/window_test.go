package mcp

import (
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
)

func (r *rig) payApproved(amount int) result {
	r.t.Helper()
	r.Approve("alice", r.pay(amount, "").wantHeld()).Want(200)
	return r.pay(amount, "")
}

func TestTheSameCallAfterAnotherIsHeldAndRunsAgain(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.payApproved(2000).wantID("pay_1", false)
		r.payApproved(3000).wantID("pay_2", false)
		r.payApproved(2000).wantID("pay_3", false)
		r.pay(2000, "").wantID("pay_3", true)
		r.wantEffects("pay:2000 pay:3000 pay:2000")
	})
}

func TestWaitingForACallDeliversItsResult(t *testing.T) {
	r := start(t, inSession, "TARGET", "gateway_tools: true, idempotency: {dedupe: 0s}, TARGET", "wait: 0s", "wait: 0s, run: on_approval")
	id := r.pay(2000, "").wantHeld()
	r.Approve("alice", id).Want(200)
	invoke(r, "gateway_wait", arguments{"call": id}).wantID("pay_1", true)
	r.pay(2000, "").wantHeld()
	r.wantEffects("pay:2000")
}

func TestAServerThatWantsATrailingSlashIsReached(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, style: inSession, till: till{dir: t.TempDir()}}
	r.server = r.till.server()
	routes := http.NewServeMux()
	routes.Handle("/mcp/", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.server }, nil))
	routes.HandleFunc("/mcp", func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, "http://"+req.Host+"/mcp/", http.StatusTemporaryRedirect)
	})
	up := gatetest.NewUpstream(t, routes.ServeHTTP)
	t.Cleanup(r.closeServerSessions)
	r.Gateway = gatetest.Start(t, up, strings.Replace(policy, "TARGET", "url: "+up.URL+"/mcp", 1))
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
	r.payApproved(2000).wantID("pay_1", false)
	r.wantEffects("pay:2000")
}
