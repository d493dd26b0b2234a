package web

import (
	"net/http"
	"strings"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/rewind"
	"toolgate/internal/wire"
)

func (c *Console) postRewind(w http.ResponseWriter, r request) error {
	var asked wire.RewindRequest
	if err := readJSON(r.Request, &asked); err != nil {
		return err
	}
	if asked.DryRun {
		return asJSON(func(r request) (console.Preview, error) {
			return c.Queries.PreviewRewind(r.Context(), r.reviewer, asked.Calls, display.ForTerminal)
		}, describePreview)(w, r)
	}
	made, err := c.Decisions.Rewind(r.Context(), r.reviewer, rewind.Order{Calls: asked.Calls, Comment: asked.Comment, Manifest: asked.Manifest})
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, wire.NewAdminSaga(made))
	}
	return err
}

func describePreview(preview console.Preview) wire.RewindPreview {
	described := wire.RewindPreview{Manifest: preview.Manifest}
	for _, p := range preview.Plan {
		described.Items = append(described.Items, describePlannedUndo(p))
	}
	return described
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
	for name := range r.query {
		if strings.TrimSpace(r.query.Get(name)) == "" { // as from a script whose variable is not set
			return list, refusal.New(refusal.InvalidRequest, "The filter %s is empty. Give it a value, or leave it out.", name)
		}
	}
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
