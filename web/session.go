package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"toolgate/internal/signin"
	"toolgate/internal/wire"
)

type cookieKind string

const (
	sessionCookie cookieKind = "session"
	// flowCookie holds a single sign-on that is under way.
	flowCookie cookieKind = "flow"
	// browserCookie marks a browser that has signed in before.
	browserCookie cookieKind = "browser"
	// handoverCookie holds what a form has left for the next page.
	handoverCookie cookieKind = "said"
	// wantedCookie holds the page that was asked for, while its reviewer fetches the printed sign-in link.
	wantedCookie cookieKind = "wanted"
)

// isHTTPS is also true behind a proxy that ends TLS.
func (c *Console) isHTTPS(r *http.Request) bool {
	return r.TLS != nil || c.publicURL().Scheme == "https"
}

// cookieName is the same on every replica, and differs between stores: cookies
// ignore ports, so two gateways on one host would otherwise sign each other out.
func (c *Console) cookieName(r *http.Request, kind cookieKind) string {
	name := wire.CookiePrefix + string(kind) + "_" + c.Sessions.Digest("cookies").String()[:8]
	if c.isHTTPS(r) {
		return wire.HostOnlyPrefix + name
	}
	return name
}

func (c *Console) cookie(r *http.Request, kind cookieKind) string {
	// A second one was planted, by another port or a sibling domain.
	if found := r.CookiesNamed(c.cookieName(r, kind)); len(found) == 1 {
		return found[0].Value
	}
	return ""
}

// setCookie deletes the cookie if value is empty.
func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, kind cookieKind, value string, life time.Duration) {
	// Lax, so that the link in a notification opens signed in.
	cookie := &http.Cookie{
		Name: c.cookieName(r, kind), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: c.isHTTPS(r), SameSite: http.SameSiteLaxMode,
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// startSession replaces the browser's session, and sends it on to next.
func (c *Console) startSession(w http.ResponseWriter, r *http.Request, proof signin.Proof, next string) error {
	token, err := c.Sessions.SignIn(r.Context(), proof)
	if err == nil {
		err = c.endSession(r)
	}
	if err == nil {
		c.setCookie(w, r, sessionCookie, token, c.config().Admin.Session)
		goTo(w, next)
	}
	return err
}

func (c *Console) endSession(r *http.Request) error {
	if token := c.cookie(r, sessionCookie); token != "" {
		return c.Sessions.SignOut(r.Context(), token)
	}
	return nil
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.endSession(r); err != nil {
		c.fail(w, request{Request: r}, err)
		return
	}
	c.setCookie(w, r, sessionCookie, "", 0)
	goTo(w, signInPath)
}

// goTo redirects without http.Redirect, whose cleaning of a path could make a
// checked one into something else.
func goTo(w http.ResponseWriter, next string) {
	w.Header().Set("Location", localPath(next))
	w.WriteHeader(http.StatusSeeOther)
}

// maxNext keeps a path small enough for a cookie.
const maxNext = 2000

// localPath returns next if every browser would take it for a path on this
// listener, or else "/". Browsers read a backslash as a slash, and skip tabs.
func localPath(next string) string {
	_, err := url.Parse(next)
	if err != nil || len(next) > maxNext || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return "/"
	}
	return next
}
