package compensate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// This file keeps an undo from overwriting someone else's work. A step's `before`
// read is repeated just after its write, and again before each try of its undo.
// If a field that is still to be restored differs between the two, nothing is sent.

// MaxReadAfterWrite bounds the read just after a write, for which the write's agent waits.
const MaxReadAfterWrite = 10 * time.Second

// Readings is what a call's target has looked like since the call ran. It belongs
// to the call, whichever saga comes to undo it.
type Readings struct {
	// After is the read from just after the write.
	After *request.Answer `cbor:"1,keyasint,omitempty"`
	// Cleared, if set, is compared with in place of After. It is the read from just
	// after a request of the undo that made way for the next, as a DELETE does for a POST.
	Cleared *request.Answer `cbor:"2,keyasint,omitempty"`
	// Checked is the read on which the undo last went ahead, and Undone is the undo's answer.
	Checked *request.Answer `cbor:"3,keyasint,omitempty"`
	Undone  *request.Answer `cbor:"4,keyasint,omitempty"`
	// Changes are what the latest check found.
	Changes []Change `cbor:"5,keyasint,omitempty"`
	// Tentative says that After followed an unknown outcome and shows no sign of the
	// write, so that the read after a repeat or a late answer replaces it.
	Tentative bool `cbor:"6,keyasint,omitempty"`
}

// History is a step's snapshot with the readings since.
type History struct {
	Before *request.Answer
	*Readings
}

// statusToolError is the status that an MCP tool's error is given. It is how a tool says 404.
const statusToolError = http.StatusUnprocessableEntity

// ShowsTarget reports whether the answer to a read says what its target holds, or
// that there is none. The answer may be nil.
func ShowsTarget(read *request.Request, answer *request.Answer) bool {
	switch {
	case answer == nil:
		return false
	case found(answer):
		return !answer.Partial
	case read.MCP != "":
		return answer.Status == statusToolError
	default:
		return answer.Status == http.StatusNotFound || answer.Status == http.StatusGone
	}
}

func found(answer *request.Answer) bool { return answer.Status/100 == 2 }

// Check is what must be compared before one try of a task.
type Check struct {
	Task Task
	// Read is the request that shows the target.
	Read *request.Request
	// Own is the history of the task's step.
	Own History
	// Later is that of the step that LaterOnTarget names; nil if there is none.
	Later *History

	undos []Undo
	// behindStuck says that a later step on the target is stuck. A field that has its
	// restored value may then be that step's doing, and its undo would change it again.
	behindStuck bool
}

// NewCheck returns the check that a task needs, or nil if it may just be sent.
// Undos are all those of its step.
func (s *Saga) NewCheck(task Task, undos []Undo, readings *Readings) *Check {
	step := s.Step(task.Call)
	i := slices.IndexFunc(undos[task.Action:], func(u Undo) bool { return u.Read != nil })
	switch {
	case i < 0, step.Overwrite:
		return nil
	case readings == nil || readings.After == nil:
		step.Unchecked = true
		return nil
	}
	behindStuck := s.first(Query{Set: stuckOn(step.Target), After: step.Place}) != nil
	return &Check{Task: task, Read: undos[task.Action+i].Read, undos: undos, behindStuck: behindStuck}
}

// LaterOnTarget returns the next step to have written to a step's target, if that
// one has been undone; else "".
func (s *Saga) LaterOnTarget(id call.ID) call.ID {
	step := s.Step(id)
	if later := s.first(Query{Set: onTarget(step.Target), After: step.Place}); later != nil && later.Undo() == Undone && !later.Overwrite {
		return later.Call
	}
	return ""
}

// EndRead notes that the read after a step's write has been made, or has failed.
func (s *Saga) EndRead(id call.ID, now time.Time) {
	step := s.Step(id)
	if s.State == Compensating && s.DueAt.Equal(step.ReadBy) {
		s.resume(now)
	}
	step.ReadBy = time.Time{}
}

// Verdict is how a check ends.
type Verdict uint8

const (
	// Clear lets the task be sent.
	Clear Verdict = iota
	// TargetChanged leaves it to a person.
	TargetChanged
	// TargetUnread has it checked again later, or leaves it to a person.
	TargetUnread
)

// Judge ends a check with the answer to its read, which is nil if there was none.
// It updates the step's readings.
func (s *Saga) Judge(c *Check, answer *request.Answer, cfg config.Sagas, now time.Time) Verdict {
	action := s.action(c.Task)
	if !ShowsTarget(c.Read, answer) {
		action.FailedReads++
		action.tryLater(action.FailedReads, answer, describeUnread(answer), cfg, now)
		s.resume(now)
		return TargetUnread
	}
	if s.wayJustCleared(c, now) {
		c.Own.Cleared = answer
	}
	var fields []string
	if c.Own.Changes, fields = c.changes(answer); len(fields) == 0 {
		c.Own.Checked = answer
		return Clear
	}
	action.State, action.Problem, action.At = Changed, strings.Join(fields, ", ")+" changed after the step", now
	s.resume(now)
	return TargetChanged
}

func describeUnread(answer *request.Answer) string {
	const problem = "its target could not be read to check for changes"
	switch {
	case answer == nil:
		return problem
	case answer.Partial:
		return problem + " (too large)"
	default:
		return fmt.Sprintf("%s (status %d)", problem, answer.Status)
	}
}

// clearedWithin is how soon after a request its target must be read, for what has
// changed there to count as that request's doing.
const clearedWithin = 5 * time.Second

// wayJustCleared reports whether this is the first read since a request of the same
// undo that went to the target and restored nothing.
func (s *Saga) wayJustCleared(c *Check, now time.Time) bool {
	if c.Task.Action == 0 {
		return false
	}
	previous, actions := c.undos[c.Task.Action-1], s.Step(c.Task.Call).Actions
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	atTarget := previous.Request.Upstream == c.Read.Upstream && (within(previous.Request.Path, c.Read.Path) || within(c.Read.Path, previous.Request.Path))
	firstRead := actions[c.Task.Action].Claim == 0 && actions[c.Task.Action].At.IsZero() && len(c.Own.Changes) == 0
	return len(previous.Guarded) == 0 && atTarget && firstRead && now.Sub(actions[c.Task.Action-1].At) < clearedWithin
}
