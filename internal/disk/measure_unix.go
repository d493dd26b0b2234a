//go:build unix

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Measure returns the space of the file system that holds a folder.
func Measure(folder string) (Space, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return Space{}, os.NewSyscallError("getrlimit", err)
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(folder, &fs); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: folder, Err: err}
	}
	space := Space{Size: Unlimited, Free: Unlimited, FileLimit: int64(min(limit.Cur, Unlimited))}
	if fs.Blocks > 0 { // a file system with no size of its own says 0
		block := blockSize(&fs)
		space.Size, space.Free = int64(min(fs.Blocks, Unlimited/block)*block), int64(min(uint64(fs.Bavail), Unlimited/block)*block) //nolint:unconvert // signed on FreeBSD
	}
	return space, nil
}
