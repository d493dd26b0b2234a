package wire

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"toolgate/compensate"
	"toolgate/internal/call"
)

// This file has the words in which agents, pages and the command line say what is left of a saga.

var undoWords = map[compensate.UndoState]string{
	compensate.NoUndo:       "succeeded, and needs no undo",
	compensate.Ready:        "succeeded, and is not undone",
	compensate.Undoing:      "is being undone",
	compensate.Undone:       "undone",
	compensate.Missing:      "NOT UNDONE: its tool has no undo",
	compensate.Unrenderable: "NOT UNDONE: its undo could not be built",
	compensate.GaveUp:       "NOT UNDONE: its undo failed",
	compensate.Changed:      "NOT UNDONE: its undo would overwrite a later change",
	compensate.Resolved:     "dealt with by a person",
}

var requestWords = map[compensate.UndoState]string{
	compensate.Ready:    "not sent",
	compensate.Undoing:  "being sent",
	compensate.Undone:   "done",
	compensate.GaveUp:   "failed",
	compensate.InDoubt:  "may have run",
	compensate.Changed:  "held back",
	compensate.Resolved: "left to a person",
}

// Describe says on one line what is left of the step, and of each request if its undo has got part of the way.
func (step Step) Describe() string {
	if len(step.Requests) < 2 || step.Undo == compensate.Undone || step.Requests[0].State == compensate.Ready && step.Requests[0].Attempts == 0 {
		return step.Headline()
	}
	each := make([]string, len(step.Requests))
	for i, r := range step.Requests {
		each[i] = r.Request + ": " + r.Describe()
	}
	return step.Headline() + " (" + strings.Join(each, "; ") + ")"
}

// DescribeUndo is Describe for a call that ran in a saga that has since failed, or that a
// rewind has taken, and "" for any other. The saga may be nil.
func DescribeUndo(saga *compensate.Saga, id call.ID) string {
	if saga.UndoOf(id) == "" {
		return ""
	}
	return NewStep(saga.Step(id)).Describe()
}

// Headline is Describe without the requests.
func (step Step) Headline() string {
	switch {
	case step.State == call.Unknown:
		return "MAY HAVE RUN: its outcome is unknown"
	case !step.State.Final():
		return "still " + string(step.State)
	case step.State != call.Succeeded:
		return string(step.State) + ", so nothing to undo"
	}
	words := step.undoWords()
	if step.Problem != "" && step.Undo != compensate.Resolved {
		words += ": " + step.Problem
	}
	switch {
	case step.Unchecked:
		words += ", unchecked: the gateway could not tell whether it overwrote someone's change"
	case step.Overwrite && step.Undo == compensate.Undone:
		words += ", overwriting any later change as a person chose"
	}
	return words
}

// undoWords never says "not undone" of an undo that has run in part, or may have,
// since that invites doing all of it again.
func (step Step) undoWords() string {
	done := slices.IndexFunc(step.Requests, func(r UndoRequest) bool { return r.State != compensate.Undone })
	switch {
	case done < 0, step.Undo == compensate.Resolved, step.Undo == compensate.Undoing:
		return undoWords[step.Undo]
	case done > 0:
		return fmt.Sprintf("PARTLY UNDONE: %d of its undo's %d requests succeeded", done, len(step.Requests))
	case step.Requests[0].MayHaveRun:
		return "may have been undone: its undo got no trustworthy answer"
	default:
		return undoWords[step.Undo]
	}
}

// Describe says in a few words where the request stands.
func (r UndoRequest) Describe() string {
	words := []string{requestWords[r.State]}
	if !r.NextTryAt.IsZero() {
		words[0] = "to be tried again at " + r.NextTryAt.UTC().Format(time.RFC3339)
	}
	if r.MayHaveRun && r.State != compensate.InDoubt {
		words = append(words, "an earlier try may have run")
	}
	if r.Status != 0 {
		words = append(words, fmt.Sprint("status ", r.Status))
	}
	if r.Attempts > 1 {
		words = append(words, fmt.Sprint(r.Attempts, " tries"))
	}
	return strings.Join(words, ", ")
}

// Standing says in a sentence what the saga's state means for its steps.
func (s Saga) Standing() string {
	switch {
	case s.State == compensate.Open:
		return "It is open, and takes more steps."
	case s.State == compensate.Completed:
		return s.completedStanding()
	case s.State == compensate.Compensating:
		return "It did not complete, and is being undone." + s.waiting()
	case s.State == compensate.Compensated && s.count(Step.dealtWith) > 0:
		return "It did not complete, and a person has dealt with what the gateway did not undo."
	case s.State == compensate.Compensated:
		return "It did not complete, and each of its steps is undone or needs no undo."
	case !s.Failed:
		return "Its agent went quiet before it ended. Its steps still stand."
	case s.count(Step.surelyLeft) > 0:
		return "It did not complete, and some of what it did still stands."
	default:
		return "It did not complete, and some of what it did may still stand."
	}
}

// waiting is a sentence, with a space in front, on why the undoing has stopped for now.
func (s Saga) waiting() string {
	if s.WaitsFor == "" {
		return ""
	}
	return fmt.Sprintf(" The next undo waits, because %s is failing, and will go by itself.", s.WaitsFor)
}

func (s Saga) completedStanding() string {
	taken := s.count(func(step Step) bool { return step.Rewind != "" })
	if taken == 0 {
		return "It is complete, and its steps stand."
	}
	return fmt.Sprintf("It is complete, but a person has since asked to undo %d of its %s, and the gateway has undone %d.",
		taken, english.Plural(len(s.Steps), "step", ""), s.count(func(step Step) bool { return step.Undo == compensate.Undone }))
}

// Standing is that of a Saga, but knows that nothing has failed where a person made a rewind.
func (s AdminSaga) Standing() string {
	switch {
	case s.Rewind == nil:
		return s.Saga.Standing()
	case s.State == compensate.Compensating:
		return "Its calls are being undone." + s.waiting()
	case s.State == compensate.Compensated && s.count(Step.dealtWith) > 0:
		return "A person has dealt with the calls that the gateway did not undo."
	case s.State == compensate.Compensated:
		return "Each of its calls is undone, or needs no undo."
	case s.count(Step.surelyLeft) > 0:
		return "Some of its calls are not undone."
	default:
		return "Some of its calls may not be undone."
	}
}

func (s Saga) count(is func(Step) bool) (n int) {
	for _, step := range s.Steps {
		if is(step) {
			n++
		}
	}
	return n
}

func (step Step) dealtWith() bool { return step.Undo == compensate.Resolved }

func (step Step) surelyLeft() bool {
	return (step.Undo.Stuck() || step.Undo == compensate.Ready) && !slices.ContainsFunc(step.Requests, func(r UndoRequest) bool { return r.MayHaveRun })
}

// UndoLabel is what a list says beside a call that has succeeded; "" if it plainly stands.
func UndoLabel(undo compensate.UndoState) string {
	switch undo {
	case compensate.Undone:
		return "undone"
	case compensate.InDoubt:
		return "may be undone"
	case compensate.Undoing:
		return "being undone"
	case compensate.Resolved:
		return "dealt with"
	case compensate.Ready, compensate.GaveUp, compensate.Changed: // some of its requests may have run
		return "undo unfinished"
	default:
		return ""
	}
}

func describeAct(act compensate.Act) string {
	steps := english.Plural(act.Steps, "step", "")
	switch {
	case act.Kind == compensate.Retried && act.Steps == 0:
		return "asked for a retry, which had nothing that it could send"
	case act.Kind == compensate.Retried:
		words := "retried the undo of " + steps
		if act.Leave.ResendUnknown {
			words += ", even where it may have run"
		}
		if act.Leave.Overwrite {
			words += ", overwriting later changes"
		}
		return words
	case act.Kind == compensate.DealtWith && act.Steps == 0: // an earlier version did not count them
		return "marked what was left as dealt with"
	case act.Kind == compensate.DealtWith:
		return "marked " + steps + " as dealt with"
	}
	return string(act.Kind) + " it"
}
