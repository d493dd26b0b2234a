package review

import (
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/records"
)

// This file is what a reviewer is shown of a grant before they give it.

// GrantChoices is what a reviewer may choose from, for a grant with their approval of a call.
type GrantChoices struct {
	// Bounds are the most that may be given.
	Bounds config.Grants
	// CanVary lists the fields that it makes a difference to let vary.
	CanVary []string
}

// GrantChoices refuses where PreviewGrant would refuse any terms. Unlike that, it reads no other call.
func (d *Decisions) GrantChoices(ctx context.Context, r approvals.Reviewer, id call.ID) (*GrantChoices, error) {
	held, err := d.heldForOffer(ctx, r, id)
	if err != nil {
		return nil, err
	}
	if _, _, _, err := held.offer(r, approvals.Offer{}, time.Now()); err != nil {
		return nil, err
	}
	return new(held.choices()), nil
}

func (h *heldCall) choices() GrantChoices {
	return GrantChoices{Bounds: h.terms.Grants, CanVary: h.tool.CanVary(&h.scope, h.verdict, grant.MaxVary)}
}

// GrantPreview is what a reviewer's grant would cover, if they gave it now with their approval of a call.
type GrantPreview struct {
	GrantChoices
	// Offer is what was asked, completed from the bounds.
	Offer approvals.Offer

	// Sentence has the narrowest of the terms that this reviewer and earlier ones have offered.
	Sentence string
	// Given says that the reviewer's approval would put it in force. If not, others must offer one too.
	Given bool
	// Releases counts the other held calls that it would let run. ReleasesMore says that too many wait to count them all.
	Releases     int
	ReleasesMore bool
}

// PreviewGrant changes nothing. An error that is a refusal says why no such grant can be given.
func (d *Decisions) PreviewGrant(ctx context.Context, r approvals.Reviewer, id call.ID, asked approvals.Offer) (*GrantPreview, error) {
	held, err := d.heldForOffer(ctx, r, id)
	if err != nil {
		return nil, err
	}
	own, g, whole, err := held.offer(r, asked, time.Now())
	if err != nil {
		return nil, err
	}
	p := &GrantPreview{GrantChoices: held.choices(), Offer: own, Sentence: g.Sentence, Given: whole}
	if whole {
		p.Releases, p.ReleasesMore, err = d.countReleases(ctx, held.setup, g)
	}
	return p, err
}

// heldForOffer reads a call with which a reviewer may still offer a grant.
func (d *Decisions) heldForOffer(ctx context.Context, r approvals.Reviewer, id call.ID) (*heldCall, error) {
	setup := d.db.Setup()
	rec, err := records.CallSeenBy(ctx, d.db.Records, r, id)
	if err != nil {
		return nil, err
	}
	if err := mayOffer(setup.Config, r, rec); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(rec.Hold.Approvals, func(v approvals.Vote) bool { return v.Offer == nil }) {
		return nil, grant.Refuse("No grant can be given with this call, because that takes its whole quorum, and it has been approved without one.")
	}
	body, err := records.ReadBody(ctx, d.db.Records, id)
	if err != nil {
		return nil, err
	}
	return judgeAgain(setup, rec, body)
}

// A preview reads no more of the waiting calls than this.
const previewCalls, previewBytes = 1000, 32 << 20

func (d *Decisions) countReleases(ctx context.Context, setup *active.Setup, g *grant.Grant) (count int, more bool, _ error) {
	waiting, err := d.waitingLike(ctx, g, call.Held)
	var read int64
	for i := 0; i < len(waiting) && count < g.Calls && err == nil; i++ {
		if i == previewCalls || read > previewBytes {
			return count, true, nil
		}
		var body *records.Body
		if body, err = records.ReadBody(ctx, d.db.Records, waiting[i].ID); body == nil {
			continue
		}
		if read += body.Size(); !waiting[i].HoldExpired(g.GivenAt) && releases(setup, g, waiting[i], body) {
			count++
		}
	}
	return count, false, err
}
