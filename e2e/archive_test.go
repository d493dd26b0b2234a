package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
)

func archiving(dir string) string {
	return fmt.Sprintf(`
upstreams: {shop: {url: "${UPSTREAM}"}}
agents: {bot: {token: bot-token, tenant: acme}}
reviewers: {alice: {token: alice-token}}
tools: {pay: {match: POST /pay, idempotency: {dedupe: 1s}, undo: POST /refund}}
retention: {keys: 1s, bodies: 1s, calls: 1s}
ledger: {archive: {dir: %q, after: 400ms}}
`, dir)
}

// storeCounts is how many records, members of indexes and entries a store has.
func storeCounts(t *testing.T, s store.Store) (records, members, entries int) {
	t.Helper()
	keys, indexes := map[store.Key]bool{}, map[store.Index]int{}
	for key, err := range s.Keys(t.Context()) {
		equal(t, "listing keys", err, nil)
		keys[key] = true
	}
	for index, err := range s.Indexes(t.Context()) {
		equal(t, "listing indexes", err, nil)
		indexes[index], err = s.Count(t.Context(), store.Range{Index: index})
		equal(t, "counting an index", err, nil)
	}
	for _, n := range indexes {
		members += n
	}
	start, err := s.LogStart(t.Context())
	equal(t, "finding the log's start", err, nil)
	size, err := s.LogSize(t.Context())
	equal(t, "finding the log's size", err, nil)
	return len(keys), members, int(size - start)
}

func TestWithArchivingNothingOfACallStaysInTheStore(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), archiving(filepath.Join(t.TempDir(), "archive")))
		recordsAtStart, membersAtStart, _ := storeCounts(t, g.Store)
		const calls = 100
		for i := range calls {
			saga, token := fmt.Sprint("order-", i), "bot-token"
			g.Send("GET /shop/balance", "", "Gateway-Token", token)
			g.Send("POST /shop/pay", fmt.Sprintf(`{"n":%d}`, i), "Gateway-Token", token, "Idempotency-Key", fmt.Sprint(i), "Saga-Id", saga).Want(201)
			g.Send("POST /_gateway/sagas/"+saga+"/complete", "", "Gateway-Token", token).Want(200)
		}
		// What may be new: the checkpoint, three tiles and a summary, the record of the archive, retention's progress,
		// a list of replicas, and the last few entries that say that others were archived.
		var records, members, entries int
		defer func() {
			t.Logf("the store went from %d records and %d members to %d and %d, with %d entries", recordsAtStart, membersAtStart, records, members, entries)
		}()
		gatetest.Eventually(t, "the store to be as small as it was", func() bool {
			records, members, entries = storeCounts(t, g.Store)
			return records <= recordsAtStart+8 && members <= membersAtStart && entries <= 10
		})
		export := g.Admin("alice", "GET /ledger", "").Want(200).Body
		equal(t, "the writes in an export", strings.Count(export, `"event":"call.succeeded"`), calls)
	})
}

func TestAnArchiveThatIsGoneIsWarnedOfAndStopsNothing(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "archive")
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), archiving(dir))
	pay := func(n int) string {
		return g.Send("POST /shop/pay", fmt.Sprintf(`{"n":%d}`, n), "Gateway-Token", "bot-token").Want(201).CallID()
	}
	says := func(path string, status int, words string) bool {
		visit := gatetest.NewRequest(t, "GET "+g.AdminURL()+path, "", "Authorization", "Bearer alice-token")
		answer := gatetest.Do(t, visit)
		equal(t, "the status of "+path, answer.Status, status)
		return strings.Contains(answer.Body, words)
	}
	old := pay(1)
	gatetest.Eventually(t, "the call's entries to be archived", func() bool { return says("/ledger?call="+old, 200, "No entries in the store match") })
	equal(t, "the page says why", says("/ledger?call="+old, 200, "are archived, and are not listed here"), true)
	equal(t, "a pack has them", says("/api/v1/ledger?call="+old, 200, `"event":"call.succeeded"`), true)

	equal(t, "moving the archive", os.Rename(dir, dir+"-away"), nil)
	pay(2)
	awaitMetric(t, g, "toolgate_ledger_archive_failed 1")
	equal(t, "the console warns", says("/", 200, "The ledger is not being archived."), true)
	equal(t, "a pack is refused", says("/api/v1/ledger?call="+old, 409, "missing or damaged"), true)
	equal(t, "verification says what it left out", says("/api/v1/ledger/verify", 200, "are archived, and were not checked"), true)
	pay(3)

	equal(t, "moving the archive back", os.Rename(dir+"-away", dir), nil)
	awaitMetric(t, g, "toolgate_ledger_archive_failed 0")

	g.Edit(fmt.Sprintf("ledger: {archive: {dir: %q, after: 400ms}}", dir), "")
	g.Restart()
	equal(t, "with no folder, a pack is refused", says("/api/v1/ledger?call="+old, 409, "--archive DIR"), true)
}
