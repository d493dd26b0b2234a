package sqlite

import (
	"cmp"
	"database/sql/driver"
	"maps"
	"slices"

	"toolgate/internal/store"
)

// batchMembers says, for each member that a batch names, whether it is in its index afterwards.
type batchMembers map[store.Member]bool

var insertMembers = newManyRows(2, "INSERT OR IGNORE INTO members (name, value) VALUES ", "")

func (b batchMembers) apply(change *store.Change) {
	for _, m := range change.Add {
		b[m] = true
	}
	for _, m := range change.Remove {
		b[m] = false
	}
}

// write goes in the table's order, so that neighbouring rows are written together.
func (b batchMembers) write(c *conn) error {
	var added []driver.Value
	for _, m := range slices.SortedFunc(maps.Keys(b), compareMembers) {
		if b[m] {
			added = append(added, []byte(m.Index), []byte(m.Value))
		} else if err := c.exec("DELETE FROM members WHERE name = ? AND value = ?", []byte(m.Index), []byte(m.Value)); err != nil {
			return err
		}
	}
	return insertMembers.exec(c, added)
}

func compareMembers(a, b store.Member) int {
	return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Value, b.Value))
}
