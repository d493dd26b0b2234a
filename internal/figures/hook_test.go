package figures_test

import (
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/txn"
)

func TestAnAllowedCallIsWatchedOnlyWhileItsHostMayReport(t *testing.T) {
	h := newHistory(t, gatetest.SQLite(t), 3000)
	calls := h.sorted()
	for _, rec := range calls {
		rec.State, rec.Hold, rec.Host, rec.Send = call.Allowed, nil, "claude", &call.Send{At: h.began}
	}
	reported, silent := calls[0], calls[1]
	reported.Send.At, silent.Send.At = txn.Now(), txn.Now()
	h.store(calls, false)
	wantOpen := func(want int) {
		t.Helper()
		h.checkAll()
		open := 0
		for _, row := range h.catchUp()[0].Rows {
			open += len(row.Open)
		}
		if open != want {
			t.Errorf("%d calls are watched, want %d", open, want)
		}
	}
	wantOpen(2)

	reported.State = call.Succeeded
	h.store(calls[:1], false)
	wantOpen(1)

	silent.Send.At = h.began // an hour has passed
	h.store(calls[1:2], false)
	wantOpen(0)
}
