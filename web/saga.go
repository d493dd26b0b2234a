package web

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// sagaView is what templates/saga.html shows.
type sagaView struct {
	*compensate.Saga
	Form url.Values
	// Done is the steps in the order sent, and Undos what became of them, newest first.
	Done, Undos []moment
	MayAct      bool
	// Doubtful says that an undo may already have run, and Unsettled that a step may have.
	Doubtful, Unsettled bool
}

// moment is a point on a saga's timeline.
type moment struct {
	Call    call.ID
	Summary string
	State   call.State
	Undo    compensate.UndoState
	Words   string
	At      time.Time
	// Attempts and Status are those of an undo's latest request.
	Attempts, Status int
}

var sagaCauses = map[call.Cause]string{
	call.ByAgent: "Its agent aborted it", call.ByReviewer: "A reviewer aborted it", call.StepEnded: "A step did not succeed", call.TimedOut: "It timed out",
}

// Why says what made the saga fail.
func (v sagaView) Why() string { return sagaCauses[v.Cause] }

func (c *Console) sagaPage(r request) (page, error) {
	s, err := c.Queries.Saga(r.Context(), r.reviewer, r.id)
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
	v := sagaView{Saga: s, Form: r.form, MayAct: r.reviewer.MayAct() == nil}
	for _, step := range s.Steps {
		described := wire.NewStep(&step)
		m := moment{Call: step.Call, Summary: cmp.Or(summaries[step.Call], step.Tool), State: step.State, Undo: described.Undo, At: step.At}
		v.Done = append(v.Done, m)
		v.Doubtful, v.Unsettled = v.Doubtful || m.Undo == compensate.InDoubt, v.Unsettled || m.State == call.Unknown
		if !s.Failed() || m.Undo == compensate.NoUndo && m.State != call.Unknown {
			continue
		}
		m.Words, m.At = described.Describe(), time.Time{}
		for _, action := range step.Actions {
			if action.Attempts > 0 {
				m.Attempts, m.Status = action.Attempts, action.Status
			}
			if action.State == m.Undo && m.Undo != compensate.Ready && m.Undo != compensate.Undoing {
				m.At = action.At
			}
		}
		v.Undos = append(v.Undos, m)
	}
	slices.Reverse(v.Undos)
	return page{
		Template: "saga", Title: "Saga " + display.Visible(s.ID), Section: "/sagas", Data: v,
		Self: sagaLink(s.ID), Watch: url.Values{"saga": {s.ID}}.Encode(), Version: sagaVersion(s),
	}, nil
}

// sagaDeciders are by their route.
func sagaDeciders(decisions *review.Decisions) map[string]decider[compensate.Saga] {
	return map[string]decider[compensate.Saga]{
		"/sagas/{id}/abort": withBody(func(r request, _ wire.NoFields) (*compensate.Saga, error) {
			return decisions.AbortSaga(r.Context(), r.reviewer, r.id)
		}),
		"/sagas/{id}/complete": withBody(func(r request, _ wire.NoFields) (*compensate.Saga, error) {
			return decisions.CompleteSaga(r.Context(), r.reviewer, r.id)
		}),
		"/sagas/{id}/retry": withBody(func(r request, d wire.SagaRetry) (*compensate.Saga, error) {
			return decisions.RetrySaga(r.Context(), r.reviewer, r.id, d.ResendUnknown)
		}),
		"/sagas/{id}/resolve": withBody(func(r request, d wire.SagaResolution) (*compensate.Saga, error) {
			return decisions.ResolveSaga(r.Context(), r.reviewer, r.id, d.Comment)
		}),
	}
}
