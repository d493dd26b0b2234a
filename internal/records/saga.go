package records

import (
	"time"

	"toolgate/compensate"
	"toolgate/internal/txn"
)

// Sagas is by saga ID.
var Sagas = txn.Table[compensate.Saga]{Prefix: 's', Due: sagaDue, Index: sagaIndexes, Watched: true, Hot: true}

func sagaDue(s *compensate.Saga) (txn.Lane, time.Time) {
	if _, action := s.InFlight(); action != nil {
		return txn.Sends, action.At.Add(SenderGrace)
	}
	if s.State.Final() {
		return txn.Sweeps, s.SweepAt
	}
	return txn.Timers, s.DueAt
}
