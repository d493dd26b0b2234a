package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
)

const (
	overviewPath = "/overview"
	// maxShares bounds the rows of each of the overview's tables.
	maxShares = 100
)

// period is a stretch of time that the overview covers, in bars of one step each.
type period struct {
	Name         string
	length, step time.Duration
	layout       string
}

var (
	lastDay = period{"day", 24 * time.Hour, time.Hour, "15:04"}
	periods = []period{{"hour", time.Hour, 2 * time.Minute, "15:04"}, lastDay, {"week", 7 * 24 * time.Hour, 6 * time.Hour, "Mon 15:04"}}
)

// linkedFigures are figures that lead to their calls.
type linkedFigures struct {
	*console.Figures
	// query is the filter of History that selects them all.
	query url.Values
}

// Link leads to those of the calls that match more names and values.
func (f linkedFigures) Link(more ...string) string { return linkTo(historyPath, f.query, more...) }

// ApprovedShare is the percentage of decisions that were approvals. It is 0 or 100 only where that is exact.
func (f linkedFigures) ApprovedShare() int {
	if f.Approved == 0 || f.Rejected == 0 {
		return 100 * min(f.Approved, 1)
	}
	return min(max((200*f.Approved/f.Decided()+1)/2, 1), 99)
}

type bar struct {
	linkedFigures
	Label string
}

// shareTable is the figures of each rule, tool or agent.
type shareTable struct {
	ID, Title, Column string
	Rows              []shareRow
	// More counts the rows that are left out.
	More int
}

type shareRow struct {
	linkedFigures
	Of console.ShareOf
	// Shadow says that its tool is in shadow mode, where every call passes whatever its rules say.
	Shadow bool
}

// overview is what templates/overview.html shows.
type overview struct {
	linkedFigures
	// Period is empty where Filters choose a day.
	Period       string
	Periods      []period
	Filters      filters
	Since, Until time.Time
	// Cut says that the start of that time is older than calls are kept, and Gone that all of it is.
	Cut, Gone bool
	Bars      []bar
	Peak      int
	Tables    []shareTable
}

// Stack returns the tops of a bar's three parts, as percentages of the chart's
// height from its top: all, held and passed, passed alone.
func (v *overview) Stack(b bar) [3]float64 {
	top := func(n int) float64 { return 100 - 100*float64(n)/float64(max(v.Peak, 1)) }
	return [3]float64{top(b.Calls()), top(b.Passed + b.Held), top(b.Passed)}
}

func (c *Console) overviewPage(r request) (page, error) {
	v := &overview{Periods: periods, Filters: newFilters(overviewPath, r.query, periodFilters[0])}
	p := page{Template: "overview", Title: "Overview", Section: overviewPath, Data: v}
	now := time.Now().UTC().Truncate(time.Second).Add(time.Second)
	chosen, err := v.choosePeriod(r.query.Get("last"), now)
	if err != nil {
		return p, err
	}
	barsFrom, since := v.Since.Truncate(chosen.step), v.Since
	if kept := max(c.config().Retention.Calls, c.config().Retention.Bodies); since.Before(now.Add(-kept)) {
		since = now.Add(-kept)
		v.Cut, v.Gone = true, !since.Before(v.Until)
		p.Notices = append(p.Notices, notice{Tone: warn, Text: "Calls are kept for " + display.Duration(kept) + ", so none from before " + momentText(since) + " is counted."})
	}
	if v.Gone {
		return p, nil
	}
	found, err := c.Queries.Overview(r.Context(), r.reviewer, since, v.Until, barsFrom, chosen.step)
	if err != nil {
		return p, err
	}
	if found.Partial {
		p.Notices = append(p.Notices, notice{Tone: warn, Title: "These figures are too low.", Text: "The gateway is still counting its calls. Look again in a moment."})
	}
	v.linkedFigures = linkedFigures{&found.Figures, between(since, v.Until)}
	for i := range found.Bars {
		from := barsFrom.Add(time.Duration(i) * chosen.step)
		times := []time.Time{since, v.Until, from, from.Add(chosen.step)}
		slices.SortFunc(times, time.Time.Compare) // the two in the middle are where the bar and the period overlap
		v.Bars = append(v.Bars, bar{linkedFigures{&found.Bars[i], between(times[1], times[2])}, from.Format(chosen.layout)})
		v.Peak = max(v.Peak, found.Bars[i].Calls())
	}
	v.Tables = []shareTable{
		v.table("rules", "Which rules ask", "Rule", found.Rules), v.table("tools", "By tool", "Tool", found.Tools), v.table("agents", "By agent", "Agent", found.Agents),
	}
	return p, nil
}

// choosePeriod sets Since and Until, to the day in the filters or else to the last hour, day or week.
func (v *overview) choosePeriod(last string, now time.Time) (period, error) {
	if len(v.Filters.Active) > 0 {
		day, err := console.ParseCallFilter(v.Filters.Query, now)
		v.Since, v.Until = day.Since, day.Until
		return lastDay, err
	}
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == cmp.Or(last, lastDay.Name) })
	if i < 0 {
		return period{}, refusal.New(refusal.InvalidRequest, "The overview covers the last hour, day or week.")
	}
	v.Period, v.Since, v.Until = periods[i].Name, now.Add(-periods[i].length), now
	return periods[i], nil
}

func between(since, until time.Time) url.Values {
	return url.Values{"since": {since.Format(time.RFC3339Nano)}, "until": {until.Format(time.RFC3339Nano)}}
}

func (v *overview) table(id, title, column string, shares []console.Share) shareTable {
	t := shareTable{ID: id, Title: title, Column: column, More: max(0, len(shares)-maxShares)}
	for _, share := range shares[:len(shares)-t.More] {
		query := url.Values{"reason": {share.Of.Reason}, "upstream": {share.Of.Upstream}, "tool": {share.Of.Tool}, "agent": {share.Of.Agent}}
		maps.Copy(query, v.query)
		t.Rows = append(t.Rows, shareRow{linkedFigures{share.Figures, query}, share.Of, share.Shadow})
	}
	return t
}
