package e2e

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// unreadable is a store whose reads fail while down is set.
type unreadable struct {
	store.Store
	down *atomic.Bool
}

func (s unreadable) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if s.down.Load() {
		return nil, errors.New("input/output error")
	}
	return s.Store.Get(ctx, keys...)
}

func TestOnlyAFailureOfTheStoreIsBlamedOnIt(t *testing.T) {
	var down atomic.Bool
	up, open := gatetest.NewUpstream(t, nil), gatetest.SQLite(t)
	g := gatetest.StartOn(t, func() (store.Store, error) {
		s, err := open()
		return unreadable{s, &down}, err
	}, up, bank)
	id := g.Send(pay, small, key, "k").Want(201).CallID()

	down.Store(true)
	equal(t, "retry", g.Send(pay, small, key, "k").WantRefusal(503, refusal.StoreUnavailable).Header.Get("X-Should-Retry"), "true")
	g.Admin("alice", "GET /calls/"+id, "").WantRefusal(503, refusal.StoreUnavailable)
	g.Admin("alice", "GET /ledger", "").WantRefusal(503, refusal.StoreUnavailable)
	down.Store(false)

	// The store works, but the call's record no longer decrypts.
	if err := g.Store.Commit(&store.Change{ID: store.NewVersion(), Puts: []store.Put{{Key: store.Key("c" + id), Value: []byte("garbled")}}}); err != nil {
		t.Fatal(err)
	}
	retry := g.Send(pay, small, key, "k").WantRefusal(500, "internal_error")
	equal(t, "retry", retry.Header.Get("X-Should-Retry")+retry.Header.Get("Stripe-Should-Retry"), "falsefalse")
	equal(t, "it allows that the write ran", strings.HasPrefix(retry.Get("detail"), "MAY HAVE BEEN EXECUTED EARLIER"), true)
	equal(t, "the cause is in the answer", strings.Contains(retry.Body, "damaged"), false)
	equal(t, "the cause is in the log", strings.Contains(g.Log(), "the record is damaged"), true)
	g.Send("GET /_gateway/calls/"+id, "").WantRefusal(500, "internal_error")
	g.Admin("alice", "GET /calls/"+id, "").WantRefusal(500, "internal_error")
	wantText(t, page(t, g, "alice", "GET /calls/"+id, "").WantRefusal(500, "internal_error"), "the cause is in its log")
	up.WantHits(t, "", 1)
	g.Send(pay, small, key, "another").Want(201)
}
