package browser

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"toolgate/internal/dev/gatetest"
)

func (b *tab) wantAt(path string) {
	b.t.Helper()
	if at := eval[string](b, "location.pathname + location.search"); at != path {
		b.t.Errorf("the browser is at %s, want %s", at, path)
	}
}

func TestThePrintedLinkLeadsToThePageThatWasAskedFor(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), `{upstreams: {shop: {url: "${UPSTREAM}"}}, approvals: {high: {wait: 0s}}}`)
	path := "/calls/" + g.Send("POST /shop/pay", "{}").WantHeld().CallID()
	b := newTab(t, g)
	b.open(path)
	b.await("Open the sign-in link")
	other := b.another()
	other.load(chromedp.Navigate(g.SignInLink()))
	other.wantAt(path)
	other.load(chromedp.Navigate(g.SignInLink()))
	other.wantAt("/")
}

func TestASessionThatEndsSaysSoAndKeepsTheComment(t *testing.T) {
	g, _ := openShop(t)
	path := "/calls/" + charge(g, 250).WantHeld().CallID()
	b := newTab(t, g)
	b.open(path)
	b.fill("[name=name]", "Alice") // as a phone types it
	b.fill("[name=password]", "alice-password")
	b.press("main button")
	b.fill("#comment", "Wrong customer.\nAsk first.")

	eval[bool](b, `fetch("/signout", {method: "POST"}).then(() => true)`)
	b.await("Your session has ended")
	b.press("#reject")
	b.await("Your session had ended, so nothing was done")
	b.signIn("alice")
	b.wantAt(path)
	b.await("Nothing was done.", "It has not run")
	b.press("#reject")
	b.await("Rejected by alice", "Wrong customer.\nAsk first.")
}

func TestEightTabsAllLoadAndStayLive(t *testing.T) {
	g, _ := openShop(t)
	tabs := []*tab{signedIn(t, g)}
	for range 7 {
		other := tabs[0].another()
		other.open("/")
		tabs = append(tabs, other)
	}
	charge(g, 250).WantHeld()
	for _, b := range tabs {
		b.await("(1) Inbox")
	}
}

func TestAWarningComesToAnOpenPage(t *testing.T) {
	g, _ := openShop(t)
	b := signedIn(t, g)
	g.ReportFailedReload(errors.New("gateway.yaml:3: a mistake"))
	b.await("The old policy is still in force", "a mistake")
	g.Stop()
	b.await("lost touch")
}

func TestSingleSignOnShowsEachGroupItsOwnTenant(t *testing.T) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	g, up := openShop(t, "agents:\n", fmt.Sprintf(`oidc:
  issuer: %s
  client_id: %q
  client_secret: %q
  scopes: [email, groups]
  groups: {acme-staff: {tenants: [acme]}, globex-staff: {tenants: [globex]}}
agents:
  globex-bot: {token: globex-token, tenant: globex}
`, provider.Issuer(), provider.ClientID, provider.ClientSecret))
	ours := "/calls/" + charge(g, 250).WantHeld().CallID()
	theirs := "/calls/" + g.Send("POST /shop/charges", chargeOf(777), "Gateway-Token", "globex-token").WantHeld().CallID()

	b := newTab(t, g)
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "staff@acme.example", EmailVerified: true, Groups: []string{"acme-staff", "unrelated"}})
	b.open(ours)
	b.press("main a.button")
	b.wantAt(ours)
	b.press("#approve")
	b.await("Approved by staff@acme.example")
	charge(g, 250).Want(201)
	up.WantHits(t, "POST /charges", 1)
	for _, path := range []string{"/", "/agents", "/calls", "/calls?q=cus_801", "/ledger", "/policy", "/overview", theirs} {
		b.open(path)
		if page := eval[string](b, "document.documentElement.outerHTML"); strings.Contains(page, "globex") || strings.Contains(page, "Charge 777") {
			t.Errorf("%s shows the other tenant", path)
		}
	}
	b.await("There is no such call.")
}

// certificate returns the config's keys for httptest's own certificate, which names 127.0.0.1.
func certificate(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair, dir := server.TLS.Certificates[0], t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	for name, block := range map[string]*pem.Block{"crt": {Type: "CERTIFICATE", Bytes: pair.Certificate[0]}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("cert: %q, key: %q", filepath.Join(dir, "crt"), filepath.Join(dir, "key"))
}

func TestACallIsDecidedOverHTTPS(t *testing.T) {
	g, up := openShop(t, "agents:\n", "admin: {tls: {"+certificate(t)+"}}\nagents:\n")
	b := signedIn(t, g)
	charge(g, 250).WantHeld()
	b.await("Charge 250")
	b.press("[data-row]")
	b.press("#approve")
	b.await("You approved this call.")
	charge(g, 250).Want(201)
	b.await("It ran.")
	up.WantHits(t, "POST /charges", 1)
	if protocol := eval[string](b, "location.protocol"); protocol != "https:" {
		t.Errorf("the page came by %s", protocol)
	}
}

func TestADecisionOnOneReplicaAppearsOnTheOther(t *testing.T) {
	redis := gatetest.Redis(t)
	one, up := openShopOn(t, redis)
	two := gatetest.StartOn(t, redis, up, policy)
	path := "/calls/" + charge(one, 9000).WantHeld().CallID()
	alice, carol := signedIn(t, one), newTab(t, two)
	carol.open(path)
	carol.signIn("carol")

	carol.press("#approve")
	alice.await("1 of 2 approvals")
	alice.press("[data-row]")
	alice.press("#approve")
	carol.await("Approved by alice", "It has not run yet")
	charge(two, 9000).Want(201)
	alice.await("It ran.")
	up.WantHits(t, "POST /charges", 1)
}
