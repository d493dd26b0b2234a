package wire

import (
	"fmt"
	"strings"

	"toolgate/config"
	"toolgate/internal/call"
)

var statusTexts = map[call.State]string{
	call.Denied:    "It did not run: the policy denies it.",
	call.Rejected:  "It did not run, and will not.",
	call.Expired:   "It did not run: the hold ran out first.",
	call.Sending:   "It has been sent, and the answer has not come yet.",
	call.Allowed:   "The gateway allowed it, and its host has not said whether it ran.",
	call.Succeeded: "It ran.",
	call.Failed:    "It was sent, and the upstream refused it.",
	call.NotSent:   "It had no effect. The agent may send it again.",
	call.Unknown:   "It was sent and may have run. It is not sent again until that is settled.",
}

var cancellations = map[call.Cause]string{
	call.ByAgent:       "its agent withdrew it",
	call.SagaEnded:     "its saga ended",
	call.PolicyChanged: "the policy changed",
	call.TargetChanged: "its target changed since it was held",
	call.GrantEnded:    "the grant that released it was revoked, or no longer covers it, as when a budget has run out",
}

// StatusText tells a reviewer whether the call has run, and what a grant or a counter-offer has to do with that.
func (c AdminCall) StatusText() string {
	text := c.progress()
	switch proposed := c.Hold != nil && c.Hold.Proposed; {
	case c.Amended != nil:
		return text + " Its reviewer offered the agent a changed call in its place."
	case proposed && c.State.Pending():
		return text + " It is a reviewer's counter-offer, and runs only if its agent sends it before the hold expires."
	case proposed:
		return text + " It was a reviewer's counter-offer, and ended before its agent sent it."
	case c.Grant != nil && c.Cause != call.GrantEnded:
		return text + " A grant from " + strings.Join(c.Grant.Givers, " and ") + " stood in for its approval."
	}
	return text
}

// progress says how far the call has come.
func (c AdminCall) progress() string {
	switch {
	case c.State == call.Allowed && c.Cause == call.Ran:
		return "Its host ran it, and has not said how it ended."
	case c.State == call.Failed && c.Cause == call.ByHost:
		return "Its host ran it, and it ended with an error. It may have had effects before that."
	case c.State == call.Held && len(c.Hold.Also) > 0:
		return "It has not run. It still needs " + c.Hold.StillNeeded.String() + "."
	case c.State == call.Held && c.Hold.By == config.ByOwner:
		return "It has not run. It waits for the agent's owner to confirm it."
	case c.State == call.Held && c.Hold.Quorum == 1:
		return "It has not run. It waits for an approval."
	case c.State == call.Held:
		return fmt.Sprintf("It has not run. It has %d of %d approvals.", len(c.Hold.Approvals), c.Hold.Quorum)
	case c.State == call.Approved && c.PausedBy != "":
		return "It has not run yet, and cannot while it is paused." + c.lastTry()
	case c.State == call.Approved && c.Hold.Proposed:
		return "It has not run."
	case c.State == call.Approved && c.Hold.RunAt.IsZero():
		return "It has not run yet." + c.lastTry() + " It waits for its agent to ask again, until the hold expires."
	case c.State == call.Approved:
		return "It has not run yet." + c.lastTry() + " The gateway sends it by itself."
	case c.State == call.Expired && c.Cause == call.Unspent && !c.Hold.Proposed:
		return "It was approved, but did not run: the hold ran out first." + c.lastTry()
	case c.State == call.NotSent && c.Effect == config.Read && c.Cause != call.Unreachable && c.Cause != call.Busy && c.Cause != call.NoToken:
		return "The read may have reached the upstream, but brought back no result. The agent may send it again."
	case c.State == call.Cancelled:
		return "It did not run: " + cancellations[c.Cause] + "."
	case c.Rewind != "" && c.UndoDetail != "":
		return "It ran. A person then asked to undo it, and this call: " + c.UndoDetail + "."
	case c.Rewind != "" && c.State == call.Succeeded:
		return "It ran, and a person then asked to undo it."
	case c.UndoDetail != "":
		return "It ran. Its saga then failed, and this step: " + c.UndoDetail + "."
	case c.Dispute != "":
		return fmt.Sprintf("The upstream answered late that it %s, which contradicts how it was settled.", strings.ReplaceAll(string(c.Dispute), "not_sent", "had no effect"))
	}
	return statusTexts[c.State]
}

// lastTry is a sentence, with a space in front, on an approved call's send that had no effect.
func (c AdminCall) lastTry() string {
	switch {
	case c.SentAt.IsZero():
		return ""
	case c.Resolution != nil && !c.Resolution.At.Before(c.SentAt):
		return " The last try was settled as having changed nothing."
	case c.Cause == call.NoToken:
		return " At the last try, the gateway could get no token for the upstream."
	case c.Status == 0:
		return " The last try did not reach the upstream."
	}
	return fmt.Sprintf(" The upstream turned the last try away with a %d.", c.Status)
}
