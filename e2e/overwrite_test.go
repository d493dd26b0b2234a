package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

const tracking = `
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
sagas: {undo_backoff: 1ms, undo_attempts: 3}
tools:
  edit:
    match: PATCH /issue
    before: GET /issue
    redact: [body.owner]
    undo: {request: PATCH /issue, body: {title: "{{before.title}}"}, repeatable: true}
  remove:
    match: DELETE /issue
    before: GET /issue
    undo: {request: PUT /issue, body: "{{before}}"}
`

const (
	editIssue    = "PATCH /bank/issue"
	restoreTitle = `{request: PATCH /issue, body: {title: "{{before.title}}"}, repeatable: true}`
)

// tracker keeps one issue. It puts titles in lower case, and counts its changes in a version.
type tracker struct {
	*gatetest.Upstream
	mu      sync.Mutex
	issue   map[string]string
	version int
	// hook, if set, serves each request in place of serve, which it is given.
	hook func(w http.ResponseWriter, r *http.Request, serve func())
}

func newTracker(t *testing.T) *tracker {
	k := &tracker{issue: map[string]string{"title": "first", "label": "bug", "owner": "ann@home"}}
	k.Upstream = gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		hook := k.hook
		k.mu.Unlock()
		if hook == nil {
			k.serve(w, r)
			return
		}
		hook(w, r, func() { k.serve(w, r) })
	})
	return k
}

func (k *tracker) serve(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var sent map[string]string
	_ = json.NewDecoder(r.Body).Decode(&sent)
	switch {
	case r.Method == http.MethodPut:
		k.issue = sent
	case k.issue == nil:
		gatetest.JSON(w, 404, fmt.Sprintf(`{"request":%d}`, len(k.Lines())))
		return
	case r.URL.Path == "/issue/label":
		k.issue["label"] = ""
	case r.Method == http.MethodDelete:
		k.issue = nil
		return
	default:
		maps.Copy(k.issue, sent)
	}
	if r.Method != http.MethodGet {
		k.version++
	}
	k.issue["title"], k.issue["version"] = strings.ToLower(k.issue["title"]), fmt.Sprint(k.version)
	_ = json.NewEncoder(w).Encode(k.issue)
}

func (k *tracker) setHook(hook func(w http.ResponseWriter, r *http.Request, serve func())) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hook = hook
}

// edit is a person's change, which does not pass the gateway.
func (k *tracker) edit(field, value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.issue == nil {
		k.issue = map[string]string{}
	}
	k.issue[field] = value
	k.version++
}

func (k *tracker) want(t *testing.T, field, value string) {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	equal(t, "the issue's "+field, k.issue[field], value)
}

func TestAnUndoLeavesAPersonsEditUntilItIsToldToOverwrite(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		k := newTracker(t)
		g := gatetest.StartOn(t, backend, k.Upstream, tracking)
		g.Send(editIssue, `{"title":"AGENT-MADE"}`, saga, "s", key, "k").Want(200)
		k.edit("title", "<b>person-made")
		state := aborted(g)
		equal(t, "the saga", state.Get("state")+state.Get("steps.#.undo"), `needs_attention["changed"]`)
		wantNotShown(t, state.Body, "person-made")
		change := g.Admin("alice", "GET /sagas/s", "").Get("changes.0.[field,before,after,now]")
		equal(t, "the change", change, `["before.title","first","agent-made","<b>person-made"]`)
		wantShown(t, sagaPage(t, g), "first", "agent-made", "&lt;b&gt;person-made", `name="overwrite"`)

		g.Restart()
		equal(t, "after a plain retry", retried(g, "").Get("steps.0.undo"), "changed")
		k.WantHits(t, "PATCH", 1)
		state = retried(g, `{"overwrite":true}`)
		equal(t, "the saga", state.Get("state")+state.Get("steps.0.[undo,overwrite]"), `compensated["done",true]`)
		k.want(t, "title", "first")
		wantShown(t, sagaPage(t, g), "person-made")
		equal(t, "whether the ledger names who overwrote", slices.ContainsFunc(g.Ledger(), func(e ledger.Entry) bool {
			return e.Event == "undo.overwrite" && e.Reviewer == "alice"
		}), true)
	})
}

func TestWhatCountsAsAChangeSinceTheWrite(t *testing.T) {
	t.Parallel()
	const (
		whole    = `{request: PUT /issue, body: "{{before}}"}`
		twoParts = `[` + restoreTitle + `, {request: PATCH /issue, body: {label: "{{before.label}}"}}]`
		cleared  = `[DELETE /issue/label, {request: PATCH /issue, body: {label: "{{before.label}}"}}]`
	)
	// Each event is "WHO FIELD=VALUE", or "WHO deletes".
	for name, c := range map[string]struct{ undo, events, want, title, label string }{
		"what the upstream normalised":   {restoreTitle, "agent title=LOUD", `["done"]`, "first", "bug"},
		"another field":                  {restoreTitle, "agent title=a, person label=x", `["done"]`, "first", "x"},
		"the restored value":             {restoreTitle, "agent title=a, person title=first", `["done"]`, "first", "bug"},
		"an edit that was taken back":    {restoreTitle, "agent title=a, person title=p, person title=a", `["done"]`, "first", "bug"},
		"a field the write left alone":   {restoreTitle, "agent label=a, person title=p", `["changed"]`, "p", "a"},
		"the saga's own later steps":     {restoreTitle, "agent title=A, agent title=B, agent title=C", `["done","done","done"]`, "first", "bug"},
		"an edit between two steps":      {restoreTitle, "agent title=a, person title=p, agent title=b", `["changed","done"]`, "p", "bug"},
		"an edit after two steps":        {restoreTitle, "agent title=a, agent title=b, person title=p", `["changed","changed"]`, "p", "bug"},
		"restored behind a stuck step":   {restoreTitle, "agent title=a, agent title=b, person title=first", `["changed","changed"]`, "first", "bug"},
		"a deletion":                     {restoreTitle, "agent title=a, person deletes", `["changed"]`, "", ""},
		"still deleted":                  {restoreTitle, "agent deletes", `["done"]`, "first", "bug"},
		"made anew":                      {restoreTitle, "agent deletes, person title=p", `["changed"]`, "p", ""},
		"overwrite on the undo":          {edited(restoreTitle, "repeatable", "overwrite"), "agent title=a, person title=p", `["done"]`, "first", "bug"},
		"a whole object":                 {whole, "agent title=a, person label=x", `["changed"]`, "a", "x"},
		"a version moved by an own undo": {whole, "agent title=a, agent label=b, agent title=c", `["done","done","done"]`, "first", "bug"},
		"a whole object, between steps":  {whole, "agent title=a, person label=x, agent title=b", `["changed","done"]`, "a", "x"},
		"two requests":                   {twoParts, "agent title=a", `["done"]`, "first", "bug"},
		"the second request's field":     {twoParts, "agent title=a, person label=x", `["changed"]`, "a", "x"},
		"cleared by the first request":   {cleared, "agent label=a", `["done"]`, "first", "bug"},
		"not even cleared":               {cleared, "agent label=a, person label=x", `["changed"]`, "first", "x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newTracker(t)
			g := gatetest.Start(t, k.Upstream, edited(tracking, restoreTitle, c.undo))
			for event := range strings.SplitSeq(c.events, ", ") {
				who, what, _ := strings.Cut(event, " ")
				switch field, value, edits := strings.Cut(what, "="); {
				case who == "agent" && edits:
					g.Send(editIssue, fmt.Sprintf(`{%q:%q}`, field, value), saga, "s").Want(200)
				case who == "agent":
					g.Send("DELETE /bank/issue", "", saga, "s").Want(200)
				case edits:
					k.edit(field, value)
				default:
					gatetest.Do(t, gatetest.NewRequest(t, "DELETE "+k.URL+"/issue", "")).Want(200)
				}
			}
			state := aborted(g)
			equal(t, "the undos", state.Get("steps.#.undo"), c.want)
			wantNotShown(t, state.Body, "unchecked")
			k.want(t, "title", c.title)
			k.want(t, "label", c.label)
		})
	}
}

func TestAnEditMadeDuringTheUndoingIsKept(t *testing.T) {
	t.Parallel()
	const restoreLabel = `{request: PATCH /issue, body: {label: "{{before.label}}"}}`
	for name, c := range map[string]struct {
		undo  string
		steps int
	}{
		"between two steps":          {restoreLabel, 2},
		"between two whole objects":  {`{request: PUT /issue, body: "{{before}}"}`, 2},
		"between two requests":       {`[` + restoreTitle + `, ` + restoreLabel + `]`, 1},
		"after a request to another": {`[POST /refunds, ` + restoreLabel + `]`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			k := newTracker(t)
			g := gatetest.Start(t, k.Upstream, edited(tracking, restoreTitle, c.undo))
			for i := range c.steps {
				g.Send(editIssue, fmt.Sprintf(`{"label":"l%d"}`, i), saga, "s").Want(200)
			}
			k.setHook(func(_ http.ResponseWriter, r *http.Request, serve func()) {
				if serve(); r.Method != http.MethodGet {
					k.setHook(nil)
					k.edit("label", "person")
				}
			})
			equal(t, "the oldest step", aborted(g).Get("steps.0.undo"), "changed")
			k.want(t, "label", "person")
		})
	}
}

func TestARepeatedUndoIsCheckedAgain(t *testing.T) {
	t.Parallel()
	for edit, want := range map[string]string{"first": `["done"]`, "person": `["changed",true]`} {
		t.Run(edit, func(t *testing.T) {
			k := newTracker(t)
			g := gatetest.Start(t, k.Upstream, tracking)
			g.Send(editIssue, `{"title":"a"}`, saga, "s").Want(200)
			k.setHook(func(_ http.ResponseWriter, r *http.Request, serve func()) {
				if serve(); r.Method == http.MethodPatch {
					k.setHook(nil)
					k.edit("title", edit)
					gatetest.Drop()
				}
			})
			equal(t, "the request", aborted(g).Get("steps.0.requests.0.[state,may_have_run]"), want)
			k.want(t, "title", edit)
			wantNotShown(t, sagaPage(t, g), "NOT UNDONE")
		})
	}
}

func failReads(status int) func(http.ResponseWriter, *http.Request, func()) {
	return func(w http.ResponseWriter, r *http.Request, serve func()) {
		if r.Method == http.MethodGet {
			w.WriteHeader(status)
			return
		}
		serve()
	}
}

func TestAnUndoWhoseTargetCannotBeReadGoesToAPerson(t *testing.T) {
	t.Parallel()
	for status, retry := range map[int]string{503: `{}`, 403: `{"overwrite":true}`} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			k := newTracker(t)
			g := gatetest.Start(t, k.Upstream, tracking)
			g.Send(editIssue, `{"title":"a"}`, saga, "s").Want(200)
			k.setHook(failReads(status))
			state := aborted(g)
			equal(t, "the saga", state.Get("state")+state.Get("steps.#.undo"), `needs_attention["failed"]`)
			wantShown(t, state.Get("steps.0.problem"), "could not be read")
			k.WantHits(t, "GET", 2+3)
			k.WantHits(t, "PATCH", 1)
			if retry == `{}` {
				k.setHook(nil)
			}
			equal(t, "the saga", retried(g, retry).Get("state"), "compensated")
			k.want(t, "title", "first")
		})
	}
}

// afterTheWrite gives the read that follows an agent's write to hook.
func (k *tracker) afterTheWrite(hook func(http.ResponseWriter, *http.Request, func())) {
	k.setHook(func(_ http.ResponseWriter, r *http.Request, serve func()) {
		if serve(); r.Method == http.MethodPatch {
			k.setHook(func(w http.ResponseWriter, r *http.Request, serve func()) {
				k.setHook(nil)
				hook(w, r, serve)
			})
		}
	})
}

func TestWithNoReadFromAfterTheWriteAnUndoIsSentUnchecked(t *testing.T) {
	t.Parallel()
	wantUnchecked := func(t *testing.T, g *gatetest.Gateway, k *tracker) {
		k.setHook(nil)
		state := aborted(g)
		equal(t, "the saga", state.Get("state")+state.Get("steps.0.[state,undo,unchecked]"), `compensated["succeeded","done",true]`)
		k.want(t, "title", "first")
		wantShown(t, sagaPage(t, g), "unchecked")
	}
	t.Run("the read fails", func(t *testing.T) {
		k := newTracker(t)
		g := gatetest.Start(t, k.Upstream, tracking)
		k.afterTheWrite(failReads(500))
		g.Send(editIssue, `{"title":"a"}`, saga, "s").Want(200)
		wantUnchecked(t, g, k)
	})
	t.Run("the gateway dies", func(t *testing.T) {
		k := newTracker(t)
		g := gatetest.Start(t, k.Upstream, edited(tracking, `"${UPSTREAM}"`, `"${UPSTREAM}", timeout: 3s`))
		k.afterTheWrite(func(_ http.ResponseWriter, r *http.Request, _ func()) { <-r.Context().Done() })
		answer := g.Go(editIssue, `{"title":"a"}`, saga, "s")
		awaitHits(t, k.Upstream, "GET", 2)
		g.Kill()
		answer()
		g.Restart()
		wantUnchecked(t, g, k)
	})
}

func TestAnAbortWaitsForTheReadAfterTheWrite(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		k, release := newTracker(t), make(chan struct{})
		g := gatetest.StartOn(t, backend, k.Upstream, tracking)
		k.afterTheWrite(func(_ http.ResponseWriter, r *http.Request, serve func()) {
			serve()
			k.edit("title", "person")
			select {
			case <-release:
			case <-r.Context().Done():
			}
		})
		answer := g.Go(editIssue, `{"title":"a"}`, saga, "s")
		awaitHits(t, k.Upstream, "GET", 2)
		equal(t, "the saga", g.Send("POST /_gateway/sagas/s/abort?wait=300ms", "").Get("state"), "compensating")
		close(release)
		answer().Want(200)
		equal(t, "the undo", aborted(g).Get("steps.0.undo"), "changed")
		k.want(t, "title", "person")
	})
}

func TestChangedValuesAreRedacted(t *testing.T) {
	t.Parallel()
	k := newTracker(t)
	g := gatetest.Start(t, k.Upstream, edited(tracking, restoreTitle, `{request: PUT /issue, body: "{{before}}"}`))
	g.Send(editIssue, `{"owner":"bob@home","label":"for bob@home"}`, saga, "s").Want(200)
	k.edit("owner", "cy@home")
	k.edit("label", "urgent")
	equal(t, "the undo", aborted(g).Get("steps.0.undo"), "changed")
	for _, shown := range []string{sagaPage(t, g), g.Admin("alice", "GET /sagas/s", "").Body} {
		wantShown(t, shown, "before.owner", "urgent")
		wantNotShown(t, shown, "@home")
	}
	wantNotShown(t, g.Log()+fmt.Sprint(g.Ledger()), "@home", "urgent")
}

func TestAStepThatWasUnknownIsCheckedToo(t *testing.T) {
	t.Parallel()
	resolve := func(g *gatetest.Gateway, id string) {
		g.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"succeeded"}`).Want(200)
	}
	repeat := func(g *gatetest.Gateway, _ string) { g.Send(editIssue, `{"title":"a"}`, saga, "s", key, "k").Want(200) }
	for name, c := range map[string]struct {
		lands       bool
		edit        string
		settle      func(*gatetest.Gateway, string)
		undo, title string
	}{
		"resolved":                  {true, "a", resolve, "done", "first"},
		"edited, and then resolved": {true, "person", resolve, "changed", "person"},
		"run only by its repeat":    {false, "first", repeat, "done", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newTracker(t)
			g := gatetest.Start(t, k.Upstream, edited(tracking, `"${UPSTREAM}"`, `"${UPSTREAM}", repeatable: true`))
			k.setHook(func(w http.ResponseWriter, r *http.Request, serve func()) {
				if r.Method == http.MethodPatch {
					k.setHook(nil)
					w.WriteHeader(http.StatusInternalServerError)
				}
				if r.Method == http.MethodGet || c.lands {
					serve()
				}
			})
			id := g.Send(editIssue, `{"title":"a"}`, saga, "s", key, "k").Want(500).CallID()
			k.edit("title", c.edit)
			c.settle(g, id)
			equal(t, "the undo", aborted(g).Get("steps.0.[undo,unchecked]"), `["`+c.undo+`"]`)
			k.want(t, "title", c.title)
		})
	}
}

func TestAWriteThatTimesOutIsReadAfterItsLateAnswer(t *testing.T) {
	t.Parallel()
	k := newTracker(t)
	slow, release := context.WithCancel(t.Context())
	defer release()
	g := gatetest.Start(t, k.Upstream, edited(tracking, `"${UPSTREAM}"`, `"${UPSTREAM}", timeout: 2s`))
	k.setHook(func(_ http.ResponseWriter, r *http.Request, serve func()) {
		if r.Method == http.MethodPatch {
			k.setHook(nil)
			<-slow.Done()
		}
		serve()
	})
	g.Send(editIssue, `{"title":"a"}`, saga, "s").WantRefusal(http.StatusBadGateway, refusal.OutcomeUnknown)
	g.AwaitState("alice", "/sagas/s", "needs_attention")
	release()
	equal(t, "the undo", g.AwaitState("alice", "/sagas/s", "compensated").Get("steps.0.[undo,unchecked]"), `["done"]`)
	k.want(t, "title", "first")
}

func TestLeaveToOverwriteCoversOnlyChangesThatWereShown(t *testing.T) {
	t.Parallel()
	k := newTracker(t)
	g := gatetest.Start(t, k.Upstream, tracking)
	g.Send(editIssue, `{"title":"a"}`, saga, "s").Want(200)
	k.setHook(func(w http.ResponseWriter, r *http.Request, serve func()) {
		if r.Method == http.MethodGet {
			serve()
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	equal(t, "refused", aborted(g).Get("steps.0.undo"), "failed")
	k.setHook(nil)
	k.edit("title", "person")
	equal(t, "with leave given too early", retried(g, `{"overwrite":true}`).Get("steps.0.undo"), "changed")
	k.want(t, "title", "person")
}
