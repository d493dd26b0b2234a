package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// sagaView is what templates/saga.html and templates/rewind.html show.
type sagaView struct {
	*compensate.Saga
	Form url.Values
	// Standing says what the saga's state means.
	Standing string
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

// moment is a step as a page shows it.
type moment struct {
	wire.Step
	Summary string
	// At is when the step last changed, and UndoAt when its undo ended, if it has.
	At, UndoAt time.Time
	Changes    []console.Change
	// MoreChanges counts those that are left out. AllChanges leads to them.
	MoreChanges int
	AllChanges  string

	step *compensate.Step
}

var sagaCauses = map[call.Cause]string{
	call.ByAgent: "Its agent aborted it", call.ByReviewer: "A reviewer aborted it", call.StepEnded: "A step did not succeed", call.TimedOut: "It timed out",
}

// LeftOutLink leads to the preview of all that was chosen with a rewind's calls.
func (v sagaView) LeftOutLink() string { return undoPath + "?" + v.Rewind.LeftOut.Filters }

// Why says what made the saga fail.
func (v sagaView) Why() string { return sagaCauses[v.Cause] }

const (
	// pacePerStep slows a long saga's live page, each drawing of which reads every step.
	pacePerStep = 500 * time.Microsecond
	// maxChanges bounds the changed values on a page. Each is shown three times, at up to 4,000 bytes.
	maxChanges = 60
)

func (c *Console) sagaPage(r request) (page, error) {
	s, err := c.Queries.WholeSaga(r.Context(), r.reviewer, r.id)
	if err != nil {
		return page{}, err
	}
	described := wire.NewAdminSaga(s)
	v := &sagaView{Saga: s.Saga, Form: r.form, Standing: described.Standing()}
	if err := s.MayDecide(r.reviewer); err != nil {
		v.NoDecision = err.Error()
	}
	moments := make([]*moment, len(s.Steps))
	for i, step := range s.Steps {
		moments[i] = newMoment(step, described.Steps[i])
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
	if err := c.fillSummaries(r, slices.Concat(shown, v.Waiting)); err != nil {
		return page{}, err
	}
	seen, err := c.fillChanges(r, shown)
	v.Unseen = seen < v.Overwritable
	return p, err
}

func newMoment(step *compensate.Step, described wire.Step) *moment {
	m := &moment{Step: described, At: step.At, step: step}
	for _, action := range step.Actions {
		if action.State == m.Undo && m.Undo != compensate.Ready && m.Undo != compensate.Undoing {
			m.UndoAt = action.At
		}
	}
	return m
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

func (c *Console) fillSummaries(r request, moments []*moment) error {
	ids := make([]call.ID, len(moments))
	for i, m := range moments {
		ids[i] = m.Call
	}
	summaries, err := c.Queries.Summaries(r.Context(), r.reviewer, ids)
	for _, m := range moments {
		m.Summary = cmp.Or(summaries[m.Call], m.Tool, string(m.Call))
	}
	return err
}

// fillChanges shares maxChanges between the steps, so that one cannot hide the others'.
// It counts those that may be overwritten, and whose changes are all shown.
func (c *Console) fillChanges(r request, moments []*moment) (seen int, err error) {
	changed := slices.DeleteFunc(slices.Clone(moments), func(m *moment) bool { return !console.MayHaveChanges(m.step) })
	room := maxChanges
	for i, m := range changed {
		share := min(room, max(1, room/(len(changed)-i)))
		if m.Changes, m.MoreChanges, err = c.Queries.StepChanges(r.Context(), m.step, share); err != nil {
			return 0, err
		}
		m.AllChanges, room = apiRoot+sagaLink(r.id), room-len(m.Changes)
	}
	for _, m := range moments {
		if m.step.MayOverwrite() && m.MoreChanges == 0 {
			seen++
		}
	}
	return seen, nil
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

// sagaAsSeen is when the saga had last changed as a form was drawn. It is zero in the API, which has no form.
func (r request) sagaAsSeen() time.Time {
	if ms, err := strconv.ParseInt(r.form.Get("seen"), 10, 64); err == nil {
		return time.UnixMilli(ms)
	}
	return time.Time{}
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
			return decisions.RetrySaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen(), compensate.Leave(d))
		}),
		"/sagas/{id}/resolve": withBody(func(r request, d wire.SagaResolution) (*compensate.Whole, error) {
			for _, id := range readCallList(r.form.Get("calls")) { // a page with too many to choose for each
				d.Waiting[id] = compensate.Choice(r.form.Get("waiting"))
			}
			return decisions.ResolveSaga(r.Context(), r.reviewer, r.id, r.sagaAsSeen(), d.Comment, d.Waiting)
		}),
	}
}
