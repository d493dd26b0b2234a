package guard

import (
	"context"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dispatch"
)

// This file is how a step of write.go becomes a transaction, and how it gets what
// cannot be had inside one: a read of the upstream, or a large body stored in pieces.

// commitAndSend runs a step as one transaction. If the step claims a call,
// dispatch.Run starts a goroutine that calls the attempt's Send, once, and then its Record.
//
// A step may need a snapshot: a read of the upstream, such as a tool's `before`.
// A transaction must not wait on the network, so that is fetched here, and the step runs again.
// So it does once a large body has been stored in pieces.
func (g *Guard) commitAndSend(ctx context.Context, req *liveRequest, snap snapshot, step func(*writeTx) nextAction) (next nextAction, err error) {
	for {
		if next, err = g.commitOnce(ctx, req, snap, storedAhead{}, step); err == nil && next.needPieces {
			next, err = g.commitWithPieces(req, snap, step)
		}
		if err != nil || next.needSnapshot == nil {
			return next, err
		}
		if snap = g.fetchSnapshot(next.needSnapshot); req != nil {
			req.large = req.large || snap.before.Size() > largeRequest
		}
	}
}

// commitOnce is one run of a step, with its time and its send counted against its caller's share.
func (g *Guard) commitOnce(ctx context.Context, req *liveRequest, snap snapshot, ahead storedAhead, step func(*writeTx) nextAction) (next nextAction, err error) {
	if req != nil {
		defer req.Lease.EndTurn()
		if err := req.keepTurnIfLarge(); err != nil {
			return nextAction{}, err
		}
	}
	var write writeTx // of the last run
	over, err := dispatch.Run(ctx, g.life, g.db.Optimistic, func(tx *change.Tx) (*attempt, error) {
		write.release()
		write = writeTx{Tx: tx, guard: g, req: req, snapshot: snap, ahead: ahead}
		next = step(&write)
		if req != nil && req.large {
			req.Lease.EndWork()
		}
		if rec := next.reply.Call; rec != nil {
			next.reply.Saga = tx.SagaState(rec)
		}
		return next.attempt, nil
	})
	if next.over = over; over == nil {
		write.release() // nothing was claimed
	}
	if err == nil && req != nil && next.attempt != nil {
		req.countSend(next.attempt, over)
	}
	return next, err
}

// release gives back what a run has taken for a claim that is not to be.
func (tx *writeTx) release() {
	tx.resultRoom.Release()
	tx.trial.Release()
}

// storedAhead is a large body that has been stored in pieces, for a call with this ID.
type storedAhead struct {
	id     call.ID
	pieces int
}

// commitWithPieces stores a request's large body, and runs its step again. That need not create a call
// after all: an identical request may come first, while this one waits or while it stores.
func (g *Guard) commitWithPieces(req *liveRequest, snap snapshot, step func(*writeTx) nextAction) (nextAction, error) {
	endTurn, err := req.Lease.TakeTurnToStore(req.ctx)
	if err != nil {
		return nextAction{}, err
	}
	defer endTurn()
	if next, err := g.commitOnce(req.ctx, req, snap, storedAhead{}, step); err != nil || !next.needPieces {
		return next, err
	}
	room := g.db.Space.Promise(req.ctx, req.Caller.Name(), callOverhead+req.Request.Size()+snap.before.Size())
	if room == nil {
		return refuse(nil, errNoSpace), nil
	}
	id := call.NewID()
	// Nothing waits for this, as the store may be what has failed.
	defer g.life.Continue(func() { g.life.LogFailure(g.db.DropLoosePieces(g.life.Alive(), id)) })
	pieces, err := g.db.StorePieces(req.ctx, id, req.Request.Body, req.Lease.PaceStoring)
	room.Stored() // or the step would find the body both in the store and promised
	if err != nil {
		return nextAction{}, err
	}
	return g.commitOnce(req.ctx, req, snap, storedAhead{id, pieces}, step)
}
