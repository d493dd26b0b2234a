package model

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
)

// world is one seed's upstream, gateways and people. One move is made at a time,
// and the gateway comes to rest after each, so a seed tells the same story each time it is run.
type world struct {
	*oracle
	t        *testing.T
	rng      *rand.Rand
	gateways []*gatetest.Gateway
	agents   []*agent
	sent     []request
	// serial makes keys, orders and sagas' ids unique.
	serial int
}

func newWorld(t *testing.T, seed uint64, log *trace) *world {
	up := &upstream{log: log, fates: newDealer(seed), docs: map[string]string{}}
	w := &world{oracle: &oracle{log: log, up: up}, t: t, rng: rand.New(rand.NewPCG(seed, 2))}
	w.gateways = startGateways(t, seed, gatetest.NewUpstream(t, up.serve))
	for _, name := range agents {
		a := &agent{name: name}
		a.connect(w.gateway())
		w.agents = append(w.agents, a)
	}
	return w
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func (w *world) gateway() *gatetest.Gateway { return pick(w.rng, w.gateways...) }

func (w *world) admin(line, body string) gatetest.Answer {
	return w.gateways[0].Admin(reviewer, line, body)
}

func decode[T any](w *world, reply gatetest.Answer) (value T) {
	w.t.Helper()
	if err := json.Unmarshal([]byte(reply.Want(http.StatusOK).Body), &value); err != nil {
		w.t.Fatalf("%v in %s", err, reply.Body)
	}
	return value
}

// list returns all of the admin API's calls or sagas, oldest first.
func list[T any](w *world, path string) (all []T) {
	type page struct {
		Items []T
		Next  string
	}
	for query := ""; ; {
		p := decode[page](w, w.admin("GET "+path+query, ""))
		if all = append(all, p.Items...); p.Next == "" {
			slices.Reverse(all)
			return all
		}
		query = "?cursor=" + p.Next
	}
}

// await is gatetest.Eventually with a shorter pause, since every move waits.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(gatetest.Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// audit waits for the gateway to come to rest, and has the oracle judge all that the admin API then says.
func (w *world) audit() {
	var calls []callReport
	var sagas []sagaReport
	var asked moment
	w.await("the gateway to come to rest", func() bool {
		asked, calls, sagas = w.up.now(), list[callReport](w, "/calls"), list[sagaReport](w, "/sagas")
		return asked == w.up.now() && !slices.ContainsFunc(calls, callReport.busy) &&
			!slices.ContainsFunc(sagas, func(s sagaReport) bool { return s.State == compensating })
	})
	for _, report := range calls {
		if w.call(report.ID) == nil {
			w.addCall(report.ID, w.sent[len(w.sent)-1])
		}
	}
	w.judgeAdminAPI(calls, sagas, asked)
}
