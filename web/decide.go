package web

import (
	"toolgate/internal/call"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// decider takes one kind of decision, the same for the pages and the API.
type decider[T any] func(request, wire.Decision) (*T, error)

// callDeciders are by their route.
func callDeciders(decisions *review.Decisions) map[string]decider[call.Call] {
	return map[string]decider[call.Call]{
		"/calls/{id}/approve": func(r request, d wire.Decision) (*call.Call, error) {
			return decisions.Approve(r.Context(), r.reviewer, r.callID(), d.Fingerprint, d.Comment)
		},
		"/calls/{id}/reject": func(r request, d wire.Decision) (*call.Call, error) {
			return decisions.Reject(r.Context(), r.reviewer, r.callID(), d.Comment)
		},
		"/calls/{id}/reconcile": func(r request, _ wire.Decision) (*call.Call, error) {
			return decisions.Reconcile(r.Context(), r.reviewer, r.callID())
		},
		"/calls/{id}/resolve": func(r request, d wire.Decision) (*call.Call, error) {
			return decisions.Resolve(r.Context(), r.reviewer, r.callID(), review.Statement{Outcome: d.Outcome, Comment: d.Comment, Response: d.Response})
		},
	}
}
