package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
)

// deed is something that a client does to one payment.
type deed string

const (
	sendSmall     deed = "send a payment that passes"
	sendLarge     deed = "send a payment that is held"
	aliceApproves deed = "alice"
	carolApproves deed = "carol"
	aliceRejects  deed = "reject"
)

// sighting is what a client learns from an answer.
type sighting struct {
	status   int
	replayed bool
	// call is the id of the call, and state is the one that a reviewer is shown.
	call  string
	state call.State
}

// payment is the state of the model. Sending counts as succeeded.
type payment struct {
	call         string
	state        call.State
	alice, carol bool
}

// next is one gateway that does one thing at a time, with a quorum of two.
func (p payment) next(d deed, id string) (payment, sighting) {
	switch d {
	case sendSmall, sendLarge:
		if p.call == "" {
			p.call, p.state = id, map[deed]call.State{sendSmall: call.Approved, sendLarge: call.Held}[d]
		}
		status := map[call.State]int{call.Held: 428, call.Rejected: 403, call.Approved: 201, call.Succeeded: 201}[p.state]
		seen := sighting{status: status, replayed: p.state == call.Succeeded, call: p.call}
		if p.state == call.Approved {
			p.state = call.Succeeded
		}
		return p, seen
	case aliceRejects:
		if !p.state.Pending() {
			return p, sighting{status: 409}
		}
		p.state = call.Rejected
	default:
		if p.state == call.Rejected {
			return p, sighting{status: 409}
		}
		p.alice, p.carol = p.alice || d == aliceApproves, p.carol || d == carolApproves
		if p.state == call.Held && p.alice && p.carol {
			p.state = call.Approved
		}
	}
	return p, sighting{status: 200, call: p.call, state: p.state}
}

var paymentModel = porcupine.Model{
	Init: func() any { return payment{} },
	Step: func(state, input, output any) (bool, any) {
		next, want := state.(payment).next(input.(deed), output.(sighting).call)
		return output == want, next
	},
}

// contend has six clients, over the replicas, do seeded deeds to one payment.
func contend(g [3]*gatetest.Gateway, seed uint64, send deed, body string) (history []porcupine.Operation) {
	var mu sync.Mutex
	var clients sync.WaitGroup
	start := time.Now()
	for client := range 6 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(client)))
			var held gatetest.Answer
			for range 5 {
				d, replica := send, g[random.IntN(len(g))]
				if held.Status != 0 {
					d = slices.Concat(slices.Repeat([]deed{send, send, aliceApproves, carolApproves}, 6), []deed{aliceRejects})[random.IntN(25)]
				}
				var a gatetest.Answer
				began := time.Since(start)
				switch path := "POST /calls/" + held.CallID(); d {
				case sendSmall:
					a = replica.Send(pay, body, key, body)
				case sendLarge:
					if a = replica.Send(pay, body, key, fmt.Sprint(random.Int())); a.Status == 428 {
						held = a
					}
				case aliceRejects:
					a = replica.Admin("alice", path+"/reject", "")
				default:
					a = replica.Admin(string(d), path+"/approve", fmt.Sprintf(`{"fingerprint":%q}`, held.Get("call.fingerprint")))
				}
				op := porcupine.Operation{ClientId: client, Input: d, Call: int64(began), Return: int64(time.Since(start))}
				seen := sighting{status: a.Status, replayed: a.Replayed(), call: a.CallID()}
				if d != send && a.Status == 200 {
					if seen.call, seen.state = a.Get("id"), call.State(a.Get("state")); seen.state == call.Sending {
						seen.state = call.Succeeded
					}
				}
				op.Output = seen
				mu.Lock()
				history = append(history, op)
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	return history
}

func TestClaimApproveAndRedeemAreLinearizableOverThreeReplicas(t *testing.T) {
	t.Parallel()
	gatetest.OnEachSharedStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := threeReplicas(t, backend, up, edited(bank, "wait: 0s", "wait: 0s, quorum: 2"))
		sent, statuses := 0, map[int]bool{}
		for seed := range 40 {
			send, body := sendLarge, fmt.Sprintf(`{"amount":%d}`, 2000+seed)
			if seed%4 == 0 {
				send, body = sendSmall, fmt.Sprintf(`{"amount":%d}`, seed)
			}
			history := contend(g, uint64(seed), send, body)
			if !porcupine.CheckOperations(paymentModel, history) {
				t.Fatalf("with the seed %d, no order of these explains their answers:\n%+v", seed, history)
			}
			for i, op := range history {
				seen := op.Output.(sighting)
				if statuses[seen.status] = true; seen.status == 201 && !seen.replayed {
					sent++
					if porcupine.CheckOperations(paymentModel, append(history, history[i])) {
						t.Fatal("the model lets a payment be sent twice")
					}
				}
			}
			up.WantHits(t, "", sent)
		}
		equal(t, "the statuses seen", fmt.Sprint(slices.Sorted(maps.Keys(statuses))), "[200 201 403 409 428]")
	})
}
