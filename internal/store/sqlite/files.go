package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"toolgate/internal/disk"
)

const (
	walSuffix     = "-wal"
	reserveSuffix = ".reserve"
)

// files is a store's files and their disk, as of one moment.
type files struct {
	path string
	disk.Space
	// These are the files' sizes.
	database, wal, reserve int64
	// found is what the database's name and the WAL's stood for; nil for nothing.
	found [2]fs.FileInfo
}

func measure(path string) (f files, err error) {
	f.path = path
	var errs [4]error
	f.found[0], f.database, errs[0] = stat(path)
	f.found[1], f.wal, errs[1] = stat(path + walSuffix)
	_, f.reserve, errs[2] = stat(path + reserveSuffix)
	if f.found[0] != nil {
		f.Space, errs[3] = disk.Measure(filepath.Dir(path))
	}
	return f, errors.Join(errs[:]...)
}

// stat takes a missing file for an empty one.
func stat(path string) (fs.FileInfo, int64, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	return info, info.Size(), nil
}
