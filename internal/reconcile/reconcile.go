// Package reconcile settles unknown calls by probing: it makes the read that
// the call's tool has under `reconcile`, and believes only what that proves.
package reconcile

import (
	"cmp"
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dispatch"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/schedule"
	"toolgate/internal/upstream"
	"toolgate/ledger"
)

// Prober makes probes, when they are due and when a reviewer asks.
type Prober struct {
	db   *change.DB
	life *schedule.Lifetime
}

// New returns a Prober.
func New(db *change.DB, life *schedule.Lifetime) *Prober { return &Prober{db: db, life: life} }

// ProbeIfDue makes the probe of a call that is unknown and due one. It claims
// the probe by moving the call's due time past the probe's deadline, so other
// replicas leave it alone, and after a crash it comes due again.
func (p *Prober) ProbeIfDue(ctx context.Context, id string) error {
	over, err := dispatch.Run(ctx, p.life, p.db.Update, func(tx *change.Tx) (*probe, error) {
		rec := tx.Call(call.ID(id))
		if rec == nil || rec.State != call.Unknown || rec.ProbeAt.IsZero() || tx.Now.Before(rec.ProbeAt) {
			return nil, nil
		}
		if tx.ProbeIsLeftToOthers(rec) {
			return nil, nil
		}
		rec.ProbeAt = tx.Setup.Deadline(rec.Upstream, tx.Now).Add(records.SenderGrace)
		tx.Save(rec)
		return &probe{Prober: p, rec: rec}, nil
	})
	if over != nil {
		<-over
	}
	return err
}

// ResumeProbes makes a probe due for each unknown call that has none coming, and
// that the policy in force can probe, though the one that it was sent under could not.
func (p *Prober) ResumeProbes(ctx context.Context) error {
	for found, err := range records.EachCall(ctx, p.db.Records, call.Unknown) {
		if err == nil && found.ProbeAt.IsZero() && p.db.Setup().HasProbes(found.Upstream) {
			err = p.db.Update(ctx, func(tx *change.Tx) error {
				if rec := tx.Call(found.ID); rec != nil && rec.State == call.Unknown && rec.ProbeAt.IsZero() && tx.CanProbe(rec) {
					tx.ScheduleProbe(rec)
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ProbeNow probes an unknown call for a reviewer, and settles it if the answer
// proves anything. It leaves the time of the next scheduled probe as it is.
// Unless giveUpAt is zero, it waits for the answer no longer than that.
func (p *Prober) ProbeNow(ctx context.Context, rec *call.Call, reviewer string, giveUpAt time.Time) error {
	err := p.db.Update(ctx, func(tx *change.Tx) error {
		if tx.ProbeIsLeftToOthers(rec) {
			return change.ErrLeftToOthers
		}
		return nil
	})
	if err != nil {
		return err
	}
	found, err := p.ask(ctx, rec, giveUpAt)
	if !found.asked {
		return err
	}
	return cmp.Or(p.db.Update(ctx, func(tx *change.Tx) error {
		found.settle(tx, rec, reviewer)
		return nil
	}), err)
}

// proof is what a probe's answer shows.
type proof struct {
	// outcome is Unknown if it shows nothing.
	outcome call.State
	// asked says that the probe was made, status is that of its own answer, and tooEarly is as in call.Probe.
	asked    bool
	status   int
	tooEarly bool
	// answer is what to keep as the answer of a call that succeeded.
	answer *request.Answer
	// size is about what it adds to the store for such a call: that answer and, for a saga's step, its undo.
	size int64
}

func (p *Prober) ask(ctx context.Context, rec *call.Call, giveUpAt time.Time) (proof, error) {
	nothing, setup := proof{outcome: call.Unknown}, p.db.Setup()
	body, err := records.ReadBody(ctx, p.db.Records, rec.ID)
	if err != nil {
		return nothing, err
	}
	tool, scope, err := setup.ReadStored(rec, body)
	if err != nil {
		return nothing, err
	}
	req, err := tool.Probe(&scope)
	switch {
	case err != nil:
		return nothing, refusal.New(refusal.Conflict, "The probe could not be built: %v.", err)
	case req == nil:
		return nothing, refusal.New(refusal.Conflict, "This call's tool has no `reconcile`, so a person must resolve it.")
	}
	askedAt, asking := time.Now(), p.life.Alive()
	if !giveUpAt.IsZero() {
		var cancel context.CancelFunc
		asking, cancel = context.WithDeadline(asking, giveUpAt)
		defer cancel()
	}
	nothing.asked = true
	if scope.Answer, err = setup.FetchRead(asking, rec.Caller, req, body.Host); err != nil {
		return nothing, cmp.Or(upstream.NoTokenRefusal(err), refusal.New(refusal.UpstreamUnreachable, "The probe got no answer, which proves nothing."))
	}
	outcome, answer := tool.Reconcile(&scope)
	if outcome == call.NotSent && askedAt.Before(rec.Send.Deadline) {
		nothing.status, nothing.tooEarly = scope.Answer.Status, true
		return nothing, nil // the write may still be on its way
	}
	found := proof{outcome: outcome, asked: true, status: scope.Answer.Status, answer: answer, size: answer.Size()}
	if scope.Answer = answer; rec.Saga != "" {
		found.size += tool.QuotedByUndo(&scope)
	}
	return found, nil
}

// settle applies a proof, or notes that it proves nothing, unless the call has moved on since it was probed.
func (found proof) settle(tx *change.Tx, probed *call.Call, reviewer string) {
	rec := tx.Call(probed.ID)
	if !found.asked || rec == nil || rec.State != call.Unknown || rec.Dispute != "" || rec.Send.Claim != probed.Send.Claim {
		return
	}
	if found.outcome == call.Unknown {
		rec.LastProbe = &call.Probe{At: tx.Now, Status: found.status, TooEarly: found.tooEarly}
		tx.Save(rec)
		return
	}
	tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallReconciled, Reviewer: reviewer, Status: found.status, Note: string(found.outcome)}))
	tx.Resolve(rec, call.Resolution{Outcome: found.outcome}, call.ByProbe, found.answer)
}

// probe is one claimed, scheduled probe. Its result is nil if it was never made,
// or was cut off by the gateway's closing, which says nothing of the upstream.
type probe struct {
	*Prober
	// rec is the call as the claim left it.
	rec *call.Call
}

func (p *probe) Unsent() *proof { return nil }

func (p *probe) Send(ctx context.Context) *proof {
	found, err := p.ask(ctx, p.rec, time.Time{})
	if ctx.Err() != nil {
		return nil
	}
	p.life.LogFailure(err)
	return &found
}

// Record settles the call or, failing that, lengthens the pause before its next probe. A success
// is left for a later probe to find again if its agent's share of the store has no room for it.
func (p *probe) Record(found *proof) error {
	if found == nil {
		return nil
	}
	if found.outcome == call.Succeeded {
		room := p.db.Space.Promise(p.life.Alive(), p.rec.Caller.Name(), found.size)
		if room == nil {
			found = &proof{outcome: call.Unknown}
		}
		defer room.Release()
	}
	return p.db.Update(p.life.Alive(), func(tx *change.Tx) error {
		found.settle(tx, p.rec, "")
		if rec := tx.Call(p.rec.ID); rec != nil && rec.State == call.Unknown && rec.ProbeAt.Equal(p.rec.ProbeAt) {
			rec.Probes++
			tx.ScheduleProbe(rec)
		}
		return nil
	})
}
