package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"toolgate/config"
	"toolgate/internal/refusal"
)

const (
	ssoPath      = signInPath + "/oidc"
	callbackPath = ssoPath + "/callback"
	// flowLife is the time that a person has at the provider.
	flowLife = 10 * time.Minute
)

var (
	providerClient = &http.Client{Timeout: 10 * time.Second}

	errProvider  = refusal.New(refusal.UpstreamUnreachable, "Single sign-on failed. The gateway's log says why.")
	errStaleFlow = refusal.New(refusal.Unauthenticated, "This sign-in took too long, or began in another browser. Start again.")
)

// discovery keeps what the provider has said of itself. It is first asked at a
// sign-in, so that an outage there cannot keep the gateway from starting.
type discovery struct {
	mu       sync.Mutex
	issuer   string
	provider *oidc.Provider
}

func (d *discovery) of(ctx context.Context, issuer string) (*oidc.Provider, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.issuer != issuer {
		provider, err := oidc.NewProvider(ctx, issuer)
		if err != nil {
			return nil, err
		}
		d.issuer, d.provider = issuer, provider
	}
	return d.provider, nil
}

// sso is the provider, and this gateway as its client.
type sso struct {
	oauth2.Config
	settings *config.OIDC
	provider *oidc.Provider
}

// serveSSO answers a failure with the sign-in page.
func (c *Console) serveSSO(serve func(http.ResponseWriter, *http.Request, *sso) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		settings := c.config().OIDC
		if settings == nil {
			goTo(w, signInPath)
			return
		}
		r = r.WithContext(oidc.ClientContext(r.Context(), providerClient))
		provider, err := c.discovery.of(r.Context(), settings.Issuer.Text)
		if err == nil {
			err = serve(w, r, &sso{settings: settings, provider: provider, Config: oauth2.Config{
				ClientID: settings.ClientID, ClientSecret: settings.ClientSecret.Value(), Endpoint: provider.Endpoint(),
				RedirectURL: c.publicURL().String() + callbackPath, Scopes: append([]string{oidc.ScopeOpenID}, settings.Scopes...),
			}})
		}
		if _, told := errors.AsType[*refusal.Error](err); err != nil && !told {
			if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text may quote the secret
				err = fmt.Errorf("the provider refused the code: %d %s", refused.Response.StatusCode, refused.ErrorCode)
			}
			c.Log.Warn().Err(err).Msg("single sign-on failed")
			err = errProvider
		}
		if err != nil {
			c.refuseSignIn(w, signInForm{}, err)
		}
	}
}

// beginSSO keeps the flow in a cookie, so that any replica can finish it.
func (c *Console) beginSSO(w http.ResponseWriter, r *http.Request, s *sso) error {
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	flow := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {localPath(r.URL.Query().Get("next"))}}
	c.setCookie(w, r, flowCookie, flow.Encode(), flowLife)
	http.Redirect(w, r, s.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
	return nil
}

func (c *Console) finishSSO(w http.ResponseWriter, r *http.Request, s *sso) error {
	query := r.URL.Query()
	flow, _ := url.ParseQuery(c.cookie(r, flowCookie)) // what cannot be read has no state
	if !isSecret(query.Get("state"), flow.Get("state")) {
		return errStaleFlow
	}
	c.setCookie(w, r, flowCookie, "", 0)
	if query.Has("error") {
		return refusal.New(refusal.Unauthenticated, "The provider did not sign you in (%.60s).", query.Get("error"))
	}
	token, err := s.Exchange(r.Context(), query.Get("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if err != nil {
		return err
	}
	signed, _ := token.Extra("id_token").(string) // an empty one fails to verify
	identity, err := s.provider.Verifier(&oidc.Config{ClientID: s.ClientID}).Verify(r.Context(), signed)
	if err != nil {
		return err
	}
	if !isSecret(identity.Nonce, flow.Get("nonce")) {
		return errStaleFlow
	}
	who, err := s.describe(r.Context(), identity, token)
	if err != nil {
		return err
	}
	proof, err := s.proof(who)
	if err != nil {
		return err
	}
	return c.startSession(w, r, proof, flow.Get("next"))
}
