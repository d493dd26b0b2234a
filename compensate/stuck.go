package compensate

import (
	"cmp"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// This file is what a person can do with a failed saga that needs attention.

// Leave is what a person allows a retry to do that the gateway would not do by itself.
type Leave struct {
	// ResendUnknown is their word that the undos which may have run did not.
	ResendUnknown bool `cbor:"1,keyasint,omitempty"`
	// Overwrite sends the undos that their checks have held back, whatever has changed.
	Overwrite bool `cbor:"2,keyasint,omitempty"`
}

// Retry gives stuck undos a fresh set of tries, and returns their steps, some of
// which may need planning. One that could run twice stays as it is.
func (s *Saga) Retry(leave Leave, now time.Time) (retried []*Step, err error) {
	if err := s.stuck(); err != nil {
		return nil, err
	}
	for _, step := range s.all(leftSteps) {
		if step.Undo().Stuck() && (!step.Planned() || step.retry(leave, now)) {
			retried = append(retried, step)
		}
	}
	s.resume(now)
	return retried, nil
}

// retry reports whether the request at which the step's undo is stuck is to be tried again.
func (s *Step) retry(leave Leave, now time.Time) bool {
	a := &s.Actions[s.nextAction()]
	inDoubt := a.MayHaveRun()
	switch {
	case leave.ResendUnknown:
		a.DoubtSince = time.Time{}
	case !a.maySend(now):
		return false
	case inDoubt:
		a.DoubtSince = cmp.Or(a.DoubtSince, a.At) // format 1 did not keep it
	}
	// While a try may have run, its key is what stops the next from running too.
	if refused := a.Refused || a.FromFormat1() && call.StateForStatus(a.Status) == call.Failed; refused && !inDoubt {
		a.SpentKeys++
	}
	s.Overwrite = leave.Overwrite && s.MayOverwrite()
	a.State, a.At, a.Problem, a.Status, a.Attempts, a.FailedReads, a.Refused = Ready, time.Time{}, "", 0, 0, 0, false
	return true
}

// MayOverwrite reports whether leave to overwrite applies to the step. It does not to
// one that is stuck for another reason, whose changes nobody has been shown.
func (s *Step) MayOverwrite() bool {
	return s.Undo().Stuck() && s.Planned() && (s.Overwrite || s.Actions[s.nextAction()].stoppedByCheck())
}

// Choice is what a person wants done with an undo that is waiting.
type Choice string

const (
	// Send has the gateway undo the step.
	Send Choice = "send"
	// Skip says that the person has dealt with the step.
	Skip Choice = "skip"
)

// Waiting returns the steps of a stuck saga whose undos have not had their turn, newest first.
func (s *Saga) Waiting() (ids []call.ID) {
	if s.stuck() != nil {
		return nil
	}
	for _, step := range slices.Backward(s.all(readySteps)) {
		ids = append(ids, step.Call)
	}
	return ids
}

// Resolve takes a person's word that the steps that could not be undone have been
// dealt with. They may have dealt with a waiting step too, so each needs their choice.
func (s *Saga) Resolve(vote approvals.Vote, choices map[call.ID]Choice) error {
	if err := s.stuck(); err != nil {
		return err
	}
	if s.anyStep(unfinished) {
		return refusal.New(refusal.Conflict, "A step of this saga is still unknown. Resolve that call first.")
	}
	if err := checkChoices(s.Waiting(), choices); err != nil {
		return err
	}
	act := Act{Kind: DealtWith, Vote: vote}
	for _, step := range slices.Concat(s.all(leftSteps), s.all(readySteps)) {
		if step.Undo().Stuck() || choices[step.Call] == Skip {
			step.Override, step.ResolvedBy = Resolved, vote.Reviewer.Name
			act.Steps++
		}
	}
	s.Note(act)
	s.Resolution = &vote
	s.resume(vote.At)
	return nil
}

func checkChoices(waiting []call.ID, choices map[call.ID]Choice) error {
	for id, choice := range choices {
		if choice != Send && choice != Skip {
			return refusal.New(refusal.InvalidRequest, "The choice for a waiting undo is %q or %q, and not %.40q.", Send, Skip, choice)
		}
		if !slices.Contains(waiting, id) {
			return refusal.New(refusal.Conflict, "No undo of the call %.40q is waiting in this saga. Nothing has been changed.", id)
		}
	}
	if open := slices.DeleteFunc(waiting, func(id call.ID) bool { return choices[id] != "" }); len(open) > 0 {
		return refusal.New(refusal.Conflict, "The undos of these calls are still waiting: %v. Choose for each: send it, or skip it if you have dealt with that step too. "+
			"Nothing has been changed.", open)
	}
	return nil
}

func (s *Saga) stuck() error {
	if s.State != NeedsAttention {
		return refusal.New(refusal.Conflict, "This saga %s, and needs no attention.", s.State.Phrase())
	}
	if !s.Failed() {
		return refusal.New(refusal.Conflict, "This saga timed out before it ended. Complete it or abort it.")
	}
	return nil
}
