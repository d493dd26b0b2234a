package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"toolgate/config"
)

const (
	// After a fetch that fails, the next waits for firstPause, doubling up to longestPause.
	firstPause, longestPause = time.Second, 30 * time.Second
	// dropPause is the least time between two tokens that are dropped for a 401. An
	// upstream that refuses them all would otherwise cost a fetch for each request.
	dropPause = 5 * time.Second
	// A token is not sent in the last tenth of its life, or its last expiryMargin if that is less.
	expiryMargin = 30 * time.Second
)

// clientCredentials is the TokenSource of OAuth 2's client credentials grant.
type clientCredentials struct {
	settings *config.OAuth2
	client   *http.Client
	*tokenState
}

// tokenState outlasts a reload that leaves the settings as they were.
type tokenState struct {
	mu sync.Mutex
	// grant remembers in which form the server takes the secret. It changes only between fetches.
	grant *clientcredentials.Config

	token string // "" if there is none
	// renewAt and staleAt are zero for a token that has no expiry.
	renewAt, staleAt time.Time
	droppedAt        time.Time

	// fetching is nil unless a fetch is under way.
	fetching *tokenFetch
	// These describe the last fetch, if it failed.
	failure error
	pause   time.Duration
	retryAt time.Time
}

// tokenFetch has its token or its error once done is closed.
type tokenFetch struct {
	done  chan struct{}
	token string
	err   error
}

func newClientCredentials(settings *config.OAuth2, client *http.Client) *clientCredentials {
	grant := &clientcredentials.Config{TokenURL: settings.TokenURL.Text, ClientID: settings.ClientID, Scopes: settings.Scopes, EndpointParams: url.Values{}}
	for name, value := range settings.Params {
		grant.EndpointParams.Set(name, value)
	}
	return &clientCredentials{settings: settings, client: client, tokenState: &tokenState{grant: grant}}
}

// inherit shares old's token if the settings are the same. It comes before any other use.
func (c *clientCredentials) inherit(old *clientCredentials) {
	now, was := c.settings, old.settings
	if now.TokenURL.Text != was.TokenURL.Text || now.ClientID != was.ClientID || now.ClientSecret.Value() != was.ClientSecret.Value() ||
		!slices.Equal(now.Scopes, was.Scopes) || !maps.Equal(now.Params, was.Params) {
		return
	}
	c.tokenState = old.tokenState
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retryAt = time.Time{} // the reload may have mended the proxy or the certificates
}

// Token waits only if there is no token that is fit to send. One that is getting old is
// renewed in the background.
func (c *clientCredentials) Token(ctx context.Context) (string, error) {
	token, fetch, err := c.current(time.Now())
	if fetch == nil {
		return token, err
	}
	select {
	case <-fetch.done:
		return fetch.token, fetch.err
	case <-ctx.Done():
		return "", errors.New("its token endpoint did not answer in time")
	}
}

// current starts a fetch if one is due. It returns a token, or else the fetch to wait for,
// or else why the last one failed.
func (c *clientCredentials) current(now time.Time) (string, *tokenFetch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	if reached(c.staleAt) {
		c.token = ""
	}
	if due := c.token == "" || reached(c.renewAt); due && c.fetching == nil {
		if secret := c.settings.ClientSecret.Value(); secret != c.grant.ClientSecret || !now.Before(c.retryAt) {
			c.grant.ClientSecret, c.fetching = secret, &tokenFetch{done: make(chan struct{})}
			go c.fetch(c.fetching)
		}
	}
	switch {
	case c.token != "":
		return c.token, nil, nil
	case c.fetching != nil:
		return "", c.fetching, nil
	default:
		return "", nil, c.failure
	}
}

// fetch belongs to no request, so that one which gives up does not fail those beside it.
func (c *clientCredentials) fetch(f *tokenFetch) {
	defer close(f.done)
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, c.client), authTimeout)
	defer cancel()
	issued, err := c.grant.Token(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.fetching = nil
	if err != nil {
		f.err = explainFetch(err)
		c.pause = min(max(2*c.pause, firstPause), longestPause)
		c.failure, c.retryAt = f.err, now.Add(c.pause)
		return
	}
	f.token = issued.AccessToken
	c.token, c.renewAt, c.staleAt = f.token, time.Time{}, time.Time{}
	c.failure, c.pause, c.retryAt = nil, 0, time.Time{}
	if !issued.Expiry.IsZero() {
		life := max(issued.Expiry.Sub(now), time.Second)
		c.renewAt, c.staleAt = now.Add(life/4*3), now.Add(life-min(life/10, expiryMargin))
	}
}

func (c *clientCredentials) Refused(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if token == c.token && time.Since(c.droppedAt) >= dropPause {
		c.token, c.droppedAt = "", time.Now()
	}
}

// fetchRemedies has the errors of RFC 6749, section 5.2.
var fetchRemedies = map[string]string{
	"invalid_client":         "check client_id and client_secret",
	"invalid_grant":          "check client_id and client_secret",
	"invalid_request":        "check scopes, and whether the provider needs params, such as an audience",
	"invalid_scope":          "check scopes, and that the client has been given them",
	"unauthorized_client":    "allow this client the client credentials grant",
	"unsupported_grant_type": "allow this client the client credentials grant",
}

// explainFetch quotes nothing of the endpoint's answer, which may repeat the secret.
func explainFetch(err error) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		switch status, remedy := refused.Response.StatusCode, fetchRemedies[refused.ErrorCode]; {
		case remedy != "":
			return fmt.Errorf("its token endpoint answered %s; %s", refused.ErrorCode, remedy)
		case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
			return fmt.Errorf("its token endpoint answered %d; wait for that to recover", status)
		default:
			return fmt.Errorf("its token endpoint answered %d; check token_url, client_id, client_secret and params", status)
		}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("its token endpoint gave no answer (%w); check token_url", failed.Err)
	}
	return errors.New("its token endpoint's answer had no token in it; check token_url")
}
