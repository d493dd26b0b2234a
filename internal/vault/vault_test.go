package vault_test

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/vault"
)

func TestOpenLeavesAnEmptyStoreEmpty(t *testing.T) {
	s := newStore(t)
	_, err := vault.Open(t.Context(), s, oldSecret)
	wantError(t, err, vault.ErrEmpty)
	equal(t, "the root key's version", storetest.Get(t, s, rootKey).Version, store.Absent)
}

func TestAnAdoptedStoreGivesTheSameKeysEverAfter(t *testing.T) {
	s := newStore(t)
	first := adopt(t, s, oldSecret)
	version := storetest.Get(t, s, rootKey).Version
	wantSameKeys(t, open(t, s, oldSecret), first)
	wantSameKeys(t, adopt(t, s, oldSecret), first)
	equal(t, "the root key's version", storetest.Get(t, s, rootKey).Version, version)
	wantLog(t, s)
}

func TestStoresWithOneSecretShareNoKeys(t *testing.T) {
	one, other := adopt(t, newStore(t), oldSecret), adopt(t, newStore(t), oldSecret)
	equal(t, "their signing keys are the same", one.Key(vault.Signing) == other.Key(vault.Signing), false)
	if _, err := other.Unseal("key", one.Seal("key", []byte("a record"))); err == nil {
		t.Fatal("one store's vault read the other's record")
	}
}

func TestAWrongSecretOpensNothingAndChangesNothing(t *testing.T) {
	s := newStore(t)
	adopt(t, s, oldSecret)
	version := storetest.Get(t, s, rootKey).Version
	for _, secrets := range []vault.Secrets{{Current: "wrong"}, {Current: "wrong", Previous: "also wrong"}, {}} {
		_, err := vault.Open(t.Context(), s, secrets)
		wantError(t, err, vault.ErrWrongSecret)
		_, err = vault.Adopt(t.Context(), s, secrets, []byte(secretChanged))
		wantError(t, err, vault.ErrWrongSecret)
	}
	equal(t, "the root key's version", storetest.Get(t, s, rootKey).Version, version)
	wantLog(t, s)
}

func TestChangingTheSecretKeepsTheKeysAndLogsOneEntry(t *testing.T) {
	s := newStore(t)
	before := adopt(t, s, oldSecret)
	for range 2 { // a gateway may restart with previous_secret still in its config
		wantSameKeys(t, adopt(t, s, bothSecrets), before)
		wantLog(t, s, secretChanged)
	}
	wantSameKeys(t, open(t, s, newSecret), before)
	_, err := vault.Open(t.Context(), s, oldSecret)
	wantError(t, err, vault.ErrWrongSecret)
}

func TestOpenAcceptsThePreviousSecretWithoutChangingIt(t *testing.T) {
	s := newStore(t)
	before := adopt(t, s, oldSecret)
	wantSameKeys(t, open(t, s, bothSecrets), before)
	_, err := vault.Open(t.Context(), s, newSecret)
	wantError(t, err, vault.ErrWrongSecret)
	wantLog(t, s)
}

func TestANewStoreIsNotWrappedByThePreviousSecret(t *testing.T) {
	s := newStore(t)
	first := adopt(t, s, bothSecrets)
	wantSameKeys(t, open(t, s, newSecret), first)
	wantLog(t, s)
}

// adoptTogether has several gateways adopt a store. No commit goes through until
// each has offered one, so all of them have read the store as it was.
func adoptTogether(t *testing.T, s *storetest.Faulty, secrets vault.Secrets) []*vault.Vault {
	t.Helper()
	const gateways = 8
	var offers atomic.Int32
	// It ends early if a gateway returns without offering a commit.
	held, release := context.WithCancel(t.Context())
	defer release()
	s.Break(func(*store.Change) storetest.Fault {
		if offers.Add(1) == gateways {
			release()
		}
		<-held.Done()
		return storetest.None
	})
	vaults, errs := make([]*vault.Vault, gateways), make([]error, gateways)
	var adopters sync.WaitGroup
	for i := range gateways {
		adopters.Go(func() {
			defer release()
			vaults[i], errs[i] = vault.Adopt(t.Context(), s, secrets, []byte(secretChanged))
		})
	}
	adopters.Wait()
	for _, err := range errs {
		check(t, err)
	}
	equal(t, "commits offered", offers.Load(), gateways)
	return vaults
}

func TestGatewaysThatAdoptAnEmptyStoreTogetherAgreeOnOneRootKey(t *testing.T) {
	s := newStore(t)
	for _, v := range adoptTogether(t, s, oldSecret) {
		wantSameKeys(t, v, open(t, s, oldSecret))
	}
	wantLog(t, s)
}

func TestGatewaysThatChangeTheSecretTogetherLogItOnce(t *testing.T) {
	s := newStore(t)
	before := adopt(t, s, oldSecret)
	for _, v := range adoptTogether(t, s, bothSecrets) {
		wantSameKeys(t, v, before)
	}
	wantLog(t, s, secretChanged)
}

var commitFaults = map[string]storetest.Fault{"lost": storetest.Lost, "saved": storetest.Saved, "refused": storetest.Refused}

func TestAdoptGivesNoKeysUnlessItKnowsThatTheyAreStored(t *testing.T) {
	for name, fault := range commitFaults {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.BreakNth(1, fault)
			v, err := vault.Adopt(t.Context(), s, oldSecret, []byte(secretChanged))
			wantError(t, err, storetest.ErrInjected)
			equal(t, "the vault", v, nil)
			retried := adopt(t, s, oldSecret)
			wantSameKeys(t, open(t, s, oldSecret), retried)
		})
	}
}

func TestAChangeOfSecretThatFailedIsFinishedAtTheNextStart(t *testing.T) {
	for name, fault := range commitFaults {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			before := adopt(t, s, oldSecret)
			s.BreakNth(1, fault)
			_, err := vault.Adopt(t.Context(), s, bothSecrets, []byte(secretChanged))
			wantError(t, err, storetest.ErrInjected)
			adopt(t, s, bothSecrets)
			wantSameKeys(t, open(t, s, newSecret), before)
			wantLog(t, s, secretChanged)
		})
	}
}

func TestAStoreThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	s := newStore(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := vault.Adopt(ctx, s, oldSecret, []byte(secretChanged))
	wantError(t, err, context.Canceled)
	equal(t, "the root key's version", storetest.Get(t, s, rootKey).Version, store.Absent)
}

func TestADamagedRootKeyIsNotReplaced(t *testing.T) {
	s := newStore(t)
	adopt(t, s, oldSecret)
	damaged := storetest.Get(t, s, rootKey).Value
	damaged[len(damaged)/2] ^= 1
	version := storetest.Commit(t, s, store.Change{Puts: []store.Put{{Key: rootKey, Value: damaged}}})
	_, err := vault.Adopt(t.Context(), s, oldSecret, []byte(secretChanged))
	wantError(t, err, vault.ErrWrongSecret)
	equal(t, "the root key's version", storetest.Get(t, s, rootKey).Version, version)
}

func TestUnsealReversesSeal(t *testing.T) {
	v := adopt(t, newStore(t), oldSecret)
	for _, want := range [][]byte{nil, []byte("a record"), bytes.Repeat([]byte{0xff}, 1<<20)} {
		got, err := v.Unseal("key", v.Seal("key", want))
		check(t, err)
		if !bytes.Equal(got, want) {
			t.Errorf("a record of %d bytes came back changed", len(want))
		}
	}
}

func TestSealingHidesARecordAndWhetherItHasChanged(t *testing.T) {
	v := adopt(t, newStore(t), oldSecret)
	plain := []byte("a record that must stay private")
	sealed := v.Seal("key", plain)
	equal(t, "the record is in the clear", bytes.Contains(sealed, plain), false)
	equal(t, "sealing it again gives the same bytes", bytes.Equal(v.Seal("key", plain), sealed), false)
}

func TestARecordThatWasTamperedWithIsRefused(t *testing.T) {
	v := adopt(t, newStore(t), oldSecret)
	sealed := v.Seal("key", []byte("a record"))
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		if _, err := v.Unseal("key", changed); err == nil {
			t.Errorf("it was accepted with byte %d changed", i)
		}
		if _, err := v.Unseal("key", sealed[:i]); err == nil {
			t.Errorf("it was accepted when cut to %d bytes", i)
		}
	}
	if _, err := v.Unseal("key", append(sealed, 0)); err == nil {
		t.Error("it was accepted with a byte added")
	}
}

func TestARecordThatWasMovedToAnotherKeyIsRefused(t *testing.T) {
	v := adopt(t, newStore(t), oldSecret)
	sealed := v.Seal("key", []byte("a record"))
	for _, key := range []store.Key{"other", "Key", "ke", "key\x00", ""} {
		if _, err := v.Unseal(key, sealed); err == nil {
			t.Errorf("it was accepted under the key %q", key)
		}
	}
}
