package change

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

// This file is how replicas with different policies run side by side, as in a rolling
// deploy. Each keeps its policy on a list in the store, and each call says under which
// it was made. A replica leaves a call to those that still run that policy if it is newer
// than its own, or if it could only end the call's approval, probes or undo: it may not
// know the tool or the upstream. Once they have gone, the call is anybody's.

const (
	// RenewEvery is how often a replica says that it is still there.
	RenewEvery = 3 * time.Second
	// goneAfter is the silence after which the others stop leaving work to it.
	goneAfter = 15 * time.Second
)

// membership is this process's place on that list. It is nil where no other can share the store.
type membership struct {
	id uint64
	// mu is held through each commit of self, so that a renewal cannot undo a reload.
	mu   sync.Mutex
	self records.Replica
}

// ShareStore says that other gateways may be using the store. Call it before Adopt.
func (db *DB) ShareStore() { db.member = &membership{id: rand.Uint64()} }

func policyOf(setup *active.Setup) call.PolicyID { return call.PolicyID(setup.ManifestSum[:12]) }

func orNoReplicas(all *records.Replicas) records.Replicas { return *cmp.Or(all, &records.Replicas{}) }

// commitAsMember commits fn together with this replica's place on the list, under
// a new policy, or its present one for "". It returns the list.
func (db *DB) commitAsMember(ctx context.Context, policy call.PolicyID, fn func(*txn.Tx)) (all records.Replicas, err error) {
	m := db.member
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
	}
	var self records.Replica
	err = db.Records.Update(ctx, func(tx *txn.Tx) error {
		tx.UseReserve() // a gateway must start on a full store, and take a lower retention, in order to empty it
		if fn(tx); m == nil {
			return nil
		}
		all = orNoReplicas(records.Fleet.Get(tx, ""))
		if self = m.self; policy != "" && policy != self.Policy {
			self = records.Replica{ID: m.id, Policy: policy, Since: all.SinceFor(policy, tx.Now)}
		}
		all = all.Renew(self, tx.Now, tx.Now.Add(goneAfter))
		records.Fleet.Put(tx, "", &all)
		return nil
	})
	if m != nil && err == nil {
		m.self = self
	}
	return all, err
}

// RenewMembership keeps this replica on the list, and returns the list.
func (db *DB) RenewMembership(ctx context.Context) (records.Replicas, error) {
	if err := db.Ledger.Err(); err != nil {
		return nil, err // a halted replica does no work, so it lets its place run out
	}
	return db.commitAsMember(ctx, "", func(*txn.Tx) {})
}

// Superseded reports whether another replica runs a newer policy.
func (db *DB) Superseded(ctx context.Context) (bool, error) {
	if db.member == nil {
		return false, nil
	}
	stored, err := records.Fleet.ReadOne(ctx, db.Records, "")
	all, own := orNoReplicas(stored), policyOf(db.Setup())
	return slices.ContainsFunc(all, func(r records.Replica) bool { return r.Policy != own && r.Since.After(all.Since(own)) }), err
}

// Maker is who runs the policy under which a call was made.
type Maker uint8

const (
	// ThisReplica also stands in for a policy that nobody runs any more.
	ThisReplica Maker = iota
	OlderReplica
	NewerReplica
)

// MakerOf says whose a call is.
func (tx *Tx) MakerOf(rec *call.Call) Maker {
	own := policyOf(tx.Setup)
	if !tx.shared || rec.Policy == own {
		return ThisReplica
	}
	all := orNoReplicas(records.Fleet.Get(tx.Tx, ""))
	switch since := all.Since(rec.Policy); {
	case since.IsZero():
		return ThisReplica
	case since.After(all.Since(own)):
		return NewerReplica
	default:
		return OlderReplica
	}
}
