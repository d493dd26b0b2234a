package ledger

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

// audit checks a whole ledger in one pass, wherever its lines come from.
//
// A root says only that something is wrong. To say where, each line is compared
// with the leaf hash that was kept for it. Whoever changed a line could have
// changed that too, so those hashes count only if they lead to the signed root.
type audit struct {
	*findings
	progress Progress
	// kept holds the kept checkpoints not yet reached, smallest first.
	kept []checkpoint

	actual, claimed frontier
	// mismatch is the first line that differs from its claimed hash.
	mismatch error
	// sound is the size of the last kept checkpoint that the lines agreed with.
	sound int64
	// fault is the first disagreement with a kept checkpoint, or bad unsealed entry.
	// Whether the lines lead to the head's root is left to verdict.
	fault    error
	accepted []Entry
}

func newAudit(f *findings, kept []checkpoint, progress Progress) *audit {
	a := &audit{findings: f, progress: progress, kept: kept}
	if len(kept) > 0 {
		a.fault = f.head.reaches(newest(kept))
	}
	slices.SortFunc(kept, func(c, d checkpoint) int { return cmp.Compare(c.size, d.size) })
	a.compareKept()
	return a
}

// sealed reports whether the checkpoint covers the next line.
func (a *audit) sealed() bool { return a.Entries < a.head.size }

// claim takes the leaf hash that was kept for the next entry.
func (a *audit) claim(leaf tlog.Hash) { a.claimed.push(leaf, 0, nil) }

// add takes the next line and, if one was kept, its leaf hash. For a sealed
// line it returns the true hash.
func (a *audit) add(line []byte, claimed *tlog.Hash) (leaf tlog.Hash) {
	seq, sealed := a.Entries, a.sealed()
	a.Entries++
	a.progress.tell(a.Entries, a.head.size)
	if !sealed {
		a.Unsealed++
		a.fault = cmp.Or(a.fault, checkUnsealed(seq, line))
		return leaf
	}
	leaf = tlog.RecordHash(line)
	a.actual.push(leaf, 0, nil)
	a.compareKept()
	if claimed != nil {
		a.claim(*claimed)
		if *claimed != leaf && a.mismatch == nil {
			a.mismatch = notAsSealed(seq, line)
		}
	}
	if a.mismatch == nil && a.head.history > 0 && Event(member(line, eventMember)) == HistoryAccepted {
		var e Entry
		if json.Unmarshal(line, &e) == nil {
			a.accepted = append(a.accepted, e)
		}
	}
	return leaf
}

func notAsSealed(seq int64, line []byte) error {
	if n, _, ok := lineSeq(line); ok && n != seq {
		return brokenAt(seq, "entry %d was removed, moved or pushed aside: a line numbered %d is in its place", seq, n)
	}
	return brokenAt(seq, "entry %d is not the one that was sealed: it was edited, or an entry was removed, inserted or moved there", seq)
}

func (a *audit) compareKept() {
	for ; len(a.kept) > 0 && a.kept[0].size == a.actual.size; a.kept = a.kept[1:] {
		if a.kept[0].root == a.actual.root() {
			a.agreed++
			a.sound = a.actual.size
		} else if a.fault == nil {
			a.fault = forkedFrom(a.kept[0])
		}
	}
}

func (a *audit) leadsToHead(f *frontier) bool {
	return f.size == a.head.size && f.root() == a.head.root
}

// verdict is called once every line and every claimed hash has been given.
func (a *audit) verdict() error {
	entriesSound, hashesSound := a.leadsToHead(&a.actual), a.leadsToHead(&a.claimed)
	switch {
	case !a.head.exists():
		return cmp.Or(a.fault, errNoCheckpoint)
	case entriesSound:
		a.Accepted = a.accepted
		if !hashesSound {
			return errHashesOnly
		}
		if len(a.kept) > 0 {
			// A kept checkpoint covers more entries than the ledger has sealed.
			// newAudit has set fault for it, unless it is from before an acceptance.
			return cmp.Or(a.fault, errShorter(a.head.size, a.kept[0].size))
		}
		return a.fault
	case hashesSound && a.mismatch != nil:
		return a.mismatch
	case hashesSound:
		return brokenAt(a.Entries, "the ledger is cut short: entries %d to %d were sealed, and are missing", a.Entries, a.head.size-1)
	case a.Entries < a.head.size:
		return broken("entries were removed, and their hashes with them: the checkpoint covers %d, and %d are left", a.head.size, a.Entries)
	default:
		return broken("the ledger was rewritten: neither its entries nor their hashes lead to the signed root, and the first bad entry is between %d and %d", a.sound, a.head.size-1)
	}
}

var (
	errNoCheckpoint = broken("there is no checkpoint, so nothing vouches for any entry")
	errHashesOnly   = broken("the entries are as they were signed, but the proof material kept beside them was altered or removed")
)
