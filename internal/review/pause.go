package review

import (
	"context"

	"toolgate/approvals"
	"toolgate/internal/change"
	"toolgate/internal/pause"
	"toolgate/internal/refusal"
)

// maxPauses is the number of pauses in force, which are one record, past which no scope is paused twice.
const maxPauses = 200

// Pause stops calls. Once it has returned, no replica claims a write that the pause matches.
// A reviewer who repeats their request, as a double tap does, gets the pause that they have made.
func (d *Decisions) Pause(ctx context.Context, r approvals.Reviewer, asked pause.Request) (*pause.Pause, error) {
	if err := checkComment(asked.Comment); err != nil {
		return nil, err
	}
	return d.decidePause(ctx, func(tx *change.Tx) (*pause.Pause, error) {
		p, err := pause.New(tx.Setup.Config, r, asked)
		if err != nil {
			return nil, err
		}
		same := func(other pause.Pause) bool {
			return other.Scope == p.Scope && other.Reviewer == p.Reviewer && other.Comment == p.Comment
		}
		if made := tx.Pauses().Find(same); made != nil {
			return made, nil
		}
		// Whoever has made too many pauses must not keep anyone from stopping what is still running.
		if sameScope := tx.Pauses().Find(func(other pause.Pause) bool { return other.Scope == p.Scope }); sameScope != nil && len(tx.Pauses().All()) >= maxPauses {
			return nil, refusal.New(refusal.Conflict, "These calls are already paused, by the pause %s, and %d or more pauses are in force. Lift some first.", sameScope.ID, maxPauses)
		}
		return new(tx.Pause(p)), nil
	})
}

// Resume lifts a pause, and returns it. Others may still stop the same calls.
func (d *Decisions) Resume(ctx context.Context, r approvals.Reviewer, id string) (*pause.Pause, error) {
	return d.decidePause(ctx, func(tx *change.Tx) (*pause.Pause, error) {
		p := tx.Pauses().Find(func(p pause.Pause) bool { return p.ID == id && p.Under(tx.Setup.Config).SeenBy(r) })
		if p == nil {
			return nil, refusal.New(refusal.NotFound, "There is no such pause. It may have been lifted already.")
		}
		current := p.Under(tx.Setup.Config)
		if err := current.MayChange(r); err != nil {
			return nil, err
		}
		tx.Resume(current.Pause, r.Name)
		return p, nil
	})
}

func (d *Decisions) decidePause(ctx context.Context, decide func(*change.Tx) (*pause.Pause, error)) (p *pause.Pause, err error) {
	err = d.db.Update(ctx, func(tx *change.Tx) (err error) {
		tx.UseReserve() // the agent that is to be stopped may be what has filled the store
		p, err = decide(tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = d.db.ReadPauses(ctx) // this only hurries what FollowPauses does, so that reads here follow at once
	return p, nil
}
