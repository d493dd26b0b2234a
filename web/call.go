package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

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
	*console.CallPage
	// Standing says whether the call has run, and Doubt why that is unknown, if it is.
	Standing, Doubt string
	// Lacking is what a held call would still need after the reviewer's approval.
	Lacking approvals.Needs
	// Form holds what was typed into a form that did nothing.
	Form      url.Values
	Identical []*call.Call
	// Steps are the saga's other calls, oldest first.
	Steps []callRow
	// Undone says what became of a call that ran, once its saga has failed or a person has had it rewound.
	// Moment then has the requests of its undo.
	Undone string
	Undo   compensate.UndoState
	Moment *moment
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

	// Offer is the grant that the reviewer may give. NoGrant says why there is none, where the config allows grants.
	Offer   *grantOffer
	NoGrant string
	// Grant is the one that admitted the call or was given with it, if that is still kept.
	Grant *console.GrantInUse
	// Inputs are the values that the reviewer may change for a counter-offer.
	Inputs []valueInput
	// Earlier are the latest calls before it in its session, newest first. MoreEarlier says that there are others.
	Earlier     []callRow
	MoreEarlier bool
}

// earlierSteps is how many of a saga's other calls a call's page lists.
const earlierSteps = 20

// earlierInSession is how many of its session's it lists.
const earlierInSession = 5

func callLink(id call.ID) string { return "/calls/" + url.PathEscape(string(id)) }

func (c *Console) callPage(r request) (page, error) {
	found, err := c.Queries.CallPage(r.Context(), r.reviewer, r.callID())
	if err != nil {
		return page{}, err
	}
	rec, pauses := found.Call, c.pauses(r)
	v := &callView{CallPage: found, Form: r.form, Standing: c.describeCall(rec).StatusText(), Paused: len(stopping(pauses, rec)) > 0}
	if rec.State == call.Unknown && rec.Dispute == "" {
		v.Doubt = c.describeDoubt(rec.Upstream, rec.Cause, rec.Status)
	}
	v.noteRights(c.config(), r.reviewer)
	if !rec.State.Final() {
		if v.Identical, err = c.Queries.Identical(r.Context(), r.reviewer, rec); err != nil {
			return page{}, err
		}
	}
	if err := cmp.Or(c.fillSteps(r, v), c.fillUndo(r, v), c.fillEarlier(r, v)); err != nil {
		return page{}, err
	}
	if v.Grant, err = c.Queries.Grant(r.Context(), r.reviewer, rec.GrantID()); err != nil {
		return page{}, err
	}
	if c.fillGrantOffer(r, v); v.NoDecision == "" {
		v.Inputs = valueInputs(found.Editable, r.form)
	}
	return page{
		Template: "call", Title: display.Clip(display.Flatten(rec.Summary), briefRoom), Data: v,
		Self: callLink(rec.ID), Watch: url.Values{"call": {string(rec.ID)}}.Encode(), Version: callVersion(rec, found.Saga, v.Grant, pauses),
		hasEdits: v.HasEdits(),
	}, nil
}

// Asking reports whether the page has the form by which the reviewer decides on a hold.
func (v *callView) Asking() bool { return v.Call.State == call.Held && v.NoDecision == "" }

// OfferCameToNothing reports whether a vote offered a grant, and the hold has ended without one.
func (v *callView) OfferCameToNothing() bool {
	hold := v.Call.Hold
	return hold != nil && v.Call.State != call.Held && hold.Granted == "" && slices.ContainsFunc(hold.Approvals, func(vote approvals.Vote) bool { return vote.Offer != nil })
}

// HasEdits reports whether the page comes back with values that the reviewer has changed.
func (v *callView) HasEdits() bool {
	return slices.ContainsFunc(v.Inputs, func(in valueInput) bool { return in.Changed })
}

func (c *Console) fillEarlier(r request, v *callView) error {
	earlier, err := c.Queries.EarlierInSession(r.Context(), r.reviewer, v.Call, earlierInSession+1)
	if len(earlier) == 0 || err != nil {
		return err
	}
	v.MoreEarlier, earlier = len(earlier) > earlierInSession, earlier[:min(len(earlier), earlierInSession)]
	listed, err := c.Queries.Listed(r.Context(), earlier)
	if err == nil {
		v.Earlier, err = c.callRows(r, listed)
	}
	return err
}

func (v *callView) noteRights(cfg *config.Config, r approvals.Reviewer) {
	rec := v.Call
	if rec.State == call.Held {
		v.Lacking = rec.Hold.NeededAfter(cfg, rec.Caller, r)
	}
	if err := r.MayDecide(rec.Caller, rec.Hold); err != nil {
		v.NoDecision = err.Error()
	} else if err := r.MayApprove(cfg, rec.Caller, rec.Hold); err != nil {
		v.NoApproval = err.Error()
	} else if rec.State == call.Approved {
		v.MayRun = rec.Hold.RunAt.IsZero() && !v.Paused && !rec.Hold.Proposed && !rec.IsHook()
	} else if rec.Hold.ApprovedBy(r) {
		v.NoApproval = "You have approved it."
	}
}

func (c *Console) fillSteps(r request, v *callView) error {
	if v.Call.Saga == "" {
		return nil
	}
	steps, err := c.Queries.Calls(r.Context(), r.reviewer, console.CallFilter{Saga: v.Call.Saga}, console.Paging{Limit: earlierSteps})
	if err != nil {
		return err
	}
	slices.Reverse(steps.Items)
	v.Steps, err = c.callRows(r, slices.DeleteFunc(steps.Items, func(step *console.ListedCall) bool { return step.ID == v.Call.ID }))
	return err
}

func (c *Console) fillUndo(r request, v *callView) error {
	rec, saga := v.Call, v.Saga
	if v.Undo, v.Undone = saga.UndoOf(rec.ID), wire.DescribeUndo(saga, rec.ID); rec.Rewind != "" && saga.SeenBy(r.reviewer) {
		v.Rewind = saga
	}
	if v.Undone != "" {
		v.Moment = newMoment(saga.Step(rec.ID))
		return c.fillExchanges(r, []*moment{v.Moment})
	}
	if rec.State == call.Succeeded && rec.Effect != config.Read && rec.Rewind == "" && r.reviewer.MayAct() == nil {
		v.UndoLink, v.NoUndo = c.offerUndo(r, rec.ID)
	}
	return nil
}

// offerUndo returns the link to the preview of a call's undo, or else why that would send nothing.
func (c *Console) offerUndo(r request, id call.ID) (link, whyNot string) {
	preview, err := c.Queries.PreviewRewind(r.Context(), r.reviewer, []call.ID{id}, display.ForPage)
	if err != nil { // the page is of use without it
		return "", forPeople(refusal.From(err, c.Log))
	}
	if whyNot = whyNotUndone(preview.Plan[0]); whyNot != "" {
		return "", whyNot
	}
	return linkTo(undoPath, nil, "call", string(id)), ""
}

// describeDoubt says why a send has no answer to trust, or no answer at all. It is empty if nothing is known.
func (c *Console) describeDoubt(upstream string, cause call.Cause, status int) string {
	switch up := c.config().Upstreams[upstream]; {
	case cause == call.TimedOut && up != nil:
		return fmt.Sprintf("It timed out: %s gave no answer within %s.", upstream, display.Duration(up.Timeout))
	case cause == call.TimedOut:
		return "It timed out."
	case cause == call.NoAnswer:
		return "The connection broke after the request had left, and before any answer came."
	case cause == call.BrokenAnswer:
		return "The answer broke off part of the way."
	case cause == call.OwnerLost:
		return "The gateway stopped while it was sending the request, or waiting for the answer."
	case cause == call.Unreachable:
		return "The upstream could not be reached."
	case cause == call.NoToken:
		return "The gateway could get no token for the upstream. Its log says why."
	case status != 0:
		return fmt.Sprintf("The upstream answered %s, which shows neither that it ran nor that it did not.", statusText(status))
	}
	return ""
}

// Probed says what the latest probe found.
func (v *callView) Probed() string { return describeProbe(v.Call.LastProbe) }

// keepsPlaceFor is how long after a call's end its page keeps the place where Approve and Reject were.
const keepsPlaceFor = time.Minute

// HasButtonsPlace reports whether the page has, or may just have had, Approve and Reject. Nothing else
// that can be pressed is ever drawn in that place, so a late or second click can do no harm.
func (v *callView) HasButtonsPlace() bool {
	rec := v.Call
	return rec.Hold != nil && rec.State != call.Unknown && (!rec.State.Final() || time.Since(rec.EndedAt) < keepsPlaceFor)
}

// Approving says what the reviewer's approval would do.
func (v *callView) Approving() string {
	rec := v.Call
	switch {
	case len(v.Lacking) > 0 && len(rec.Hold.Also) > 0:
		return fmt.Sprintf("Approving does not run it yet: it then still needs %s.", v.Lacking)
	case len(v.Lacking) > 0:
		return fmt.Sprintf("Approving does not run it yet: it then needs %s more.", count(v.Lacking[0].Quorum, "approval"))
	case rec.IsHook() && !v.Paused && !rec.Hold.Proposed:
		return "Approving lets the agent’s host run exactly this, once: right away if it is still waiting, or else when the agent calls the tool again."
	case rec.Hold.Proposed:
		return fmt.Sprintf("Approving sends nothing. It lets exactly this call go to %s, once, if the agent sends it before the hold expires.", rec.Upstream)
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
func (v *callView) Redirected() int {
	if v.Call.Status/100 == 3 && v.Call.Dispute == "" {
		return v.Call.Status
	}
	return 0
}

// AfterItRan says what retries get once an unknown call is settled as having run.
func (v *callView) AfterItRan() string {
	window := call.DefaultDedupe
	if v.Tool != nil && v.Tool.Handling.Idempotency.Dedupe != nil {
		window = *v.Tool.Handling.Idempotency.Dedupe
	}
	if window == 0 {
		return "The next retry gets the response below. After that, only one under the same key does, since the tool has dedupe: 0s."
	}
	return "The next retry gets the response below, and for " + span(window) + " after that none runs again by itself."
}

// Undoing says whether the gateway could take the call back. It is nil for a read.
func (v *callView) Undoing() *notice {
	switch {
	case v.Call.Effect == config.Read:
		return nil
	case v.Tool == nil || v.Tool.Config == nil || v.Tool.Config.Undo == nil:
		return &notice{Tone: warn, Text: "The gateway cannot undo this call."}
	case len(v.Tool.Config.Undo.Actions) == 0 && v.Call.Effect != config.Irreversible:
		return &notice{Tone: good, Text: "This call leaves nothing that needs undoing."}
	case len(v.Tool.Config.Undo.Actions) == 0:
		return &notice{Tone: warn, Text: "This call cannot be undone."}
	case v.Before == nil && v.Tool.UndoReadsBefore():
		return &notice{Tone: warn, Text: "The gateway cannot undo this call, since it has no snapshot to restore."}
	case !slices.ContainsFunc(v.Tool.Config.Undo.Actions, func(a config.UndoAction) bool { return a.If == nil }):
		return &notice{Tone: warn, Text: "Whether the gateway can undo this call depends on a condition."}
	case v.Call.Saga == "":
		return &notice{Tone: good, Text: "Once it has run, a reviewer can have the gateway undo this call."}
	}
	return &notice{Tone: good, Text: "The gateway undoes this call if its saga fails."}
}

// ShownBelow reports whether the request lays a reason's value out as a text, of which the reason has only the start.
func (v *callView) ShownBelow(e call.Evidence) bool {
	_, path, _ := strings.Cut(e.Field, ".")
	return slices.ContainsFunc(slices.Concat(v.Query.Lines, v.Body.Lines), func(line console.Line) bool {
		_, linePath, _ := strings.Cut(line.Field, ".")
		return isBlock(line) && (line.Field == e.Field || strings.HasPrefix(e.Field, "param.") && linePath == path)
	})
}

// HeadCut reports whether the page leaves out any of the request besides its body.
func (v *callView) HeadCut() bool { return v.Request.HeadCut || v.MCP.RootsCut }

// Download leads to the whole of a part of the call.
func (v *callView) Download(part console.Part) string { return downloadLink(v.Call.ID, part) }

// linkedMessage is a message with the address of its whole body.
type linkedMessage struct {
	*console.Message
	Download string
}

// Linked adds that address to one of the call's messages.
func (v *callView) Linked(m *console.Message) linkedMessage {
	return linkedMessage{m, v.Download(m.Part)}
}
