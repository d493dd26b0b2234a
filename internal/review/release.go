package review

import (
	"context"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/grant"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// This file brings waiting calls in line with a grant: a new one releases the holds that it covers, and a revoked
// one cancels those of them that have not left. Safety does not rest on that, since a released call is judged
// against its grant again before it is sent.

// Register adds the job of a grant that is due: to catch up after a crash, or to end it when its time is up.
func (d *Decisions) Register(s *schedule.Scheduler, life *schedule.Lifetime) {
	workers := schedule.NewPool(life, 1) // a grant may have thousands of holds to look at
	s.Add(schedule.Job{Name: "release a grant's holds, or end it", Lane: txn.Timers, Table: records.Grants.Prefix, Run: func(_ context.Context, id string) error {
		workers.Offer("", "", id, d.catchUp)
		return nil
	}})
}

// catchUp may run at any time, and on several replicas at once.
func (d *Decisions) catchUp(ctx context.Context, id string) error {
	seen, err := records.Grants.ReadOne(ctx, d.db.Records, id)
	if seen == nil {
		return err
	}
	if !seen.CatchUpAt.IsZero() {
		if err := d.changeWaiting(ctx, seen); err != nil {
			return err
		}
	}
	return d.db.Update(ctx, func(tx *change.Tx) error {
		tx.UseReserve()
		g := tx.Grant(id)
		if g != nil && !g.CatchUpAt.IsZero() && (g.Revocation == nil) == (seen.Revocation == nil) {
			g.CatchUpAt = time.Time{}
			tx.SaveGrant(g)
		}
		if g != nil && !g.Ended && !g.Live(tx.Now) {
			tx.EndGrant(g)
		}
		return nil
	})
}

// changeWaiting gives each call a transaction of its own.
func (d *Decisions) changeWaiting(ctx context.Context, g *grant.Grant) error {
	state, apply := call.Held, release
	if g.Revocation != nil {
		state, apply = call.Approved, cancelReleased
	}
	waiting, err := d.waitingLike(ctx, g, state)
	for i := 0; i < len(waiting) && err == nil; i++ {
		err = d.db.Update(ctx, func(tx *change.Tx) error {
			if rec := tx.Call(waiting[i].ID); rec != nil {
				if tx.ExpireIfDue(rec); rec.State == state {
					apply(tx, g.ID, rec)
				}
			}
			return nil
		})
	}
	return err
}

// waitingLike returns the other calls in a state that have a grant's caller and tool, oldest first.
func (d *Decisions) waitingLike(ctx context.Context, g *grant.Grant, state call.State) (waiting []*call.Call, _ error) {
	for rec, err := range records.EachCall(ctx, d.db.Records, state) {
		if err != nil {
			return nil, err
		}
		if rec.Caller == g.Caller && rec.Upstream == g.Upstream && rec.Tool == g.Tool && rec.ID != g.Call {
			waiting = append(waiting, rec)
		}
	}
	slices.Reverse(waiting)
	return waiting, nil
}

// goesFirst reports whether a call that the gateway is to send is older than every hold that a grant given with it could release.
// Then a request that waits on it need not queue, and gets the live answer. If that cannot be read, it queues.
func (d *Decisions) goesFirst(ctx context.Context, id call.ID) bool {
	rec, _ := records.Calls.ReadOne(ctx, d.db.Records, string(id))
	if rec == nil || rec.Hold == nil || rec.Hold.Run != config.OnApproval {
		return false
	}
	others, err := d.waitingLike(ctx, &grant.Grant{Call: id, Caller: rec.Caller, Upstream: rec.Upstream, Tool: rec.Tool}, call.Held)
	return err == nil && (len(others) == 0 || others[0].ID > id)
}

// release approves a held call with a grant's votes, if that covers it.
func release(tx *change.Tx, id string, rec *call.Call) {
	g := tx.Grant(id)
	if g == nil || !g.Live(tx.Now) || !releases(tx.Setup, g, rec, tx.Body(rec.ID)) || !tx.GrantHasRoom(&g.Cover) {
		return
	}
	tx.SpendGrant(&g.Cover)
	rec.Grant = g.Use()
	for _, vote := range g.Votes(tx.Now) {
		if !rec.Hold.ApprovedBy(vote.Reviewer) {
			rec.Hold.Approvals = append(rec.Hold.Approvals, vote)
		}
	}
	rec.Hold.ScheduleRun(tx.Now)
	tx.Move(rec, call.Approved, "", ledger.Entry{})
}

// releases reports whether a grant covers a held call of its caller and tool.
func releases(setup *active.Setup, g *grant.Grant, rec *call.Call, body *records.Body) bool {
	held, err := judgeAgain(setup, rec, body)
	if err != nil || rec.Hold.Proposed || len(rec.Reasons) != len(held.verdict.Reasons) { // any further reason is one that no grant covers
		return false
	}
	return setup.Covers(&g.Cover, held.tool, &held.scope, held.verdict, rec.Attribution.Session)
}

func cancelReleased(tx *change.Tx, id string, rec *call.Call) {
	if rec.Grant != nil && rec.Grant.ID == id {
		tx.Move(rec, call.Cancelled, call.GrantEnded, ledger.Entry{})
	}
}
