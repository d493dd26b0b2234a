package figures_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/figures"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
)

// history is a store of calls, with a copy in memory to compare with.
type history struct {
	t      *testing.T
	db     *txn.DB
	random *rand.Rand
	calls  map[call.ID]*call.Call
	// began is when the first call was made.
	began time.Time
}

const span = 10 * time.Minute

func newHistory(t *testing.T, backend gatetest.Backend, calls int) *history {
	h := &history{t: t, random: rand.New(rand.NewPCG(1, 2)), calls: map[call.ID]*call.Call{}, began: txn.Now().Add(-time.Hour)}
	s, err := backend()
	h.must(err)
	t.Cleanup(func() { s.Close() })
	secrets, err := vault.SecretsOf(&config.Config{Secret: config.NewSecret("the secret of this test's store")})
	h.must(err)
	keys, err := vault.Adopt(t.Context(), s, secrets, nil)
	h.must(err)
	h.db = txn.New(s, keys)
	h.add(calls)
	return h
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *history) store(calls []*call.Call, deleted bool) {
	for batch := range slices.Chunk(calls, 500) {
		h.must(h.db.Update(h.t.Context(), func(tx *txn.Tx) error {
			for _, rec := range batch {
				if h.calls[rec.ID] = rec; deleted {
					delete(h.calls, rec.ID)
					records.Calls.Delete(tx, string(rec.ID))
				} else {
					records.Calls.Put(tx, string(rec.ID), rec)
				}
			}
			return nil
		}))
	}
}

// add makes calls anywhere in the span. A few are of the agent "rare", and a tenth are held.
func (h *history) add(count int) {
	var calls []*call.Call
	for range count {
		made := h.began.Add(time.Duration(h.random.Int64N(span.Milliseconds())) * time.Millisecond)
		rec := &call.Call{
			ID:    call.ID(fmt.Sprintf("%s-7000-8000-%012x", call.IDsFrom(made), h.random.Uint64N(1<<48))),
			State: call.Succeeded, Caller: request.Caller{Agent: "busy"}, CreatedAt: made, Send: &call.Send{At: made.Add(3 * time.Millisecond)},
		}
		if h.random.IntN(300) == 0 {
			rec.Caller.Agent = "rare"
		}
		if h.random.IntN(10) == 0 {
			rec.State, rec.Send, rec.Hold = call.Held, nil, &approvals.Hold{Quorum: 1, ExpiresAt: made.Add(24 * time.Hour)}
		}
		calls = append(calls, rec)
	}
	h.store(calls, false)
}

func (h *history) sorted() (calls []*call.Call) {
	for _, rec := range h.calls {
		calls = append(calls, rec)
	}
	slices.SortFunc(calls, func(a, b *call.Call) int { return cmp.Compare(a.ID, b.ID) })
	return calls
}

// decideSome has half of the held calls rejected, or approved and sent, up to a minute after they were made.
func (h *history) decideSome() {
	var decided []*call.Call
	for _, rec := range h.sorted() {
		if rec.State != call.Held || h.random.IntN(2) == 0 {
			continue
		}
		vote := approvals.Vote{At: rec.CreatedAt.Add(time.Duration(h.random.IntN(60_000)) * time.Millisecond)}
		if decided = append(decided, rec); h.random.IntN(20) == 0 {
			rec.State, rec.Hold.Rejection = call.Rejected, &vote
		} else {
			rec.State, rec.Hold.Approvals, rec.Send = call.Succeeded, []approvals.Vote{vote}, &call.Send{At: vote.At}
		}
	}
	h.store(decided, false)
}

func (h *history) catchUp() (all []*records.Stretch) {
	extend := figures.Extender(h.db)
	for more := true; more; {
		var err error
		more, err = extend(h.t.Context())
		h.must(err)
	}
	values, err := h.db.Scan(h.t.Context(), store.Range{Index: records.StretchList.Index, Limit: 1000})
	h.must(err)
	all, err = records.StretchList.Read(h.t.Context(), h.db, values)
	h.must(err)
	return all
}

func (h *history) checkAll() {
	for _, s := range h.catchUp() {
		h.must(figures.Check(h.t.Context(), h.db, s.From))
	}
}

// compare tries some selections against the calls themselves. It returns the most calls that a look for the rare agent went through.
func (h *history) compare(when string) (examined int) {
	h.t.Helper()
	for name, takes := range map[string]func(records.CallKind) bool{
		"all":      func(records.CallKind) bool { return true },
		"rare":     func(k records.CallKind) bool { return k.Agent == "rare" },
		"rejected": func(k records.CallKind) bool { return k.State == "" || k.Decision == call.DecidedNo },
	} {
		since := h.began.Add(time.Duration(h.random.Int64N(span.Milliseconds()/2)) * time.Millisecond)
		for _, sel := range []figures.Selection{{Takes: takes}, {
			Takes: takes, Period: figures.Period{Since: since, Until: since.Add(span / 3)},
			IDs: store.Range{From: string(call.IDsFrom(since.Add(-time.Minute))), To: string(call.IDsFrom(since.Add(span / 3)))},
		}} {
			var want, got, listed []string
			describe := func(k records.CallKind, at time.Time, waited time.Duration) string {
				return fmt.Sprint(k, at.UnixMilli(), waited)
			}
			for part, err := range sel.Ranges(h.t.Context(), h.db) {
				h.must(err)
				ids, err := h.db.Scan(h.t.Context(), store.Range{Index: records.CallsIn("").Index, From: part.From, To: part.To, Reverse: true, Limit: 1 << 20})
				h.must(err)
				listed = append(listed, ids...)
			}
			if slices.Reverse(listed); !slices.IsSorted(listed) || len(slices.Compact(slices.Clone(listed))) < len(listed) {
				h.t.Errorf("%s, %s: the ranges overlap, or are out of order", when, name)
			}
			for _, rec := range h.calls {
				if _, waited := rec.Decision(); sel.Has(rec.Time()) && takes(records.KindOf(rec)) {
					want = append(want, describe(records.KindOf(rec), rec.Time(), waited))
					if _, found := slices.BinarySearch(listed, string(rec.ID)); !found {
						h.t.Errorf("%s, %s: no range has %s", when, name, rec.ID)
					}
				}
			}
			whole, err := sel.Count(h.t.Context(), h.db, func(k records.CallKind) func(figures.Point) {
				return func(p figures.Point) { got = append(got, describe(k, p.At(), p.Waited)) }
			})
			h.must(err)
			if !whole || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				h.t.Errorf("%s, %s: counted %d calls (whole: %t), want %d, or not the same", when, name, len(got), whole, len(want))
			}
			if name == "rare" {
				examined = max(examined, len(listed))
			}
		}
	}
	return examined
}

func TestStretchesSayWhatTheCallsDoAsThoseChange(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		h := newHistory(t, backend, 7200)
		h.compare("with no stretches")
		if made := len(h.catchUp()); made != 3 {
			t.Fatalf("%d stretches were made", made)
		}
		if examined := h.compare("with stretches"); examined > 1300 {
			t.Errorf("a look for a rare agent goes through %d calls, of which 1,200 are in no stretch", examined)
		}
		h.decideSome()
		h.compare("after decisions")
		h.add(50) // as if they had been committed long after they got their IDs
		h.checkAll()
		h.decideSome()
		h.compare("after late calls, a check, and more decisions")

		h.store(h.sorted()[:2500], true)
		if h.checkAll(); len(h.catchUp()) != 2 {
			t.Error("a stretch has outlived its calls")
		}
		h.compare("after retention")
	})
}

func TestCountSaysWhenItCannotReadAllThatNoStretchHas(t *testing.T) {
	h, all := newHistory(t, gatetest.SQLite(t), figures.MaxUnsummed+1), figures.Selection{Takes: func(records.CallKind) bool { return true }}
	for _, want := range []bool{false, true} {
		whole, err := all.Count(t.Context(), h.db, func(records.CallKind) func(figures.Point) { return func(figures.Point) {} })
		if h.must(err); whole != want {
			t.Errorf("whole is %t, want %t", whole, want)
		}
		h.catchUp()
	}
}
