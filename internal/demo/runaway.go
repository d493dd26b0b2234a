package demo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

// Each charge of the runaway is too small for any rule.
const (
	runawayAmount  = 95
	runawayCharges = 4
	runawaySession = "night-shift"
)

// runaway is the agent in a loop, stopped and rewound by a reviewer.
func (d *Demo) runaway(ctx context.Context) error {
	d.scene("The agent runs away, is stopped, and is rewound")
	looping, before := charge(runawayAmount, "A-4"), d.opts.Shop.Counts()
	looping.session = runawaySession
	for range runawayCharges {
		d.expectCharge(runawayAmount)
		if _, err := d.post(ctx, looping, http.StatusCreated); err != nil {
			return err
		}
	}
	d.say("It is stuck in a loop, in no saga, and no single charge is large enough to be held.")

	admin := client.NewAdmin(d.opts.AdminURL, d.adminToken)
	d.pause(ctx)
	d.say("A reviewer presses Stop on the Agents page, or runs: gateway pause --agent %s", agentName)
	stop, err := admin.Pause(ctx, wire.PauseRequest{PauseScope: wire.PauseScope{Agent: agentName}, Comment: "It charges one order again and again."})
	if err != nil {
		return err
	}
	if _, err := d.post(ctx, looping, http.StatusLocked); err != nil {
		return err
	}

	d.pause(ctx)
	d.say("Then they undo that run: gateway calls undo --session %s", runawaySession)
	if err := d.rewind(ctx, admin); err != nil {
		return err
	}
	d.want.Refunds += runawayCharges
	d.want.AmountRefunded += runawayCharges * runawayAmount
	after := d.opts.Shop.Counts()
	d.say("By the shop's own count, the loop charged %d and %d has been refunded. The reviewer resumes the agent.",
		after.AmountCharged-before.AmountCharged, after.AmountRefunded-before.AmountRefunded)
	_, err = admin.Resume(ctx, stop.ID)
	return err
}

// rewind undoes the runaway's calls, and says what became of each.
func (d *Demo) rewind(ctx context.Context, admin client.Admin) error {
	calls, err := admin.RewindCandidates(ctx, url.Values{"session": {runawaySession}})
	if err != nil {
		return err
	}
	rewind, err := admin.Rewind(ctx, calls, "", "Rewound by the demo.")
	for err == nil && rewind.State == compensate.Compensating {
		time.Sleep(20 * time.Millisecond)
		rewind, err = admin.Saga(ctx, rewind.ID)
	}
	if err != nil {
		return err
	}
	for i, step := range slices.Backward(rewind.Steps) {
		d.say("    %-8s %s", fmt.Sprint(step.Tool, " ", i+1), step.Describe())
	}
	if rewind.State != compensate.Compensated {
		return unexpected("the rewind is %s, not %s", rewind.State, compensate.Compensated)
	}
	return nil
}
