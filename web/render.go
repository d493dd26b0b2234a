package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/approvals"
	"toolgate/internal/console"
)

var (
	//go:embed templates
	files embed.FS
	//go:embed static
	static embed.FS
)

// templates holds each templates/NAME.html under NAME. A page defines "main",
// and may use what templates/parts defines. What it defines as "still" comes before that, and is never redrawn.
// They are parsed for the first page, since a hook starts this program for each of an agent's tools.
var templates = sync.OnceValue(parseTemplates)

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
	// Notices say what came of a form, and Warnings what is wrong with the gateway.
	Notices  []notice
	Warnings warnings

	// Self is where the page can be fetched again, unless that is where it was asked for. One
	// with a Version is fetched again when the events that Watch selects bring another.
	Self, Watch, Version string
	// Posted says that it answers a form, which a reload must not send again.
	Posted bool
	// Pace is the least time between two such fetches, for a page that is costly to draw.
	Pace time.Duration

	// Reviewer is nil where nobody is signed in, and the page has no navigation.
	Reviewer *approvals.Reviewer
	Waiting  *console.Tally
	Pauses   pauseBar
	// Sections are the entries of the navigation.
	Sections []section
	status   int
	// hasEdits says that it has more of a refused form than a handover could carry.
	hasEdits bool
}

func (p page) address(r request) string { return cmp.Or(p.Self, r.URL.RequestURI()) }

// show draws a page for a reviewer who has signed in.
func (c *Console) show(w http.ResponseWriter, r request, p page) {
	if p.Reviewer = &r.reviewer; p.Waiting == nil {
		tally, _ := c.inbox.Tally(r.Context(), r.reviewer) // the page is of use without its count
		p.Waiting = &tally
	}
	p.Warnings, p.Pauses = c.warnings(r), c.pauseBar(r, p)
	p.Sections = slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return s.Path == grantsPath && !c.hasGrants(r) })
	p.Self, p.Posted = p.address(r), r.Method == http.MethodPost
	c.render(w, cmp.Or(p.status, http.StatusOK), p)
}

// render draws a page inside the layout.
func (c *Console) render(w http.ResponseWriter, status int, p page) {
	var out bytes.Buffer
	if err := templates()[p.Template].ExecuteTemplate(&out, "layout", p); err != nil {
		c.Log.Error().Err(err).Str("template", p.Template).Msg("a page could not be drawn")
		http.Error(w, "This page could not be drawn.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w)
}
