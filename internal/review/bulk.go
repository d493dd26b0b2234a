package review

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
)

const (
	// maxBulkCalls is how many calls one request may decide.
	maxBulkCalls = 10_000
	// bulkWorkers is how many of them are worked on at once.
	bulkWorkers = 8
	// bulkProbeTime bounds all the probes of one request together.
	bulkProbeTime = 20 * time.Second
)

var errNoTimeToProbe = refusal.New(refusal.UpstreamUnreachable,
	"This call was not probed, because the probes before it took up the %s that one request may. Reconcile it again.", bulkProbeTime)

// CallReport says what became of one call among many.
type CallReport struct {
	ID call.ID
	// Call is as it stands afterwards. It is nil if the reviewer cannot see it, or it could not be read.
	Call *call.Call
	// Refusal is nil if what was asked was done. A probe that proves nothing leaves its call unknown, with no refusal.
	Refusal *refusal.Error
}

// ResolveAll is Resolve for each call. It returns an error only if it has changed nothing.
func (d *Decisions) ResolveAll(ctx context.Context, r approvals.Reviewer, ids []call.ID, said Statement) ([]CallReport, error) {
	if err := said.check(); err != nil {
		return nil, err
	}
	if len(said.Response) > 0 && len(ids) > 1 {
		// Each call's undo would be built from it, and so would undo the same thing.
		return nil, refusal.New(refusal.InvalidRequest, "A response belongs to one call. Leave it out, or resolve the calls one by one.")
	}
	said.ofMany = true
	return d.decideAll(ctx, r, ids, func(id call.ID) (*call.Call, error) { return d.Resolve(ctx, r, id, said) })
}

// ReconcileAll is Reconcile for each call. It returns an error only if it has changed nothing.
func (d *Decisions) ReconcileAll(ctx context.Context, r approvals.Reviewer, ids []call.ID) ([]CallReport, error) {
	giveUpAt := time.Now().Add(bulkProbeTime)
	return d.decideAll(ctx, r, ids, func(id call.ID) (*call.Call, error) { return d.reconcileBy(ctx, r, id, giveUpAt) })
}

// decideAll reports on each id, in order. A call that is named twice is decided once.
func (d *Decisions) decideAll(ctx context.Context, r approvals.Reviewer, ids []call.ID, decide func(call.ID) (*call.Call, error)) ([]CallReport, error) {
	if err := r.MayAct(); err != nil {
		return nil, err
	}
	switch {
	case len(ids) == 0:
		return nil, refusal.New(refusal.InvalidRequest, "No call was chosen. Choose at least one.")
	case len(ids) > maxBulkCalls:
		return nil, refusal.New(refusal.InvalidRequest, "%d calls were chosen, and one request takes at most %d. Choose fewer.", len(ids), maxBulkCalls)
	}
	reports := make([]CallReport, len(ids))
	firstAt := make(map[call.ID]int, len(ids))
	var workers errgroup.Group
	workers.SetLimit(bulkWorkers)
	for i, id := range ids {
		if _, repeated := firstAt[id]; repeated {
			continue
		}
		firstAt[id] = i
		workers.Go(func() error {
			reports[i] = d.decideOne(ctx, r, id, decide)
			return nil
		})
	}
	_ = workers.Wait() // each failure is in its report
	for i, id := range ids {
		reports[i] = reports[firstAt[id]]
	}
	return reports, nil
}

func (d *Decisions) decideOne(ctx context.Context, r approvals.Reviewer, id call.ID, decide func(call.ID) (*call.Call, error)) CallReport {
	rec, err := decide(id)
	if err == nil {
		return CallReport{ID: id, Call: rec}
	}
	if rec == nil {
		rec, _ = records.CallSeenBy(ctx, d.db.Records, r, id) // the refusal is what matters
	}
	return CallReport{ID: id, Call: rec, Refusal: d.db.Refusal(err)}
}
