package figures_test

import (
	"context"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/records"
	"toolgate/internal/store"
)

// listWatcher counts the reads of the list of all calls.
type listWatcher struct {
	store.Store
	scans, counts int
}

func (w *listWatcher) Scan(ctx context.Context, r store.Range) ([]string, error) {
	if r.Index == records.CallsIn("").Index {
		w.scans++
	}
	return w.Store.Scan(ctx, r)
}

func (w *listWatcher) Count(ctx context.Context, r store.Range) (int, error) {
	if r.Index == records.CallsIn("").Index {
		w.counts++
	}
	return w.Store.Count(ctx, r)
}

func TestAnIdlePassListsNoCallsAndABacklogIsCountedOnce(t *testing.T) {
	w, backend := &listWatcher{}, gatetest.SQLite(t)
	h := newHistory(t, func() (_ store.Store, err error) {
		w.Store, err = backend()
		return w, err
	}, 2999)
	if made := h.catchUp(); len(made) != 0 || w.scans != 0 {
		t.Errorf("with too few calls: %d stretches and %d scans", len(made), w.scans)
	}
	h.add(2001)
	w.counts = 0
	if made := h.catchUp(); len(made) != 2 || w.counts != 1 {
		t.Errorf("with a backlog: %d stretches and %d counts", len(made), w.counts)
	}
}
