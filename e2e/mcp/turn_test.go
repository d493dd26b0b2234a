package mcp

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
)

// These tests are about a server that is healthy, and does one thing at a time.

func TestAnUndoIsNotKeptWaitingByAnAgentsManyReads(t *testing.T) {
	for _, owner := range []string{"ann", "bob"} {
		t.Run("undo of "+owner, func(t *testing.T) {
			// Ann's reads always fill two thirds of the timeout, which is longer than a write waits.
			r := startPlain(t, "6s", "tools:\n", "tools:\n  edit: {upstream: till, mcp: edit, before: {mcp: balance, arguments: {note: balance takes 200ms}}}\n")
			r.connect(owner).pay("b", "s")
			ann := r.connect("ann")
			var stop atomic.Bool
			var flood sync.WaitGroup
			defer flood.Wait()
			defer stop.Store(true)
			for i := range 20 {
				flood.Go(func() {
					for n := 0; !stop.Load(); n++ {
						ann.begin("edit", payment{Note: fmt.Sprint(i, "-", n)}, "")()
					}
				})
			}
			gatetest.Eventually(t, "the flood", func() bool { return strings.Contains(strings.Join(r.till.effects(), " "), "edit:") })
			r.abort("s")
			r.AwaitState("alice", "/sagas/s", "compensated")
			r.await("refund:b", 1)
		})
	}
}

func TestAnUndoThatWaitsTooLongForItsTurnIsSentLaterAndLosesNoTry(t *testing.T) {
	for name, work := range map[string]struct {
		undos        int
		takes, apart time.Duration
	}{
		"behind many":                    {undos: 16, takes: 600 * time.Millisecond},
		"behind two that outlast a ping": {undos: 3, takes: 4500 * time.Millisecond, apart: 200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := startPlain(t, "12s", "tools:\n", "sagas: {undo_attempts: 1}\ntools:\n")
			c := r.connect("ann")
			for i := range work.undos {
				c.pay(fmt.Sprint("refund takes ", work.takes), fmt.Sprint(i))
			}
			for i := range work.undos {
				r.abort(fmt.Sprint(i))
				time.Sleep(work.apart)
			}
			for i := range work.undos {
				r.AwaitState("alice", fmt.Sprint("/sagas/", i), "compensated")
			}
			r.await(fmt.Sprint("refund:refund-takes-", work.takes), work.undos)
		})
	}
}
