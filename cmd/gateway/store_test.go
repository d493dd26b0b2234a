package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/server"
	"toolgate/internal/store"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

// databases start a server of each shared kind, and return its URL.
var databases = map[string]func(testing.TB) string{
	"redis":    func(t testing.TB) string { return redistest.Start(t).URL() },
	"postgres": func(t testing.TB) string { return pgtest.Start(t).URL() },
}

func init() {
	// database KIND starts a server, and writes its URL to the file KIND.url.
	scriptCommands["database"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+".url"), []byte(databases[args[0]](testOf(ts))), 0o600))
	}
}

func TestACopyThatIsKilledAgainAndAgainFinishes(t *testing.T) {
	for kind, start := range databases {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const common, size = "upstreams: {bank: {url: 'http://127.0.0.1:1'}}\nsecret: the secret of both of these stores\n", 30_000
			from := writeStoreConfig(t, common)
			to := writeStoreConfig(t, common+fmt.Sprintf("%s: {url: %q}\n", kind, start(t)))
			fillStore(t, from, size, time.Now())
			source, err := openBackendToRead(t.Context(), from)
			storetest.Opened(t, source, err)
			target, err := openBackend(t.Context(), to, zerolog.Nop())
			storetest.Opened(t, target, err)

			marked := func(s store.Store) bool { return succeeded[*move.Mark](t)(move.MarkOf(t.Context(), s)) != nil }
			entries := func() int64 { return succeeded[int64](t)(target.LogSize(t.Context())) }
			members := func() int { return succeeded[int](t)(target.Count(t.Context(), store.Range{Index: "list"})) }
			command := func() *exec.Cmd { return exec.Command("gateway", "store", "copy", "-c", from.Path, "--to", to.Path) }
			cutShort := 0
			for _, reached := range []func() bool{
				func() bool { return marked(target) },
				func() bool { return entries() > 0 },
				func() bool { return entries() >= size },
				func() bool { return storetest.Get(t, target, numberedKey(size/2)).Version != store.Absent },
				func() bool { return members() > 0 },
				func() bool { return members() == size },
			} {
				copying := command()
				if err := copying.Start(); err != nil {
					t.Fatal(err)
				}
				for deadline := time.Now().Add(4 * gatetest.Patience); !reached() && time.Now().Before(deadline); {
					time.Sleep(2 * time.Millisecond)
				}
				_ = copying.Process.Kill()
				_ = copying.Wait()
				if marked(target) {
					cutShort++
				} else if !marked(source) {
					t.Fatal("neither store is closed")
				}
			}
			if cutShort < 3 {
				t.Errorf("only %d kills cut a copy short", cutShort)
			}

			if output, err := command().CombinedOutput(); err != nil {
				t.Fatalf("the last run: %v: %s", err, output)
			}
			if !marked(source) || marked(target) || entries() != size+1 || members() != size {
				t.Fatalf("the target has %d entries and %d members, and is closed: %t", entries(), members(), marked(target))
			}
			var keys []store.Key
			for n := range size {
				keys = append(keys, numberedKey(n))
			}
			for n, record := range succeeded[[]store.Record](t)(target.Get(t.Context(), keys...)) {
				if !bytes.Equal(record.Value, []byte(keys[n])) {
					t.Fatalf("record %d is %q", n, record.Value)
				}
			}
			if output, err := exec.Command("gateway", "ledger", "verify", "-c", to.Path).CombinedOutput(); err != nil {
				t.Errorf("verifying: %v: %s", err, output)
			}
		})
	}
}

// succeeded returns a function that passes on a result, or fails the test.
func succeeded[T any](t *testing.T) func(T, error) T {
	return func(result T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

func numberedKey(n int) store.Key { return store.Key(fmt.Sprintf("c%06d", n)) }

func writeStoreConfig(t *testing.T, yaml string) *config.Config {
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, problems := config.Load(path, config.Options{})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return cfg
}

// fillStore gives a new store n each of records, members and sealed entries with the given date.
func fillStore(t *testing.T, cfg *config.Config, n int, dated time.Time) {
	s := succeeded[store.Store](t)(openBackend(t.Context(), cfg, zerolog.Nop()))
	defer s.Close()
	keys := succeeded[*vault.Vault](t)(vault.Adopt(t.Context(), s, vault.Secrets{Current: cfg.Secret.Value()}, nil))
	var change store.Change
	for i := range n {
		key, entry := numberedKey(i), ledger.Entry{Time: dated, Event: ledger.CallRead}
		change.Puts = append(change.Puts, store.Put{Key: key, Value: []byte(key)})
		change.Add = append(change.Add, store.Member{Index: "list", Value: string(key)})
		if change.Log = append(change.Log, entry.Encode()); len(change.Log) == 1000 || i == n-1 {
			storetest.Commit(t, s, change)
			change = store.Change{}
		}
	}
	book := succeeded[*ledger.Ledger](t)(ledger.Open(t.Context(), server.LedgerOptions(cfg, s, keys, zerolog.Nop())))
	if err := book.Seal(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestARefusedCopyLeavesAnOlderStoreAsItWas(t *testing.T) {
	const yaml = "upstreams: {bank: {url: 'http://127.0.0.1:1'}}\nsecret: the secret of every test gateway\n"
	kept := succeeded[[]byte](t)(os.ReadFile("../../testdata/formats/1/gateway.db"))
	from, to := writeStoreConfig(t, yaml), writeStoreConfig(t, yaml)
	for _, cfg := range []*config.Config{from, to} {
		if err := errors.Join(os.MkdirAll(cfg.DataDir, 0o700), os.WriteFile(sqlitePath(cfg), kept, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for want, args := range map[string][]string{"or a backup of it": {"copy", "--to", to.Path}, "Nothing was changed": {"reopen"}} {
		if output, _ := exec.Command("gateway", append([]string{"-c", from.Path, "store"}, args...)...).CombinedOutput(); !bytes.Contains(output, []byte(want)) {
			t.Errorf("%s said: %s", args[0], output)
		}
	}
	for _, cfg := range []*config.Config{from, to} {
		if !bytes.Equal(succeeded[[]byte](t)(os.ReadFile(sqlitePath(cfg))), kept) {
			t.Errorf("%s has changed", sqlitePath(cfg))
		}
	}
}
