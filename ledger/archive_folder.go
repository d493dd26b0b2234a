package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// fileName is what an archive file's name says of it. Files of the same name have the same
// content, so archivers that race, or a store that was restored, never write over other entries.
type fileName struct {
	history  history
	from, to int64
	// root is the start of the root of the first to entries.
	root [4]byte
}

func nameFor(h history, from, to int64, root tlog.Hash) fileName {
	return fileName{h, from, to, [4]byte(root[:])}
}

func (n fileName) String() string {
	return fmt.Sprintf("ledger-%012d-%012d-%d-%x.jsonl.gz", n.from, n.to-1, n.history, n.root)
}

func parseFileName(text string) (n fileName, ok bool) {
	var root []byte
	// Whatever fails to parse here fails the comparison below.
	_, _ = fmt.Sscanf(text, "ledger-%d-%d-%d-%x", &n.from, &n.to, &n.history, &root)
	n.to++
	copy(n.root[:], root)
	return n, n.String() == text
}

// folder reads the files of an archive. The nil folder is that of a reader who was given none.
type folder struct {
	path string
	key  *Key
	// files are in the order of their entries. Misnamed are those that only look like archive files.
	files    []fileName
	misnamed []string
}

func newFolder(path string, key *Key) *folder {
	if path == "" {
		return nil
	}
	return &folder{path: path, key: key}
}

// list takes a folder that does not exist for an empty one.
func (d *folder) list() error {
	found, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.files, d.misnamed = nil, nil
	for _, entry := range found {
		text := entry.Name()
		if name, ok := parseFileName(text); ok {
			d.files = append(d.files, name)
		} else if strings.HasSuffix(text, ".gz") && !strings.HasPrefix(text, ".") {
			d.misnamed = append(d.misnamed, text)
		}
	}
	return nil
}

// find returns a file of an extent that holds an entry and suits. It lists the folder again before it gives up, since archivers add to it.
func (d *folder) find(e extent, seq int64, suits func(fileName) bool) (fileName, error) {
	holds := func(n fileName) bool {
		return n.history == e.History && e.From <= n.from && n.from <= seq && seq < n.to && n.to <= e.To && suits(n)
	}
	if !slices.ContainsFunc(d.files, holds) {
		if err := d.list(); err != nil {
			return fileName{}, err
		}
	}
	if i := slices.IndexFunc(d.files, holds); i >= 0 {
		return d.files[i], nil
	}
	first := e.From
	for _, n := range d.files {
		if n.history == e.History && n.to <= seq {
			first = max(first, n.to)
		}
	}
	return fileName{}, &ArchiveError{Reason: fmt.Sprintf("the archive in %s lacks the file with entries %d to %d: it was removed or renamed", d.path, first, seq), at: &first}
}

// readHolding is read for the file that holds an archived entry.
func (d *folder) readHolding(ctx context.Context, a *archived, seq int64, use func(*fileReader) error) error {
	if d == nil {
		return &NeedsArchiveError{a.public()}
	}
	i := slices.IndexFunc(a.Extents, func(e extent) bool { return seq < e.To })
	if i < 0 {
		return brokenAt(seq, "entry %d was archived, and the store's record of that has gone back", seq)
	}
	name, err := d.find(a.Extents[i], seq, func(fileName) bool { return true })
	if err != nil {
		return err
	}
	return d.read(ctx, name, use)
}

// ending returns the file of an extent that ends with the tree of this size and root.
func (d *folder) ending(e extent, size int64, root tlog.Hash) (fileName, error) {
	return d.find(e, size-1, func(n fileName) bool { return n == nameFor(e.History, n.from, size, root) })
}

// read opens a file, and gives it to use once its statement is checked.
func (d *folder) read(ctx context.Context, name fileName, use func(*fileReader) error) error {
	return d.readAs(ctx, name.String(), name, use)
}

func (d *folder) readAs(ctx context.Context, base string, name fileName, use func(*fileReader) error) error {
	file, err := os.Open(filepath.Join(d.path, base))
	if err != nil {
		return err
	}
	defer file.Close()
	f, err := readStatement(ctx, file, "the archive file "+base, d.key)
	if err != nil {
		return err
	}
	if f.statement.name() != name {
		return f.damaged("was renamed, or another was put in its place: its content is that of %s", f.statement.name())
	}
	return use(f)
}

// statements returns those of an extent's files, in order. It follows them back from the
// extent's root, so they are known to be this ledger's and to leave no entry out.
func (d *folder) statements(ctx context.Context, e extent) (found []fileStatement, _ error) {
	for size, root := e.To, e.Root; size > e.From; {
		name, err := d.ending(e, size, root)
		if err != nil {
			return nil, err
		}
		err = d.read(ctx, name, func(f *fileReader) error {
			if f.statement.Root != root {
				return f.damaged("is not part of this ledger")
			}
			left := f.statement.left()
			found, size, root = append(found, f.statement), left.size, left.root()
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Reverse(found)
	return found, nil
}

// reread opens a file again whose statement is known.
func (d *folder) reread(ctx context.Context, s fileStatement, use func(*fileReader) error) error {
	return d.read(ctx, s.name(), func(f *fileReader) error {
		if f.statement.Root != s.Root {
			return f.damaged("was replaced while it was being read")
		}
		return use(f)
	})
}
