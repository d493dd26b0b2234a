package upstream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/config"
)

// issuer is a token endpoint on controlled time. Its tokens are t1, t2 and so on.
type issuer struct {
	requests atomic.Int32
	// These change only while no fetch is under way.
	delay  time.Duration
	life   int
	status int
	body   string
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	n := i.requests.Add(1)
	select {
	case <-time.After(i.delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	body := cmp.Or(i.body, fmt.Sprintf(`{"access_token":"t%d","expires_in":%d}`, n, i.life))
	return &http.Response{StatusCode: cmp.Or(i.status, 200), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (i *issuer) source(secret string) *clientCredentials {
	settings := &config.OAuth2{TokenURL: config.URL{Text: "http://127.0.0.1/token"}, ClientID: "gateway", ClientSecret: config.NewSecret(secret)}
	return newClientCredentials(settings, &http.Client{Transport: i})
}

func wantToken(t *testing.T, source TokenSource, want string) {
	t.Helper()
	if got, err := source.Token(t.Context()); got != want {
		t.Errorf("got the token %q (%v), want %q", got, err, want)
	}
}

func TestOneFetchServesAllWhoWaitEvenIfTheFirstGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := &issuer{delay: time.Second}
		source := endpoint.source("s")
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := source.Token(impatient); err == nil {
			t.Error("a token came before its fetch had ended")
		}
		var waiting sync.WaitGroup
		for range 50 {
			waiting.Go(func() { wantToken(t, source, "t1") })
		}
		waiting.Wait()
		time.Sleep(1000 * time.Hour)
		wantToken(t, source, "t1") // it has no expiry
	})
}

func TestATokenIsRenewedBeforeItExpiresAndNeverSentAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := &issuer{life: 3600}
		source := endpoint.source("s")
		wantToken(t, source, "t1")
		time.Sleep(44 * time.Minute)
		wantToken(t, source, "t1")
		time.Sleep(2 * time.Minute)
		wantToken(t, source, "t1") // this one starts the renewal, and does not wait for it
		synctest.Wait()
		wantToken(t, source, "t2")

		endpoint.status = 503
		time.Sleep(59 * time.Minute)
		wantToken(t, source, "t2")
		synctest.Wait()
		wantToken(t, source, "t2")
		time.Sleep(31 * time.Second)
		wantToken(t, source, "")
	})
}

func TestAFailingEndpointIsAskedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := &issuer{}
		source := endpoint.source("s")
		wantToken(t, source, "t1")
		source.Refused("t1")
		endpoint.status = 503
		for range 1200 { // at 0, 1, 3, 7, 15, 31, 61 and 91 seconds
			wantToken(t, source, "")
			time.Sleep(100 * time.Millisecond)
		}
		endpoint.status = 0
		time.Sleep(time.Second)
		wantToken(t, source, "t10")
	})
}

func TestAnUpstreamThatRefusesEveryTokenCostsFewFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(issuer).source("s")
		wantToken(t, source, "t1")
		source.Refused("t1")
		wantToken(t, source, "t2")
		source.Refused("t2")
		wantToken(t, source, "t2")
		time.Sleep(dropPause)
		source.Refused("t1") // a late answer to a request with the old one
		wantToken(t, source, "t2")
		source.Refused("t2")
		wantToken(t, source, "t3")
	})
}

func TestAFailedFetchNamesItsRemedyAndQuotesNothing(t *testing.T) {
	for want, endpoint := range map[string]*issuer{
		"answered invalid_client; check client_id": {status: 401, body: `{"error":"invalid_client","error_description":"s3cret is wrong"}`},
		"answered invalid_scope; check scopes":     {body: `{"error":"invalid_scope"}`},
		"answered 403; check token_url":            {status: 403, body: `{"error":"s3cret"}`},
		"answered 502; wait":                       {status: 502, body: `s3cret`},
		"had no token in it":                       {body: `<html>s3cret`},
		"gave no answer":                           {delay: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := endpoint.source("s3cret").Token(t.Context())
			if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") || time.Since(began) > authTimeout {
				t.Errorf("got %q after %v, want %q", got, time.Since(began), want)
			}
		})
	}
}

func TestOnlyTheSameSettingsInheritAToken(t *testing.T) {
	endpoint := new(issuer)
	old := endpoint.source("s")
	wantToken(t, old, "t1")
	same, other := endpoint.source("s"), endpoint.source("rotated")
	same.inherit(old)
	other.inherit(old)
	wantToken(t, same, "t1")
	wantToken(t, other, "t2")
}
