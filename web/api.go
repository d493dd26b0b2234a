package web

import (
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
	"toolgate/ledger"
)

const apiRoot = "/api/v1"

var errNoRoute = refusal.New(refusal.NotFound, "There is no such route.")

// apiRoutes names the query parameters that each route reads. Any other is refused.
func (c *Console) apiRoutes(router chi.Router) {
	get := func(route string, handle handler, query ...string) {
		router.Get(route, c.serve(takingQuery(query, takingNoBody(handle))))
	}
	post := func(route string, handle handler) { router.Post(route, c.serve(takingQuery(nil, handle))) }

	get("/calls", asJSON(c.getCalls, listOf(c.describeListed)), slices.Concat(console.CallFilterNames, []string{"search_bodies", "cursor", "limit"})...)
	get("/calls/{id}", asJSON(func(r request) (*console.Inspection, error) {
		return c.Queries.Inspect(r.Context(), r.reviewer, r.callID(), display.ForTerminal)
	}, c.callDetail))
	get("/calls/{id}/download/{part}", c.downloadCall)
	for _, d := range callDecisions(c.Decisions) {
		post(d.route, asJSON(d.decide, c.describeCall))
	}
	post("/calls/resolve", asJSON(c.postResolveAll, describeReports))
	post("/calls/reconcile", asJSON(c.postReconcileAll, describeReports))
	post("/calls/{id}/amend", asJSON(c.postAmend, c.describeCall))
	router.Get("/calls/{id}/grant", c.serve(takingNoBody(asJSON(c.previewGrant, describeGrantPreview)))) // it checks its own query
	get("/grants", asJSON(c.getGrants, itself))
	router.Delete("/grants/{id}", c.serve(takingQuery(nil, takingNoBody(asJSON(c.revokeGrant, describeGrant)))))
	get("/pauses", asJSON(c.getPauses, itself))
	post("/pauses", asJSON(c.postPause, wire.NewPause))
	router.Delete("/pauses/{id}", c.serve(takingQuery(nil, takingNoBody(asJSON(c.deletePause, wire.NewPause)))))
	get("/logins", asJSON(c.getLogins, wire.NewLogins))
	post("/logins/{id}/begin", asJSON(c.beginLogin, itself))
	post("/logins/{id}/finish", asJSON(c.finishLogin, wire.NewLogin))
	router.Delete("/logins/{id}", c.serve(takingQuery(nil, takingNoBody(asJSON(c.deleteLogin, itself)))))
	post("/rewinds", c.postRewind)
	get("/rewinds/candidates", asJSON(c.getRewindCandidates, itself), console.CallFilterNames...)
	get("/sagas", asJSON(c.listWholeSagas, listOf(wire.NewAdminSaga)), "state", "cursor", "limit")
	get("/sagas/{id}", asJSON(c.getSaga, itself))
	for _, d := range sagaDecisions(c.Decisions) {
		post(d.route, asJSON(d.decide, wire.NewAdminSaga))
	}
	// An export has no pages. It takes the cursor of the page that links to it, and covers them all.
	get("/ledger", c.exportLedger, append([]string{"cursor"}, console.LedgerFilterNames...)...)
	get("/ledger/verify", asJSON(func(r request) (ledger.Report, error) { return c.Health.Verify(r.Context(), r.reviewer) }, itself))
	get("/ledger/checkpoint", c.checkpoint)
	get("/manifest", asJSON(c.manifest, itself))
}

func takingQuery(names []string, handle handler) handler {
	return func(w http.ResponseWriter, r request) error {
		if _, err := wire.ReadQuery(r.URL.RawQuery, names...); err != nil {
			return err
		}
		return handle(w, r)
	}
}

func takingNoBody(handle handler) handler {
	return func(w http.ResponseWriter, r request) error {
		if err := readJSON(r.Request, &wire.NoFields{}); err != nil {
			return err
		}
		return handle(w, r)
	}
}

func itself[T any](value T) T { return value }

func listOf[T, V any](view func(*T) V) func(console.Page[T]) wire.List[V] {
	return func(page console.Page[T]) wire.List[V] {
		out := wire.List[V]{Next: page.Next}
		for _, item := range page.Items {
			out.Items = append(out.Items, view(item))
		}
		return out
	}
}

func (c *Console) describeCall(rec *call.Call) wire.AdminCall {
	described := wire.NewAdminCall(rec, c.config())
	if p := c.Queries.PauseOn(rec); p != nil {
		described.PausedBy = p.ID
	}
	return described
}

func (c *Console) describeListed(listed *console.ListedCall) wire.AdminCall {
	described := c.describeCall(listed.Call)
	described.Undo = listed.Undo
	return described
}

func (c *Console) callDetail(found *console.Inspection) wire.CallDetail {
	message := func(m *console.Message) *wire.Message {
		if m == nil {
			return nil
		}
		described := wire.NewMessage(m.Line, m.Layout)
		described.NotKept = m.NotKept
		if described.JSON, described.NoJSON = m.JSON(); m.BodyCut || described.NoJSON != "" {
			described.WholeBody = downloadLink(found.Call.ID, m.Part)
		}
		if m.HeadCut && m == found.Request {
			described.WholeHead = downloadLink(found.Call.ID, console.Head)
		}
		return described
	}
	described := c.describeCall(found.Call)
	described.Undo, described.UndoDetail = found.Saga.UndoOf(found.Call.ID), wire.DescribeUndo(found.Saga, found.Call.ID)
	return wire.CallDetail{
		AdminCall: described, Findings: wire.NewReasonDetails(found.Call.Reasons), Marks: wire.NewMarks(found.Call.MarksSeen),
		Request: message(found.Request), Before: message(found.Before), Result: message(found.Answer), Withheld: found.Withheld,
	}
}

// handler answers a reviewer, or returns the error to answer with.
type handler func(http.ResponseWriter, request) error

// serve signs the caller in, and answers an error.
func (c *Console) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := c.newRequest(r)
		if err == nil {
			err = handle(w, req)
		}
		if err != nil {
			c.fail(w, req, err)
		}
	}
}

func asJSON[T, V any](act func(request) (T, error), view func(T) V) handler {
	return func(w http.ResponseWriter, r request) error {
		result, err := act(r)
		if err == nil {
			wire.WriteJSON(w, http.StatusOK, view(result))
		}
		return err
	}
}

func (c *Console) getCalls(r request) (console.Page[console.ListedCall], error) {
	searchBodies := r.query.Get("search_bodies")
	if !slices.Contains([]string{"", "true", "false"}, searchBodies) {
		return console.Page[console.ListedCall]{}, refusal.New(refusal.InvalidRequest, "Give search_bodies as true or false.")
	}
	return c.listCalls(r, searchBodies == "true")
}

func (c *Console) checkpoint(w http.ResponseWriter, r request) error {
	note, err := c.Queries.Checkpoint(r.Context(), r.reviewer)
	if err == nil {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write(note)
	}
	return err
}

// manifest names every tenant's agents and reviewers, and cannot be cut down
// without breaking its hash.
func (c *Console) manifest(r request) (members map[string]jsontext.Value, err error) {
	if err := r.reviewer.MaySeeAll(); err != nil {
		return nil, err
	}
	m := c.Queries.Setup().Manifest
	if err := json.Unmarshal(m.JSON(), &members); err != nil {
		return nil, err
	}
	members["sha256"], err = json.Marshal(m.Sum())
	return members, err
}
