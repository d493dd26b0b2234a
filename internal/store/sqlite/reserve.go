package sqlite

import (
	"errors"
	"os"

	"toolgate/internal/disk"
)

// A commit needs space twice: in the WAL now, and in the database's file when the
// WAL is folded into that. If the disk fills in between, the WAL can never be reused,
// and not even a delete commits. So the reserve file, which holds no data, takes the
// second space before the commit, and gives it up at the fold. It also holds the
// reserve itself, where no other program can take it.

// hold grows the reserve file to need, or as near as it can with leave bytes of the disk left free.
func (f *files) hold(need, leave int64) error {
	if f.reserve >= need {
		return nil
	}
	ahead := min(f.walBytes()/16, 256<<10) // so that few commits have to grow it
	if to := min(need+ahead, f.reserve+f.Free-leave, f.FileLimit); to > f.reserve {
		if err := disk.Grow(f.path+reserveSuffix, to); err != nil {
			return err
		}
		f.Free, f.reserve = f.Free-(to-f.reserve), to
	}
	if f.reserve < need {
		return errors.New("it cannot grow")
	}
	return nil
}

// release gives up to n bytes of the reserve file back to the disk, and reports whether it gave any.
func (f *files) release(n int64) bool {
	n = min(n, f.reserve)
	if n <= 0 || os.Truncate(f.path+reserveSuffix, f.reserve-n) != nil {
		return false
	}
	f.Free, f.reserve = f.Free+n, f.reserve-n
	return true
}

// refill brings the reserve file back to its proper size, as far as the disk allows.
// Before is from before some of it was released: all that has come free since is taken
// back, or a program that keeps the disk full would get the reserve bit by bit.
func (f *files) refill(s size, before files) {
	need := f.owed(s) + f.reserveBytes()
	if f.reserve > need+f.walBytes() {
		f.release(f.reserve - need)
	}
	_ = f.hold(need, min(f.leaveFree(), before.Free)) // the next commit tries again
}

// makeRoom checks that a transaction may take the database from one size to another,
// and holds the space that it adds.
func (f *files) makeRoom(p priority, from, to size) error {
	if err := f.admit(p, from, to.used); err != nil || to.total <= from.total {
		return err
	}
	need := f.owed(to)
	if p == ordinary {
		need += f.reserveBytes()
	}
	if err := f.hold(need, 0); err != nil {
		return f.full(from, err)
	}
	return nil
}
