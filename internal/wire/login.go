package wire

import (
	"time"

	"toolgate/internal/login"
)

// LoginRequest begins a login.
type LoginRequest struct {
	// Callback is where the browser is to come back to.
	Callback string `json:"callback"`
}

// LoginBegun has the address to open in a browser.
type LoginBegun struct {
	URL string `json:"url"`
}

// LoginCallback finishes a login.
type LoginCallback struct {
	// Query is that of the browser's request to the callback.
	Query string `json:"query"`
}

// Login is what a reviewer is told of an upstream's login.
type Login struct {
	Upstream string `json:"upstream"`
	// Need and Cause say why someone must log in, as a word and as a clause.
	Need           string    `json:"need,omitempty"`
	Cause          string    `json:"cause,omitempty"`
	Reviewer       string    `json:"reviewer,omitempty"`
	LoggedInAt     time.Time `json:"logged_in_at,omitzero"`
	ExpiresAt      time.Time `json:"expires_at,omitzero"`
	Renews         bool      `json:"renews"`
	RefreshFailing bool      `json:"refresh_failing,omitzero"`
}

// NewLogin describes a login.
func NewLogin(s login.Status) Login {
	return Login{
		Upstream: s.Upstream, Need: string(s.Need), Cause: s.Cause(), Reviewer: s.Reviewer, LoggedInAt: s.At, ExpiresAt: s.ExpiresAt,
		Renews: s.Renews, RefreshFailing: s.RefreshFailing,
	}
}

// NewLogins describes them all, on one page.
func NewLogins(all []login.Status) (list List[Login]) {
	for _, s := range all {
		list.Items = append(list.Items, NewLogin(s))
	}
	return list
}

// Logout is what came of logging out.
type Logout struct {
	WasLoggedIn bool `json:"was_logged_in"`
	Revoked     bool `json:"revoked"`
}
