package retention

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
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
			deleteKey(tx, rec)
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

func deleteKey(tx *change.Tx, rec *call.Call) {
	if rec.KeyID == "" {
		return
	}
	// The key may have passed to another call, if this one had no effect.
	if b := records.Keys.Get(tx.Tx, rec.KeyID); b != nil && b.Call == rec.ID {
		records.Keys.Delete(tx.Tx, rec.KeyID)
	}
}

func deleteBodies(tx *change.Tx, rec *call.Call) {
	if rec.Purged {
		return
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
	if rec.Amended != nil {
		rec.Amended.Changes, rec.Amended.Latest().Changes = nil, nil
	}
	for i := range rec.Reasons {
		rec.Reasons[i].Evidence = nil
	}
	tx.Save(rec)
}
