// Package notify words notifications, queues them in the store, and delivers
// them as Standard Webhooks or as Slack messages.
package notify

import (
	"fmt"
	"net/url"
	"strings"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/request"
)

// OfCall describes a call that is held or unknown.
func OfCall(rec *call.Call) records.Notice {
	n := records.Notice{
		Event: config.CallUnknown, Summary: display.Visible(rec.Summary), Agent: rec.Caller.Name(), Tenant: rec.Caller.Tenant,
		Call: rec.ID, Saga: rec.Saga, Upstream: rec.Upstream, Tool: rec.Tool,
		Risk: rec.Risk.String(), Reasons: call.ReasonCodes(rec.Reasons), Cause: rec.Cause,
	}
	if rec.State == call.Held {
		n.Event, n.ExpiresAt = config.CallHeld, rec.Hold.ExpiresAt
	}
	return n
}

// OfSaga describes a saga that needs attention.
func OfSaga(s *compensate.Saga) records.Notice {
	summary := "The saga %s timed out, and waits to be completed or aborted"
	if s.Failed() {
		summary = "The saga %s failed, and not all of it is known to be undone"
	}
	return records.Notice{
		Event: config.SagaNeedsAttention, Summary: fmt.Sprintf(summary, display.Visible(s.ID)),
		Agent: s.Caller.Name(), Tenant: s.Caller.Tenant, Saga: s.ID, Cause: s.Cause,
	}
}

// OfPause describes the pause of an agent that has exceeded a budget.
func OfPause(caller request.Caller, budget string) records.Notice {
	return records.Notice{
		Event: config.AgentPaused, Agent: caller.Name(), Tenant: caller.Tenant, Budget: budget,
		Summary: fmt.Sprintf("The agent %s exceeded the budget %s, and is paused until a person resumes it", caller.Name(), budget),
	}
}

// OfReload describes a reload that failed. Why must quote nothing from the config,
// which a destination's readers may have no right to see.
func OfReload(why string) records.Notice {
	return records.Notice{Event: config.ReloadFailed, Summary: "The config was not reloaded, because " + why + ". The old policy is still in force."}
}

// linkTo is the notice's page, under the console's address.
func linkTo(n records.Notice, console string) string {
	console = strings.TrimRight(console, "/")
	switch {
	case n.Event == config.AgentPaused:
		return console + "/agents"
	case n.Call != "":
		return console + "/calls/" + string(n.Call)
	case n.Saga != "":
		return console + "/sagas/" + url.PathEscape(n.Saga)
	}
	return console + "/policy"
}
