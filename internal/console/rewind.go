package console

import (
	"context"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/rewind"
)

// undoRoom is for the line of each request in a preview, again for its query, and again for its body.
const undoRoom display.Room = 8 << 10

// PlannedUndo is what a rewind would do about one call.
type PlannedUndo struct {
	ID call.ID
	// Call is nil if the reviewer can see none with that ID.
	Call *call.Call
	// Refusal says why no rewind may have the call. One that names it is refused whole.
	Refusal *refusal.Error
	// Undo is Ready if Requests would be sent, and NoUndo if the call needs none. It is Missing, or
	// Unrenderable for the reason in Problem, if the rewind would leave the call to a person. Beside a Refusal,
	// it is what an earlier saga or rewind has made of the call, if anything.
	Undo     compensate.UndoState
	Problem  string
	Requests []PlannedRequest
	// Checked says that nothing is sent if what the undo restores has changed since the call. Unchecked says
	// that it restores something, and is sent with no way to tell.
	Checked, Unchecked bool
	// Waits says that the undo would wait for a person, behind a newer call that cannot be undone.
	Waits bool
}

// PlannedRequest is a request of an undo, masked. Its Layout has no headers.
type PlannedRequest struct {
	Upstream string
	// Line is "POST /refunds", or "tools/call delete_file".
	Line string
	display.Layout
	// Withheld says that only the config's words for the request are shown, as the gateway cannot tell what to mask.
	Withheld bool
}

// Preview is what a rewind would do under one policy.
type Preview struct {
	Plan []PlannedUndo
	// Manifest is for rewind.Order.
	Manifest string
}

// PreviewRewind says what a rewind of the calls would do about each, in the order in
// which it would: newest first. It changes nothing, and asks no upstream.
func (q *Queries) PreviewRewind(ctx context.Context, r approvals.Reviewer, ids []call.ID, form display.Form) (Preview, error) {
	var plan []PlannedUndo
	setup, stopped := q.db.Setup(), false
	err := rewind.Examine(ctx, q.db, setup, r, ids, func(c *rewind.Candidate) error {
		p := PlannedUndo{ID: c.ID, Call: c.Call, Refusal: c.Refusal, Undo: c.Earlier}
		if c.Refusal == nil {
			p.Undo, p.Problem = c.Step.Undo(), c.Step.Problem
			masks := newUndoMasks(setup, c.Call, c.AsRead)
			for i, undo := range c.Undos {
				p.Requests = append(p.Requests, masks.request(undo, c.Step.Actions[i].Name, form))
			}
			p.Waits = stopped && p.Undo == compensate.Ready
			stopped = stopped || p.Undo.Stuck() && setup.Config.Sagas.OnStuck == config.StuckStop
			if err := q.noteCheck(ctx, &p, c); err != nil {
				return err
			}
		}
		plan = append(plan, p)
		return nil
	})
	return Preview{Plan: plan, Manifest: setup.ManifestSum}, err
}

func (q *Queries) noteCheck(ctx context.Context, p *PlannedUndo, c *rewind.Candidate) error {
	if c.Step.Target == 0 {
		p.Unchecked = p.Undo == compensate.Ready && c.Step.Actions[0].FromFormat1() && c.AsRead.Tool != nil && c.AsRead.Tool.UndoIsChecked()
		return nil
	}
	readings, err := records.Readings.ReadOne(ctx, q.db.Records, string(c.ID))
	p.Checked, p.Unchecked = readings != nil, readings == nil
	return err
}
