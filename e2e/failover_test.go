package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
)

func ready(t *testing.T, g *gatetest.Gateway) bool {
	return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/readyz", "")).Status == 200
}

func TestAPlannedFailoverIsAPause(t *testing.T) {
	t.Parallel()
	group, up := redistest.StartGroup(t, time.Minute), gatetest.NewUpstream(t, nil)
	var gateways [3]*gatetest.Gateway
	for i := range gateways {
		gateways[i] = gatetest.StartOn(t, gatetest.RedisWith(group.Config()), up, bank)
	}

	// Each agent makes one payment after another, and tries each at every gateway in turn.
	var agents sync.WaitGroup
	var begun, paid atomic.Int64
	var enough atomic.Bool
	defer agents.Wait()
	defer enough.Store(true)
	for range 12 {
		agents.Go(func() {
			for !enough.Load() {
				n := begun.Add(1)
				body := fmt.Sprintf(`{"amount":5,"n":%d}`, n)
				for giveUp := time.Now().Add(2 * gatetest.Patience); time.Now().Before(giveUp); n++ {
					time.Sleep(20 * time.Millisecond)
					if gateways[n%3].Send(pay, body, key, body).Status == 201 {
						paid.Add(1)
						break
					}
				}
			}
		})
	}
	awaitPayments := func() {
		target := paid.Load() + 100
		gatetest.Eventually(t, "more payments", func() bool { return paid.Load() >= target })
	}
	for range 2 {
		awaitPayments()
		group.FailOver()
		for _, g := range gateways {
			gatetest.Eventually(t, "each gateway to be ready again", func() bool { return ready(t, g) })
		}
	}
	awaitPayments()
	enough.Store(true)
	agents.Wait()

	equal(t, "payments answered", paid.Load(), begun.Load())
	up.WantHits(t, "", int(paid.Load()))
	for _, g := range gateways {
		g.Restart() // this checks the store against the gateway's file of checkpoints
		equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
	}
}
