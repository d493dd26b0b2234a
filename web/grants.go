package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"toolgate/config"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
)

const (
	grantsPath    = "/grants"
	grantsPerPage = 50
)

// grantsView is what templates/grants.html shows: the live grants, or one grant however it stands.
type grantsView struct {
	Grants []console.GrantInUse
	Pager  pager
	// Agent narrows the list, and Alone says that it is one grant's page.
	Agent         string
	Alone, MayAct bool
}

func grantLink(id string) string { return grantsPath + "/" + url.PathEscape(id) }

// whyGrantEnded is empty for one that is live.
func whyGrantEnded(g *console.GrantInUse) string {
	switch {
	case g.Revocation != nil:
		return "It was revoked by " + g.Revocation.Reviewer.Name + "."
	case g.Used >= g.Calls:
		return "It is used up."
	case !g.Live(time.Now()):
		return "It has expired."
	}
	return ""
}

func allowsGrants(cfg *config.Config) bool {
	for _, terms := range cfg.Approvals {
		if terms.Grants.Allowed() {
			return true
		}
	}
	for _, tool := range cfg.Tools {
		if tool.Approval != nil && tool.Approval.Grants != nil && tool.Approval.Grants.Allowed() {
			return true
		}
	}
	return false
}

// hasGrants reports whether the Grants page is of any use to a reviewer.
func (c *Console) hasGrants(r request) bool {
	if allowsGrants(c.config()) {
		return true
	}
	live, _ := c.Queries.LiveGrants(r.Context(), r.reviewer) // a page is of use without the link
	return len(live) > 0
}

// findGrants returns the grant with that ID or, for none, the live ones.
func (c *Console) findGrants(r request, id string) ([]console.GrantInUse, error) {
	if id == "" {
		return c.Queries.LiveGrants(r.Context(), r.reviewer)
	}
	found, err := c.Queries.Grants(r.Context(), r.reviewer, id)
	if err == nil && len(found) == 0 {
		return nil, refusal.New(refusal.NotFound, "There is no such grant. It may have ended, and be no longer kept.")
	}
	return found, err
}

func grantsVersion(grants []console.GrantInUse) string {
	var parts []string
	for _, g := range grants {
		parts = append(parts, fmt.Sprint(g.ID, g.Used, g.Lapsed, whyGrantEnded(&g)))
	}
	return digest(parts...)
}

func (c *Console) grantsPage(r request) (page, error) {
	grants, err := c.findGrants(r, r.id)
	if err != nil {
		return page{}, err
	}
	v := &grantsView{Agent: strings.TrimSpace(r.query.Get("agent")), Alone: r.id != "", MayAct: r.reviewer.MayAct() == nil}
	query := url.Values{"agent": {v.Agent}, "page": {r.query.Get("page")}}
	p := page{
		Template: "grants", Title: "Grants", Section: grantsPath, Data: v,
		Self: linkTo(grantsPath, query), Watch: url.Values{"grants": {r.id}}.Encode(), Version: grantsVersion(grants),
	}
	if v.Alone {
		p.Self = grantLink(r.id)
	}
	grants = slices.DeleteFunc(grants, func(g console.GrantInUse) bool { return v.Agent != "" && g.Caller.Name() != v.Agent })
	v.Grants, v.Pager = turnTo(grants, grantsPerPage, grantsPath, query)
	return p, nil
}

// revokeFromForm leads to the grant's own page, where a second click cannot land on another grant's button.
func (c *Console) revokeFromForm(r request) (outcome, error) {
	g, err := c.revokeGrant(r)
	if err == nil {
		return done(grantLink(r.id), "You revoked the grant.",
			fmt.Sprintf("It had admitted %s. It admits no more, and those that it released and that have not been sent will not be.", count(g.Used, "call"))), nil
	}
	if now, _ := c.Queries.Grant(r.Context(), r.reviewer, r.id); now != nil && now.Revocation != nil && refusal.From(err, c.Log).Code == refusal.NotFound {
		return outcome{grantLink(r.id), []notice{{Tone: warn, Title: "The grant had already been revoked.", Text: "This changed nothing."}}}, nil
	}
	return outcome{}, err
}
