package e2e

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

var keep = flag.String("keep", "", "write today's stores to testdata/formats/`NAME`")

// An approval is bound to its upstream's address, so the kept stores need a fixed one.
const keptUpstream = "127.0.0.1:18473"

// keptPolicy lets nothing in the kept stores come due.
const keptPolicy = `
upstreams:
  bank: {url: "http://` + keptUpstream + `"}
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s, expires: 36500d}
retention: {keys: 36500d, bodies: 36500d, calls: 36500d}
sagas: {timeout: 36500d}
budgets:
  all: {tools: [pay], sum: body.amount, limit: 5000, window: 36500d, risk: deny}
tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
    undo: {request: "POST /refunds", body: {payment: "{{response.id}}"}}
`

// atKeptAddress starts an upstream that drops a request with the query "lose".
func atKeptAddress(t *testing.T) *gatetest.Upstream {
	return gatetest.NewUpstreamAt(t, keptUpstream, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "lose" {
			gatetest.Drop()
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"kept"}`)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyFile(t *testing.T, from, to string) {
	content, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, content, 0o644))
}

// keptStores open a store's file, by its name. Save brings the file up to date, once the gateway has stopped.
var keptStores = map[string]func(t *testing.T, file string) (backend gatetest.Backend, save func()){
	"gateway.db": func(t *testing.T, file string) (gatetest.Backend, func()) {
		return func() (store.Store, error) { return sqlite.Open(file) }, func() {}
	},
	"dump.rdb": func(t *testing.T, file string) (gatetest.Backend, func()) {
		server := redistest.Start(t, "--dir", filepath.Dir(file), "--appendonly", "no")
		must(t, server.Do("CONFIG", "SET", "appendonly", "yes").Err())
		return gatetest.RedisAt(server), func() {
			gatetest.Eventually(t, "a snapshot", func() bool { return server.Do("SAVE").Err() == nil })
		}
	},
}

// TestKeepTodaysStores adds a folder for a new format. The older ones are never changed.
func TestKeepTodaysStores(t *testing.T) {
	if *keep == "" {
		t.Skip("it runs only with -keep")
	}
	folder := filepath.Join("../testdata/formats", *keep)
	must(t, os.Mkdir(folder, 0o755))
	atKeptAddress(t)
	for name, open := range keptStores {
		file := filepath.Join(t.TempDir(), name)
		backend, save := open(t, file)
		g := gatetest.StartOn(t, backend, nil, keptPolicy)
		g.Send(pay, small, key, "ran").Want(201)
		g.Send(pay, `{"amount":6}`, saga, "open").Want(201)
		g.Send(pay+"?lose", `{"amount":7}`).Want(502)
		g.Send(pay, `{"amount":3000}`).WantHeld()
		g.Approve("alice", g.Send(pay, large).WantHeld().CallID()).Want(200)
		g.Stop()
		save()
		copyFile(t, file, filepath.Join(folder, name))
	}
}

func TestEveryKeptStoreOpensWhole(t *testing.T) {
	files, _ := filepath.Glob("../testdata/formats/*/*")
	if len(files) < len(keptStores) {
		t.Fatalf("the kept stores are %v", files)
	}
	for _, kept := range files {
		t.Run(strings.TrimPrefix(kept, "../testdata/"), func(t *testing.T) {
			file := filepath.Join(t.TempDir(), filepath.Base(kept))
			copyFile(t, kept, file)
			backend, _ := keptStores[filepath.Base(kept)](t, file)
			up, g := atKeptAddress(t), gatetest.StartOn(t, backend, nil, keptPolicy)
			equal(t, "the calls", g.Admin("alice", "GET /calls", "").Get("items.#.state"), `["approved","held","unknown","succeeded","succeeded"]`)
			equal(t, "the hold", g.Admin("alice", "GET /calls/"+g.AwaitCall("alice", call.Held), "").Get("request.body.1"), `  "amount": 3000`)
			equal(t, "the replay", g.Send(pay, small, key, "ran").Want(201).Body, `{"id":"kept"}`)
			g.Send(pay+"?lose", `{"amount":7}`).WantRefusal(502, refusal.OutcomeUnknown)
			g.Send(pay, `{"amount":4990}`).WantRefusal(429, refusal.BudgetExceeded)
			up.WantHits(t, "", 0)

			g.Send(pay, large).Want(201)
			equal(t, "the saga", g.Send("POST /_gateway/sagas/open/abort?wait=20s", "").Get("state"), "compensated")
			equal(t, "the undo", up.WantHits(t, "", 2)[1].Body, `{"payment":"kept"}`)

			equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
			equal(t, "its first entry", g.Ledger()[0].Event, ledger.Started)
			export := g.Admin("alice", "GET /ledger", "").Want(200).Body
			equal(t, "its starts", strings.Count(export, string(ledger.Started)), 2)
		})
	}
}
