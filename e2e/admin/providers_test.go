package admin

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// described is a person of whom the ID token and UserInfo say what a test chooses, as JSON members.
type described struct{ token, userInfo string }

func (described) ID() string { return "u1" }

func (p described) Userinfo([]string) ([]byte, error) {
	if p.userInfo == "" {
		return nil, errors.New("UserInfo is down")
	}
	return fmt.Appendf(nil, "{%s}", p.userInfo), nil
}

func (p described) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": base.Issuer, "aud": base.Audience, "sub": base.Subject, "exp": base.ExpiresAt, "nonce": base.Nonce}
	return claims, json.Unmarshal(fmt.Appendf(nil, "{%s}", p.token), &claims)
}

func TestClaimsAsProvidersSendThem(t *testing.T) {
	const (
		email    = `"email": "a@example.com"`
		verified = email + `, "email_verified": true`
		staff    = `, "groups": ["staff"]`
		sameUser = `"sub": "u1", `
		overage  = `, "_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.test/u1"}}`
		upn      = `"upn": "a@example.com"`
	)
	for _, c := range []struct {
		name, setting string
		person        described
		status        int
		// says is part of the page, or for someone who is let in, their name.
		says string
	}{
		{"a full token needs no UserInfo", "", described{verified + staff, ""}, 303, "a@example.com"},
		{"Okta's thin token", "", described{email, sameUser + verified + staff}, 303, "a@example.com"},
		{"an empty token", "", described{"", sameUser + email + `, "email_verified": "true"` + staff}, 303, "a@example.com"},
		{"only the verified address names someone", "", described{`"email": "boss@example.com"` + staff, sameUser + verified}, 303, "a@example.com"},
		{"a word on no address verifies none", "", described{email + staff, sameUser + `"email_verified": true`}, 403, "no email_verified claim"},
		{"the token's no stands", "", described{email + `, "email_verified": false`, sameUser + verified + staff}, 403, "is not verified"},
		{"the token's groups stand", "", described{email + `, "groups": ["other"]`, sameUser + verified + staff}, 403, "none of the groups"},
		{"UserInfo of someone else", "", described{email, `"sub": "u2", ` + verified + staff}, 503, "log says why"},
		{"UserInfo is down", "", described{email, ""}, 503, "log says why"},
		{"no groups anywhere", "", described{verified, sameUser + verified}, 403, "oidc.groups_claim"},
		{"no name anywhere", "name_claim: upn", described{verified + staff, sameUser + verified}, 403, "no usable upn claim"},
		{"Entra, by email", "", described{email + staff, sameUser + email}, 403, "oidc.name_claim"},
		{"Entra, by upn", "name_claim: upn", described{upn + staff, ""}, 303, "a@example.com"},
		{"Entra, with over 200 groups", "name_claim: upn", described{upn + overage, ""}, 403, "more than 200"},
		{"Entra, with over 200 groups and app roles", "name_claim: upn\n  groups_claim: roles", described{upn + overage + `, "roles": ["staff"]`, ""}, 303, "a@example.com"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, yaml := provider(t)
			g := start(t, yaml+"  "+c.setting+"\n")
			b := newBrowser(t, g)
			answer := b.send("GET "+b.visitProvider(m, c.person), "").Want(c.status)
			b.wantSession(c.status == 303, "afterwards")
			if c.status == 303 {
				wantEqual(t, "recorded", strings.Contains(signIns(g), c.says+" by oidc"), true)
			} else {
				wantText(t, answer, c.says)
			}
			if c.status == 503 {
				wantEqual(t, "logged", strings.Contains(g.Log(), "UserInfo"), true)
			}
		})
	}
}
