package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"toolgate/internal/dev/pgtest"
)

func (r *rig) postgres() (*database, error) {
	var (
		t  standInTest
		db database
	)
	db.discard = sync.OnceFunc(func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			if err := t.run(cleanup); err != nil {
				progress("removing PostgreSQL: %v", err)
			}
		}
	})
	r.cleanups = append(r.cleanups, db.discard)
	err := t.run(func() {
		// These are PostgreSQL's defaults, which pgtest changes to keep its servers small.
		server := pgtest.Start(&t, "shared_buffers=128MB", "wal_init_zero=on")
		db.pid, db.setting = server.PID(), fmt.Sprintf("postgres: {url: %q}", server.URL())
	})
	return &db, err
}

// standInTest is a pgtest.TB that turns a failure into an error.
type standInTest struct {
	cleanups []func()
	failure  error
}

// run gives work a goroutine of its own, which Fatal ends.
func (t *standInTest) run(work func()) error {
	t.failure = nil
	var running sync.WaitGroup
	running.Go(work)
	running.Wait()
	return t.failure
}

func (t *standInTest) Helper() {}

func (t *standInTest) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

func (t *standInTest) Skip(args ...any) { t.Fatal(args...) }

func (t *standInTest) Fatal(args ...any) {
	t.failure = errors.New(fmt.Sprint(args...))
	runtime.Goexit()
}
