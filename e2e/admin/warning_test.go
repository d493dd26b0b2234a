package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/records"
	"toolgate/internal/server"
	"toolgate/internal/store"
)

func pageFor(t *testing.T, g *gatetest.Gateway, reviewer, path string) gatetest.Answer {
	return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+path, "", "Authorization", "Bearer "+reviewer+"-token"))
}

func wantNoText(t *testing.T, answer gatetest.Answer, unwanted string) {
	t.Helper()
	if strings.Contains(answer.Body, unwanted) {
		t.Errorf("the answer has %q: %.1500s", unwanted, answer.Body)
	}
}

func awaitMetric(t *testing.T, g *gatetest.Gateway, line string) {
	t.Helper()
	gatetest.Eventually(t, line, func() bool { return strings.Contains(pageFor(t, g, "", "/metrics").Body, "\ntoolgate_"+line+"\n") })
}

func TestAFailedReloadIsToldOnceAndStandsUntilOneSucceeds(t *testing.T) {
	hooks := gatetest.NewUpstream(t, nil)
	g := start(t, strings.ReplaceAll(noReviewers+`
agents: {bot: {token: bot-token, tenant: acme}}
reviewers: {alice: {token: alice-token}, tina: {token: tina-token, tenants: [acme]}}
notifications:
  all: {url: HOOKS/all, secret: dGhlIHNpZ25pbmcga2V5IG9mIHRoZXNlIHRlc3Rz}
  asked: {url: HOOKS/asked, format: slack, events: [config.reload_failed]}
  listed: {url: HOOKS/other, format: slack, events: [call.held]}
  tenant: {url: HOOKS/other, format: slack, tenants: [acme]}
`, "HOOKS", hooks.URL))
	wantNotices := func(n int) []gatetest.Hit {
		t.Helper()
		gatetest.Eventually(t, "the notifications", func() bool { return len(hooks.Hits("POST /a")) >= 2*n })
		awaitMetric(t, g, "notifications_queued 0")
		hooks.WantHits(t, "POST /other", 0)
		return hooks.WantHits(t, "POST /all", n)
	}
	const warning = "The old policy is still in force"

	_, mistake := server.Compile(config.Parse("gateway.yaml", []byte(`
upstreams: {shop: {url: "http://127.0.0.1:1"}}
agents: {bot: {token: bot-token}}
tools: {pay: {match: POST /pay, agents: ["<globex-bot>"]}}`), config.Options{}))
	g.ReportFailedReload(mistake)
	g.ReportFailedReload(mistake)
	awaitMetric(t, g, "config_reload_failed 1")
	for _, path := range []string{"/", "/calls", "/sagas", "/ledger", "/policy", "/overview", "/calls/none"} {
		wantText(t, pageFor(t, g, "alice", path), "&lt;globex-bot&gt;")
		wantText(t, pageFor(t, g, "tina", path), warning)
		wantNoText(t, pageFor(t, g, "tina", path), "globex")
	}
	wantNoText(t, pageFor(t, g, "nobody", "/signin"), warning)
	told := wantNotices(1)[0].Body
	wantEqual(t, "the event", gjson.Get(told, "type").Str, "config.reload_failed")
	wantEqual(t, "the config is quoted", strings.Contains(told, "globex"), false)

	next := *g.Config()
	next.Listen = "127.0.0.1:1"
	wantEqual(t, "a new address is refused", g.Reload(t.Context(), server.Settings{Config: &next}) != nil, true)
	wantText(t, pageFor(t, g, "alice", "/"), "a change to listen needs a restart")
	wantNotices(2)

	// The notification waits for the store that it tells of.
	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	next.Listen, next.Environment = g.Config().Listen, "another"
	settings, _ := server.Compile(&next, nil)
	wantEqual(t, "it is worth trying again", errors.Is(g.Reload(t.Context(), settings), store.ErrUnavailable), true)
	wantText(t, pageFor(t, g, "alice", "/"), "The gateway keeps trying")
	g.Store.Break(nil)
	wantNotices(3)

	wantEqual(t, "the next try", g.Reload(t.Context(), settings), nil)
	awaitMetric(t, g, "config_reload_failed 0")
	wantNoText(t, pageFor(t, g, "alice", "/"), warning)
}

func TestANearlyFullRedisWarns(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	g := gatetest.StartOn(t, gatetest.RedisAt(redis), gatetest.NewUpstream(t, nil), twoReviewers+"limits: {body: 64MiB}")
	const warning = "store is nearly full"
	awaitMetric(t, g, "store_free_bytes +Inf")
	wantNoText(t, pageFor(t, g, "bob", "/"), warning)

	wantEqual(t, "setting a limit", redis.Do("CONFIG", "SET", "maxmemory", "60mb").Err(), nil)
	awaitMetric(t, g, "store_nearly_full 1")
	wantText(t, pageFor(t, g, "bob", "/"), warning)
	gatetest.Eventually(t, "the log's warning", func() bool { return strings.Contains(g.Log(), warning) })
	pageFor(t, g, "", "/readyz").Want(200)

	wantEqual(t, "raising it", redis.Do("CONFIG", "SET", "maxmemory", "1gb").Err(), nil)
	awaitMetric(t, g, "store_nearly_full 0")
	gatetest.Eventually(t, "the log's all-clear", func() bool { return strings.Contains(g.Log(), "no longer nearly full") })
	wantEqual(t, "warnings in the log", strings.Count(g.Log(), warning), 1)
}

// fillable is a store that can be made full at an exact moment.
type fillable struct {
	store.Store
	full          atomic.Bool
	reservedTries atomic.Int32
}

func (s *fillable) Room(context.Context) (store.Room, error) {
	if s.full.Load() {
		return store.Room{Used: 1 << 30}, nil
	}
	return store.Room{Used: 1 << 29, Free: 1 << 29}, nil
}

func (s *fillable) Commit(change *store.Change) error {
	if s.full.Load() && len(change.Puts)+len(change.Log) > 0 {
		if !change.UseReserve {
			return store.ErrFull
		}
		if slices.ContainsFunc(change.Puts, func(p store.Put) bool { return p.Key[0] == records.PasswordTries.Prefix }) {
			s.reservedTries.Add(1)
		}
	}
	return s.Store.Commit(change)
}

func TestAFullStoreLetsReviewersInAndStillThrottles(t *testing.T) {
	t.Parallel()
	s, open := &fillable{}, gatetest.SQLite(t)
	g := gatetest.StartOn(t, func() (_ store.Store, err error) {
		s.Store, err = open()
		return s, err
	}, gatetest.NewUpstream(t, nil), twoReviewers)
	guess := func(name string, times, status int) {
		t.Helper()
		for range times {
			wantEqual(t, "a guess at "+name, newBrowser(t, g).signIn(name, "guess").Status, status)
		}
	}
	guess("bob", 2, http.StatusUnauthorized)
	s.full.Store(true)
	guess("bob", 3, http.StatusUnauthorized)
	guess("bob", 1, http.StatusTooManyRequests)
	guess("nobody", 5, http.StatusUnauthorized)
	guess("nobody", 1, http.StatusTooManyRequests)
	wantEqual(t, "tries that used the reserve", s.reservedTries.Load(), 0)

	wantText(t, signedIn(t, g, "alice").send("GET /", ""), "The store is nearly full")

	s.full.Store(false)
	guess("bob", 1, http.StatusTooManyRequests)
}
