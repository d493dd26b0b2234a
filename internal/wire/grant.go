package wire

import (
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/refusal"
)

// GrantOffer is the grant that a reviewer gives with an approval. For and Calls default to the most that the config allows.
type GrantOffer struct {
	For     *string  `json:"for,omitzero"`
	Calls   *int     `json:"calls,omitzero"`
	Session bool     `json:"session,omitzero"`
	Vary    []string `json:"vary,omitempty"`
}

// Offer is nil if o is.
func (o *GrantOffer) Offer() (_ *approvals.Offer, err error) {
	if o == nil {
		return nil, nil
	}
	offer := &approvals.Offer{Session: o.Session, Vary: o.Vary}
	if o.For != nil {
		if offer.For, err = config.ParseDuration(strings.TrimSpace(*o.For)); err != nil || offer.For <= 0 {
			return nil, refusal.New(refusal.InvalidRequest, "A grant lasts for a time with a unit, such as 30m or 2h, not %.40q.", *o.For)
		}
	}
	if o.Calls != nil {
		if offer.Calls = *o.Calls; offer.Calls < 1 {
			return nil, refusal.New(refusal.InvalidRequest, "A grant covers 1 call or more, not %d.", offer.Calls)
		}
	}
	return offer, nil
}

// Grant is what a reviewer is told of a grant.
type Grant struct {
	ID string `json:"id"`
	// Covers is one sentence, with redacted fields masked.
	Covers string `json:"covers"`
	// Call is the one with whose approval it was given.
	Call     call.ID  `json:"call"`
	Agent    string   `json:"agent"`
	Tenant   string   `json:"tenant,omitempty"`
	Upstream string   `json:"upstream"`
	Tool     string   `json:"tool,omitempty"`
	Session  string   `json:"session,omitempty"`
	Vary     []string `json:"vary,omitempty"`
	Givers   []string `json:"givers"`

	// Calls is how many it may admit, and Used how many it has.
	Calls     int       `json:"calls"`
	Used      int       `json:"used"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	Revoked   *Vote     `json:"revoked,omitempty"`
	// Lapsed says why it covers nothing under the config in force.
	Lapsed string `json:"lapsed,omitempty"`
}

// NewGrant describes a grant, without its use.
func NewGrant(g *grant.Grant) Grant {
	return Grant{
		ID: g.ID, Covers: g.Sentence, Call: g.Call, Agent: g.Caller.Name(), Tenant: g.Caller.Tenant, Upstream: g.Upstream, Tool: g.Tool,
		Session: g.Session, Vary: g.Vary, Givers: g.GiverNames(), Calls: g.Calls, CreatedAt: g.GivenAt, ExpiresAt: g.ExpiresAt, Revoked: newVote(g.Revocation),
	}
}

// CounterOffer rejects the call with that fingerprint, and offers its agent a changed one.
type CounterOffer struct {
	Fingerprint string       `json:"fingerprint,omitempty"`
	Changes     call.Changes `json:"changes,omitempty"`
	Comment     string       `json:"comment,omitempty"`
}
