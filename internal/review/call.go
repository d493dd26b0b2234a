// Package review commits what reviewers decide about calls and sagas.
package review

import (
	"context"
	"net/http"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/grant"
	"toolgate/internal/guard"
	"toolgate/internal/reconcile"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// Decisions has a method for each thing that a reviewer can do. Each checks the
// reviewer's rights, and returns the call or saga as it then stands.
type Decisions struct {
	db     *change.DB
	guard  *guard.Guard
	prober *reconcile.Prober
}

// New returns the Decisions on a DB.
func New(db *change.DB, g *guard.Guard, prober *reconcile.Prober) *Decisions {
	return &Decisions{db: db, guard: g, prober: prober}
}

// Approve adds a reviewer's approval to the call with that fingerprint. It sends
// nothing: the agent's request, or a job, finds the call approved and sends it.
func (d *Decisions) Approve(ctx context.Context, r approvals.Reviewer, id call.ID, fingerprint, comment string) (*call.Call, error) {
	return d.ApproveAndOffer(ctx, r, id, fingerprint, comment, nil)
}

// ApproveAndOffer is Approve with the offer of a grant, which may be nil. If that is refused, so is the approval.
func (d *Decisions) ApproveAndOffer(ctx context.Context, r approvals.Reviewer, id call.ID, fingerprint, comment string, asked *approvals.Offer) (*call.Call, error) {
	goesFirst := asked != nil && d.goesFirst(ctx, id)
	return d.decideCall(ctx, r, id, comment, func(tx *change.Tx, rec *call.Call, vote approvals.Vote) (err error) {
		var given *grant.Grant
		if asked != nil && !hasOffered(rec, r, *asked) {
			if vote.Offer, given, err = checkOffer(tx, rec, r, *asked); err != nil {
				return err
			}
		}
		next, counted, err := rec.Approve(tx.Setup.Config, fingerprint, vote)
		switch {
		case !counted:
			return err
		case next == rec.State:
			tx.Save(rec)
			tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallVoted, Reviewer: r.Name}))
		default:
			tx.Move(rec, next, "", ledger.Entry{Reviewer: r.Name})
		}
		if given != nil {
			if goesFirst {
				given.Turn = id
			}
			tx.GiveGrant(given, rec)
		}
		return nil
	})
}

// Amend rejects a call, and holds a changed one in its place for the agent to send. It returns the one that it rejected.
func (d *Decisions) Amend(ctx context.Context, r approvals.Reviewer, id call.ID, fingerprint string, changes call.Changes, comment string) (*call.Call, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	return d.guard.Amend(ctx, id, fingerprint, changes, approvals.Vote{Reviewer: r, Comment: comment})
}

// Reject ends a hold, or revokes an approval whose call has not been sent.
func (d *Decisions) Reject(ctx context.Context, r approvals.Reviewer, id call.ID, comment string) (*call.Call, error) {
	return d.decideCall(ctx, r, id, comment, reject)
}

// RejectHeld is Reject by a reviewer who was shown the call as held. It revokes no approval that was given since.
func (d *Decisions) RejectHeld(ctx context.Context, r approvals.Reviewer, id call.ID, comment string) (*call.Call, error) {
	return d.decideCall(ctx, r, id, comment, func(tx *change.Tx, rec *call.Call, vote approvals.Vote) error {
		if rec.State == call.Approved && r.MayDecide(rec.Caller, rec.Hold) == nil {
			return refusal.New(refusal.Conflict, "This call has been approved since your page was drawn, so nothing was rejected and it can still run. To stop it, revoke the approval.")
		}
		return reject(tx, rec, vote)
	})
}

func reject(tx *change.Tx, rec *call.Call, vote approvals.Vote) error {
	next, err := rec.Reject(vote)
	if err != nil {
		return err
	}
	tx.RevokeGrantGivenWith(rec)
	if next != rec.State {
		tx.Move(rec, next, "", ledger.Entry{Reviewer: vote.Reviewer.Name})
		return nil
	}
	tx.Save(rec)
	tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallRevoked, Reviewer: vote.Reviewer.Name}))
	return refusal.New(refusal.Conflict, "This call has already been sent, so it cannot be stopped. It will not be sent again.")
}

// Run has the gateway send an approved call whose agent has not come back for it.
// Like any approved call, it is judged again first.
func (d *Decisions) Run(ctx context.Context, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	return d.decideCall(ctx, r, id, "", func(tx *change.Tx, rec *call.Call, _ approvals.Vote) error {
		if err := rec.RunNow(tx.Setup.Config, r, tx.Now); err != nil {
			return err
		}
		tx.Save(rec)
		tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallRunRequested, Reviewer: r.Name}))
		return nil
	})
}

// Statement is a person's word on how an unknown call ended.
type Statement struct {
	// Outcome is Succeeded, Failed or NotSent.
	Outcome call.State
	Comment string
	// Response is JSON to replay to retries and to build an undo from; it may be empty.
	Response []byte

	// ofMany says that it is made of many calls at once, by someone who may have read none of them.
	ofMany bool
}

func (said Statement) check() error {
	if said.Outcome != call.Succeeded && said.Outcome != call.Failed && said.Outcome != call.NotSent {
		return refusal.New(refusal.InvalidRequest, "The outcome must be succeeded, failed or not_sent.")
	}
	return checkComment(said.Comment)
}

// Resolve settles an unknown call.
func (d *Decisions) Resolve(ctx context.Context, r approvals.Reviewer, id call.ID, said Statement) (*call.Call, error) {
	if err := said.check(); err != nil {
		return nil, err
	}
	return d.decideCall(ctx, r, id, said.Comment, func(tx *change.Tx, rec *call.Call, _ approvals.Vote) error {
		if err := r.MayDecide(rec.Caller, rec.Hold); err != nil {
			return err
		}
		if rec.State != call.Unknown {
			return refusal.New(refusal.Conflict, "This call %s, so there is nothing to resolve.", rec.State.Phrase())
		}
		if said.ofMany && rec.Dispute != "" && rec.Dispute != said.Outcome {
			return refusal.New(refusal.Conflict, "The upstream answered this call late, and that answer says %s. Read it, and resolve this call by itself.", rec.Dispute)
		}
		if said.Outcome == call.NotSent && tx.Now.Before(rec.Send.Deadline) {
			return refusal.New(refusal.Conflict, "The upstream may still be working on this call. That it had no effect (not_sent) can be said only after %s.", rec.Send.Deadline.Format(time.RFC3339))
		}
		if tx.CallIsLeftToOthers(rec) {
			return change.ErrLeftToOthers
		}
		var answer *request.Answer
		switch {
		case said.Outcome == call.NotSent:
		case len(said.Response) > 0:
			answer = &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: said.Response}
			if said.Outcome == call.Failed {
				answer.Status = http.StatusBadRequest
			}
		case said.Outcome == rec.Dispute:
			answer = tx.Answer(rec.ID) // they agree with the upstream's late answer, so keep it
		}
		tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallResolved, Reviewer: r.Name, Note: string(said.Outcome)}))
		tx.Resolve(rec, call.Resolution{Outcome: said.Outcome, Reviewer: r.Name, Comment: said.Comment}, call.ByReviewer, answer)
		return nil
	})
}

// Reconcile probes an unknown call now.
func (d *Decisions) Reconcile(ctx context.Context, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	return d.reconcileBy(ctx, r, id, time.Time{})
}

// reconcileBy is Reconcile, but gives up at that time unless it is zero.
func (d *Decisions) reconcileBy(ctx context.Context, r approvals.Reviewer, id call.ID, giveUpAt time.Time) (*call.Call, error) {
	rec, err := records.CallSeenBy(ctx, d.db.Records, r, id)
	if err != nil {
		return nil, err
	}
	if err := r.MayAct(); err != nil {
		return nil, err
	}
	if rec.State != call.Unknown {
		return nil, refusal.New(refusal.Conflict, "This call %s, so there is nothing to reconcile.", rec.State.Phrase())
	}
	if !giveUpAt.IsZero() && !time.Now().Before(giveUpAt) {
		return nil, errNoTimeToProbe
	}
	if err := d.prober.ProbeNow(ctx, rec, r.Name, giveUpAt); err != nil {
		return nil, err
	}
	return records.CallSeenBy(ctx, d.db.Records, r, id)
}

// decideCall runs a decision on a call that the reviewer may see. What has been
// changed is committed even if decide then refuses: the hold may have just
// expired, or a rejection may have come too late to do more than be noted.
func (d *Decisions) decideCall(ctx context.Context, r approvals.Reviewer, id call.ID, comment string, decide func(*change.Tx, *call.Call, approvals.Vote) error) (*call.Call, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	var rec *call.Call
	var refused error
	err := d.db.Update(ctx, func(tx *change.Tx) error {
		if rec = tx.Call(id); rec == nil || !r.Sees(rec.Caller.Tenant) {
			return refusal.NoSuchCall
		}
		tx.ExpireIfDue(rec)
		refused = decide(tx, rec, approvals.Vote{Reviewer: r, Comment: comment, At: tx.Now})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if rec.Hold != nil && rec.Hold.Granted != "" {
		_ = d.catchUp(ctx, rec.Hold.Granted) // its job does whatever this leaves undone
	}
	return rec, refused
}

// maxComment bounds a reviewer's comment, in bytes.
const maxComment = 4000

func checkComment(comment string) error {
	if len(comment) > maxComment {
		return refusal.New(refusal.InvalidRequest, "The comment is longer than %d bytes. Shorten it.", maxComment)
	}
	return nil
}
