package move

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"toolgate/internal/store"
	"toolgate/internal/vault"
)

// These bound what is in memory at once.
const (
	// recordsPerRead is small, since a record's size is not known until it has been read.
	recordsPerRead = 64
	// pageSize is how many members or entries are read at once.
	pageSize = 1024
	// A change is committed once it has this many items or bytes.
	changeItems = 4096
	changeBytes = 2 << 20
)

// errLogsDiffer is the one difference that cannot be mended, since a log cannot be rewritten.
var errLogsDiffer = errors.New("the target has ledger entries that the source does not, as when the source was restored from a backup after an earlier run. " + chooseNew)

// comparison walks both stores, and gathers the changes that would make the target equal to the source.
type comparison struct {
	source, target *end
	// mend is given those changes, a bounded part at a time.
	mend     func(*store.Change) error
	progress func(Report)
	seen     Report

	change       store.Change
	items, bytes int
}

// compare returns what the source holds.
func (r *run) compare(ctx context.Context, doing string, mend func(*store.Change) error) (Report, error) {
	c := &comparison{source: &r.source, target: &r.target, mend: mend, progress: func(seen Report) {
		r.Progress(fmt.Sprintf("%s: %d ledger entries, %d records and %d index members so far", doing, seen.Entries, seen.Records, seen.Members))
	}}
	// What the source no longer has goes first, to make room.
	for _, part := range []func(context.Context) error{c.staleRecords, c.staleIndexes, c.log, c.records, c.indexes} {
		if err := part(ctx); err != nil {
			return Report{}, err
		}
		if err := c.flush(); err != nil {
			return Report{}, err
		}
	}
	return c.seen, nil
}

// added counts an item that has joined the change, and passes the change on if it is large enough.
func (c *comparison) added(size int) error {
	c.items, c.bytes = c.items+1, c.bytes+size
	if c.items < changeItems && c.bytes < changeBytes {
		return nil
	}
	return c.flush()
}

func (c *comparison) flush() error {
	if c.items == 0 {
		return nil
	}
	change := c.change
	c.change, c.items, c.bytes = store.Change{}, 0, 0
	return c.mend(&change)
}

// step is called before each read. It ends the walk once ctx has ended.
func (c *comparison) step(ctx context.Context) error {
	c.progress(c.seen)
	return ctx.Err()
}

func (e *end) failedRead(err error) error { return fmt.Errorf("reading the %s: %w", e.name, err) }

// eachKeyBatch visits the keys of the records that are copied. Besides the move's own,
// that leaves out the root key, which each store wraps under its own secret.
func (c *comparison) eachKeyBatch(ctx context.Context, of *end, visit func([]store.Key) error) error {
	batch := map[store.Key]bool{}
	finish := func() error {
		if err := c.step(ctx); err != nil || len(batch) == 0 {
			return err
		}
		defer clear(batch)
		return visit(slices.Sorted(maps.Keys(batch)))
	}
	for key, err := range of.Keys(ctx) {
		if err != nil {
			return of.failedRead(err)
		}
		if key == markKey || key == arrivedKey || key == vault.RootKey {
			continue
		}
		if batch[key] = true; len(batch) == recordsPerRead {
			if err := finish(); err != nil {
				return err
			}
		}
	}
	return finish()
}

func (c *comparison) staleRecords(ctx context.Context) error {
	return c.eachKeyBatch(ctx, c.target, func(keys []store.Key) error {
		found, err := c.source.Get(ctx, keys...)
		if err != nil {
			return c.source.failedRead(err)
		}
		for i, key := range keys {
			if found[i].Version == store.Absent {
				c.change.Deletes = append(c.change.Deletes, key)
				if err := c.added(len(key)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *comparison) records(ctx context.Context) error {
	return c.eachKeyBatch(ctx, c.source, func(keys []store.Key) error {
		want, err := c.source.Get(ctx, keys...)
		if err != nil {
			return c.source.failedRead(err)
		}
		have, err := c.target.Get(ctx, keys...)
		if err != nil {
			return c.target.failedRead(err)
		}
		for i, key := range keys {
			if want[i].Version == store.Absent {
				return c.source.failedRead(fmt.Errorf("it lists the record %q and does not have it, so it is damaged or was reopened", key))
			}
			c.seen.Records++
			if have[i].Version == store.Absent || !bytes.Equal(have[i].Value, want[i].Value) {
				c.change.Puts = append(c.change.Puts, store.Put{Key: key, Value: want[i].Value})
				if err := c.added(len(key) + len(want[i].Value)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// staleIndexes empties the indexes that only the target has.
func (c *comparison) staleIndexes(ctx context.Context) error {
	for index, err := range c.target.Indexes(ctx) {
		if err != nil {
			return c.target.failedRead(err)
		}
		first, err := c.source.Scan(ctx, store.Range{Index: index, Limit: 1, Durable: true})
		if err != nil {
			return c.source.failedRead(err)
		}
		if len(first) == 0 {
			if err := c.members(ctx, index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) indexes(ctx context.Context) error {
	for index, err := range c.source.Indexes(ctx) {
		if err != nil {
			return c.source.failedRead(err)
		}
		if err := c.members(ctx, index); err != nil {
			return err
		}
	}
	return nil
}

// members merges the two sides of one index, which are both in order.
func (c *comparison) members(ctx context.Context, index store.Index) error {
	source, target := cursor{of: c.source, index: index}, cursor{of: c.target, index: index}
	for {
		if len(source.page) == 0 && !source.ended || len(target.page) == 0 && !target.ended {
			if err := cmp.Or(c.step(ctx), source.fill(ctx), target.fill(ctx)); err != nil {
				return err
			}
		}
		want, have := source.peek(), target.peek()
		var err error
		switch {
		case want == "" && have == "":
			return nil
		case want == have:
			source.advance()
			target.advance()
			c.seen.Members++
		case have == "" || want != "" && want < have:
			source.advance()
			c.seen.Members++
			c.change.Add = append(c.change.Add, store.Member{Index: index, Value: want})
			err = c.added(len(index) + len(want))
		default:
			target.advance()
			c.change.Remove = append(c.change.Remove, store.Member{Index: index, Value: have})
			err = c.added(len(index) + len(have))
		}
		if err != nil {
			return err
		}
	}
}

// cursor reads an index in order, a page at a time.
type cursor struct {
	of    *end
	index store.Index
	page  []string
	// next is where the next page starts, and ended says that there is none.
	next  string
	ended bool
}

func (c *cursor) fill(ctx context.Context) (err error) {
	if len(c.page) > 0 || c.ended {
		return nil
	}
	if c.page, err = c.of.Scan(ctx, store.Range{Index: c.index, From: c.next, Limit: pageSize, Durable: true}); err != nil {
		return c.of.failedRead(err)
	}
	if c.ended = len(c.page) < pageSize; !c.ended {
		c.next = c.page[len(c.page)-1] + "\x00"
	}
	return nil
}

// peek returns "", which no member is, at the end.
func (c *cursor) peek() string {
	if len(c.page) == 0 {
		return ""
	}
	return c.page[0]
}

func (c *cursor) advance() { c.page = c.page[1:] }

// log compares the entries that both stores have, and appends the rest.
func (c *comparison) log(ctx context.Context) error {
	start, size, err := c.source.logBounds(ctx)
	if err != nil {
		return err
	}
	targetStart, targetSize, err := c.target.logBounds(ctx)
	if err != nil {
		return err
	}
	if targetStart > start || targetSize > size {
		return errLogsDiffer
	}
	c.seen.Archived = start
	if targetStart < start {
		// This goes with the first entries appended, if there are any: a trim alone leaves the newest entry.
		c.change.TrimLog = start
		c.items++
	}
	shared := max(start, targetSize)
	for seq := start; seq < size; {
		if err := c.step(ctx); err != nil {
			return err
		}
		var n int
		if seq < shared {
			n, err = c.matchEntries(ctx, seq, shared)
		} else {
			n, err = c.appendEntries(ctx, seq, size)
		}
		if err != nil {
			return err
		}
		seq, c.seen.Entries = seq+int64(n), c.seen.Entries+int64(n)
	}
	return nil
}

// matchEntries compares some entries, starting at from, and returns how many.
func (c *comparison) matchEntries(ctx context.Context, from, to int64) (int, error) {
	want, err := c.source.entries(ctx, from, to)
	if err != nil {
		return 0, err
	}
	have, err := c.target.entries(ctx, from, to)
	if err != nil {
		return 0, err
	}
	n := min(len(want), len(have))
	if !slices.EqualFunc(want[:n], have[:n], bytes.Equal) {
		return 0, errLogsDiffer
	}
	return n, nil
}

// appendEntries adds some entries, starting at from, and returns how many.
func (c *comparison) appendEntries(ctx context.Context, from, to int64) (int, error) {
	entries, err := c.source.entries(ctx, from, to)
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		c.change.Log = append(c.change.Log, entry)
		if err := c.added(len(entry)); err != nil {
			return 0, err
		}
	}
	return len(entries), nil
}

func (e *end) logBounds(ctx context.Context) (start, size int64, err error) {
	if start, err = e.LogStart(ctx); err == nil {
		size, err = e.LogSize(ctx)
	}
	if err != nil {
		return 0, 0, e.failedRead(err)
	}
	return start, size, nil
}

// entries returns at least one entry. One that the store has lost is empty, which is how the
// ledger reads it, so a ledger whose loss an operator has accepted still verifies once it is copied.
func (e *end) entries(ctx context.Context, from, to int64) ([][]byte, error) {
	entries, err := e.ReadLog(ctx, from, int(min(to-from, pageSize)))
	switch {
	case errors.Is(err, store.ErrLogGap):
		return [][]byte{{}}, nil
	case err != nil:
		return nil, e.failedRead(err)
	case len(entries) == 0:
		return nil, e.failedRead(fmt.Errorf("its log ends before entry %d", from))
	}
	return entries, nil
}
