// Package notify words notifications and posts them: as Standard Webhooks, or
// as Slack messages. It keeps no queue; the guard does.
package notify

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
)

// Notice is what is said of a call or saga, as it stood when it began to wait
// for a person. It is both stored and, as a webhook's data, published. It has
// nothing from a request but the masked summary and the saga's id.
type Notice struct {
	Event config.Event `cbor:"1,keyasint" json:"-"`
	At    time.Time    `cbor:"2,keyasint" json:"-"`

	Summary     string `cbor:"3,keyasint" json:"summary"`
	Agent       string `cbor:"4,keyasint" json:"agent"`
	Tenant      string `cbor:"5,keyasint,omitempty" json:"tenant,omitempty"`
	Environment string `cbor:"6,keyasint,omitempty" json:"environment,omitempty"`

	Call      call.ID    `cbor:"7,keyasint,omitempty" json:"call,omitempty"`
	Saga      string     `cbor:"8,keyasint,omitempty" json:"saga,omitempty"`
	Upstream  string     `cbor:"9,keyasint,omitempty" json:"upstream,omitempty"`
	Tool      string     `cbor:"10,keyasint,omitempty" json:"tool,omitempty"`
	Risk      string     `cbor:"11,keyasint,omitempty" json:"risk,omitempty"`
	Reasons   []string   `cbor:"12,keyasint,omitempty" json:"reasons,omitempty"`
	Cause     call.Cause `cbor:"13,keyasint,omitempty" json:"cause,omitempty"`
	ExpiresAt time.Time  `cbor:"14,keyasint,omitzero" json:"expires_at,omitzero"`
}

// OfCall describes a call that is held or unknown.
func OfCall(rec *call.Call) Notice {
	n := Notice{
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
func OfSaga(s *compensate.Saga) Notice {
	summary := "The saga %s timed out, and waits to be completed or aborted"
	if s.Failed() {
		summary = "The saga %s failed, and not all of it could be undone"
	}
	return Notice{
		Event: config.SagaNeedsAttention, Summary: fmt.Sprintf(summary, display.Visible(s.ID)),
		Agent: s.Caller.Name(), Tenant: s.Caller.Tenant, Saga: s.ID, Cause: s.Cause,
	}
}

// link is the notice's page, under the console's address.
func (n Notice) link(console string) string {
	console = strings.TrimRight(console, "/")
	if n.Call != "" {
		return console + "/calls/" + string(n.Call)
	}
	return console + "/sagas/" + url.PathEscape(n.Saga)
}
