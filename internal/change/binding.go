package change

import (
	"slices"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/txn"
)

// A request finds an earlier call in three ways: by its idempotency key, by its
// fingerprint, and by its effect digest if that call is unknown. A new write
// finds none, so in an optimistic transaction none of these costs a read.

// CallWithKey returns the call that an idempotency key is bound to, or nil.
func (tx *Tx) CallWithKey(keyID string) *call.Call { return tx.boundCall(&records.Keys, keyID) }

// BindOwnKey makes a new call answer the idempotency key that it was made under.
// Retention finds that binding through the call, so it has no due time of its own.
func (tx *Tx) BindOwnKey(keyID string, rec *call.Call) {
	rec.KeyID = keyID
	records.Keys.Put(tx.Tx, keyID, &records.Binding{Call: rec.ID})
}

// BindKey makes a call answer a further key.
func (tx *Tx) BindKey(keyID string, rec *call.Call) { tx.bind(&records.Keys, keyID, rec) }

// Unbind leaves a key with no call.
func (tx *Tx) Unbind(keyID string) { records.Keys.Delete(tx.Tx, keyID) }

// CallWithFingerprint returns the call that a fingerprint is bound to, or nil.
func (tx *Tx) CallWithFingerprint(fingerprint request.Digest) *call.Call {
	return tx.boundCall(&records.Fingerprints, records.ID(fingerprint))
}

// BindFingerprint makes a call the one that identical requests find.
// A grant may admit thousands of calls a second, so retention finds their bindings through them, as it does their keys.
func (tx *Tx) BindFingerprint(rec *call.Call) {
	if id := records.ID(rec.Fingerprint); rec.Grant != nil {
		records.Fingerprints.Put(tx.Tx, id, &records.Binding{Call: rec.ID})
	} else {
		tx.bind(&records.Fingerprints, id, rec)
	}
}

// bindFingerprintIfFree is BindFingerprint, unless an unfinished call has the fingerprint.
func (tx *Tx) bindFingerprintIfFree(rec *call.Call) {
	if other := tx.CallWithFingerprint(rec.Fingerprint); other == nil || other.State.Final() {
		tx.BindFingerprint(rec)
	}
}

// BindAlias lets requests with another fingerprint find a call too, unless they
// would still join the call that they find now.
func (tx *Tx) BindAlias(fingerprint request.Digest, rec *call.Call) {
	if other := tx.CallWithFingerprint(fingerprint); other == nil || !other.InWindow(tx.Now) {
		tx.bind(&records.Fingerprints, records.ID(fingerprint), rec)
	}
}

func (tx *Tx) boundCall(table *txn.Table[records.Binding], id string) *call.Call {
	if b := table.ExpectAbsent(tx.Tx, id); b != nil {
		return tx.Call(b.Call)
	}
	return nil
}

func (tx *Tx) bind(table *txn.Table[records.Binding], id string, rec *call.Call) {
	table.Put(tx.Tx, id, &records.Binding{Call: rec.ID, SweepAt: tx.Now.Add(tx.Setup.Config.Retention.Keys)})
}

// UnknownWrites returns the unknown calls that have an effect digest.
func (tx *Tx) UnknownWrites(effect request.Digest) []call.ID {
	return orNone(records.UnknownWrites.ExpectAbsent(tx.Tx, records.ID(effect)))
}

func orNone(ids *[]call.ID) []call.ID {
	if ids == nil {
		return nil
	}
	return *ids
}

// blockSameEffect makes writes that could repeat an unknown call wait for it.
func (tx *Tx) blockSameEffect(rec *call.Call) {
	if ids := tx.UnknownWrites(rec.EffectDigest); !slices.Contains(ids, rec.ID) {
		records.UnknownWrites.Put(tx.Tx, records.ID(rec.EffectDigest), new(append(ids, rec.ID)))
	}
	// Once it is settled, the agent's retry must find the result, whatever its key.
	tx.bindFingerprintIfFree(rec)
}

func (tx *Tx) unblockSameEffect(rec *call.Call) {
	blocking := orNone(records.UnknownWrites.Get(tx.Tx, records.ID(rec.EffectDigest)))
	others := slices.DeleteFunc(blocking, func(id call.ID) bool { return id == rec.ID })
	if len(others) > 0 {
		records.UnknownWrites.Put(tx.Tx, records.ID(rec.EffectDigest), &others)
	} else {
		records.UnknownWrites.Delete(tx.Tx, records.ID(rec.EffectDigest))
	}
}
