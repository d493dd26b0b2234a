package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"toolgate/approvals"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// This file is what a person does: begin a login, finish it, and log out.

// Patience is how long a person has in their browser.
const Patience = 10 * time.Minute

// ParseCallback accepts only an address on the machine of the person's own browser.
func ParseCallback(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" || address.Port() == "" || !isLoopback(address) || address.User != nil || strings.ContainsAny(text, "?#") {
		return nil, refusal.New(refusal.InvalidRequest, "The callback must be on loopback, with a port and no query, such as http://127.0.0.1:8765/callback.")
	}
	return address, nil
}

// Begin returns the address at which a reviewer logs in, and from which their browser goes on to the callback.
// Any login that is in force stays so until Finish.
func (k *Keeper) Begin(ctx context.Context, r approvals.Reviewer, name, callback string) (string, error) {
	up, err := k.changeableBy(r, name)
	if err != nil {
		return "", err
	}
	if _, err := ParseCallback(callback); err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, up.Timeout)
	defer cancel()
	found, err := discover(asking, up)
	if err != nil {
		return "", err
	}
	client, err := found.client(asking, up, callback)
	if err != nil {
		return "", err
	}
	attempt := &records.LoginAttempt{
		Settings: settingsOf(up.Upstream), Client: client, Reviewer: r.Name, ExpiresAt: txn.Now().Add(Patience), Callback: callback,
		State: rand.Text(), Verifier: oauth2.GenerateVerifier(), NamesIssuer: found.AuthorizationResponseIssParameterSupported,
	}
	err = k.update(ctx, func(tx *txn.Tx) error {
		// The upstream names its authorization server, and could name one that only wants the secret.
		if l := records.Logins.Get(tx, name); l != nil && up.Auth.Login.ClientSecret.IsSet() && l.Client.ID == client.ID && l.Client.Issuer != client.Issuer {
			return refusal.New(refusal.Conflict, "The upstream %[1]s now names the authorization server %[2]s, but its client_secret was last used at %[3]s. "+
				"If the new one may have that secret, run `gateway logout %[1]s`, and log in again.", name, quoteText(client.Issuer), quoteText(l.Client.Issuer))
		}
		records.LoginAttempts.Put(tx, name, attempt)
		return nil
	})
	flow := oauth2.Config{ClientID: client.ID, Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint}, RedirectURL: callback, Scopes: found.scopes}
	return flow.AuthCodeURL(attempt.State, oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("resource", client.Resource)), err
}

// Finish takes the query with which the browser came to the callback, and puts the login in force.
func (k *Keeper) Finish(ctx context.Context, r approvals.Reviewer, name, query string) (status Status, _ error) {
	up, err := k.changeableBy(r, name)
	if err != nil {
		return status, err
	}
	answer, _ := url.ParseQuery(query) // it has all that could be read
	attempt, err := k.takeAttempt(ctx, r, up, answer.Get("state"))
	if err != nil {
		return status, err
	}
	token, err := exchange(ctx, up, attempt, answer)
	if err != nil {
		return status, err
	}
	err = k.update(ctx, func(tx *txn.Tx) error {
		l := &records.Login{Settings: attempt.Settings, Client: attempt.Client, Reviewer: r.Name, At: tx.Now}
		setTokens(l, token, tx.Now)
		records.Logins.Put(tx, name, l)
		k.record(tx, ledger.Entry{Event: ledger.LoginStarted, Upstream: name, Reviewer: r.Name})
		status = statusOf(up.Upstream, l, tx.Now)
		return nil
	})
	return status, err
}

// takeAttempt uses up the attempt that a callback answers, so that its code is presented once.
func (k *Keeper) takeAttempt(ctx context.Context, r approvals.Reviewer, up *target, state string) (attempt *records.LoginAttempt, err error) {
	err = k.update(ctx, func(tx *txn.Tx) error {
		var cause string
		switch attempt = records.LoginAttempts.Get(tx, up.Name); {
		case attempt == nil || attempt.State != state || attempt.Reviewer != r.Name:
			cause = "The browser's answer is not for the latest login that you began: its state is another's. Someone may have begun one since."
		case tx.Now.After(attempt.ExpiresAt):
			cause = "This login was begun too long ago."
		case attempt.Settings != settingsOf(up.Upstream):
			cause = "The upstream's settings have changed since this login was begun."
		default:
			records.LoginAttempts.Delete(tx, up.Name)
			return nil
		}
		return refusal.New(refusal.Conflict, "%s Run `gateway login %s` again.", cause, up.Name)
	})
	return attempt, err
}

// exchange trades a callback's code for tokens.
func exchange(ctx context.Context, up *target, attempt *records.LoginAttempt, answer url.Values) (*oauth2.Token, error) {
	switch issuer, said := answer.Get("iss"), quoteText(strings.TrimSuffix(answer.Get("error")+": "+answer.Get("error_description"), ": ")); {
	case answer.Get("error") == "access_denied":
		return nil, refusal.New(refusal.Forbidden, "The login was declined (%s), and nothing has changed. To try again, run `gateway login %s`.", said, up.Name)
	case answer.Has("error") || answer.Get("code") == "":
		return nil, failure("The authorization server gave no code (%s). Check the client_id and scopes under the upstream's login.", cmp.Or(said, "and no reason"))
	case issuer != attempt.Client.Issuer && (issuer != "" || attempt.NamesIssuer):
		return nil, failure("The browser's answer names %q as its issuer, and not %s, so its code was not used. Tell whoever runs the upstream.", quoteText(issuer), quoteText(attempt.Client.Issuer))
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, up.web), up.Timeout)
	defer cancel()
	c := attempt.Client
	flow := oauth2.Config{ClientID: c.ID, ClientSecret: secretOf(c, up), Endpoint: oauth2.Endpoint{TokenURL: c.TokenURL, AuthStyle: c.AuthStyle}, RedirectURL: attempt.Callback}
	token, err := flow.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.Verifier), oauth2.SetAuthURLParam("resource", c.Resource))
	if err != nil {
		return nil, failure("The authorization server gave no token: %s. Check any client_id and client_secret under the upstream's login, and run `gateway login %s` again.",
			tokenFailure(err), up.Name)
	}
	return token, nil
}

// tokenFailure leaves out the answer's body and description, which may quote a token.
func tokenFailure(err error) string {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return quoteText(strings.TrimSpace("it answered " + refused.Response.Status + " " + refused.ErrorCode))
	}
	return quote(err)
}

// Logout is what came of logging out.
type Logout struct {
	// WasLoggedIn says that tokens were deleted, and Revoked that their authorization server has confirmed their end.
	WasLoggedIn, Revoked bool
}

// LogOut deletes an upstream's tokens, and then asks to have them revoked.
func (k *Keeper) LogOut(ctx context.Context, r approvals.Reviewer, name string) (Logout, error) {
	up, err := k.changeableBy(r, name)
	if err != nil {
		return Logout{}, err
	}
	var l *records.Login
	err = k.update(ctx, func(tx *txn.Tx) error {
		if l = records.Logins.Get(tx, name); l != nil {
			records.Logins.Delete(tx, name)
			k.record(tx, ledger.Entry{Event: ledger.LoginEnded, Upstream: name, Reviewer: r.Name, Note: "logout"})
		}
		return nil
	})
	if err != nil || l == nil {
		return Logout{}, err
	}
	// Under other settings, the config's client secret is not for this login's authorization server.
	if !isFor(up.Upstream, l) || l.Client.RevocationURL == "" {
		return Logout{WasLoggedIn: true}, nil
	}
	// A refresh that is under way, or was lost, may have left tokens that are not known here.
	revoked := l.Claim == nil && l.Ended != records.RefreshUnknown
	for _, token := range []string{l.RefreshToken, l.AccessToken} {
		if token != "" && !revoke(ctx, up, l.Client, token) {
			revoked = false
		}
	}
	return Logout{WasLoggedIn: true, Revoked: revoked}, nil
}

// revoke follows RFC 7009, and reports whether the server has agreed.
func revoke(ctx context.Context, up *target, c records.LoginClient, token string) bool {
	form, secret := url.Values{"token": {token}, "client_id": {c.ID}}, secretOf(c, up)
	if c.AuthStyle == oauth2.AuthStyleInParams && secret != "" {
		form.Set("client_secret", secret)
	}
	ctx, cancel := context.WithTimeout(ctx, up.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return false
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.AuthStyle == oauth2.AuthStyleInHeader {
		req.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(secret))
	}
	resp, err := up.web.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
