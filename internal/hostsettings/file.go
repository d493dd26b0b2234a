package hostsettings

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"toolgate/internal/disk"
)

// File is one settings file of a host.
type File struct {
	Host Host
	// Path is absolute.
	Path string
	// Notes is a private folder, for a token, and for what Uninstall cannot work out from the file.
	Notes string
}

// Change is a file's content before and after an edit. It is nil where there is no file.
type Change struct{ Before, After []byte }

// Made reports whether the file changed.
func (c Change) Made() bool { return !bytes.Equal(c.Before, c.After) }

// notePath names a file in Notes that belongs to this settings file.
func (f File) notePath(extension string) string {
	digest := sha256.Sum256([]byte(f.Path))
	return filepath.Join(f.Notes, fmt.Sprintf("%s-%x.%s", f.Host.Name, digest[:4], extension))
}

// Install adds the hook, or replaces one that was installed before.
func (f File) Install(run Hook) (c Change, err error) {
	savesToken := run.TokenFile == "" && run.Token != ""
	if savesToken {
		run.TokenFile = f.notePath("token")
	}
	if run.TokenFile != "" {
		run.Args = slices.Concat(run.Args, []string{"--token-file", run.TokenFile})
	}
	if c.Before, err = read(f.Path); err != nil {
		return c, err
	}
	if c.After, err = f.Host.withHook(c.Before, run); err != nil {
		return c, f.leftAlone(c.Before, err)
	}
	if !bytes.Contains(c.Before, []byte(marker)) {
		if err := f.keepOriginal(c); err != nil {
			return c, err
		}
	}
	if savesToken {
		if err := WritePrivate(run.TokenFile, []byte(run.Token+"\n")); err != nil {
			return c, err
		}
	}
	return c, f.apply(c)
}

// keepOriginal saves a copy of the settings if taking the hook out would not bring
// them back: an empty "hooks" of the user's looks just like one that Install added.
func (f File) keepOriginal(c Change) error {
	stripped, err := f.Host.withoutHook(c.After)
	if err != nil {
		return err
	}
	if bytes.Equal(stripped, c.Before) && (stripped == nil) == (c.Before == nil) {
		return removeIfExists(f.notePath("original"))
	}
	return WritePrivate(f.notePath("original"), c.Before)
}

// Uninstall takes out what Install put in. If that leaves nothing of a file that
// Install made, it removes the file.
func (f File) Uninstall() (c Change, err error) {
	if c.Before, err = read(f.Path); err != nil {
		return c, err
	}
	if c.After, err = f.Host.withoutHook(c.Before); err != nil {
		return c, f.leftAlone(c.Before, err)
	}
	original, err := read(f.notePath("original"))
	if err != nil {
		return c, err
	}
	if c.Made() && original != nil && f.onlyHookDiffers(original, c.After) {
		c.After = original
	}
	if err := f.apply(c); err != nil {
		return c, err
	}
	return c, errors.Join(removeIfExists(f.notePath("original")), removeIfExists(f.notePath("token")))
}

// onlyHookDiffers reports whether adding a hook to the original and taking it out gives stripped.
func (f File) onlyHookDiffers(original, stripped []byte) bool {
	text, err := f.Host.withHook(original, Hook{})
	if err == nil {
		text, err = f.Host.withoutHook(text)
	}
	return err == nil && bytes.Equal(text, stripped)
}

func (f File) leftAlone(text []byte, cause error) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8, and was left as it is. Save it as UTF-8, and run this again", f.Path)
	}
	return fmt.Errorf("%s: %w\nThe file was left as it is. Correct that line, and run this again", f.Path, cause)
}

// read returns nil for a file that does not exist.
func read(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

func (f File) apply(c Change) (err error) {
	_, notLink := os.Readlink(f.Path)
	switch {
	case !c.Made():
	case c.Before == nil && notLink == nil:
		return fmt.Errorf("%s is a link to a file that does not exist. Create that file or remove the link, and run this again", f.Path)
	case c.Before == nil:
		err = WritePrivate(f.Path, c.After)
	case c.After == nil && notLink == nil:
		err = disk.Replace(f.Path, []byte("{}\n"))
	case c.After == nil:
		err = os.Remove(f.Path)
	default:
		err = disk.Replace(f.Path, c.After)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w\nThe file was left as it is. Give yourself permission to write it, and run this again", err)
	}
	return err
}

// WritePrivate writes a file, and any folders above it, for this user alone.
func WritePrivate(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
