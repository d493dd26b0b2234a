package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

var keep = flag.String("keep", "", "write today's stores to testdata/formats/`NAME`")

const keptFolder = "../testdata/formats"

// testSecret is that of every test gateway, and so of the kept stores.
const testSecret = "the secret of every test gateway"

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
	"dump.sql": func(t *testing.T, file string) (gatetest.Backend, func()) {
		server := pgtest.Shared(t)
		cfg := pgtest.NewSchema(server.URL())
		if dump, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			// This is the gateway's own role, which may only create schemas.
			conn, err := pgconn.Connect(t.Context(), server.URL())
			must(t, err)
			defer conn.Close(t.Context())
			must(t, conn.Exec(t.Context(), string(dump)+"ALTER SCHEMA "+dumpedSchema+" RENAME TO "+cfg.Schema).Close())
		}
		return gatetest.PostgresWith(cfg), func() { must(t, os.WriteFile(file, plainDump(t, server, cfg.Schema), 0o644)) }
	},
}

// dumpedSchema is the name of the schema in a kept dump.
const dumpedSchema = "toolgate"

// notPlainSQL matches what ties a dump to psql or to a version of PostgreSQL: psql's own
// commands, the line that names each version, and the settings that newer servers have added.
var notPlainSQL = regexp.MustCompile(`(?m)^(\\(un)?restrict |-- Dumped |SET \w+_timeout ).*\n`)

func plainDump(t *testing.T, server *pgtest.Server, schema string) []byte {
	dump, err := exec.Command(server.Program("pg_dump"), "--no-owner", "--no-privileges", "--inserts", "--schema", schema, server.URL()).Output()
	must(t, err)
	return bytes.ReplaceAll(notPlainSQL.ReplaceAll(dump, nil), []byte(schema), []byte(dumpedSchema))
}

// archiveSuffix follows a kept store's name to make that of its ledger's archive. Older stores have none.
const archiveSuffix = ".archive"

// TestKeepTodaysStores adds a folder for a new format. The older ones are never changed.
func TestKeepTodaysStores(t *testing.T) {
	if *keep == "" {
		t.Skip("it runs only with -keep")
	}
	folder := filepath.Join(keptFolder, *keep)
	atKeptAddress(t)
	// The folder appears only once it is whole. A kind of store that is not installed skips the test.
	made := t.TempDir()
	for name, open := range keptStores {
		file := filepath.Join(t.TempDir(), name)
		backend, save := open(t, file)
		g := gatetest.StartOn(t, backend, nil, keptPolicy)
		g.Send(pay, small, key, "ran").Want(201)
		g.Send(pay, `{"amount":6}`, saga, "open").Want(201)
		archiveBefore := time.Now()
		time.Sleep(5 * time.Millisecond) // entries' times are to the millisecond
		g.Send(pay+"?lose", `{"amount":7}`).WantRefusal(502, refusal.OutcomeUnknown)
		g.Send(pay, `{"amount":3000}`).WantHeld()
		g.Approve("alice", g.Send(pay, large).WantHeld().CallID()).Want(200)
		g.Stop()
		withLedger(t, backend, func(book *ledger.Ledger) {
			archived, err := book.ArchiveNext(t.Context(), ledger.ArchiveOptions{Dir: filepath.Join(made, name+archiveSuffix), Before: archiveBefore})
			must(t, err)
			equal(t, "a file was archived", archived != nil, true)
			must(t, book.Seal(t.Context()))
		})
		save()
		copyFile(t, file, filepath.Join(made, name))
	}
	must(t, os.Mkdir(folder, 0o755))
	must(t, os.CopyFS(folder, os.DirFS(made)))
}

// withLedger opens the ledger of a store that no gateway is running on.
func withLedger(t *testing.T, backend gatetest.Backend, use func(*ledger.Ledger)) {
	s, err := backend()
	must(t, err)
	defer s.Close()
	keys, err := vault.Open(t.Context(), s, vault.Secrets{Current: testSecret})
	must(t, err)
	book, err := ledger.Open(t.Context(), ledger.Options{Store: s, Signer: ledger.NewSigner(keys.Key(vault.Signing))})
	must(t, err)
	use(book)
}

// keptStore is a copy of a kept store, and of its archive if it has one.
type keptStore struct {
	backend gatetest.Backend
	// archive is "" if there is none.
	archive string
}

// eachKeptStore runs a test on every kept store, one at a time, since they share an address.
// Open makes a new copy of the store each time.
func eachKeptStore(t *testing.T, test func(t *testing.T, open func(*testing.T) keptStore)) {
	files, _ := filepath.Glob(keptFolder + "/*/*")
	if len(files) == 0 {
		t.Fatal("there are no kept stores")
	}
	for _, kept := range files {
		name := filepath.Base(kept)
		if strings.HasSuffix(name, archiveSuffix) {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(kept))+"/"+name, func(t *testing.T) {
			test(t, func(t *testing.T) (k keptStore) {
				file := filepath.Join(t.TempDir(), name)
				copyFile(t, kept, file)
				k.backend, _ = keptStores[name](t, file)
				if _, err := os.Stat(kept + archiveSuffix); err == nil {
					k.archive = file + archiveSuffix
					must(t, os.CopyFS(k.archive, os.DirFS(kept+archiveSuffix)))
				}
				return k
			})
		})
	}
}

func TestEveryKeptStoreOpensWhole(t *testing.T) {
	eachKeptStore(t, func(t *testing.T, open func(*testing.T) keptStore) { wantKeptStoreWhole(t, open(t)) })
}

func TestEveryKeptStoreMovesWhole(t *testing.T) {
	eachKeptStore(t, func(t *testing.T, open func(*testing.T) keptStore) {
		for kind, newStore := range map[string]func(testing.TB) gatetest.Backend{"sqlite": gatetest.SQLite, "redis": gatetest.Redis, "postgres": gatetest.Postgres} {
			t.Run("to "+kind, func(t *testing.T) {
				source, target := open(t), newStore(t)
				moveStore(t, source.backend, target)
				wantKeptStoreWhole(t, keptStore{backend: target, archive: source.archive})
			})
		}
	})
}

// wantKeptStoreWhole carries on with everything that TestKeepTodaysStores left under way.
func wantKeptStoreWhole(t *testing.T, kept keptStore) {
	policy := keptPolicy
	if kept.archive != "" {
		policy += fmt.Sprintf("ledger: {archive: {dir: %q, after: 36500d}}\n", kept.archive)
	}
	up, g := atKeptAddress(t), gatetest.StartOn(t, kept.backend, nil, policy)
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
	export := g.Admin("alice", "GET /ledger", "").Want(200).Body
	equal(t, "its first entry", regexp.MustCompile(`(?m)^\{"seq":0,.*"event":"`+string(ledger.Started)).MatchString(export), true)
	equal(t, "its starts", strings.Count(export, string(ledger.Started)), 2)
	g.Stop()
	withLedger(t, kept.backend, func(book *ledger.Ledger) {
		report, err := book.Verify(t.Context(), ledger.VerifyOptions{Archive: kept.archive})
		must(t, err)
		if !report.Valid || report.Unchecked > 0 || (report.Archived > 0) != (kept.archive != "") {
			t.Errorf("with its archive, the ledger is: %s", report.Message)
		}
	})
}
