package change

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"

	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
)

// This file is how replicas with different policies run side by side, as in a rolling
// deploy. Each keeps its policy on a list in the store, each call and saga says under
// which it was made, and LeftToOthers says whose work that makes it.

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
	err = db.Records.Update(ctx, func(tx *txn.Tx) error {
		tx.UseReserve() // a gateway must start on a full store, and take a lower retention, in order to empty it
		if fn(tx); m == nil {
			return nil
		}
		self := m.self
		if policy != "" && policy != self.Policy {
			self = records.Replica{ID: m.id, Policy: policy}
		}
		all = orNoReplicas(records.Fleet.Get(tx, "")).Renew(self, tx.Now)
		records.Fleet.Put(tx, "", &all)
		return nil
	})
	if m != nil && err == nil {
		m.self = all[0]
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
	return orNoReplicas(stored).Supersede(policyOf(db.Setup())), err
}

// ErrLeftToOthers answers a request for work that LeftToOthers gives to another replica.
var ErrLeftToOthers = refusal.New(refusal.Overloaded,
	"The gateway's policy is being changed, and this replica has left the work to one with another policy. Send the same request again.")

// LeftToOthers reports whether work that was made under a policy is for other replicas.
// It is if theirs is newer, and a policy that has gone leaves its work to the newest.
// CanDo says whether this replica's policy is fit for the work, and is nil if any is. If
// it is not, the work is also left to an older policy that made it, or to any newer one.
func (tx *Tx) LeftToOthers(madeUnder call.PolicyID, canDo func() bool) bool {
	if !tx.shared {
		return false
	}
	own := tx.policy()
	unfit := func() bool { return canDo != nil && !canDo() }
	if madeUnder == own {
		return unfit() && tx.replicas().Supersede(own)
	}
	all := tx.replicas()
	owner := all.Owner(madeUnder)
	return all.Newer(owner, own) || owner != own && unfit()
}

// CallIsLeftToOthers is LeftToOthers for settling or undoing a call, which takes its tool.
func (tx *Tx) CallIsLeftToOthers(rec *call.Call) bool {
	return tx.LeftToOthers(rec.Policy, func() bool { return tx.Setup.Rules.Tool(rec.Upstream, rec.Tool) != nil })
}

func (tx *Tx) replicas() records.Replicas { return orNoReplicas(records.Fleet.Get(tx.Tx, "")) }

// policy is what this replica marks its calls and sagas with. It is empty where no other can share the store.
func (tx *Tx) policy() call.PolicyID {
	if !tx.shared {
		return ""
	}
	return policyOf(tx.Setup)
}
