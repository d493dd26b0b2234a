package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// point names a kind of commit: by its first entry, or else by its first record.
func point(change *store.Change) string {
	if len(change.Log) > 0 {
		entry, _ := ledger.Decode(0, change.Log[0]) // the gateway has just encoded it
		return string(entry.Event)
	}
	if len(change.Puts) > 0 {
		return "record " + string(change.Puts[0].Key[:1])
	}
	return "deletion"
}

// errand is agents and reviewers who ask again until they get their answer.
type errand struct {
	*gatetest.Gateway
	t  *testing.T
	up *gatetest.Upstream
}

func newErrand(t *testing.T, backend gatetest.Backend) errand {
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RawQuery {
		case "lose", "key=probed":
			if r.Method == http.MethodPost {
				gatetest.Drop()
			}
			gatetest.JSON(w, http.StatusOK, `[{"key":"probed"}]`)
		case "decline":
			gatetest.JSON(w, http.StatusPaymentRequired, "{}")
		default:
			gatetest.JSON(w, http.StatusCreated, `{"id":"a"}`)
		}
	})
	yaml := edited(probing, "3s", "5s", "{wait: 0s}", "{wait: 0s, quorum: 2}") + "sagas: {undo_backoff: 1ms}\n"
	return errand{gatetest.StartOn(t, backend, up, yaml), t, up}
}

func (e errand) until(status int, ask func() gatetest.Answer) (answer gatetest.Answer) {
	e.t.Helper()
	gatetest.Eventually(e.t, fmt.Sprint("the status ", status), func() bool { answer = ask(); return answer.Status == status })
	return answer
}

func (e errand) pay(status int, query string, amount int, name string, headers ...string) string {
	e.t.Helper()
	body := fmt.Sprintf(`{"amount":%d,"for":%q}`, amount, name)
	return e.until(status, func() gatetest.Answer { return e.Send(pay+query, body, append(headers, key, name)...) }).CallID()
}

// bring repeats a request until its call or saga is in a state.
func (e errand) bring(path, state string, ask func()) {
	e.t.Helper()
	gatetest.Eventually(e.t, path+" to be "+state, func() bool { ask(); return e.Admin("alice", "GET "+path, "").Get("state") == state })
}

// scenes are independent, so they can run in any order.
var scenes = []func(errand){
	func(e errand) { e.pay(201, "", 1, "passed"); e.pay(201, "", 1, "passed") },
	func(e errand) {
		id := e.pay(428, "", 2000, "approved")
		e.until(428, func() gatetest.Answer { return e.Send(pay, `{"amount":2000,"for":"approved"}`, key, "joined") })
		e.until(200, func() gatetest.Answer { return e.Approve("alice", id) })
		e.pay(428, "", 2000, "approved")
		e.until(200, func() gatetest.Answer { return e.Approve("carol", id) })
		e.pay(201, "", 2000, "approved")
	},
	func(e errand) {
		path := "/calls/" + e.pay(428, "", 2000, "rejected")
		e.bring(path, "rejected", func() { e.Admin("alice", "POST "+path+"/reject", "") })
		e.pay(403, "", 2000, "rejected")
	},
	func(e errand) { e.pay(502, "?lose", 1, "probed"); e.pay(200, "?lose", 1, "probed") },
	func(e errand) {
		path := "/calls/" + e.pay(502, "?lose", 1, "resolved")
		e.bring(path, "succeeded", func() { e.Admin("alice", "POST "+path+"/resolve", `{"outcome":"succeeded","response":{}}`) })
	},
	func(e errand) {
		e.pay(201, "", 1, "undone", saga, "failing")
		e.pay(402, "?decline", 1, "declined", saga, "failing")
		e.AwaitState("alice", "/sagas/failing", "compensated")
	},
	func(e errand) {
		e.pay(201, "", 1, "kept", saga, "whole")
		e.until(200, func() gatetest.Answer { return e.Send("POST /_gateway/sagas/whole/complete", "") })
	},
}

// run plays the scenes in a seeded order, and then holds the upstream's record against them.
func (e errand) run(seed uint64) {
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(scenes)) {
		scenes[i](e)
	}
	e.until(200, func() gatetest.Answer { return e.Admin("alice", "GET /ledger/checkpoint", "") })
	var written []string
	for _, hit := range e.up.Hits("POST /pay") {
		written = append(written, hit.Header.Get(key))
	}
	slices.Sort(written)
	equal(e.t, "the writes", strings.Join(written, " "), "approved declined kept passed probed resolved undone")
	e.up.WantHits(e.t, "POST /refunds", 1)
	equal(e.t, "the ledger", e.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
}

func TestEveryCommitPointIsBrokenBothWays(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	found, clean := map[string]bool{}, newErrand(t, gatetest.SQLite(t))
	clean.Store.Break(func(change *store.Change) storetest.Fault {
		mu.Lock()
		defer mu.Unlock()
		found[point(change)] = true
		return storetest.None
	})
	clean.run(0)
	clean.Stop()
	// Replays and refusals share a batch, which either may lead.
	delete(found, string(ledger.CallReplayed))
	delete(found, string(ledger.CallRefused))
	delete(found, "record R") // retention's walk keeps its own time
	points := slices.Sorted(maps.Keys(found))
	if len(points) < 16 {
		t.Fatalf("the scenes reach only %q", points)
	}
	eachWay(t, func(t *testing.T, _ gatetest.Backend, fault storetest.Fault) {
		open := gatetest.Stores[path.Base(t.Name())]
		for seed, name := range points {
			t.Run(name, func(t *testing.T) {
				e := newErrand(t, open(t))
				broken := leaveInDoubt(e.Gateway, fault, func(change *store.Change) bool { return point(change) == name })
				e.run(uint64(seed))
				equal(t, "whether it was reached", broken(), true)
			})
		}
	})
}
