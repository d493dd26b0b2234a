package sqlite

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"toolgate/internal/store"
)

// size is the database's size in bytes as a transaction sees it, which counts
// pages that are as yet only in the WAL.
type size struct {
	// used leaves out the free pages.
	total, used int64
}

const pageBytes = 4096

func sizeOf(c *conn) (size, error) {
	pages, err := c.number("PRAGMA page_count")
	free, err2 := c.number("PRAGMA freelist_count")
	return size{total: pages * pageBytes, used: (pages - free) * pageBytes}, errors.Join(err, err2)
}

// priority says how far into the reserve a change may go.
type priority int

const (
	ordinary priority = iota
	reserved
	deleting
)

func priorityOf(change *store.Change) priority {
	switch {
	case len(change.Puts) == 0 && len(change.Add) == 0 && len(change.Log) == 0:
		return deleting
	case change.UseReserve:
		return reserved
	}
	return ordinary
}

// maxWALBytes is the WAL's working space on a disk of 1 GiB or more.
const maxWALBytes = 64 << 20

// reserveBytes is the space that ordinary changes leave alone. It is for what
// UseReserve adds, and for the WAL, without which nothing can be deleted.
func (f files) reserveBytes() int64 { return min(f.Size/8, f.FileLimit/8, 8<<20) }

// walBytes is the WAL's working space. It is folded into the database at half of that.
func (f files) walBytes() int64 {
	ours := f.Free + f.database + f.wal + f.reserve
	return min(max(min(ours, f.FileLimit)/16, 128<<10), maxWALBytes)
}

// leaveFree is how much of the disk the database leaves free: what the WAL has yet
// to take, and a little for the files beside it, such as the ledger's checkpoints.
func (f files) leaveFree() int64 { return max(f.walBytes()-f.wal, 0) + f.reserveBytes()/8 }

// owed is how much the database's file must grow to take in the WAL.
func (f files) owed(s size) int64 { return max(s.total-f.database, 0) }

// limit is how many bytes may be in use after a change to a database of the size s.
func (f files) limit(p priority, s size) int64 {
	reserve, reach := f.reserveBytes(), f.database+f.reserve+f.Free
	most := min(reach+min(f.wal, reserve/2), f.FileLimit)
	switch {
	case p == deleting:
		return max(most, s.total)
	case p == reserved:
		return max(most-min(reserve/2, 512<<10), s.total) // the rest is for deleting
	case s.total > f.FileLimit:
		return 0 // its last pages cannot be written, and what is left of the WAL is for deleting
	}
	// Free pages can be used even when the disk has no room for more.
	return min(most-reserve, max(reach-reserve-f.leaveFree(), s.total))
}

// admit refuses to raise the bytes in use to a figure that a priority does not allow.
func (f files) admit(p priority, s size, used int64) error {
	// Refusing at the limit makes a full store refuse even a change that needs no new page.
	if limit := f.limit(p, s); used > limit || used == limit && p == ordinary {
		return f.full(s, fmt.Errorf("it holds %s", inBytes(s.used)))
	}
	return nil
}

// mayTry refuses an ordinary change of n bytes that plainly cannot fit. Trying it would
// fill the disk for a moment, and put the reserve where another program could take it.
func (f files) mayTry(s size, n int64) error {
	if n > f.wal+f.Free+max(f.reserve-f.owed(s)-f.reserveBytes()/2, 0) {
		return f.full(s, errWALFull)
	}
	return f.admit(ordinary, s, s.used+n)
}

var errWALFull = errors.New("its WAL cannot take the change")

// full returns store.ErrFull with its cause, and with the figures that an operator needs.
func (f files) full(s size, cause error) error {
	switch short := f.owed(s) - f.reserve - f.Free; {
	case f.FileLimit < f.Free+s.total:
		return fmt.Errorf("%w: %w, and the limit on a file's size is %s", store.ErrFull, cause, inBytes(f.FileLimit))
	case short > 0: // as a version with no reserve file could leave it
		// A start and the files beside the database need some too. Whole MiB are not rounded down in print.
		needs := (short + openBytes + f.leaveFree() + humanize.MiByte - 1) / humanize.MiByte
		return fmt.Errorf("%w: the disk needs %d MiB more to fold the WAL into the database. "+
			"Free that much, or run `gateway backup` to another disk and restore the copy", store.ErrFull, needs)
	}
	return fmt.Errorf("%w: %w, and the disk has %s free", store.ErrFull, cause, inBytes(f.Free))
}

func inBytes(n int64) string { return humanize.IBytes(uint64(n)) }

func (r *reader) Room(ctx context.Context) (store.Room, error) {
	var s size
	err := r.with(ctx, func(c *conn) error {
		return c.transact("BEGIN", func() (err error) {
			s, err = sizeOf(c)
			return err
		})
	})
	if err != nil {
		return store.Room{}, err
	}
	f, err := measure(r.path)
	if err != nil {
		return store.Room{}, err
	}
	if f.found[0] == nil {
		return store.Room{}, lostError(r.path, gone)
	}
	return store.Room{Used: s.used, Free: min(max(f.limit(ordinary, s)-s.used, 0), store.Unbounded)}, nil
}
