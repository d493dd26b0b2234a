package web

import (
	"net/http"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// settledView is what templates/settled.html shows: what became of each of some unknown calls.
type settledView struct {
	// Left are still as they were, or were settled by someone else. Done were settled as asked.
	Left, Done []settledCall
	Back       string
}

type settledCall struct {
	review.CallReport
	Why string
}

// settleMany reconciles or resolves calls of one group in the inbox. The form names each
// of them, so a call that has become unknown since the page was drawn is left alone.
func (c *Console) settleMany(r request) (page, error) {
	ids, shown := r.form["unknown"], strings.Fields(r.form.Get("shown"))
	probing := r.form.Has("reconcile")
	if len(shown) > 0 {
		ids = shown
	} else if len(ids) == 0 {
		ids = strings.Fields(r.form.Get("reconcile")) // asking does no harm, so it needs no ticks
	}
	chosen := make([]call.ID, len(ids))
	for i, id := range ids {
		chosen[i] = call.ID(id)
	}
	var reports []review.CallReport
	var refused error
	if probing {
		reports, refused = c.Decisions.ReconcileAll(r.Context(), r.reviewer, chosen)
	} else {
		said := review.Statement{Outcome: call.State(r.form.Get("outcome")), Comment: r.form.Get("comment")}
		reports, refused = c.Decisions.ResolveAll(r.Context(), r.reviewer, chosen, said)
	}
	if refused != nil {
		p, err := c.inboxPage(r)
		p.refuse(wire.NewProblem(refusal.From(refused, c.Log), nil))
		return p, err
	}

	v := settledView{Back: r.URL.RequestURI()}
	for _, report := range reports {
		switch {
		case report.Refusal != nil:
			v.Left = append(v.Left, settledCall{report, forPeople(wire.NewProblem(report.Refusal, nil))})
		case report.Call.State == call.Unknown:
			v.Left = append(v.Left, settledCall{report, "The upstream’s answer proved nothing."})
		default:
			v.Done = append(v.Done, settledCall{CallReport: report})
		}
	}
	status := http.StatusOK
	if len(v.Left) == 0 {
		v.Back = "/" // the group may be gone
	} else if !probing {
		status = http.StatusConflict
	}
	return page{Template: "settled", Title: "What became of each call", Section: "/", Data: v, status: status}, nil
}
