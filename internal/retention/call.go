package retention

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

// stage is one of the three parts in which a call is deleted, in their order.
type stage int

const (
	notWalked stage = iota - 1
	keyStage
	bodiesStage
	callStage
	stages
)

// periods says how long after a call's end each stage comes.
func periods(cfg config.Retention) [stages]time.Duration {
	return [stages]time.Duration{cfg.Keys, cfg.Bodies, max(cfg.Bodies, cfg.Calls)}
}

// sweepCall deletes whatever of a call has had its time. Walked is the stage for which
// the walk is passing the call. If that must wait, the call gets a due time of its own.
func sweepCall(tx *change.Tx, id call.ID, walked stage) {
	rec := tx.Call(id)
	if rec == nil {
		return
	}
	waiting, until := deleteDueStages(tx, rec)
	switch hasDueTime := !rec.SweepAt.IsZero(); {
	case waiting == stages:
	case !rec.State.Final() && hasDueTime: // which counts only once it has ended
	case hasDueTime || waiting <= walked:
		if reschedule(tx, &rec.SweepAt, until) {
			tx.Save(rec)
		}
	}
}

// deleteDueStages returns the first stage that must wait, and when to look at it again.
func deleteDueStages(tx *change.Tx, rec *call.Call) (waiting stage, until time.Time) {
	if !rec.State.Final() {
		return keyStage, tx.Now
	}
	for s, period := range periods(tx.Setup.Config.Retention) {
		switch s, due := stage(s), rec.EndedAt.Add(period); {
		case tx.Now.Before(due):
			return s, due
		case s == keyStage && tx.CallIsNeeded(rec):
			return s, nextCheck(tx)
		case s == keyStage:
			if rec.KeyID != "" {
				deleteBinding(tx, &records.Keys, rec.KeyID, rec)
			}
		case tx.Now.Before(rec.MattersUntil()):
			return s, nextCheckBy(tx, rec.MattersUntil())
		case s == bodiesStage:
			deleteBodies(tx, rec)
		default:
			records.Calls.Delete(tx.Tx, string(rec.ID))
		}
	}
	return stages, time.Time{}
}

// deleteBinding leaves one that has passed to another call, as a key does if its call had no effect.
func deleteBinding(tx *change.Tx, table *txn.Table[records.Binding], id string, rec *call.Call) {
	if b := table.Get(tx.Tx, id); b != nil && b.Call == rec.ID {
		table.Delete(tx.Tx, id)
	}
}

func deleteBodies(tx *change.Tx, rec *call.Call) {
	if rec.Purged {
		return
	}
	if rec.Grant != nil {
		deleteBinding(tx, &records.Fingerprints, records.ID(rec.Fingerprint), rec)
	}
	id := string(rec.ID)
	records.Bodies.Overwrite(tx.Tx, id, nil)
	records.DeletePieces(tx.Tx, rec.ID, rec.BodyPieces)
	records.Answers.Overwrite(tx.Tx, id, nil)
	records.Undos.Overwrite(tx.Tx, id, nil)
	records.UndoAnswers.Overwrite(tx.Tx, id, nil)
	records.Readings.Overwrite(tx.Tx, id, nil)
	// The summary and the evidence quote the body, and the intent may, so they go with it.
	rec.Purged, rec.Summary, rec.Attribution.Intent, rec.KeyID = true, "", "", ""
	rec.MarksSeen = rec.MarksSeen.WithoutSummaries()
	if rec.Amended != nil {
		rec.Amended.Changes, rec.Amended.Latest().Changes = nil, nil
	}
	for i := range rec.Reasons {
		rec.Reasons[i].Evidence = nil
		if rec.Reasons[i].Remedy != "" { // a finding names a part of the body, such as an address
			rec.Reasons[i].Message = ""
		}
	}
	tx.Save(rec)
}
