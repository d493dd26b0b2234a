package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"toolgate/internal/request"
)

// tokenList gives its first token until that is refused.
type tokenList []string

func (l *tokenList) Token(context.Context) (string, error) {
	if len(*l) == 0 {
		return "", errors.New("there are no more")
	}
	return (*l)[0], nil
}

func (l *tokenList) Refused(string) { *l = (*l)[1:] }

func TestAfterA401(t *testing.T) {
	judged := func(notSent bool) func(*Request) {
		return func(req *Request) {
			req.CountsAsNotSent = func(a *request.Answer) bool { return notSent && strings.HasPrefix(string(a.Body), "expired") }
		}
	}
	for name, c := range map[string]struct {
		tokens           tokenList
		edit             func(*Request)
		refusal          string
		sent             []string
		status           int
		noToken, notSent bool
	}{
		"a write is sent with the next token":     {tokens: tokenList{"old", "good"}, edit: judged(true), sent: []string{"old", "good"}, status: 200},
		"but with no third":                       {tokens: tokenList{"old", "bad", "good"}, sent: []string{"old", "bad"}, status: 401},
		"and not with the same":                   {tokens: tokenList{"old", "old"}, sent: []string{"old"}, status: 401},
		"nor if it may have run":                  {tokens: tokenList{"old", "good"}, edit: judged(false), sent: []string{"old"}, status: 401},
		"nor if the answer is too long to tell":   {tokens: tokenList{"old", "good"}, edit: judged(true), refusal: strings.Repeat(".", maxRefusalBody), sent: []string{"old"}, status: 401},
		"with no next token a write is not sent":  {tokens: tokenList{"old"}, sent: []string{"old"}, noToken: true, notSent: true},
		"with no next token a read has been sent": {tokens: tokenList{"old"}, edit: func(req *Request) { *req = *lookup() }, sent: []string{"old"}, noToken: true},
		"with no token nothing leaves":            {noToken: true, notSent: true},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var sent []string
			client := serve(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				token := strings.TrimPrefix(strings.Join(r.Header["Authorization"], ","), "Bearer ")
				if sent = append(sent, token); token != "good" {
					w.WriteHeader(http.StatusUnauthorized)
					_, _ = io.WriteString(w, "expired"+c.refusal)
				}
			})
			client.UseTokens(&c.tokens)
			req := payment()
			req.Header["authorization"] = []string{"Bearer the agent's"}
			if c.edit != nil {
				c.edit(req)
			}
			got, err := try(t, client, req)
			if got.status != c.status || (NoTokenRefusal(err) != nil) != c.noToken || errors.Is(err, ErrNotSent) != c.notSent {
				t.Errorf("got %d, %v", got.status, err)
			}
			if got.status == http.StatusUnauthorized && got.body != "expired"+c.refusal {
				t.Errorf("the 401 has a body of %d bytes", len(got.body))
			}
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(sent, c.sent) {
				t.Errorf("sent with %q, want %q", sent, c.sent)
			}
		})
	}
}

func TestAWriteIsNotSentAgainAfterItsStartBy(t *testing.T) {
	req := payment()
	req.StartBy = time.Now().Add(time.Hour)
	req.CountsAsNotSent = func(*request.Answer) bool {
		req.StartBy = time.Now()
		return true
	}
	server := serveRaw(t, always("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"))
	client := open(t, server.cfg)
	client.UseTokens(&tokenList{"old", "new"})
	if _, err := try(t, client, req); !errors.Is(err, ErrNotSent) {
		t.Errorf("got %v", err)
	}
	server.expect(t, 1, 1)
}

func TestAuthClientFollowsNoRedirectOfAPost(t *testing.T) {
	server := serveRaw(t, once("HTTP/1.1 307 Temporary Redirect\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"))
	resp, err := open(t, server.cfg).AuthClient().Post(server.cfg.URL.Text, "text/plain", strings.NewReader("secret"))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	server.expect(t, 1, 1)
}
