package request

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
)

// signsIn finds the headers whose names say that they tell who is calling. That is
// fewer than IsCredential masks: an X-Card-Token is secret, but says what a call does.
var signsIn = regexp.MustCompile(`(?i)(^|[-_])(auth(orization|entication)?|cookie|credentials?|apikey|jwt|(api|access|private|security|session)[-_](key|token))($|[-_])`)

// HasCredentials reports whether any header carries credentials that can be renewed.
func HasCredentials(header http.Header) bool {
	for name := range header {
		if signsIn.MatchString(name) {
			return true
		}
	}
	return false
}

// Renewal has the new values of a call's credentials. It never adds or removes one.
type Renewal struct{ old, renewed http.Header }

// NewRenewal compares a call's stored headers with those of its retry.
func NewRenewal(stored, live http.Header) (_ Renewal, differs bool) {
	r := Renewal{old: stored, renewed: http.Header{}}
	for name, values := range live {
		if len(stored[name]) > 0 && !slices.Equal(stored[name], values) && signsIn.MatchString(name) {
			r.renewed[name] = values
		}
	}
	return r, len(r.renewed) > 0
}

// Apply renews the credentials of the call's request, or of one that inherited them.
func (r Renewal) Apply(req *Request) {
	req.Header = maps.Clone(req.Header)
	for name, values := range r.renewed {
		if slices.Equal(req.Header[name], r.old[name]) {
			req.Header[name] = values
		}
	}
}
