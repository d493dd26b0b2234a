package console_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/figures"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/server"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/txn"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALongHistoryIsNotWalkedAndTooMuchOfItIsRefused(t *testing.T) {
	dir := t.TempDir()
	settings, err := server.Compile(config.Parse(filepath.Join(dir, "gateway.yaml"), []byte("upstreams: {bank: {url: 'http://127.0.0.1:1'}}"), config.Options{}))
	must(t, err)
	settings.Config.Secret = config.NewSecret("the secret of this test's gateway")
	settings.Config.MoveData(dir)
	s, err := sqlite.Open(filepath.Join(dir, "gateway.db"))
	must(t, err)
	defer s.Close()
	core, err := server.StartCore(t.Context(), settings, s, "", zerolog.Nop())
	must(t, err)
	defer core.Close()

	// An agent that the config no longer has made 10,000 calls three hours ago, and one that was held until just now.
	now := time.Now()
	put := func(tx *txn.Tx, n int, made, sent time.Time) call.ID {
		id := call.ID(fmt.Sprintf("%s-%05d", call.IDsFrom(made), n))
		records.Calls.Overwrite(tx, string(id), &call.Call{
			ID: id, State: call.Succeeded, Caller: request.Caller{Agent: "gone"}, Effect: config.Write, CreatedAt: made, EndedAt: sent, Send: &call.Send{At: sent},
		})
		return id
	}
	var held call.ID
	must(t, core.DB.Records.Update(t.Context(), func(tx *txn.Tx) error {
		for n := range 10_000 {
			put(tx, n, now.Add(-3*time.Hour), now.Add(-3*time.Hour))
		}
		held = put(tx, 0, now.Add(-time.Hour), now)
		return nil
	}))
	queries, operator := console.New(core.DB, core.Life), approvals.Operator()

	// A page that had examined the old calls would have run out of room for them, and have a Next.
	recent, err := queries.Calls(t.Context(), operator, console.CallFilter{Period: figures.Period{Since: now.Add(-20 * time.Minute)}}, console.Paging{Limit: 10})
	if err != nil || len(recent.Items) != 1 || recent.Items[0].ID != held || recent.Next != "" {
		t.Errorf("the last 20 minutes: got %+v and %v", recent, err)
	}
	older, err := queries.Calls(t.Context(), operator, console.CallFilter{Period: figures.Period{Until: now.Add(-4 * time.Hour)}}, console.Paging{Limit: 10})
	if err != nil || len(older.Items) != 0 || older.Next != "" {
		t.Errorf("before the first call: got %+v and %v", older, err)
	}
	if ids, err := queries.WritesToUndo(t.Context(), operator, console.CallFilter{Agent: "gone", Period: figures.Period{Until: now.Add(-time.Minute)}}); err != nil || len(ids) != 10_000 {
		t.Errorf("at the limit: got %d calls and %v", len(ids), err)
	}
	if ids, err := queries.WritesToUndo(t.Context(), operator, console.CallFilter{Agent: "gone"}); ids != nil || err == nil || !strings.Contains(err.Error(), "More than 10,000") {
		t.Errorf("past the limit: got %d calls and %v", len(ids), err)
	}
}
