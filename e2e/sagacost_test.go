package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
)

// meter counts the bytes that go to and from a store, but for the ledger's.
type meter struct {
	store.Store
	read, written atomic.Int64
}

func (m *meter) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	found, err := m.Store.Get(ctx, keys...)
	for i, record := range found {
		if keys[i][0] != 'L' {
			m.read.Add(int64(len(keys[i]) + len(record.Value)))
		}
	}
	return found, err
}

func (m *meter) Scan(ctx context.Context, r store.Range) ([]string, error) {
	values, err := m.Store.Scan(ctx, r)
	m.read.Add(int64(len(strings.Join(values, ""))))
	return values, err
}

func (m *meter) Commit(change *store.Change) error {
	for _, put := range change.Puts {
		if put.Key[0] != 'L' {
			m.written.Add(int64(len(put.Key) + len(put.Value)))
		}
	}
	for _, members := range [][]store.Member{change.Add, change.Remove} {
		for _, member := range members {
			m.written.Add(int64(len(member.Value)))
		}
	}
	return m.Store.Commit(change)
}

type cost struct{ read, written int64 }

// each returns what work costs, divided by n.
func (m *meter) each(n int, work func()) cost {
	read, written := m.read.Load(), m.written.Load()
	work()
	return cost{(m.read.Load() - read) / int64(n), (m.written.Load() - written) / int64(n)}
}

func wantSameCost(t *testing.T, what string, short, long cost) {
	t.Helper()
	t.Logf("%s: %+v in a short saga, %+v in a long one", what, short, long)
	if long.read > 2*short.read || long.written > 2*short.written {
		t.Errorf("%s costs more in a long saga", what)
	}
}

const longSagas = `
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
sagas: {on_failure: wait, max_steps: 1000}
tools:
  edit:
    match: PATCH /issue
    before: GET /issue
    undo: {request: PATCH /issue, body: {title: "{{before.title}}"}}
  book: {match: POST /book, undo: {request: DELETE /book}}
  mail: {match: POST /mail}
`

// stepsPerRound is how many steps addRound adds.
const stepsPerRound = 5

// addRound adds a step whose undo is checked, one whose undo is not, one that has
// no undo, one that fails and one that is not sent. It returns the first one's call.
func addRound(g *gatetest.Gateway, id string, round int) string {
	body := fmt.Sprintf(`{"title":"%s %04d"}`, id, round)
	edit := g.Send(editIssue, body, saga, id, key, fmt.Sprint(id, round)).Want(200)
	g.Send(book, body, saga, id).Want(200)
	g.Send("POST /bank/mail", body, saga, id).Want(200)
	g.Send(book+"?status=400", body, saga, id).Want(400)
	g.Send(book+"?status=429", body, saga, id).Want(429)
	return edit.CallID()
}

func TestAStepCostsTheSameInASagaOfAnyLength(t *testing.T) {
	t.Parallel()
	gatetest.OnEachQuickStore(t, func(t *testing.T, backend gatetest.Backend) {
		issue, m := newTracker(t), &meter{}
		issue.hook = func(w http.ResponseWriter, r *http.Request, serve func()) {
			if r.URL.Path == "/issue" {
				serve()
				return
			}
			status := 200
			_, _ = fmt.Sscan(r.URL.Query().Get("status"), &status)
			gatetest.JSON(w, status, `{}`)
		}
		g := gatetest.StartOn(t, func() (_ store.Store, err error) {
			m.Store, err = backend()
			return m, err
		}, issue.Upstream, longSagas)

		costs := func(id string, steps int) map[string]cost {
			rounds, found := steps/stepsPerRound, map[string]cost{}
			var edit string
			for round := range rounds {
				last := m.each(stepsPerRound, func() { edit = addRound(g, id, round) })
				// The short saga is measured up to its 10th step, and the long one up to its last.
				if round == 1 || id == "long" {
					found["a step"] = last
				}
			}
			found["a replay"] = m.each(1, func() {
				g.Send(editIssue, fmt.Sprintf(`{"title":"%s %04d"}`, id, rounds-1), saga, id, key, fmt.Sprint(id, rounds-1)).Want(200)
			})
			found["undoing, for each step"] = m.each(steps, func() {
				ended := g.Send("POST /_gateway/sagas/"+id+"/abort?wait=20s", "")
				for try := 0; ended.Get("state") == "compensating" && try < 10; try++ {
					ended = g.Send("GET /_gateway/sagas/"+id+"?wait=20s", "")
				}
				equal(t, "the undos", ended.Get("steps.#.undo"), "["+strings.Repeat(`,"done","done","missing","none","none"`, rounds)[1:]+"]")
			})
			found["a poll"] = m.each(1, func() { equal(t, "its undo", g.Send("GET /_gateway/calls/"+edit, "").Get("undo"), "done") })
			found["a row of History"] = m.each(50, func() { g.Admin("alice", "GET /calls?limit=50", "").Want(200) })
			return found
		}
		short, long := costs("short", 100), costs("long", 1000)
		for what := range short {
			wantSameCost(t, what, short[what], long[what])
		}
	})
}

func TestRetentionLeavesNothingOfASaga(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g, c := startCounted(t, backend, told(t, nil), edited(orders, "undo_attempts: 4", "max_steps: 4")+briefRetention)
		g.Send(pay, large, saga, "s").WantHeld()
		// Each of these takes the place of the one before, or of the oldest.
		for _, id := range []string{"a", "a", "b", "c", "d"} {
			g.Send(book+"?status=429", `{"id":"`+id+`"}`, saga, "s").Want(429)
		}
		g.Send(book, `{"id":"e"}`, saga, "s").Want(200)
		g.Send("POST /bank/mail", `{}`, saga, "s").Want(200)
		equal(t, "the steps", abort(g, "needs_attention").Get("steps.#.state"), `["cancelled","not_sent","succeeded","succeeded"]`)
		g.Admin("alice", "POST /sagas/s/resolve", "").Want(200)
		c.awaitEmpty(t)
	})
}
