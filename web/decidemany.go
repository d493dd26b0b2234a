package web

import (
	"slices"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
)

const (
	// maxBulk is more than one page shows.
	maxBulk = 200
	// linkedCalls is how many of the calls that a decision has left alone are linked to, for each reason.
	linkedCalls = 3
)

var errNoSelection = refusal.New(refusal.InvalidRequest, "Nothing was done. Select the calls first.")

// decideMany decides each selected call by itself, under the fingerprint that its row showed.
func (c *Console) decideMany(r request) (outcome, error) {
	if r.form.Has("group") {
		return c.settleMany(r)
	}
	selected, action, comment := r.form["call"], r.form.Get("action"), r.form.Get("comment")
	switch err := r.reviewer.MayAct(); {
	case err != nil:
		return outcome{}, err
	case len(selected) == 0:
		return outcome{}, errNoSelection
	case len(selected) > maxBulk || action != "approve" && action != "reject":
		return outcome{}, refusal.New(refusal.InvalidRequest, "Nothing was done. Approve or reject at most %d calls at a time.", maxBulk)
	}
	var reports reports
	for _, value := range selected {
		text, fingerprint, _ := strings.Cut(value, " ")
		id, report, failure := call.ID(text), reportRejection, "Not rejected: %s."
		decide := func() (*call.Call, error) { return rejectAsSeen(c.Decisions, r, id, comment) }
		if action == "approve" {
			report, failure = reportApproval, "Not approved: %s."
			decide = func() (*call.Call, error) {
				return c.Decisions.Approve(r.Context(), r.reviewer, id, fingerprint, comment)
			}
		}
		if change, err := c.changeCall(r, id, decide); err != nil {
			reports.add(notice{Tone: bad, Title: failure, Text: forPeople(refusal.From(err, c.Log))}, change.was)
		} else {
			reports.add(report(change), change.now)
		}
	}
	return outcome{r.URL.RequestURI(), reports.notices()}, nil
}

// settleMany reconciles or resolves calls of one group in the inbox. The form names each
// of them, so a call that has become unknown since the page was drawn is left alone.
func (c *Console) settleMany(r request) (_ outcome, err error) {
	ids := readCallList(r.form.Get("shown"))
	if len(ids) == 0 {
		ids = readCallList(strings.Join(r.form["unknown"], " "))
	}
	if len(ids) == 0 {
		ids = readCallList(r.form.Get("reconcile")) // asking does no harm, so it needs no ticks
	}
	var each []review.CallReport
	report := reportProbe
	if r.form.Has("reconcile") {
		each, err = c.Decisions.ReconcileAll(r.Context(), r.reviewer, ids)
	} else {
		said := review.Statement{Outcome: call.State(r.form.Get("outcome")), Comment: r.form.Get("comment")}
		report = reportResolution
		each, err = c.Decisions.ResolveAll(r.Context(), r.reviewer, ids, said)
	}
	var reports reports
	seen := map[call.ID]bool{}
	for _, one := range each {
		if seen[one.ID] {
			continue
		}
		if seen[one.ID] = true; one.Refusal != nil {
			reports.add(notice{Tone: bad, Title: "Not settled by this: %s.", Text: forPeople(one.Refusal)}, one.Call)
		} else {
			reports.add(report(callChange{now: one.Call}), one.Call)
		}
	}
	return outcome{r.URL.RequestURI(), reports.notices()}, err
}

// reports counts the calls of which a decision on many has the same thing to say.
type reports []countedReport

type countedReport struct {
	notice
	calls int
}

// add takes the call that the report is about, which is nil if the reviewer can see none.
func (all *reports) add(report notice, rec *call.Call) {
	i := slices.IndexFunc(*all, func(r countedReport) bool { return r.Title == report.Title && r.Text == report.Text })
	if i < 0 {
		i, *all = len(*all), append(*all, countedReport{notice: report})
	}
	same := &(*all)[i]
	if same.calls++; rec != nil && report.Tone == bad && len(same.Links) < linkedCalls {
		same.Links = append(same.Links, link{callLink(rec.ID), console.Shorten(rec.Summary, 40)})
	}
}

// maxReports bounds the notices of one decision.
const maxReports = 8

// notices has what was done before what was not. Where refusals have too many reasons, the last are counted together.
func (all reports) notices() (notices []notice) {
	tones := []tone{good, warn, bad}
	slices.SortStableFunc(all, func(a, b countedReport) int { return slices.Index(tones, a.Tone) - slices.Index(tones, b.Tone) })
	if len(all) > maxReports {
		rest := countedReport{notice: notice{Tone: bad, Title: "Other outcomes: %s.", Text: "History has the state of each."}}
		for _, r := range all[maxReports-1:] {
			rest.calls += r.calls
		}
		all = append(all[:maxReports-1], rest)
	}
	for _, r := range all {
		notices = append(notices, r.about(count(r.calls, "call")))
	}
	return notices
}
