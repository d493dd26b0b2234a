package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate adds n bytes at a file's end without writing them, and reports whether it could.
func allocate(file *os.File, end, n int64) bool {
	return unix.Fallocate(int(file.Fd()), 0, end, n) == nil
}
