package web

import (
	"fmt"

	"toolgate/internal/login"
	"toolgate/internal/wire"
)

// This file is the gateway's logins at its upstreams. People's own sign-in is in signin.go.

func (c *Console) getLogins(r request) ([]login.Status, error) {
	return c.Logins.Statuses(r.Context(), r.reviewer)
}

func (c *Console) beginLogin(r request) (begun wire.LoginBegun, err error) {
	var asked wire.LoginRequest
	if err := readJSON(r.Request, &asked); err != nil {
		return begun, err
	}
	begun.URL, err = c.Logins.Begin(r.Context(), r.reviewer, r.id, asked.Callback)
	return begun, err
}

func (c *Console) finishLogin(r request) (login.Status, error) {
	var callback wire.LoginCallback
	if err := readJSON(r.Request, &callback); err != nil {
		return login.Status{}, err
	}
	return c.Logins.Finish(r.Context(), r.reviewer, r.id, callback.Query)
}

func (c *Console) deleteLogin(r request) (wire.Logout, error) {
	done, err := c.Logins.LogOut(r.Context(), r.reviewer, r.id)
	return wire.Logout(done), err
}

func (c *Console) loginWarnings(r request) (all warnings) {
	found, _ := c.Logins.Statuses(r.Context(), r.reviewer) // the page is of use without them
	for _, status := range found {
		if status.Need != "" {
			all = append(all, notice{
				Tone: warn, Title: status.Upstream + " needs a login.",
				Text: fmt.Sprintf("That is because %s. While it has no token, nothing is sent to it. Run “gateway login %s”.", status.Cause(), status.Upstream),
			})
		} else if status.RefreshFailing {
			all = append(all, notice{
				Tone: warn, Title: "The token of " + status.Upstream + " could not be refreshed.",
				Text: fmt.Sprintf("Nothing is sent to it meanwhile. The gateway keeps trying, and its log has the cause. If this lasts, run “gateway login %s”.", status.Upstream),
			})
		}
	}
	return all
}
