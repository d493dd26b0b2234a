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

// SinceFor is the Since of a replica that takes up a policy now: that of the others which
// run it, or else later than all. So an old replica that restarts during a deploy is still
// old, and a policy that comes back after it had gone, as in a rollback, is new again.
func (all Replicas) SinceFor(policy call.PolicyID, now time.Time) time.Time {
	since := now
	for _, r := range all {
		switch {
		case !now.Before(r.Until):
		case r.Policy == policy:
			return r.Since
		case !r.Since.Before(since):
			since = r.Since.Add(time.Millisecond) // whatever the clocks say
		}
	}
	return since
}

// Renew returns the list with self in it until a later time, and without those that are gone.
func (all Replicas) Renew(self Replica, now, until time.Time) Replicas {
	// If its own time has run out, the store may have been out of everyone's reach.
	outage := slices.ContainsFunc(all, func(r Replica) bool { return r.ID == self.ID && !now.Before(r.Until) })
	self.Until = until
	renewed := Replicas{self}
	for _, r := range all {
		if outage {
			r.Until = until
		}
		if r.ID != self.ID && now.Before(r.Until) {
			renewed = append(renewed, r)
		}
	}
	return renewed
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
