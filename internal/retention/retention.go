// Package retention deletes records once the config's `retention` lets it, and
// never one that an unfinished call or saga still needs.
package retention

import (
	"context"
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// Register adds a job for each table whose records are deleted in time. Each
// job deletes its record, or says when to look at it again.
func Register(s *schedule.Scheduler, db *change.DB) {
	add := func(name string, table byte, sweep func(tx *change.Tx, id string)) {
		s.Add(schedule.Job{Name: name, Lane: txn.Sweeps, Table: table, Run: func(ctx context.Context, id string) error {
			return db.Update(ctx, func(tx *change.Tx) error {
				sweep(tx, id)
				return nil
			})
		}})
	}
	add("delete a call", records.Calls.Prefix, sweepCall)
	add("delete a saga", records.Sagas.Prefix, sweepSaga)
	add("delete a key", records.Keys.Prefix, sweepKey)
	add("delete a fingerprint", records.Fingerprints.Prefix, sweepFingerprint)
	add("delete a caller's dedupe windows", records.Windows.Prefix, deleteWhenDue(&records.Windows))
	add("delete a budget's account", records.Accounts.Prefix, deleteWhenDue(&records.Accounts))
	add("delete an MCP session", records.MCPSessions.Prefix, deleteWhenDue(&records.MCPSessions))
	add("delete a tool's definition", records.ToolDefinitions.Prefix, deleteWhenDue(&records.ToolDefinitions))
	add("delete a session", records.Sessions.Prefix, deleteWhenDue(&records.Sessions))
	add("delete a count of password tries", records.PasswordTries.Prefix, deleteWhenDue(&records.PasswordTries))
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

// sweepCall deletes a call's request and answer, and in a later sweep the call.
func sweepCall(tx *change.Tx, id string) {
	rec := tx.Call(call.ID(id))
	if rec == nil || !rec.State.Final() || tx.Now.Before(rec.SweepAt) {
		return
	}
	tx.Save(rec)
	if tx.CallIsNeeded(rec) {
		rec.SweepAt = nextCheck(tx)
		return
	}
	if until := rec.MattersUntil(); tx.Now.Before(until) {
		rec.SweepAt = nextCheckBy(tx, until)
		return
	}
	if !rec.Purged {
		records.Bodies.Overwrite(tx.Tx, id, nil)
		records.Answers.Overwrite(tx.Tx, id, nil)
		records.Undos.Overwrite(tx.Tx, id, nil)
		records.Readings.Overwrite(tx.Tx, id, nil)
		// The summary and the evidence quote the body, so they go with it.
		rec.Purged, rec.Summary = true, ""
		for i := range rec.Reasons {
			rec.Reasons[i].Evidence = nil
		}
	}
	if rec.SweepAt = rec.EndedAt.Add(tx.Setup.Config.Retention.Calls); !tx.Now.Before(rec.SweepAt) {
		records.Calls.Delete(tx.Tx, id)
	}
}

func sweepSaga(tx *change.Tx, id string) {
	switch saga := tx.Saga(id); {
	case saga == nil || !saga.State.Final() || tx.Now.Before(saga.SweepAt):
	case saga.IsNeeded():
		saga.SweepAt = nextCheck(tx)
		tx.SaveSaga(saga, saga.State, "")
	default:
		tx.DeleteSaga(saga)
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
	if b == nil || tx.Now.Before(b.SweepAt) {
		return
	}
	switch rec := tx.Call(b.Call); {
	case rec != nil && tx.CallIsNeeded(rec):
		b.SweepAt = nextCheck(tx)
	case rec != nil && tx.Now.Before(answersUntil(rec)):
		b.SweepAt = nextCheckBy(tx, answersUntil(rec))
	default:
		table.Delete(tx.Tx, id)
		return
	}
	table.Put(tx.Tx, id, b)
}

// nextCheck is when to look again at a record that is needed for nobody knows how long.
func nextCheck(tx *change.Tx) time.Time { return tx.Now.Add(tx.Setup.Config.Retention.Keys) }

// nextCheckBy is nextCheck for a record that is needed until some time at the
// latest. It may stop being needed sooner, as a result does once it is collected.
func nextCheckBy(tx *change.Tx, until time.Time) time.Time {
	return slices.MinFunc([]time.Time{until, nextCheck(tx)}, time.Time.Compare)
}
