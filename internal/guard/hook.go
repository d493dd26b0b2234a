package guard

import (
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/hook"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// This file is a coding agent's own tools. Their calls take steps 1 to 3 of write.go like any other.
// The host runs the tool, so allow takes the place of steps 4 to 7, and the host's next event gives the outcome.

// HookRun is what a host's event says of one run of a tool, besides the request.
type HookRun struct {
	// Ref and ParentRef are as in hook.Event.
	Ref, ParentRef string
	// Wait bounds the wait for an approval, as the hold's own does.
	Wait time.Duration
}

const (
	// workspaceKept is how long a session's workspace outlasts its latest event, give or take workspaceRenewal.
	workspaceKept, workspaceRenewal = 30 * 24 * time.Hour, 24 * time.Hour
	workspaceOverhead               = 256
)

var (
	errNoWorkspace = refusal.New(refusal.Conflict, "The gateway did not see this session begin, so it does not know its workspace. "+
		"Ask the user to quit the coding agent, and to start or resume the session while the gateway is running.")
	errReadUnmarked = refusal.New(refusal.StoreUnavailable, "The gateway could not note this read on the session.")
)

// Workspace returns the folder in which a session began. The first folder that is offered for it stays; "" offers none.
func (g *Guard) Workspace(ctx context.Context, in *Incoming, offered string) (string, error) {
	id := g.db.Digests.SessionKey(in.Caller, in.Attribution.Session)
	known, err := records.Workspaces.ReadOne(ctx, g.db.Records, id)
	if err != nil {
		return "", err
	}
	if known != nil && known.SweepAt.Sub(txn.Now()) > workspaceKept-workspaceRenewal {
		return known.Folder, nil
	}
	var folder string
	err = g.db.Update(ctx, func(tx *change.Tx) error {
		switch stored := records.Workspaces.Get(tx.Tx, id); {
		case stored != nil:
			folder = stored.Folder
			tx.UseReserve() // it takes no more room
		case offered == "":
			return errNoWorkspace
		case !tx.TakeSpace(ctx, in.Caller.Name(), int64(workspaceOverhead+len(offered))):
			return errNoSpace
		default:
			folder = offered
		}
		records.Workspaces.Put(tx.Tx, id, &records.Workspace{Folder: folder, SweepAt: tx.Now.Add(workspaceKept)})
		return nil
	})
	return folder, err
}

func (g *Guard) hookID(in *Incoming, ref string) string {
	return g.db.Digests.HookID(in.Caller, in.Attribution.Session, ref)
}

// allowRead is passRead for a host's tool. The output goes straight to the model, so its marks are left first.
func (g *Guard) allowRead(req *liveRequest) Reply {
	if !g.leaveMarks(req.ctx, req.session(), req.marks, req.marksLeft(nil)) {
		return Reply{Refusal: errReadUnmarked}
	}
	if req.setup.Config.Ledger.Reads {
		g.db.RecordSoon(req.setup, req.readEntry())
	}
	return Reply{Allowed: true}
}

// allow is claim for a host's tool. It spends the call's approval and charges its budgets,
// and of several hooks that get here for one call, only one commit wins.
func (tx *writeTx) allow(rec *call.Call) nextAction {
	req := tx.req
	hookID := tx.guard.hookID(req.Incoming, req.Hook.Ref)
	earlier := tx.CallWithKey(hookID)
	rec.Send = &call.Send{
		Claim: newClaim(), At: tx.Now, Deadline: tx.Now, Address: tx.Setup.Address(rec.Upstream),
		Ambiguous: earlier != nil && earlier.AwaitsReport(tx.Now),
	}
	tx.BindOwnKey(hookID, rec)
	tx.Move(rec, call.Allowed, "", ledger.Entry{})
	if left := req.marksLeft(rec); left != nil {
		tx.LeaveMarks(req.ctx, req.session(), left)
	}
	return nextAction{reply: Reply{Call: rec, Allowed: true}}
}

// allowedAsCommand finds the call for a patch that Codex asks about a second time: it has just
// asked about the shell command that consists of it. That is one run, and needs one approval.
func (tx *writeTx) allowedAsCommand() *call.Call {
	req := tx.req
	if req.Hook == nil || req.Hook.ParentRef == "" {
		return nil
	}
	parentID := tx.guard.hookID(req.Incoming, req.Hook.ParentRef)
	rec := tx.CallWithKey(parentID)
	if rec == nil || rec.Fingerprint != req.identity.Fingerprint || !rec.AwaitsReport(tx.Now) || tx.PauseOn(rec) != nil {
		return nil
	}
	tx.Unbind(parentID) // so that no third event finds it
	tx.BindOwnKey(tx.guard.hookID(req.Incoming, req.Hook.Ref), rec)
	tx.Save(rec)
	return rec
}

// ReportOutcome records what a host says after it has run a tool, and returns that tool's call. That is nil for a plain read,
// for a run that the gateway did not allow, and where the report could be another call's. Only the first report of a run counts.
func (g *Guard) ReportOutcome(ctx context.Context, in *Incoming, outcome hook.Outcome) (rec *call.Call, err error) {
	err = g.db.Update(ctx, func(tx *change.Tx) error {
		if rec = tx.CallWithKey(g.hookID(in, in.Hook.Ref)); rec != nil && rec.Send.Ambiguous {
			rec = nil
		}
		if rec == nil || !rec.AwaitsReport(tx.Now) {
			return nil
		}
		tx.UseReserve()
		switch outcome {
		case hook.Succeeded:
			tx.Move(rec, call.Succeeded, call.ByHost, ledger.Entry{})
		case hook.Failed:
			tx.Move(rec, call.Failed, call.ByHost, ledger.Entry{})
		case hook.Ran:
			rec.Cause = call.Ran
			tx.Save(rec)
			tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallRan}))
		}
		return nil
	})
	return rec, err
}
