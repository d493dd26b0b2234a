package guard

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dispatch"
)

// lateGrace is how long after its deadline a send still listens for an answer.
const lateGrace = time.Minute

// watchdog enforces an attempt's deadline. An answer that has begun and is still
// wanted, such as a stream, gets a later deadline. Anything else becomes unknown.
type watchdog struct {
	attempt *attempt
	// ctx is the send's, and cutOff ends it.
	ctx    context.Context
	cutOff context.CancelFunc

	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	// answering says that the upstream began to answer before the deadline.
	answering bool
	// followUntil is how long the answer is wanted even with no agent listening.
	followUntil time.Time
}

func startWatchdog(ctx context.Context, cutOff context.CancelFunc, a *attempt) *watchdog {
	w := &watchdog{attempt: a, ctx: ctx, cutOff: cutOff, deadline: a.rec.Send.Deadline}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(time.Until(w.deadline), w.check)
	return w
}

func (w *watchdog) stop() { w.timer.Stop() }

// noteAnswering has check run well before the deadline, in time to move it.
func (w *watchdog) noteAnswering() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if left := time.Until(w.deadline); !w.answering && left > 0 {
		w.answering = true
		w.timer.Reset(left / 3)
	}
}

// follow is noteAnswering for an answer that is wanted for a while, whether or not the agent stays.
func (w *watchdog) follow(atMost time.Duration) {
	w.mu.Lock()
	w.followUntil = time.Now().Add(atMost)
	w.mu.Unlock()
	w.noteAnswering()
}

func (w *watchdog) check() {
	if w.ctx.Err() != nil {
		return
	}
	a := w.attempt
	w.mu.Lock()
	answering, following, left := w.answering, time.Now().Before(w.followUntil), time.Until(w.deadline)
	w.mu.Unlock()
	switch timeout := a.Tool.Upstream.Timeout; {
	case answering && (following || a.recipient.isListening()):
		w.extend(timeout)
		w.timer.Reset(timeout / 3)
	case left > 0:
		w.timer.Reset(left)
	default:
		dispatch.Record(a.guard.life, a, a.result(call.Unknown, call.TimedOut))
		select {
		case <-time.After(lateGrace):
		case <-a.guard.life.Draining():
		case <-w.ctx.Done():
		}
		w.cutOff()
	}
}

// extend moves the deadline in the store too, or the job for lost sends would end the call.
func (w *watchdog) extend(timeout time.Duration) {
	w.mu.Lock()
	w.deadline = time.Now().Add(timeout)
	w.mu.Unlock()
	g, claimed := w.attempt.guard, w.attempt.rec
	g.life.LogFailure(g.db.Update(w.ctx, func(tx *change.Tx) error {
		if rec := tx.Call(claimed.ID); rec != nil && rec.State == call.Sending && rec.Send.Claim == claimed.Send.Claim {
			rec.Send.Deadline = tx.Now.Add(timeout)
			tx.Save(rec)
		}
		return nil
	}))
}
