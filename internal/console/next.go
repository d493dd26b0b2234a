package console

import (
	"cmp"
	"context"
	"slices"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// Waiter is a call or a saga, or neither.
type Waiter struct {
	Call *call.Call
	Saga *compensate.Saga
}

// place is where the waiter stands among the inbox's items, or stood until it was decided. It is nil for neither.
func (w Waiter) place() *inboxItem {
	switch {
	case w.Saga != nil:
		return &inboxItem{need: NeedsRepair, id: w.Saga.ID}
	case w.Call == nil:
		return nil
	case w.Call.State == call.Unknown || w.Call.Resolution != nil:
		return &inboxItem{need: NeedsOutcome, risk: w.Call.Risk, id: string(w.Call.ID)}
	}
	return &inboxItem{need: NeedsApproval, risk: w.Call.Risk, id: string(w.Call.ID)}
}

// inTurn orders items by what they cannot change, so that a round of them visits each once whatever is decided on the way.
func inTurn(a, b *inboxItem) int {
	return cmp.Or(slices.Index(needs, a.need)-slices.Index(needs, b.need), cmp.Compare(b.risk, a.risk), cmp.Compare(a.id, b.id))
}

// Next returns what needs the reviewer after the given call or saga, going round to the first after
// the last. It is neither if nothing else does.
func (in *Inbox) Next(ctx context.Context, r approvals.Reviewer, after Waiter) (Waiter, error) {
	all, err := in.current(ctx)
	if err != nil {
		return Waiter{}, err
	}
	from := after.place()
	round := slices.DeleteFunc(slices.Clone(all.items), func(item *inboxItem) bool {
		return item.need == NeedsSending || !r.SeesEach(item.tenants) || from != nil && item.id == from.id
	})
	slices.SortFunc(round, inTurn)
	if from != nil {
		at, _ := slices.BinarySearchFunc(round, from, inTurn)
		round = slices.Concat(round[at:], round[:at])
	}
	for batch := range slices.Chunk(round, rowsPerPage) {
		ids := idsOf(batch)
		calls, err := records.Calls.Read(ctx, in.db, ids...)
		if err != nil {
			return Waiter{}, err
		}
		sagas, err := records.Sagas.Read(ctx, in.db, ids...)
		if err != nil {
			return Waiter{}, err
		}
		for i, item := range batch {
			if s := sagas[i]; item.need == NeedsRepair && s != nil && s.State == compensate.NeedsAttention && s.MayDecide(r) == nil {
				return Waiter{Saga: s}, nil
			}
			if rec := calls[i]; item.need != NeedsRepair && rec != nil && in.needs(r, rec) {
				return Waiter{Call: rec}, nil
			}
		}
	}
	return Waiter{}, nil
}

// needs reports whether the reviewer can take a call further.
func (in *Inbox) needs(r approvals.Reviewer, rec *call.Call) bool {
	if rec.State == call.Held {
		return r.MayApprove(in.q.db.Config(), rec.Caller, rec.Hold) == nil && !rec.Hold.ApprovedBy(r)
	}
	return rec.State == call.Unknown && r.MayDecide(rec.Caller, rec.Hold) == nil
}
