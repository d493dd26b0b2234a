package web

import (
	"errors"
	"fmt"
	"slices"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

// decider takes one kind of decision, the same for the pages and the API.
type decider[T any] func(request) (*T, error)

// withBody gives a decider its input: a page's form, or else the API's JSON, which
// may have no field that Body lacks.
func withBody[T, Body any, Pointer interface {
	*Body
	wire.Decision
}](decide func(request, Body) (*T, error)) decider[T] {
	return func(r request) (_ *T, err error) {
		var body Body
		if r.form != nil {
			err = Pointer(&body).ReadForm(r.form)
		} else {
			err = readJSON(r.Request, &body)
		}
		if err != nil {
			return nil, err
		}
		return decide(r, body)
	}
}

// callDecision is something that a reviewer can do with a call.
type callDecision struct {
	route  string
	decide decider[call.Call]
	// report says on a page what it has done.
	report func(callChange) notice
}

// callChange is a call before and after a reviewer's decision.
type callChange struct {
	reviewer approvals.Reviewer
	cfg      *config.Config
	was, now *call.Call
	// paused says that a pause keeps the call from being sent.
	paused bool
}

const approveRoute, rejectRoute = "/calls/{id}/approve", "/calls/{id}/reject"

func callDecisions(decisions *review.Decisions) []callDecision {
	return []callDecision{
		{approveRoute, withBody(func(r request, d wire.Approval) (*call.Call, error) {
			offer, err := d.Grant.Offer()
			if err != nil {
				return nil, err
			}
			return decisions.ApproveAndOffer(r.Context(), r.reviewer, r.callID(), d.Fingerprint, d.Comment, offer)
		}), reportApproval},
		{rejectRoute, withBody(func(r request, d wire.Rejection) (*call.Call, error) {
			return rejectAsSeen(decisions, r, r.callID(), d.Comment)
		}), reportRejection},
		{"/calls/{id}/run", withBody(func(r request, _ wire.NoFields) (*call.Call, error) {
			return decisions.Run(r.Context(), r.reviewer, r.callID())
		}), reportRun},
		{"/calls/{id}/reconcile", withBody(func(r request, _ wire.NoFields) (*call.Call, error) {
			return decisions.Reconcile(r.Context(), r.reviewer, r.callID())
		}), reportProbe},
		{"/calls/{id}/resolve", withBody(func(r request, d wire.Statement) (*call.Call, error) {
			return decisions.Resolve(r.Context(), r.reviewer, r.callID(), statementOf(d))
		}), reportResolution},
	}
}

// rejectAsSeen revokes no approval of a call that the form showed as held. The API has no form, and does both.
func rejectAsSeen(decisions *review.Decisions, r request, id call.ID, comment string) (*call.Call, error) {
	if slices.Contains(r.form["held"], string(id)) {
		return decisions.RejectHeld(r.Context(), r.reviewer, id, comment)
	}
	return decisions.Reject(r.Context(), r.reviewer, id, comment)
}

// statementOf takes a response of null for none.
func statementOf(d wire.Statement) review.Statement {
	if d.Response.Kind() == 'n' {
		d.Response = nil
	}
	return review.Statement{Outcome: d.Outcome, Comment: d.Comment, Response: d.Response}
}

func (c *Console) callForm(d callDecision) formAction {
	act := func(r request) (outcome, error) {
		change, err := c.changeCall(r, r.callID(), func() (*call.Call, error) { return d.decide(r) })
		if err != nil {
			return outcome{}, err
		}
		return outcome{callLink(r.callID()), []notice{d.report(change).about("this call")}}, nil
	}
	switch d.route {
	case approveRoute:
		return c.approvingAlone(act)
	case rejectRoute:
		return c.rejectingAlone(act)
	}
	return act
}

// changeCall makes a decision. A second rejection by one reviewer, as by a double click, is no error, and changes nothing.
func (c *Console) changeCall(r request, id call.ID, decide func() (*call.Call, error)) (change callChange, err error) {
	change = callChange{reviewer: r.reviewer, cfg: c.config()}
	if change.was, err = c.Queries.Call(r.Context(), r.reviewer, id); err != nil {
		return change, err
	}
	change.paused = c.Queries.PauseOn(change.was) != nil
	change.now, err = decide()
	if errors.Is(err, call.ErrAlreadyRejected) && change.now.Hold.Rejection.Reviewer.Name == r.reviewer.Name {
		change.was, err = change.now, nil
	}
	return change, err
}

// about fills in the calls that a report is about.
func (n notice) about(calls string) notice {
	n.Title = fmt.Sprintf(n.Title, calls)
	return n
}

// A report has what the reviewer did as its Title, with a %s for the call, and what follows as its Text. Neither names the
// call, so that a decision on many can count the calls that have the same report.

func reportApproval(c callChange) notice {
	if c.was.Hold.ApprovedBy(c.reviewer) {
		return notice{Tone: warn, Title: "You had already approved %s.", Text: "This changed nothing."}
	}
	n := notice{Tone: good, Title: "You approved %s."}
	switch hold := c.now.Hold; {
	case c.now.State == call.Held:
		n.Tone, n.Text = warn, fmt.Sprintf("That is not enough to run. Still needed: %s.", hold.StillNeeded(c.cfg, c.now.Caller))
	case hold.Proposed:
		n.Text = "A counter-offer runs only if its agent sends it."
	case c.paused:
		n.Tone, n.Text = warn, "A pause stops the sending until it is lifted."
	case c.was.State == call.Approved:
		n.Text = "Others had already given enough approvals."
	case hold.Run == config.OnApproval:
		n.Text = "The gateway does the sending, unless a pause or a budget stops it."
	default:
		n.Text = "The sending is up to the agent: right away if it is waiting, or else when it asks again."
	}
	return n
}

func reportRejection(c callChange) notice {
	switch c.was.State {
	case call.Rejected:
		return notice{Tone: warn, Title: "You had already rejected %s.", Text: "This changed nothing."}
	case call.Approved:
		return notice{Tone: good, Title: "You revoked the approval of %s.", Text: describeRevocation(c.now)}
	default:
		return notice{Tone: good, Title: "You rejected %s.", Text: "Nothing has run, and nothing will."}
	}
}

func describeRevocation(rec *call.Call) string {
	switch {
	case rec.Hold.Granted != "":
		return "It has not run, and will not. The grant that came with its approval is revoked too."
	case rec.Grant != nil:
		return "It has not run, and will not. That does not revoke the grant that released it."
	}
	return "Nothing has run, and nothing will."
}

func reportRun(callChange) notice {
	return notice{Tone: good, Title: "You asked the gateway to send %s.", Text: "It is judged once more first."}
}

func reportProbe(c callChange) notice {
	if c.now.State == call.Unknown {
		return notice{Tone: warn, Title: "The upstream was asked about %s, which settled nothing.", Text: describeProbe(c.now.LastProbe)}
	}
	return notice{Tone: good, Title: "The upstream’s answer settled %s.", Text: describeSettlement(c.now)}
}

func reportResolution(c callChange) notice {
	return notice{Tone: good, Title: "You settled %s.", Text: describeSettlement(c.now)}
}

// describeProbe accepts nil.
func describeProbe(p *call.Probe) string {
	switch {
	case p == nil:
		return "Its answer does not count against the late answer, which a person must weigh."
	case p.Status == 0:
		return "It gave no answer."
	case p.TooEarly:
		return "It has no sign of the call, but may still have been working on it."
	}
	return fmt.Sprintf("It answered %s, which matches none of the tool’s conditions under “reconcile”.", statusText(p.Status))
}

func describeSettlement(rec *call.Call) string {
	switch rec.State {
	case call.Succeeded:
		return "Outcome: ran. The gateway sends nothing again."
	case call.Failed:
		return "Outcome: refused. The agent’s retries get a failure."
	case call.Approved:
		return "Outcome: no effect. The approval stands, for the agent’s next try."
	case call.NotSent:
		return "Outcome: no effect. The agent may try again."
	case call.Sending:
		return "Outcome: no effect. The agent is trying again."
	default:
		return "Outcome: no effect. The hold has ended, so nothing more is sent."
	}
}
