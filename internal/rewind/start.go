package rewind

import (
	"context"
	"slices"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
)

// Order is what a reviewer asks to have undone.
type Order struct {
	Calls   []call.ID
	Comment string
	// Manifest, unless it is empty, is that of the policy under which they previewed it. Another could build other requests.
	Manifest string
	LeftOut  compensate.LeftOut
}

var errOtherPolicy = refusal.New(refusal.Conflict, "Nothing was undone. The config has changed since the preview, so the undos may have too. Read the preview again.")

// Start makes a rewind of the calls, or else refuses them all. One commit stores the
// rewind with its undos and marks each call as its own, so of two rewinds that name
// a call only one is made. From there on it is a failed saga like any other.
func Start(ctx context.Context, db *change.DB, r approvals.Reviewer, order Order) (whole *compensate.Whole, err error) {
	setup := db.Setup()
	if order.Manifest != "" && order.Manifest != setup.ManifestSum {
		return nil, errOtherPolicy
	}
	var chosen []*Candidate
	err = Examine(ctx, db, setup, r, order.Calls, func(c *Candidate) error {
		c.AsRead = change.Matched{} // so that its body can be freed
		chosen = append(chosen, c)
		return refuseAll(c.ID, c.Refusal)
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(chosen)
	err = db.Update(ctx, func(tx *change.Tx) error {
		saga := compensate.NewRewind(approvals.Vote{Reviewer: r, Comment: order.Comment, At: tx.Now}, order.LeftOut)
		records.Calls.GetAll(tx.Tx, records.CallIDs(order.Calls)...) // in one read
		for _, c := range chosen {
			rec := tx.Call(c.ID)
			if err := refuseAll(c.ID, refusalByRecord(rec)); err != nil {
				return err
			}
			saga.Take(*c.Step, c.needs)
			if c.built && len(c.Undos) > 0 {
				tx.StoreUndos(rec, c.Undos)
			}
		}
		tx.StartRewind(saga)
		whole = saga.Whole()
		return nil
	})
	return whole, err
}

// refuseAll returns nil for a call that is not refused.
func refuseAll(id call.ID, why *refusal.Error) error {
	if why == nil {
		return nil
	}
	return refusal.New(why.Code, "Nothing was undone, since the call %.40q cannot be. %s", id, why.Detail)
}
