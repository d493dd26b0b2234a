package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate adds n bytes to a file, whose offset is at its end.
func allocate(file *os.File, end, n int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, end, n)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINTR) {
		return writeZeros(file, n)
	}
	return os.NewSyscallError("fallocate", err)
}
