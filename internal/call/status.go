package call

import (
	"slices"
	"strconv"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// Refusals that say the same of every call that gets them.
var (
	ErrOutcomeUnknown = refusal.New(refusal.OutcomeUnknown, "This write was sent once, and the gateway has no trustworthy answer. It will not be sent again until that is settled. Do not try it another way; send the same request later to learn the result, or tell a person.")
	ErrResultNotKept  = refusal.New(refusal.ResultNotKept, "The gateway does not have this call's answer to give again. Do not repeat the call; read the current state from the upstream instead.")
)

// wording is how an agent is told to go on. A coding agent calls tools, and knows nothing of requests or keys.
type wording struct {
	retry, askAgain, correct string
	// takeOffer has a %s for the changes of a counter-offer.
	takeOffer string
}

func wordingFor(isHook bool) wording {
	if isHook {
		return wording{
			retry:     "Tell the user. Once it is approved, make the same tool call again, with exactly the same input",
			askAgain:  "To ask again, make the same tool call.",
			correct:   "Correct that and call the tool again.",
			takeOffer: "You may make the same tool call with %s (body is the tool's input), and nothing else changed.",
		}
	}
	return wording{
		retry:     "Send the same request again later",
		askAgain:  "To ask again, send it under a new idempotency key, or none.",
		correct:   "Correct that and send it again, under a new idempotency key if it had one. Never split an amount to get under a limit.",
		takeOffer: "You may send the same request with %s, and nothing else changed, under a new idempotency key if it had one.",
	}
}

// StatusRefusal tells the call's agent where it stands, when there is no answer to give.
func (c *Call) StatusRefusal() *refusal.Error {
	words := wordingFor(c.IsHook())
	switch {
	case c.State.Pending():
		return c.holdRefusal()
	case c.State == Sending:
		return refusal.New(refusal.InFlight, "This call has been sent and has not ended yet. Send the same request again to get its result; do not change it.")
	case c.State == Unknown:
		return ErrOutcomeUnknown
	case c.State == Succeeded, c.State == Failed:
		return ErrResultNotKept
	case c.State == Rejected && c.Amended != nil:
		return refusal.New(refusal.ApprovalRejected, "%s", c.Amended.Latest().words(words.takeOffer))
	case c.State == Rejected:
		return refusal.New(refusal.ApprovalRejected, "A reviewer rejected this call. Do not send it again or work around it.%s", commentWords(c.Hold.Rejection.Comment))
	case c.State == Expired:
		return refusal.New(refusal.ApprovalExpired, "This call's hold expired before it was approved and run. %s", words.askAgain)
	case c.State == Denied:
		return DenialFor(c.Reasons, c.IsHook())
	case c.FreesKey():
		return refusal.New(refusal.Conflict, "This call ended without running. Send it again to have it judged anew.")
	case c.Cause == SagaEnded:
		return refusal.New(refusal.SagaClosed, "This call was cancelled because its saga ended. Start again under a new saga id.")
	}
	return refusal.New(refusal.ApprovalExpired, "This call's hold was cancelled by its agent. %s", words.askAgain)
}

// commentWords passes on a reviewer's comment, if there is one, with a space in front.
func commentWords(comment string) string {
	if comment == "" {
		return ""
	}
	return " Their comment: " + strconv.Quote(comment)
}

// holdRefusal tells an agent why its call is held, and which parts of it the findings name.
func (c *Call) holdRefusal() *refusal.Error {
	codes, _ := ReasonText(c.Reasons)
	_, parts := ReasonText(slices.DeleteFunc(slices.Clone(c.Reasons), func(r Reason) bool { return r.Remedy == "" }))
	advice := wordingFor(c.IsHook()).retry + "; do not change or split it."
	if namesPart(c.Reasons) && c.Hold.Run != config.OnApproval { // such a call would run beside the one that replaced it
		advice = wordingFor(c.IsHook()).retry + ", or do without the part that is named; do not reword or split it."
	}
	return refusal.New(refusal.ApprovalRequired, "A person must approve this call (%s).%s %s", codes, parts, advice)
}

// DenialFor tells an agent that the policy denies its call for these reasons, and what it may do next.
func DenialFor(reasons []Reason, isHook bool) *refusal.Error {
	codes, messages := ReasonText(reasons)
	advice := "Do not retry, reword or split it."
	switch {
	case slices.ContainsFunc(reasons, func(r Reason) bool { return r.Remedy == Correct }):
		advice = wordingFor(isHook).correct
	case namesPart(reasons):
		advice += " You may carry on without the part that is named."
	}
	return refusal.New(refusal.Denied, "The policy denies this call (%s).%s %s", codes, messages, advice)
}

// namesPart reports whether the riskiest reason, which comes first, says what the agent could do without.
func namesPart(reasons []Reason) bool {
	return len(reasons) > 0 && reasons[0].Remedy == DoWithout
}

// ReasonText words reasons for an agent: their codes as a list, and their
// messages as sentences, each with a space in front.
func ReasonText(reasons []Reason) (codes, messages string) {
	for _, reason := range reasons {
		if reason.Message != "" {
			messages += " " + strings.TrimSuffix(reason.Message, ".") + "."
		}
	}
	return strings.Join(ReasonCodes(reasons), ", "), messages
}
