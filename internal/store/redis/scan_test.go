package redis

import (
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

func TestOnlyATransactionsScanWaitsForReplicas(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	cfg := at(primary.URL())
	cfg.Replicas = 1
	s := mustOpen(t, cfg)
	storetest.CommitEventually(t, s, storetest.Claim("kept", nil))
	do(t, replica, "REPLICAOF", "NO", "ONE")
	unreplicated := &store.Change{ID: store.NewVersion(), Add: []store.Member{{Index: "i", Value: "a"}}}
	storetest.WantCommit(t, mustOpen(t, at(primary.URL())), unreplicated, nil)

	db, all := txn.New(s, nil), store.Range{Index: "i", Limit: 1}
	if hint, err := db.Scan(t.Context(), all); err != nil || len(hint) != 1 {
		t.Fatalf("a plain scan returned %q, %v", hint, err)
	}
	var seen []string
	err := db.Update(t.Context(), func(tx *txn.Tx) error {
		seen = tx.Scan(all)
		return nil
	})
	if err == nil || seen != nil {
		t.Fatalf("a transaction's scan returned %q, %v", seen, err)
	}
}
