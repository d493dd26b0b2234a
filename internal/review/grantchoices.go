package review

import (
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/records"
)

// GrantChoices is what a reviewer may choose from, for a grant with their approval of a call.
type GrantChoices struct {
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
	return &GrantChoices{Bounds: held.terms.Grants, CanVary: held.tool.CanVary(&held.scope, held.verdict, grant.MaxVary)}, nil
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
