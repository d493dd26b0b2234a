package web

import (
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

func (c *Console) pageRoutes(router chi.Router) {
	router.Get("/static/{file}", http.FileServerFS(static).ServeHTTP)
	router.Get(eventsPath, c.serve(c.events))
	router.Get("/", c.servePage(c.inboxPage))
	router.Post("/", c.servePage(c.decideMany))
	router.Get("/next", c.serve(c.nextCall))
	router.Get("/calls", c.servePage(c.historyPage))
	router.Get("/calls/{id}", c.servePage(c.callPage))
	for route, decide := range callDeciders(c.Decisions) {
		router.Post(route, decisionForm(c, decide, c.callPage))
	}
	router.Get(agentsPath, c.servePage(c.agentsPage))
	router.Get(pausesPath, c.servePage(c.pausesPage))
	router.Post(pausesPath, c.serveForm(c.pauseFromForm, c.agentsPage))
	router.Post(pausesPath+"/{id}/resume", c.serveForm(c.resumeFromForm, c.pausesPage))
	router.Get(undoPath, c.servePage(c.previewPage))
	router.Post(undoPath, c.serveForm(c.rewindFromForm, c.previewPage))
	router.Get("/sagas", c.servePage(c.sagasPage))
	router.Get("/sagas/{id}", c.servePage(c.sagaPage))
	for route, decide := range sagaDeciders(c.Decisions) {
		router.Post(route, decisionForm(c, decide, c.sagaPage))
	}
	router.Get("/ledger", c.servePage(c.ledgerPage))
	router.Post("/ledger", c.servePage(c.ledgerPage))
	router.Get("/policy", c.servePage(c.policyPage))
	router.Post("/policy", c.servePage(c.policyPage))
	router.Get("/overview", c.servePage(c.overviewPage))
}

func (c *Console) servePage(build func(request) (page, error)) http.HandlerFunc {
	return c.serve(func(w http.ResponseWriter, r request) error {
		if err := r.readForm(); err != nil {
			return err
		}
		p, err := build(r)
		if err == nil {
			c.show(w, r, p)
		}
		return err
	})
}

// decisionForm acts and redirects, or shows the page again with the reason and what was typed.
func decisionForm[T any](c *Console, decide decider[T], build func(request) (page, error)) http.HandlerFunc {
	return c.serve(func(w http.ResponseWriter, r request) error {
		if err := r.readForm(); err != nil {
			return err
		}
		_, refused := decide(r)
		p, err := build(r)
		switch {
		case err != nil:
			return err
		case refused == nil:
			goTo(w, p.Self)
		default:
			p.refuse(wire.NewProblem(refusal.From(refused, c.Log), nil))
			c.show(w, r, p)
		}
		return nil
	})
}

// serveForm is decisionForm for an act that leads to another page, whose path it returns.
func (c *Console) serveForm(act func(request) (next string, _ error), build func(request) (page, error)) http.HandlerFunc {
	return c.serve(func(w http.ResponseWriter, r request) error {
		if err := r.readForm(); err != nil {
			return err
		}
		next, refused := act(r)
		if refused == nil {
			goTo(w, next)
			return nil
		}
		p, err := build(r)
		if err != nil {
			return refused // what became of the act matters more than why there is no page
		}
		p.refuse(wire.NewProblem(refusal.From(refused, c.Log), nil))
		c.show(w, r, p)
		return nil
	})
}

func (r *request) readForm() error {
	body, err := readBody(r.Request)
	if err != nil {
		return err
	}
	if r.form, err = url.ParseQuery(string(body)); err != nil {
		return refusal.New(refusal.InvalidRequest, "The form cannot be read.")
	}
	return nil
}

// linkWith is the request's own page, with one parameter changed.
func (r request) linkWith(name, value string) string {
	query := r.URL.Query()
	query.Set(name, value)
	return r.URL.EscapedPath() + "?" + query.Encode()
}

// olderLink leads to the page after this one; it is empty on the last.
func (r request) olderLink(cursor string) string {
	if cursor == "" {
		return ""
	}
	return r.linkWith("cursor", cursor)
}

func (c *Console) failPage(w http.ResponseWriter, r request, problem wire.Problem) {
	if problem.Status == http.StatusUnauthorized {
		next := r.URL.RequestURI()
		if from, err := url.Parse(r.Referer()); err == nil && r.Method != http.MethodGet {
			next = from.RequestURI()
		}
		goTo(w, signInPath+"?"+url.Values{"next": {next}}.Encode())
		return
	}
	w.Header().Set(wire.ErrorHeader, string(problem.Error.Code))
	p := page{Template: "problem", Title: problem.Title, status: problem.Status, Data: [2]string{problem.Title, forPeople(problem)}}
	if r.reviewer.Name == "" {
		c.render(w, p.status, p)
		return
	}
	c.show(w, r, p)
}
