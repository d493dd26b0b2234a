package guard

import (
	"context"
	"errors"
	"slices"

	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// change is a transaction under the policy in force when it ran.
type change struct {
	*txn.Tx
	g      *Guard
	policy *Policy
}

// update commits what fn changes. An error from fn commits nothing.
func (g *Guard) update(ctx context.Context, fn func(*change) error) error {
	return g.db.Update(ctx, g.inChange(fn))
}

func (g *Guard) inChange(fn func(*change) error) func(*txn.Tx) error {
	return func(tx *txn.Tx) error {
		if err := g.ledger.Err(); err != nil {
			return err
		}
		return fn(&change{Tx: tx, g: g, policy: g.Policy()})
	}
}

var errDraining = refusal.New(refusal.Overloaded, "The gateway is shutting down. Send the request again.")

// Refusal turns an error from the guard into what its sender may be told, and
// logs the internals.
func (g *Guard) Refusal(err error) *refusal.Error {
	if refusal, ok := errors.AsType[*refusal.Error](err); ok {
		return refusal
	}
	if errors.Is(err, txn.ErrContended) {
		return refusal.New(refusal.Overloaded, "The gateway is busy. Send the request again.")
	}
	if !errors.Is(err, context.Canceled) {
		g.log.Error().Err(err).Msg("the store failed")
	}
	return refusal.New(refusal.StoreUnavailable, "The gateway cannot use its store, so it did not act on this request. An earlier attempt may have run: send the same request, under the same key, again later.")
}

func (c *change) call(id call.ID) *call.Call { return calls.Get(c.Tx, string(id)) }

func (c *change) save(rec *call.Call) { calls.Put(c.Tx, string(rec.ID), rec) }

// move is the one way in which a call changes state. It keeps everything that
// depends on the state in step, in the same commit. How gives the ledger entry
// its reviewer, status and answer, where there are any.
func (c *change) move(rec *call.Call, to call.State, cause call.Cause, how ledger.Entry) {
	from := rec.State
	blocked := from == call.Unknown || from == call.Sending && rec.Send.Repeat
	rec.State, rec.Cause = to, cause
	c.save(rec)

	if from.Pending() != to.Pending() {
		c.countHold(rec.Caller, to.Pending())
	}
	if callList(from) != callList(to) {
		c.Wake(inboxTopic)
	}
	if from.Charged() != to.Charged() {
		c.charge(rec)
	}
	// A repeat that is unknown again is no news.
	if from != to && (to == call.Held || to == call.Unknown && !blocked) {
		c.notify(notify.OfCall(rec))
	}
	switch {
	case to == call.Unknown:
		c.blockTwins(rec)
	case blocked && to != call.Sending:
		c.freeTwins(rec)
	}
	if to.Final() {
		rec.EndedAt, rec.SweepAt = c.Now, c.Now.Add(c.policy.Config.Retention.Bodies)
	}

	how.Event, how.Note = ledger.Event("call."+to), string(cause)
	if rec.Saga == "" {
		c.record(callEntry(rec, how))
		return
	}
	c.recordStep(rec, callEntry(rec, how))
}

func (c *change) holdCountID(caller request.Caller) string {
	return short(c.g.digests.of("holds", caller.ID()))
}

func (c *change) pendingHolds(caller request.Caller) int {
	if count := holdCounts.Get(c.Tx, c.holdCountID(caller)); count != nil {
		return *count
	}
	return 0
}

func (c *change) countHold(caller request.Caller, pending bool) {
	count := c.pendingHolds(caller) - 1
	if pending {
		count += 2
	}
	if count <= 0 {
		holdCounts.Delete(c.Tx, c.holdCountID(caller))
		return
	}
	holdCounts.Put(c.Tx, c.holdCountID(caller), &count)
}

func (c *change) twinsOf(rec *call.Call) []call.ID {
	if ids := twins.Get(c.Tx, short(rec.EffectDigest)); ids != nil {
		return *ids
	}
	return nil
}

// blockTwins makes writes like an unknown call wait for it, and starts its probes.
func (c *change) blockTwins(rec *call.Call) {
	if ids := c.twinsOf(rec); !slices.Contains(ids, rec.ID) {
		twins.Put(c.Tx, short(rec.EffectDigest), new(append(ids, rec.ID)))
	}
	// Once it is settled, the agent's retry must find the result, whatever its key.
	if other := c.bound(&fingerprints, short(rec.Fingerprint)); other == nil || other.State.Final() {
		c.bind(&fingerprints, short(rec.Fingerprint), rec)
	}
	c.scheduleProbe(rec)
}

func (c *change) freeTwins(rec *call.Call) {
	ids := slices.DeleteFunc(c.twinsOf(rec), func(id call.ID) bool { return id == rec.ID })
	if len(ids) == 0 {
		twins.Delete(c.Tx, short(rec.EffectDigest))
		return
	}
	twins.Put(c.Tx, short(rec.EffectDigest), &ids)
}

// bound returns the call to which a key or fingerprint is bound, or nil.
func (c *change) bound(table *txn.Table[binding], id string) *call.Call {
	if b := table.ExpectAbsent(c.Tx, id); b != nil {
		return c.call(b.Call)
	}
	return nil
}

func (c *change) bind(table *txn.Table[binding], id string, rec *call.Call) {
	table.Put(c.Tx, id, &binding{Call: rec.ID, SweepAt: c.Now.Add(c.policy.Config.Retention.Keys)})
}
