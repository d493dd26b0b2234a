package call

import (
	"time"

	"toolgate/internal/refusal"
)

// This file is what differs for a call that a coding agent's host runs itself.

// reportWithin is how long after a call was allowed its host may say how it ended. After that, figures need not look at it again.
const reportWithin = time.Hour

// IsHook reports whether a coding agent's host runs the call, and not the gateway.
func (c *Call) IsHook() bool { return c.Host != "" }

// AwaitsReport reports whether the call's host may still say how it ended.
func (c *Call) AwaitsReport(now time.Time) bool {
	return c.State == Allowed && c.Cause != Ran && now.Before(c.Send.At.Add(reportWithin))
}

// Phrase completes "This call …".
func (c *Call) Phrase() string {
	if c.State == Failed && c.IsHook() {
		return "has already run, and ended with an error"
	}
	return c.State.Phrase()
}

// ErrRunByHost is why nobody can have the gateway send a hook's call.
var ErrRunByHost = refusal.New(refusal.Conflict, "This is a coding agent's own tool, which only its host can run. It runs when the agent calls it again.")
