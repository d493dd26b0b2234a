package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const twoBanks = `
upstreams:
  bank: {url: "${UPSTREAM}/slow"}
  other: {url: "${UPSTREAM}/quick"}
reviewers: {alice: {token: alice-token}}
tools:
  book: {upstream: bank, match: POST /book, undo: {request: DELETE /book}}
  edit:
    upstream: bank
    match: PATCH /issue
    before: GET /issue
    undo: {request: PATCH /issue, body: {title: "{{before.title}}"}}
  book-other: {upstream: other, match: POST /book, undo: {request: DELETE /book}}
`

func TestAnUpstreamGetsAFewUndosAtATimeAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	const sagas, atOnce = 60, 16
	var hung atomic.Bool
	var waiting atomic.Int32
	mended := make(chan struct{})
	mend := sync.OnceFunc(func() { close(mended) })
	defer mend()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if hung.Load() && r.URL.Path != "/quick/book" {
			waiting.Add(1)
			<-mended
		}
		gatetest.JSON(w, http.StatusOK, `{"title":"first"}`)
	})
	g := gatetest.Start(t, up, twoBanks)
	// Half of the undos start with a check, which counts towards the same bound.
	for i := range sagas {
		g.Send([]string{book, editIssue}[i%2], fmt.Sprintf(`{"title":"%d"}`, i), saga, fmt.Sprint(i)).Want(200)
	}
	hung.Store(true)
	for i := range sagas {
		g.Send(fmt.Sprintf("POST /_gateway/sagas/%d/abort", i), "").Want(200)
	}
	gatetest.Eventually(t, "the upstream's workers to be busy", func() bool { return waiting.Load() >= atOnce })

	g.Send("POST /other/book", `{}`, saga, "s").Want(200)
	abort(g, "compensated")
	equal(t, "the requests at the hung upstream", waiting.Load(), atOnce)

	mend()
	for i := range sagas {
		g.AwaitState("alice", fmt.Sprint("/sagas/", i), "compensated")
	}
	up.WantHits(t, "DELETE /slow/book", sagas/2)
	up.WantHits(t, "PATCH /slow/issue", sagas)
}
