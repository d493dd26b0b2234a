package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
)

// maxBulk is more than one page shows.
const maxBulk = 100

// inboxView is what templates/inbox.html shows.
type inboxView struct {
	console.InboxPage
	Filter console.InboxFilter
	Kinds  []inboxKind
	// Self is the page's own address. Previous and Next are empty where there is no such page.
	Self, Previous, Next string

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

// Approved reports whether a held call already has the reviewer's approval.
func (v inboxView) Approved(rec *call.Call) bool { return rec.Hold.ApprovedBy(v.reviewer) }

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
	filter := console.InboxFilter{Need: console.Need(r.query.Get("kind")), Group: r.query.Get("group"), Search: r.query.Get("q")}
	if risk := r.query.Get("risk"); risk != "" && filter.Risk.UnmarshalText([]byte(risk)) != nil {
		return page{}, refusal.New(refusal.InvalidRequest, "There is no such level of risk.")
	}
	number, _ := strconv.Atoi(r.query.Get("page")) // anything else is the first
	found, err := c.inbox.Page(r.Context(), r.reviewer, filter, number)
	if err != nil {
		return page{}, err
	}
	v := inboxView{InboxPage: found, Filter: filter, Self: r.URL.RequestURI(), reviewer: r.reviewer, Kinds: []inboxKind{
		{"", "All", found.Total + found.ByNeed[console.NeedsSending]},
		{console.NeedsApproval, "Held", found.ByNeed[console.NeedsApproval]},
		{console.NeedsOutcome, "Unknown", found.ByNeed[console.NeedsOutcome]},
		{console.NeedsRepair, "Stuck sagas", found.ByNeed[console.NeedsRepair]},
		{console.NeedsSending, "Approved", found.ByNeed[console.NeedsSending]},
	}}
	for _, group := range found.Groups {
		if group.Need == console.NeedsOutcome {
			v.Unknown = append(v.Unknown, c.newUnknownGroup(r, group))
		} else {
			v.Others = append(v.Others, group)
		}
	}
	if found.Number > 1 {
		v.Previous = r.linkWith("page", strconv.Itoa(found.Number-1))
	}
	if found.Number < found.Pages {
		v.Next = r.linkWith("page", strconv.Itoa(found.Number+1))
	}
	return page{Template: "inbox", Title: "Inbox", Section: "/", Data: v, Waiting: &found.Tally, Self: v.Self, Version: found.Version}, nil
}

// decideMany decides each selected call by itself, under the fingerprint that its row showed.
func (c *Console) decideMany(r request) (page, error) {
	if r.form.Has("group") {
		return c.settleMany(r)
	}
	selected, action := r.form["call"], r.form.Get("action")
	if err := r.reviewer.MayAct(); err != nil {
		return page{}, err
	}
	if len(selected) > maxBulk || action != "approve" && action != "reject" {
		return page{}, refusal.New(refusal.InvalidRequest, "Approve or reject at most %d calls at a time.", maxBulk)
	}
	done, refused := 0, map[string]int{}
	for _, value := range selected {
		id, fingerprint, _ := strings.Cut(value, " ")
		var err error
		if action == "approve" {
			_, err = c.Decisions.Approve(r.Context(), r.reviewer, call.ID(id), fingerprint, r.form.Get("comment"))
		} else {
			_, err = c.Decisions.Reject(r.Context(), r.reviewer, call.ID(id), r.form.Get("comment"))
		}
		if err != nil {
			refused[refusal.From(err, c.Log).Detail]++
		} else {
			done++
		}
	}
	p, err := c.inboxPage(r)
	verb := map[string]string{"approve": "approved", "reject": "rejected"}[action]
	if done > 0 {
		p.Notices = append(p.Notices, notice{Text: "You " + verb + " " + count(done, "call") + "."})
	} else if len(selected) == 0 {
		p.Notices = append(p.Notices, notice{Text: "Select the calls first.", Bad: true})
	}
	for why, n := range refused {
		p.status, p.Notices = http.StatusConflict, append(p.Notices, notice{Text: count(n, "call") + " not " + verb + ". " + why, Bad: true})
	}
	return p, err
}

// nextCall leads to the most pressing hold that the reviewer can still approve.
func (c *Console) nextCall(w http.ResponseWriter, r request) error {
	found, err := c.inbox.Page(r.Context(), r.reviewer, console.InboxFilter{Need: console.NeedsApproval}, 1)
	if err != nil {
		return err
	}
	for _, group := range found.Groups {
		for _, rec := range group.Calls {
			if string(rec.ID) != r.query.Get("after") && r.reviewer.MayApprove(c.config(), rec.Caller, rec.Hold) == nil && !rec.Hold.ApprovedBy(r.reviewer) {
				goTo(w, "/calls/"+url.PathEscape(string(rec.ID)))
				return nil
			}
		}
	}
	goTo(w, "/")
	return nil
}
