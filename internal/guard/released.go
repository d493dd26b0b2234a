package guard

import (
	"context"
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
)

// Under `run: on_approval`, one grant can leave the gateway many calls to send: the approved one,
// and the holds that it releases. They may be drafts of one file, so they go one at a time, in the
// order in which their agent made them.

// queuePatience is how much longer than for its approval a request waits for its call's turn.
const queuePatience = 5 * time.Second

var errQueued = refusal.New(refusal.InFlight, "This call has been approved, and waits behind earlier calls that the same grant has released. Send the same request again to get its result; do not change it.")

// isQueued reports whether a request must leave its approved call to runGranted, as its turn has not come.
// A paused call is not queued, since the pause is what its agent must be told of.
func (tx *writeTx) isQueued(rec *call.Call) bool {
	if rec.GrantID() == "" || !isUnderWay(rec) || tx.PauseOn(rec) != nil {
		return false
	}
	g := tx.Grant(rec.GrantID())
	return g != nil && g.Revocation == nil && g.Turn != rec.ID
}

// runGranted sends a grant's calls until one cannot go yet. Each stays due, so the job comes back for the rest.
func (g *Guard) runGranted(ctx context.Context, grantID string) error {
	given, err := records.Grants.ReadOne(ctx, g.db.Records, grantID)
	if err != nil || given != nil && !given.CatchUpAt.IsZero() { // an older hold may yet be released
		return err
	}
	var queue []call.ID
	for rec, err := range records.EachCall(ctx, g.db.Records, call.Approved) {
		if err != nil {
			return err
		}
		if rec.GrantID() == grantID && isUnderWay(rec) {
			queue = append(queue, rec.ID)
		}
	}
	for _, id := range slices.Backward(queue) {
		if err := g.runApproved(ctx, string(id)); err != nil || g.life.Serving().Err() != nil {
			return err
		}
		if rec, err := records.Calls.ReadOne(ctx, g.db.Records, string(id)); err != nil || rec != nil && isUnderWay(rec) {
			return err
		}
	}
	return nil
}

// takeGrantsTurn reports false while the gateway, on any replica, is sending another of the calls of this one's grant, or has an older one to send again.
func (tx *writeTx) takeGrantsTurn(rec *call.Call) bool {
	if rec.GrantID() == "" {
		return true
	}
	g := tx.Grant(rec.GrantID())
	if g == nil || g.Turn == rec.ID {
		return true
	}
	if last := tx.Call(g.Turn); last != nil && (last.State == call.Sending || last.ID < rec.ID && isUnderWay(last)) {
		return false
	}
	g.Turn = rec.ID
	tx.SaveGrant(g)
	return true
}
