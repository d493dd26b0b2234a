package ledger

import (
	"cmp"
	"fmt"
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

	// next is the number of the next line.
	next            int64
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

// newAudit begins after the entries of start, a tree that the ledger has signed. No kept checkpoint is smaller than that.
func newAudit(f *findings, start frontier, kept []checkpoint, progress Progress) *audit {
	a := &audit{findings: f, progress: progress, kept: sortedBySize(kept), next: start.size, sound: start.size, actual: start.clone(), claimed: start.clone()}
	if len(kept) > 0 {
		a.fault = f.head.reaches(newest(kept))
	}
	a.compareKept()
	return a
}

func sortedBySize(kept []checkpoint) []checkpoint {
	return slices.SortedFunc(slices.Values(kept), func(c, d checkpoint) int { return cmp.Compare(c.size, d.size) })
}

// sealed reports whether the checkpoint covers the next line.
func (a *audit) sealed() bool { return a.next < a.head.size }

// claim takes the leaf hash that was kept for the next entry.
func (a *audit) claim(leaf tlog.Hash) { a.claimed.push(leaf, 0, nil) }

// add takes the next line and, if one was kept, its leaf hash. For a sealed
// line it returns the true hash.
func (a *audit) add(line []byte, claimed *tlog.Hash) (leaf tlog.Hash) {
	seq, sealed := a.next, a.sealed()
	a.next++
	a.Entries++
	a.progress.tell(a.next, a.head.size)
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
	if a.mismatch == nil && a.head.history > 0 {
		a.accepted = appendAcceptance(a.accepted, line)
	}
	return leaf
}

// appendAcceptance appends a line's entry if that records an acceptance.
func appendAcceptance(accepted []Entry, line []byte) []Entry {
	var e Entry
	if Event(member(line, eventMember)) == HistoryAccepted && json.Unmarshal(line, &e) == nil {
		return append(accepted, e)
	}
	return accepted
}

func notAsSealed(seq int64, line []byte) *HistoryError {
	reason := fmt.Sprintf("entry %d is not the one that was sealed: it was edited, or an entry was removed, inserted or moved there", seq)
	if n, _, ok := lineSeq(line); ok && n != seq {
		reason = fmt.Sprintf("entry %d was removed, moved or pushed aside: a line numbered %d is in its place", seq, n)
	}
	return &HistoryError{Reason: reason, at: &seq}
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
		return brokenAt(a.next, "the ledger is cut short: entries %d to %d were sealed, and are missing", a.next, a.head.size-1)
	case a.next < a.head.size:
		return broken("entries were removed, and their hashes with them: the checkpoint covers %d, and %d are left", a.head.size, a.next)
	default:
		return broken("the ledger was rewritten: neither its entries nor their hashes lead to the signed root, and the first bad entry is between %d and %d", a.sound, a.head.size-1)
	}
}

var (
	errNoCheckpoint = broken("there is no checkpoint, so nothing vouches for any entry")
	errHashesOnly   = broken("the entries are as they were signed, but the proof material kept beside them was altered or removed")
)
