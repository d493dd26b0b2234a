package sqlite

import (
	"cmp"
	"database/sql/driver"
	"slices"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// batchRecords holds every record that a batch names. They are looked up together at its start
// and written together at its end, so one that many changes replace, such as a budget's, is written once.
type batchRecords struct {
	all []batchRecord
	// position has each key's place in all.
	position map[store.Key]int
}

type batchRecord struct {
	key store.Key
	// rowID is 0 if the table has no row for the key.
	rowID int64
	// Record is as the changes so far have left it. It has a value only once it has changed.
	store.Record
	changed bool
}

var (
	// Each row of findRecords is a position in batchRecords.all, and a key.
	findRecords = newManyRows(2, "SELECT column1, records.rowid, version FROM (VALUES ", ") CROSS JOIN records ON key = column2")
	// With OR FAIL, SQLite does not copy each page aside so as to undo just this statement.
	insertRecords = newManyRows(3, "INSERT OR FAIL INTO records (key, version, value) VALUES ", "")
)

// load looks up the versions of a batch's records.
func (b *batchRecords) load(c *conn, batch []*group.Commit) error {
	var args []driver.Value
	add := func(key store.Key) {
		if _, known := b.position[key]; !known {
			args = append(args, int64(len(b.all)), []byte(key))
			b.position[key] = len(b.all)
			b.all = append(b.all, batchRecord{key: key})
		}
	}
	for _, change := range batch {
		for _, e := range change.Expect {
			add(e.Key)
		}
		for _, put := range change.Puts {
			add(put.Key)
		}
		for _, key := range change.Deletes {
			add(key)
		}
	}
	note := func(r row) bool {
		found := &b.all[r.int(0)]
		found.rowID, found.Version = r.int(1), store.Version(r.int(2))
		return true
	}
	for query, some := range findRecords.statements(args) {
		if err := c.each(query, note, some...); err != nil {
			return err
		}
	}
	return nil
}

func (b *batchRecords) meet(expectations []store.Expectation) bool {
	return !slices.ContainsFunc(expectations, func(e store.Expectation) bool { return b.all[b.position[e.Key]].Version != e.Version })
}

func (b *batchRecords) apply(change *store.Change) {
	for _, put := range change.Puts {
		b.set(put.Key, store.Record{Version: change.ID, Value: put.Value})
	}
	for _, key := range change.Deletes {
		b.set(key, store.Record{Version: store.Absent})
	}
}

func (b *batchRecords) set(key store.Key, state store.Record) {
	record := &b.all[b.position[key]]
	record.Record, record.changed = state, true
}

// write goes in the order of the keys. That puts records of one kind on the same
// pages, so a later batch that changes these calls again rewrites few of them. Only reset may follow it.
func (b *batchRecords) write(c *conn) (err error) {
	changed := slices.DeleteFunc(b.all, func(r batchRecord) bool { return !r.changed })
	slices.SortFunc(changed, func(a, b batchRecord) int { return cmp.Compare(a.key, b.key) })
	var added []driver.Value
	for _, r := range changed {
		switch stored, wanted := r.rowID != 0, r.Version != store.Absent; {
		case stored && wanted:
			err = c.exec("UPDATE records SET version = ?, value = ? WHERE rowid = ?", int64(r.Version), blob(r.Value), r.rowID)
		case stored:
			err = c.exec("DELETE FROM records WHERE rowid = ?", r.rowID)
		case wanted:
			added = append(added, []byte(r.key), int64(r.Version), blob(r.Value))
		}
		if err != nil {
			return err
		}
	}
	return insertRecords.exec(c, added)
}

func (b *batchRecords) reset() {
	clear(b.all)
	clear(b.position)
	b.all = b.all[:0]
}
