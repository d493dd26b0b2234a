package txn_test

import (
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/txn"
)

// dueAccounts are due in the lane and at the time that each one names.
var dueAccounts = &txn.Table[account]{Prefix: 'd', Due: func(a *account) (txn.Lane, time.Time) { return a.Lane, a.DueAt }}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func (f *fixture) due(lane txn.Lane, after txn.Item, limit int) []txn.Item {
	f.t.Helper()
	items, err := f.db.Due(f.t.Context(), lane, after, limit)
	check(f.t, err)
	for i := range items {
		items[i].At = items[i].At.UTC() // so that == can compare them
	}
	return items
}

func (f *fixture) wantLane(lane txn.Lane, want ...txn.Item) {
	f.t.Helper()
	equalLists(f.t, "the lane "+string(lane), f.due(lane, txn.Item{}, 100), want)
}

func dueItem(id string, at time.Time) txn.Item {
	return txn.Item{At: at, Prefix: dueAccounts.Prefix, ID: id}
}

func TestLanesFollowTheirRecords(t *testing.T) {
	f := newFixture(t)
	f.put(dueAccounts, "x", account{Lane: txn.Sends, DueAt: noon})
	f.wantLane(txn.Sends, dueItem("x", noon))
	f.wantLane(txn.Timers)

	later := noon.Add(time.Hour)
	f.put(dueAccounts, "x", account{Lane: txn.Sends, DueAt: later})
	f.wantLane(txn.Sends, dueItem("x", later))

	f.put(dueAccounts, "x", account{Lane: txn.Timers, DueAt: later})
	f.wantLane(txn.Sends)
	f.wantLane(txn.Timers, dueItem("x", later))

	f.put(dueAccounts, "x", account{Lane: txn.Timers}) // never due
	f.wantLane(txn.Timers)

	f.put(dueAccounts, "x", account{Lane: txn.Sweeps, DueAt: noon})
	f.wantLane(txn.Sweeps, dueItem("x", noon))
	f.update(func(tx *txn.Tx) { dueAccounts.Delete(tx, "x") })
	f.wantLane(txn.Sweeps)
}

func TestDuePagesThroughALaneInOrderOfTime(t *testing.T) {
	f := newFixture(t)
	want := []txn.Item{
		dueItem("z", noon.Add(-time.Millisecond)),
		// These share a time, and one id begins with another.
		dueItem("b", noon), dueItem("bb", noon), dueItem("c", noon),
		dueItem("a", noon.Add(time.Millisecond)),
		dueItem("y", noon.AddDate(10, 0, 0)),
	}
	for _, item := range want {
		f.put(dueAccounts, item.ID, account{Lane: txn.Timers, DueAt: item.At})
	}
	var after txn.Item
	for i := range want {
		equalLists(t, "the page after "+after.ID, f.due(txn.Timers, after, 2), want[i:min(i+2, len(want))])
		after = want[i]
	}
	equalLists(t, "the page after the last item", f.due(txn.Timers, after, 2), nil)
}

func TestDueTopicIsWokenOnlyByUrgentWork(t *testing.T) {
	for name, c := range map[string]struct {
		lane  txn.Lane
		dueIn time.Duration
		woken bool
	}{
		"an overdue timer":           {txn.Timers, -time.Hour, true},
		"a timer within the horizon": {txn.Timers, txn.Horizon - time.Millisecond, true},
		"a timer at the horizon":     {txn.Timers, txn.Horizon, false},
		"a send within the horizon":  {txn.Sends, txn.Horizon - time.Millisecond, true},
		"a send at the horizon":      {txn.Sends, txn.Horizon, false},
		"an overdue sweep":           {txn.Sweeps, -time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				woken, stop := f.db.Watch(txn.DueTopic)
				defer stop()
				f.put(dueAccounts, "x", account{Lane: c.lane, DueAt: txn.Now().Add(c.dueIn)})
				equal(t, "woken", wasWoken(woken), c.woken)

				f.update(func(tx *txn.Tx) { deposit(tx, dueAccounts, "x", 1) })
				equal(t, "woken by a change that keeps the due time", wasWoken(woken), false)
			})
		})
	}
}
