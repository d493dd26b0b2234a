package change

import "toolgate/internal/call"

// updateOriginals follows a counter-offer's change of state. The calls in whose place it
// stands tell their agent to send it, which they must stop doing once it has been sent or has ended.
func (tx *Tx) updateOriginals(offered *call.Call) {
	for id := offered.Amends; id != ""; {
		original := tx.Call(id)
		if original == nil || original.Amended == nil || original.Amended.Latest().ID != offered.ID {
			return
		}
		switch offer := original.Amended.Latest(); {
		case offered.Amended != nil && offered.Hold.Proposed:
			original.Amended.Revise(offered.Amended)
		case offered.State.Pending():
			offer.State = ""
		case offered.IsHook() && offered.HasLeft():
			offer.State = call.Allowed
		case offered.State == call.Rejected:
			offer.State, offer.Comment = offered.State, offered.Hold.Rejection.Comment
		default:
			offer.State = offered.State
		}
		tx.Save(original)
		id = original.Amends
	}
}
