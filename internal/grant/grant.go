// Package grant defines grants. A grant is reviewers' word, given with their approval of one
// call, that later calls which are no wider need no approval. It does no I/O and reads no clock.
package grant

import (
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// Cover is the part of a grant against which later calls are judged. It never changes.
type Cover struct {
	ID string `cbor:"1,keyasint"`
	// Grounds are those of the approved call, sorted, with the fields in Vary left free.
	Grounds Grounds  `cbor:"2,keyasint"`
	Vary    []string `cbor:"3,keyasint,omitempty"`
	// Session is empty for a grant that covers all of its agent's.
	Session string `cbor:"4,keyasint,omitempty"`

	Calls     int       `cbor:"5,keyasint"`
	GivenAt   time.Time `cbor:"6,keyasint"`
	ExpiresAt time.Time `cbor:"7,keyasint"`

	Givers []approvals.Reviewer `cbor:"8,keyasint"`
	// Policy is a digest of the tool's rules and terms, and of where its calls went.
	Policy request.Digest `cbor:"9,keyasint"`
}

// Grant is the stored record of one. How often it has been used is stored apart, since that changes with each call.
type Grant struct {
	Cover `cbor:"1,keyasint"`
	// Call is the one that was approved, and Risk is that call's.
	Call   call.ID        `cbor:"2,keyasint"`
	Risk   config.Level   `cbor:"3,keyasint"`
	Caller request.Caller `cbor:"4,keyasint"`

	Upstream string `cbor:"5,keyasint"`
	// Tool is empty where no tool matched.
	Tool string `cbor:"6,keyasint,omitempty"`
	// Sentence says what it covers, with redacted fields masked.
	Sentence string `cbor:"7,keyasint"`

	Revocation *approvals.Vote `cbor:"8,keyasint,omitempty"`
	// Ended says that it covers no new call: it has been used up or revoked, or has been seen to expire.
	Ended bool `cbor:"9,keyasint,omitempty"`
	// CatchUpAt is set from its giving, and again from its revocation, until the calls that were
	// waiting have been brought in line with that. It is when a job does so, if the reviewer's request has not.
	CatchUpAt time.Time `cbor:"10,keyasint,omitzero"`
	// SweepAt is when it is deleted. By then every hold that it has released has expired.
	SweepAt time.Time `cbor:"11,keyasint"`
	// Turn is the latest of its calls to have been let go under `run: on_approval`, which sends them one at a time.
	Turn call.ID `cbor:"12,keyasint,omitempty"`
}

// Live reports whether the grant has time and calls left, and has not been revoked.
func (g *Grant) Live(now time.Time) bool { return !g.Ended && now.Before(g.ExpiresAt) }

// GiverNames lists those who gave it.
func (c *Cover) GiverNames() []string {
	names := make([]string, len(c.Givers))
	for i, giver := range c.Givers {
		names[i] = giver.Name
	}
	return names
}

// Use is what a call keeps of the grant that admitted it.
func (c *Cover) Use() *call.GrantUse { return &call.GrantUse{ID: c.ID, Givers: c.GiverNames()} }

// Votes are its givers', as they are cast for a hold that it releases.
func (c *Cover) Votes(now time.Time) []approvals.Vote {
	votes := make([]approvals.Vote, len(c.Givers))
	for i, giver := range c.Givers {
		votes[i] = approvals.Vote{Reviewer: giver, At: now, ByGrant: true}
	}
	return votes
}

// Meets reports whether the grant could be given today for a caller's call on these terms: they allow one
// of its size, and its givers still make their quorum.
func (c *Cover) Meets(terms approvals.Terms, cfg *config.Config, caller request.Caller) bool {
	hold := approvals.NewHold(terms, request.Digest{}, "", c.GivenAt)
	hold.Approvals = c.Votes(c.GivenAt)
	return c.Calls <= terms.Grants.Calls && c.ExpiresAt.Sub(c.GivenAt) <= terms.Grants.For && hold.HasQuorum(cfg, caller)
}
