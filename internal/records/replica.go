package records

import (
	"slices"
	"time"

	"toolgate/internal/call"
)

// Replica is one of the gateways that share a store.
type Replica struct {
	ID     uint64        `cbor:"1,keyasint"`
	Policy call.PolicyID `cbor:"2,keyasint"`
	// Since is when that policy came into use, on this replica or on one that it has joined.
	Since time.Time `cbor:"3,keyasint"`
	// Until is when it counts as gone, unless it has renewed this by then.
	Until time.Time `cbor:"4,keyasint"`
}

// Replicas are those that have been heard from lately.
type Replicas []Replica

const (
	// RenewEvery is how often a replica says that it is still there.
	RenewEvery = 3 * time.Second
	// goneAfter is the silence after which the others stop leaving work to it.
	goneAfter = 15 * time.Second
)

// Renew returns the list with self at its head, and without those that are gone. Self has
// no Since if it has only now taken up its policy. It gets that of the others which run
// the policy, or else one later than all. So an old replica that restarts during a deploy is
// still old, and a policy that comes back after it had gone, as in a rollback, is new again.
func (all Replicas) Renew(self Replica, now time.Time) Replicas {
	all = all.remaining(now)
	if since := all.Since(self.Policy); !since.IsZero() {
		self.Since = since
	} else if self.Since.IsZero() {
		self.Since = now
		for _, r := range all {
			if !r.Since.Before(self.Since) {
				self.Since = r.Since.Add(time.Millisecond) // whatever the clocks say
			}
		}
	}
	self.Until = now.Add(goneAfter)
	return append(Replicas{self}, slices.DeleteFunc(all, func(r Replica) bool { return r.ID == self.ID })...)
}

// remaining returns those that are not gone. Time in which nobody at all has renewed
// is not held against anyone, since the store may have been out of everyone's reach.
func (all Replicas) remaining(now time.Time) (left Replicas) {
	if len(all) == 0 {
		return nil
	}
	lastRenewal := slices.MaxFunc(all, func(a, b Replica) int { return a.Until.Compare(b.Until) }).Until.Add(-goneAfter)
	outage := max(now.Sub(lastRenewal)-RenewEvery, 0)
	for _, r := range all {
		if r.Until = r.Until.Add(outage); now.Before(r.Until) {
			left = append(left, r)
		}
	}
	return left
}

// Owner is the policy whose replicas have a policy's work: that one while any runs it, and then the newest.
func (all Replicas) Owner(policy call.PolicyID) call.PolicyID {
	if len(all) == 0 || !all.Since(policy).IsZero() {
		return policy
	}
	return slices.MaxFunc(all, func(a, b Replica) int { return a.Since.Compare(b.Since) }).Policy
}

// Newer reports whether policy a is in use, and came into use after b.
func (all Replicas) Newer(a, b call.PolicyID) bool { return all.Since(a).After(all.Since(b)) }

// Supersede reports whether any of them runs a newer policy than this one.
func (all Replicas) Supersede(policy call.PolicyID) bool {
	return slices.ContainsFunc(all, func(r Replica) bool { return all.Newer(r.Policy, policy) })
}

// Since is when a policy came into use, or the zero time if no replica runs it.
func (all Replicas) Since(policy call.PolicyID) time.Time {
	if i := slices.IndexFunc(all, func(r Replica) bool { return r.Policy == policy }); i >= 0 {
		return all[i].Since
	}
	return time.Time{}
}
