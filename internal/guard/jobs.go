package guard

import (
	"context"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/reconcile"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// What one gateway does by itself at one upstream, at one time.
const (
	// sendsPerUpstream bounds the approved calls, and likewise the undos, with the reads before them.
	sendsPerUpstream  = 16
	probesPerUpstream = 4
)

// Register adds the jobs of calls and sagas that are not finished.
func (g *Guard) Register(s *schedule.Scheduler, prober *reconcile.Prober) {
	calls := callTimer{guard: g, prober: prober, sends: schedule.NewPool(g.life, sendsPerUpstream), probes: schedule.NewPool(g.life, probesPerUpstream)}
	sagas := sagaTimer{db: g.db, life: g.life, undos: schedule.NewPool(g.life, sendsPerUpstream)}
	overdue, orphaned := lostSends{db: g.db}, lostSends{db: g.db, soleProcess: true}
	s.Add(
		schedule.Job{Name: "expire, send or probe a call", Lane: txn.Timers, Table: records.Calls.Prefix, Run: calls.run},
		schedule.Job{Name: "time out or undo a saga", Lane: txn.Timers, Table: records.Sagas.Prefix, Run: sagas.run},
		schedule.Job{Name: "end an outage, or the wait for one", Lane: txn.Timers, Table: records.Outages.Prefix, Run: outageWatch{db: g.db, life: g.life}.run},
		schedule.Job{Name: "end a lost send", Lane: txn.Sends, Table: records.Calls.Prefix, Run: overdue.endCall, Recover: orphaned.endCall},
		schedule.Job{Name: "end a lost undo", Lane: txn.Sends, Table: records.Sagas.Prefix, Run: overdue.endUndo, Recover: orphaned.endUndo},
	)
}

// callTimer is the job of a call that is held, approved or unknown, and has come due.
type callTimer struct {
	guard         *Guard
	prober        *reconcile.Prober
	sends, probes *schedule.Pool
}

func (j callTimer) run(ctx context.Context, id string) error {
	if j.probes.Queued(id) {
		return nil
	}
	var rec *call.Call
	err := j.guard.db.Update(ctx, func(tx *change.Tx) error {
		if rec = tx.Call(call.ID(id)); rec == nil {
			return nil
		}
		tx.ExpireIfDue(rec)
		if rec.State == call.Unknown && tx.ProbeIsLeftToOthers(rec) || rec.State == call.Approved && tx.LeftToOthers(rec.Policy, nil) {
			return schedule.ErrLeftToOthers
		}
		return nil
	})
	switch {
	case err != nil || rec == nil:
	case rec.State == call.Unknown:
		j.probes.Offer(rec.Upstream, rec.Caller.Name(), id, j.prober.ProbeIfDue)
	case rec.State == call.Approved && rec.GrantID() != "":
		j.sends.Offer(rec.Upstream, rec.Caller.Name(), rec.GrantID(), j.guard.runGranted)
	case rec.State == call.Approved:
		j.sends.Offer(rec.Upstream, rec.Caller.Name(), id, j.guard.runApproved)
	}
	return err
}

// lostSends is the job of a write or an undo that was claimed, and whose result
// has not been recorded by its deadline. Its sender is taken to have died, and
// since it may have been sent, its outcome is unknown.
type lostSends struct {
	db *change.DB
	// soleProcess is set at start-up on a store that only one process can use, such
	// as SQLite. Every claim in it is then a dead process's, whatever its deadline.
	soleProcess bool
}

func lostReport(claim call.Claim) change.Report {
	return change.NewReport(claim, call.Unknown, call.OwnerLost)
}

func (j lostSends) endCall(ctx context.Context, id string) error {
	return j.db.Update(ctx, func(tx *change.Tx) error {
		if rec := tx.Call(call.ID(id)); rec != nil && rec.State == call.Sending && (j.soleProcess || tx.Now.After(rec.Send.Deadline)) {
			if tx.CallIsLeftToOthers(rec) {
				return schedule.ErrLeftToOthers
			}
			tx.ApplyResult(rec, lostReport(rec.Send.Claim))
		}
		return nil
	})
}
