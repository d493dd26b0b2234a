package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// route is a way for a write to come to its claim, and the name of the tool whose writes come that way.
type route string

const (
	byPassing route = "passing"
	// byApproval is sent by its agent's retry, and byTheGateway under `run: on_approval`.
	byApproval   route = "approved"
	byTheGateway route = "unattended"
	byRepeating  route = "repeated"
)

const (
	racingAgents    = 6
	racingReviewers = 2
)

func racingPolicy() string {
	yaml := `
upstreams:
  bank: {url: "${UPSTREAM}", timeout: 30s}
reviewers:
  alice: {token: alice-token}
tools:
  passing: {match: POST /passing}
  approved: {match: POST /approved, risk: high, approval: {wait: 0s}}
  unattended: {match: POST /unattended, risk: high, approval: {wait: 0s, run: on_approval}}
  repeated: {match: POST /repeated, repeatable: true}
agents:
`
	for i := range racingAgents {
		yaml += fmt.Sprintf("  agent%d: {token: agent%[1]d-token, tenant: tenant%d}\n", i, i%2)
	}
	return yaml
}

// racingWrite is a request that is sent unless it is paused. Its output says whether it was sent.
type racingWrite struct {
	agent int
	route route
}

// pauseChange is a reviewer's making or lifting of their one pause. Scope has the members of its JSON, and is empty for a lift.
type pauseChange struct {
	reviewer int
	scope    string
}

// scopes lists those of the pauses that stop the write.
func (w racingWrite) scopes() []string {
	agent, tenant, tool := fmt.Sprintf(`"agent":"agent%d"`, w.agent), fmt.Sprintf(`"tenant":"tenant%d"`, w.agent%2), fmt.Sprintf(`"tool":%q`, w.route)
	return []string{`"all":true`, `"upstream":"bank"`, agent, tenant, tool, tenant + "," + tool}
}

// pauseModel is one gateway that does one thing at a time. Its state is each reviewer's scope.
var pauseModel = porcupine.Model{
	Init: func() any { return [racingReviewers]string{} },
	Step: func(state, input, output any) (bool, any) {
		inForce := state.([racingReviewers]string)
		if change, ok := input.(pauseChange); ok {
			inForce[change.reviewer] = change.scope
			return true, inForce
		}
		stopped := slices.ContainsFunc(input.(racingWrite).scopes(), func(scope string) bool { return slices.Contains(inForce[:], scope) })
		return output == !stopped, inForce
	},
}

// deaf is a store whose wake-ups are all lost, so that its gateway's copy of the pauses is often out of date.
type deaf struct{ store.Store }

func (deaf) Subscribe(func(store.Topic)) {}

// pauseRace has agents write through three replicas while reviewers pause and resume them.
type pauseRace struct {
	t     *testing.T
	g     [3]*gatetest.Gateway
	start time.Time
	over  atomic.Bool
	// serial numbers the writes, and due counts the requests that must reach the upstream.
	serial, due atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
	// sent and stopped count the history's writes.
	sent, stopped map[route]int
}

func (r *pauseRace) now() int64 { return int64(time.Since(r.start)) }

func (r *pauseRace) record(op porcupine.Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, op)
	if w, ok := op.Input.(racingWrite); ok && op.Output.(bool) {
		r.sent[w.route]++
	} else if ok {
		r.stopped[w.route]++
	}
}

// expect is Answer.Want for a goroutine: it ends the race rather than the test.
func (r *pauseRace) expect(a gatetest.Answer, right bool) bool {
	if !right {
		r.t.Errorf("an answer that fits no model: %d %s (error %v): %.300s", a.Status, a.Code(), a.Err, a.Body)
		r.over.Store(true)
	}
	return right
}

// write takes one new write along its route, asking again for as long as it is paused.
func (r *pauseRace) write(w racingWrite, random *rand.Rand) {
	anyReplica := func() *gatetest.Gateway { return r.g[random.IntN(len(r.g))] }
	send := func(g *gatetest.Gateway, query string, n int64) gatetest.Answer {
		return g.Send("POST /bank/"+string(w.route)+query, fmt.Sprintf(`{"n":%d}`, n), key, fmt.Sprint(n), "Gateway-Token", fmt.Sprintf("agent%d-token", w.agent))
	}
	// getPast sends a write until its answer has the status. Until then it must have the code that a pause gives it.
	getPast := func(replica func() *gatetest.Gateway, query string, n int64, paused refusal.Code, status int) (a gatetest.Answer, ok bool) {
		for !r.over.Load() {
			began := r.now()
			a = send(replica(), query, n)
			stopped := a.Code() == paused
			if !r.expect(a, stopped || a.Status == status && !a.Replayed()) {
				break
			}
			if !stopped && status == http.StatusPreconditionRequired {
				return a, true
			}
			if r.record(porcupine.Operation{ClientId: w.agent, Input: w, Output: !stopped, Call: began, Return: r.now()}); !stopped {
				r.due.Add(1)
				return a, true
			}
		}
		return a, false
	}

	switch n := r.serial.Add(1); w.route {
	case byPassing:
		getPast(anyReplica, "", n, refusal.Paused, 201)
	case byApproval, byTheGateway:
		held, ok := getPast(anyReplica, "", n, refusal.Paused, 428)
		if !ok {
			return
		}
		if a := anyReplica().Approve("alice", held.CallID()); r.expect(a, a.Status == 200) && w.route == byApproval {
			getPast(anyReplica, "", n, refusal.Paused, 201)
		} else {
			r.due.Add(1) // no client sees when, so only the ledger can judge it
		}
	case byRepeating:
		// A success comes before each loss on the same replica, so that no breaker opens.
		g := anyReplica()
		sameReplica := func() *gatetest.Gateway { return g }
		getPast(sameReplica, "", r.serial.Add(1), refusal.Paused, 201)
		if _, ok := getPast(sameReplica, "?lose", n, refusal.Paused, 502); ok {
			getPast(anyReplica, "?lose", n, refusal.OutcomeUnknown, 201)
		}
	}
}

// pauseAndResume makes one pause and lifts it, with some writes after each.
func (r *pauseRace) pauseAndResume(reviewer int, random *rand.Rand) {
	change := func(scope, line, body string) gatetest.Answer {
		began := r.now()
		a := r.g[random.IntN(len(r.g))].Admin("alice", line, body)
		r.expect(a, a.Status == 200)
		r.record(porcupine.Operation{ClientId: racingAgents + reviewer, Input: pauseChange{reviewer, scope}, Call: began, Return: r.now()})
		for until := r.length() + 5 + random.IntN(20); r.length() < until && !r.over.Load(); {
			time.Sleep(time.Millisecond)
		}
		return a
	}
	scopes := randomWrite(random.IntN(racingAgents), random).scopes()
	scope := scopes[random.IntN(len(scopes))]
	made := change(scope, "POST /pauses", fmt.Sprintf(`{%s,"comment":"reviewer %d"}`, scope, reviewer))
	change("", "DELETE /pauses/"+made.Get("id"), "")
}

func randomWrite(agent int, random *rand.Rand) racingWrite {
	return racingWrite{agent, []route{byPassing, byApproval, byTheGateway, byRepeating}[random.IntN(4)]}
}

func (r *pauseRace) length() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.history)
}

func TestPausesAndClaimsAreLinearizableOverThreeReplicas(t *testing.T) {
	t.Parallel()
	const pausesEach = 30
	var lost sync.Map
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if _, before := lost.LoadOrStore(r.Header.Get(key), true); !before && r.URL.RawQuery == "lose" {
			gatetest.Drop()
		}
		gatetest.JSON(w, http.StatusCreated, `{}`)
	})
	r := &pauseRace{t: t, start: time.Now(), sent: map[route]int{}, stopped: map[route]int{}}
	redis := gatetest.Redis(t)
	deafRedis := func() (store.Store, error) {
		s, err := redis()
		return deaf{s}, err
	}
	for i, backend := range []gatetest.Backend{redis, redis, deafRedis} {
		r.g[i] = gatetest.StartOn(t, backend, up, racingPolicy())
	}

	var agents, reviewers sync.WaitGroup
	for agent := range racingAgents {
		agents.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(agent))); !r.over.Load(); {
				r.write(randomWrite(agent, random), random)
			}
		})
	}
	for reviewer := range racingReviewers {
		reviewers.Go(func() {
			random := rand.New(rand.NewPCG(2, uint64(reviewer)))
			for range pausesEach {
				r.pauseAndResume(reviewer, random)
			}
		})
	}
	reviewers.Wait()
	r.over.Store(true)
	agents.Wait()
	t.Logf("sent: %v; stopped: %v", r.sent, r.stopped)

	if verdict := porcupine.CheckOperationsTimeout(pauseModel, r.history, gatetest.Patience); verdict != porcupine.Ok {
		t.Errorf("no order of the %d pauses, resumes and writes was found to explain their answers: %s", len(r.history), verdict)
	}
	gatetest.Eventually(t, "the approved calls to be sent", func() bool { return len(up.Hits("")) >= int(r.due.Load()) })
	up.WantHits(t, "", int(r.due.Load()))
	entries, events := r.g[0].Ledger(), map[ledger.Event]int{}
	if found := gatetest.SendsDuringPauses(entries); len(found) > 0 {
		t.Errorf("the ledger has %d writes sent during a pause:\n%.1000s", len(found), strings.Join(found, "\n"))
	}
	for _, e := range entries {
		events[e.Event]++
	}
	equal(t, "the pauses started", events[ledger.PauseStarted], racingReviewers*pausesEach)
	equal(t, "the pauses lifted", events[ledger.PauseLifted], racingReviewers*pausesEach)
	equal(t, "the claims", events[ledger.CallSending], int(r.due.Load()))
	for _, route := range []route{byPassing, byApproval, byRepeating} {
		if r.sent[route] == 0 || r.stopped[route] == 0 {
			t.Errorf("of the %s writes, %d were sent and %d stopped, so this run proves little", route, r.sent[route], r.stopped[route])
		}
	}
}
