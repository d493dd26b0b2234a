//go:build unix

package admin

import (
	"os"
	"path/filepath"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

func TestALostDatabaseWarnsOfItself(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "lost.db")
	g := gatetest.StartOn(t, func() (store.Store, error) { return sqlite.Open(path) }, gatetest.NewUpstream(t, nil), noReviewers+`
agents: {bot: {token: bot-token, tenant: acme}}
reviewers: {alice: {token: alice-token}, tina: {token: tina-token, tenants: [acme]}}`)
	wantEqual(t, "deleting it", os.Remove(path), nil)

	const warning = "database is lost or damaged"
	wantText(t, pageFor(t, g, "alice", "/"), "lost.db was deleted")
	wantNoText(t, pageFor(t, g, "alice", "/"), "nearly full")
	wantText(t, pageFor(t, g, "tina", "/"), warning)
	wantNoText(t, pageFor(t, g, "tina", "/"), "lost.db")
	wantNoText(t, pageFor(t, g, "alice", "/metrics").Want(200), "store_nearly_full 1")
}
