package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

// sagaView is what templates/saga.html and templates/rewind.html show.
type sagaView struct {
	*compensate.Saga
	Form url.Values
	// Standing says what the saga's state means.
	Standing string
	// History is what people have done with it.
	History []wire.Act
	// Culprit is the step that failed it, if one did.
	Culprit *moment
	// Done is a saga's steps in the order sent, and Undos what became of them, newest first. A rewind has Progress instead.
	Done, Undos []*moment
	Progress    progress
	// Waiting has the undos that wait behind a stuck one. Where there are too many to
	// choose for each it is empty, and AllWaiting has their calls.
	Waiting    []*moment
	AllWaiting callList
	// NoDecision says why the reviewer may not act; it is empty if they may.
	NoDecision string
	// Doubtful says that an undo may already have run, and Unsettled that a step may have.
	Doubtful, Unsettled bool
	// Overwritable counts the stuck undos that are checked before they are sent.
	Overwritable int
	// Unseen says that the page leaves out some of the changes that hold those back.
	Unseen bool
}

var sagaCauses = map[call.Cause]string{
	call.ByAgent: "Its agent aborted it", call.ByReviewer: "A reviewer aborted it", call.StepEnded: "A step did not succeed", call.TimedOut: "It timed out",
}

// LeftOutLink leads to the preview of all that was chosen with a rewind's calls.
func (v sagaView) LeftOutLink() string { return undoPath + "?" + v.Rewind.LeftOut.Filters }

// Why says what made the saga fail.
func (v sagaView) Why() string { return sagaCauses[v.Cause] }

// pacePerStep slows a long saga's live page, each drawing of which reads every step.
const pacePerStep = 500 * time.Microsecond

func (c *Console) sagaPage(r request) (page, error) {
	s, err := c.Queries.WholeSaga(r.Context(), r.reviewer, r.id)
	if err != nil {
		return page{}, err
	}
	described := wire.NewAdminSaga(s)
	v := &sagaView{Saga: s.Saga, Form: r.form, Standing: described.Standing(), History: described.History}
	if err := s.MayDecide(r.reviewer); err != nil {
		v.NoDecision = err.Error()
	}
	moments := make([]*moment, len(s.Steps))
	for i, step := range s.Steps {
		if moments[i] = newMoment(step); step.Call == s.FailedBy {
			v.Culprit = moments[i]
		}
	}
	v.noteStuck(moments, described.Waiting)

	p := page{
		Template: "saga", Title: "Saga " + display.Visible(s.ID), Section: "/sagas", Data: v, Self: sagaLink(s.ID),
		Watch: url.Values{"saga": {s.ID}}.Encode(), Version: sagaVersion(s.Saga), Pace: time.Duration(len(s.Steps)) * pacePerStep,
	}
	var shown []*moment
	if s.Rewind == nil {
		shown = v.layOutTimeline(moments)
	} else {
		p.Template, p.Title = "rewind", "Rewind"
		if r.Method == http.MethodGet {
			p.Self = r.URL.RequestURI()
		}
		v.Progress, shown = newProgress(s.Saga, moments, r.query)
	}
	var undoing []*moment
	if s.Failed() {
		undoing = shown
	}
	if err := cmp.Or(c.fillCalls(r, slices.Concat(shown, v.Waiting)), c.fillExchanges(r, undoing)); err != nil {
		return page{}, err
	}
	seen, err := c.fillChanges(r, shown)
	v.Unseen = seen < v.Overwritable
	return p, err
}

// noteStuck fills in what the forms of a stuck saga need to know.
func (v *sagaView) noteStuck(moments []*moment, waiting []call.ID) {
	if len(waiting) > pileSize {
		v.AllWaiting, waiting = waiting, nil
	}
	for _, m := range slices.Backward(moments) {
		v.Doubtful = v.Doubtful || m.Undo.Stuck() && slices.ContainsFunc(m.Requests, func(r wire.UndoRequest) bool { return r.MayHaveRun })
		v.Unsettled = v.Unsettled || m.State == call.Unknown
		if m.step.MayOverwrite() {
			v.Overwritable++
		}
		if slices.Contains(waiting, m.Call) {
			v.Waiting = append(v.Waiting, m)
		}
	}
}

// layOutTimeline returns the steps that it shows, newest first.
func (v *sagaView) layOutTimeline(moments []*moment) (shown []*moment) {
	v.Done = moments
	for _, m := range slices.Backward(moments) {
		if shown = append(shown, m); v.Failed() && (m.Undo != compensate.NoUndo || m.State == call.Unknown) {
			v.Undos = append(v.Undos, m)
		}
	}
	return shown
}
