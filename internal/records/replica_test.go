package records

import (
	"testing"
	"time"

	"toolgate/internal/call"
)

func TestWhichPolicyIsNewer(t *testing.T) {
	const lease = 15 * time.Second
	var all Replicas
	now := time.Unix(1000, 0)
	load := func(id uint64, policy call.PolicyID) Replica {
		self := Replica{ID: id, Policy: policy, Since: all.SinceFor(policy, now)}
		all = all.Renew(self, now, now.Add(lease))
		return self
	}
	wantNewer := func(when string, newer, older call.PolicyID) {
		t.Helper()
		if all.Since(older).IsZero() || !all.Since(newer).After(all.Since(older)) {
			t.Fatalf("%s, %s is not newer than %s: %+v", when, newer, older, all)
		}
	}
	first := load(1, "a")
	now = now.Add(-time.Second)
	second := load(2, "b")
	wantNewer("with a clock that is behind", "b", "a")
	load(3, "a")
	wantNewer("after an old replica is added", "b", "a")

	now = now.Add(time.Hour)
	all = all.Renew(first, now, now.Add(lease))
	wantNewer("after the store was out of reach", "b", "a")

	for range 2 {
		now = now.Add(lease * 2 / 3)
		all = all.Renew(second, now, now.Add(lease))
	}
	if len(all) != 1 {
		t.Fatalf("silent replicas are still listed: %+v", all)
	}
	load(4, "a")
	wantNewer("in a rollback", "a", "b")
}
