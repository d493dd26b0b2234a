package web

import (
	"cmp"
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
	router.Post("/", c.serveForm(c.decideMany, c.inboxPage))
	router.Get("/rows", c.servePage(c.rowsPage))
	router.Get("/next", c.serve(c.next))
	router.Get(historyPath, c.servePage(c.historyPage))
	router.Get("/calls/{id}", c.servePage(c.callPage))
	router.Post("/calls/{id}", c.servePage(c.callPage)) // with scripts off, this previews a grant
	router.Get("/calls/{id}/grant", c.servePage(c.coverPage))
	router.Post("/calls/{id}/grant", c.serveForm(c.giveGrantFromForm, c.callPage))
	router.Post("/calls/{id}/amend", c.serveForm(c.amendFromForm, c.callPage))
	for _, d := range callDecisions(c.Decisions) {
		router.Post(d.route, c.serveForm(c.callForm(d), c.callPage))
	}
	router.Get(grantsPath, c.servePage(c.grantsPage))
	router.Get(grantsPath+"/{id}", c.servePage(c.grantsPage))
	router.Post(grantsPath+"/{id}/revoke", c.serveForm(c.revokeFromForm, c.grantsPage))
	router.Get(agentsPath, c.servePage(c.agentsPage))
	router.Get(pausesPath, c.servePage(c.pausesPage))
	router.Post(pausesPath, c.serveForm(c.pauseFromForm, c.agentsPage))
	router.Post(pausesPath+"/{id}/resume", c.serveForm(c.resumeFromForm, c.pausesPage))
	router.Get(undoPath, c.servePage(c.previewPage))
	router.Post(undoPath, c.serveForm(c.rewindFromForm, c.previewPage))
	router.Get("/sagas", c.servePage(c.sagasPage))
	router.Get("/sagas/{id}", c.servePage(c.sagaPage))
	for _, d := range sagaDecisions(c.Decisions) {
		router.Post(d.route, c.serveForm(c.sagaForm(d), c.sagaPage))
	}
	router.Get(ledgerPath, c.servePage(c.ledgerPage))
	router.Post(ledgerPath, c.serveForm(c.verifyFromForm, c.ledgerPage))
	router.Get(policyPath, c.servePage(c.policyPage))
	router.Post(policyPath, c.servePage(c.policyPage))
	router.Get(overviewPath, c.servePage(c.overviewPage))
}

func (c *Console) servePage(build func(request) (page, error)) http.HandlerFunc {
	return c.serve(func(w http.ResponseWriter, r request) error {
		if err := r.readForm(); err != nil {
			return err
		}
		left := c.takeHandover(w, r.Request)
		if len(left.Typed) > 0 {
			r.form = left.Typed
		}
		p, err := build(r)
		if err == nil {
			p.Notices = append(left.Notices, p.Notices...)
			c.show(w, r, p)
		}
		return err
	})
}

// outcome is what came of a form: the page that it leads to, and what that page is to say.
type outcome struct {
	next    string
	notices []notice
}

// formAction does what a form asks.
type formAction func(request) (outcome, error)

func done(next, title, text string) outcome {
	return outcome{next, []notice{{Tone: good, Title: title, Text: text, Lasting: true}}}
}

// serveForm acts, and redirects to a page that says what happened. So does an act that came too late, to the
// page that build makes. After any other refusal it shows that page at once, with the reason and what was typed.
func (c *Console) serveForm(act formAction, build func(request) (page, error)) http.HandlerFunc {
	return c.serve(func(w http.ResponseWriter, r request) error {
		if err := r.readForm(); err != nil {
			return err
		}
		result, err := act(r)
		if err == nil {
			c.handOver(w, r.Request, result.next, nil, result.notices...)
			goTo(w, result.next)
			return nil
		}
		refused := refusal.From(err, c.Log)
		p, err := build(r)
		if err != nil {
			return refused // what became of the act matters more than why there is no page
		}
		if refused.Code == refusal.Conflict && !p.hasEdits {
			c.handOver(w, r.Request, p.address(r), r.form, notice{Tone: bad, Text: refused.Detail})
			goTo(w, p.address(r))
			return nil
		}
		p.refuse(refused)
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

// problemView is what templates/problem.html shows.
type problemView struct{ Title, Text string }

func (c *Console) failPage(w http.ResponseWriter, r request, refused *refusal.Error) {
	problem := wire.NewProblem(refused, nil)
	if problem.Status == http.StatusUnauthorized {
		c.sendToSignIn(w, r)
		return
	}
	w.Header().Set(wire.ErrorHeader, string(problem.Error.Code))
	p := page{Template: "problem", Title: problem.Title, status: problem.Status, Data: problemView{problem.Title, forPeople(refused)}, Self: "/"}
	if r.reviewer.Name == "" {
		c.render(w, p.status, p)
		return
	}
	c.show(w, r, p)
}

// cameFrom is the page that was asked for or, for a form, the one that it was on.
func cameFrom(r *http.Request) string {
	if r.Method == http.MethodGet {
		return r.URL.RequestURI()
	}
	from, _ := url.Parse(r.Referer())
	return localPath(cmp.Or(from, &url.URL{}).RequestURI())
}

// sendToSignIn has the reviewer come back afterwards, to what they had typed.
func (c *Console) sendToSignIn(w http.ResponseWriter, r request) {
	next, ended := cameFrom(r.Request), ""
	if r.Method != http.MethodGet {
		_ = r.readForm() // what cannot be read is not kept
		c.handOver(w, r.Request, next, r.form, notice{Tone: warn, Title: "Nothing was done.", Text: "Your session had ended. Look again, and repeat what you meant to do."})
		ended = "1"
	}
	goTo(w, linkTo(signInPath, nil, "next", next, "ended", ended))
}
