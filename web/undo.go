package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/pause"
	"toolgate/internal/refusal"
	"toolgate/internal/rewind"
	"toolgate/internal/wire"
)

// undoPath previews a rewind of one `call`, or of the calls that History's filters select. A post there starts it.
const undoPath = "/undo"

var undoQueryNames = slices.Concat(console.CallFilterNames, []string{"call", "show", "page", "cursor", "limit"})

// previewView is what templates/undo.html shows.
type previewView struct {
	// Query selects the calls, and Selection says the same in words.
	Query     url.Values
	Selection []string
	// Refused says that the selection was, so nothing was looked for.
	Refused bool
	piles[console.PlannedUndo]
	Values map[call.ID][]console.Value
	// Calls are those that confirming starts. Requests counts the undos that would be sent, for Ready of them.
	Calls           callList
	Ready, Requests int
	// Checked says that some of those are held back if their targets have changed.
	Checked bool
	// Left counts the calls that the rewind would leave to a person.
	Left int
	// LeftOut and Manifest go with the confirmation, as in rewind.Order.
	LeftOut  compensate.LeftOut
	Manifest string
	// SeesAll says that the reviewer may open any rewind.
	SeesAll bool
	// Running names the agents that can still make calls like these.
	Running []string
	// Self is the page's own address, which the confirmation is posted to.
	Self, Comment string
}

// undoSpan is a choice of how far back to go.
type undoSpan struct{ Since, Name string }

// Spans are offered beside the field for any other time.
func (previewView) Spans() []undoSpan {
	return []undoSpan{{"5m", "5 min"}, {"20m", "20 min"}, {"1h", "1 h"}, {"6h", "6 h"}, {"24h", "24 h"}}
}

// Since leads to the same selection from another time until now.
func (v previewView) Since(since string) string {
	return linkTo(undoPath, v.Query, "since", since, "until", "", "day", "")
}

// WhyNot is whyNotUndone, for the template.
func (previewView) WhyNot(p console.PlannedUndo) string { return whyNotUndone(p) }

// whyNotUndone is empty for a call whose undo a rewind would send.
func whyNotUndone(p console.PlannedUndo) string {
	switch {
	case p.Refusal != nil:
		return p.Refusal.Detail
	case p.Undo == compensate.NoUndo:
		return "It left nothing that needs undoing."
	}
	return wire.WhyLeft(p.Undo, p.Problem)
}

func (c *Console) previewPage(r request) (page, error) {
	if err := r.reviewer.MayAct(); err != nil {
		return page{}, err
	}
	if _, err := wire.ReadQuery(r.URL.RawQuery, undoQueryNames...); err != nil {
		return page{}, err
	}
	v := &previewView{Query: url.Values{}, Self: r.URL.RequestURI(), Comment: r.form.Get("comment"), SeesAll: r.reviewer.MaySeeAll() == nil}
	for _, name := range append([]string{"call"}, console.CallFilterNames...) {
		if value := strings.TrimSpace(r.query.Get(name)); value != "" {
			v.Query.Set(name, value)
		}
	}
	p := page{Template: "undo", Title: "Undo", Section: agentsPath, Data: v}
	var err error
	v.Refused, err = p.keepForm(c.preview(r, v))
	return p, err
}

func (c *Console) preview(r request, v *previewView) (err error) {
	ids, pinned := []call.ID{call.ID(v.Query.Get("call"))}, maps.Clone(v.Query)
	switch {
	case len(v.Query) == 0:
		return refusal.New(refusal.InvalidRequest, "Choose the calls to undo: give a time here, or start from an agent, a call or History.")
	case v.Query.Has("call") && len(v.Query) > 1:
		return refusal.New(refusal.InvalidRequest, "Name one call or give filters, but not both.")
	case v.Query.Has("call"):
		_, err = c.Queries.Call(r.Context(), r.reviewer, ids[0])
	default:
		ids, err = c.selectWrites(r, v, pinned)
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	preview, err := c.Queries.PreviewRewind(r.Context(), r.reviewer, ids, display.ForPage)
	if err != nil {
		return err
	}
	v.Manifest, v.LeftOut.Filters = preview.Manifest, pinned.Encode()
	pinned["show"], pinned["page"] = r.query["show"], r.query["page"]
	v.sort(preview.Plan, pinned)
	var shown []*call.Call
	for _, listed := range v.Shown {
		for _, planned := range listed.Items {
			if planned.Call != nil {
				shown = append(shown, planned.Call)
			}
		}
	}
	v.Values, err = c.Queries.Telling(r.Context(), shown)
	v.Running = running(c.config(), c.pauses(r), preview.Plan)
	return err
}

// selectWrites also writes the filter's times into pinned, so that the preview's other pages have the same calls.
func (c *Console) selectWrites(r request, v *previewView, pinned url.Values) ([]call.ID, error) {
	now := time.Now()
	filter, err := console.ParseCallFilter(v.Query, now)
	if v.Selection = describeSelection(v.Query, filter); err != nil {
		return nil, err
	}
	for name, at := range map[string]time.Time{"since": filter.Since, "until": cmp.Or(filter.Until, now)} {
		if !at.IsZero() {
			pinned.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return c.Queries.WritesToUndo(r.Context(), r.reviewer, filter)
}

// describeSelection returns phrases such as "agent support-bot".
func describeSelection(query url.Values, filter console.CallFilter) (phrases []string) {
	times := map[string]time.Time{"since": filter.Since, "until": filter.Until}
	for _, name := range console.CallFilterNames {
		switch value := query.Get(name); {
		case value == "":
		case !times[name].IsZero():
			phrases = append(phrases, name+" "+momentText(times[name]))
		case name == "q":
			phrases = append(phrases, fmt.Sprintf("with the words “%s”", value))
		default:
			phrases = append(phrases, name+" "+value)
		}
	}
	return phrases
}

// sort counts a plan's calls, and puts each in its pile.
func (v *previewView) sort(plan []console.PlannedUndo, query url.Values) {
	type undos = pile[console.PlannedUndo]
	var (
		left      = &undos{Name: "left", Title: "Cannot be undone", Tone: "bad", Note: "The rewind lists these as left for a person."}
		unended   = &undos{Name: "unended", Title: "May have run", Tone: "bad", Note: "These will not be in the rewind. Once one is known to have run, it can be undone."}
		refused   = &undos{Name: "refused", Title: "Left out", Tone: "warn", Note: "These will not be in the rewind."}
		waits     = &undos{Name: "waits", Title: "Will wait for a person", Tone: "warn", Note: "The config stops at a call that cannot be undone, and these are older."}
		unchecked = &undos{Name: "unchecked", Title: "Will be undone without a check", Tone: "warn", Note: "Each may overwrite a change made since its call."}
		ready     = &undos{Name: "ready", Title: "Will be undone", Tone: "good", Note: "Newest first, with these requests."}
		needless  = &undos{Name: "none", Title: "Need no undo"}
		taken     = &undos{Name: "taken", Title: "Already in a rewind"}
	)
	for _, p := range plan {
		into := ready
		switch {
		case p.Refusal != nil && p.Call != nil && p.Call.Rewind != "":
			into = taken
		case p.Refusal != nil && p.Call != nil && (p.Call.State == call.Unknown || p.Call.State == call.Sending):
			into = unended
		case p.Refusal != nil:
			into = refused
		case p.Undo.Stuck():
			into = left
		case p.Undo == compensate.NoUndo:
			into = needless
		case p.Waits:
			into = waits
		case p.Unchecked:
			into = unchecked
		}
		if into.Items = append(into.Items, p); p.Refusal == nil {
			v.Calls = append(v.Calls, p.ID)
		} else if !p.Undo.LeavesNothing() {
			v.LeftOut.Count++
		}
		if into == ready || into == unchecked {
			v.Ready, v.Requests, v.Checked = v.Ready+1, v.Requests+len(p.Requests), v.Checked || p.Checked
		}
	}
	if v.Left = len(left.Items) + len(waits.Items); v.Ready+len(waits.Items) == 0 {
		v.Calls, left.Note, refused.Note = nil, "", "" // a rewind would send nothing, so none is offered
	}
	v.piles = newPiles(undoPath, query, left, unended, refused, waits, unchecked, ready, needless, taken)
}

// running names the agents that have a call in the plan which no pause would stop today.
func running(cfg *config.Config, pauses []pause.Current, plan []console.PlannedUndo) []string {
	names := map[string]bool{}
	for _, p := range plan {
		if p.Refusal == nil && !names[p.Call.Caller.Name()] && approvals.KnownCaller(cfg, p.Call.Caller) &&
			!slices.ContainsFunc(pauses, func(paused pause.Current) bool { return paused.Stops(p.Call) }) {
			names[p.Call.Caller.Name()] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// rewindFromForm starts the calls that a preview showed, and not those that its query would select by now.
func (c *Console) rewindFromForm(r request) (outcome, error) {
	order := rewind.Order{Calls: readCallList(r.form.Get("calls")), Comment: r.form.Get("comment"), Manifest: r.form.Get("manifest")}
	if count, _ := strconv.Atoi(r.form.Get("left_out")); count > 0 { // anything else is none
		order.LeftOut = compensate.LeftOut{Count: count, Filters: r.form.Get("filters")}
	}
	made, err := c.Decisions.Rewind(r.Context(), r.reviewer, order)
	if err != nil {
		if made = c.ownRewindOf(r, order.Calls); made == nil {
			return outcome{}, err
		}
	}
	return done(sagaLink(made.ID), "You started a rewind of "+count(made.Length(), "call")+".", "This page says what becomes of each."), nil
}

// ownRewindOf returns the rewind that the reviewer has made of just these calls, as by the first half of a double tap, or nil.
func (c *Console) ownRewindOf(r request, ids []call.ID) *compensate.Whole {
	if len(ids) == 0 {
		return nil
	}
	rec, err := c.Queries.Call(r.Context(), r.reviewer, ids[0])
	if err != nil || rec.Rewind == "" {
		return nil
	}
	made, err := c.Queries.WholeSaga(r.Context(), r.reviewer, rec.Rewind)
	if err != nil || made.Rewind.By.Reviewer.Name != r.reviewer.Name || len(made.Steps) != len(ids) ||
		slices.ContainsFunc(ids, func(id call.ID) bool { return made.Step(id) == nil }) {
		return nil
	}
	return made
}
