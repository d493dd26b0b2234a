package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

// smallStores are stores with room for a few megabytes.
var smallStores = map[string]func(*testing.T) gatetest.Backend{
	"redis": func(t *testing.T) gatetest.Backend {
		return gatetest.RedisAt(redistest.Start(t, "--maxmemory", "12mb"))
	},
	"sqlite": func(t *testing.T) gatetest.Backend { return sqliteIn(gatetest.SmallDisk(t, 12<<20)) },
}

func sqliteIn(folder string) gatetest.Backend {
	return func() (store.Store, error) { return sqlite.Open(filepath.Join(folder, "gateway.db")) }
}

// payUntilRefused stores payments for an agent, each smaller than the last that was refused.
func payUntilRefused(t *testing.T, g *gatetest.Gateway, agent string) (paid, refusals int) {
	t.Helper()
	for size := 200_000; size > 0; size /= 20 {
		for ; paid < 2000; paid++ {
			answer := payAs(g, agent, padded(5, size))
			if answer.Status != 201 {
				answer.WantRefusal(503, refusal.StoreUnavailable)
				refusals++
				break
			}
		}
	}
	return paid, refusals
}

func TestOneAgentCannotFillTheStoreAndWhatItLeavesOutIsCounted(t *testing.T) {
	t.Parallel()
	for name, backend := range smallStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := gatetest.NewUpstream(t, nil)
			g := gatetest.StartOn(t, backend(t), up, shared)
			paid, refusals := payUntilRefused(t, g, "flood")
			const reads = 300
			for range reads {
				g.Send("GET /bank/balance", "", "Gateway-Token", "flood-token").Want(201)
			}
			for range 20 {
				payAs(g, "calm", small).Want(201)
			}
			up.WantHits(t, "POST", paid+20)
			g.Restart()
			wantAccountedFor(t, g, reads+refusals)
		})
	}
}

// wantAccountedFor checks that this many reads and refusals each have an entry, or are counted in a gap.
func wantAccountedFor(t *testing.T, g *gatetest.Gateway, want int) {
	t.Helper()
	got := countEvents(g, ledger.CallRead, ledger.CallRefused)
	for _, entry := range g.Ledger() {
		if entry.Event == ledger.Gap {
			got += entry.Count
			equal(t, "the gap's agent", entry.Agent, "flood")
		}
	}
	equal(t, "entries, with those that gaps count", got, want)
	equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
}

// fullStores are stores that something other than the gateway can fill to the brim.
var fullStores = map[string]func(*testing.T) (_ gatetest.Backend, fill func()){
	"redis": func(t *testing.T) (gatetest.Backend, func()) {
		server := redistest.Start(t)
		return gatetest.RedisAt(server), func() { redisDo(t, server, "CONFIG", "SET", "maxmemory", "4mb") }
	},
	"sqlite": func(t *testing.T) (gatetest.Backend, func()) {
		folder := gatetest.SmallDisk(t, 32<<20)
		return sqliteIn(folder), func() {
			if os.WriteFile(filepath.Join(folder, "filler"), make([]byte, 32<<20), 0o600) == nil {
				t.Fatal("the disk is not full")
			}
		}
	},
}

func TestAFullStoreStartsAndEmptiesItself(t *testing.T) {
	t.Parallel()
	for name, full := range fullStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, fill := full(t)
			g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), shared+"retention: {keys: 1d, bodies: 1d}\n")
			for range 30 {
				payAs(g, "calm", padded(5, 200_000)).Want(201)
			}
			fill()
			payAs(g, "flood", padded(5, 2e6)).WantRefusal(503, refusal.StoreUnavailable)
			const reads = 50
			for range reads {
				g.Send("GET /bank/balance", "", "Gateway-Token", "flood-token").Want(201)
			}
			g.Restart()
			wantAccountedFor(t, g, reads+1)

			g.Edit("{keys: 1d, bodies: 1d}", "{keys: 1s, bodies: 1s}")
			gatetest.Eventually(t, "a write to find room", func() bool { return payAs(g, "flood", padded(5, 200_000)).Status == 201 })
		})
	}
}

func TestAStoreThatFillsDuringASendStillRecordsIt(t *testing.T) {
	t.Parallel()
	for name, full := range fullStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, fill := full(t)
			gate, open := context.WithCancel(t.Context())
			defer open()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.RawQuery == "slow" {
					<-gate.Done()
				}
				gatetest.JSON(w, http.StatusCreated, padded(1, 100_000))
			})
			g := gatetest.StartOn(t, backend, up, shared)
			payAs(g, "calm", padded(5, 6e6)).Want(201)
			answer := g.Go(pay+"?slow", small, "Gateway-Token", "calm-token")
			awaitHits(t, up, "POST /pay?slow", 1)
			fill()
			open()
			answer().Want(201)
		})
	}
}

func TestAnswersThatThereIsNoRoomForAreDeliveredButNotKept(t *testing.T) {
	t.Parallel()
	for name, backend := range smallStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const calls = 30
			gate, open := context.WithCancel(t.Context())
			defer open()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.RawQuery == "large" {
					<-gate.Done()
					gatetest.JSON(w, 200, padded(1, 800_000))
				}
			})
			g := gatetest.StartOn(t, backend(t), up, shared)
			var answers []func() gatetest.Answer
			for i := range calls {
				answers = append(answers, g.Go(pay+"?large", small, "Gateway-Token", "flood-token", key, fmt.Sprint(i)))
			}
			awaitHits(t, up, "", calls)
			open()
			for _, answer := range answers {
				equal(t, "the answer's size", len(answer().Want(200).Body), len(padded(1, 800_000)))
			}
			payAs(g, "calm", small).Want(200)
			equal(t, "calls that succeeded", countEvents(g, ledger.CallSucceeded), calls+1)
		})
	}
}

// withNotes has a tool whose undo quotes its request.
var withNotes = edited(shared, "tools:\n", `tools:
  note:
    match: POST /note
    undo: {request: POST /restore, body: {note: "{{body.note}}"}}
    reconcile: {request: GET /sent, succeeded: {response.sent: {eq: true}}}
`)

func TestWritesUnderWayLeaveRoomForTheirResults(t *testing.T) {
	t.Parallel()
	floods := map[string]struct {
		calls, request, answer int
		inSagas                bool
	}{
		"small answers":                {calls: 800, request: 1, answer: 15_000},
		"undos that quote the request": {calls: 40, request: 200_000, answer: 1, inSagas: true},
	}
	for storeName, backend := range smallStores {
		for name, flood := range floods {
			t.Run(storeName+"/"+name, func(t *testing.T) {
				t.Parallel()
				gate, open := context.WithCancel(t.Context())
				defer open()
				up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.RawQuery == "slow" {
						<-gate.Done()
					}
					gatetest.JSON(w, 200, padded(1, flood.answer))
				})
				g := gatetest.StartOn(t, backend(t), up, edited(withNotes, "30s}", "5m}"))
				var ended atomic.Int64
				statuses := make(chan int, flood.calls)
				for i := range flood.calls {
					headers := []string{"Gateway-Token", "flood-token", key, fmt.Sprint(i)}
					if flood.inSagas {
						headers = append(headers, saga, fmt.Sprint(i))
					}
					answer := g.Go("POST /bank/note?slow", padded(i, flood.request), headers...)
					go func() {
						statuses <- answer().Status
						ended.Add(1)
					}()
				}
				gatetest.Eventually(t, "each write to be sent or refused", func() bool { return int(ended.Load())+len(up.Hits("")) == flood.calls })
				sent := len(up.Hits(""))
				open()
				counts := map[int]int{}
				for range flood.calls {
					counts[<-statuses]++
				}
				if sent == 0 || counts[200] != sent || counts[503] != flood.calls-sent {
					t.Errorf("%d writes were sent, and the answers were %v", sent, counts)
				}
				payAs(g, "calm", small).Want(200)
			})
		}
	}
}

func TestALargeStepIsTakenUntilTheStoreIsNearlyFull(t *testing.T) {
	t.Parallel()
	const size = 8e6
	g := gatetest.StartOn(t, gatetest.RedisAt(redistest.Start(t, "--maxmemory", "64mb")), gatetest.NewUpstream(t, nil), shared)
	for i := 0; ; i++ {
		room, err := g.Store.Room(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if room.Free-size < (room.Used+room.Free)/5 {
			equal(t, "whether several were taken", i > 3, true)
			return
		}
		payAs(g, "calm", padded(5, size), saga, fmt.Sprint(i)).Want(201)
	}
}

func TestProbesStoreNoUndosBeyondTheirAgentsShare(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/note" || r.URL.Path == "/sent" && !recovered.Load() {
			gatetest.JSON(w, 504, `{}`)
			return
		}
		gatetest.JSON(w, 201, `{"sent":true,"id":"a"}`)
	})
	server := redistest.Start(t, "--maxmemory", "12mb")
	g := gatetest.StartOn(t, gatetest.RedisAt(server), up, edited(withNotes, "30s}", "30s, breaker: false}"))
	steps := 0
	for g.Send("POST /bank/note", padded(steps, 200_000), "Gateway-Token", "flood-token", saga, fmt.Sprint(steps)).Status == 504 {
		steps++
	}
	recovered.Store(true)
	probes := len(up.Hits("GET"))
	gatetest.Eventually(t, "a probe for each step", func() bool { return len(up.Hits("GET")) >= probes+steps })
	payAs(g, "calm", small).Want(201)
	equal(t, "whether steps are left unknown", countEvents(g, ledger.CallReconciled) < steps/2, true)

	redisDo(t, server, "CONFIG", "SET", "maxmemory", "0")
	gatetest.Eventually(t, "every step to be settled", func() bool { return countEvents(g, ledger.CallReconciled) == steps })
}

func TestAnApprovedCallPausesWhileTheStoreIsFull(t *testing.T) {
	t.Parallel()
	backend, fill := fullStores["redis"](t)
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.StartOn(t, backend, up, edited(shared, "{wait: 0s}", "{wait: 0s, run: on_approval}"))
	for range 30 {
		payAs(g, "flood", padded(5, 200_000)).Want(201)
	}
	id := payAs(g, "calm", large).WantHeld().CallID()
	fill()
	payAs(g, "calm", small).WantRefusal(503, refusal.StoreUnavailable)
	first := g.Approve("alice", id).Want(200).Get("hold.run_at")
	equal(t, "whether a try is due", first != "", true)
	gatetest.Eventually(t, "its next try to be put off", func() bool { return g.Admin("alice", "GET /calls/"+id, "").Get("hold.run_at") != first })
	up.WantHits(t, "POST", 30)
}

func TestRoomThatWasSetAsideComesBack(t *testing.T) {
	t.Parallel()
	g := gatetest.StartOn(t, smallStores["redis"](t), gatetest.NewUpstream(t, nil), shared)
	for i := range 400 { // together they set aside more than the store has
		for range 2 { // a retry's first run takes it for a new write
			g.Send(pay, padded(5, i), "Gateway-Token", "calm-token", key, fmt.Sprint(i)).Want(201)
		}
	}
}

// brimming is a store in which, once full is set, not even the reserve has room.
type brimming struct {
	store.Store
	full *atomic.Bool
}

func (b brimming) Commit(change *store.Change) error {
	if b.full.Load() {
		return store.ErrFull
	}
	return b.Store.Commit(change)
}

func TestASmallAnswerWaitsForRoomAndIsKeptWhole(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	backend := gatetest.SQLite(t)
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		full.Store(true)
		gatetest.JSON(w, 201, `{"id":"a"}`)
	})
	g := gatetest.StartOn(t, func() (store.Store, error) {
		s, err := backend()
		return brimming{s, &full}, err
	}, up, edited(bank, "30s}", "3s}"))
	id := g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown).CallID()
	g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown) // the store still has it as sending
	full.Store(false)
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	equal(t, "the replay", g.Send(pay, small, key, "k").Want(201).Get("id"), "a")
}
