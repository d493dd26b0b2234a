package sqlite

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// limitFiles sets this process's limit on a file's size, until lift or the test's end.
func limitFiles(t *testing.T, bytes uint64) (lift func()) {
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	lift = func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	t.Cleanup(lift)
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: usual.Max}))
	return lift
}

// tenant fills a store and empties it, as a gateway and its retention do.
type tenant struct {
	*testing.T
	store.Store
	path string
	keys []string
	// meanwhile is what another program does between commits.
	meanwhile func()
}

func newTenant(t *testing.T, folder string) *tenant {
	path := filepath.Join(folder, "gateway.db")
	return &tenant{T: t, Store: mustOpen(t, path), path: path, meanwhile: func() {}}
}

func (n *tenant) commit(change *store.Change) error {
	n.meanwhile()
	change.ID = store.NewVersion()
	return n.Commit(change)
}

// add stores up to count records, and returns the bytes that it stored before the store was full.
func (n *tenant) add(count, size int) (bytes int64) {
	n.Helper()
	for range count {
		key := fmt.Sprint(rand.Uint64())
		err := n.commit(storetest.Claim(key, make([]byte, size)))
		if errors.Is(err, store.ErrFull) {
			break
		}
		check(n.T, err)
		n.keys, bytes = append(n.keys, key), bytes+int64(size)
	}
	return bytes
}

func (n *tenant) fill() int64 {
	n.Helper()
	bytes := n.add(20, 1<<20) + n.add(1e5, 20_000) + n.add(1e5, 1000)
	if room := n.room(); room.Free > 32<<10 {
		n.Fatalf("a small change is refused, with the room %+v", room)
	}
	return bytes
}

func (n *tenant) room() store.Room {
	room, err := n.Room(n.Context())
	check(n.T, err)
	return room
}

// empty shrinks each record and then deletes it, a commit at a time.
func (n *tenant) empty() {
	n.Helper()
	for _, key := range n.keys {
		check(n.T, n.commit(&store.Change{UseReserve: true, Puts: []store.Put{{Key: store.Key(key), Value: []byte("gone")}}, Log: [][]byte{[]byte(key)}}))
		check(n.T, n.commit(&store.Change{Deletes: []store.Key{store.Key(key)}, Remove: []store.Member{{Index: "claims", Value: key}}}))
	}
	n.keys = nil
}

// restart closes the store and opens it again. After a crash, the files are as they were while it was open.
func (n *tenant) restart(crash bool) {
	n.Helper()
	left := map[string][]byte{}
	names, _ := filepath.Glob(n.path + "*")
	for _, name := range names {
		left[name], _ = os.ReadFile(name)
	}
	check(n.T, n.Close())
	if crash {
		for _, name := range names {
			_ = os.Remove(name)
		}
		for name, content := range left {
			check(n.T, os.WriteFile(name, content, 0o600))
		}
	}
	n.meanwhile()
	n.Store = mustOpen(n.T, n.path)
	if count, err := n.Count(n.Context(), store.Range{Index: "claims"}); err != nil || count != len(n.keys) {
		n.Fatalf("%d of %d records are left: %v", count, len(n.keys), err)
	}
	for range 20 {
		check(n.T, n.commit(&store.Change{UseReserve: true, Log: [][]byte{make([]byte, 500)}}))
	}
}

// cycle checks that a full store restarts, empties and fills again, and that Room tells the truth.
func (n *tenant) cycle() {
	n.Helper()
	n.fill()
	for _, crash := range []bool{true, false} {
		n.restart(crash)
		full := n.room()
		n.empty()
		room := n.room()
		if stored := n.fill(); room.Free < full.Used*6/10 || stored < room.Free*7/10 || stored > room.Free*11/10 {
			n.Fatalf("the room went from %+v to %+v, and then %d bytes fitted", full, room, stored)
		}
	}
}

func TestAStoreThatFillsItsDiskEmptiesAgain(t *testing.T) {
	for _, mb := range []int64{8, 16, 64} {
		t.Run(fmt.Sprint(mb, " MiB"), func(t *testing.T) {
			folder := storetest.SmallDisk(t, mb<<20)
			n := newTenant(t, folder)
			n.cycle()
			if used := n.room().Used; used < mb<<20*3/4 {
				t.Errorf("it is full with %d bytes", used)
			}
			check(t, os.WriteFile(filepath.Join(folder, "checkpoints"), make([]byte, 64<<10), 0o600))
		})
	}
}

func TestAStoreEmptiesOnADiskThatAnotherProgramKeepsFull(t *testing.T) {
	for _, mb := range []int64{8, 64} {
		t.Run(fmt.Sprint(mb, " MiB"), func(t *testing.T) {
			folder := storetest.SmallDisk(t, mb<<20)
			n := newTenant(t, folder)
			n.add(1000, 3000)
			n.meanwhile = func() { storetest.FillDisk(t, folder) }
			n.cycle()

			n.meanwhile = func() {}
			check(t, os.Remove(storetest.FillDisk(t, folder)))
			if n.add(1, 1<<20) == 0 {
				t.Error("it is still full")
			}
		})
	}
}

func TestAStoreEmptiesUnderALimitOnFileSize(t *testing.T) {
	// The limit would also stop the log that `go test` has this process keep.
	if flag.Lookup("test.testlogfile").Value.String() != "" {
		if out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.timeout", "5m").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	t.Run("from the start", func(t *testing.T) {
		limitFiles(t, 2<<20)
		newTenant(t, t.TempDir()).cycle()
	})
	t.Run("set later", func(t *testing.T) {
		n := newTenant(t, t.TempDir())
		n.add(300, 3000) // the WAL is now past the limit
		lift := limitFiles(t, 2<<20)
		n.fill()
		n.empty()
		if stored := n.fill(); stored < 1<<20 {
			t.Errorf("%d bytes fitted", stored)
		}
		lift()
		if n.add(1, 4<<20) == 0 {
			t.Error("it is still full")
		}
	})
	t.Run("below the database's size", func(t *testing.T) {
		n := newTenant(t, t.TempDir())
		n.add(4, 1<<20)
		lift := limitFiles(t, 1<<20)
		storetest.WantCommit(t, n, storetest.Claim("a", nil), store.ErrFull)
		lift()
		n.restart(true)
	})
}

func TestUsingUpTheReserveLeavesRoomToDelete(t *testing.T) {
	folder := storetest.SmallDisk(t, 8<<20)
	n := newTenant(t, folder)
	n.fill()
	n.meanwhile = func() { storetest.FillDisk(t, folder) }
	var err error
	for i := 0; err == nil && i < 1e4; i++ {
		err = n.commit(&store.Change{UseReserve: true, Log: [][]byte{make([]byte, 3000)}})
	}
	if !errors.Is(err, store.ErrFull) {
		t.Fatal(err)
	}
	for _, key := range n.keys {
		check(t, n.commit(&store.Change{Deletes: []store.Key{store.Key(key)}}))
	}
	if n.add(1, 100_000) == 0 {
		t.Error("it is still full")
	}
}

func TestALongReaderDoesNotWedgeASmallDisk(t *testing.T) {
	n := newTenant(t, storetest.SmallDisk(t, 8<<20))
	backup := outside(t, n.path, "BEGIN; SELECT count(*) FROM log")
	n.add(1e4, 50_000)
	n.add(1e4, 10)
	check(t, backup.exec("COMMIT"))
	n.empty()
	if stored := n.fill(); stored < 4<<20 {
		t.Errorf("%d bytes fitted", stored)
	}
}

func TestAStoreThatAnOlderVersionWedgedSaysWhatItNeeds(t *testing.T) {
	folder := storetest.SmallDisk(t, 32<<20)
	n := newTenant(t, folder)
	check(t, n.Close())
	check(t, os.Remove(n.path+reserveSuffix))
	old := outside(t, n.path, "PRAGMA wal_autocheckpoint = 0; INSERT INTO records VALUES (x'61', 1, zeroblob(13000000))")
	filler := storetest.FillDisk(t, folder)
	wantError(t, old.exec("PRAGMA wal_checkpoint"), "full")

	n.Store = mustOpen(t, n.path)
	remove := &store.Change{Deletes: []store.Key{"a"}}
	err := n.commit(remove)
	wantError(t, err, "more to fold the WAL into the database")
	needs, err := humanize.ParseBytes(regexp.MustCompile(`needs (.*) more`).FindStringSubmatch(err.Error())[1])
	check(t, err)
	_, filled, err := stat(filler)
	check(t, err)
	check(t, os.Truncate(filler, filled-int64(needs)))
	check(t, n.commit(remove))
	if n.add(1, 100_000) == 0 {
		t.Error("it is still full")
	}
}

func TestAChangeThatDoesNotFitIsRefusedAlone(t *testing.T) {
	// The smaller would fit in the database, but not in the WAL as well.
	for _, size := range []int{5 << 20, 9 << 20} {
		n := newTenant(t, storetest.SmallDisk(t, 8<<20))
		batch := []*group.Commit{
			{Change: storetest.Claim("a", nil)}, {Change: storetest.Claim("big", make([]byte, size))},
			{Change: storetest.Claim("a", make([]byte, size))}, {Change: storetest.Claim("big", nil)},
		}
		n.Store.(*readWrite).commitBatch(batch)
		for i, want := range []error{nil, store.ErrFull, store.ErrConflict, nil} {
			if !errors.Is(batch[i].Err, want) {
				t.Errorf("with %d bytes, change %d got %v, want %v", size, i, batch[i].Err, want)
			}
		}
		storetest.WantClaims(t, n, "a", "big")
	}
}
