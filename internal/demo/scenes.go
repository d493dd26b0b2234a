package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

const (
	smallAmount   = 20
	largeAmount   = 500
	changedAmount = 5000
	lampPrice     = 80
)

// request is a POST with a JSON body.
type request struct {
	path, body, key, saga, session string
}

func (r request) header() http.Header {
	header := http.Header{}
	if r.key != "" {
		header.Set("Idempotency-Key", r.key)
	}
	if r.saga != "" {
		header.Set(wire.SagaHeader, r.saga)
	}
	if r.session != "" {
		header.Set(wire.SessionHeader, r.session)
	}
	return header
}

func charge(amount int, order string) request {
	return request{path: "/shop/charges", body: fmt.Sprintf(`{"amount":%d,"order":%q}`, amount, order)}
}

func (r request) keyed(key string) request {
	r.key = key
	return r
}

func (r request) in(saga string) request {
	r.saga = saga
	return r
}

var (
	small = charge(smallAmount, "A-1").keyed("pay-A-1")
	large = charge(largeAmount, "A-2")
)

func (d *Demo) expectCharge(amount int64) {
	d.want.Charges++
	d.want.AmountCharged += amount
}

func (d *Demo) smallCharge(ctx context.Context) error {
	d.scene("A small charge goes straight through")
	d.expectCharge(smallAmount)
	_, err := d.post(ctx, small, http.StatusCreated)
	return err
}

func (d *Demo) retry(ctx context.Context) error {
	d.scene("The agent loses the answer, and tries again")
	answer, err := d.post(ctx, small, http.StatusCreated)
	if err != nil {
		return err
	}
	if answer.Header.Get(wire.ReplayedHeader) == "" {
		return unexpected("the retry was not replayed")
	}
	d.say("The same answer, from the gateway's record. The shop never heard of the retry.")
	return nil
}

func (d *Demo) largeCharge(ctx context.Context) error {
	d.scene("A large charge waits for a person")
	answer, err := d.post(ctx, large, http.StatusPreconditionRequired)
	if err != nil {
		return err
	}
	problem := answer.Problem()
	if problem == nil || problem.Call == nil {
		return unexpected("the gateway did not hold the charge")
	}
	held := problem.Call
	if d.opts.Auto {
		err = d.approve(ctx, held)
	} else {
		d.gap()
		d.say("That person is you. Open this link, read the call, and approve it (or reject it):")
		d.gap()
		d.say("    %s", d.bold(d.opts.SignInLink))
		d.gap()
		d.say("No browser here? In another terminal:")
		d.say("    %s", d.approvalCurl(held))
		d.gap()
		d.say("Waiting for you...")
	}
	if err != nil {
		return err
	}
	decided, err := d.agent.AwaitDecision(ctx, held.ID)
	if err != nil {
		return err
	}
	d.decision = decided.State
	if d.decision == call.Approved {
		d.say("Approved: this exact call may now run, once.")
	} else {
		d.say("The call is %s, so it will not run.", d.decision)
	}
	return nil
}

func (d *Demo) approve(ctx context.Context, held *wire.Call) error {
	d.say("A reviewer approves it through the admin API. (Without --auto, that is you, in a browser.)")
	_, err := client.NewAdmin(d.opts.AdminURL, d.adminToken).Decide(ctx, held.ID, "approve", &wire.Approval{Fingerprint: held.Fingerprint, Comment: "Approved by the demo."})
	return err
}

func (d *Demo) changedAmount(ctx context.Context) error {
	d.scene("The agent comes back with an extra zero")
	if _, err := d.post(ctx, charge(changedAmount, "A-2"), http.StatusPreconditionRequired); err != nil {
		return err
	}
	d.say("An approval fits only the call that was reviewed, so this one is held afresh.")
	switch d.decision {
	case call.Approved:
		d.say("The agent thinks better of it, and sends what was approved:")
		d.expectCharge(largeAmount)
		_, err := d.post(ctx, large, http.StatusCreated)
		return err
	case call.Rejected:
		d.say("Nor does it help to send the rejected call again:")
		_, err := d.post(ctx, large, http.StatusForbidden)
		return err
	default:
		return nil
	}
}

func (d *Demo) failedOrder(ctx context.Context) error {
	const saga = "order-A-3"
	d.scene("An order fails at its third step, and is undone")
	for _, step := range []struct {
		request
		status int
	}{
		{request{path: "/shop/reservations", body: `{"sku":"lamp","quantity":1}`}, http.StatusCreated},
		{charge(lampPrice, "A-3"), http.StatusCreated},
		{request{path: "/shop/shipments", body: `{"order":"A-3","address":"nowhere"}`}, http.StatusUnprocessableEntity},
	} {
		if _, err := d.post(ctx, step.in(saga), step.status); err != nil {
			return err
		}
	}
	d.expectCharge(lampPrice)
	d.want.Refunds++
	d.want.AmountRefunded += lampPrice

	d.say("The customer has paid for a lamp that will never come, and the agent just gives up.")
	d.say("The gateway undoes the steps, newest first:")
	ended, err := d.agent.AwaitUndo(ctx, saga)
	if err != nil {
		return err
	}
	for _, step := range slices.Backward(ended.Steps) {
		d.say("    %-8s %s", step.Tool, step.Describe())
	}
	if ended.State != compensate.Compensated {
		return unexpected("the order is %s, not %s", ended.State, compensate.Compensated)
	}
	return nil
}
