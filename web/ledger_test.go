package web_test

import (
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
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

func TestTamperingThatAnExportFindsStopsWritesAndIsWarnedOf(t *testing.T) {
	sqlite, tampered := gatetest.SQLite(t), &atomic.Bool{}
	s := newScene(t, func() (store.Store, error) {
		opened, err := sqlite()
		return forged{opened, tampered}, err
	}, desk)
	s.write("acme", "/mail", 1).Want(200)
	s.visit("alice", "/api/v1/ledger?agent=acme-bot").Want(200)
	tampered.Store(true)
	s.visit("alice", "/api/v1/ledger?agent=acme-bot").says(409, "does not match what was signed")
	s.visit("alice", "/").says(200, "The ledger does not match what was signed.", "refuses all writes")
	s.write("acme", "/mail", 2).WantRefusal(503, refusal.StoreUnavailable)
}

func TestAnEventNameThatFitsSeveralIsRefused(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	s.visit("alice", "/ledger?event=started").says(400, "could be login.started or pause.started or gateway.started")
	s.visit("alice", "/ledger?event=gateway+started").says(200, "Event: gateway.started")
}
