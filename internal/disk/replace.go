package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file that exists new content, all at once: a reader, or a crash, finds the old or the new.
// The file keeps its mode and owner, and a symbolic link to it stays one. A file that is read-only is refused.
func Replace(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := old.Stat()
	if err := errors.Join(err, old.Close()); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, keepOwner(file, info), file.Chmod(info.Mode()), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
