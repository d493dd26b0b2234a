package web

import (
	"strconv"
	"time"

	"toolgate/compensate"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// sagaDecision is something that a reviewer can do with a saga.
type sagaDecision struct {
	route  string
	decide decider[compensate.Whole]
	// report says on a page what it has done, given the saga before and after.
	report func(was *compensate.Saga, now *compensate.Whole) notice
}

func sagaDecisions(decisions *review.Decisions) []sagaDecision {
	return []sagaDecision{
		{"/sagas/{id}/abort", withBody(func(r request, _ wire.NoFields) (*compensate.Whole, error) {
			return decisions.AbortSaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen())
		}), reportAbort},
		{"/sagas/{id}/complete", withBody(func(r request, _ wire.NoFields) (*compensate.Whole, error) {
			return decisions.CompleteSaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen())
		}), reportCompletion},
		{"/sagas/{id}/retry", withBody(func(r request, d wire.SagaRetry) (*compensate.Whole, error) {
			return decisions.RetrySaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen(), compensate.Leave(d))
		}), reportRetry},
		{"/sagas/{id}/resolve", withBody(func(r request, d wire.SagaResolution) (*compensate.Whole, error) {
			for _, id := range readCallList(r.form.Get("calls")) { // a page with too many to choose for each
				d.Waiting[id] = compensate.Choice(r.form.Get("waiting"))
			}
			return decisions.ResolveSaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen(), d.Comment, d.Waiting)
		}), reportDealtWith},
	}
}

// sagaAsSeen is when the saga had last changed as a form was drawn. It is zero in the API, which has no form.
func (r request) sagaAsSeen() time.Time {
	if ms, err := strconv.ParseInt(r.form.Get("seen"), 10, 64); err == nil {
		return time.UnixMilli(ms)
	}
	return time.Time{}
}

func (c *Console) sagaForm(d sagaDecision) func(request) (outcome, error) {
	return func(r request) (outcome, error) {
		was, err := c.Queries.Saga(r.Context(), r.reviewer, r.id)
		if err != nil {
			return outcome{}, err
		}
		now, err := d.decide(r)
		if err != nil {
			return outcome{}, err
		}
		return outcome{sagaLink(r.id), []notice{d.report(was, now)}}, nil
	}
}

func reportAbort(was *compensate.Saga, _ *compensate.Whole) notice {
	if was.Failed() {
		return notice{Tone: warn, Title: "This saga had already failed.", Text: "This changed nothing."}
	}
	return notice{Tone: good, Title: "You aborted this saga.", Text: "The timeline says what becomes of each step."}
}

func reportCompletion(was *compensate.Saga, _ *compensate.Whole) notice {
	if was.State == compensate.Completed {
		return notice{Tone: warn, Title: "This saga was already complete.", Text: "This changed nothing."}
	}
	return notice{Tone: good, Title: "You completed this saga.", Text: "Its steps stand."}
}

func lastAct(s *compensate.Whole) compensate.Act { return s.History()[len(s.History())-1] }

// reportRetry also says why the undos that are still stuck were not tried.
func reportRetry(_ *compensate.Saga, now *compensate.Whole) notice {
	var doubtful, unbuilt int
	for _, step := range now.Steps {
		switch {
		case !step.Undo().Stuck():
		case step.Planned():
			doubtful++
		default:
			unbuilt++
		}
	}
	n := notice{Tone: warn, Title: "Nothing was sent."}
	if retried := lastAct(now).Steps; retried > 0 {
		n = notice{Tone: good, Title: "You retried the undo of " + count(retried, "step") + "."}
	}
	if doubtful > 0 {
		n.Tone, n.Text = warn, "Not sent again, since the undo may already have run: "+count(doubtful, "step")+". Check, and tick the box if it has not. "
	}
	if unbuilt > 0 {
		n.Tone, n.Text = warn, n.Text+"Still with no undo that the config can build: "+count(unbuilt, "step")+"."
	}
	return n
}

func reportDealtWith(_ *compensate.Saga, now *compensate.Whole) notice {
	n := notice{Tone: good, Title: "You marked " + count(lastAct(now).Steps, "step") + " as dealt with.", Text: "The gateway sends nothing more for what you marked."}
	sending := 0
	for _, step := range now.Steps {
		if step.Undo() == compensate.Ready {
			sending++
		}
	}
	if sending > 0 {
		n.Text += " It goes on to undo " + count(sending, "other step") + "."
	}
	return n
}
