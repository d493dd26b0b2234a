package disk

import "golang.org/x/sys/unix"

// blockSize is the unit of a file system's counts. Linux's Bsize is only the best
// size for a write, and is far larger on a folder shared with a virtual machine.
func blockSize(fs *unix.Statfs_t) uint64 { return uint64(max(fs.Frsize, 1)) }
