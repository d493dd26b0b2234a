package sqlite

import (
	"errors"
	"fmt"
)

// applicationID marks a file as ours: "TlGt".
const applicationID = 0x546c4774

// migrations[n] takes a file from format n, its user_version, to format n+1.
// A released migration is never edited.
var migrations = []string{
	// Records keep their rowid, so that values are appended in order of arrival
	// and only the narrow index on key is written in random order.
	`CREATE TABLE records (
		key     BLOB NOT NULL UNIQUE,
		version INTEGER NOT NULL,
		value   BLOB NOT NULL
	) STRICT;
	CREATE TABLE members (
		name  BLOB NOT NULL,
		value BLOB NOT NULL,
		PRIMARY KEY (name, value)
	) STRICT, WITHOUT ROWID;
	CREATE TABLE log (
		last    INTEGER PRIMARY KEY,
		first   INTEGER NOT NULL,
		entries BLOB NOT NULL
	) STRICT;`,
	// Format 2 has the same tables. Its records can say things that a gateway which
	// knows only format 1 would overlook, such as that an undo must not be sent.
	"",
}

// tablesChangedIn is the newest format whose tables differ from those before it.
func tablesChangedIn() (format int) {
	for n, statements := range migrations {
		if statements != "" {
			format = n + 1
		}
	}
	return format
}

// format returns the file's format, which is 0 if the file is empty. It refuses
// a file that is not ours, or is newer than this program.
func format(c *conn) (int, error) {
	var id, version, tables int64
	err := c.each(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`, func(r row) bool {
		id, version, tables = r.int(0), r.int(1), r.int(2)
		return false
	})
	switch {
	case err != nil:
		return 0, err
	case id == 0 && tables == 0:
		return 0, nil
	case id != applicationID || version < 0:
		return 0, errors.New("it is another program's database")
	case version > int64(len(migrations)):
		return 0, fmt.Errorf("it has format %d, and this gateway reads up to format %d; run a newer gateway", version, len(migrations))
	}
	return int(version), nil
}

// migrate brings the file to the newest format, in one transaction.
func migrate(c *conn) error {
	return c.transact("BEGIN IMMEDIATE", func() error {
		from, err := format(c)
		if err != nil || from == len(migrations) {
			return err
		}
		for n := from; n < len(migrations); n++ {
			if err := c.exec(migrations[n]); err != nil {
				return fmt.Errorf("migrating to format %d: %w", n+1, err)
			}
		}
		return c.exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(migrations)))
	})
}

// checkCurrent refuses a file that a reader, which cannot migrate, cannot read.
func checkCurrent(c *conn) error {
	version, err := format(c)
	if err == nil && version < tablesChangedIn() {
		return fmt.Errorf("it has format %d, not %d; run `gateway serve` on it once", version, len(migrations))
	}
	return err
}

// checkWritable looks at a file before the writer's pragmas can change it.
func checkWritable(path string) error {
	c, err := connect(dsn(path, "rw", readPragmas...))
	if err != nil {
		return err
	}
	_, err = format(c)
	return errors.Join(err, c.close())
}
