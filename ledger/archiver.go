package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/disk"
	"toolgate/internal/store"
)

// ArchiveOptions say which entries are archived, and where.
type ArchiveOptions struct {
	Dir string
	// Before is the time from which entries stay in the store.
	Before time.Time
	// Gather is how much older than that the oldest entry must be, unless there are
	// enough to fill a file. It keeps files from being small and many.
	Gather time.Duration
	// NewFolder allows a Dir that lacks the newest file of the archive so far.
	NewFolder bool
}

// ArchiveFile is a file that was added to an archive. It holds the entries First to Last.
type ArchiveFile struct {
	Name  string `json:"name"`
	First int64  `json:"first"`
	Last  int64  `json:"last"`
}

// ErrOtherFolder refuses to spread an archive over several folders.
var ErrOtherFolder = errors.New("it is not mounted, or is not the folder that holds the archive")

// planKey holds the plan of the file that is being written, as JSON.
const planKey store.Key = "Lnextfile"

// plan says that the next file holds the entries From <= seq < To. Archivers follow
// the one in the store, so those that race, and one that follows a crash, write the same file.
type plan struct {
	version store.Version
	From    int64 `json:"from"`
	To      int64 `json:"to"`
}

// ArchiveNext moves the oldest entries that are due into one file, and returns nil if none
// is due. Any number of processes may call it at once, and any may be killed meanwhile.
func (l *Ledger) ArchiveNext(ctx context.Context, opts ArchiveOptions) (*ArchiveFile, error) {
	// If this fails, what is sealed already can be archived, which may be what makes room.
	_ = l.Seal(ctx)
	for {
		if err := l.Err(); err != nil {
			return nil, err
		}
		done, err := l.archived(ctx)
		if err != nil {
			return nil, err
		}
		a := archiver{Reader: l.Reader, ArchiveOptions: opts, folder: newFolder(opts.Dir, &l.signer.key), head: l.newestHead(), done: done}
		file, err := a.run(ctx)
		if err == nil {
			return file, nil
		}
		// Another archiver that has got ahead explains any error.
		if !errors.Is(err, store.ErrConflict) && !errors.Is(l.checkNotArchived(ctx, done.size()), errJustArchived) {
			return nil, err
		}
	}
}

// archiver makes one file.
type archiver struct {
	*Reader
	ArchiveOptions
	folder *folder
	head   checkpoint
	done   *archived
}

// run has the whole protocol, and says what a crash leaves after each step.
func (a *archiver) run(ctx context.Context) (*ArchiveFile, error) {
	p, err := a.plan(ctx)
	if err != nil || p == nil {
		return nil, err
	}
	// The plan is left, and the next archiver takes it up.
	contents, next, err := a.describe(ctx, p.To)
	if err != nil {
		return nil, err
	}
	if err := a.write(ctx, contents); err != nil {
		return nil, fmt.Errorf("writing to the archive in %s: %w", a.Dir, err)
	}
	// A hidden, unfinished file may be left, or the whole one. The store still has every
	// entry, and the next archiver writes the same file again.
	name := contents.statement.name()
	if err := a.trim(p, next, name); err != nil {
		return nil, err
	}
	// Only hidden files may be left, which nothing reads.
	removeUnfinished(a.Dir, p.To)
	return &ArchiveFile{Name: name.String(), First: p.From, Last: p.To - 1}, nil
}

// plan returns the store's plan, after making one if none suits and entries are due.
func (a *archiver) plan(ctx context.Context) (*plan, error) {
	records, err := a.store.Get(ctx, planKey)
	if err != nil {
		return nil, err
	}
	p, from := &plan{version: records[0].Version}, a.done.size()
	if json.Unmarshal(records[0].Value, p) == nil && p.From == from && p.To > from && p.To-from <= maxFileEntries {
		if p.To > a.head.size {
			return nil, nil // it is that of a replica which has sealed more than this one has seen
		}
		switch suits, err := a.suits(ctx, p); {
		case err != nil:
			return nil, err
		case suits:
			return p, a.prepareFolder(ctx)
		}
	}
	p.From = from
	if p.To, err = a.endOfDue(ctx); err != nil {
		return nil, err
	}
	if p.To == from {
		if a.Gather == 0 {
			removeUnfinished(a.Dir, from) // a person who runs it again expects it to tidy up
		}
		return nil, nil
	}
	if err := a.prepareFolder(ctx); err != nil {
		return nil, err
	}
	change := &store.Change{
		ID:         store.NewVersion(),
		Expect:     []store.Expectation{{Key: planKey, Version: p.version}, {Key: archivedKey, Version: a.done.version}},
		Puts:       []store.Put{{Key: planKey, Value: must(json.Marshal(p))}},
		UseReserve: true,
	}
	p.version = change.ID
	return p, a.store.Commit(change)
}

// planLeeway is how much later than Before a plan may end, so that archivers with the same settings follow each other's.
const planLeeway = time.Hour

// suits is false for the plan of a run that was told to keep less in the store than this one, perhaps by mistake.
func (a *archiver) suits(ctx context.Context, p *plan) (suits bool, _ error) {
	err := a.lines(ctx, p.To-1, p.To, func(_ int64, line []byte) error {
		suits = lineTime(line).Before(a.Before.Add(planLeeway))
		return nil
	})
	return suits, err
}

// clockFault is how far in the future an entry must be dated for its time to be ignored.
// Otherwise one entry from a clock that was wrong would keep all later ones in the store.
const clockFault = time.Hour

var errNotDue = errors.New("this entry and those after it stay in the store")

// endOfDue returns the number of the first entry that stays in the store.
func (a *archiver) endOfDue(ctx context.Context) (int64, error) {
	from := a.done.size()
	if ready, err := a.gathered(ctx); !ready || err != nil {
		return from, err
	}
	end, worthAFile := from, false
	full := from + maxFileEntries
	err := a.lines(ctx, from, min(a.head.size, full), func(seq int64, line []byte) error {
		switch at := lineTime(line); {
		case at.Before(a.Before):
			// Each file adds an entry. If that were reason for another, an idle gateway would never stop.
			end, worthAFile = seq+1, worthAFile || Event(member(line, eventMember)) != EntriesArchived
		case time.Until(at) < clockFault:
			return errNotDue
		}
		return nil
	})
	switch {
	case errors.Is(err, errNotDue):
		err = nil
	case err == nil && !worthAFile && end < full && full <= a.head.size:
		err = fmt.Errorf("entries %d to %d are dated in the future, so their age is not known: check this machine's clock", end, full-1)
	}
	if !worthAFile {
		end = from
	}
	return end, err
}

// gathered reports whether the oldest entry has waited long enough, or a full file is due. It reads two entries.
func (a *archiver) gathered(ctx context.Context) (ready bool, _ error) {
	first := a.done.size()
	for seq, limit := range map[int64]time.Time{first: a.Before.Add(-a.Gather), first + maxFileEntries - 1: a.Before} {
		err := a.lines(ctx, seq, min(seq+1, a.head.size), func(_ int64, line []byte) error {
			at := lineTime(line)
			ready = ready || at.Before(limit) || time.Until(at) >= clockFault
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return ready, nil
}

// prepareFolder makes the folder for the first file. For any later one, it insists on the folder that has
// the file before. So nothing is written under an empty mount point, or to a disk that only one replica has.
func (a *archiver) prepareFolder(ctx context.Context) error {
	if a.done.size() == 0 || a.NewFolder {
		// Its parent is not made: if that is missing, a volume probably is.
		switch err := os.Mkdir(a.Dir, 0o750); {
		case errors.Is(err, fs.ErrExist):
			return nil
		case err != nil:
			return fmt.Errorf("making the archive's folder: %w", err)
		}
		return disk.SyncFolder(filepath.Dir(filepath.Clean(a.Dir)))
	}
	last := a.done.Extents[len(a.done.Extents)-1]
	name, err := a.folder.ending(last, last.To, last.Root)
	if _, missing := errors.AsType[*ArchiveError](err); missing {
		return fmt.Errorf("%s lacks the newest archive file, which ends with entry %d: %w", a.Dir, last.To-1, ErrOtherFolder)
	}
	if err != nil {
		return err
	}
	return a.folder.read(ctx, name, func(*fileReader) error { return nil })
}

// describe reads the entries of the next file, and checks that they are those that were
// sealed. It returns the rest of that file, and the record that the store is to have.
func (a *archiver) describe(ctx context.Context, to int64) (*fileContents, *archived, error) {
	t := a.done.tree(a.head.history)
	e := extent{History: t.history, From: t.size, To: to}
	c := &fileContents{statement: fileStatement{History: e.History, From: e.From, To: to, Left: slices.Clone(t.roots)}}
	names, manifests := map[[nameSize]byte]bool{}, manifestSet{}
	err := a.lines(ctx, e.From, to, func(seq int64, line []byte) error {
		leaf := tlog.RecordHash(line)
		t.add(line, leaf)
		c.leaves = append(c.leaves, leaf[:]...)
		manifests.add(line)
		if seq == e.From {
			e.Scope = scopeOf(line)
		}
		e.Scope.include(scopeOf(line))
		for name, value := range summarizedMembers(line) {
			if names[shortHash(value)] = true; name != callMember {
				e.Names.add(value)
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	e.Root = t.root()
	for _, name := range slices.SortedFunc(maps.Keys(names), func(x, y [nameSize]byte) int { return bytes.Compare(x[:], y[:]) }) {
		c.names = append(c.names, name[:]...)
	}
	c.statement.Root, c.statement.Scope, c.statement.Names = e.Root, e.Scope, sha256.Sum256(c.names)

	_, err = a.prover(a.head, nil).consistency(ctx, c.statement.checkpoint())
	if _, damaged := asHistoryError(err); damaged {
		err = broken("entries %d to %d, or their stored hashes, are not those that were sealed, so they were not archived", e.From, to-1)
	}
	if err != nil {
		return nil, nil, err
	}
	c.statement.Manifests, err = a.soundManifests(ctx, manifests)
	return c, a.done.with(e, t), err
}

// soundManifests leaves out those that the store has lost or damaged, which the entries do not need in order to verify.
func (a *archiver) soundManifests(ctx context.Context, wanted manifestSet) (digests []string, _ error) {
	for _, digest := range wanted.sorted() {
		content, err := a.Manifest(ctx, digest)
		if err != nil {
			return nil, err
		}
		if len(content) > 0 && manifestDigest(content) == digest {
			digests = append(digests, digest)
		}
	}
	return digests, nil
}

// unfinishedMark follows a dot and the name of a file that is still being written.
const unfinishedMark = ".unfinished-"

// write gives a file its name only once it has been synced, read back and verified.
func (a *archiver) write(ctx context.Context, c *fileContents) error {
	name := c.statement.name()
	hidden := "." + name.String() + unfinishedMark + rand.Text()
	file, err := os.OpenFile(filepath.Join(a.Dir, hidden), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err = a.writeArchiveFile(ctx, file, c); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := a.folder.readAs(ctx, hidden, name, (*fileReader).check); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(a.Dir, name.String())); err != nil {
		return err
	}
	return disk.SyncFolder(a.Dir)
}

// trim is the one commit that takes the entries from the store, with their tiles and summaries, and says so.
func (a *archiver) trim(p *plan, next *archived, name fileName) error {
	entry := Entry{Time: time.Now().UTC(), Event: EntriesArchived, Count: int(p.To - p.From), Note: name.String()}
	change := &store.Change{
		ID:         store.NewVersion(),
		Expect:     []store.Expectation{{Key: planKey, Version: p.version}, {Key: archivedKey, Version: a.done.version}},
		Puts:       []store.Put{{Key: archivedKey, Value: next.signedBy(a.signer)}},
		Deletes:    []store.Key{planKey},
		TrimLog:    p.To,
		Log:        [][]byte{entry.Encode()},
		UseReserve: true,
	}
	// The records of histories that an acceptance has replaced go too.
	for h := range a.head.history + 1 {
		for level := range tileLevels {
			for n := edgeTile(p.From, level); n < edgeTile(p.To, level); n++ {
				if change.Deletes = append(change.Deletes, tileKey(h, level, n)); level == 0 {
					change.Deletes = append(change.Deletes, summaryKey(h, n))
				}
			}
		}
	}
	return a.store.Commit(change)
}

// removeUnfinished deletes what killed archivers have left of files whose entries are archived
// by now. It ignores errors: those files do no harm, and it is tried again after the next file.
func removeUnfinished(dir string, archived int64) {
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		text, _, unfinished := strings.Cut(entry.Name(), unfinishedMark)
		if name, ok := parseFileName(strings.TrimPrefix(text, ".")); unfinished && ok && name.from < archived {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
