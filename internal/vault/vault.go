// Package vault holds the gateway's keys. One random root key lives in the
// store, wrapped by the operator's secret, and every other key derives from it;
// so changing the secret changes no fingerprint and re-encrypts no record.
package vault

import (
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"

	"toolgate/internal/store"
)

// Purpose names what a derived key is for. Changing one makes stored data unreadable.
type Purpose string

// The purposes.
const (
	Fingerprints Purpose = "fingerprints"
	Digests      Purpose = "digests"
	Signing      Purpose = "ledger signing"
	records      Purpose = "records"
	wrapping     Purpose = "root key wrapping"
)

const (
	// RootKey is the record that holds the wrapped root key.
	RootKey store.Key = "K"
	// format is the first byte of everything sealed.
	format = 1
)

var (
	// ErrWrongSecret means that the store was written under another secret.
	ErrWrongSecret = errors.New("the secret does not open this store; restore the one it was written with, or give that one as previous_secret")
	// ErrEmpty means that no gateway has served from the store yet.
	ErrEmpty = errors.New("the store is empty; no gateway has served from it yet")
)

// Secrets are what may open a store.
type Secrets struct {
	Current string
	// Previous is tried when Current does not fit.
	Previous string
}

// Vault seals records and derives keys.
type Vault struct {
	root    []byte
	records box
}

// Open unwraps a store's root key, changing nothing.
func Open(ctx context.Context, s store.Store, secrets Secrets) (*Vault, error) {
	v, _, err := unwrap(ctx, s, secrets)
	return v, err
}

// Adopt is Open for a gateway that will write: it gives an empty store its root
// key, and wraps an old one under the current secret, logging entry if it does.
func Adopt(ctx context.Context, s store.Store, secrets Secrets, entry []byte) (*Vault, error) {
	for {
		v, stale, err := unwrap(ctx, s, secrets)
		change := &store.Change{ID: store.NewVersion(), Expect: []store.Expectation{{Key: RootKey, Version: stale}}}
		switch {
		case errors.Is(err, ErrEmpty):
			root := make([]byte, chacha20poly1305.KeySize)
			rand.Read(root)
			v = fromRoot(root)
		case err != nil || stale == store.Absent:
			return v, err
		default:
			change.Log = [][]byte{entry}
		}
		change.Puts = []store.Put{v.Wrapped(secrets.Current)}
		if err := s.Commit(change); err == nil {
			return v, nil
		} else if !errors.Is(err, store.ErrConflict) {
			return nil, fmt.Errorf("storing the root key: %w", err)
		}
	}
}

// unwrap also returns the root record's version if only the previous secret fits.
func unwrap(ctx context.Context, s store.Store, secrets Secrets) (v *Vault, stale store.Version, err error) {
	found, err := s.Get(ctx, RootKey)
	if err != nil {
		return nil, store.Absent, fmt.Errorf("reading the root key: %w", err)
	}
	record := found[0]
	if record.Version == store.Absent {
		return nil, store.Absent, ErrEmpty
	}
	if root, err := wrapper(secrets.Current).open(RootKey, record.Value); err == nil {
		return fromRoot(root), store.Absent, nil
	}
	if root, err := wrapper(secrets.Previous).open(RootKey, record.Value); err == nil {
		return fromRoot(root), record.Version, nil
	}
	return nil, store.Absent, ErrWrongSecret
}

func fromRoot(root []byte) *Vault { return &Vault{root: root, records: newBox(derive(root, records))} }

func wrapper(secret string) box { return newBox(derive([]byte(secret), wrapping)) }

// Wrapped returns the record with which a secret opens this vault.
func (v *Vault) Wrapped(secret string) store.Put {
	return store.Put{Key: RootKey, Value: wrapper(secret).seal(RootKey, v.root)}
}

// Key derives the key for a purpose.
func (v *Vault) Key(purpose Purpose) [32]byte { return derive(v.root, purpose) }

// Seal encrypts a record, binding it to its key so that it cannot be moved.
func (v *Vault) Seal(key store.Key, plain []byte) []byte { return v.records.seal(key, plain) }

// Unseal reverses Seal.
func (v *Vault) Unseal(key store.Key, sealed []byte) ([]byte, error) {
	return v.records.open(key, sealed)
}

func derive(secret []byte, purpose Purpose) [32]byte {
	key, err := hkdf.Key(sha256.New, secret, nil, "toolgate "+string(purpose), 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return [32]byte(key)
}

// box uses XChaCha20-Poly1305, whose nonces are long enough to be random
// however many records one key seals.
type box struct{ aead cipher.AEAD }

const headerSize = 1 + chacha20poly1305.NonceSizeX

func newBox(key [32]byte) box {
	aead, err := chacha20poly1305.NewX(key[:])
	if err != nil {
		panic(err) // only for a key of the wrong size
	}
	return box{aead}
}

func (b box) seal(key store.Key, plain []byte) []byte {
	out := make([]byte, headerSize, headerSize+len(plain)+b.aead.Overhead())
	out[0] = format
	rand.Read(out[1:])
	return b.aead.Seal(out, out[1:], plain, []byte(key))
}

func (b box) open(key store.Key, sealed []byte) ([]byte, error) {
	if len(sealed) < headerSize || sealed[0] != format {
		return nil, errors.New("the record is damaged, or was written by a newer gateway")
	}
	return b.aead.Open(nil, sealed[1:headerSize], sealed[headerSize:], []byte(key))
}
