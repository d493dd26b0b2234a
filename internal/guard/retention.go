package guard

import (
	"fmt"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/txn"
)

// sweep deletes a record that has come due, or says when to look again.
func (c *change) sweep(item txn.Item) error {
	switch item.Prefix {
	case callPrefix:
		c.sweepCall(call.ID(item.ID))
	case keyPrefix:
		c.sweepBinding(&keys, item.ID, func(rec *call.Call) time.Time { return rec.EndedAt.Add(c.policy.Config.Retention.Keys) })
	case fingerprintPrefix:
		c.sweepBinding(&fingerprints, item.ID, (*call.Call).JoinsUntil)
	case sagaPrefix:
		c.sweepSaga(item.ID)
	case accountPrefix:
		if account := accounts.Get(c.Tx, item.ID); account != nil && !c.Now.Before(account.EmptyAt()) {
			accounts.Delete(c.Tx, item.ID)
		}
	default:
		return fmt.Errorf("a record of the unknown kind %q is due", item.Prefix)
	}
	return nil
}

// needed reports whether a call is unfinished, or belongs to a saga that is.
func (c *change) needed(rec *call.Call) bool {
	if !rec.State.Final() || rec.Saga == "" {
		return !rec.State.Final()
	}
	// Its saga may be gone, and the id in use again.
	s := sagas.Get(c.Tx, rec.Saga)
	return s != nil && s.Step(rec.ID) != nil && sagaNeeded(s)
}

// sagaNeeded is also true of a completed saga whose step has since been disputed.
func sagaNeeded(s *compensate.Saga) bool {
	return !s.State.Final() || slices.ContainsFunc(s.Steps, func(step compensate.Step) bool { return !step.State.Final() })
}

func (c *change) sweepSaga(id string) {
	s := sagas.Get(c.Tx, id)
	switch {
	case s == nil || !s.State.Final() || c.Now.Before(s.SweepAt):
	case sagaNeeded(s):
		s.SweepAt = c.later()
		sagas.Put(c.Tx, id, s)
	default:
		sagas.Delete(c.Tx, id)
	}
}

// later is when to look again at something that is still needed.
func (c *change) later() time.Time { return c.Now.Add(c.policy.Config.Retention.Keys) }

// noLaterThan is later for what may stop being needed early, as a result does once it is collected.
func (c *change) noLaterThan(at time.Time) time.Time {
	return slices.MinFunc([]time.Time{at, c.later()}, time.Time.Compare)
}

// sweepCall deletes a call's bodies, and in a later pass the call.
func (c *change) sweepCall(id call.ID) {
	rec := c.call(id)
	if rec == nil || !rec.State.Final() || c.Now.Before(rec.SweepAt) {
		return
	}
	c.save(rec)
	if c.needed(rec) {
		rec.SweepAt = c.later()
		return
	}
	if until := rec.JoinsUntil(); c.Now.Before(until) {
		rec.SweepAt = c.noLaterThan(until)
		return
	}
	if !rec.Purged {
		bodies.Overwrite(c.Tx, string(id), nil)
		answers.Overwrite(c.Tx, string(id), nil)
		undos.Overwrite(c.Tx, string(id), nil)
		// What was quoted from the body goes with it.
		rec.Purged, rec.Summary = true, ""
		for i := range rec.Reasons {
			rec.Reasons[i].Evidence = nil
		}
	}
	if rec.SweepAt = rec.EndedAt.Add(c.policy.Config.Retention.Calls); !c.Now.Before(rec.SweepAt) {
		calls.Delete(c.Tx, string(id))
	}
}

// sweepBinding deletes a binding once its call has stopped answering to it.
func (c *change) sweepBinding(table *txn.Table[binding], id string, until func(*call.Call) time.Time) {
	b := table.Get(c.Tx, id)
	if b == nil || c.Now.Before(b.SweepAt) {
		return
	}
	switch rec := c.call(b.Call); {
	case rec != nil && c.needed(rec):
		b.SweepAt = c.later()
	case rec != nil && c.Now.Before(until(rec)):
		b.SweepAt = c.noLaterThan(until(rec))
	default:
		b = nil
	}
	table.Put(c.Tx, id, b)
}
