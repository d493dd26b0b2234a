package guard

import (
	"cmp"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// admit answers a request from an existing call if there is one, and otherwise
// starts a new one.
func (c *change) admit(v *visit) step {
	unrecorded := c.g.unrecorded.has(v.identity.EffectDigest) // asked first: once it is false, the store knows
	if v.keyID != "" {
		if rec := c.bound(&keys, v.keyID); rec != nil && !rec.FreesKey() {
			return c.followKey(v, rec)
		}
	}
	if ids := twins.ExpectAbsent(c.Tx, short(v.identity.EffectDigest)); ids != nil {
		return c.meetTwins(v, *ids)
	}
	if rec := c.bound(&fingerprints, short(v.identity.Fingerprint)); rec != nil {
		c.expire(rec)
		if !rec.State.Final() || c.Now.Before(rec.JoinsUntil()) {
			return c.join(v, rec)
		}
	}
	if unrecorded {
		return outcomeUnknown(nil)
	}
	return c.start(v)
}

func (c *change) followKey(v *visit, rec *call.Call) step {
	switch {
	case rec.Fingerprint == v.identity.Fingerprint, rec.EffectDigest == v.identity.EffectDigest && c.identicalToday(v, rec):
		return c.follow(v, rec)
	case rec.State == call.Unknown && rec.EffectDigest == v.identity.EffectDigest:
		return twinUnknown(rec)
	}
	return refuse(nil, refusal.IdempotencyMismatch,
		"This idempotency key belongs to the call %s (%s), and this request differs from it in its %s. Send that request unchanged to get its result; use a new key only for a new action.",
		rec.ID, rec.State, cmp.Or(rec.Parts.Differs(v.identity.Parts), "context"))
}

// identicalToday compares a request with a call whose fingerprint may date from
// a policy under which other headers counted.
func (c *change) identicalToday(v *visit, rec *call.Call) bool {
	tool, scope, err := c.policy.scopeOf(rec, bodies.Get(c.Tx, string(rec.ID)))
	return err == nil && c.g.hasher.Identify(scope.Input, rec.Caller, c.policy.Config.Environment, rec.Saga, tool.Headers).Fingerprint == v.identity.Fingerprint
}

// twinUnknown refuses a write that is like an unknown call, but will not get its
// result. The call is nil where it is another caller's.
func twinUnknown(rec *call.Call) step {
	return refuse(rec, refusal.OutcomeUnknown, "A write with this target and body was sent once, with other headers or in another saga, and has no trustworthy answer. "+
		"Do not send this request again: once that write is settled, it would run as a second one. Send the first request unchanged to learn its result, or tell a person.")
}

// meetTwins answers a write that may repeat an unknown call.
func (c *change) meetTwins(v *visit, ids []call.ID) step {
	var own *call.Call
	for _, id := range ids {
		rec := c.call(id)
		if rec != nil && rec.Fingerprint == v.identity.Fingerprint {
			return c.join(v, rec)
		}
		if rec != nil && rec.Caller == v.Caller {
			own = rec
		}
	}
	return twinUnknown(own)
}

// join ties an identical request, and its key, to a call.
func (c *change) join(v *visit, rec *call.Call) step {
	if v.keyID != "" {
		c.bind(&keys, v.keyID, rec)
		c.record(callEntry(rec, ledger.Entry{Event: ledger.CallJoined}))
	}
	return c.follow(v, rec)
}
