package notify

import (
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// This file is what an agent's host is told of a call that was held. A host may answer
// each event by having its agent send the call again, so nothing that such a retry can
// bring about, over and over, is an event.

// OfDecision describes a held call's change of state. WasUnknown says that it was unknown
// before, or was being sent again while it was. The result is false if a host need not hear of it.
func OfDecision(rec *call.Call, from call.State, wasUnknown bool) (records.Notice, bool) {
	event := decisionEvent(rec, from, wasUnknown)
	if event == "" {
		return records.Notice{}, false
	}
	n := ofCall(event, rec, rec.Cause)
	n.State, n.Session, n.User = rec.State, rec.Attribution.Session, rec.Attribution.User
	if rec.State == call.Approved {
		n.ExpiresAt = rec.Hold.ExpiresAt
	}
	if rec.Amended != nil {
		n.Amended = rec.Amended.ID // its changes are part of a request, so they stay out
	}
	return n, true
}

func decisionEvent(rec *call.Call, from call.State, wasUnknown bool) config.Event {
	switch state := rec.State; {
	case state == call.Approved:
		// A send that had no effect also leads here. That counts only if a person has said so.
		// And no agent is waiting for a counter-offer that it has yet to send.
		if (from == call.Held || rec.Cause == call.ByReviewer) && !rec.Hold.Proposed {
			return config.CallApproved
		}
	case state == call.Rejected:
		return config.CallRejected
	case state == call.Expired:
		return config.CallExpired
	case state == call.Unknown:
		// It may stay so for good. The host hears of it the first time, and if a late answer reopens the call.
		if !wasUnknown && (rec.Resolution == nil || rec.Dispute != "") {
			return config.CallFinished
		}
	case state.Final():
		return config.CallFinished
	}
	return ""
}
