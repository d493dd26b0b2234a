package records

import (
	"testing"
	"time"

	"toolgate/internal/call"
)

// fleet is a list of replicas, on a clock that the test moves.
type fleet struct {
	t   *testing.T
	all Replicas
	now time.Time
}

func newFleet(t *testing.T) *fleet { return &fleet{t: t, now: time.Unix(1000, 0)} }

func (f *fleet) renew(after time.Duration, self Replica) Replica {
	f.now = f.now.Add(after)
	f.all = f.all.Renew(self, f.now)
	return f.all[0]
}

func (f *fleet) start(after time.Duration, id uint64, policy call.PolicyID) Replica {
	return f.renew(after, Replica{ID: id, Policy: policy})
}

// outlive has one replica renew until all the others are gone.
func (f *fleet) outlive(self Replica) {
	f.t.Helper()
	for range goneAfter / RenewEvery {
		f.renew(RenewEvery, self)
	}
	if len(f.all) != 1 {
		f.t.Fatalf("silent replicas are still listed: %+v", f.all)
	}
}

func (f *fleet) wantNewer(when string, newer, older call.PolicyID) {
	f.t.Helper()
	if f.all.Since(older).IsZero() || !f.all.Newer(newer, older) {
		f.t.Fatalf("%s, %s is not newer than %s: %+v", when, newer, older, f.all)
	}
}

func TestWhichPolicyIsNewer(t *testing.T) {
	f := newFleet(t)
	first := f.start(0, 1, "a")
	second := f.start(-time.Second, 2, "b")
	f.wantNewer("with a clock that is behind", "b", "a")
	f.start(time.Second, 3, "a")
	f.wantNewer("after an old replica is added", "b", "a")
	f.outlive(second)
	f.start(0, 4, "a")
	f.wantNewer("in a rollback", "a", "b")
	f.renew(0, first)
	f.wantNewer("after a frozen replica has thawed", "a", "b")
}

func TestNoOutageOfTheStoreEndsAReplica(t *testing.T) {
	for outage := time.Duration(0); outage < 3*goneAfter; outage += 100 * time.Millisecond {
		for _, restarts := range []bool{false, true} {
			f := newFleet(t)
			old := f.start(0, 1, "a")
			f.start(time.Second, 2, "b")
			f.renew(RenewEvery-time.Millisecond, old)
			if restarts {
				old = f.start(outage, 3, "a")
			} else {
				f.renew(outage, old)
			}
			f.renew(2*RenewEvery, old) // the other may be slower to reconnect
			f.wantNewer("after an outage of "+outage.String(), "b", "a")
			f.outlive(old)
		}
	}
}
