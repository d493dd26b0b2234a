package login

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"toolgate/internal/backoff"
	"toolgate/internal/call"
	"toolgate/internal/dispatch"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// A refresh token may be good for one use, and a server that sees one twice may end the login.
// So a refresh is treated as a write:
//
//	claim   take the token out of the store. Only the process whose commit won has it now
//	send    present it, once
//	record  store its successor or, if it cannot have been spent, put it back
//
// If that process dies, freezes or gets no answer, no other has a token to present. When the claim's
// deadline has passed, people are asked to log in. An answer that comes later still mends the login.
//
// A token that the server has left good after a refresh is not taken out, and may be presented again.

const (
	// lateAnswerWait is how long past its deadline a refresh is still listened for.
	lateAnswerWait = 2 * time.Minute
	// A token is refreshed when a quarter of its life is left, or maxRefreshLead if that is less.
	maxRefreshLead = 5 * time.Minute
	// It counts as expired when a tenth is left, or maxExpiryLead, so that it does not run out on its way.
	maxExpiryLead = 10 * time.Second
	// leastLife keeps a server that gives out expired tokens from being asked without pause.
	leastLife = time.Second
)

func setTokens(l *records.Login, token *oauth2.Token, now time.Time) {
	l.AccessToken, l.RefreshToken, l.ExpiresAt, l.RefreshAt = token.AccessToken, token.RefreshToken, time.Time{}, time.Time{}
	if !token.Expiry.IsZero() {
		life := max(token.Expiry.Sub(now), leastLife)
		l.ExpiresAt, l.RefreshAt = now.Add(life-min(life/10, maxExpiryLead)), now.Add(life-min(life/4, maxRefreshLead))
	}
}

func refreshIsDue(l *records.Login, now time.Time) bool {
	return l.RefreshToken != "" && !l.RefreshAt.IsZero() && !now.Before(l.RefreshAt) && !isRefreshing(l, now)
}

func isRefreshing(l *records.Login, now time.Time) bool {
	return l.Claim != nil && now.Before(l.Claim.Deadline)
}

// startRefresh begins a refresh if one is still due, and does not wait for it.
func (k *Keeper) startRefresh(ctx context.Context, up *target) error {
	if !k.life.Enter() {
		return errEndingFirst // a refresh that is cut off costs the login
	}
	defer k.life.Leave()
	_, err := dispatch.Run(ctx, k.life, k.update, func(tx *txn.Tx) (*refresh, error) {
		l := records.Logins.Get(tx, up.Name)
		if !isFor(up.Upstream, l) || !refreshIsDue(l, tx.Now) {
			return nil, nil
		}
		r := &refresh{keeper: k, up: up, client: l.Client, token: l.RefreshToken, claim: store.NewVersion()}
		l.Claim = &records.RefreshClaim{ID: r.claim, Deadline: tx.Now.Add(up.Timeout + records.SenderGrace)}
		if !l.Reusable {
			l.RefreshToken = ""
		}
		records.Logins.Put(tx, up.Name, l)
		return r, nil
	})
	return err
}

// refresh is one claimed try at spending a refresh token.
type refresh struct {
	keeper *Keeper
	up     *target
	client records.LoginClient
	token  string
	claim  store.Version
}

// refreshResult has new tokens, or the need that the refresh has left, or neither if its token is unspent.
type refreshResult struct {
	tokens *oauth2.Token
	need   records.LoginNeed
}

func (r *refresh) Unsent() refreshResult { return refreshResult{} }

func (r *refresh) Send(ctx context.Context) refreshResult {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, r.up.web), r.up.Timeout+lateAnswerWait)
	defer cancel()
	// Nothing is written before there is a connection. Giving up on one before the claim's deadline keeps the login.
	var connected atomic.Bool
	giveUp := time.AfterFunc(r.up.Timeout, cancel)
	defer giveUp.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		connected.Store(true)
		giveUp.Stop()
	}})
	// The library's own refresh cannot send `resource`, which MCP asks for. This client lets any grant be named.
	grant := clientcredentials.Config{
		ClientID: r.client.ID, ClientSecret: secretOf(r.client, r.up), TokenURL: r.client.TokenURL, AuthStyle: r.client.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {r.token}, "resource": {r.client.Resource}},
	}
	tokens, err := grant.Token(ctx)
	if err != nil {
		r.keeper.life.Log.Warn().Str("upstream", r.up.Name).Str("cause", tokenFailure(err)).Msg("a login's token was not refreshed")
		if !connected.Load() {
			return r.Unsent()
		}
		return refreshResult{need: needAfter(err, r.up)}
	}
	tokens.RefreshToken = cmp.Or(tokens.RefreshToken, r.token) // a server that gives no new one keeps the old one good
	return refreshResult{tokens: tokens}
}

// needAfter reads a refresh that may have arrived by its OAuth error, and otherwise by the table
// for writes. It is empty if the token is unspent and another try may succeed.
func needAfter(err error, up *target) records.LoginNeed {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return records.RefreshUnknown
	}
	status, code := answer.Response.StatusCode, answer.ErrorCode
	switch state := call.StateForAnswer(&request.Answer{Status: status, Header: answer.Response.Header}); {
	case code == "temporarily_unavailable":
		return ""
	case code == "invalid_client" && up.Auth.Login.ClientSecret.IsSet():
		return "" // the config's secret can be corrected
	case code == "invalid_grant", status == http.StatusUnauthorized, status == http.StatusBadRequest && state == call.Failed, status == http.StatusOK && code != "":
		return records.RefreshRefused
	case state == call.NotSent, state == call.Failed:
		return "" // OAuth refuses with a 400 or 401. A 403 or 404 may be a firewall's, or a router's during a deployment
	default:
		return records.RefreshUnknown
	}
}

func (r *refresh) Record(result refreshResult) error {
	k, name := r.keeper, r.up.Name
	return k.update(k.life.Alive(), func(tx *txn.Tx) error {
		l := records.Logins.Get(tx, name)
		if l == nil || l.Claim == nil || l.Claim.ID != r.claim {
			return nil // it is recorded already, or someone has logged in or out since
		}
		l.Claim = nil
		records.Logins.Put(tx, name, l)
		switch {
		case result.need == records.RefreshRefused, result.need == records.RefreshUnknown && !l.Reusable:
			l.RefreshToken = ""
			k.end(tx, name, l, result.need)
			return nil
		case result.tokens != nil:
			l.Failures, l.Reusable = 0, result.tokens.RefreshToken == r.token
			setTokens(l, result.tokens, tx.Now)
		default:
			l.RefreshToken, l.RefreshAt = r.token, tx.Now.Add(backoff.Doubling(time.Second, l.Failures, 30*time.Second))
			l.Failures++
		}
		if l.Ended != "" {
			l.Ended = ""
			k.record(tx, ledger.Entry{Event: ledger.LoginStarted, Upstream: name, Note: "late_refresh"})
		}
		return nil
	})
}

// end notes why a login cannot be renewed, and tells the ledger once.
func (k *Keeper) end(tx *txn.Tx, name string, l *records.Login, need records.LoginNeed) {
	if l.Ended == "" {
		k.record(tx, ledger.Entry{Event: ledger.LoginEnded, Upstream: name, Note: string(need)})
	}
	l.Ended = need
	records.Logins.Put(tx, name, l)
}
