package console

import (
	"context"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/change"
	"toolgate/internal/display"
	"toolgate/internal/records"
)

// Exchange is one request of a step's undo and its latest answer, masked.
type Exchange struct {
	Request PlannedRequest
	// Answer is nil if there has been none, or it cannot be shown.
	Answer *Message
}

// Exchanges returns one for each of a step's actions, or none if they are no longer kept.
func (q *Queries) Exchanges(ctx context.Context, r approvals.Reviewer, step *compensate.Step) ([]Exchange, error) {
	id := string(step.Call)
	undos, err := records.Undos.ReadOne(ctx, q.db.Records, id)
	if undos == nil || len(*undos) != len(step.Actions) {
		return nil, err
	}
	found, err := q.read(ctx, r, step.Call)
	if err != nil {
		return nil, err
	}
	answers, err := records.UndoAnswers.ReadOne(ctx, q.db.Records, id)
	if err != nil {
		return nil, err
	}
	setup := q.db.Setup()
	masks := newUndoMasks(setup, found.Call, change.Matched{Tool: found.matched, Scope: found.scope})
	exchanges := make([]Exchange, len(*undos))
	for i, undo := range *undos {
		exchanges[i].Request = masks.request(undo, step.Actions[i].Name, display.ForPage)
		if answers != nil && !exchanges[i].Request.Withheld {
			exchanges[i].Answer = masks.answer(undo, (*answers)[i])
		}
	}
	return exchanges, nil
}
