package vault_test

import (
	"encoding/hex"
	"testing"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/vault"
)

// These values were computed outside Go, from HKDF-SHA256 and XChaCha20-Poly1305,
// for the root key 00 01 02 … 1f. If this test fails, existing stores no longer
// open or their fingerprints have changed: mend the code, not the values.
func TestStoredBytesAndDerivedKeysNeverChange(t *testing.T) {
	// Each is the format byte, the nonce, the ciphertext and the tag.
	const (
		wrappedRoot  = "01" + "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa" + "7c7e1c4116bc13eb57bdb1975bb1b61859cd8a505380183256b47370ec389777" + "234a964ccfe332d3733ef1b182c77127"
		sealedRecord = "01" + "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb" + "a0d0a068979a8efe" + "8f9035c7b728a8b0fab013dfd5d25f0b"
	)
	s := newStore(t)
	storetest.Commit(t, s, store.Change{Puts: []store.Put{{Key: rootKey, Value: fromHex(t, wrappedRoot)}}})
	v := open(t, s, vault.Secrets{Current: "the first secret"})

	for purpose, want := range map[vault.Purpose]string{
		vault.Fingerprints: "7b88b5785b4dca4c8bf5f85b47f40f872ef4a23cc8db9e7bd2868a73f3369f42",
		vault.Digests:      "53d0b845888e4e8e05cc92769ef2d88b43574a7667f9abd111b79274740a8651",
		vault.Signing:      "7e5c4374f43aa2fd48dbdbf19edfc074a7fd3b07e9b6a79efc771b05c3375ba9",
	} {
		key := v.Key(purpose)
		equal(t, "the key for "+string(purpose), hex.EncodeToString(key[:]), want)
	}
	plain, err := v.Unseal("key", fromHex(t, sealedRecord))
	check(t, err)
	equal(t, "the record", string(plain), "a record")
}

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	decoded, err := hex.DecodeString(text)
	check(t, err)
	return decoded
}
