package admin

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

const (
	noReviewers = `
upstreams:
  shop: {url: "${UPSTREAM}"}
approvals:
  high: {wait: 0s}
`
	twoReviewers = noReviewers + `
reviewers:
  alice: {password: alice-password, roles: [finance]}
  bob: {password: bob-password, token: bob-token}
  robot: {token: robot-token}
`
)

func start(t *testing.T, yaml string) *gatetest.Gateway {
	t.Parallel()
	return gatetest.Start(t, gatetest.NewUpstream(t, nil), yaml)
}

func signIns(g *gatetest.Gateway) string {
	var found []string
	for _, entry := range g.Ledger() {
		if entry.Event == ledger.SignedIn {
			found = append(found, entry.Reviewer+" by "+entry.Note)
		}
	}
	return strings.Join(found, ", ")
}

func TestThePrintedLinkSignsInUntilThereAreReviewers(t *testing.T) {
	g := start(t, noReviewers)
	b, link := newBrowser(t, g), g.SignInLink()
	wantText(t, b.send("GET /signin", "").Want(200), "sign-in link")
	wantText(t, b.send("GET /signin?token=wrong", "").Want(401), "no longer")
	b.signIn("operator", "").Want(401)
	b.wantSession(false, "before the link")

	wantEqual(t, "Location", b.send("GET "+link, "").Want(303).Header.Get("Location"), "/")
	b.approve(g.Send("POST /shop/pay", "{}").WantHeld().CallID()).Want(200)
	wantEqual(t, "sign-ins", signIns(g), "operator by link")

	g.Edit("approvals:", "reviewers: {alice: {password: alice-password}}\napprovals:")
	b.wantSession(false, "with reviewers")
	b.send("GET "+link, "").Want(401)
	wantEqual(t, "link", g.SignInLink(), "")
}

func TestPasswordsPlainAndHashed(t *testing.T) {
	long := strings.Repeat("é", 36)
	hash, _ := bcrypt.GenerateFromPassword([]byte(long), bcrypt.MinCost)
	g := start(t, twoReviewers+fmt.Sprintf("  carol: {password: %s}\n", hash))
	for _, wrong := range [][2]string{
		{"alice", "bob-password"}, {"alice", ""}, {"bob", "bob-token"}, {"robot", ""}, {"robot", "robot-token"},
		{"", ""}, {"carol", string(hash)}, {"carol", long + "x"}, {"alice", long}, {"nobody", long},
	} {
		b := newBrowser(t, g)
		wantText(t, b.signIn(wrong[0], wrong[1]).Want(401), "The name or the password is wrong.")
		wantEqual(t, "cookies", len(b.cookies), 0)
	}
	for _, right := range [][2]string{{" alice ", "alice-password"}, {"carol", long}} {
		b := newBrowser(t, g)
		b.signIn(right[0], right[1]).Want(303)
		b.wantSession(true, right[0])
	}
	wantEqual(t, "sign-ins", signIns(g), "alice by password, carol by password")
	if log := g.Log(); strings.Contains(log, "-password") || strings.Contains(log, "nobody") {
		t.Errorf("the log has what was typed: %s", log)
	}
}

func TestASessionFollowsTheConfig(t *testing.T) {
	g := start(t, twoReviewers)
	alice, bob := signedIn(t, g, "alice"), signedIn(t, g, "bob")
	g.Restart()
	alice.wantSession(true, "after a restart")

	g.Edit("{wait: 0s}", "{wait: 0s, roles: [finance]}")
	id := g.Send("POST /shop/pay", "{}").WantHeld().CallID()
	bob.approve(id).WantRefusal(403, refusal.Forbidden)
	g.Edit("token: bob-token", "token: bob-token, roles: [finance]")
	bob.approve(id).Want(200)

	g.Edit("bob-password", "another-password")
	bob.wantSession(false, "with a changed password")
	alice.wantSession(true, "with another's password changed")
	g.Edit("alice:", "carol:")
	alice.wantSession(false, "once removed")
}

func TestSessionsExpireAndAreDeleted(t *testing.T) {
	g := start(t, twoReviewers+"admin: {session: 12h}\n")
	early := signedIn(t, g, "alice")
	g.Edit("12h", "1ms")
	gatetest.Eventually(t, "a shorter setting to end a session", func() bool { return !early.hasSession() })

	late := signedIn(t, g, "bob")
	g.Edit("1ms", "12h")
	gatetest.Eventually(t, "a session to end on time", func() bool { return !late.hasSession() })
	gatetest.Eventually(t, "its record to be deleted", func() bool {
		due, err := g.Store.Count(t.Context(), store.Range{Index: "sweeps"})
		return err == nil && due == 1
	})
}

func TestReplicasShareSessionsAndTries(t *testing.T) {
	t.Parallel()
	redis, up := gatetest.Redis(t), gatetest.NewUpstream(t, nil)
	one, two := gatetest.StartOn(t, redis, up, twoReviewers), gatetest.StartOn(t, redis, up, twoReviewers)
	b := signedIn(t, one, "alice")
	copied := &browser{t: t, g: one, cookies: maps.Clone(b.cookies)}
	b.at(two).wantSession(true, "at another replica")
	wantEqual(t, "Location", b.at(two).send("POST /signout", "").Want(303).Header.Get("Location"), "/signin")
	copied.wantSession(false, "with a copy of the cookie after signing out")

	var checked atomic.Int32
	var guesses sync.WaitGroup
	for i := range 12 {
		guesses.Go(func() {
			if newBrowser(t, []*gatetest.Gateway{one, two}[i%2]).signIn("bob", "wrong").Status == 401 {
				checked.Add(1)
			}
		})
	}
	guesses.Wait()
	wantEqual(t, "tries that were checked", checked.Load(), 5)
}

func TestThrottlingHidesNamesAndLocksNobodyOut(t *testing.T) {
	g := start(t, twoReviewers)
	own, stranger := signedIn(t, g, "alice"), signedIn(t, g, "bob")
	pages := map[string]string{}
	for _, name := range []string{"alice", "nobody"} {
		for range 5 {
			pages[name] = strings.ReplaceAll(stranger.signIn(name, "wrong").Want(401).Body, name, "")
		}
		if answer := stranger.signIn(name, "alice-password").Want(429); answer.Header.Get("Retry-After") == "" {
			t.Error("there is no Retry-After")
		}
	}
	wantEqual(t, "the page for a name that does not exist", pages["nobody"], pages["alice"])
	for range 7 {
		own.signIn("alice", "alice-password").Want(303)
	}
	for range 5 {
		own.signIn("alice", "wrong").Want(401)
	}
	own.signIn("alice", "wrong").Want(429)
}

func TestSigningInAgainEndsTheOldSession(t *testing.T) {
	g := start(t, twoReviewers)
	b := signedIn(t, g, "alice")
	old := &browser{t: t, g: g, cookies: maps.Clone(b.cookies)}
	b.signIn("bob", "bob-password").Want(303)
	old.wantSession(false, "with the earlier cookie")
}

func TestNextIsOnlyEverALocalPath(t *testing.T) {
	b := signedIn(t, start(t, twoReviewers), "alice")
	for next, want := range map[string]string{
		"/calls?state=held&q=a%20b": "/calls?state=held&q=a%20b", "/sagas/a%2Fb": "/sagas/a%2Fb", "": "/", "calls": "/", "/%zz": "/",
		"//other.test": "/", `/\other.test`: "/", "/\t/other.test": "/", "https://other.test/": "/", "javascript:void(0)": "/", `/a/../\other.test`: "/",
	} {
		form := url.Values{"name": {"alice"}, "password": {"alice-password"}, "next": {next}}
		wantEqual(t, "after the form with "+next, b.send("POST /signin", form.Encode(), "Content-Type", formType).Want(303).Header.Get("Location"), want)
		wantEqual(t, "when signed in with "+next, b.send("GET /signin?next="+url.QueryEscape(next), "").Want(303).Header.Get("Location"), want)
	}
}

func TestCookiesAreGuarded(t *testing.T) {
	g := start(t, twoReviewers+"admin: {session: 2h}\n")
	for _, secure := range []bool{false, true} {
		if secure {
			g.Edit("session: 2h", "session: 2h, url: https://toolgate.test")
		}
		b := signedIn(t, g, "alice")
		b.wantSession(true, "signed in")
		for name, cookie := range b.cookies {
			if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != secure || strings.HasPrefix(name, "__Host-") != secure || cookie.Domain != "" {
				t.Errorf("with HTTPS %t the cookie is %s", secure, cookie)
			}
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	g := start(t, twoReviewers+"admin: {url: http://toolgate.test}\n")
	b := signedIn(t, g, "alice")
	reject := "POST /api/v1/calls/" + g.Send("POST /shop/pay", "{}").WantHeld().CallID() + "/reject"
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site", "Origin", g.URL()}, {"Origin", g.URL()}, {"Origin", "null"},
		{"Host", "other.test"}, {"Host", "other.test", "Origin", "http://other.test", "Sec-Fetch-Site", "same-origin"},
	} {
		b.send(reject, "", headers...).WantRefusal(403, refusal.Forbidden)
		b.send("POST /signout", "", headers...).WantRefusal(403, refusal.Forbidden)
		b.signIn("bob", "bob-password", headers...).WantRefusal(403, refusal.Forbidden)
	}
	b.send("GET /api/v1/calls", "", "Host", "toolgate.test").Want(200)
	b.send("GET /api/v1/calls", "", "Host", "localhost:1").Want(200)
	answer := b.send(reject, "", "Origin", "http://toolgate.test").Want(200)
	if policy := answer.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
		t.Errorf("the content security policy is %q", policy)
	}
}
