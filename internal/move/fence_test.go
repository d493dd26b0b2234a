package move_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

func onEachSharedStore(t *testing.T, test func(t *testing.T, m move.Move, replica store.Store)) {
	for name, kind := range kinds {
		if name == "sqlite" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := kind(t)
			test(t, newMove(t, backend, gatetest.SQLite(t), 10), newSide(t, backend).Store)
		})
	}
}

func renew(db *txn.DB) error {
	return db.Update(context.Background(), func(tx *txn.Tx) error {
		records.Fleet.Get(tx, "")
		records.Fleet.Put(tx, "", &records.Replicas{{ID: 1}})
		return nil
	})
}

func TestAReplicaThatWakesDuringOrAfterACopyCommitsNothing(t *testing.T) {
	onEachSharedStore(t, func(t *testing.T, m move.Move, replica store.Store) {
		keys := keysOf(t, m.From)
		wake := func() func() {
			fenced, err := move.Fence(t.Context(), replica)
			must(t, err)
			db := txn.New(fenced, keys)
			must(t, renew(db))
			return func() {
				before := storetest.Get(t, replica, "P").Version
				err := renew(db)
				if _, marked := errors.AsType[*move.Mark](err); !marked || !errors.Is(err, store.ErrRefused) {
					t.Errorf("the replica's commit gave %v", err)
				}
				if fenced.Closed().Err() == nil || storetest.Get(t, replica, "P").Version != before {
					t.Error("the replica was not stopped")
				}
			}
		}
		during, after := wake(), wake()
		mustFinish(t, when(m, "Copying", during))
		after()
		wantMoved(t, m)
	})
}

func TestAnOrdinaryConflictPassesThroughTheFence(t *testing.T) {
	onEachSharedStore(t, func(t *testing.T, _ move.Move, replica store.Store) {
		fenced, err := move.Fence(t.Context(), replica)
		must(t, err)
		storetest.WantCommit(t, fenced, storetest.Claim("k", []byte("first")), nil)
		storetest.WantCommit(t, fenced, storetest.Claim("k", []byte("second")), store.ErrConflict)
		must(t, fenced.Closed().Err())
	})
}

func TestASourceThatIsStillChangingIsRefused(t *testing.T) {
	onEachSharedStore(t, func(t *testing.T, m move.Move, replica store.Store) {
		m.Silence = gatetest.Patience
		for _, act := range []func(){
			func() { must(t, renew(txn.New(replica, keysOf(t, m.From)))) },
			func() { work(t, m.From, 2, 1) }, // a gateway of format 1 is on no list
		} {
			_, err := when(m, "Making sure", act).Run(t.Context())
			wantError(t, err, "a gateway is still running on the source")
			wantServing(t, m, true, false)
		}
	})
}

func TestAGatewayThatStartsJustBeforeTheSourceIsClosedKeepsIt(t *testing.T) {
	onEachSharedStore(t, func(t *testing.T, m move.Move, replica store.Store) {
		db := txn.New(replica, keysOf(t, m.From))
		m.To.Store = watched(m.To.Store, func(*store.Change) { must(t, renew(db)) })
		_, err := m.Run(t.Context())
		wantError(t, err, "another process has changed one of the stores")
		wantServing(t, m, true, false)
	})
}

func TestTheCopyWaitsForWritesInFlight(t *testing.T) {
	onEachSharedStore(t, func(t *testing.T, m move.Move, replica store.Store) {
		db := txn.New(replica, keysOf(t, m.From))
		sends := txn.Table[time.Time]{Prefix: 'c', Due: func(at *time.Time) (txn.Lane, time.Time) { return txn.Sends, *at }}
		dueIn := func(d time.Duration) {
			must(t, db.Update(t.Context(), func(tx *txn.Tx) error {
				sends.Get(tx, "id")
				sends.Put(tx, "id", new(tx.Now.Add(d)))
				return nil
			}))
		}
		dueIn(time.Hour)
		stopAt(t, m, "Waiting until")
		wantServing(t, m, true, false)
		dueIn(-time.Second)
		mustFinish(t, m)
		wantMoved(t, m)
	})
}
