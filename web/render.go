package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

var (
	//go:embed templates
	files embed.FS
	//go:embed static
	static embed.FS
)

// templates holds each templates/NAME.html under NAME. A page defines "main",
// and may use what templates/parts defines. What it defines as "still" comes before that, and is never redrawn.
var templates = parseTemplates()

func parseTemplates() map[string]*template.Template {
	parts := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/parts/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(parts.Clone()).ParseFS(files, name))
	}
	return pages
}

// page is one answer to a browser.
type page struct {
	// Template names a file in templates, without ".html".
	Template string
	Title    string
	// Data is what the template's "main" receives.
	Data any
	// Section is the path of the navigation's entry that it belongs to.
	Section string
	// Notices say what came of a form.
	Notices  []notice
	Warnings []warning

	// A page that keeps itself current is fetched again from Self when the
	// events that Watch selects bring another Version.
	Self, Watch, Version string
	// Pace is the least time between two such fetches, for a page that is costly to draw.
	Pace time.Duration

	// Reviewer is nil where nobody is signed in, and the page has no navigation.
	Reviewer *approvals.Reviewer
	Waiting  *console.Tally
	Pauses   pauseBar
	status   int
}

type notice struct {
	Text string
	Bad  bool
}

// forPeople replaces the texts that are worded for agents.
func forPeople(problem wire.Problem) string {
	if problem.Error.Code == refusal.StoreUnavailable {
		return "The gateway cannot use its store just now. Look again before you repeat anything."
	}
	if problem.Error.Code == refusal.Internal {
		return "The gateway met an internal error. Trying again will not help; the cause is in its log."
	}
	return problem.Detail
}

func (p *page) refuse(problem wire.Problem) {
	p.status, p.Notices = problem.Status, append(p.Notices, notice{Text: forPeople(problem), Bad: true})
}

// show draws a page for a reviewer who has signed in.
func (c *Console) show(w http.ResponseWriter, r request, p page) {
	if p.Reviewer = &r.reviewer; p.Waiting == nil {
		tally, _ := c.inbox.Tally(r.Context(), r.reviewer) // the page is of use without its count
		p.Waiting = &tally
	}
	p.Warnings, p.Pauses = c.warnings(r), c.pauseBar(r, p)
	c.render(w, cmp.Or(p.status, http.StatusOK), p)
}

// render draws a page inside the layout.
func (c *Console) render(w http.ResponseWriter, status int, p page) {
	var out bytes.Buffer
	if err := templates[p.Template].ExecuteTemplate(&out, "layout", p); err != nil {
		c.Log.Error().Err(err).Str("template", p.Template).Msg("a page could not be drawn")
		http.Error(w, "This page could not be drawn.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w)
}
