// Package rewind finds out how calls that have run would be undone, and starts the
// saga that undoes them. A preview and the rewind itself examine their calls alike.
package rewind

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

const (
	// MaxCalls is the most that one rewind takes.
	MaxCalls = 10_000
	// maxUndoBytes bounds the requests that one rewind builds, since they are stored in one commit.
	maxUndoBytes = 16 << 20
)

// Candidate is a call that a reviewer has chosen.
type Candidate struct {
	ID call.ID
	// Call is nil if the reviewer can see none with that ID.
	Call *call.Call
	// Earlier is what a saga or another rewind has made of it, if anything.
	Earlier compensate.UndoState
	// Refusal says why no rewind of the reviewer's may have the call. The fields below are set only if it is nil.
	Refusal *refusal.Error

	// Step is what the rewind would have for it, and Undos are the requests of that step.
	Step  *compensate.Step
	Undos []compensate.Undo
	// AsRead is its request under today's config, with its answer. Its Tool is nil if that config cannot read it.
	AsRead change.Matched

	// built says that Undos are not those stored with the call.
	built bool
	needs approvals.Needs
}

// examination is the state of one run of Examine.
type examination struct {
	ctx      context.Context
	db       *change.DB
	setup    *active.Setup
	reviewer approvals.Reviewer
	// sagas has those that the calls are steps of, and their rewinds.
	sagas map[string]*compensate.Saga
	// sameAddress says, for the calls that do not keep their upstream's address, whether it is today's.
	sameAddress map[call.ID]bool
	// archivedUntil is the time up to which the entries that would say that are archived.
	archivedUntil time.Time
}

// Examine gives visit each of the calls once, newest first. It changes nothing, and holds
// the body of one call at a time. An error from visit ends it.
func Examine(ctx context.Context, db *change.DB, setup *active.Setup, r approvals.Reviewer, ids []call.ID, visit func(*Candidate) error) error {
	if err := r.MayAct(); err != nil {
		return err
	}
	x := examination{ctx: ctx, db: db, setup: setup, reviewer: r}
	candidates, err := x.readCalls(ids)
	if err != nil {
		return err
	}
	var size int64
	for _, c := range candidates {
		if c.Call != nil {
			c.Earlier = x.sagas[c.Call.UndoSaga()].UndoOf(c.ID)
		}
		if c.Refusal = x.refusalFor(c.Call); c.Refusal == nil {
			if err := x.plan(&c); err != nil {
				return err
			}
		}
		for _, undo := range c.Undos {
			if size += undo.Request.Size(); size > maxUndoBytes {
				return refusal.New(refusal.BodyTooLarge, "Nothing was undone. The undos of these calls come to more than %s, which is the most for one rewind. "+
					"Rewind them in parts, the newest first.", humanize.IBytes(maxUndoBytes))
			}
		}
		if err := visit(&c); err != nil {
			return err
		}
	}
	return nil
}

// readCalls returns the candidates in order, and reads what the examination needs for all of them.
func (x *examination) readCalls(ids []call.ID) ([]Candidate, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	switch {
	case len(ids) == 0:
		return nil, refusal.New(refusal.InvalidRequest, "Nothing was undone. Name at least one call.")
	case len(ids) > MaxCalls:
		return nil, refusal.New(refusal.InvalidRequest, "Nothing was undone. A rewind takes at most %s calls, and this one names %s. Rewind them in parts, the newest first.",
			humanize.Comma(MaxCalls), humanize.Comma(int64(len(ids))))
	}
	found, err := records.Calls.Read(x.ctx, x.db.Records, records.CallIDs(ids)...)
	if err != nil {
		return nil, err
	}
	candidates := make([]Candidate, len(ids))
	for i, rec := range found {
		if rec != nil && !x.reviewer.Sees(rec.Caller.Tenant) {
			found[i] = nil
		}
		candidates[i] = Candidate{ID: ids[i], Call: found[i]}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(sentAt(b.Call).Compare(sentAt(a.Call)), cmp.Compare(b.ID, a.ID))
	})

	if x.sagas, err = records.ReadUndoSagas(x.ctx, x.db.Records, found); err != nil {
		return nil, err
	}
	return candidates, x.lookUpAddresses(candidates)
}

func sentAt(rec *call.Call) time.Time {
	if rec == nil || rec.Send == nil {
		return time.Time{}
	}
	return rec.Send.At
}

func conflict(format string, args ...any) *refusal.Error {
	return refusal.New(refusal.Conflict, format, args...)
}

var errNotKept = conflict("Its request is no longer kept, so no undo can be built.")

// refusalByRecord is the part of refusalFor that can change between an examination and the rewind's commit.
func refusalByRecord(rec *call.Call) *refusal.Error {
	switch {
	case rec == nil:
		return refusal.NoSuchCall
	case rec.Effect == config.Read:
		return conflict("It is a read, and changed nothing.")
	case rec.IsHook() && rec.HasLeft():
		return conflict("It is a coding agent's own tool, which only its host can run. The gateway cannot undo it.")
	case rec.State == call.Unknown:
		return conflict("It may have run, but its outcome is unknown. Resolve it first.")
	case rec.State == call.Sending:
		return conflict("It is still being sent. Undo it once it has ended.")
	case rec.State != call.Succeeded:
		return conflict("It is %s, so there is nothing to undo.", rec.State)
	case rec.Rewind != "":
		return conflict("It is already part of %s, which says what became of it.", rec.Rewind)
	case rec.Purged:
		return errNotKept
	}
	return nil
}

func (x *examination) refusalFor(rec *call.Call) *refusal.Error {
	if rec == nil {
		return refusal.NoSuchCall
	}
	saga := x.sagas[rec.UndoSaga()]
	if saga.UndoOf(rec.ID) == compensate.Undone {
		return conflict("It is already undone, by %s.", saga.Name())
	}
	if refused := refusalByRecord(rec); refused != nil {
		return refused
	}
	switch {
	case rec.Saga == "":
	case saga == nil || saga.Step(rec.ID) == nil:
		return conflict("It was a step of a saga that is no longer kept, and which may have undone it.")
	case !saga.State.Final() && !saga.Failed():
		return conflict("It is a step of the saga %s, which has not ended. Abort that saga to undo it.", rec.Saga)
	case saga.State != compensate.Completed:
		return conflict("It is a step of the saga %s, which has failed. That saga says what became of it.", rec.Saga)
	}
	same, found := x.sameAddress[rec.ID]
	switch {
	case same || x.setup.AddressIsAsSent(rec):
		return nil
	case !found && rec.Send.Address == 0 && !rec.Send.At.After(x.archivedUntil):
		return conflict("Only its ledger entry says which address of %s it ran with, and that entry is archived, so its undo could land in another system.", rec.Upstream)
	}
	return conflict("The address or the environment of its upstream %s is not the one that it ran with, so its undo could land in another system.", rec.Upstream)
}

// plan finds the undo of a call that may be rewound. It may still refuse the call.
func (x *examination) plan(c *Candidate) error {
	rec := c.Call
	body, err := records.ReadBody(x.ctx, x.db.Records, rec.ID)
	if body == nil {
		c.Refusal = errNotKept
		return err
	}
	tool, scope, unreadable := x.setup.ReadStored(rec, body)
	if unreadable == nil {
		c.AsRead = change.Matched{Tool: tool, Scope: scope}
	}
	c.needs = x.needsOf(rec, c.AsRead)
	if roles := c.needs.RolesLacking(x.reviewer); roles != "" {
		c.Refusal = refusal.New(refusal.Forbidden, "It needs a reviewer with the role %s.", roles)
		return nil
	}
	if c.AsRead.Scope.Answer, err = records.Answers.ReadOne(x.ctx, x.db.Records, string(rec.ID)); err != nil {
		return err
	}

	var asStep *compensate.Step
	if rec.Saga != "" {
		asStep = x.sagas[rec.Saga].Step(rec.ID)
	}
	switch c.Step = compensate.StepToRewind(rec, asStep); {
	case c.Step.Planned():
		stored, err := records.Undos.ReadOne(x.ctx, x.db.Records, string(rec.ID))
		if stored == nil {
			c.Refusal = errNotKept
			return err
		}
		c.Undos = *stored
	case unreadable != nil:
		c.Step.CannotPlan(unreadable)
	default:
		c.Undos, c.built = c.Step.Plan(x.setup.Config, tool, scope, c.AsRead.Scope.Answer), true
	}
	return nil
}

// needsOf is what approving a call took or, if it was never held, what that would take today.
// The agent's owner is left out: an owner asks for no role, and must not lift a lookalike's.
func (x *examination) needsOf(rec *call.Call, today change.Matched) approvals.Needs {
	if rec.Hold != nil {
		return rec.Hold.Terms().Needs().OfReviewers()
	}
	risk, tool := rec.Risk, cmp.Or(today.Tool, x.setup.Rules.Tool(rec.Upstream, rec.Tool))
	if tool == nil {
		return nil
	}
	if today.Tool != nil {
		risk = max(risk, riskToday(today.Tool, today.Scope))
	}
	levels := []config.Level{risk}
	if risk == config.Deny { // nobody can approve it, so it takes what the riskiest that names a role takes
		levels = []config.Level{config.Critical, config.High}
	}
	for _, level := range levels {
		terms, held := tool.Approval(level)
		if needs := terms.Needs().OfReviewers(); held && needs.RolesLacking(approvals.Reviewer{}) != "" {
			return needs
		}
	}
	return nil
}

func riskToday(tool *rules.Tool, scope request.Scope) config.Level {
	verdict, err := tool.Judge(&scope)
	if err != nil {
		return config.Deny
	}
	return verdict.Risk
}
