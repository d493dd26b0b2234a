package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
)

// inboxView is what templates/inbox.html shows.
type inboxView struct {
	console.InboxPage
	Filter  console.InboxFilter
	Filters filters
	Kinds   []inboxKind
	Pager   pager
	// Action is where its forms post, and lead back to.
	Action string
	// Values tells the calls apart.
	Values map[call.ID][]console.Value
	// Form is what was typed into a form that did nothing.
	Form url.Values

	// Unknown are the groups of unknown calls, each of which has a form of its own. Others share one.
	Unknown []unknownGroup
	Others  []console.Group

	reviewer approvals.Reviewer
}

type unknownGroup struct {
	console.Group
	// Open has the IDs of the calls shown that the reviewer may settle from here. It leaves
	// out a disputed one, whose late answer they must read first.
	Open []string
	// Probes says that some of them have a `reconcile`.
	Probes bool
	// Form is what was typed, if the group's form has just been refused.
	Form url.Values
}

// Digest changes with Open, so that a tick on "all" does not outlive a redrawing of the page that adds a call.
func (g unknownGroup) Digest() string { return digest(g.Open...) }

// Offers reports whether a call can be ticked.
func (g unknownGroup) Offers(id call.ID) bool { return slices.Contains(g.Open, string(id)) }

// Ticked reports whether it was ticked in the form that has been refused.
func (g unknownGroup) Ticked(id call.ID) bool {
	return slices.Contains(g.Form["unknown"], string(id)) || strings.Contains(g.Form.Get("shown"), string(id))
}

func (c *Console) newUnknownGroup(r request, group console.Group) unknownGroup {
	g, setup := unknownGroup{Group: group}, c.Queries.Setup()
	if r.form.Get("group") == group.Key {
		g.Form = r.form
	}
	for _, rec := range group.Calls {
		if (group.Outage != nil || group.Size > 1) && rec.Dispute == "" && r.reviewer.MayDecide(rec.Caller, rec.Hold) == nil {
			g.Open = append(g.Open, string(rec.ID))
			tool := setup.Config.Tools[rec.Tool]
			g.Probes = g.Probes || tool != nil && tool.Reconcile != nil
		}
	}
	return g
}

type inboxKind struct {
	Need  console.Need
	Name  string
	Count int
}

// Decidable reports whether the reviewer may at least reject a call.
func (v inboxView) Decidable(rec *call.Call) bool {
	return rec.State == call.Held && v.reviewer.MayDecide(rec.Caller, rec.Hold) == nil
}

// Ticked reports whether a call was ticked in a form that was refused.
func (v inboxView) Ticked(id call.ID) bool {
	return slices.ContainsFunc(v.Form["call"], func(value string) bool { return strings.HasPrefix(value, string(id)) })
}

// rowStatus is what the end of a row says, which the template "rowStatus" draws.
type rowStatus struct {
	*call.Call
	// Mine says that it has the reviewer's approval.
	Mine bool
}

// Status is that of a call's row.
func (v inboxView) Status(rec *call.Call) rowStatus {
	return rowStatus{rec, rec.Hold.ApprovedBy(v.reviewer)}
}

// Bulk reports whether there is anything to select.
func (v inboxView) Bulk() bool {
	for _, group := range v.Groups {
		if len(group.Calls) > 0 && v.Decidable(group.Calls[0]) {
			return true
		}
	}
	return false
}

func (c *Console) inboxPage(r request) (page, error) {
	v := &inboxView{Form: r.form, reviewer: r.reviewer, Filters: newFilters("/", r.query,
		filter{Name: "q", Label: "Search", Kind: searchFilter, Example: "Summary, name or value"},
		filter{Name: "risk", Label: "Risk", Kind: choiceFilter, Options: []string{config.Critical.String(), config.High.String(), config.Medium.String(), config.Low.String()}},
		filter{Name: "kind", Label: "Kind", Kind: keptFilter},
		filter{Name: "group", Label: "Only", Kind: keptFilter, Shown: "one group"},
	)}
	given := v.Filters.Query
	v.Filter = console.InboxFilter{Need: console.Need(given.Get("kind")), Group: given.Get("group"), Search: given.Get("q"), Long: r.query.Get("long")}
	if risk := given.Get("risk"); risk != "" && v.Filter.Risk.UnmarshalText([]byte(risk)) != nil {
		return page{}, refusal.New(refusal.InvalidRequest, "There is no such level of risk.")
	}
	number, _ := strconv.Atoi(r.query.Get("page")) // anything else is the first
	found, err := c.inbox.Page(r.Context(), r.reviewer, v.Filter, number)
	if err != nil {
		return page{}, err
	}
	v.InboxPage, v.Pager, v.Action = found, numberedPager(found.Number, found.Pages, "/", given), v.Filters.Link("page", r.query.Get("page"))
	v.Kinds = []inboxKind{
		{"", "All", found.Total + found.ByNeed[console.NeedsSending]},
		{console.NeedsApproval, "Held", found.ByNeed[console.NeedsApproval]},
		{console.NeedsOutcome, "Unknown", found.ByNeed[console.NeedsOutcome]},
		{console.NeedsRepair, "Stuck sagas", found.ByNeed[console.NeedsRepair]},
		{console.NeedsSending, "Approved", found.ByNeed[console.NeedsSending]},
	}
	var shown []*call.Call
	for _, group := range found.Groups {
		if shown = append(shown, group.Calls...); group.Need == console.NeedsOutcome {
			v.Unknown = append(v.Unknown, c.newUnknownGroup(r, group))
		} else {
			v.Others = append(v.Others, group)
		}
	}
	v.Values, err = c.Queries.Telling(r.Context(), shown)
	return page{Template: "inbox", Title: "Inbox", Section: "/", Data: v, Waiting: &found.Tally, Self: v.Action, Version: found.Version}, err
}

// maxRows keeps the address of rowsPage short enough for any proxy.
const maxRows = 150

// rowsPage has the statuses of the rows that an open inbox shows, which it keeps current while its list holds still.
func (c *Console) rowsPage(r request) (page, error) {
	ids := readCallList(r.query.Get("calls"))
	calls, err := c.Queries.CallsByID(r.Context(), r.reviewer, ids[:min(len(ids), maxRows)])
	var rows []rowStatus
	for _, rec := range calls {
		rows = append(rows, inboxView{reviewer: r.reviewer}.Status(rec))
	}
	return page{Template: "rows", Title: "Rows", Data: rows}, err
}

// next leads to what needs the reviewer after the call or saga that they come from.
func (c *Console) next(w http.ResponseWriter, r request) error {
	var from console.Waiter // one that cannot be read is no place to go on from
	if id := r.query.Get("saga"); id != "" {
		from.Saga, _ = c.Queries.Saga(r.Context(), r.reviewer, id)
	} else if id := r.query.Get("after"); id != "" {
		from.Call, _ = c.Queries.Call(r.Context(), r.reviewer, call.ID(id))
	}
	switch to, err := c.inbox.Next(r.Context(), r.reviewer, from); {
	case err != nil:
		return err
	case to.Call != nil:
		goTo(w, callLink(to.Call.ID))
	case to.Saga != nil:
		goTo(w, sagaLink(to.Saga.ID))
	default:
		c.handOver(w, r.Request, "/", nil, notice{Tone: good, Text: "Nothing else needs you."})
		goTo(w, "/")
	}
	return nil
}
