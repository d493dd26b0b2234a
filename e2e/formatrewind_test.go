package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// Format 1 kept neither an undo for a call outside a saga, nor the address to which a call was sent.
func TestACallInAKeptStoreIsRewoundOnlyWhereItRan(t *testing.T) {
	for _, format := range []string{"1", "2"} {
		for _, name := range []string{"gateway.db", "dump.rdb"} {
			t.Run(format+"/"+name, func(t *testing.T) {
				file := filepath.Join(t.TempDir(), name)
				copyFile(t, filepath.Join("../testdata/formats", format, name), file)
				backend, _ := keptStores[name](t, file)
				up, elsewhere := atKeptAddress(t), gatetest.NewUpstream(t, nil)
				g := gatetest.StartOn(t, backend, nil, keptPolicy)
				succeeded := g.Admin("alice", "GET /calls?state=succeeded", "").Want(200)
				step, plain := succeeded.Get("items.0.id"), succeeded.Get("items.1.id")
				rewind := func(ids ...string) gatetest.Answer {
					return g.Admin("alice", "POST /rewinds", fmt.Sprintf(`{"calls":["%s"]}`, strings.Join(ids, `","`)))
				}
				wantRefused := func(id, reason string) {
					t.Helper()
					if detail := rewind(id).WantRefusal(409, refusal.Conflict).Get("detail"); !strings.Contains(detail, reason) {
						t.Fatalf("the refusal is %q, want one with %q", detail, reason)
					}
				}

				wantRefused(step, "has not ended")
				g.Send("POST /_gateway/sagas/open/complete", "").Want(200)
				for was, changed := range map[string]string{up.URL: elsewhere.URL, "upstreams:": "environment: staging\nupstreams:"} {
					g.Edit(was, changed)
					wantRefused(plain, "is not the one that it ran with")
					wantRefused(step, "is not the one that it ran with")
					g.Edit(changed, was)
				}
				up.WantHits(t, "", 0)

				g.AwaitState("alice", "/sagas/"+rewind(plain, step).Want(200).Get("id"), "compensated")
				for _, id := range []string{plain, step} {
					equal(t, "the call's undo", g.Admin("alice", "GET /calls/"+id, "").Get("undo"), "done")
					wantRefused(id, "already undone")
				}
				equal(t, "the retry", g.Send(pay, small, key, "ran").Code(), refusal.SagaClosed)
				for _, undo := range up.WantHits(t, "", 2) {
					equal(t, "an undo", undo.Line+" "+undo.Body, `POST /refunds {"payment":"kept"}`)
				}
				elsewhere.WantHits(t, "", 0)
				equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
			})
		}
	}
}
