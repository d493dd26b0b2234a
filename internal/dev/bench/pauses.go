package main

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// worstPauseCost is the share of the write rate that the check may take.
	worstPauseCost = 0.02
	// turnWrites is the length of a turn: short, so that a slow spell of the machine falls on both gateways.
	turnWrites = 256
	// fewestRounds give a standard error that means something.
	fewestRounds = 10

	// pauseCheck is the line that makes a write look at the pauses, and its commit expect them unchanged.
	pauseCheck   = "facts.Pause = matched.Tool.PausedBy(tx.Pauses(), matched.Scope.Caller)\n"
	pauseCheckIn = "internal/guard/write.go"
)

// pauses compares the gateway's write rate with that of a build which does not check for pauses.
// It fails unless the cost is under the bound by two standard errors.
func (r *rig) pauses() (err error) {
	if r.rounds < fewestRounds {
		return fmt.Errorf("-pauses takes at least -rounds %d", fewestRounds)
	}
	other := r.baseline
	if other == "" {
		other, err = r.buildUnchecked()
	} else {
		other, err = filepath.Abs(other)
	}
	if err != nil {
		return err
	}
	fmt.Print("\n| Store | Writes a second, with the check | Without | Its cost | Two standard errors |\n|---|--:|--:|--:|--:|\n")
	return r.forEachStore(func(store storeKind) error {
		var with, without, costs []float64
		for round := range r.rounds {
			rates, err := r.alternate(store, [2]string{r.binary, other}, round%2)
			if err != nil {
				return err
			}
			with, without, costs = append(with, rates[0]), append(without, rates[1]), append(costs, 1-rates[0]/rates[1])
			progress("%s: round %d of %d: %+.2f%%", store, round+1, r.rounds, 100*costs[round])
		}
		cost, margin := mean(costs), 2*standardError(costs)
		fmt.Printf("| %s | %.0f | %.0f | %.2f%% | %.2f%% |\n", store, mean(with), mean(without), 100*cost, 100*margin)
		switch {
		case cost-margin >= worstPauseCost:
			return errors.New("the check costs too much")
		case cost+margin >= worstPauseCost:
			return errors.New("the rounds vary too much to show that the check is cheap enough; quieten the machine, or add rounds")
		}
		return nil
	})
}

// buildUnchecked builds the gateway less one line. The source is left as it is.
func (r *rig) buildUnchecked() (binary string, _ error) {
	source, err := os.ReadFile(pauseCheckIn)
	if err != nil {
		return "", err
	}
	if strings.Count(string(source), pauseCheck) != 1 {
		return "", fmt.Errorf("%s no longer has the line %q", pauseCheckIn, pauseCheck)
	}
	edited, overlay, binary := filepath.Join(r.dir, "unchecked.go"), filepath.Join(r.dir, "overlay.json"), filepath.Join(r.dir, "unchecked")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {pauseCheckIn: edited}})
	if err := errors.Join(err, os.WriteFile(overlay, replace, 0o600), os.WriteFile(edited, []byte(strings.Replace(string(source), pauseCheck, "\n", 1)), 0o600)); err != nil {
		return "", err
	}
	return binary, r.build(binary, "-overlay", overlay)
}

// alternate is one round. It starts both binaries on new stores, since a process's luck with memory and
// files lasts for its life, and returns their write rates over turns in the order A B B A.
func (r *rig) alternate(store storeKind, binaries [2]string, first int) (rates [2]float64, _ error) {
	transport := newTransport()
	defer transport.CloseIdleConnections()
	var gateways [2]*server
	for _, i := range []int{first, 1 - first} {
		gateway, discard, err := r.newGateway(store, binaries[i], "gateway.yaml")
		if err != nil {
			return rates, err
		}
		defer discard()
		if _, err := writeMany(transport, gateway, usualAgent, 4*turnWrites); err != nil { // to warm up
			return rates, err
		}
		gateways[i] = gateway
	}
	var took [2]time.Duration
	each := 0
	for ; took[0]+took[1] < 2*r.duration && r.ctx.Err() == nil; each += 2 * turnWrites {
		for _, i := range []int{first, 1 - first, 1 - first, first} {
			began := time.Now()
			if _, err := writeMany(transport, gateways[i], usualAgent, turnWrites); err != nil {
				return rates, err
			}
			took[i] += time.Since(began)
		}
	}
	for i, gateway := range gateways {
		if arrived := int(gateway.service.writes.Load()); arrived != each+4*turnWrites {
			return rates, fmt.Errorf("of %d writes, the upstream counted %d", each+4*turnWrites, arrived)
		}
		rates[i] = float64(each) / took[i].Seconds()
	}
	err := wantPauseHeeded(transport, gateways[0], true)
	if r.baseline == "" {
		err = errors.Join(err, wantPauseHeeded(transport, gateways[1], false))
	}
	return rates, errors.Join(err, r.ctx.Err())
}

// wantPauseHeeded shows that a binary has the check, or really lacks it.
func wantPauseHeeded(transport http.RoundTripper, gateway *server, want bool) error {
	if _, err := askAdmin(gateway, http.MethodPost, "/api/v1/pauses", `{"all":true}`); err != nil {
		return err
	}
	_, err := writeOnce(transport, gateway, usualAgent)
	if heeded := errors.Is(err, errPaused); err != nil && !heeded {
		return err
	} else if heeded != want {
		return fmt.Errorf("%s heeds a pause: %t, and the comparison needs %t", gateway.command[0], heeded, want)
	}
	return nil
}

func mean(values []float64) (m float64) {
	for _, v := range values {
		m += v / float64(len(values))
	}
	return m
}

// standardError is that of the values' mean.
func standardError(values []float64) float64 {
	m, n, squares := mean(values), float64(len(values)), 0.0
	for _, v := range values {
		squares += (v - m) * (v - m)
	}
	return math.Sqrt(squares / (n - 1) / n)
}
