package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const budgeted = bank + `  payout: {match: POST /payouts}
budgets:
  daily: {tools: [pay, payout], sum: body.amount, limit: 100, window: 24h, per: agent, risk: deny}
` + twoAgents

func amount(n string) string { return `{"amount":` + n + `}` }

func TestConcurrentCallsNeverOverspend(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		replicas := []*gatetest.Gateway{gatetest.StartOn(t, backend, up, budgeted)}
		if !replicas[0].Store.Exclusive() {
			replicas = append(replicas, gatetest.StartOn(t, backend, up, budgeted), gatetest.StartOn(t, backend, up, budgeted))
		}
		passed := 0
		for _, answer := range all(100, func(i int) func() gatetest.Answer {
			return replicas[i%len(replicas)].Go([]string{pay, "POST /bank/payouts"}[i%2], amount("2.7"), token, "bot-token")
		}) {
			if answer.Status == 201 {
				passed++
			} else if wait, _ := strconv.Atoi(answer.WantRefusal(429, refusal.BudgetExceeded).Header.Get("Retry-After")); wait < 23*3600 {
				t.Errorf("Retry-After is %d", wait)
			}
		}
		equal(t, "calls that passed", passed, 37)
		up.WantHits(t, "", 37)

		g := replicas[0]
		g.Send(pay, amount("0.11"), token, "bot-token").WantRefusal(429, refusal.BudgetExceeded)
		g.Send(pay, amount("0.1"), token, "bot-token").Want(201)
		g.Send(pay, amount("100"), token, "other-token").Want(201)
	})
}

func TestABudgetIsChargedOnlyForWhatMayHaveRun(t *testing.T) {
	t.Parallel()
	up := scripted(t, 402, 429, 500)
	g := gatetest.Start(t, up, budgeted)
	send := func(n string, headers ...string) gatetest.Answer {
		return g.Send("POST /bank/payouts", amount(n), append(headers, token, "bot-token")...)
	}
	send("100").Want(402)
	send("100").Want(429)
	unknown := send("60").Want(500).CallID()
	send("41").WantRefusal(429, refusal.BudgetExceeded)
	for range 3 {
		send("40", key, "k").Want(201)
	}
	send("-50").Want(201)
	for _, n := range []string{"1", `"1,0"`, "null", "1e999999999"} {
		send(n).WantRefusal(429, refusal.BudgetExceeded)
	}
	g.Admin("alice", "POST /calls/"+unknown+"/resolve", `{"outcome":"failed"}`).Want(200)
	send("59").Want(201)
	up.WantHits(t, "", 6)
}

func TestACallOverBudgetIsHeldAndChargedWhenItRuns(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(budgeted, "sum: body.amount, limit: 100", "limit: 2", "risk: deny", "risk: high"))
	for i := range 2 {
		g.Send(pay, amount(fmt.Sprint(i)), token, "bot-token").Want(201)
	}
	held := g.Send(pay, small, token, "bot-token").WantHeld()
	equal(t, "the reasons", held.Get("call.reasons"), `["BUDGET_EXCEEDED"]`)
	g.Approve("alice", held.CallID()).Want(200)
	g.Send(pay, small, token, "bot-token").Want(201)
	g.Edit("limit: 2", "limit: 3")
	g.Send(pay, amount("6"), token, "bot-token").WantHeld()
	up.WantHits(t, "", 3)
}
