package web

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// sagaView is what templates/saga.html shows.
type sagaView struct {
	*compensate.Saga
	Form url.Values
	// Standing says what the saga's state means.
	Standing string
	// Done is the steps in the order sent, and Undos what became of them, newest first.
	// Waiting is those of Undos that wait behind a stuck one.
	Done, Undos, Waiting []moment
	MayAct               bool
	// Doubtful says that an undo may already have run, and Unsettled that a step may have.
	Doubtful, Unsettled bool
	// MayOverwrite says that a stuck undo is one that is checked before it is sent.
	MayOverwrite bool
}

// moment is a point on a saga's timeline.
type moment struct {
	wire.Step
	Summary string
	At      time.Time
	Changes []wire.Change
}

var sagaCauses = map[call.Cause]string{
	call.ByAgent: "Its agent aborted it", call.ByReviewer: "A reviewer aborted it", call.StepEnded: "A step did not succeed", call.TimedOut: "It timed out",
}

// Why says what made the saga fail.
func (v sagaView) Why() string { return sagaCauses[v.Cause] }

func (c *Console) sagaPage(r request) (page, error) {
	s, err := c.Queries.WholeSaga(r.Context(), r.reviewer, r.id)
	if err != nil {
		return page{}, err
	}
	described, err := c.describeSaga(r, s)
	if err != nil {
		return page{}, err
	}
	calls, err := c.Queries.Calls(r.Context(), r.reviewer, console.CallFilter{Saga: s.ID}, console.Paging{Limit: len(s.Steps) + 1})
	if err != nil {
		return page{}, err
	}
	summaries := map[call.ID]string{}
	for _, rec := range calls.Items {
		summaries[rec.ID] = rec.Summary
	}
	changes := map[call.ID][]wire.Change{}
	for _, change := range described.Changes {
		changes[change.Call] = append(changes[change.Call], change)
	}
	v := sagaView{Saga: s.Saga, Form: r.form, Standing: described.Standing(), MayAct: r.reviewer.MayAct() == nil}
	for i, step := range s.Steps {
		m := moment{Step: described.Steps[i], Summary: cmp.Or(summaries[step.Call], step.Tool), At: step.At, Changes: changes[step.Call]}
		v.Done = append(v.Done, m)
		v.Doubtful = v.Doubtful || m.Undo.Stuck() && slices.ContainsFunc(m.Requests, func(r wire.UndoRequest) bool { return r.MayHaveRun })
		v.Unsettled = v.Unsettled || m.State == call.Unknown
		v.MayOverwrite = v.MayOverwrite || step.MayOverwrite()
		if !s.Failed() || m.Undo == compensate.NoUndo && m.State != call.Unknown {
			continue
		}
		m.At = time.Time{}
		for _, action := range step.Actions {
			if action.State == m.Undo && m.Undo != compensate.Ready && m.Undo != compensate.Undoing {
				m.At = action.At
			}
		}
		v.Undos = append(v.Undos, m)
	}
	slices.Reverse(v.Undos)
	v.Waiting = slices.DeleteFunc(slices.Clone(v.Undos), func(m moment) bool { return !slices.Contains(described.Waiting, m.Call) })
	return page{
		Template: "saga", Title: "Saga " + display.Visible(s.ID), Section: "/sagas", Data: v,
		Self: sagaLink(s.ID), Watch: url.Values{"saga": {s.ID}}.Encode(), Version: sagaVersion(s.Saga),
	}, nil
}

func (c *Console) getSaga(r request) (wire.AdminSaga, error) {
	s, err := c.Queries.WholeSaga(r.Context(), r.reviewer, r.id)
	if err != nil {
		return wire.AdminSaga{}, err
	}
	return c.describeSaga(r, s)
}

// listWholeSagas is for the API, whose list has each saga's steps.
func (c *Console) listWholeSagas(r request) (console.Page[compensate.Whole], error) {
	found, err := c.listSagas(r)
	listed := console.Page[compensate.Whole]{Next: found.Next}
	for _, s := range found.Items {
		switch whole, err := c.Queries.WholeSaga(r.Context(), r.reviewer, s.ID); {
		case errors.Is(err, refusal.NoSuchSaga): // it has just been deleted
		case err != nil:
			return listed, err
		case whole.State == s.State || r.query.Get("state") == "":
			listed.Items = append(listed.Items, whole)
		}
	}
	return listed, err
}

// describeSaga includes the changes that held its undos back.
func (c *Console) describeSaga(r request, s *compensate.Whole) (wire.AdminSaga, error) {
	described := wire.NewAdminSaga(s)
	changes, err := c.Queries.Changes(r.Context(), s)
	for _, change := range changes {
		described.Changes = append(described.Changes, wire.Change(change))
	}
	return described, err
}

// sagaDeciders are by their route.
func sagaDeciders(decisions *review.Decisions) map[string]decider[compensate.Whole] {
	return map[string]decider[compensate.Whole]{
		"/sagas/{id}/abort": withBody(func(r request, _ wire.NoFields) (*compensate.Whole, error) {
			return decisions.AbortSaga(r.Context(), r.reviewer, r.id)
		}),
		"/sagas/{id}/complete": withBody(func(r request, _ wire.NoFields) (*compensate.Whole, error) {
			return decisions.CompleteSaga(r.Context(), r.reviewer, r.id)
		}),
		"/sagas/{id}/retry": withBody(func(r request, d wire.SagaRetry) (*compensate.Whole, error) {
			return decisions.RetrySaga(r.Context(), r.reviewer, r.id, compensate.Leave(d))
		}),
		"/sagas/{id}/resolve": withBody(func(r request, d wire.SagaResolution) (*compensate.Whole, error) {
			return decisions.ResolveSaga(r.Context(), r.reviewer, r.id, d.Comment, d.Waiting)
		}),
	}
}
