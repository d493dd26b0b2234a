package web

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/console"
	"toolgate/internal/pause"
	"toolgate/ledger"
)

const ledgerPath = "/ledger"

// ledgerView is what templates/ledger.html shows.
type ledgerView struct {
	listView[ledger.Entry]
	Sealed, Total int
	// ArchivedUntil is zero unless entries that might match are archived, and so not listed.
	ArchivedUntil time.Time
	// ExportsArchive says that an export has those too.
	ExportsArchive bool
	// Export is empty where there is nothing to export.
	Export string
	// Verify is where its form posts. It is empty for a reviewer who does not see every tenant.
	Verify string
}

func (c *Console) ledgerPage(r request) (page, error) {
	query := url.Values{}
	maps.Copy(query, r.query)
	if meant := ledger.EventsNamed(query.Get("event")); len(meant) == 1 {
		query.Set("event", string(meant[0]))
	}
	v := &ledgerView{}
	v.Filters = newFilters(ledgerPath, query, slices.Concat([]filter{
		{Name: "call", Label: "Call’s id", Kind: searchFilter},
		{Name: "event", Label: "Event", Kind: choiceFilter, Options: console.NamesOf(ledger.Events)},
		{Name: "agent", Label: "Agent", Options: pause.NamesFor(c.config(), r.reviewer).Agents},
		{Name: "reviewer", Label: "Reviewer", Options: c.fellowReviewers(r.reviewer)},
	}, periodFilters, []filter{{Name: "saga", Label: "Saga", Rare: true}})...)
	p := page{Template: "ledger", Title: "Ledger", Section: ledgerPath, Data: v}
	var found ledger.Page
	selected, err := c.Queries.ParseLedgerFilter(query, time.Now())
	if err == nil {
		found, err = c.Queries.Entries(r.Context(), r.reviewer, ledger.Query{Filter: selected, NewestFirst: true, Cursor: query.Get("cursor")})
	}
	v.Refused, err = p.keepForm(err)
	v.Items, v.Sealed, v.Total, v.Pager = found.Entries, int(found.Sealed), int(found.Total), r.cursorPager(v.Filters, found.Next)
	v.ArchivedUntil, v.ExportsArchive = found.Archived.Until, c.config().Ledger.Archive != nil
	if len(found.Entries) > 0 || found.Next != "" || found.Archived.Entries > 0 {
		v.Export = linkTo(apiRoot+ledgerPath, v.Filters.Query)
	}
	if r.reviewer.MaySeeAll() == nil {
		v.Verify = r.URL.RequestURI()
	}
	return p, err
}

// fellowReviewers names the configured reviewers who share a tenant with r.
func (c *Console) fellowReviewers(r approvals.Reviewer) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.config().Reviewers)), func(name string) bool {
		other := c.config().Reviewers[name]
		return other != nil && len(other.Tenants) > 0 && !slices.ContainsFunc(other.Tenants, r.Sees)
	})
}

func (c *Console) verifyFromForm(r request) (outcome, error) {
	report, err := c.Health.Verify(r.Context(), r.reviewer)
	said := notice{Tone: good, Text: report.Message}
	if !report.Valid || len(report.Accepted) > 0 {
		said.Tone = bad
	}
	return outcome{r.URL.RequestURI(), []notice{said}}, err
}

func (c *Console) exportLedger(w http.ResponseWriter, r request) error {
	selected, err := c.Queries.ParseLedgerFilter(r.query, time.Now())
	if err != nil {
		return err
	}
	return c.attach(w, "ledger.jsonl", "application/jsonl", func(out io.Writer) error {
		err := c.Queries.Export(r.Context(), r.reviewer, selected, out)
		if errors.Is(err, console.ErrTampered) {
			c.Health.ConfirmTampering(r.Context())
		}
		return err
	})
}
