package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"toolgate/internal/disk"
)

// Backup writes a copy of the store at path, as of one moment, to a new file.
// A gateway may be running on the store. The copy appears whole or not at all.
func Backup(ctx context.Context, path, to string) error {
	if err := backup(ctx, path, to); err != nil {
		return fmt.Errorf("backing up %s to %s: %w", path, to, err)
	}
	return nil
}

func backup(ctx context.Context, path, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return errors.New("that file exists; choose another name")
	}
	path, err := resolve(path)
	if err != nil {
		return err
	}
	// SQLite would read a relative name that starts with "file:" as an address.
	if to, err = filepath.Abs(to); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), filepath.Base(to)+".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(vacuumInto(ctx, path, partial.Name()), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), to); err != nil {
		return err
	}
	return disk.SyncFolder(filepath.Dir(to))
}

func vacuumInto(ctx context.Context, path, to string) error {
	db, err := sql.Open("sqlite", dsn(path, "ro", readPragmas...))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", to)
	return err
}
