// Package disk has what the gateway needs of a file system beyond package os:
// measuring its space, taking some in advance, replacing a file, and making a file's name durable.
package disk

import (
	"errors"
	"io"
	"os"
	"runtime"
)

// Unlimited stands for a limit that there is not, or that the system does not tell.
const Unlimited = 1 << 56

// ErrLost is in the errors of a store whose file was taken away or damaged while in use.
var ErrLost = errors.New("a file is lost")

// Space is what a file system offers this process, in bytes.
type Space struct {
	Size, Free int64
	// FileLimit is the size to which one file may grow.
	FileLimit int64
}

// Grow extends a file to size, and takes the space for it now. It creates a
// missing file. If the disk has too little, the file keeps what there was.
func Grow(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil && end < size && !allocate(file, end, size-end) {
		err = writeZeros(file, size-end)
	}
	return errors.Join(err, file.Close())
}

func writeZeros(file *os.File, n int64) (err error) {
	zeros := make([]byte, min(n, 1<<20))
	for ; n > 0 && err == nil; n -= int64(len(zeros)) {
		_, err = file.Write(zeros[:min(n, int64(len(zeros)))])
	}
	return err
}

// SyncFolder makes the names in a folder survive a power cut.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
