// Package notify words notifications, queues them in the store, and delivers
// them as Standard Webhooks or as Slack messages.
package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/request"
)

// OfHold describes a call that is held.
func OfHold(rec *call.Call) records.Notice {
	n := ofCall(config.CallHeld, rec, rec.Cause)
	n.ExpiresAt = rec.Hold.ExpiresAt
	return n
}

// OfUnknown describes a call that became unknown, for that cause.
func OfUnknown(rec *call.Call, cause call.Cause) records.Notice {
	return ofCall(config.CallUnknown, rec, cause)
}

func ofCall(event config.Event, rec *call.Call, cause call.Cause) records.Notice {
	return records.Notice{
		Event: event, Summary: display.Visible(rec.Summary), Agent: rec.Caller.Name(), Tenant: rec.Caller.Tenant,
		Call: rec.ID, Saga: rec.Saga, Upstream: rec.Upstream, Tool: rec.Tool,
		Risk: rec.Risk.String(), Reasons: call.ReasonCodes(rec.Reasons), Cause: cause,
	}
}

// OfSaga describes a saga that needs attention.
func OfSaga(s *compensate.Saga) records.Notice {
	summary := "The saga %s timed out, and waits to be completed or aborted"
	switch {
	case s.Rewind != nil:
		summary = "Not all the calls of %s are known to be undone"
	case s.Failed():
		summary = "The saga %s failed, and not all of it is known to be undone"
	}
	return records.Notice{
		Event: config.SagaNeedsAttention, Summary: fmt.Sprintf(summary, display.Visible(s.ID)),
		Agent: s.Agent(), Tenant: s.Caller.Tenant, Saga: s.ID, Cause: s.Cause,
	}
}

// OfPause describes the pause of an agent that has exceeded a budget.
func OfPause(caller request.Caller, budget string) records.Notice {
	return records.Notice{
		Event: config.AgentPaused, Agent: caller.Name(), Tenant: caller.Tenant, Budget: budget,
		Summary: fmt.Sprintf("The agent %s exceeded the budget %s, and is paused until a person resumes it", caller.Name(), budget),
	}
}

// OfOutage describes the start of an outage. It names no agent, since an outage can span tenants.
func OfOutage(upstream string, since time.Time) records.Notice {
	const summary = "Writes to %s keep ending with no answer to trust, so the gateway is turning more of them away. Those that were sent wait in the inbox"
	return records.Notice{Event: config.UpstreamDown, Summary: fmt.Sprintf(summary, upstream), Upstream: upstream, Since: since}
}

// OfRecovery describes the end of the outage that began at since. Untried says that some of the writes that were failing have only stopped coming.
func OfRecovery(upstream string, since time.Time, untried bool) records.Notice {
	summary := "The upstream %s is answering again. Any calls that are still unknown wait in the inbox"
	if untried {
		summary = "The upstream %s has answered other requests, but some of the kinds of write that were failing have not been tried again. Any calls that are still unknown wait in the inbox"
	}
	return records.Notice{Event: config.UpstreamUp, Summary: fmt.Sprintf(summary, upstream), Upstream: upstream, Since: since}
}

// OfReload describes a reload that failed. Why must quote nothing from the config,
// which a destination's readers may have no right to see.
func OfReload(why string) records.Notice {
	return records.Notice{Event: config.ReloadFailed, Summary: "The config was not reloaded, because " + why + ". The old policy is still in force."}
}

// LinkToCall is the address of a call's page, as a notification would give it. It signs nobody in.
func (n *Notifier) LinkToCall(id call.ID) string {
	return linkTo(records.Notice{Call: id}, n.consoleUnder(n.config()))
}

func (n *Notifier) consoleUnder(cfg *config.Config) string {
	return cmp.Or(cfg.Admin.URL.Text, n.console)
}

// linkTo is the notice's page, under the console's address.
func linkTo(n records.Notice, console string) string {
	console = strings.TrimRight(console, "/")
	switch {
	case n.Event == config.AgentPaused:
		return console + "/agents"
	case n.Event == config.UpstreamDown, n.Event == config.UpstreamUp:
		return console + "/?kind=unknown"
	case n.Call != "":
		return console + "/calls/" + string(n.Call)
	case n.Saga != "":
		return console + "/sagas/" + url.PathEscape(n.Saga)
	}
	return console + "/policy"
}
