package move_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

var kinds = map[string]func(testing.TB) gatetest.Backend{"sqlite": gatetest.SQLite, "redis": gatetest.Redis, "postgres": gatetest.Postgres}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v; want one with %q", err, text)
	}
}

// newSide opens a backend, and gives it a folder and a secret of its own.
func newSide(t testing.TB, backend gatetest.Backend) move.Side {
	t.Helper()
	s, err := backend()
	dir := t.TempDir()
	cfg := &config.Config{DataDir: dir, Secret: config.NewSecret("the secret of " + dir)}
	cfg.Ledger.Checkpoints = filepath.Join(dir, "checkpoints")
	return move.Side{Store: storetest.Opened(t, s, err), Config: cfg, Name: "the store in " + dir}
}

func keysOf(t testing.TB, side move.Side) *vault.Vault {
	t.Helper()
	keys, err := vault.Adopt(t.Context(), side.Store, vault.Secrets{Current: side.Config.Secret.Value()}, nil)
	must(t, err)
	return keys
}

func ledgerOptions(t testing.TB, side move.Side) ledger.Options {
	return ledger.Options{Store: side.Store, Signer: ledger.NewSigner(keysOf(t, side).Key(vault.Signing)), Config: side.Config.Ledger}
}

// work changes a store as a gateway would: about n records, members and sealed entries,
// of which some replace or remove earlier ones. Keys and members have bytes of every value.
func work(t testing.TB, side move.Side, seed uint64, n int) {
	t.Helper()
	options, random := ledgerOptions(t, side), rand.New(rand.NewPCG(seed, 0))
	change := store.Change{}
	for i := range n {
		name := fmt.Sprintf("%s\x00%d", []byte{byte(i)}, i)
		key, member := store.Key("c"+name), store.Member{Index: store.Index(fmt.Sprint("list/\xff", i%2)), Value: name}
		if random.IntN(4) == 0 {
			change.Deletes, change.Remove = append(change.Deletes, key), append(change.Remove, member)
		} else {
			change.Puts = append(change.Puts, store.Put{Key: key, Value: bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(100))})
			change.Add = append(change.Add, member)
		}
		entry := ledger.Entry{Time: txn.Now(), Event: ledger.CallRead, Note: fmt.Sprint(seed, " ", i)}
		change.Log = append(change.Log, entry.Encode())
	}
	// Each seed has an index of its own, and empties that of the seed before.
	change.Add = append(change.Add, store.Member{Index: store.Index(fmt.Sprint("only/", seed)), Value: "x"})
	change.Remove = append(change.Remove, store.Member{Index: store.Index(fmt.Sprint("only/", seed-1)), Value: "x"})
	storetest.Commit(t, side.Store, change)
	book, err := ledger.Open(t.Context(), options)
	must(t, err)
	must(t, book.Seal(t.Context()))
}

// newMove returns a move from a store that has been worked in, to a new one.
func newMove(t testing.TB, from, to gatetest.Backend, n int) move.Move {
	t.Helper()
	m := move.Move{From: newSide(t, from), To: newSide(t, to), Progress: func(string) {}}
	work(t, m.From, 1, n)
	return m
}

func between(from, to move.Side) move.Move {
	return move.Move{From: from, To: to, Progress: func(string) {}}
}

// finish does what the command does.
func finish(ctx context.Context, m move.Move) (move.Report, error) {
	if err := m.Check(ctx); err != nil {
		return move.Report{}, err
	}
	return m.Run(ctx)
}

func mustFinish(t testing.TB, m move.Move) move.Report {
	t.Helper()
	report, err := finish(t.Context(), m)
	must(t, err)
	return report
}

// stopAt runs a move until it first reports doing something.
func stopAt(t testing.TB, m move.Move, doing string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := when(m, doing, cancel).Run(ctx)
	wantError(t, err, "the copy was interrupted")
}

// when returns a move that calls do as it first reports doing something.
func when(m move.Move, doing string, do func()) move.Move {
	done := false
	m.Progress = func(now string) {
		if !done && strings.HasPrefix(now, doing) {
			done = true
			do()
		}
	}
	return m
}

// contents is all that a store holds, but for its root key and the records of its moves.
type contents struct {
	records map[store.Key]string
	indexes map[store.Index]string
	start   int64
	log     []string
}

func contentsOf(t testing.TB, s store.Store) contents {
	t.Helper()
	c := contents{records: map[store.Key]string{}, indexes: map[store.Index]string{}}
	var keys []store.Key
	for key, err := range s.Keys(t.Context()) {
		must(t, err)
		if key != vault.RootKey && key[0] != 0 {
			keys = append(keys, key)
		}
	}
	found, err := s.Get(t.Context(), keys...)
	must(t, err)
	for i, record := range found {
		c.records[keys[i]] = string(record.Value)
	}
	for index, err := range s.Indexes(t.Context()) {
		must(t, err)
		members, err := s.Scan(t.Context(), store.Range{Index: index, Limit: 1 << 20})
		must(t, err)
		c.indexes[index] = fmt.Sprintf("%q", members)
	}
	c.start, err = s.LogStart(t.Context())
	must(t, err)
	entries, err := s.ReadLog(t.Context(), c.start, 1<<20)
	must(t, err)
	for _, entry := range entries {
		c.log = append(c.log, string(entry))
	}
	return c
}

// wantMoved checks that the target serves in place of the source, with all that the source had.
func wantMoved(t testing.TB, m move.Move) {
	t.Helper()
	wantServing(t, m, false, true)
	want, got := contentsOf(t, m.From.Store), contentsOf(t, m.To.Store)
	switch {
	case !maps.Equal(got.records, want.records):
		t.Fatalf("the target's %d records are not the source's %d", len(got.records), len(want.records))
	case !maps.Equal(got.indexes, want.indexes):
		t.Fatalf("the target's %d indexes are not the source's %d", len(got.indexes), len(want.indexes))
	case got.start != want.start || len(got.log) != len(want.log)+2 || !slices.Equal(got.log[:len(want.log)], want.log):
		t.Fatalf("the target has %d entries from %d, and the source %d from %d", len(got.log), got.start, len(want.log), want.start)
	}
	if added := got.log[len(want.log):]; !strings.Contains(added[0], `"store.moved"`) || !strings.Contains(added[1], `"secret.changed"`) {
		t.Fatalf("the move's own entries are %q", added)
	}
	report, err := ledger.NewReader(ledgerOptions(t, m.To)).Verify(t.Context(), ledger.VerifyOptions{})
	if must(t, err); !report.Valid {
		t.Fatalf("the target's ledger is %s", report.Message)
	}
}

// serves reports whether a gateway could start on a store and find data in it.
func serves(t testing.TB, side move.Side) bool {
	t.Helper()
	_, err := move.Fence(t.Context(), side.Store)
	return err == nil && storetest.Get(t, side.Store, vault.RootKey).Version != store.Absent
}

func wantServing(t testing.TB, m move.Move, source, target bool) {
	t.Helper()
	if s, d := serves(t, m.From), serves(t, m.To); s != source || d != target {
		t.Fatalf("the source serves: %t, and the target: %t; want %t and %t", s, d, source, target)
	}
}
