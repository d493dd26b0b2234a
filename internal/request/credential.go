package request

import (
	"maps"
	"net/http"
	"slices"
)

// HasCredentials reports whether any header carries credentials.
func HasCredentials(header http.Header) bool {
	for name := range header {
		if IsCredential(name) {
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
		if len(stored[name]) > 0 && !slices.Equal(stored[name], values) && IsCredential(name) {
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
