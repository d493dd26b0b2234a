package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// threeReplicas starts gateways on one store.
func threeReplicas(t testing.TB, backend gatetest.Backend, up *gatetest.Upstream, yaml string) (replicas [3]*gatetest.Gateway) {
	for i := range replicas {
		replicas[i] = gatetest.StartOn(t, backend, up, yaml)
	}
	return replicas
}

func TestHoldOnOneReplicaApproveOnASecondRedeemOnAThird(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := threeReplicas(t, backend, up, bank)
		id := g[0].Send(pay, large, key, "k").WantHeld().CallID()
		g[0].Kill()
		for _, answer := range all(2, func(i int) func() gatetest.Answer {
			approved := make(chan gatetest.Answer)
			go func() { approved <- g[1+i].Approve("alice", id) }()
			return func() gatetest.Answer { return <-approved }
		}) {
			answer.Want(200)
		}
		g[1].Kill()
		g[0].Restart()
		for _, answer := range all(10, func(i int) func() gatetest.Answer { return g[i%2*2].Go(pay, large, key, "k") }) {
			equal(t, "the answer", answer.Want(201).Get("id"), "obj_1")
		}
		g[1].Restart()
		equal(t, "a replay", g[1].Send(pay, large, key, "k").Want(201).Replayed(), true)
		up.WantHits(t, "", 1)
		wantEvents(t, g[1], id, ledger.CallHeld, ledger.CallApproved, ledger.CallSending, ledger.CallSucceeded)
	})
}

func TestAWaiterLearnsOfAnApprovalOnAnotherReplica(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := threeReplicas(t, backend, up, edited(bank, "wait: 0s", "wait: 50s"))
		waiting := g[0].Go(pay, large)
		g[1].Approve("alice", g[1].AwaitCall("alice", "held")).Want(200)
		waiting().Want(201)
		up.WantHits(t, "", 1)
	})
}

func TestCopiesOverReplicasShareOneAnswer(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, release := gated(t)
		g := threeReplicas(t, backend, up, bank)
		for _, answer := range overlapping(t, up, release, 50, func(i int) *http.Request { return g[i%3].Request(pay, small, key, "k") }) {
			equal(t, "the answer", answer.Want(201).Get("id"), "slow")
		}
		up.WantHits(t, "", 1)
	})
}

func TestAbortsAndATimeoutOverReplicasUndoEachStepOnce(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := threeReplicas(t, backend, up, orders)
		g[0].Send(book, `{"id":"a"}`, saga, "s").Want(200)
		// The last step's replica sets the clock, which runs out as the aborts arrive.
		g[2].Edit("sagas: {", "sagas: {timeout: 1ms, on_timeout: compensate, ")
		g[2].Send(pay, `{"id":"b"}`, saga, "s").Want(200)
		for _, answer := range all(2, func(i int) func() gatetest.Answer { return g[i].Go("POST /_gateway/sagas/s/abort", "") }) {
			answer.Want(200)
		}
		gatetest.Eventually(t, "the saga to be undone", func() bool { return g[0].Admin("alice", "GET /sagas/s", "").Get("state") == "compensated" })
		wantUndos(t, up, `POST /refunds {"payment":"b"}`, "DELETE /book/a")
	})
}

func TestAReplicaThatStartsLeavesAnothersSendAlone(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, release := gated(t)
		g := threeReplicas(t, backend, up, bank)
		sending := g[0].Go(pay, small)
		awaitHits(t, up, "POST", 1)
		g[1].Restart()
		release()
		wantEvents(t, g[1], sending().Want(201).CallID(), ledger.CallSending, ledger.CallSucceeded)
	})
}

// readLog notes which records one gateway has read from its store.
type readLog struct {
	store.Store
	mu   sync.Mutex
	keys []store.Key
}

// wrap returns a backend whose reads are noted. Only one gateway may use it.
func (l *readLog) wrap(backend gatetest.Backend) gatetest.Backend {
	return func() (_ store.Store, err error) {
		l.Store, err = backend()
		return l, err
	}
}

func (l *readLog) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	records, err := l.Store.Get(ctx, keys...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys = append(l.keys, keys...)
	return records, err
}

func (l *readLog) hasReadCall(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.keys, func(key store.Key) bool { return strings.HasSuffix(string(key), id) })
}

// BenchmarkWake times from sending an approval until the waiting request's
// write reaches the upstream. That is the wake-up, and a commit on each side of it.
func BenchmarkWake(b *testing.B) {
	for approver, name := range []string{"same replica", "another replica"} {
		b.Run(name, func(b *testing.B) {
			arrived := make(chan time.Time, 1)
			up := gatetest.NewUpstream(b, func(w http.ResponseWriter, _ *http.Request) {
				arrived <- time.Now()
				gatetest.JSON(w, 201, `{}`)
			})
			backend, waitersReads := gatetest.Redis(b), &readLog{}
			var g [3]*gatetest.Gateway
			for i, backend := range []gatetest.Backend{waitersReads.wrap(backend), backend, backend} {
				g[i] = gatetest.StartOn(b, backend, up, edited(bank, "wait: 0s", "wait: 50s"))
			}
			var delays []time.Duration
			for b.Loop() {
				waiting := g[0].Go(pay, fmt.Sprintf(`{"amount":%d}`, 2000+len(delays)))
				// Reading its call back is the last thing that a waiter does before it sleeps.
				// The id comes from the third replica, so that no other read is taken for that one.
				id := g[2].AwaitCall("alice", "held")
				gatetest.Eventually(b, "the waiter to fall asleep", func() bool { return waitersReads.hasReadCall(id) })
				path := "/calls/" + id
				approval := fmt.Sprintf(`{"fingerprint":%q}`, g[approver].Admin("alice", "GET "+path, "").Get("fingerprint"))
				start := time.Now()
				g[approver].Admin("alice", "POST "+path+"/approve", approval).Want(200)
				waiting().Want(201)
				delays = append(delays, (<-arrived).Sub(start))
			}
			slices.Sort(delays)
			b.ReportMetric(0, "ns/op")
			for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99, "max-ms": 100} {
				b.ReportMetric(delays[(len(delays)-1)*percent/100].Seconds()*1000, unit)
			}
		})
	}
}
