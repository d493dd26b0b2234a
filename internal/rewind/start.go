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

// Start makes a rewind of the calls, or else refuses them all. One commit stores the
// rewind with its undos and marks each call as its own, so of two rewinds that name
// a call only one is made. From there on it is a failed saga like any other.
func Start(ctx context.Context, db *change.DB, by approvals.Vote, ids []call.ID) (whole *compensate.Whole, err error) {
	var chosen []*Candidate
	err = Examine(ctx, db, by.Reviewer, ids, func(c *Candidate) error {
		c.AsRead = change.Matched{} // so that its body can be freed
		chosen = append(chosen, c)
		return refuseAll(c.ID, c.Refusal)
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(chosen)
	err = db.Update(ctx, func(tx *change.Tx) error {
		by.At = tx.Now
		saga := compensate.NewRewind(by)
		records.Calls.GetAll(tx.Tx, records.CallIDs(ids)...) // in one read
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
