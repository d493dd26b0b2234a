package admin

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"toolgate/internal/dev/gatetest"
)

// provider starts an OIDC provider, and returns a config that trusts it.
func provider(t *testing.T) (*mockoidc.MockOIDC, string) {
	m, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Shutdown() })
	return m, fmt.Sprintf(`
upstreams:
  shop: {url: "${UPSTREAM}"}
agents:
  bot: {token: bot-token, owner: Owner@example.com}
approvals:
  high: {wait: 0s, quorum: 2, roles: [finance]}
oidc:
  issuer: %s
  client_id: %q
  client_secret: %q
  scopes: [email, groups]
  groups:
    treasury: {roles: [finance]}
    controllers: {roles: [finance]}
    staff: {}
`, m.Issuer(), m.ClientID, m.ClientSecret)
}

func person(email string, groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true, Groups: groups}
}

// visitProvider returns the path to which the provider sends the browser back.
func (b *browser) visitProvider(m *mockoidc.MockOIDC, user mockoidc.User) string {
	b.t.Helper()
	m.QueueUser(user)
	authorize := b.send("GET /signin/oidc?next=/sagas", "").Want(303).Header.Get("Location")
	if !strings.Contains(authorize, "code_challenge_method=S256") {
		b.t.Fatalf("no PKCE in %s", authorize)
	}
	back, _ := url.Parse(gatetest.Do(b.t, gatetest.NewRequest(b.t, "GET "+authorize, "")).Header.Get("Location"))
	return back.RequestURI()
}

func bySSO(t *testing.T, g *gatetest.Gateway, m *mockoidc.MockOIDC, user *mockoidc.MockUser) *browser {
	t.Helper()
	b := newBrowser(t, g)
	wantEqual(t, "Location", b.send("GET "+b.visitProvider(m, user), "").Want(303).Header.Get("Location"), "/sagas")
	return b
}

func TestGroupsGiveRolesAndPeopleCountOnce(t *testing.T) {
	m, yaml := provider(t)
	g := start(t, yaml)
	wantEqual(t, "link", g.SignInLink(), "")
	pay := func() gatetest.Answer { return g.Send("POST /shop/pay", "{}", "Gateway-Token", "bot-token") }
	id := pay().WantHeld().CallID()
	wantEqual(t, "without the role", bySSO(t, g, m, person("staff@example.com", "staff")).approve(id).Status, 403)
	wantEqual(t, "the owner", bySSO(t, g, m, person("owner@example.com", "treasury")).approve(id).Status, 403)
	bySSO(t, g, m, person("first@example.com", "treasury", "other")).approve(id).Want(200)
	wantEqual(t, "the same person", bySSO(t, g, m, person("First@example.com", "treasury")).approve(id).Get("state"), "held")
	second := bySSO(t, g, m, person("second@example.com", "controllers"))
	wantEqual(t, "another", second.approve(id).Get("state"), "approved")

	// An approval lasts only as long as the group behind it.
	g.Edit("    controllers: {roles: [finance]}\n", "")
	second.wantSession(false, "without a group")
	if again := pay().WantHeld().CallID(); again == id {
		t.Error("the approval still stands")
	}
	wantEqual(t, "recorded", strings.Contains(signIns(g), "second@example.com by oidc"), true)
}

func TestWhomTheProviderDoesNotVouchForStaysOut(t *testing.T) {
	m, yaml := provider(t)
	g := start(t, yaml)
	b, unverified := newBrowser(t, g), person("a@example.com", "treasury")
	unverified.EmailVerified = false
	wantText(t, b.send("GET "+b.visitProvider(m, unverified), "").Want(403), "verified")
	wantText(t, b.send("GET "+b.visitProvider(m, person("a@example.com", "other")), "").Want(403), "none of the groups")

	member := person("a@example.com", "treasury")
	stolen := newBrowser(t, g).visitProvider(m, member)
	b.send("GET "+stolen, "").Want(401)
	// Under this browser's own state, the other's code fails the PKCE check.
	_, state, _ := strings.Cut(b.visitProvider(m, member), "&state=")
	code, _, _ := strings.Cut(stolen, "&state=")
	b.send("GET "+code+"&state="+state, "").Want(503)
	b.wantSession(false, "after all that")
	wantEqual(t, "the secret is logged", strings.Contains(g.Log(), m.ClientSecret), false)
}

func TestASignOnBeginsOnOneReplicaAndEndsOnAnother(t *testing.T) {
	t.Parallel()
	m, yaml := provider(t)
	backend, up := gatetest.Redis(t), gatetest.NewUpstream(t, nil)
	yaml += "admin: {url: 'http://gateway.example.com'}\n"
	b := newBrowser(t, gatetest.StartOn(t, backend, up, yaml))
	b.at(gatetest.StartOn(t, backend, up, yaml)).send("GET "+b.visitProvider(m, person("a@example.com", "staff")), "").Want(303)
	b.wantSession(true, "on the first")
}
