package web

import (
	"toolgate/internal/call"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// decider takes one kind of decision, the same for the pages and the API.
type decider[T any] func(request) (*T, error)

// withBody gives a decider its input: a page's form, or else the API's JSON, which
// may have no field that Body lacks.
func withBody[T, Body any, Pointer interface {
	*Body
	wire.Decision
}](decide func(request, Body) (*T, error)) decider[T] {
	return func(r request) (_ *T, err error) {
		var body Body
		if r.form != nil {
			err = Pointer(&body).ReadForm(r.form)
		} else {
			err = readJSON(r.Request, &body)
		}
		if err != nil {
			return nil, err
		}
		return decide(r, body)
	}
}

// callDeciders are by their route.
func callDeciders(decisions *review.Decisions) map[string]decider[call.Call] {
	return map[string]decider[call.Call]{
		"/calls/{id}/approve": withBody(func(r request, d wire.Approval) (*call.Call, error) {
			return decisions.Approve(r.Context(), r.reviewer, r.callID(), d.Fingerprint, d.Comment)
		}),
		"/calls/{id}/reject": withBody(func(r request, d wire.Rejection) (*call.Call, error) {
			return decisions.Reject(r.Context(), r.reviewer, r.callID(), d.Comment)
		}),
		"/calls/{id}/run": withBody(func(r request, _ wire.NoFields) (*call.Call, error) {
			return decisions.Run(r.Context(), r.reviewer, r.callID())
		}),
		"/calls/{id}/reconcile": withBody(func(r request, _ wire.NoFields) (*call.Call, error) {
			return decisions.Reconcile(r.Context(), r.reviewer, r.callID())
		}),
		"/calls/{id}/resolve": withBody(func(r request, d wire.Statement) (*call.Call, error) {
			return decisions.Resolve(r.Context(), r.reviewer, r.callID(), statementOf(d))
		}),
	}
}

// statementOf takes a response of null for none.
func statementOf(d wire.Statement) review.Statement {
	if d.Response.Kind() == 'n' {
		d.Response = nil
	}
	return review.Statement{Outcome: d.Outcome, Comment: d.Comment, Response: d.Response}
}
