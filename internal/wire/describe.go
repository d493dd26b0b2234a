package wire

import (
	"fmt"
	"strings"

	"toolgate/compensate"
	"toolgate/internal/call"
)

var undoWords = map[compensate.UndoState]string{
	compensate.NoUndo:       "succeeded, and needs no undo",
	compensate.Ready:        "succeeded, and is not undone",
	compensate.Undoing:      "is being undone",
	compensate.Undone:       "undone",
	compensate.Missing:      "NOT UNDONE: its tool has no undo",
	compensate.Unrenderable: "NOT UNDONE: its undo could not be built",
	compensate.GaveUp:       "NOT UNDONE: its undo failed",
	compensate.InDoubt:      "MAY NOT BE UNDONE: its undo got no answer",
	compensate.Resolved:     "dealt with by a person",
}

// Describe says in a few words what is left of the step.
func (step Step) Describe() string {
	switch {
	case step.State == call.Unknown:
		return "MAY HAVE RUN: its outcome is unknown"
	case !step.State.Final():
		return "still " + string(step.State)
	case step.State != call.Succeeded:
		return string(step.State) + ", so nothing to undo"
	case step.Problem != "":
		return undoWords[step.Undo] + ": " + step.Problem
	default:
		return undoWords[step.Undo]
	}
}

var statusTexts = map[call.State]string{
	call.Denied:    "It did not run: the policy denies it.",
	call.Rejected:  "It did not run, and will not.",
	call.Expired:   "It did not run: the hold ran out first.",
	call.Sending:   "It has been sent, and the answer has not come yet.",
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
}

// StatusText tells a reviewer whether the call has run.
func (c AdminCall) StatusText() string {
	switch {
	case c.State == call.Held && len(c.Hold.Also) > 0:
		return "It has not run. It still needs " + c.Hold.StillNeeded.String() + "."
	case c.State == call.Held && c.Hold.Quorum == 1:
		return "It has not run. It waits for an approval."
	case c.State == call.Held:
		return fmt.Sprintf("It has not run. It has %d of %d approvals.", len(c.Hold.Approvals), c.Hold.Quorum)
	case c.State == call.Approved && c.Hold.RunAt.IsZero():
		return "It has not run yet." + c.lastTry() + " It waits for its agent to ask again, until the hold expires."
	case c.State == call.Approved:
		return "It has not run yet." + c.lastTry() + " The gateway sends it by itself."
	case c.State == call.Expired && c.Cause == call.Unspent:
		return "It was approved, but did not run: the hold ran out first." + c.lastTry()
	case c.State == call.Cancelled:
		return "It did not run: " + cancellations[c.Cause] + "."
	case c.Undo != "":
		return "It ran. Its saga then failed, and this step: " + undoWords[c.Undo] + "."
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
	case c.Status == 0:
		return " The last try did not reach the upstream."
	}
	return fmt.Sprintf(" The upstream turned the last try away with a %d.", c.Status)
}
