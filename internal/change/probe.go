package change

import (
	"time"

	"toolgate/internal/backoff"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// The pause before an unknown call's first probe doubles up to maxProbePause.
const (
	firstProbePause = 250 * time.Millisecond
	maxProbePause   = 10 * time.Minute
)

// ScheduleProbe sets when an unknown call is next probed, if this replica can probe it or another might.
func (tx *Tx) ScheduleProbe(rec *call.Call) {
	rec.ProbeAt = time.Time{}
	if rec.Dispute == "" && (tx.CanProbe(rec) || tx.ProbeIsLeftToOthers(rec)) {
		rec.ProbeAt = tx.Now.Add(backoff.Doubling(firstProbePause, rec.Probes, maxProbePause))
		// The deadline is the first moment at which a probe's "not sent" is believed.
		if tx.Now.Before(rec.Send.Deadline) && rec.Send.Deadline.Before(rec.ProbeAt) {
			rec.ProbeAt = rec.Send.Deadline
		}
	}
	tx.Save(rec)
}

// CanProbe reports whether the tool that a call's request matches today has a
// `reconcile`. That need not be the tool, if any, that it matched when it was sent.
func (tx *Tx) CanProbe(rec *call.Call) bool {
	if !tx.Setup.HasProbes(rec.Upstream) {
		return false
	}
	head := tx.Head(rec.ID)
	if head == nil {
		return false
	}
	// The body has no part in matching, and may be large.
	sent := head.Request
	tool, _, err := tx.Setup.Read(&request.Request{Upstream: sent.Upstream, Method: sent.Method, Path: sent.Path, MCP: sent.MCP}, rec.Caller)
	return err == nil && tool.Config != nil && tool.Config.Reconcile != nil
}

// ProbeIsLeftToOthers is LeftToOthers for probing a call.
func (tx *Tx) ProbeIsLeftToOthers(rec *call.Call) bool {
	return tx.LeftToOthers(rec.Policy, func() bool { return tx.CanProbe(rec) })
}
