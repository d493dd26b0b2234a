package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestAFullDiskRefusesWhatNeedsRoom(t *testing.T) {
	t.Parallel()
	disk, server := storetest.SmallDisk(t, 4<<20), pgtest.Start(t)
	server.Own(disk)
	if err := os.Chmod(filepath.Dir(disk), 0o755); err != nil {
		t.Fatal(err)
	}
	server.Exec(fmt.Sprintf("CREATE TABLESPACE small OWNER gateway LOCATION '%s'", disk))
	server.Exec("ALTER ROLE gateway SET default_tablespace = small")
	s := mustOpen(t, server.Config())
	storetest.WantCommit(t, s, storetest.Claim("old", make([]byte, 100)), nil)
	filler := storetest.FillDisk(t, disk)

	big := storetest.Claim("big", make([]byte, 100_000))
	storetest.WantCommit(t, s, big, store.ErrFull)
	storetest.WantClaims(t, s, "old")
	// A generation of IDs that ends now has no room for its successor, which must not stop a deletion.
	server.Exec("UPDATE toolgate.generation SET ends = now()")
	storetest.Commit(t, s, store.Change{Deletes: []store.Key{"old"}})
	if storetest.Get(t, s, "old").Version != store.Absent {
		t.Error("the record was not deleted")
	}

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	storetest.WantCommit(t, s, big, nil)
}
