package web_test

import (
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
	"toolgate/ledger"
)

func TestTheLedgersPageSaysWhatAGapIs(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	since := time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)
	gap := ledger.Entry{Time: time.Now(), Event: ledger.Gap, Agent: "bot", Count: 31_000, Since: since}
	if err := g.Store.Commit(&store.Change{ID: store.NewVersion(), Log: [][]byte{gap.Encode()}}); err != nil {
		t.Fatal(err)
	}
	wantSmall(t, g, "/ledger", "31,000 requests went unrecorded", "From 2026-03-01T09:30:00Z on")
}
