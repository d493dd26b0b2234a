package review

import (
	"context"
	"reflect"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/grant"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This file is how a grant is given and revoked. What it then does to the calls that were waiting is in release.go.

// maxGrants bounds those of one caller for one tool, against all of which each of its risky calls may be judged.
const maxGrants = 200

// heldCall is a held call, judged again under today's policy.
type heldCall struct {
	*call.Call
	setup   *active.Setup
	tool    *rules.Tool
	scope   request.Scope
	verdict rules.Verdict
	terms   approvals.Terms
}

// judgeAgain refuses a call that its rules alone would not hold today as it was held.
func judgeAgain(setup *active.Setup, rec *call.Call, body *records.Body) (_ *heldCall, err error) {
	h := &heldCall{Call: rec, setup: setup}
	if h.tool, h.scope, err = setup.ReadStored(rec, body); err != nil {
		return nil, err
	}
	if h.verdict, err = h.tool.Judge(&h.scope); err != nil {
		return nil, err
	}
	h.terms, _ = h.tool.Approval(rec.Risk)
	switch {
	case h.tool.Name != rec.Tool || !rec.Hold.SameTerms(h.terms) || !rec.ApprovalStillValid(setup.Config, setup.Target(h.tool.Upstream)):
		return nil, grant.Refuse("No grant can be given with this call, because the policy has changed since it was held.")
	case !h.terms.Grants.Allowed() && setup.Config.Approvals[rec.Risk].Grants.Allowed():
		return nil, grant.Refuse("The config allows no grants for this call, since its tool's approval has grants: none.")
	case !h.terms.Grants.Allowed():
		return nil, grant.Refuse("The config allows no grants for this call. To allow them, set grants under approvals.%s, or in the tool's approval.", rec.Risk)
	case h.verdict.Risk != rec.Risk:
		return nil, grant.Refuse("No grant can be given with this call, because it is held for a budget, a repeat or a changed tool, and no grant covers those.")
	}
	return h, nil
}

// draft returns the grant that the call would have on those terms, which Complete has checked.
func (h *heldCall) draft(offer approvals.Offer, givers []approvals.Reviewer, now time.Time) (*grant.Grant, error) {
	vary, _ := grant.ParseVary(offer.Vary)
	for _, f := range vary {
		if !h.scope.Has(f) {
			return nil, grant.Refuse("%.100q cannot vary, because this call does not have that field, or has it more than once.", f)
		}
	}
	basis := h.tool.Basis(&h.scope, h.verdict, vary)
	if basis.Obstacle != "" {
		return nil, grant.Refuse("No grant can be given with this call, because %s.", basis.Obstacle)
	}
	g := grant.New(h.Call, offer, givers, now)
	var stillHeld []config.Level
	for level := config.Low; level < h.Risk; level++ {
		if terms, held := h.tool.Approval(level); held && !g.Meets(terms, h.setup.Config, h.Caller) {
			stillHeld = append(stillHeld, level)
		}
	}
	g.Grounds, g.Sentence, g.Policy = basis.Grounds, basis.Sentence(offer, stillHeld), h.setup.GrantPolicy(h.tool)
	return g, nil
}

// offer checks the grant that a reviewer asks to give. It returns their completed offer, and the grant that would stand if the rest
// of the quorum agreed: that has the narrowest of all the terms offered so far. Whole says that those who have offered are a quorum.
func (h *heldCall) offer(r approvals.Reviewer, asked approvals.Offer, now time.Time) (own approvals.Offer, g *grant.Grant, whole bool, err error) {
	if own, err = grant.Complete(asked, h.terms.Grants, h.Call); err != nil {
		return own, nil, false, err
	}
	if _, err := h.draft(own, nil, now); err != nil {
		return own, nil, false, err
	}
	voted := *h.Hold
	voted.Approvals = append(slices.Clip(voted.Approvals), approvals.Vote{Reviewer: r, Offer: &own})
	agreed, givers, whole := grant.Agreed(&voted, h.setup.Config, h.Caller)
	g, err = h.draft(agreed, givers, now)
	return own, g, whole, err
}

// checkOffer comes before a reviewer's vote. It returns their completed offer, and the grant that their vote gives, or nil.
func checkOffer(tx *change.Tx, rec *call.Call, r approvals.Reviewer, asked approvals.Offer) (*approvals.Offer, *grant.Grant, error) {
	if err := mayOffer(tx.Setup.Config, r, rec); err != nil {
		return nil, nil, err
	}
	held, err := judgeAgain(tx.Setup, rec, tx.Body(rec.ID))
	if err != nil {
		return nil, nil, err
	}
	own, g, whole, err := held.offer(r, asked, tx.Now)
	if err != nil || !whole {
		return &own, nil, err
	}
	if len(tx.GrantsLike(g)) >= maxGrants {
		return nil, nil, grant.Refuse("This agent has %d live grants for this tool, which is the most that it may have. Revoke some, or approve without one.", maxGrants)
	}
	return &own, g, nil
}

// hasOffered reports whether a reviewer is only repeating an approval with its offer, as a double click does.
func hasOffered(rec *call.Call, r approvals.Reviewer, asked approvals.Offer) bool {
	return rec.Hold != nil && slices.ContainsFunc(rec.Hold.Approvals, func(v approvals.Vote) bool {
		if v.Reviewer.Name != r.Name || v.Offer == nil {
			return false
		}
		again, err := grant.Complete(asked, config.Grants{For: v.Offer.For, Calls: v.Offer.Calls}, rec)
		return err == nil && reflect.DeepEqual(again, *v.Offer)
	})
}

// RevokeGrant ends a grant, and says how many calls it has admitted. Once it has returned, no replica admits a call under it, or sends a hold that it had released.
func (d *Decisions) RevokeGrant(ctx context.Context, r approvals.Reviewer, id string) (g *grant.Grant, used int, err error) {
	err = d.db.Update(ctx, func(tx *change.Tx) error {
		if g = tx.Grant(id); g == nil || !r.Sees(g.Caller.Tenant) || g.Revocation != nil {
			return refusal.New(refusal.NotFound, "There is no such grant. It may have been revoked already.")
		}
		if err := r.MayAct(); err != nil {
			return err
		}
		tx.RevokeGrant(g, approvals.Vote{Reviewer: r, At: tx.Now})
		used = tx.GrantUses(id)
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	_ = d.catchUp(ctx, id) // its job does whatever this leaves undone
	return g, used, nil
}

// mayOffer refuses a reviewer who cannot add a vote to a call.
func mayOffer(cfg *config.Config, r approvals.Reviewer, rec *call.Call) error {
	if err := r.MayApprove(cfg, rec.Caller, rec.Hold); err != nil {
		return err
	}
	switch {
	case rec.State != call.Held:
		return refusal.New(refusal.Conflict, "This call %s, so no grant can be given with it.", rec.State.Phrase())
	case rec.Hold.ApprovedBy(r):
		return refusal.New(refusal.Conflict, "You have approved this call already, so you cannot offer a grant with it now.")
	}
	return nil
}
