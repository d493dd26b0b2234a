package guard

import (
	"context"
	"net/http"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// maxComment bounds a reviewer's comment, in bytes.
const maxComment = 4000

var errNoCall = refusal.New(refusal.NotFound, "There is no such call.")

// review runs a reviewer's decision on a call, and returns the call. What fn
// has changed is committed even if it then refuses.
func (g *Guard) review(ctx context.Context, r approvals.Reviewer, id call.ID, comment string, fn func(*change, *call.Call, approvals.Vote) error) (*call.Call, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	var rec *call.Call
	var refusal error
	err := g.update(ctx, func(c *change) error {
		if rec = c.call(id); rec == nil || !r.Sees(rec.Caller.Tenant) {
			return errNoCall
		}
		c.expire(rec)
		refusal = fn(c, rec, approvals.Vote{Reviewer: r, Comment: comment, At: c.Now})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rec, refusal
}

func checkComment(comment string) error {
	if len(comment) > maxComment {
		return refusal.New(refusal.InvalidRequest, "The comment is longer than %d bytes. Shorten it.", maxComment)
	}
	return nil
}

// Approve adds a reviewer's approval to the call with that fingerprint.
func (g *Guard) Approve(ctx context.Context, r approvals.Reviewer, id call.ID, fingerprint, comment string) (*call.Call, error) {
	return g.review(ctx, r, id, comment, func(c *change, rec *call.Call, vote approvals.Vote) error {
		next, counted, err := rec.Approve(c.policy.Config, fingerprint, vote)
		switch {
		case !counted:
		case next == rec.State:
			c.save(rec)
			c.record(callEntry(rec, ledger.Entry{Event: ledger.CallVoted, Reviewer: r.Name}))
		default:
			c.move(rec, next, "", ledger.Entry{Reviewer: r.Name})
		}
		return err
	})
}

// Reject ends a hold, or revokes an approval that has not been spent.
func (g *Guard) Reject(ctx context.Context, r approvals.Reviewer, id call.ID, comment string) (*call.Call, error) {
	return g.review(ctx, r, id, comment, func(c *change, rec *call.Call, vote approvals.Vote) error {
		next, err := rec.Reject(vote)
		if err != nil {
			return err
		}
		if next != rec.State {
			c.move(rec, next, "", ledger.Entry{Reviewer: r.Name})
			return nil
		}
		c.save(rec)
		c.record(callEntry(rec, ledger.Entry{Event: ledger.CallRevoked, Reviewer: r.Name}))
		return refusal.New(refusal.Conflict, "This call has already been sent, so it cannot be stopped. It will not be sent again.")
	})
}

// Finding is a person's word on how an unknown call ended.
type Finding struct {
	// Outcome is Succeeded, Failed or NotSent.
	Outcome call.State
	Comment string
	// Response is JSON to replay to retries and to build an undo from; it may be empty.
	Response []byte
}

// Resolve settles an unknown call.
func (g *Guard) Resolve(ctx context.Context, r approvals.Reviewer, id call.ID, found Finding) (*call.Call, error) {
	if found.Outcome != call.Succeeded && found.Outcome != call.Failed && found.Outcome != call.NotSent {
		return nil, refusal.New(refusal.InvalidRequest, "The outcome must be succeeded, failed or not_sent.")
	}
	return g.review(ctx, r, id, found.Comment, func(c *change, rec *call.Call, _ approvals.Vote) error {
		if err := r.MayDecide(rec.Caller, rec.Hold); err != nil {
			return err
		}
		if rec.State != call.Unknown {
			return refusal.New(refusal.Conflict, "This call is %s, so there is nothing to resolve.", rec.State)
		}
		if found.Outcome == call.NotSent && c.Now.Before(rec.Send.Deadline) {
			return refusal.New(refusal.Conflict, "The upstream may still be working on this call. It can be resolved as not_sent after %s.", rec.Send.Deadline.Format(time.RFC3339))
		}
		var answer *request.Answer
		switch {
		case found.Outcome == call.NotSent:
		case len(found.Response) > 0:
			answer = &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: found.Response}
			if found.Outcome == call.Failed {
				answer.Status = http.StatusBadRequest
			}
		case found.Outcome == rec.Dispute:
			answer = answers.Get(c.Tx, string(rec.ID))
		}
		c.record(callEntry(rec, ledger.Entry{Event: ledger.CallResolved, Reviewer: r.Name, Note: string(found.Outcome)}))
		c.resolve(rec, call.Resolution{Outcome: found.Outcome, Reviewer: r.Name, Comment: found.Comment}, call.ByReviewer, answer)
		return nil
	})
}
