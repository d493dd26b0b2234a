package guard_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/guard"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/server"
	"toolgate/internal/share"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

// bank holds a payment above 1000, and denies one above 9000.
const bank = `
upstreams:
  bank: {url: "${UPSTREAM}", timeout: 30s}
approvals:
  high: {wait: 0s, expires: 2m}
tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 9000}}, risk: deny, reason: HUGE}
    undo: {request: "POST /refunds", body: {payment: "{{response.id}}"}}
`

const (
	small = `{"amount":5}`
	large = `{"amount":2000}`
	saga  = "order-1"
)

// rig is a gateway with no listeners, on a real SQLite store and in front of a
// real upstream. Its clock is testing/synctest's, which moves only when nothing
// is left to do, and so stands still while a request is at the upstream.
type rig struct {
	*server.Core
	t     *testing.T
	up    *gatetest.Upstream
	store *storetest.Faulty
	dir   string
	yaml  string
	// shared makes the store say that other replicas may be using it.
	shared bool
}

// onControlledTime runs a test against a new rig. A nil handler answers 201.
func onControlledTime(t *testing.T, yaml string, handler http.HandlerFunc, test func(*testing.T, *rig)) {
	t.Parallel()
	// The upstream stays on real time: a listener's goroutine would keep the clock from moving.
	up := gatetest.NewUpstream(t, handler)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, up: up, dir: t.TempDir(), yaml: strings.ReplaceAll(yaml, "${UPSTREAM}", up.URL)}
		r.start()
		defer r.stop()
		test(t, r)
	})
}

// edited is a config with one text replaced.
func edited(yaml, old, replacement string) string {
	if !strings.Contains(yaml, old) {
		panic("the config has no " + old)
	}
	return strings.Replace(yaml, old, replacement, 1)
}

func (r *rig) settings() server.Settings {
	settings, err := server.Compile(config.Parse(filepath.Join(r.dir, "gateway.yaml"), []byte(r.yaml), config.Options{}))
	r.must(err)
	settings.Config.Secret = config.NewSecret("the secret of every test gateway")
	settings.Config.MoveData(r.dir)
	return settings
}

type sharedStore struct{ store.Store }

func (sharedStore) Exclusive() bool { return false }

func (r *rig) start() {
	s, err := sqlite.Open(filepath.Join(r.dir, "gateway.db"))
	r.must(err)
	if r.store = (&storetest.Faulty{Store: s}); r.shared {
		r.store.Store = sharedStore{s}
	}
	r.Core, err = server.StartCore(r.t.Context(), r.settings(), r.store, "", zerolog.Nop())
	r.must(err)
}

func (r *rig) stop() {
	r.Close()
	r.must(r.store.Close())
}

func (r *rig) reload(old, replacement string) {
	r.yaml = edited(r.yaml, old, replacement)
	r.must(r.Reload(r.t.Context(), r.settings()))
	synctest.Wait()
}

// pass lets time go by, and lets the gateway finish what has come due.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) send(body, key, saga string) guard.Reply { return r.sendTo("/pay", body, key, saga) }

func (r *rig) sendTo(path, body, key, saga string) guard.Reply {
	lease, err := new(share.Memory).Open("", 0, 1<<20)
	r.must(err)
	defer lease.Close()
	return r.Guard.Handle(r.t.Context(), &guard.Incoming{Lease: lease, Key: key, Saga: saga, Request: request.Request{
		Upstream: "bank", Method: http.MethodPost, Path: path, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body),
	}})
}

// pay sends a payment, and ends the test unless it gets this refusal, or the upstream's answer for "".
func (r *rig) pay(body string, want refusal.Code) guard.Reply {
	r.t.Helper()
	reply := r.send(body, "", "")
	r.wantCode(reply, want)
	return reply
}

func (r *rig) wantCode(reply guard.Reply, want refusal.Code) {
	r.t.Helper()
	var got refusal.Code
	if reply.Refusal != nil {
		got = reply.Refusal.Code
	}
	if got != want {
		r.t.Fatalf("got the refusal %q (%v), want %q", got, reply.Refusal, want)
	}
}

func (r *rig) approve(rec *call.Call) {
	r.t.Helper()
	_, err := r.Decisions.Approve(r.t.Context(), approvals.Operator(), rec.ID, rec.Fingerprint.String(), "")
	r.must(err)
}

// stored returns a call as the store has it now, or nil.
func (r *rig) stored(id call.ID) *call.Call {
	r.t.Helper()
	rec, err := records.Calls.ReadOne(r.t.Context(), r.DB.Records, string(id))
	r.must(err)
	return rec
}

func (r *rig) wantState(id call.ID, want call.State) {
	r.t.Helper()
	equal(r.t, "the call's state", r.stored(id).State, want)
}

func (r *rig) wantSaga(want compensate.State) {
	r.t.Helper()
	found, err := r.Guard.OwnSaga(r.t.Context(), request.Caller{}, saga, 0)
	r.must(err)
	equal(r.t, "the saga's state", found.State, want)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
