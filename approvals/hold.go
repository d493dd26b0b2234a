// Package approvals decides a hold's life: who may vote on it, when its quorum
// is met, when it expires, and whether an approval is still valid. It does no
// I/O and reads no clock.
package approvals

import (
	"slices"
	"strings"
	"time"

	"toolgate/config"
	"toolgate/internal/request"
)

// Hold is the approval that a risky call needs, on the terms in force when it
// was held. It is stored inside the call's record.
type Hold struct {
	Quorum    int           `cbor:"1,keyasint"`
	Roles     []string      `cbor:"2,keyasint,omitempty"`
	Run       config.Run    `cbor:"3,keyasint"`
	Wait      time.Duration `cbor:"4,keyasint,omitempty"`
	Expires   time.Duration `cbor:"5,keyasint"`
	ExpiresAt time.Time     `cbor:"6,keyasint"`
	// Target is a digest of where the call would go.
	Target request.Digest `cbor:"7,keyasint"`
	// Manifest is the hash of the policy that held it.
	Manifest string `cbor:"8,keyasint"`

	Approvals []Vote `cbor:"9,keyasint,omitempty"`
	// Rejection is also set on a call that was rejected too late to stop it.
	Rejection *Vote `cbor:"10,keyasint,omitempty"`
	// RunAt is when the gateway sends an approved call by itself. It is zero
	// while the call waits for votes, or for its agent to send it again.
	RunAt time.Time `cbor:"11,keyasint,omitzero"`
	// Also is what is needed beyond By, Quorum and Roles.
	Also Needs `cbor:"12,keyasint,omitempty"`
	// Granted is the ID of the grant that was given with the approval, if one was.
	Granted string `cbor:"13,keyasint,omitempty"`
	// Proposed marks a reviewer's counter-offer that the agent has not sent yet. Until it has, nothing sends it.
	Proposed bool `cbor:"14,keyasint,omitempty"`
	// By is empty, unless the agent's owner must approve.
	By config.By `cbor:"15,keyasint,omitempty"`
	// MetAt is when the quorum was met. It is kept only where the owner is needed,
	// since the votes do not say who that was at the time.
	MetAt time.Time `cbor:"16,keyasint,omitzero"`
}

// Vote is one reviewer's decision.
type Vote struct {
	Reviewer Reviewer  `cbor:"1,keyasint"`
	Comment  string    `cbor:"2,keyasint,omitempty"`
	At       time.Time `cbor:"3,keyasint"`
	// Offer is the grant that the reviewer would give with their approval; nil for none.
	Offer *Offer `cbor:"4,keyasint,omitempty"`
	// ByGrant marks a vote that a grant of the reviewer's has cast. They have not seen this call.
	ByGrant bool `cbor:"5,keyasint,omitempty"`
}

// NewHold starts a hold on the given terms.
func NewHold(terms Terms, target request.Digest, manifest string, now time.Time) *Hold {
	return &Hold{
		By: needOf(terms.Approval).By, Quorum: terms.Quorum, Roles: terms.Roles, Also: terms.Also, Run: terms.Run, Wait: terms.Wait,
		Expires: terms.Expires, ExpiresAt: now.Add(terms.Expires),
		Target: target, Manifest: manifest,
	}
}

// Terms returns the terms on which the call was held.
func (h *Hold) Terms() Terms {
	return Terms{config.Approval{By: h.By, Quorum: h.Quorum, Roles: h.Roles, Wait: h.Wait, Expires: h.Expires, Run: h.Run}, h.Also}
}

// Expired reports whether the time to approve and send the call has run out.
func (h *Hold) Expired(now time.Time) bool { return !now.Before(h.ExpiresAt) }

// RunIsDue reports whether it is time for the gateway to send the call by itself.
func (h *Hold) RunIsDue(now time.Time) bool { return !h.RunAt.IsZero() && !now.Before(h.RunAt) }

// DueAt is when the hold next needs the gateway: to send its call, or to expire.
func (h *Hold) DueAt() time.Time {
	if !h.RunAt.IsZero() && h.RunAt.Before(h.ExpiresAt) {
		return h.RunAt
	}
	return h.ExpiresAt
}

// ApprovedBy reports whether r's approval is among the votes. The hold may be nil.
func (h *Hold) ApprovedBy(r Reviewer) bool {
	return h != nil && slices.ContainsFunc(h.Approvals, func(v Vote) bool { return strings.EqualFold(v.Reviewer.Name, r.Name) })
}

// StillNeeded returns the approvals that are missing. It counts only the votes of
// reviewers who may still approve this caller's calls under cfg.
func (h *Hold) StillNeeded(cfg *config.Config, caller request.Caller) Needs {
	var approvers []approver
	for _, vote := range h.Approvals {
		if r, ok := Current(cfg, vote.Reviewer); ok && r.MayApprove(cfg, caller, h) == nil {
			approvers = append(approvers, r.approverOf(cfg, caller))
		}
	}
	return h.Terms().Needs().after(approvers...)
}

// NeededAfter returns the approvals that would be missing if r approved too.
func (h *Hold) NeededAfter(cfg *config.Config, caller request.Caller, r Reviewer) Needs {
	return h.StillNeeded(cfg, caller).after(r.approverOf(cfg, caller))
}

// HasQuorum reports whether no approval is still needed.
func (h *Hold) HasQuorum(cfg *config.Config, caller request.Caller) bool {
	return len(h.StillNeeded(cfg, caller)) == 0
}

// QuorumAt is when the approval came that completed the quorum; zero if none has.
func (h *Hold) QuorumAt() time.Time {
	if h.By == config.ByOwner {
		return h.MetAt
	}
	needs := h.Terms().Needs()
	for _, vote := range h.Approvals {
		if needs = needs.after(approver{Reviewer: vote.Reviewer, asReviewer: true}); len(needs) == 0 {
			return vote.At
		}
	}
	return time.Time{}
}

// headStart is how long the gateway leaves an on_approval call to a request that
// is waiting on it, so that the agent gets the live answer and not a stored one.
const headStart = 50 * time.Millisecond

// ScheduleRun is for the moment at which the quorum is met. Under
// `run: on_approval`, it sets the time at which the gateway sends the call.
func (h *Hold) ScheduleRun(now time.Time) {
	if h.By == config.ByOwner {
		h.MetAt = now
	}
	if h.Run == config.OnApproval && !h.Proposed {
		h.RunAt = now.Add(headStart)
	}
}

// SameTerms reports whether the hold asked for the same approval as terms do.
func (h *Hold) SameTerms(terms Terms) bool {
	return h.Run == terms.Run && h.Terms().Needs().Same(terms.Needs())
}

// StillApplies reports whether the hold is still about what its reviewers were
// shown: under cfg the call has the same target, and its caller is who it was.
func (h *Hold) StillApplies(cfg *config.Config, caller request.Caller, target request.Digest) bool {
	return h.Target == target && KnownCaller(cfg, caller)
}

// KnownCaller reports whether cfg would identify a caller as it was identified.
func KnownCaller(cfg *config.Config, caller request.Caller) bool {
	if caller.Agent == "" {
		return len(cfg.Agents) == 0
	}
	agent := cfg.Agents[caller.Agent]
	return agent != nil && agent.Tenant == caller.Tenant
}
