package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/pause"
	"toolgate/internal/wire"
)

const (
	pausesPath = "/pauses"
	// pausesInBar is how many pauses the bar lists when it is opened, and an agent's card always.
	pausesInBar = 5
)

// shownPause is a pause as one reviewer sees it.
type shownPause struct {
	pause.Current
	MayResume bool
	// Place starts the id of its Resume button, and Next is where that leads.
	Place, Next string
}

// What is describeScope, for the template.
func (p shownPause) What() string { return describeScope(p.Scope) }

// describeScope puts it in a few words, such as "support-bot, tool refund".
func describeScope(s pause.Scope) string {
	var words []string
	for _, part := range [][2]string{{"", s.Agent}, {"tenant ", s.Tenant}, {"tool ", s.Tool}, {"upstream ", s.Upstream}} {
		if part[1] != "" {
			words = append(words, part[0]+part[1])
		}
	}
	return cmp.Or(strings.Join(words, ", "), "everything")
}

// pauseList is some pauses, newest first, and the number of those that are left out.
type pauseList struct {
	Shown []shownPause
	More  int
}

func listPauses(r approvals.Reviewer, pauses []pause.Current, limit int, place, next string) pauseList {
	list := pauseList{More: max(0, len(pauses)-limit)}
	for _, p := range slices.Backward(pauses[list.More:]) {
		list.Shown = append(list.Shown, shownPause{Current: p, MayResume: p.MayChange(r) == nil, Place: place, Next: next})
	}
	return list
}

// pauseBar is on every page. It is there, and as high, when nothing is paused, so that a new pause moves no button.
type pauseBar struct {
	pauseList
	// Unmatched counts those of Total that match nothing.
	Total, Unmatched int
	Version          string
	// Here is the page that it is on.
	Here string
}

// pauses returns those that the reviewer may see, oldest first. While the store cannot be read, they are as last known.
func (c *Console) pauses(r request) []pause.Current {
	pauses, err := c.Queries.Pauses(r.Context(), r.reviewer)
	if err != nil {
		return c.Queries.KnownPauses(r.reviewer)
	}
	return pauses
}

func pausesVersion(pauses []pause.Current) string {
	ids := make([]string, len(pauses))
	for i, p := range pauses {
		ids[i] = fmt.Sprint(p.ID, p.MatchesNothing())
	}
	return digest(ids...)
}

// stopping returns the pauses that keep a held or approved call from leaving.
func stopping(pauses []pause.Current, rec *call.Call) []pause.Current {
	return slices.DeleteFunc(slices.Clone(pauses), func(p pause.Current) bool { return !rec.State.Pending() || !p.Stops(rec) })
}

func (c *Console) pauseBar(r request, p page) pauseBar {
	here := cmp.Or(p.Self, p.Section, "/")
	if r.Method == http.MethodGet && p.status == 0 {
		here = r.URL.RequestURI()
	}
	pauses := c.pauses(r)
	bar := pauseBar{pauseList: listPauses(r.reviewer, pauses, pausesInBar, "bar", here), Total: len(pauses), Version: pausesVersion(pauses), Here: here}
	for _, paused := range pauses {
		if paused.MatchesNothing() {
			bar.Unmatched++
		}
	}
	return bar
}

// pausesPage lists them all, as they are one record.
func (c *Console) pausesPage(r request) (page, error) {
	pauses := c.pauses(r)
	return page{
		Template: "pauses", Title: "Pauses", Section: agentsPath, Data: listPauses(r.reviewer, pauses, len(pauses), "list", pausesPath),
		Self: pausesPath, Watch: "agents", Version: agentsVersion(pauses),
	}, nil
}

func (c *Console) pauseFromForm(r request) (outcome, error) {
	form := r.form
	scope := wire.PauseScope{Agent: form.Get("agent"), Tenant: form.Get("tenant"), Upstream: form.Get("upstream"), Tool: form.Get("tool")}.Scope()
	_, err := c.Decisions.Pause(r.Context(), r.reviewer, pause.Request{Scope: scope, All: form.Has("all"), Comment: form.Get("comment")})
	next := pausesPath
	if scope.Agent != "" {
		next = cmp.Or(form.Get("next"), agentLink(scope.Agent))
	}
	return done(next, "You paused "+describeScope(scope)+".", "Nothing has been undone."), err
}

func (c *Console) resumeFromForm(r request) (outcome, error) {
	lifted, err := c.Decisions.Resume(r.Context(), r.reviewer, r.id)
	if err != nil {
		return outcome{}, err
	}
	rest := ""
	if left := len(c.pauses(r)); left > 0 {
		rest = "Still in force: " + count(left, "other pause") + "."
	}
	return done(cmp.Or(r.form.Get("next"), pausesPath), "You lifted a pause of "+describeScope(lifted.Scope)+".", rest), nil
}
