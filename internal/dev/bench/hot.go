package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"toolgate/internal/wire"
)

const (
	// leastGrantShare is the share of the rate of passing writes that writes under a grant must reach.
	leastGrantShare = 0.8
	// budgetLimit and grantCalls are as files/hot.yaml has them.
	budgetLimit, grantCalls = 1_000_000_000, 1_000_000
	payoutAmount            = 120
)

var (
	payouts = workload{line: "POST /payouts", body: chargeOf(payoutAmount, 1024)}
	// largeCharges are held, unless a grant covers them.
	largeCharges = workload{line: "POST /charges", body: chargeOf(5000, 1024)}
)

// hot compares writes that all change one record, a budget's or a grant's, with writes that simply pass.
func (r *rig) hot() error {
	fmt.Print("\n| Store | Writes | Connections | Per second | Against passing | Lowest and highest round | p99, ms | CPU each, µs |\n|---|---|--:|--:|--:|--:|--:|--:|\n")
	return r.forEachStore(func(store storeKind) (missed error) {
		names, loads := []string{"Passing", "Charged to one budget", "Under one grant"}, []workload{writes, payouts, largeCharges}
		const passing, budgeted, granted = 0, 1, 2
		var all []contender
		for _, w := range loads {
			gateway, discard, err := r.newGateway(store, r.binary, "hot.yaml")
			if err != nil {
				return err
			}
			defer discard()
			all = append(all, contender{gateway, w})
		}
		if err := giveGrant(all[granted].server); err != nil {
			return err
		}
		if err := r.warmUp(all); err != nil {
			return err
		}
		for _, connections := range r.connections {
			samples, err := r.compete(string(store), all, connections)
			if err != nil {
				return err
			}
			for i, name := range names {
				share := printShare(string(store)+" | "+name, connections, samples[i], samples[passing])
				if i == granted && share < leastGrantShare {
					missed = errors.Join(missed, fmt.Errorf("with %d connections, writes under a grant ran at %.2f of the rate of passing ones", connections, share))
				}
			}
		}
		for _, c := range all {
			if arrived := c.server.service.writes.Load(); arrived < c.server.answered {
				return fmt.Errorf("of %d answered writes, the upstream counted %d", c.server.answered, arrived)
			}
		}
		return errors.Join(missed, wantAllCharged(all[budgeted].server), wantAllGranted(all[granted].server))
	})
}

// printShare prints a row, and returns the median share of the passing rate in the same round.
func printShare(name string, connections int, samples, passing []sample) float64 {
	shares := make([]float64, len(samples))
	for round, s := range samples {
		shares[round] = s.rate / passing[round].rate
	}
	share := median(shares, func(share float64) float64 { return share })
	fmt.Printf("| %s | %d | %.0f | %.2f× | %.2f, %.2f | %.1f | %d |\n", name, connections, medianRate(samples), share, slices.Min(shares), slices.Max(shares),
		median(samples, func(s sample) float64 { return s.p99.Seconds() * 1000 }),
		median(samples, func(s sample) int64 { return s.cpu.Microseconds() }))
	return share
}

// giveGrant has one large charge held, and approves it with a grant. That call itself is never sent.
func giveGrant(gateway *server) error {
	status, id, err := send(http.DefaultTransport, gateway, usualAgent, largeCharges)
	if id == "" || status == http.StatusOK {
		return errors.Join(errors.New("a large charge was not held"), err)
	}
	var held wire.Call
	if err := getAdmin(gateway, "/api/v1/calls/"+string(id), &held); err != nil {
		return err
	}
	_, err = askAdmin(gateway, http.MethodPost, "/api/v1/calls/"+string(id)+"/approve",
		fmt.Sprintf(`{"fingerprint":%q,"grant":{"for":"1h","calls":%d}}`, held.Fingerprint, grantCalls))
	return err
}

func getAdmin[T any](gateway *server, path string, into *T) error {
	text, err := askAdmin(gateway, http.MethodGet, path, "")
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}

// wantAllGranted checks that the grant has counted exactly the writes that the upstream has.
func wantAllGranted(gateway *server) error {
	var list wire.List[wire.Grant]
	if err := getAdmin(gateway, "/api/v1/grants", &list); err != nil {
		return err
	}
	if arrived := int(gateway.service.writes.Load()); len(list.Items) != 1 || list.Items[0].Used != arrived {
		return fmt.Errorf("the upstream counted %d writes, and the grants are %+v", arrived, list.Items)
	}
	return nil
}

// wantAllCharged checks that the budget has exactly as much left as the upstream's count implies.
func wantAllCharged(gateway *server) error {
	left := budgetLimit - payoutAmount*int(gateway.service.writes.Load())
	for _, try := range []struct{ amount, want int }{{left + 1, http.StatusTooManyRequests}, {left, http.StatusOK}} {
		status, _, err := send(http.DefaultTransport, gateway, usualAgent, workload{line: "POST /drain", body: chargeOf(try.amount, 1024)})
		if status != try.want {
			return errors.Join(fmt.Errorf("the budget should have %d left, yet a write of %d got %d", left, try.amount, status), err)
		}
	}
	return nil
}
