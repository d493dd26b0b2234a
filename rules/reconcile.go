package rules

import (
	"net/http"
	"slices"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

type reconcile struct {
	probe                      *request.RequestTemplate
	succeeded, failed, notSent *condition
	result                     request.Field
}

// Probe renders the read that reconciles an unknown call; nil if the tool has none.
func (t *Tool) Probe(s *request.Scope) (*request.Request, error) {
	if t.reconcile == nil {
		return nil, nil
	}
	return t.render(t.reconcile.probe, s)
}

// Reconcile reads a probe's answer, which is s.Answer. Unknown means that it proves
// nothing. With Succeeded comes the answer to keep for the call.
func (t *Tool) Reconcile(s *request.Scope) (call.State, *request.Answer) {
	r := t.reconcile
	if r == nil || s.Answer == nil {
		return call.Unknown, nil
	}
	// These statuses say that the probe failed, and nothing of the call.
	if call.SaysNothingOfTarget(s.Answer) {
		return call.Unknown, nil
	}
	proves := func(c *condition) bool {
		// The body of an error counts only for a condition that expects the error.
		return c.decide(s) == yes && (s.Answer.Status < 300 || slices.ContainsFunc(c.fields, isStatus))
	}
	succeeded, failed, notSent := proves(r.succeeded), proves(r.failed), proves(r.notSent)
	switch {
	case notSent && (succeeded || failed):
		return call.Unknown, nil
	case notSent:
		return call.NotSent, nil
	case failed:
		return call.Failed, nil
	case !succeeded:
		return call.Unknown, nil
	}
	// It is known to have succeeded even where the result cannot be found.
	answer := &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	values, _ := s.Lookup(r.result)
	answer.Body = values[0].JSON()
	answer.Partial = answer.Body == nil
	return call.Succeeded, answer
}

func isStatus(f request.Field) bool { return f.Root() == request.RootStatus }
