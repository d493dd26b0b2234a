package console

import (
	"context"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/display"
)

// CallPage is a call as its page shows it.
type CallPage struct {
	*Inspection
	// These are the request's, with what the rules matched marked. Headers can change
	// what the call means, and Routine are the others.
	Query, Headers, Routine, Body Listing
	// Each is nil unless the call is one.
	Email      *Email
	Difference *Difference
	Hook       *HookContext
	MCP        MCPContext
	// Editable is set for a held call, and for an approved counter-offer that its agent has not sent.
	// Offered is set for a call that was rejected with a counter-offer.
	Editable Editable
	Offered  []OfferedChange
}

// CallPage lays out a call that a reviewer may see, or as much of it as fits a page.
func (q *Queries) CallPage(ctx context.Context, r approvals.Reviewer, id call.ID) (*CallPage, error) {
	found, err := q.Inspect(ctx, r, id, display.ForPage)
	if err != nil {
		return nil, err
	}
	p := &CallPage{Inspection: found}
	if found.Request == nil {
		return p, nil
	}
	p.Offered = found.offeredChanges()
	if rec := found.Call; rec.State == call.Held || rec.State == call.Approved && rec.Hold.Proposed {
		p.Editable = found.editable()
	}
	causes := newCauses(found.Call.Reasons, found.matched.Locate(&found.scope, call.ReasonCodes(found.Call.Reasons)))
	headers := func(telling bool) Listing {
		return causes.list(slices.DeleteFunc(slices.Clone(found.Request.Headers), func(line display.Line) bool {
			name := strings.TrimPrefix(line.Field, "header.")
			return telling != (found.Tool.Headers.Counts(name) && name != "Content-Length")
		}))
	}
	p.Query, p.Headers, p.Routine, p.Body = causes.list(found.Request.Query), headers(true), headers(false), causes.list(found.Request.Body)
	found.read, _ = found.matched.Before(&found.scope) // if it cannot be built today, the snapshot is shown by itself
	if p.Difference = found.difference(); found.Call.IsHook() {
		p.describeHook()
	} else if p.Difference == nil {
		p.Email = newEmail(&p.Query, &p.Body)
	}
	p.MCP, err = q.mcpContext(ctx, found)
	return p, err
}
