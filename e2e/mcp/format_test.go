package mcp

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

// format1Policy is the one under which a gateway of format 1 wrote testdata/format1.db. That has
// two approved calls, with no word of their roots: payLarge with no key, and otherPayment with the key "k".
const format1Policy = `
upstreams: {till: {protocol: mcp, url: "http://127.0.0.1:18474"}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s, expires: 36500d}}
retention: {keys: 36500d, bodies: 36500d, calls: 36500d}
tools: {pay: {mcp: pay, risk: high}}
`

const otherPayment = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"pay","arguments":{"amount":3000}}}`

func TestApprovalsOfFormat1AreSpentByAClientWithRoots(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	up := gatetest.NewUpstreamAt(t, "127.0.0.1:18474", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		inSessionS(w, mcp.JSON(body))
	})

	kept, err := os.ReadFile("testdata/format1.db")
	must(err)
	file := filepath.Join(t.TempDir(), "gateway.db")
	must(os.WriteFile(file, kept, 0o600))
	g := gatetest.StartOn(t, func() (store.Store, error) { return sqlite.Open(file) }, nil, format1Policy)

	givesRoots(g)
	for range 2 {
		g.Send("POST /till", payLarge, mcp.SessionHeader, "s").Want(200)
	}
	g.Send("POST /till", otherPayment, mcp.SessionHeader, "s", "Idempotency-Key", "k").Want(200)
	if states := g.Admin("alice", "GET /calls", "").Get("items.#.state"); states != `["succeeded","succeeded"]` || callsOf(up, "pay") != 2 {
		t.Errorf("after %d payments, the calls are %s", callsOf(up, "pay"), states)
	}
}
