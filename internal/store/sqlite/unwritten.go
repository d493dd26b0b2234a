package sqlite

import "toolgate/internal/store"

// unwritten holds the records that a batch has put or deleted until its end, so
// that one which many of its changes replace, such as a budget's, is written once.
type unwritten struct {
	// keys are in order of arrival, which keeps the rows of one call together in the file.
	keys    []store.Key
	records map[store.Key]store.Record
}

// set notes a record's new state. The version store.Absent deletes it.
func (u *unwritten) set(key store.Key, record store.Record) {
	if u.records == nil {
		u.records = map[store.Key]store.Record{}
	}
	if _, known := u.records[key]; !known {
		u.keys = append(u.keys, key)
	}
	u.records[key] = record
}

func (u *unwritten) write(c *conn) (err error) {
	for _, key := range u.keys {
		if record := u.records[key]; record.Version == store.Absent {
			err = c.exec("DELETE FROM records WHERE key = ?", []byte(key))
		} else {
			err = c.exec(`INSERT INTO records (key, version, value) VALUES (?, ?, ?)
				ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value`,
				[]byte(key), int64(record.Version), blob(record.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *unwritten) reset() {
	u.keys = u.keys[:0]
	clear(u.records)
}
