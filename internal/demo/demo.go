// Package demo is the scripted agent of "gateway demo". It works through a real
// gateway, narrates what happens, and lets the shop's own counts be the judge.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/shop"
	"toolgate/internal/wire"
)

// AgentToken is the scripted agent's. It is no secret: the demo listens on loopback only.
const AgentToken = "demo-bot-token"

// agentName is the scripted agent's, in the demo's config.
const agentName = "shop-bot"

// ErrUnexpected marks a run in which an answer or a count was not the one in the script.
var ErrUnexpected = errors.New("the demo did not go as it should")

// Options say where the demo's parts run.
type Options struct {
	Out  io.Writer
	Shop *shop.Shop
	// GatewayURL reaches the shop at /shop.
	GatewayURL string
	AdminURL   string
	SignInLink string
	// Auto approves through the admin API, and does not wait for a person.
	Auto bool
	// Terminal paces the story, and sets its headings in bold.
	Terminal bool
}

// Demo is one run.
type Demo struct {
	opts  Options
	agent client.Agent
	// adminToken is the one in the sign-in link.
	adminToken string
	scenes     int
	// want is what the shop should have counted so far.
	want shop.Counts
	// decision is how the large charge's hold ended.
	decision call.State
}

// New prepares a run.
func New(opts Options) (*Demo, error) {
	link, err := url.Parse(opts.SignInLink)
	if err != nil {
		return nil, err
	}
	agent := client.NewAgent(opts.GatewayURL, http.Header{wire.TokenHeader: {AgentToken}})
	return &Demo{opts: opts, agent: agent, adminToken: link.Query().Get("token")}, nil
}

// Run tells the story, and checks the shop's counts.
func (d *Demo) Run(ctx context.Context) error {
	d.heading("Toolgate demo")
	d.say("An agent works in a shop that does whatever it is told, as often as it is told.")
	d.say("Between them stands the gateway. All three are running in this process.")
	for _, scene := range []func(context.Context) error{d.smallCharge, d.retry, d.largeCharge, d.changedAmount, d.failedOrder, d.runaway} {
		d.pause(ctx)
		if err := scene(ctx); err != nil {
			return err
		}
	}
	d.pause(ctx)
	return d.audit()
}

func (d *Demo) pause(ctx context.Context) {
	if d.opts.Terminal && !d.opts.Auto {
		select {
		case <-time.After(1500 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

// post makes a tool call, shows it with its answer, and checks the status.
func (d *Demo) post(ctx context.Context, r request, want int) (client.Answer, error) {
	d.showRequest(r)
	answer, err := d.agent.Post(ctx, r.path, r.body, r.header())
	if err != nil {
		return answer, err
	}
	d.showAnswer(answer)
	if answer.Status != want {
		return answer, unexpected("POST %s was answered with %d, not %d", r.path, answer.Status, want)
	}
	return answer, nil
}

func unexpected(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnexpected, fmt.Sprintf(format, args...))
}

func (d *Demo) audit() error {
	d.heading("The shop's own books")
	got, want := d.opts.Shop.Counts(), d.want
	wrong := 0
	for _, row := range []struct {
		name      string
		got, want int64
	}{
		{"charges", int64(got.Charges), int64(want.Charges)},
		{"amount charged", got.AmountCharged, want.AmountCharged},
		{"refunds", int64(got.Refunds), int64(want.Refunds)},
		{"amount refunded", got.AmountRefunded, want.AmountRefunded},
		{"open reservations", int64(got.OpenReservations), int64(want.OpenReservations)},
		{"shipments", int64(got.Shipments), int64(want.Shipments)},
	} {
		verdict := "as expected"
		if row.got != row.want {
			verdict = fmt.Sprintf("WRONG: expected %d", row.want)
			wrong++
		}
		d.say("%-18s %5d   %s", row.name, row.got, verdict)
	}
	if wrong > 0 {
		return unexpected("%d of the shop's counts came out wrong", wrong)
	}
	d.gap()
	d.say("Nothing ran twice, nothing risky ran unapproved, and neither the failed order nor the loop left anything behind.")
	return nil
}
