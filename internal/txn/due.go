package txn

import (
	"context"
	"encoding/binary"
	"time"

	"toolgate/internal/store"
)

// Lane is an index of records by due time. Lanes are worked apart, so that a
// backlog in one delays no other.
type Lane store.Index

const (
	// Sends are writes and undos that have been claimed, due at their deadline.
	Sends Lane = "flights"
	// Timers are expiries, probes, undos and timeouts.
	Timers Lane = "timers"
	// Sweeps are records that retention may delete.
	Sweeps Lane = "sweeps"
)

// Horizon is the longest that a lane's worker may sleep. A record that comes
// due sooner than that wakes DueTopic.
const Horizon = time.Second

// DueTopic is woken by a record that comes due within Horizon, in Sends or Timers.
const DueTopic store.Topic = "due"

const timeSize = 8

// Item is a record that has a due time.
type Item struct {
	At time.Time
	// Prefix is that of the record's table.
	Prefix byte
	ID     string
}

func sortableTime(at time.Time) string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, timeSize), uint64(at.UnixMilli())))
}

func dueMember(lane Lane, at time.Time, key store.Key) store.Member {
	return store.Member{Index: store.Index(lane), Value: sortableTime(at) + string(key)}
}

func parseItem(value string) Item {
	at := time.UnixMilli(int64(binary.BigEndian.Uint64([]byte(value[:timeSize]))))
	return Item{At: at, Prefix: value[timeSize], ID: value[timeSize+1:]}
}

func dueSoon(member store.Member, now time.Time) bool {
	lane := Lane(member.Index)
	return (lane == Timers || lane == Sends) && parseItem(member.Value).At.Sub(now) < Horizon
}

// Due returns up to limit items of a lane in order of time, starting after the
// given one, or at the beginning for the zero Item.
func (db *DB) Due(ctx context.Context, lane Lane, after Item, limit int) ([]Item, error) {
	r := store.Range{Index: store.Index(lane), Limit: limit}
	if !after.At.IsZero() {
		r.From = sortableTime(after.At) + string(after.Prefix) + after.ID + "\x00"
	}
	values, err := db.store.Scan(ctx, r)
	items := make([]Item, len(values))
	for i, value := range values {
		items[i] = parseItem(value)
	}
	return items, err
}
