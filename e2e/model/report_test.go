package model

// This file is the gateway's JSON, as docs/openapi.yaml gives it to any client.

type callState string

const (
	held      callState = "held"
	approved  callState = "approved"
	rejected  callState = "rejected"
	cancelled callState = "cancelled"
	sending   callState = "sending"
	succeeded callState = "succeeded"
	unknown   callState = "unknown"
)

type undoState string

const (
	undoSending undoState = "sending"
	undoDone    undoState = "done"
	undoUnknown undoState = "unknown"
	undoChanged undoState = "changed"
)

type sagaState string

const (
	compensating   sagaState = "compensating"
	compensated    sagaState = "compensated"
	needsAttention sagaState = "needs_attention"
)

// callReport is a call as the admin API or a poll has it.
type callReport struct {
	ID     string
	State  callState
	Undo   undoState
	SentAt string `json:"sent_at"`
	Hold   struct{ Run terms }
}

type pollReport struct {
	callReport
	Result struct{ Body struct{ ID string } }
}

// busy reports whether the gateway is about to move the call by itself.
func (c callReport) busy() bool {
	return c.State == sending || c.State == approved && c.Hold.Run == onApproval && c.SentAt == ""
}

type sagaReport struct {
	ID    string
	State sagaState
	Steps []stepReport
}

type stepReport struct {
	Call     string
	State    callState
	Undo     undoState
	Requests []struct {
		MayHaveRun bool `json:"may_have_run"`
	}
}

// undoInDoubt reports whether the step admits that its undo, which is one request, may have run.
func (s stepReport) undoInDoubt() bool {
	return s.Undo == undoUnknown || len(s.Requests) > 0 && s.Requests[0].MayHaveRun
}
