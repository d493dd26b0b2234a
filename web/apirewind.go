package web

import (
	"net/http"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

func (c *Console) postRewind(w http.ResponseWriter, r request) error {
	var asked wire.RewindRequest
	if err := readJSON(r.Request, &asked); err != nil {
		return err
	}
	if asked.DryRun {
		return asJSON(func(r request) (wire.List[wire.PlannedUndo], error) { return c.describePlan(r, asked.Calls) }, itself)(w, r)
	}
	rewind, err := c.Decisions.Rewind(r.Context(), r.reviewer, asked.Calls, asked.Comment)
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, wire.NewAdminSaga(rewind))
	}
	return err
}

func (c *Console) describePlan(r request, ids []call.ID) (list wire.List[wire.PlannedUndo], _ error) {
	plan, err := c.Queries.PreviewRewind(r.Context(), r.reviewer, ids)
	if err != nil {
		return list, err
	}
	var refused []*call.Call
	for _, p := range plan {
		if p.Refusal != nil && p.Call != nil {
			refused = append(refused, p.Call)
		}
	}
	earlier, err := c.Queries.UndosOf(r.Context(), refused)
	for _, p := range plan {
		described := describePlannedUndo(p)
		if p.Refusal != nil {
			described.Undo = earlier[p.ID]
		}
		list.Items = append(list.Items, described)
	}
	return list, err
}

func describePlannedUndo(p console.PlannedUndo) wire.PlannedUndo {
	out := wire.PlannedUndo{ID: p.ID, Undo: p.Undo, Reason: wire.WhyLeft(p.Undo, p.Problem), Checked: p.Checked, Unchecked: p.Unchecked, Waits: p.Waits}
	if rec := p.Call; rec != nil {
		out.Agent, out.Tool, out.Summary = rec.Caller.Name(), rec.Tool, rec.Summary
	}
	if p.Refusal != nil {
		out.Error, out.Reason = new(wire.NewError(p.Refusal)), p.Refusal.Detail
	}
	for _, planned := range p.Requests {
		out.Requests = append(out.Requests, wire.PlannedRequest{
			Upstream: planned.Upstream, Message: *wire.NewMessage(planned.Line, planned.Layout), Withheld: planned.Withheld,
		})
	}
	return out
}

var errNoFilter = refusal.New(refusal.InvalidRequest, "Say which calls, with a filter such as agent or since.")

// getRewindCandidates has only one page, since a selection that is too large for a rewind is refused.
func (c *Console) getRewindCandidates(r request) (list wire.List[call.ID], _ error) {
	filter, err := console.ParseCallFilter(r.query, time.Now())
	if err != nil {
		return list, err
	}
	if filter == (console.CallFilter{}) {
		return list, errNoFilter
	}
	list.Items, err = c.Queries.WritesToUndo(r.Context(), r.reviewer, filter)
	return list, err
}
