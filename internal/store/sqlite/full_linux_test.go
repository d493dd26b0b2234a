package sqlite

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

// A limit on file size makes the system fail real writes part-way, as a full disk does.
func TestRecoversFromFailedWrites(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	lift := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	defer lift()
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: usual.Max}))

	var keys []string
	var refused *store.Change
	for i := range 60 {
		change := storetest.Claim(fmt.Sprint(i), make([]byte, 100_000))
		if err := s.Commit(change); errors.Is(err, store.ErrRefused) {
			refused = change
		} else {
			check(t, err)
			keys = append(keys, fmt.Sprint(i))
		}
	}
	storetest.WantCommit(t, s, refused, store.ErrRefused)
	storetest.WantClaims(t, s, keys...)

	lift()
	storetest.WantCommit(t, s, refused, nil)
	check(t, s.Close())
	storetest.WantClaims(t, mustOpen(t, path), append(keys, "59")...)
}
