package vault_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/vault"
)

const (
	// rootKey is where a store keeps its wrapped root key.
	rootKey store.Key = "K"
	// secretChanged is the entry that Adopt is given to log.
	secretChanged = "the secret changed"
)

// The secrets of a gateway before, during and after a change of secret.
var (
	oldSecret   = vault.Secrets{Current: "old"}
	bothSecrets = vault.Secrets{Current: "new", Previous: "old"}
	newSecret   = vault.Secrets{Current: "new"}
)

// newStore returns an empty SQLite store that can be made to fail.
func newStore(t *testing.T) *storetest.Faulty {
	t.Helper()
	s, err := sqlite.Open(filepath.Join(t.TempDir(), "gateway.db"))
	return &storetest.Faulty{Store: storetest.Opened(t, s, err)}
}

func adopt(t *testing.T, s store.Store, secrets vault.Secrets) *vault.Vault {
	t.Helper()
	v, err := vault.Adopt(t.Context(), s, secrets, []byte(secretChanged))
	check(t, err)
	return v
}

func open(t *testing.T, s store.Store, secrets vault.Secrets) *vault.Vault {
	t.Helper()
	v, err := vault.Open(t.Context(), s, secrets)
	check(t, err)
	return v
}

// wantSameKeys checks that two vaults derive the same keys, and that one reads
// what the other sealed.
func wantSameKeys(t *testing.T, got, want *vault.Vault) {
	t.Helper()
	for _, purpose := range []vault.Purpose{vault.Fingerprints, vault.Digests, vault.Signing} {
		equal(t, "the key for "+string(purpose), got.Key(purpose), want.Key(purpose))
	}
	plain, err := got.Unseal("key", want.Seal("key", []byte("a record")))
	check(t, err)
	equal(t, "the record", string(plain), "a record")
}

func wantLog(t *testing.T, s store.Store, want ...string) {
	t.Helper()
	if got := storetest.Log(t, s); !slices.Equal(got, want) {
		t.Fatalf("the log has %q, want %q", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
