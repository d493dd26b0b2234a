//go:build unix && !linux

package disk

import "golang.org/x/sys/unix"

func blockSize(fs *unix.Statfs_t) uint64 { return uint64(max(fs.Bsize, 1)) }
