package web

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"toolgate/approvals"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/signin"
)

const maxName = 255

// personClaims are what a provider says of the person who is signing in. Any may be missing.
type personClaims struct {
	name, emailVerified, groups gjson.Result
	// groupsLeftOut says that they are too many for a token. Entra then points to an API of its own.
	groupsLeftOut bool
}

// describe reads the ID token, and asks the provider's UserInfo endpoint for what that lacks.
// Okta, for one, keeps a person's groups out of it.
func (s *sso) describe(ctx context.Context, identity *oidc.IDToken, token *oauth2.Token) (personClaims, error) {
	who, err := s.readClaims(identity.Claims)
	if err != nil || s.hasName(who) && who.groups.Exists() || who.groupsLeftOut || s.provider.UserInfoEndpoint() == "" {
		return who, err
	}
	info, err := s.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil { // its text has the provider's answer, which may quote the token
		return who, fmt.Errorf("the ID token lacks a claim, and UserInfo failed: %.200s", strings.ReplaceAll(err.Error(), token.AccessToken, "…"))
	}
	if info.Subject != identity.Subject {
		return who, errors.New("UserInfo describes another person than the ID token does")
	}
	more, err := s.readClaims(info.Claims)
	if !s.hasName(who) && more.name.Exists() {
		// They are taken together, or the word on one address could vouch for another.
		who.name, who.emailVerified = more.name, more.emailVerified
	}
	if !who.groups.Exists() {
		who.groups = more.groups
	}
	return who, err
}

// hasName reports whether the claims name the person and, for an email address, say whether it is verified.
func (s *sso) hasName(who personClaims) bool {
	return who.name.Exists() && (s.settings.NameClaim != "email" || who.emailVerified.Exists())
}

func (s *sso) readClaims(unmarshal func(into any) error) (personClaims, error) {
	var text jsontext.Value
	if err := unmarshal(&text); err != nil {
		return personClaims{}, err
	}
	all := gjson.ParseBytes(text)
	// A claim's name may be a URL, or a path such as realm_access.roles.
	claim := func(name string) gjson.Result {
		if whole := all.Get(gjson.Escape(name)); whole.Exists() {
			return whole
		}
		return all.Get(name)
	}
	groups := claim(s.settings.GroupsClaim)
	return personClaims{
		name: claim(s.settings.NameClaim), emailVerified: all.Get("email_verified"), groups: groups,
		groupsLeftOut: !groups.Exists() && all.Get("_claim_names").Get(gjson.Escape(s.settings.GroupsClaim)).Exists(),
	}, nil
}

// proof admits a person, or tells them what is wrong and who can change it.
func (s *sso) proof(who personClaims) (signin.Proof, error) {
	var groups []string
	for _, group := range who.groups.Array() {
		groups = append(groups, group.Str)
	}
	name := who.name.Str
	proof := signin.Proof{Origin: approvals.FromOIDC, Name: name, Groups: s.settings.Known(groups), Basis: s.settings.Basis()}
	refuse := func(format string, args ...any) (signin.Proof, error) {
		return proof, refusal.New(refusal.Forbidden, format, args...)
	}
	switch {
	case strings.TrimSpace(name) == "" || len(name) > maxName || name != display.Visible(name):
		return refuse("The provider sent no usable %s claim to name you by. The gateway's operator can ask for it under `oidc.scopes`, or set another `oidc.name_claim`.", s.settings.NameClaim)
	case !s.hasName(who):
		return refuse("The provider sent no email_verified claim, so your email address cannot name you. The gateway's operator must set `oidc.name_claim` to a claim that people cannot change, such as upn for Microsoft Entra.")
	case s.settings.NameClaim == "email" && !who.emailVerified.Bool():
		// Whoever could type in any address could be any reviewer, or several.
		return refuse("The provider says that your email address is not verified. Verify it there, and sign in again.")
	case who.groupsLeftOut:
		return refuse("The provider left your groups out, as Microsoft Entra does for a member of more than 200. The gateway's operator can have it send only the groups that are assigned to this application, or use app roles with `oidc.groups_claim: roles`.")
	case !who.groups.Exists():
		return refuse("The provider sent no %s claim. Either you are in no group that it tells this gateway about, or the gateway's operator must ask for the claim under `oidc.scopes` or set another `oidc.groups_claim`.", s.settings.GroupsClaim)
	case len(proof.Groups) == 0:
		return refuse("You are in none of the groups that may use this gateway. They are listed under `oidc.groups`, and must be written as the provider's %s claim has them.", s.settings.GroupsClaim)
	}
	return proof, nil
}
