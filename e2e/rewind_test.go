package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

func TestARewindDoesNotOverwriteAPersonsEdit(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		k := newTracker(t)
		g := gatetest.StartOn(t, backend, k.Upstream, tracking)
		first, second := g.Send(editIssue, `{"title":"second"}`).Want(200).CallID(), g.Send(editIssue, `{"title":"third"}`).Want(200).CallID()
		k.edit("title", "a person's")
		id := g.Admin("alice", "POST /rewinds", naming("", first, second)).Want(200).Get("id")
		stuck := g.AwaitState("alice", "/sagas/"+id, "needs_attention")
		equal(t, "the newest change", stuck.Get("changes.0.[before,after,now]"), `["second","third","a person's"]`)
		k.want(t, "title", "a person's")
		k.WantHits(t, "PATCH", 2)

		g.Admin("alice", "POST /sagas/"+id+"/retry", `{"overwrite":true}`).Want(200)
		g.AwaitState("alice", "/sagas/"+id, "compensated")
		k.want(t, "title", "first")
	})
}

func TestARewindDoesNotOverwriteALaterCallThatItLeavesOut(t *testing.T) {
	t.Parallel()
	k := newTracker(t)
	g := gatetest.Start(t, k.Upstream, tracking)
	first := g.Send(editIssue, `{"title":"second"}`).Want(200).CallID()
	g.Send(editIssue, `{"title":"third"}`).Want(200)
	g.AwaitState("alice", "/sagas/"+g.Admin("alice", "POST /rewinds", naming("", first)).Want(200).Get("id"), "needs_attention")
	k.want(t, "title", "third")
}

func TestARewindWaitsForTheReadAfterAWrite(t *testing.T) {
	t.Parallel()
	k, reading, goOn := newTracker(t), make(chan struct{}), make(chan struct{})
	k.setHook(func(_ http.ResponseWriter, r *http.Request, serve func()) {
		serve()
		if r.Method == http.MethodGet && len(k.Hits("PATCH")) == 1 {
			k.setHook(nil)
			close(reading)
			<-goOn // its answer is not sent until then
		}
	})
	g := gatetest.Start(t, k.Upstream, tracking)
	written := g.Go(editIssue, `{"title":"second"}`)
	<-reading
	k.edit("title", "a person's")
	id := g.Admin("alice", "POST /rewinds", naming("", g.AwaitCall("alice", "succeeded"))).Want(200).Get("id")
	close(goOn)
	written().Want(200)
	equal(t, "the undo", g.AwaitState("alice", "/sagas/"+id, "needs_attention").Get("steps.0.undo"), "changed")
	k.want(t, "title", "a person's")
}

func TestAPreviewShowsNoRedactedValueUnderAnyName(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		gatetest.JSON(w, 200, `{"id":"p1","card":"old-secret","pin":"987","data":{"card":"wrapped-secret"},"receipt":"receipt-secret"}`)
	})
	key := filepath.Join(t.TempDir(), "key")
	equal(t, "writing the key", os.WriteFile(key, []byte("file-secret"), 0o600), nil)
	g := gatetest.Start(t, up, strings.ReplaceAll(`
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
tools:
  pay:
    match: POST /pay
    before: GET /account
    redact: [body.card, body.pin, response.receipt]
    undo:
      request: "POST /bot${file:KEY}/cards/{{body.card}}/refunds?key=config-secret-0123&c={{before.card}}&force=true"
      headers: {X-Key: header-secret}
      body: {payment: "{{response.id}}", a: "{{body.card}}", b: "{{before.data.card}}", c: "{{body.pin}}", d: ["${file:KEY}"], e: "for {{response.receipt}}", all: "{{before}}"}
`, "KEY", key))
	preview := func(id string) string {
		return g.Admin("alice", "POST /rewinds", naming(`,"dry_run":true`, id)).Want(200).Get("items.0.requests")
	}
	id := g.Send(pay, `{"card":"sent secret","pin":"long secret"}`, "Gateway-Intent", "charge sent secret").Want(200).CallID()
	if shown := preview(id); strings.Contains(shown, "secret") || strings.Contains(shown, "987") || !strings.Contains(shown, "p1") || !strings.Contains(shown, "true") {
		t.Errorf("the preview is %s", shown)
	}
	equal(t, "the intent", g.Admin("alice", "GET /calls/"+id, "").Get("intent"), "charge [redacted]")
	if rewind := g.Admin("alice", "POST /rewinds", naming("", id)).Want(200).Body; strings.Contains(rewind, "secret") {
		t.Errorf("the rewind is %s", rewind)
	}
	step := g.Send(pay, `{"card":"other secret","pin":"long secret"}`, saga, "s").Want(200).CallID()
	g.Send("POST /_gateway/sagas/s/complete", "").Want(200)
	equal(t, "changing the key", os.WriteFile(key, []byte("another-key"), 0o600), nil)
	g.Restart()
	if shown := preview(step); strings.Contains(shown, "secret") || !strings.Contains(shown, "p1") {
		t.Errorf("the preview of an undo that was stored under the old key is %s", shown)
	}
	// Where so short a value was masked, in "p1" for one, would say what it is.
	if shown := preview(g.Send(pay, `{"card":"sent secret","pin":"p"}`).Want(200).CallID()); !strings.Contains(shown, `"withheld":true`) || strings.Contains(shown, "secret") {
		t.Errorf("the preview with a short secret is %s", shown)
	}
}
