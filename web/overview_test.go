package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/guard"
	"toolgate/internal/health"
	"toolgate/internal/request"
	"toolgate/internal/server"
	"toolgate/internal/share"
	"toolgate/internal/signin"
	"toolgate/internal/store"
	"toolgate/web"
)

const week = `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  globex-bot: {token: globex-token, tenant: globex}
reviewers:
  alice: {token: alice-token}
  insider: {token: insider-token, tenants: [acme]}
approvals: {high: {wait: 0s, expires: 1h}}
tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.n: {gt: 100}}, risk: high, reason: LARGE}
      - {if: {body.n: {gt: 9000}}, risk: deny, reason: HUGE}
  mail: {match: POST /mail, rules: [{if: {body.n: {gt: 0}}, risk: high, reason: OUTSIDE}]}
`

// clockwork is a gateway with no listeners, on testing/synctest's clock. Its upstream stays on real time.
type clockwork struct {
	*server.Core
	t        *testing.T
	settings server.Settings
	store    store.Store
	pages    http.Handler
}

func onControlledTime(t *testing.T, yaml string, test func(*clockwork)) {
	yaml = strings.ReplaceAll(yaml, "${UPSTREAM}", gatetest.NewUpstream(t, nil).URL)
	synctest.Test(t, func(t *testing.T) {
		c, dir := &clockwork{t: t}, t.TempDir()
		var err error
		c.settings, err = server.Compile(config.Parse(filepath.Join(dir, "gateway.yaml"), []byte(yaml), config.Options{}))
		c.must(err)
		c.settings.Config.Secret = config.NewSecret("the secret of this test's gateway")
		c.settings.Config.MoveData(dir)
		c.store, err = gatetest.SQLite(t)()
		c.must(err)
		defer c.store.Close()
		c.start()
		defer func() { c.Close() }()
		test(c)
	})
}

func (c *clockwork) start() {
	var err error
	c.Core, err = server.StartCore(c.t.Context(), c.settings, c.store, "", zerolog.Nop())
	c.must(err)
	c.pages = web.New(web.Options{
		Queries: console.New(c.DB, c.Life), Decisions: c.Decisions, Sessions: signin.New(c.DB), Health: health.New(c.DB, c.Life), Logins: c.Logins,
		URL: "http://127.0.0.1",
	})
	synctest.Wait()
}

// skipTo stops the gateway until a time, since its jobs would otherwise run for every second on the way.
func (c *clockwork) skipTo(at time.Time) {
	c.Close()
	time.Sleep(time.Until(at))
	c.start()
}

func (c *clockwork) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *clockwork) write(tenant, path string, n int) *call.Call {
	lease, err := new(share.Memory).Open("", 0, 1<<20)
	c.must(err)
	defer lease.Close()
	return c.Guard.Handle(c.t.Context(), &guard.Incoming{Lease: lease, Caller: request.Caller{Agent: tenant + "-bot", Tenant: tenant}, Request: request.Request{
		Upstream: "shop", Method: http.MethodPost, Path: path, Header: http.Header{"Content-Type": {"application/json"}}, Body: fmt.Appendf(nil, `{"n":%d}`, n),
	}}).Call
}

// decide lets a call wait, and then approves or rejects it.
func (c *clockwork) decide(rec *call.Call, after time.Duration, approve bool) {
	time.Sleep(after)
	alice := approvals.Configured(c.DB.Config().Reviewers["alice"])
	var err error
	if approve {
		_, err = c.Decisions.Approve(c.t.Context(), alice, rec.ID, rec.Fingerprint.String(), "")
	} else {
		_, err = c.Decisions.Reject(c.t.Context(), alice, rec.ID, "")
	}
	c.must(err)
}

func (c *clockwork) visit(reviewer, path string) shown {
	r, w := httptest.NewRequest(http.MethodGet, "http://127.0.0.1"+path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+reviewer+"-token")
	c.pages.ServeHTTP(w, r)
	return shown{gatetest.Answer{Status: w.Code, Body: w.Body.String()}, c.t, func(path string, _ ...string) shown { return c.visit(reviewer, path) }}
}

var (
	linkedFigure = regexp.MustCompile(`<a href="(/calls\?[^"]*)">(\d+)</a>`)
	linkedBar    = regexp.MustCompile(`<a href="(/calls\?[^"]*)"><svg[^>]*><title>[^<]*: (\d+) passed, (\d+) held, (\d+) denied`)
)

// eachLeadsToItsCalls fails unless History lists as many calls as each figure and bar says.
func (p shown) eachLeadsToItsCalls() {
	p.t.Helper()
	links := append(linkedFigure.FindAllStringSubmatch(p.Body, -1), linkedBar.FindAllStringSubmatch(p.Body, -1)...)
	if len(links) < 10 {
		p.t.Errorf("only %d figures are links", len(links))
	}
	for _, link := range links {
		want := 0
		for _, figure := range link[2:] {
			n, _ := strconv.Atoi(figure)
			want += n
		}
		if got := strings.Count(p.visit(plainText(link[1])).says(200).Body, "data-row"); got != want {
			p.t.Errorf("%s lists %d calls, and its figure is %d", plainText(link[1]), got, want)
		}
	}
}

func TestTheOverviewAcrossDays(t *testing.T) {
	onControlledTime(t, week, func(c *clockwork) {
		began := time.Now() // midnight, UTC, on 1 January 2000
		until := func(sinceBegan time.Duration) { c.skipTo(began.Add(sinceBegan)) }

		// On the first day, people approve every mail, and one hold is left to expire.
		until(9 * time.Hour)
		for n := 1; n <= 5; n++ {
			c.decide(c.write("acme", "/mail", n), 10*time.Second, true)
		}
		c.write("globex", "/pay", 500)
		c.write("globex", "/other", 1)
		until(12*time.Hour + 20*time.Minute)
		c.write("acme", "/pay", 1)
		until(12*time.Hour + 40*time.Minute)
		c.write("acme", "/pay", 2)

		// On the second, one payment is approved after 2 s and then runs, and one is rejected after 40 s.
		until(36 * time.Hour)
		c.decide(c.write("acme", "/pay", 200), 2*time.Second, true)
		c.write("acme", "/pay", 200)
		c.decide(c.write("acme", "/pay", 300), 40*time.Second, false)
		c.write("globex", "/pay", 9999)
		until(36*time.Hour + 30*time.Minute)

		// The last day reaches back to 12:30, which is not where a bar begins.
		day := c.visit("alice", "/overview").says(200, "Passed 1 Denied 1 Held 2 Approved 1 Rejected 1 Undecided 0 Median wait 21 s",
			"LARGE pay 3 1 2 1 (50%) 1 21 s", "!OUTSIDE", "!always approved")
		day.eachLeadsToItsCalls()
		day.follow("LARGE").has(summaries, "POST /pay", "POST /pay", "POST /pay")
		c.visit("alice", "/overview?last=hour").says(200, "Passed 0 Denied 1 Held 2").eachLeadsToItsCalls()
		c.visit("alice", "/overview?last=week").says(200, "Passed 2 Denied 1 Held 9 Approved 6 Rejected 1 Undecided 2 Median wait 10 s",
			"Median wait OUTSIDE mail always approved 5 0 5 5 (100%) 0 10 s LARGE pay 4 1 3", "UNMATCHED_WRITE unmatched calls to shop 1 0 1 0 0 –",
			"acme-bot 9 0 7 6 (86%) 1 10 s globex-bot 3 1 2").eachLeadsToItsCalls()
		c.visit("alice", "/overview?day=2000-01-01").says(200, "Passed 2 Denied 0 Held 7").eachLeadsToItsCalls()
		c.visit("insider", "/overview?last=week").says(200, "Passed 2 Denied 0 Held 7", "!globex", "!HUGE").eachLeadsToItsCalls()
		c.visit("alice", "/overview?day=1999-01-01").says(200, "Calls are kept for 30 d", "no figures for it", "!no calls", "!/calls?")
		c.visit("alice", "/overview?day=1999-12-03").says(200, "Calls are kept for 30 d", "no calls in the part of this time that is counted").follow("0").says(200)
		c.visit("alice", "/overview?day=2001-01-01").says(200, "no calls in this time")
	})
}

func TestTheOverviewMarksRulesInShadowMode(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), finePrint)
	s.write("acme", "/trial", 1).Want(200)
	s.write("acme", "/other", 1).WantHeld()
	s.visit("alice", "/overview").says(200, "TRIED trial in shadow mode: its calls pass 1 0 0", "UNMATCHED_WRITE unmatched calls to shop 1 0 1")
}
