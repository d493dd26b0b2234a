package wire

import (
	"net/url"
	"strconv"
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

// NewGrantOffer describes an offer that has been completed. It is nil if o is.
func NewGrantOffer(o *approvals.Offer) *GrantOffer {
	if o == nil {
		return nil
	}
	return &GrantOffer{For: new(o.For.String()), Calls: new(o.Calls), Session: o.Session, Vary: o.Vary}
}

// Query spells the offer as a preview takes it.
func (o *GrantOffer) Query() url.Values {
	query := url.Values{"vary": o.Vary}
	if o.For != nil {
		query.Set("for", *o.For)
	}
	if o.Calls != nil {
		query.Set("calls", strconv.Itoa(*o.Calls))
	}
	if o.Session {
		query.Set("session", "true")
	}
	return query
}

// ReadGrantQuery is the reverse of Query. Only vary may be repeated, since a field's name may have a comma in it.
func ReadGrantQuery(raw string) (*GrantOffer, error) {
	var o GrantOffer
	if query, err := url.ParseQuery(raw); err == nil { // ReadQuery refuses one that cannot be parsed
		o.Vary = query["vary"]
		query.Del("vary")
		raw = query.Encode()
	}
	query, err := ReadQuery(raw, "for", "calls", "session", "vary")
	if err != nil {
		return nil, err
	}
	if text := query.Get("for"); text != "" {
		o.For = &text
	}
	if text := query.Get("calls"); text != "" {
		calls, err := strconv.Atoi(text)
		if err != nil {
			return nil, refusal.New(refusal.InvalidRequest, "Give calls as a whole number, not %.40q.", text)
		}
		o.Calls = &calls
	}
	session := query.Get("session")
	if o.Session = session == "true"; !o.Session && session != "" && session != "false" {
		return nil, refusal.New(refusal.InvalidRequest, "Give session as true or false. A grant can be kept only to the call's own session.")
	}
	return &o, nil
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

// GrantPreview is what a reviewer's grant would cover, if they gave it now with their approval of a call.
type GrantPreview struct {
	// Covers is one sentence. It has the narrowest of the terms that this reviewer and earlier ones have offered.
	Covers string `json:"covers"`
	// Offer is what was asked, completed from Bounds, which are the most that the config allows.
	Offer  *GrantOffer `json:"offer"`
	Bounds *GrantOffer `json:"bounds"`
	// CanVary lists the fields that it makes a difference to let vary.
	CanVary []string `json:"can_vary"`
	// WouldGive says that the reviewer's approval would put it in force. If not, others must offer one too.
	WouldGive bool `json:"would_give"`
	// Releases counts the other held calls that it would let run. ReleasesMore says that too many wait to count them all.
	Releases     int  `json:"releases"`
	ReleasesMore bool `json:"releases_more,omitzero"`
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
