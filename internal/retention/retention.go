// Package retention deletes records once the config's `retention` lets it, and
// never one that an unfinished call or saga still needs.
//
// Most of the store is calls, which walk.go takes in order of age. Other records, and
// the calls that the walk has had to pass over, each have a due time and a job here.
package retention

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// Register adds the walk, and a job for each table whose records are deleted in
// time. Each job deletes its record, or says when to look at it again. It may run early.
func Register(s *schedule.Scheduler, db *change.DB, log zerolog.Logger) {
	s.Repeat(walk{db: db, jobs: s, log: log}.run)
	add := func(name string, table byte, sweep func(tx *change.Tx, id string)) {
		s.Add(schedule.Job{Name: name, Lane: txn.Sweeps, Table: table, Run: func(ctx context.Context, id string) error {
			if newer, err := db.Superseded(ctx); newer || err != nil {
				return err // the newer policy may keep things longer
			}
			return update(ctx, db, func(tx *change.Tx) { sweep(tx, id) })
		}})
	}
	add("delete a call", records.Calls.Prefix, func(tx *change.Tx, id string) { sweepCall(tx, call.ID(id), notWalked) })
	add("delete a body that has no call", records.Loose.Prefix, sweepLoosePieces)
	add("delete a saga", records.Sagas.Prefix, sweepSaga)
	add("delete a key", records.Keys.Prefix, sweepKey)
	add("delete a fingerprint", records.Fingerprints.Prefix, sweepFingerprint)
	add("delete a caller's dedupe windows", records.Windows.Prefix, deleteWhenDue(&records.Windows))
	add("delete a budget's account", records.Accounts.Prefix, deleteWhenDue(&records.Accounts))
	add("delete an agent's marks", records.AgentMarks.Prefix, deleteWhenDue(&records.AgentMarks))
	add("delete a session's marks", records.SessionMarks.Prefix, deleteWhenDue(&records.SessionMarks))
	add("delete a grant", records.Grants.Prefix, sweepGrant)
	add("delete an MCP session", records.MCPSessions.Prefix, deleteWhenDue(&records.MCPSessions))
	add("delete a session's workspace", records.Workspaces.Prefix, deleteWhenDue(&records.Workspaces))
	add("delete a tool's definition", records.ToolDefinitions.Prefix, deleteWhenDue(&records.ToolDefinitions))
	add("delete a session", records.Sessions.Prefix, deleteWhenDue(&records.Sessions))
	add("delete a count of password tries", records.PasswordTries.Prefix, deleteWhenDue(&records.PasswordTries))
}

// update commits even to a full store, since it is what makes room in one.
func update(ctx context.Context, db *change.DB, fn func(*change.Tx)) error {
	return db.Update(ctx, func(tx *change.Tx) error {
		tx.UseReserve()
		fn(tx)
		return nil
	})
}

// reschedule sets a record's due time, and reports whether that has changed it. One
// that is still to come is only brought forward, since looking early does no harm.
func reschedule(tx *change.Tx, due *time.Time, next time.Time) (changed bool) {
	if changed = !tx.Now.Before(*due) || next.Before(*due); changed {
		*due = next
	}
	return changed
}

// deleteWhenDue sweeps a table whose records are of no use once they are due.
func deleteWhenDue[T any](table *txn.Table[T]) func(*change.Tx, string) {
	return func(tx *change.Tx, id string) {
		if record := table.Get(tx.Tx, id); record != nil {
			if _, at := table.Due(record); !tx.Now.Before(at) {
				table.Delete(tx.Tx, id)
			}
		}
	}
}

func sweepLoosePieces(tx *change.Tx, id string) {
	if loose := records.Loose.Get(tx.Tx, id); loose != nil && !tx.Now.Before(loose.SweepAt) {
		records.DeleteLoosePieces(tx.Tx, call.ID(id))
	}
}

func sweepGrant(tx *change.Tx, id string) {
	if g := tx.Grant(id); g != nil && g.Ended && !tx.Now.Before(g.SweepAt) {
		records.Grants.Delete(tx.Tx, id)
		records.GrantUses.Delete(tx.Tx, id)
	}
}

func sweepSaga(tx *change.Tx, id string) {
	saga := tx.Saga(id)
	if saga == nil || !saga.State.Final() {
		return
	}
	// Its calls must say what became of them for as long as they are kept.
	next := saga.UpdatedAt.Add(periods(tx.Setup.Config.Retention)[callStage])
	if !tx.Now.Before(next) {
		if !saga.IsNeeded() {
			tx.DeleteSaga(saga)
			return
		}
		next = nextCheck(tx)
	}
	if reschedule(tx, &saga.SweepAt, next) {
		tx.SaveSaga(saga, saga.State, "")
	}
}

func sweepKey(tx *change.Tx, id string) {
	sweepBinding(tx, &records.Keys, id, func(rec *call.Call) time.Time { return rec.EndedAt.Add(tx.Setup.Config.Retention.Keys) })
}

func sweepFingerprint(tx *change.Tx, id string) {
	sweepBinding(tx, &records.Fingerprints, id, (*call.Call).MattersUntil)
}

// sweepBinding deletes a binding once its call has stopped answering to it.
func sweepBinding(tx *change.Tx, table *txn.Table[records.Binding], id string, answersUntil func(*call.Call) time.Time) {
	b := table.Get(tx.Tx, id)
	if b == nil || b.SweepAt.IsZero() {
		return
	}
	next := nextCheck(tx)
	if !tx.Now.Before(b.SweepAt) {
		switch rec := tx.Call(b.Call); {
		case rec != nil && tx.CallIsNeeded(rec):
		case rec != nil && tx.Now.Before(answersUntil(rec)):
			next = nextCheckBy(tx, answersUntil(rec))
		default:
			table.Delete(tx.Tx, id)
			return
		}
	}
	if reschedule(tx, &b.SweepAt, next) {
		table.Put(tx.Tx, id, b)
	}
}

// nextCheck is when to look again at a record that is needed for nobody knows how long.
func nextCheck(tx *change.Tx) time.Time { return tx.Now.Add(tx.Setup.Config.Retention.Keys) }

// nextCheckBy is nextCheck for a record that is needed until some time at the
// latest. It may stop being needed sooner, as a result does once it is collected.
func nextCheckBy(tx *change.Tx, until time.Time) time.Time {
	return slices.MinFunc([]time.Time{until, nextCheck(tx)}, time.Time.Compare)
}
