package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// sagaRun is the saga around one program.
type sagaRun struct {
	agent client.Agent
	id    string
	wait  time.Duration
	out   io.Writer
}

func (r sagaRun) say(format string, args ...any) {
	fmt.Fprintln(r.out, display.Visible(fmt.Sprintf(format, args...)))
}

func (r sagaRun) complete(ctx context.Context) error {
	saga, err := r.agent.Complete(ctx, r.id)
	switch {
	case err == nil:
		r.say("Saga %s completed (steps: %d).", r.id, len(saga.Steps))
		return nil
	case client.Refused(err, refusal.NotFound):
		// Either it never had a step, or it is another caller's. Only an abort tells which.
		if saga, err = r.agent.Abort(ctx, r.id); err != nil {
			return r.notEnded(err)
		}
		if len(saga.Steps) == 0 {
			r.say("The program took no step in saga %s.", r.id)
			return nil
		}
	case !client.Refused(err, refusal.SagaClosed) && !client.Refused(err, refusal.InFlight):
		return r.notEnded(err)
	}
	r.say("The program succeeded, but saga %s cannot complete.", r.id)
	return r.report(ctx)
}

func (r sagaRun) abort(ctx context.Context, failure error) error {
	// The abort goes first: under "2>&1 | tee", Ctrl-C has closed the pipe, and printing would end this process.
	_, err := r.agent.Abort(ctx, r.id)
	r.say("The program failed (%v).", failure)
	if err != nil && !client.Refused(err, refusal.SagaClosed) {
		return r.notEnded(err)
	}
	return r.report(ctx)
}

func (r sagaRun) notEnded(err error) error {
	if client.Refused(err, refusal.NotFound) {
		return fmt.Errorf(`saga %s belongs to another caller, so it was neither completed nor undone, and its steps may stand.
This command must send the same credentials as the program: see %s and --header in "gateway saga run --help"`, r.id, agentTokenVar)
	}
	return fmt.Errorf("saga %s may still be open, and its steps may stand: %w", r.id, err)
}

// report waits for the undoing, and says what is left of a saga that did not end well.
func (r sagaRun) report(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, r.wait)
	defer cancel()
	saga, err := r.agent.AwaitUndo(waiting, r.id)
	if errors.Is(err, context.DeadlineExceeded) {
		saga, err = r.agent.Saga(ctx, r.id)
	}
	if err != nil {
		return fmt.Errorf("cannot tell what is left of saga %s: %w", r.id, err)
	}
	for _, step := range slices.Backward(saga.Steps) {
		r.say("  %s  %s: %s", step.Call, cmp.Or(step.Tool, "(no tool)"), step.Describe())
	}
	return r.verdict(saga)
}

func (r sagaRun) verdict(saga wire.Saga) error {
	switch saga.State {
	case compensate.Compensated:
		if len(saga.Steps) == 0 {
			r.say("The program took no step in saga %s.", r.id)
		} else {
			r.say("Saga %s is compensated. %s", r.id, saga.Standing())
		}
		return errFindings
	case compensate.Completed:
		if slices.ContainsFunc(saga.Steps, func(step wire.Step) bool { return step.Rewind != "" }) {
			return fmt.Errorf("saga %s had already completed, and a person has since asked to undo steps of it", r.id)
		}
		return fmt.Errorf("saga %s had already completed, so its steps stand", r.id)
	case compensate.Compensating:
		return fmt.Errorf("saga %s is still being undone after %s; the gateway goes on with it", r.id, r.wait)
	case compensate.Open:
		return fmt.Errorf("saga %s is left open, since a step has not ended; resume it with --id, or have a reviewer end it", r.id)
	default:
		return fmt.Errorf("saga %s needs a person: it is in the reviewers' inbox", r.id)
	}
}
