package call

// State is where a call stands. transition.go has the changes of state
// that are allowed, and docs/calls.md draws them.
type State string

const (
	// Denied is final: the policy refused the call, and nothing was sent.
	Denied State = "denied"
	// Held waits for reviewers. It becomes Approved, Rejected, Expired or
	// Cancelled; a crash leaves it as it was.
	Held State = "held"
	// Approved has its quorum. It becomes Sending on a request or at once, as its
	// terms say, and can still be Rejected, Expired or Cancelled.
	Approved State = "approved"
	// Rejected is final: a reviewer said no.
	Rejected State = "rejected"
	// Expired is final: the hold ran out before the call was sent.
	Expired State = "expired"
	// Cancelled is final: the agent, the saga's end or a changed policy ended the hold.
	Cancelled State = "cancelled"
	// Sending is committed before the request leaves. If its owner dies, it
	// becomes Unknown at its deadline.
	Sending State = "sending"
	// Allowed is final: a hook's host was told that it may run the tool. The host's
	// report, if one comes, makes it Succeeded or Failed.
	Allowed State = "allowed"
	// Succeeded is final: the upstream did it.
	Succeeded State = "succeeded"
	// Failed is final: the upstream refused it, or a host's tool ended with an error.
	Failed State = "failed"
	// NotSent is final: it had no effect, and its key is free again.
	NotSent State = "not_sent"
	// Unknown may have had an effect. Only a late answer, a probe, a repeat that
	// succeeds or a person moves it on.
	Unknown State = "unknown"
)

// States lists every state, in the order of a call's life.
var States = []State{Denied, Held, Approved, Rejected, Expired, Cancelled, Sending, Allowed, Succeeded, Failed, NotSent, Unknown}

// Pending reports whether the call is a hold that has not been spent or ended.
func (s State) Pending() bool { return s == Held || s == Approved }

// Final reports whether the call has ended. Only a late answer that contradicts
// its outcome can open it again.
func (s State) Final() bool { return !s.Pending() && s != Sending && s != Unknown }

var statePhrases = map[State]string{
	Denied: "was denied", Held: "is waiting for approval", Approved: "is approved and has not run yet", Rejected: "has been rejected",
	Expired: "has expired", Cancelled: "has been cancelled", Sending: "has already been sent", Succeeded: "has already run",
	Allowed: "has been allowed to run", Failed: "was sent, and the upstream refused it", NotSent: "ended with no effect", Unknown: "was sent and may have run",
}

// Phrase completes "This call …".
func (s State) Phrase() string { return statePhrases[s] }
