package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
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

// compareEnds orders files by history, and then by their last entry.
func (n fileName) compareEnds(m fileName) int {
	return cmp.Or(cmp.Compare(n.history, m.history), cmp.Compare(n.to, m.to))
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
	// files are in the order of compareEnds. Misnamed are those that only look like archive files.
	files    []fileName
	misnamed []string
	// followed has the statements that readHolding last needed, so that reading on does not follow them again.
	followed []fileStatement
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
	slices.SortStableFunc(d.files, fileName.compareEnds)
	return nil
}

// holding returns the listed files that could be those of an extent, and hold an entry. There can be several after a restore.
func (d *folder) holding(e extent, seq int64) (found []fileName) {
	for _, n := range d.files[d.firstEndingAfter(e.History, seq):] {
		if n.history != e.History || n.to > min(e.To, seq+maxFileEntries) {
			break
		}
		if e.From <= n.from && n.from <= seq {
			found = append(found, n)
		}
	}
	return found
}

// firstEndingAfter returns the index of the first of a history's files that has an entry from seq on.
func (d *folder) firstEndingAfter(h history, seq int64) int {
	i, _ := slices.BinarySearchFunc(d.files, fileName{history: h, to: seq + 1}, fileName.compareEnds)
	return i
}

// ending returns the file of an extent that ends with the tree of this size and root.
// It lists the folder again before it gives up, since archivers add to it.
func (d *folder) ending(e extent, size int64, root tlog.Hash) (fileName, error) {
	e.To = size // no later file is wanted
	for listed := false; ; listed = true {
		for _, n := range d.holding(e, size-1) {
			if n == nameFor(e.History, n.from, size, root) {
				return n, nil
			}
		}
		if listed {
			return fileName{}, d.lacks(e, size-1)
		}
		if err := d.list(); err != nil {
			return fileName{}, err
		}
	}
}

// lacks is the finding that no file of an extent ends with an entry.
func (d *folder) lacks(e extent, last int64) error {
	first := e.From
	if i := d.firstEndingAfter(e.History, last); i > 0 && d.files[i-1].history == e.History {
		first = max(first, d.files[i-1].to)
	}
	return &ArchiveError{Reason: fmt.Sprintf("the archive in %s lacks the file with entries %d to %d: it was removed or renamed", d.path, first, last), at: &first}
}

// extentHolding returns the extent of an archived entry, if there is a folder to read that from.
func (d *folder) extentHolding(a *archived, seq int64) (extent, error) {
	if d == nil {
		return extent{}, &NeedsArchiveError{a.public()}
	}
	i := slices.IndexFunc(a.Extents, func(e extent) bool { return seq < e.To })
	if i < 0 {
		return extent{}, brokenAt(seq, "entry %d was archived, and the store's record of that has gone back", seq)
	}
	return a.Extents[i], nil
}

// readHolding is read for the file that holds an archived entry, and is known to be part of this ledger.
func (d *folder) readHolding(ctx context.Context, a *archived, seq int64, use func(*fileReader) error) error {
	e, err := d.extentHolding(a, seq)
	if err != nil {
		return err
	}
	if len(d.followed) == 0 || seq < d.followed[0].From || seq >= d.followed[len(d.followed)-1].To {
		if d.followed, err = d.statements(ctx, e, seq); err != nil {
			return err
		}
	}
	i := sort.Search(len(d.followed), func(i int) bool { return seq < d.followed[i].To })
	return d.reread(ctx, d.followed[i], use)
}

// readForProof is readHolding for a caller who checks what it reads against the checkpoint.
// If only one file can hold the entry, it opens no other.
func (d *folder) readForProof(ctx context.Context, a *archived, seq int64, use func(*fileReader) error) error {
	e, err := d.extentHolding(a, seq)
	if err != nil {
		return err
	}
	if len(d.holding(e, seq)) == 0 {
		if err := d.list(); err != nil {
			return err
		}
	}
	switch names := d.holding(e, seq); len(names) {
	case 0:
		return d.lacks(e, seq)
	case 1:
		return d.read(ctx, names[0], use)
	}
	return d.readHolding(ctx, a, seq, use)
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

// statements returns those of an extent's files, in order, from the one that holds an entry. It follows them
// back from the extent's root, so they are known to be this ledger's and to leave no entry out.
func (d *folder) statements(ctx context.Context, e extent, from int64) (found []fileStatement, _ error) {
	for size, root := e.To, e.Root; size > from; {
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
