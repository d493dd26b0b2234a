package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// archivedKey holds a signed note: archivedHeading, and then an archived as JSON.
const archivedKey store.Key = "Larchived"

const archivedHeading = "toolgate archived entries\n"

// maxExtents keeps that record the same size, however many files there are.
const maxExtents = 64

// archived is the ledger's signed record of the entries that have left the store for an
// archive. It changes in the commit that trims the log, so a gap at the start of the log
// that it does not cover is damage. The zero value says that nothing is archived.
type archived struct {
	version store.Version
	// Extents cover the archived entries in order, from entry 0.
	Extents []extent `json:"extents"`
	// Edge and Block are those of the tree of the archived entries, so that it can go on without them.
	Edge  [tileLevels][]byte `json:"edge"`
	Block []byte             `json:"block"`
}

// extent describes one or more neighbouring files, written in one history, which
// hold the entries From <= seq < To.
type extent struct {
	History history `json:"history"`
	From    int64   `json:"from"`
	To      int64   `json:"to"`
	// Root is that of the first To entries.
	Root  tlog.Hash `json:"root"`
	Scope scope     `json:"scope"`
	// Names has the entries' sagas and tenants.
	Names bloom `json:"names"`
}

// scope bounds the times and the calls of some entries. Calls' IDs sort by age,
// so the bounds rule out most of an archive for any one call.
type scope struct {
	Earliest    time.Time `json:"earliest"`
	Latest      time.Time `json:"latest"`
	LowestCall  []byte    `json:"lowest_call,omitempty"`
	HighestCall []byte    `json:"highest_call,omitempty"`
}

func scopeOf(line []byte) scope {
	at, call := lineTime(line), bytes.Clone(member(line, callMember))
	return scope{at, at, call, call}
}

func (s *scope) include(t scope) {
	if t.Earliest.Before(s.Earliest) {
		s.Earliest = t.Earliest
	}
	if t.Latest.After(s.Latest) {
		s.Latest = t.Latest
	}
	if len(t.LowestCall) > 0 && (len(s.LowestCall) == 0 || bytes.Compare(t.LowestCall, s.LowestCall) < 0) {
		s.LowestCall = t.LowestCall
	}
	if bytes.Compare(t.HighestCall, s.HighestCall) > 0 {
		s.HighestCall = t.HighestCall
	}
}

// mayMatchIn reports whether any entry within a scope could match.
func (m matcher) mayMatchIn(s scope) bool {
	for _, t := range m.terms {
		if t.member == callMember && (bytes.Compare(t.values[0], s.LowestCall) < 0 || bytes.Compare(t.values[0], s.HighestCall) > 0) {
			return false
		}
	}
	return m.overlaps(s.Earliest, s.Latest)
}

// extentsFor returns the extents in which an entry could match.
func (a *archived) extentsFor(m matcher) []extent {
	return slices.DeleteFunc(slices.Clone(a.Extents), func(e extent) bool {
		return !m.mayMatchIn(e.Scope) || !m.mayBeAmong(func(member string, value []byte) bool { return member == callMember || e.Names.mayContain(value) })
	})
}

// size is how many entries are archived, and so the number of the first that is not.
func (a *archived) size() int64 {
	if len(a.Extents) == 0 {
		return 0
	}
	return a.Extents[len(a.Extents)-1].To
}

// Archived says how much of a ledger has left the store. It is zero if nothing has.
type Archived struct {
	// Entries is how many have: those numbered below it.
	Entries int64
	// Until is the time of the latest of them.
	Until time.Time
}

func (a *archived) public() Archived {
	found := Archived{Entries: a.size()}
	for _, e := range a.Extents {
		if e.Scope.Latest.After(found.Until) {
			found.Until = e.Scope.Latest
		}
	}
	return found
}

// tree returns the tree of the archived entries, to be grown in a history.
func (a *archived) tree(h history) *tree {
	t := treeWithEdge(h, a.Edge)
	t.block, _ = decodeSummary(a.Block) // there is none at the start of a block
	for level, hashes := range t.edge {
		t.changed[level] = len(hashes) > 0
	}
	return t
}

// with returns the record as it is once the entries of e, which have been added to t, are archived too.
func (a *archived) with(e extent, t *tree) *archived {
	next := &archived{Extents: append(slices.Clone(a.Extents), e), Edge: t.edge}
	if t.block.started {
		next.Block = t.block.encode()
	}
	if len(next.Extents) > maxExtents {
		next.mergeSmallestExtents()
	}
	return next
}

func (a *archived) mergeSmallestExtents() {
	best, all := -1, a.Extents
	for i := range len(all) - 1 {
		if all[i].History == all[i+1].History && (best < 0 || all[i+1].To-all[i].From < all[best+1].To-all[best].From) {
			best = i
		}
	}
	if best < 0 {
		return
	}
	first, second := &all[best], all[best+1]
	first.To, first.Root = second.To, second.Root
	first.Scope.include(second.Scope)
	first.Names.include(&second.Names)
	a.Extents = slices.Delete(all, best+1, best+2)
}

func (a *archived) signedBy(s *Signer) []byte {
	return []byte(s.sign(archivedHeading + string(must(json.Marshal(a))) + "\n"))
}

// archived reads the record. If it is not what the ledger signed, the error is a
// *HistoryError, and the record that comes with it says that nothing is archived.
func (r *Reader) archived(ctx context.Context) (*archived, error) {
	records, err := r.store.Get(ctx, archivedKey)
	if err != nil {
		return nil, err
	}
	none := &archived{version: records[0].Version}
	if none.version == store.Absent {
		return none, nil
	}
	a := *none
	if err := r.signer.key.openStatement(string(records[0].Value), archivedHeading, &a); err != nil {
		return none, broken("the store's record of archived entries %v", err)
	}
	return &a, nil
}

// archivedIfSound is for readers that show the store as it is, and leave damage to verification.
func (r *Reader) archivedIfSound(ctx context.Context) (*archived, error) {
	a, err := r.archived(ctx)
	if _, damaged := asHistoryError(err); damaged {
		return a, nil
	}
	return a, err
}

// openStatement reads a signed note that is a heading and then JSON. Its errors
// complete a sentence that starts with what the note is.
func (k *Key) openStatement(signed, heading string, statement any) error {
	text, err := k.open(signed)
	if err != nil {
		return err
	}
	if text, ok := strings.CutPrefix(text, heading); !ok || json.Unmarshal([]byte(text), statement) != nil {
		return errors.New("is a signed note of another kind")
	}
	return nil
}

// errJustArchived means that an archiver has taken something from the store while it was being read.
var errJustArchived = errors.New("the entries were archived while they were being read")

// checkNotArchived is asked when the store lacks an entry, or a record about it, that was
// not archived when the reading began. If it returns nil, that is damage.
func (r *Reader) checkNotArchived(ctx context.Context, seq int64) error {
	a, err := r.archivedIfSound(ctx)
	if err == nil && seq < a.size() {
		return errJustArchived
	}
	return err
}

// besideArchivers runs read again for as long as archivers overtake it. Each run must
// begin by reading what is archived, and so starts further on than the last.
func besideArchivers(read func() error) error {
	for {
		if err := read(); !errors.Is(err, errJustArchived) {
			return err
		}
	}
}

// NeedsArchiveError refuses work that needs archived entries, and was given no archive.
type NeedsArchiveError struct{ Archived }

func (e *NeedsArchiveError) Error() string {
	return fmt.Sprintf("entries 0 to %d, which go up to %s, are archived, and this needs some of them", e.Entries-1, e.Until.Format(time.RFC3339Nano))
}

// ErrKeptIsArchived comes with a *NeedsArchiveError when it is the proof for a kept checkpoint that needs the archive.
var ErrKeptIsArchived = errors.New("the newest kept checkpoint ends among archived entries")

// ArchiveError says that a file of an archive is missing, or is not what was signed.
// It says nothing against the store, so it never stops a gateway.
type ArchiveError struct {
	Reason string
	// at is the first bad entry, where the evidence names one.
	at *int64
}

func (e *ArchiveError) Error() string { return e.Reason }
