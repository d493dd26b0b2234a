package ledger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

func TestACheckpointThatDoesNotFitLeavesTheFileAsItWas(t *testing.T) {
	f := sealedFixture(t, 5)
	// The limit is on the whole process, so it must be above the size of go test's own files.
	l, before := f.open(), bytes.Repeat(must(os.ReadFile(f.Config.Checkpoints)), 10_000)
	check(t, os.WriteFile(f.Config.Checkpoints, before, 0o600))
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(before)) + 20, Max: usual.Max}))
	err := l.file.append(l.head)
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if after := must(os.ReadFile(f.Config.Checkpoints)); !errors.Is(err, syscall.EFBIG) || !bytes.Equal(after, before) {
		t.Fatalf("append returned %v, and left %d of %d bytes", err, len(after), len(before))
	}
}

// smallDisk returns a folder on a tmpfs of its own, with these options.
func smallDisk(t *testing.T, options string) string {
	folder := t.TempDir()
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, options); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
	return folder
}

func TestALedgerOpensWithNoRoomForItsFile(t *testing.T) {
	f, folder := newFixture(t), smallDisk(t, "nr_inodes=1")
	f.Config.Checkpoints = filepath.Join(folder, "checkpoints")
	l := f.open()
	if err := l.Seal(t.Context()); !errors.Is(err, syscall.ENOSPC) || l.Err() != nil {
		t.Fatalf("Seal returned %v, and Err %v", err, l.Err())
	}
	check(t, syscall.Mount("", folder, "", syscall.MS_REMOUNT, "nr_inodes=2"))
	check(t, l.Seal(t.Context()))
	wantReport(t, f.verify(VerifyOptions{Kept: f.kept()}), true, "Valid")
}

func TestAFullArchiveKeepsTheEntriesInTheStore(t *testing.T) {
	s := newShelf(sealedFixture(t, 2000))
	s.dir = smallDisk(t, "size=16k")
	l := s.open()
	if _, err := l.ArchiveNext(t.Context(), s.upTo(1900)); !errors.Is(err, syscall.ENOSPC) || l.Err() != nil || s.logStart() != 0 || len(s.files()) > 0 {
		t.Fatalf("got %v; the log starts at %d, and the archive has %v", err, s.logStart(), s.files())
	}
	check(t, syscall.Mount("", s.dir, "", syscall.MS_REMOUNT, "size=1m"))
	wantReport(t, s.archive(1900).verifyAll(), true, "Entries 0 to 1899 were read")
}

func TestArchivingMakesRoomInAFullStore(t *testing.T) {
	s := newShelf(fixtureOn(t, must(sqlite.Open(filepath.Join(smallDisk(t, "size=32m"), "gateway.db")))))
	l, size := s.open(), int64(0)
	appendSome := func() error {
		change := &store.Change{ID: store.NewVersion()}
		for n := range int64(500) {
			change.Log = append(change.Log, new(sample(size+n)).Encode())
		}
		return s.Store.Commit(change)
	}
	for err := appendSome(); !errors.Is(err, store.ErrFull); err = appendSome() {
		check(t, errors.Join(err, l.Seal(t.Context())))
		size += 500
	}
	s.archive(min(size, maxFileEntries))
	check(t, appendSome())
}
