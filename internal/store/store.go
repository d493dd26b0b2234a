// Package store defines what the gateway needs from a database.
//
// A store knows nothing of calls or sagas. It holds versioned records, ordered
// indexes and a log that grows at one end, and changes them together or not at all.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// Key names a record. Keys are arbitrary bytes.
type Key string

// Version identifies one state of a record: the ID of the change that wrote it.
type Version uint64

// Absent is the version of a record that does not exist.
const Absent Version = 0

// NewVersion returns an ID for a change: 63 random bits, never Absent.
func NewVersion() Version { return Version(rand.Uint64N(1<<63-1) + 1) }

// Record is a stored value. A missing record has the version Absent.
type Record struct {
	Version Version
	Value   []byte
}

// Index names a set of members, kept in bytewise order.
type Index string

// Member is one element of an index. Values are arbitrary, non-empty bytes.
type Member struct {
	Index Index
	Value string
}

// Range selects the members of an index with From <= value < To.
type Range struct {
	Index Index
	// An empty From or To leaves that end open.
	From, To string
	// Reverse walks from the top of the range down.
	Reverse bool
	// Limit bounds a Scan, and must be positive. Count ignores it.
	Limit int
	// Durable makes a Scan see only what a failover cannot take back, as Get does.
	// That may cost a wait, so it is for values that no Get will check.
	Durable bool
}

// Expectation is a version that a record must have for a change to apply.
type Expectation struct {
	Key     Key
	Version Version
}

// Put writes a record.
type Put struct {
	Key   Key
	Value []byte
}

// Topic names something that waiters watch.
type Topic string

// Change is applied whole or not at all. No key is both put and deleted, and
// no member is both added and removed.
type Change struct {
	// ID comes from NewVersion, and becomes the version of every record put.
	ID      Version
	Expect  []Expectation
	Puts    []Put
	Deletes []Key
	Add     []Member
	Remove  []Member
	// Log holds entries to append. They get consecutive numbers.
	Log [][]byte
	// TrimLog drops the entries numbered below it. The newest entry always stays, so the log keeps its size.
	// If TrimLog is past the log's end, the first entry of Log gets that number.
	TrimLog int64
	// Wake is announced to subscribers once the change is durable.
	Wake []Topic
	// UseReserve lets the change into a store that is full. It is for the changes
	// without which a gateway could not start, free space, record what it has sent, or end what it has begun.
	// A change that only deletes or trims is let in without it.
	UseReserve bool
	// Queued, if set, is called by Commit, on its caller's goroutine, once the change has its place in
	// line. A change that this process commits after that is judged after it, and so may expect its ID
	// as a version. A Commit that fails at once need not call it.
	Queued func()
}

// Room is how full a store is, in bytes. Its reserve is in neither figure.
type Room struct {
	// Used is what its data takes up, and Free how much more it could take.
	Used, Free int64
}

// Patience is how long a store may go without answering before its callers are told that it has failed.
const Patience = 4 * time.Second

// Unbounded is the Free of a store that knows of no limit, such as a Redis with no maxmemory.
const Unbounded = 1 << 56

var (
	// ErrConflict means that an expectation failed and nothing was changed.
	ErrConflict = errors.New("a record changed since it was read")
	// ErrBehind means that the log is shorter than this process has seen it, as
	// after a failover that lost writes. Nothing was changed.
	ErrBehind = errors.New("the store has lost changes that it acknowledged")
	// ErrRefused wraps an error after which nothing was changed, such as a full
	// disk or a read-only store.
	ErrRefused = errors.New("the store refused the change")
	// ErrFull is the ErrRefused of a store that has no room for the change.
	ErrFull = fmt.Errorf("%w: it is full", ErrRefused)
	// ErrInDoubt is for a change that was offered again and again, and may or may
	// not have been applied.
	ErrInDoubt = errors.New("the store did not say whether it applied the change")
	// ErrLogGap means that the store has lost or trimmed the entry that was asked for, or holds
	// it damaged. Later entries may still be read.
	ErrLogGap = errors.New("missing or damaged")
)

// Store is safe for concurrent use. Reads see every change whose Commit has
// returned. Only Count, and a Scan that is not Durable, may see one that is not yet durable.
type Store interface {
	// Get returns one record per key, all as of one moment.
	Get(ctx context.Context, keys ...Key) ([]Record, error)

	// Scan returns the values in a range. It is a hint: by the time it returns,
	// the records it points at may have moved on.
	Scan(ctx context.Context, r Range) ([]string, error)

	// Count returns the number of members in a range.
	Count(ctx context.Context, r Range) (int, error)

	// Keys yields the key of every record, in no order. A record that is there throughout comes
	// at least once, and may come twice. The loop may use the store. An error ends the sequence.
	Keys(ctx context.Context) iter.Seq2[Key, error]

	// Indexes yields every index that has a member, as Keys does.
	Indexes(ctx context.Context) iter.Seq2[Index, error]

	// LogStart returns the number of the oldest entry that the log has, or 0 if it has none.
	LogStart(ctx context.Context) (int64, error)

	// LogSize returns the next entry's number. Trimming does not lower it.
	LogSize(ctx context.Context) (int64, error)

	// ReadLog returns up to limit entries, starting at the one numbered from.
	// Numbers start at 0 and have no gaps. It holds nothing open between calls.
	// It stops short of an entry that is lost or trimmed, and returns ErrLogGap if that is the first.
	ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error)

	// Commit applies a change and returns nil once it is durable. It takes no
	// context, because a caller who leaves must not cut a write short. It fails
	// once the store has made no progress for Patience.
	//
	// After ErrConflict, ErrBehind or ErrRefused, this call changed nothing.
	// After any other error the change may or may not have been applied: commit
	// it again. A change whose ID was applied within the last minute returns nil
	// and is not applied twice.
	Commit(change *Change) error

	// Room measures how full the store is. It is cheap enough to ask several times a second.
	Room(ctx context.Context) (Room, error)

	// Subscribe has wake called with each topic that any process commits, until
	// Close. Wake must not block. A topic may be missed, so waiters also poll.
	Subscribe(wake func(Topic))

	// Exclusive reports whether no other process can be writing to this store,
	// so that whatever is in flight at start-up has lost its owner.
	Exclusive() bool

	// Close waits for commits under way, then releases the store.
	Close() error
}
