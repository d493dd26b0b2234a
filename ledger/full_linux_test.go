package ledger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestACheckpointThatDoesNotFitLeavesTheFileAsItWas(t *testing.T) {
	f := sealedFixture(t, 5)
	l, before := f.open(), must(os.ReadFile(f.Config.Checkpoints))
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(before)) + 20, Max: usual.Max}))
	err := l.file.append(l.head)
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if after := must(os.ReadFile(f.Config.Checkpoints)); !errors.Is(err, syscall.EFBIG) || !bytes.Equal(after, before) {
		t.Fatalf("append returned %v, and left %q", err, after)
	}
}

func TestALedgerOpensWithNoRoomForItsFile(t *testing.T) {
	f, folder := newFixture(t), t.TempDir()
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "nr_inodes=1"); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
	f.Config.Checkpoints = filepath.Join(folder, "checkpoints")
	l := f.open()
	if err := l.Seal(t.Context()); !errors.Is(err, syscall.ENOSPC) || l.Err() != nil {
		t.Fatalf("Seal returned %v, and Err %v", err, l.Err())
	}
	check(t, syscall.Mount("", folder, "", syscall.MS_REMOUNT, "nr_inodes=2"))
	check(t, l.Seal(t.Context()))
	wantReport(t, f.verify(VerifyOptions{Kept: f.kept()}), true, "Valid")
}
