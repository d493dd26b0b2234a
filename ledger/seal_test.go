package ledger

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

// running starts a sealer, and returns a function that stops it and waits.
func running(t testing.TB, l *Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { l.Run(ctx) })
	stop = func() { cancel(); done.Wait() }
	t.Cleanup(stop)
	return stop
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestRunSealsUnaskedAndAtShutdown(t *testing.T) {
	f := newFixture(t)
	stop := running(t, f.open())
	for _, size := range []int64{3, 300} {
		f.fill(size)
		eventually(t, "all is sealed", func() bool { r := f.verify(VerifyOptions{}); return r.Valid && r.Unsealed == 0 })
	}
	f.fill(301)
	stop()
	wantReport(t, verifyExport(t, f.export(ExportOptions{}), f.kept()), true, "Valid: 301 entries")
}

func TestAnIdleSealerWritesNothing(t *testing.T) {
	f := sealedFixture(t, 10)
	faulty := &storetest.Faulty{Store: f.Store}
	f.Store = faulty
	committed := faulty.BreakNth(1, storetest.Refused)
	l := f.open()
	check(t, l.SaveManifest(t.Context(), digests[0], manifests[0]))
	for range 3 {
		check(t, l.Seal(t.Context()))
	}
	if committed() || len(f.kept().notes) != 1 {
		t.Errorf("committed: %v; checkpoints in the file: %d", committed(), len(f.kept().notes))
	}
}

func TestASealSurvivesABrokenCommit(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Lost, storetest.Saved, storetest.Refused} {
		f := sealedFixture(t, 200)
		faulty := &storetest.Faulty{Store: f.Store}
		f.Store = faulty
		l := f.open()
		f.fill(300)
		faulty.BreakNth(1, fault)
		caughtUp := l.caughtUp.Load()
		if err := l.Seal(t.Context()); !errors.Is(err, storetest.ErrInjected) || l.Err() != nil || l.caughtUp.Load() != caughtUp {
			t.Fatalf("fault %d: Seal = %v, Err = %v", fault, err, l.Err())
		}
		f.open() // a crash here leaves a ledger that starts
		f.fill(600)
		check(t, l.Seal(t.Context()))
		wantReport(t, f.verify(VerifyOptions{}), true, "Valid: 600 entries")
	}
}

func TestOpenRefusesAChangedHistory(t *testing.T) {
	const size = 600
	for name, c := range map[string]struct {
		damage func(f *fixture)
		words  string
	}{
		"an older backup":    {func(f *fixture) { f.Store = sealedFixture(t, 100).Store }, "cut short"},
		"an empty store":     {func(f *fixture) { f.Store = newFixture(t).Store }, "cut short"},
		"a new key":          {func(f *fixture) { f.Store, f.Signer = newFixture(t).Store, NewSigner([32]byte{2}) }, "another key"},
		"a longer fork":      {func(f *fixture) { f.Store = forked(newFixture(t), size+5).Store }, "forked"},
		"an equal fork":      {func(f *fixture) { f.Store = forked(newFixture(t), size).Store }, "forked"},
		"an edited head":     {func(f *fixture) { f.flip(headKey, 28) }, "signature"},
		"an altered subtree": {func(f *fixture) { f.flip(tileKey(0, 1, 0), 0) }, "stored hashes"},
		"an altered leaf":    {func(f *fixture) { f.flip(tileKey(0, 0, size/tileWidth), 0) }, "stored hashes"},
		"no head and no file": {func(f *fixture) {
			f.commit(store.Change{Deletes: []store.Key{headKey}})
			check(t, os.Remove(f.Config.Checkpoints))
		}, "checkpoint was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := sealedFixture(t, size)
			defer f.Store.Close()
			c.damage(f)
			_, err := Open(t.Context(), f.Options)
			wantHistoryError(t, err, c.words)

			// Whatever stops the gateway, the command that it names must mend.
			_, err = Accept(t.Context(), f.Options, "alice", nil)
			check(t, err)
			f.sealAt(size + 10)
			wantReport(t, f.verify(VerifyOptions{}), true, "HISTORY WAS CHANGED")
		})
	}
}

// forked seals a ledger under the same key whose entry 50 is not the usual one.
func forked(f *fixture, size int64) *fixture {
	f.fill(50)
	other := Entry{Time: testStart, Event: CallDenied}
	f.commit(store.Change{Log: [][]byte{other.Encode()}})
	return f.sealAt(size)
}

// swappable is a store that fails over to another.
type swappable struct{ store.Store }

func TestARunningSealerNeverSignsAFork(t *testing.T) {
	for name, replace := range map[string]func() *fixture{
		"shorter":                func() *fixture { return sealedFixture(t, 100) },
		"shorter, then regrown":  func() *fixture { f := forked(newFixture(t), 100); f.fill(900); return f },
		"longer, and resealed":   func() *fixture { return forked(newFixture(t), 900) },
		"only its unsealed tail": func() *fixture { return sealedFixture(t, 300) },
	} {
		t.Run(name, func(t *testing.T) {
			f := sealedFixture(t, 300)
			f.fill(310)
			defer f.Store.Close()
			live := &swappable{f.Store}
			f.Store = live
			l := f.open()
			other := replace()
			live.Store = other.Store
			head := other.record(headKey)
			wantHistoryError(t, l.Seal(t.Context()), "")
			other.fill(1000)
			wantHistoryError(t, l.Seal(t.Context()), "")
			wantHistoryError(t, l.Err(), "")
			if string(other.record(headKey)) != string(head) || len(f.kept().notes) != 1 {
				t.Error("it signed again")
			}
		})
	}
}

func TestAlteredHashesAreNeverBuiltOn(t *testing.T) {
	f := sealedFixture(t, 700)
	l, other := f.open(), f.open()
	f.flip(tileKey(0, 1, 0), 0)
	f.fill(710)
	// One sealer has the true tree in memory, and signs only that.
	check(t, l.Seal(t.Context()))
	wantReport(t, verifyExport(t, f.export(ExportOptions{}), f.kept()), true, "Valid: 710 entries")
	// The other has to read it.
	f.fill(720)
	wantHistoryError(t, other.Seal(t.Context()), "")
}

func TestADamagedEntryIsNotSealed(t *testing.T) {
	f := sealedFixture(t, 5)
	l := f.open()
	f.commit(store.Change{Log: [][]byte{[]byte("two\nlines")}})
	wantHistoryError(t, l.Seal(t.Context()), "entry 5")
	_, err := Accept(t.Context(), f.Options, "alice", nil)
	check(t, err)
	wantReport(t, verifyExport(t, f.sealAt(9).export(ExportOptions{}), Kept{}), true, "Valid: 9 entries")
}

// counting is a store that counts the entries and records read from it.
type counting struct {
	store.Store
	entries, records int
}

func (c *counting) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	entries, err := c.Store.ReadLog(ctx, from, limit)
	c.entries += len(entries)
	return entries, err
}

func (c *counting) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	c.records += len(keys)
	return c.Store.Get(ctx, keys...)
}

func TestOpenReadsOnlyTheEndOfTheLedger(t *testing.T) {
	f := sealedFixture(t, 65536, 66000)
	reads := &counting{Store: f.Store}
	f.Store = reads
	f.open()
	if reads.entries > startupRecheck+tileWidth || reads.records > 200 {
		t.Errorf("read %d entries and %d records", reads.entries, reads.records)
	}
	wantReport(t, f.sealAt(66001).verify(VerifyOptions{}), true, "Valid: 66001 entries")

	// The stored hashes that stand in for all the rest are checked.
	f.sealAt(66001+startupRecheck).flip(tileKey(0, 2, 0), 0)
	_, err := Open(t.Context(), f.Options)
	wantHistoryError(t, err, "stored hashes")
}

func TestAManifestMustMatchItsDigest(t *testing.T) {
	if err := newFixture(t).open().SaveManifest(t.Context(), digests[0], manifests[1]); err == nil {
		t.Error("it was saved")
	}
}
