// Package sqlite keeps the store in one SQLite file, which one process writes.
package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"toolgate/internal/disk"
	"toolgate/internal/store"
)

// ErrLocked means that another process has the store open for writing.
var ErrLocked = errors.New("another gateway is using it; stop that one, choose another data_dir, or use Redis to run several")

// Open opens the file at path for reading and writing, creating or migrating it
// as needed. It fails if another process has the file open for writing.
func Open(path string) (store.Store, error) {
	s, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return s, nil
}

// OpenReadOnly opens an existing file, which a running gateway may be writing.
func OpenReadOnly(path string) (store.Store, error) {
	r, err := openReader(path, &loss{})
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return readOnly{r}, nil
}

type readWrite struct {
	*reader
	*writer
	lock    *flock.Flock
	closing sync.Once
}

func open(path string) (_ *readWrite, err error) {
	if err := create(path); err != nil {
		return nil, err
	}
	if path, err = resolve(path); err != nil {
		return nil, err
	}
	s := &readWrite{lock: flock.New(path+".lock", flock.SetPermissions(0o600))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrLocked
	}
	if s.writer, err = openWriter(path); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if s.reader, err = openReader(path, s.writer.lost); err != nil {
		return nil, errors.Join(err, s.close(func() error { return nil }), s.lock.Close())
	}
	return s, nil
}

// create makes a missing file private; SQLite gives its side files the same
// mode. It never opens an existing one, since closing that would drop the POSIX
// locks that SQLite holds on it in this process.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(f.Close(), syncFolders(path))
}

// syncFolders makes a new file's name durable, and those of the folders above it,
// which may be as new. One that this user may not read is not new, so that is no error.
func syncFolders(path string) error {
	path, err := resolve(path)
	if err != nil {
		return err
	}
	folder := filepath.Dir(path)
	for above := folder; above != filepath.Dir(above); above = filepath.Dir(above) {
		_ = disk.SyncFolder(filepath.Dir(above))
	}
	return disk.SyncFolder(folder)
}

// resolve returns the one name of an existing file, so that it has one lock.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (s *readWrite) Exclusive() bool { return true }

func (s *readWrite) Close() (err error) {
	s.closing.Do(func() { err = errors.Join(s.close(s.reader.Close), s.lock.Close()) })
	return err
}

type readOnly struct{ *reader }

func (readOnly) Commit(*store.Change) error {
	return fmt.Errorf("%w: it is open for reading only", store.ErrRefused)
}

func (readOnly) Subscribe(func(store.Topic)) {}

func (readOnly) Exclusive() bool { return false }
