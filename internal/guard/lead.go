package guard

import (
	"errors"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
)

// pollEvery is how often a waiter reads again, in case it missed being woken.
const pollEvery = 2 * time.Second

// action is what a request does once a commit has decided.
type action uint8

const (
	// respond gives the step's reply.
	respond action = iota
	// send flies the step's flight.
	send
	// await waits for the reply's call to change, and gives the reply if it does not.
	await
	// look takes the `before` snapshot, and decides again.
	look
	// readmit lets go of the call, which will never run, and starts over.
	readmit
)

// step is one decision about a request.
type step struct {
	action action
	reply  Reply
	flight *flight
	// snapshot takes the snapshot that look asks for.
	snapshot func() snapshot
}

func refuse(rec *call.Call, code refusal.Code, format string, args ...any) step {
	return step{reply: Reply{Call: rec, Refusal: refusal.New(code, format, args...)}}
}

// decide commits the step that fn takes. If it cannot tell whether a claim to
// send was saved, it gives the claim up, since nothing was sent under it.
func (g *Guard) decide(run func(func(*txn.Tx) error) error, fn func(*change) step) (step, error) {
	var next step
	err := run(g.inChange(func(c *change) error {
		next = fn(c)
		if rec := next.reply.Call; rec != nil {
			next.reply.Saga = c.sagaState(rec)
		}
		return nil
	}))
	if next.action == send && errors.Is(err, txn.ErrInDoubt) {
		g.work.Go(next.flight.abandon)
	}
	return next, err
}

// lead takes a request from its verdict to its answer. It is admitted once, and
// from then on follows the call that it made or joined.
func (g *Guard) lead(v *visit) Reply {
	g.identify(v)
	w := waiter{g: g, v: v, since: time.Now()}
	defer w.leave()
	run := g.db.Optimistic
	for {
		next, err := g.decide(func(fn func(*txn.Tx) error) error { return run(v.ctx, fn) }, func(c *change) step {
			if w.following == "" {
				return c.admit(v)
			}
			return c.follow(v, c.call(w.following))
		})
		run = g.db.Update
		if err != nil {
			refusal := g.Refusal(err)
			if w.following == "" {
				return Reply{Refusal: refusal}
			}
			// The call may be running elsewhere, so nothing new can be said of it.
			next = step{action: await, reply: w.last}
		}
		switch next.action {
		case respond:
			return next.reply
		case send:
			v.made = next.flight.call.ID
			return next.flight.fly(v, next.reply)
		case look:
			v.snapshot = next.snapshot()
		case await:
			if !w.wait(next.reply) {
				return next.reply
			}
			v.snapshot = snapshot{}
		case readmit:
			w.leave()
			if err := v.judge(g.Policy()); err != nil {
				return Reply{Refusal: g.Refusal(err)}
			}
			g.identify(v)
		}
	}
}

// waiter is a request that waits for a call to change.
type waiter struct {
	g     *Guard
	v     *visit
	since time.Time

	following call.ID
	woken     <-chan struct{}
	stop      func()
	// last is what the request is told if the call goes no further.
	last Reply
	// sentBy is the first deadline seen; a stream's later ones are not waited for.
	sentBy time.Time
}

// wait reports whether the call should be read again.
func (w *waiter) wait(reply Reply) bool {
	rec := reply.Call
	w.last = reply
	var until time.Time
	if rec.State == call.Sending {
		if w.sentBy.IsZero() {
			w.sentBy = rec.Send.Deadline.Add(2 * ownerGrace)
		}
		until = w.sentBy
	} else {
		until = w.since.Add(rec.Hold.Wait)
	}
	left := time.Until(until)
	if w.v.MCP != nil {
		left = min(left, MCPPatience-time.Since(w.since))
	}
	if left <= 0 {
		return false
	}
	if w.following == "" {
		// It may have changed before the watch began, so read it again at once.
		w.following = rec.ID
		w.woken, w.stop = w.g.db.Watch(calls.Topic(string(rec.ID)))
		return true
	}
	timer := time.NewTimer(min(left, pollEvery))
	defer timer.Stop()
	select {
	case <-w.woken:
	case <-timer.C:
	case <-w.v.ctx.Done():
		return false
	case <-w.g.Draining():
		return false
	}
	return true
}

func (w *waiter) leave() {
	if w.following != "" {
		w.stop()
	}
	w.following, w.sentBy = "", time.Time{}
}
