package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// shared is bank with two agents, and a limit above which a payment is denied.
var shared = edited(bank, "reason: LARGE}", "reason: LARGE}\n      - {if: {body.amount: {gt: 9000}}, risk: deny, reason: HUGE}") +
	"agents: {flood: {token: flood-token}, calm: {token: calm-token}}\n"

func padded(amount, size int) string {
	return fmt.Sprintf(`{"amount":%d,"note":"%s"}`, amount, strings.Repeat("x", size))
}

// weighed counts the bytes of the records that are put into a store.
type weighed struct {
	store.Store
	put atomic.Int64
}

func (w *weighed) Commit(change *store.Change) error {
	for _, put := range change.Puts {
		w.put.Add(int64(len(put.Value)))
	}
	return w.Store.Commit(change)
}

func TestALargeDenialStoresLittle(t *testing.T) {
	t.Parallel()
	backend, scale := gatetest.SQLite(t), &weighed{}
	g := gatetest.StartOn(t, func() (_ store.Store, err error) {
		scale.Store, err = backend()
		return scale, err
	}, gatetest.NewUpstream(t, nil), shared)
	for range 4 {
		payAs(g, "flood", padded(10_000, 2e6)).WantRefusal(403, refusal.Denied)
	}
	if put := scale.put.Load(); put > 64<<10 {
		t.Errorf("four denials stored %d bytes", put)
	}
	whole := payAs(g, "flood", padded(10_000, 60_000)).WantRefusal(403, refusal.Denied).CallID()
	equal(t, "a smaller one is shown", strings.Contains(g.Admin("alice", "GET /calls/"+whole, "").Get("request.body"), "10000"), true)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // which empties pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// This one measures the process's heap, so it does not run in parallel.
func TestWaitersOnOneCallKeepOneBodyAmongThem(t *testing.T) {
	const size, waiters = 2 << 20, 20
	body := padded(2000, size)
	for coding, sent := range map[string]string{"identity": body, "gzip": gzipped(body)} {
		t.Run(coding, func(t *testing.T) {
			up := gatetest.NewUpstream(t, nil)
			g := gatetest.Start(t, up, edited(shared, "wait: 0s", "wait: 1m")+"limits: {memory: 24MiB}\n")
			before := liveHeap()
			var answers []func() gatetest.Answer
			for i := range waiters {
				answers = append(answers, g.Go(pay, sent, "Gateway-Token", "flood-token", "Content-Encoding", coding, key, fmt.Sprint(i)))
				gatetest.Eventually(t, "it to wait", func() bool { return countEvents(g, ledger.CallHeld, ledger.CallJoined) > i })
			}
			gatetest.Eventually(t, "the heap to hold few copies", func() bool { return liveHeap()-before < 4*size })
			g.Approve("alice", g.AwaitCall("alice", call.Held)).Want(200)
			for _, answer := range answers {
				answer().Want(201)
			}
			equal(t, "what was sent", up.WantHits(t, "", 1)[0].Body == sent, true)
		})
	}
}

func countEvents(g *gatetest.Gateway, events ...ledger.Event) (n int) {
	for _, entry := range g.Ledger() {
		if slices.Contains(events, entry.Event) {
			n++
		}
	}
	return n
}

func TestAWaiterThatMustStartOverStillHasItsRequest(t *testing.T) {
	t.Parallel()
	up, body := gatetest.NewUpstream(t, nil), gzipped(padded(2000, 1<<20))
	g := gatetest.Start(t, up, edited(shared, "wait: 0s", "wait: 1m", "timeout: 30s", "timeout: 30s, preserve_host: false"))
	answer := g.Go(pay, body, "Gateway-Token", "flood-token", "Content-Encoding", "gzip")
	g.AwaitCall("alice", call.Held)
	g.Edit("preserve_host: false", "preserve_host: true") // which cancels the hold
	gatetest.Eventually(t, "it to be held anew", func() bool { return countEvents(g, ledger.CallHeld) == 2 })
	g.Approve("alice", g.AwaitCall("alice", call.Held)).Want(200)
	answer().Want(201)
	equal(t, "what was sent", up.WantHits(t, "", 1)[0].Body == body, true)
}

func TestInflatedBodiesInFlightAreCounted(t *testing.T) {
	t.Parallel()
	gate, open := context.WithCancel(t.Context())
	defer open()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Encoding") != "" {
			<-gate.Done()
		}
		w.WriteHeader(http.StatusCreated)
	})
	g := gatetest.Start(t, up, shared+"limits: {body: 2MiB, memory: 7MiB}\n")
	bomb := gzipped(padded(5, 1<<20))
	send := func() func() gatetest.Answer {
		return g.Go(pay, bomb, "Gateway-Token", "flood-token", "Content-Encoding", "gzip")
	}
	var sending []func() gatetest.Answer
	for i := range 5 { // the fourth goes beyond the share, and the fifth fills it
		sending = append(sending, send())
		awaitHits(t, up, "POST", i+1)
	}
	send()().WantRefusal(503, refusal.Overloaded)
	payAs(g, "calm", padded(5, 500_000)).Want(201)
	open()
	for _, answer := range sending {
		answer().Want(201)
	}
	up.WantHits(t, "", 6)
}

// dial opens connections that each send some text, and counts those that the gateway answers or closes.
func dial(t *testing.T, g *gatetest.Gateway, n int, text string) (ended *atomic.Int64) {
	ended = new(atomic.Int64)
	for range n {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL(), "http://"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, text)
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			ended.Add(1)
		}()
	}
	return ended
}

func TestConnectionsThatSendNothingTakeOnlyAShare(t *testing.T) {
	t.Parallel()
	const head = "POST /bank/pay HTTP/1.1\r\nHost: localhost\r\n"
	for name, text := range map[string]string{
		"after announcing a body": head + "Gateway-Token: flood-token\r\nContent-Length: 65536\r\n\r\n",
		"the same with no token":  head + "Content-Length: 65536\r\n\r\n",
		"within their headers":    head,
		"after a request":         head + "Gateway-Token: flood-token\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			g := gatetest.Start(t, gatetest.NewUpstream(t, nil), shared+"limits: {memory: 16MiB, header_timeout: 5m, body_timeout: 5m}\n")
			const opened, mostKept = 700, 512
			ended := dial(t, g, opened, text)
			gatetest.Eventually(t, "the surplus to be closed", func() bool { return ended.Load() >= opened-mostKept })
			payAs(g, "calm", padded(5, 1<<20)).Want(201)
		})
	}
}

// This one measures the process's heap, so it does not run in parallel.
func TestLargeAnswersWaitForRoom(t *testing.T) {
	const size, calls = 1 << 20, 40
	answer := padded(1, size-100)
	for name, line := range map[string]string{"of writes": pay, "of snapshots": "PUT /bank/item"} {
		t.Run(name, func(t *testing.T) {
			gate, open := context.WithCancel(t.Context())
			defer open()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				<-gate.Done()
				if r.Method != http.MethodPut {
					w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
					gatetest.JSON(w, 200, answer)
				}
			})
			g := gatetest.Start(t, up, edited(shared, "tools:\n", "tools:\n  put: {match: PUT /item, before: GET /item}\n")+"limits: {memory: 16MiB}\n")
			var answers []func() gatetest.Answer
			for i := range calls {
				answers = append(answers, g.Go(line, fmt.Sprintf(`{"amount":%d}`, i), "Gateway-Token", "flood-token"))
			}
			awaitHits(t, up, "", calls)

			// While the store takes its time, all that has been read stays in memory.
			before, slow := liveHeap(), time.Now().Add(2*time.Second)
			g.Store.Break(func(*store.Change) storetest.Fault {
				time.Sleep(time.Until(slow))
				return storetest.None
			})
			open()
			time.Sleep(time.Second)
			if grown := liveHeap() - before; grown > 16<<20 {
				t.Errorf("the heap grew by %d MiB", grown>>20)
			}
			for _, answer := range answers {
				answer().Want(200)
			}
		})
	}
}

func TestLargeUnfinishedHeadersAreCutOffAtOnce(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), shared+"limits: {memory: 64MiB, header_timeout: 5m}\n")
	const opened, mostKept = 50, 10
	ended := dial(t, g, opened, "POST /bank/pay HTTP/1.1\r\n"+strings.Repeat("a: b\r\n", 20_000))
	gatetest.Eventually(t, "the surplus to be closed", func() bool { return ended.Load() >= opened-mostKept })
	payAs(g, "calm", small, "X-Long", strings.Repeat("x", 50_000)).Want(201)
}
