package web

import (
	"cmp"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/wire"
)

const (
	// maxChanges bounds the changed values on a page. Each is shown three times, at up to 4,000 bytes.
	maxChanges = 60
	// maxExchanges bounds the steps whose undos a page shows as they were sent. Each call's own page has its own.
	maxExchanges = 25
)

// moment is a step as a page shows it.
type moment struct {
	wire.Step
	Summary string
	Values  []console.Value
	// Status is the upstream's for the step itself.
	Status int
	// At is when the step last changed, and UndoAt when its undo ended, if it has.
	At, UndoAt time.Time
	// Tries has one for each of Requests.
	Tries   []undoTry
	Changes []console.Change
	// MoreChanges counts those that are left out. AllChanges leads to them.
	MoreChanges int
	AllChanges  string
	ResolvedBy  string

	step *compensate.Step
}

// undoTry is one request of an undo, and how its latest try went.
type undoTry struct {
	wire.UndoRequest
	// Exchange is nil if the page has no room for it, or it is no longer kept.
	Exchange *console.Exchange
	// Why says what kept it from succeeding, where its answer does not.
	Why string
}

func newMoment(step *compensate.Step) *moment {
	m := &moment{Step: wire.NewStep(step), At: step.At, ResolvedBy: step.ResolvedBy, step: step}
	for i, action := range step.Actions {
		if action.State == m.Undo && m.Undo != compensate.Ready && m.Undo != compensate.Undoing {
			m.UndoAt = action.At
		}
		m.Tries = append(m.Tries, undoTry{UndoRequest: m.Requests[i]})
	}
	return m
}

func (c *Console) fillCalls(r request, moments []*moment) error {
	ids := make([]call.ID, len(moments))
	for i, m := range moments {
		ids[i] = m.Call
	}
	found, err := c.Queries.CallsByID(r.Context(), r.reviewer, ids)
	if err != nil {
		return err
	}
	var calls []*call.Call
	for _, m := range moments {
		rec := cmp.Or(found[m.Call], &call.Call{Purged: true})
		m.Summary, m.Status, calls = cmp.Or(rec.Summary, m.Tool, string(m.Call)), rec.Status, append(calls, rec)
	}
	values, err := c.Queries.Telling(r.Context(), calls)
	for _, m := range moments {
		m.Values = values[m.Call]
	}
	return err
}

// fillExchanges gives the room that there is to the stuck undos first.
func (c *Console) fillExchanges(r request, moments []*moment) error {
	var stuck, others []*moment
	for _, m := range moments {
		if m.Undo.Stuck() && len(m.Tries) > 0 {
			stuck = append(stuck, m)
		} else if len(m.Tries) > 0 {
			others = append(others, m)
		}
	}
	all := slices.Concat(stuck, others)
	for _, m := range all[:min(len(all), maxExchanges)] {
		exchanges, err := c.Queries.Exchanges(r.Context(), r.reviewer, m.step)
		if err != nil {
			return err
		}
		for i := range exchanges {
			m.Tries[i].Exchange = &exchanges[i]
			if action := m.step.Actions[i]; action.State != compensate.Undone && action.State != compensate.Undoing && !action.Refused && action.Attempts > 0 {
				m.Tries[i].Why = c.describeDoubt(exchanges[i].Request.Upstream, action.Cause, 0)
			}
		}
	}
	return nil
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
