// Package admin tests the admin listener of whole gateways: who may sign in,
// what each of them may do, and what the API answers.
package admin

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

// browser keeps cookies by name alone, as a real one does across a host's ports.
type browser struct {
	t       *testing.T
	g       *gatetest.Gateway
	cookies map[string]*http.Cookie
}

func newBrowser(t *testing.T, g *gatetest.Gateway) *browser {
	return &browser{t: t, g: g, cookies: map[string]*http.Cookie{}}
}

// at is the same browser at another replica.
func (b *browser) at(g *gatetest.Gateway) *browser { return &browser{t: b.t, g: g, cookies: b.cookies} }

func (b *browser) cookieHeader() string {
	var pairs []string
	for name, cookie := range b.cookies {
		pairs = append(pairs, name+"="+cookie.Value)
	}
	return strings.Join(pairs, "; ")
}

func (b *browser) send(line, body string, headers ...string) gatetest.Answer {
	line = strings.Replace(line, " /", " "+b.g.AdminURL()+"/", 1)
	answer := gatetest.Do(b.t, gatetest.NewRequest(b.t, line, body, append([]string{"Cookie", b.cookieHeader()}, headers...)...))
	for _, cookie := range (&http.Response{Header: answer.Header}).Cookies() {
		if b.cookies[cookie.Name] = cookie; cookie.MaxAge < 0 {
			delete(b.cookies, cookie.Name)
		}
	}
	return answer
}

const formType = "application/x-www-form-urlencoded"

func (b *browser) signIn(name, password string, headers ...string) gatetest.Answer {
	form := url.Values{"name": {name}, "password": {password}}
	return b.send("POST /signin", form.Encode(), append(headers, "Content-Type", formType)...)
}

// signedIn returns a browser with a session. By convention a password is NAME-password.
func signedIn(t *testing.T, g *gatetest.Gateway, name string) *browser {
	t.Helper()
	b := newBrowser(t, g)
	b.signIn(name, name+"-password").Want(http.StatusSeeOther)
	return b
}

func (b *browser) hasSession() bool { return b.send("GET /api/v1/calls", "").Status == http.StatusOK }

func (b *browser) wantSession(want bool, when string) {
	b.t.Helper()
	if b.hasSession() != want {
		b.t.Fatalf("%s: signed in is %t, want %t", when, !want, want)
	}
}

func (b *browser) approve(id string) gatetest.Answer {
	fingerprint := b.send("GET /api/v1/calls/"+id, "").Get("fingerprint")
	return b.send("POST /api/v1/calls/"+id+"/approve", `{"fingerprint":"`+fingerprint+`"}`)
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantText(t *testing.T, answer gatetest.Answer, want string) {
	t.Helper()
	if !strings.Contains(answer.Body, want) {
		t.Errorf("the answer (%d) lacks %q: %.1500s", answer.Status, want, answer.Body)
	}
}
