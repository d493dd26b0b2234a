package config

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"
)

// Event is something that a person, or an agent's host, may want to be told of.
type Event string

// The events.
const (
	CallHeld           Event = "call.held"
	CallUnknown        Event = "call.unknown"
	SagaNeedsAttention Event = "saga.needs_attention"
	ReloadFailed       Event = "config.reload_failed"
	AgentPaused        Event = "agent.paused"
	UpstreamDown       Event = "upstream.down"
	UpstreamUp         Event = "upstream.up"

	// These tell an agent's host what has become of a call that was held.
	CallApproved Event = "call.approved"
	CallRejected Event = "call.rejected"
	CallExpired  Event = "call.expired"
	CallFinished Event = "call.finished"
)

// usualEvents go to a destination that names none. A new event does not belong here, since a
// receiver may not expect it, unless it follows only from a setting that asks for it.
var usualEvents = []Event{CallHeld, CallUnknown, SagaNeedsAttention, ReloadFailed, AgentPaused}

// Format is the shape of a notification.
type Format string

// The formats.
const (
	Webhook Format = "webhook"
	Slack   Format = "slack"
)

func (Event) choices() []string {
	return append(names(usualEvents...), names(UpstreamDown, UpstreamUp, CallApproved, CallRejected, CallExpired, CallFinished)...)
}
func (Format) choices() []string { return names(Webhook, Slack) }

// minSigningKey is the shortest key that Standard Webhooks allows.
const minSigningKey = 24

// Destination is a place that is told of events.
type Destination struct {
	Name string `yaml:"-"`
	// URL is posted to. It is treated as a secret, since Slack's is one.
	URL Secret `yaml:"url" config:"required"`
	// Format is webhook, which is signed as Standard Webhooks, or slack. Default webhook.
	Format Format `yaml:"format" default:"webhook"`
	// Secret signs a webhook: 24 bytes or more in base64, with or without "whsec_" before them.
	Secret Secret `yaml:"secret"`
	// Events limits what it is told of. Default: call.held, call.unknown, saga.needs_attention, config.reload_failed and agent.paused.
	Events []Event `yaml:"events"`
	// Tenants limits whose calls and sagas it is told of, and leaves out failed reloads. Default: every tenant's.
	Tenants []string `yaml:"tenants"`
	// Attempts is how often a notification is tried in all. Default 12.
	Attempts int `yaml:"attempts" default:"12"`
	// Timeout bounds one attempt. Default 10s.
	Timeout time.Duration `yaml:"timeout" default:"10s"`
}

// Wants reports whether the destination is to be told of a tenant's event.
func (to *Destination) Wants(event Event, tenant string) bool {
	events := to.Events
	if len(events) == 0 {
		events = usualEvents
	}
	return slices.Contains(events, event) && (len(to.Tenants) == 0 || slices.Contains(to.Tenants, tenant))
}

func (to *Destination) check(d *decoder, n *node) {
	if _, ok := parseWebURL(to.URL.text); to.URL.known() && !ok {
		d.rejectf(n.get("url"), "url is not an http or https address; write it as in https://hooks.example.com/toolgate")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(to.Secret.text, "whsec_"))
	switch {
	case to.Format == Slack && n.has("secret"):
		d.rejectf(n.get("secret"), "secret has no effect with format slack, whose url is the secret; remove it")
	case to.Format == Webhook && !n.has("secret"):
		d.addf(n.line, `notification %q needs a secret to sign with; add one from "openssl rand -base64 32", or "format: slack" for Slack`, to.Name)
	case to.Secret.known() && (err != nil || len(key) < minSigningKey):
		d.rejectf(n.get("secret"), `secret is not %d bytes or more in base64; make one with "openssl rand -base64 32"`, minSigningKey)
	}
	d.checkTenants(n.get("tenants"))
}

// checkTenants reports each listed tenant that no agent has, since no notification
// could ever be about it.
func (d *decoder) checkTenants(n *node) {
	tenants := map[string]bool{}
	for _, agent := range d.config.Agents {
		if strings.Contains(agent.Tenant, "${") {
			return // an unset name could be any tenant
		}
		tenants[agent.Tenant] = true
	}
	delete(tenants, "")
	for _, item := range n.elements() {
		if name, known := d.peek(item); known && !tenants[name] {
			advice := "; give an agent that tenant, or remove it"
			if len(tenants) > 0 {
				advice = remedy(item.text, slices.Sorted(maps.Keys(tenants)))
			}
			d.rejectf(item, "no agent has the tenant %q%s", item.text, advice)
		}
	}
}
