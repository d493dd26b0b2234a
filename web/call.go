package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// callView is what templates/call.html shows.
type callView struct {
	*console.Inspection
	// Standing says whether the call has run.
	Standing string
	// Lacking is what a held call would still need after the reviewer's approval.
	Lacking approvals.Needs
	// Form holds what was typed into a form that was refused.
	Form      url.Values
	Identical []*call.Call
	// Steps are the saga's other calls, oldest first.
	Steps []*console.ListedCall
	// Undone says what became of a call that ran, once its saga has failed or a person has had it rewound.
	Undone string
	Undo   compensate.UndoState
	// Rewind is nil unless the call is in one that the reviewer may see.
	Rewind *compensate.Saga
	// UndoLink leads to the preview of its undo. Where a write that ran has none, NoUndo may say why.
	UndoLink, NoUndo string
	// Paused says that the call has not left, and that a pause keeps it from doing so.
	Paused bool
	// NoApproval and NoDecision say why the reviewer may not; they are empty if they may.
	NoApproval, NoDecision string
	// MayRun says that the call is approved, and the reviewer may have it sent.
	MayRun bool
	// Causes are the fields that the reasons name.
	Causes []string
	MCP    console.MCPContext
}

// earlierSteps is how many of a saga's other calls a call's page lists.
const earlierSteps = 20

func (c *Console) callPage(r request) (page, error) {
	found, err := c.Queries.Inspect(r.Context(), r.reviewer, r.callID())
	if err != nil {
		return page{}, err
	}
	rec := found.Call
	v := callView{Inspection: found, Form: r.form, Standing: c.describeCall(rec).StatusText()}
	if rec.State == call.Held {
		v.Lacking = rec.Hold.StillNeeded(c.config(), rec.Caller).After(r.reviewer)
	}
	if v.MCP, err = c.Queries.MCPContext(r.Context(), found); err != nil {
		return page{}, err
	}
	if !rec.State.Final() {
		if v.Identical, err = c.Queries.Identical(r.Context(), r.reviewer, rec); err != nil {
			return page{}, err
		}
	}
	if rec.Saga != "" {
		steps, err := c.Queries.Calls(r.Context(), r.reviewer, console.CallFilter{Saga: rec.Saga}, console.Paging{Limit: earlierSteps})
		if err != nil {
			return page{}, err
		}
		v.Steps = slices.DeleteFunc(steps.Items, func(step *console.ListedCall) bool { return step.ID == rec.ID })
		slices.Reverse(v.Steps)
	}
	saga := found.Saga
	if v.Undo, v.Undone = saga.UndoOf(rec.ID), wire.DescribeUndo(saga, rec.ID); rec.Rewind != "" && saga.SeenBy(r.reviewer) {
		v.Rewind = saga
	}
	if rec.State == call.Succeeded && rec.Effect != config.Read && rec.Rewind == "" && v.Undone == "" && r.reviewer.MayAct() == nil {
		v.UndoLink, v.NoUndo = c.offerUndo(r, rec.ID)
	}
	pauses := stopping(c.pauses(r), rec)
	v.Paused = len(pauses) > 0
	if err := r.reviewer.MayDecide(rec.Caller, rec.Hold); err != nil {
		v.NoDecision = err.Error()
	} else if err := r.reviewer.MayApprove(c.config(), rec.Caller, rec.Hold); err != nil {
		v.NoApproval = err.Error()
	} else if rec.State == call.Approved {
		v.MayRun = true
	} else if rec.Hold.ApprovedBy(r.reviewer) {
		v.NoApproval = "You have approved it."
	}
	for _, e := range evidence(rec) {
		v.Causes = append(v.Causes, strings.ToLower(e.Field))
	}
	return page{
		Template: "call", Title: display.Clip(rec.Summary, briefRoom), Data: v,
		Self: "/calls/" + string(rec.ID), Watch: url.Values{"call": {string(rec.ID)}}.Encode(), Version: callVersion(rec, saga) + pausesVersion(pauses),
	}, nil
}

// offerUndo returns the link to the preview of a call's undo, or else why that would send nothing.
func (c *Console) offerUndo(r request, id call.ID) (link, whyNot string) {
	preview, err := c.Queries.PreviewRewind(r.Context(), r.reviewer, []call.ID{id})
	if err != nil { // the page is of use without it
		return "", forPeople(wire.NewProblem(refusal.From(err, c.Log), nil))
	}
	if whyNot = whyNotUndone(preview.Plan[0]); whyNot != "" {
		return "", whyNot
	}
	return linkTo(undoPath, nil, "call", string(id)), ""
}

// Approving says what the reviewer's approval would do.
func (v callView) Approving() string {
	rec := v.Call
	switch {
	case len(v.Lacking) > 0 && len(rec.Hold.Also) > 0:
		return fmt.Sprintf("Approving does not run it yet: it then still needs %s.", display.Visible(v.Lacking.String()))
	case len(v.Lacking) > 0:
		return fmt.Sprintf("Approving does not run it yet: it then needs %s more.", count(v.Lacking[0].Quorum, "approval"))
	case v.Paused && rec.Hold.Run == config.OnApproval:
		return fmt.Sprintf("Approving sends exactly this call to %s, once, when the pause is lifted, unless the hold has expired by then.", rec.Upstream)
	case v.Paused:
		return fmt.Sprintf("Approving lets exactly this call go to %s, once, if the agent asks again after the pause is lifted and before the hold expires.", rec.Upstream)
	case rec.Hold.Run == config.OnApproval:
		return fmt.Sprintf("Approving sends exactly this call to %s, once, right away.", rec.Upstream)
	}
	return fmt.Sprintf("Approving lets exactly this call go to %s, once: right away if the agent is still waiting, or else when it asks again.", rec.Upstream)
}

// Redirected is the status of an answer that was a redirect, and otherwise 0.
func (v callView) Redirected() int {
	if v.Call.Status/100 == 3 && v.Call.Dispute == "" {
		return v.Call.Status
	}
	return 0
}

// AfterItRan says what retries get once an unknown call is settled as having run.
func (v callView) AfterItRan() string {
	window := call.DefaultDedupe
	if v.Tool != nil && v.Tool.Handling.Idempotency.Dedupe != nil {
		window = *v.Tool.Handling.Idempotency.Dedupe
	}
	if window == 0 {
		return "The next retry gets the response below. After that, only one under the same key does, since the tool has dedupe: 0s."
	}
	return "The next retry gets the response below, and for " + span(window) + " after that none runs again by itself."
}

// Undoing says whether the gateway could take the call back. It is empty for a read.
func (v callView) Undoing() notice {
	switch {
	case v.Call.Effect == config.Read:
		return notice{}
	case v.Tool == nil || v.Tool.Config == nil || v.Tool.Config.Undo == nil:
		return notice{Text: "The gateway cannot undo this call.", Bad: true}
	case len(v.Tool.Config.Undo.Actions) == 0 && v.Call.Effect != config.Irreversible:
		return notice{Text: "This call leaves nothing that needs undoing."}
	case len(v.Tool.Config.Undo.Actions) == 0:
		return notice{Text: "This call cannot be undone.", Bad: true}
	case v.Before == nil && v.Tool.UndoReadsBefore():
		return notice{Text: "The gateway cannot undo this call, since it has no snapshot to restore.", Bad: true}
	case !slices.ContainsFunc(v.Tool.Config.Undo.Actions, func(a config.UndoAction) bool { return a.If == nil }):
		return notice{Text: "Whether the gateway can undo this call depends on a condition.", Bad: true}
	case v.Call.Saga == "":
		return notice{Text: "Once it has run, a reviewer can have the gateway undo this call."}
	}
	return notice{Text: "The gateway undoes this call if its saga fails."}
}

// Headers returns those that can change what the call means, or else the routine ones.
func (v callView) Headers(telling bool) []codeLine {
	return v.Lines(slices.DeleteFunc(slices.Clone(v.Request.Headers), func(line display.Line) bool {
		name := strings.TrimPrefix(line.Field, "header.")
		return telling != (v.Tool.Headers.Counts(name) && name != "Content-Length")
	}))
}

// HeadCut reports whether the page leaves out any of the request besides its body.
func (v callView) HeadCut() bool { return v.Request.HeadCut || v.MCP.RootsCut }

// Download leads to the whole of a part of the call.
func (v callView) Download(part console.Part) string { return downloadLink(v.Call.ID, part) }

// linkedMessage is a message with the address of its whole body.
type linkedMessage struct {
	*console.Message
	Download string
}

// Linked adds that address to one of the call's messages.
func (v callView) Linked(m *console.Message) linkedMessage {
	return linkedMessage{m, v.Download(m.Part)}
}

// codeLine is a line of a request or an answer.
type codeLine struct {
	Text string
	// Cause marks a value that a reason names, and First the topmost such line.
	Cause, First, Masked bool
}

// Lines lays out part of the request, with the causes marked.
func (v callView) Lines(lines []display.Line) []codeLine {
	out, seen := plainLines(lines), false
	for i, line := range lines {
		field := strings.ToLower(line.Field)
		_, path, _ := strings.Cut(field, ".")
		out[i].Cause = slices.ContainsFunc(v.Causes, func(cause string) bool {
			return strings.Contains(cause, ".") && (field == cause || strings.HasPrefix(field, cause+".") || cause == "param."+path)
		})
		out[i].First, seen = out[i].Cause && !seen, seen || out[i].Cause
	}
	return out
}

func plainLines(lines []display.Line) []codeLine {
	out := make([]codeLine, len(lines))
	for i, line := range lines {
		out[i] = codeLine{Text: strings.Repeat("  ", line.Indent) + line.Text, Masked: line.Masked}
	}
	return out
}
