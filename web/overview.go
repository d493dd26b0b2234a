package web

import (
	"cmp"
	"math"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// period is a stretch of time that the overview covers, in bars of one step each.
type period struct {
	Name   string
	bars   int
	step   time.Duration
	layout string
}

var periods = []period{
	{"hour", 30, 2 * time.Minute, "15:04"}, {"day", 24, time.Hour, "15:04"}, {"week", 28, 6 * time.Hour, "Mon 15:04"},
}

// verdicts counts calls by what the policy made of them.
type verdicts struct{ Passed, Held, Denied int }

func (v verdicts) Total() int { return v.Passed + v.Held + v.Denied }

func (v *verdicts) add(rec *call.Call) {
	switch {
	case rec.State == call.Denied:
		v.Denied++
	case rec.Hold != nil:
		v.Held++
	default:
		v.Passed++
	}
}

type bar struct {
	verdicts
	Label string
}

type bucket struct {
	Label string
	below time.Duration
	Count int
}

// overview is what templates/overview.html shows.
type overview struct {
	verdicts
	Period  period
	Periods []period
	Bars    []bar
	Peak    int
	// From is set where there were too many calls to count the whole period.
	From time.Time

	Approved, Rejected, Expired int
	Median                      time.Duration
	Buckets                     []bucket
	Decided                     int
}

// Stack returns the tops of a bar's three parts, as percentages of the chart's
// height from its top: all, held and passed, passed alone.
func (v *overview) Stack(b bar) [3]float64 {
	top := func(n int) float64 { return 100 - 100*float64(n)/float64(max(v.Peak, 1)) }
	return [3]float64{top(b.Total()), top(b.Passed + b.Held), top(b.Passed)}
}

// decidedAt is when a hold got its rejection or its last approval; zero if it has neither.
func decidedAt(h *approvals.Hold) time.Time {
	switch {
	case h == nil:
	case !h.QuorumAt().IsZero():
		return h.QuorumAt()
	case h.Rejection != nil:
		return h.Rejection.At
	}
	return time.Time{}
}

func (c *Console) overviewPage(r request) (page, error) {
	chosen := slices.IndexFunc(periods, func(p period) bool { return p.Name == cmp.Or(r.query.Get("last"), "day") })
	if chosen < 0 {
		return page{}, refusal.New(refusal.InvalidRequest, "The overview covers the last hour, day or week.")
	}
	p := periods[chosen]
	v := &overview{Period: p, Periods: periods, Bars: make([]bar, p.bars), Buckets: []bucket{
		{Label: "Under 10 s", below: 10 * time.Second}, {Label: "10 s to 1 min", below: time.Minute}, {Label: "1 to 5 min", below: 5 * time.Minute},
		{Label: "5 to 30 min", below: 30 * time.Minute}, {Label: "Longer", below: math.MaxInt64},
	}}
	start := time.Now().UTC().Truncate(p.step).Add(-time.Duration(p.bars-1) * p.step)
	var waits []time.Duration
	reached, err := c.Queries.Recent(r.Context(), r.reviewer, start, func(rec *call.Call) {
		v.add(rec)
		v.Bars[min(int(rec.CreatedAt.Sub(start)/p.step), p.bars-1)].add(rec)
		switch at := decidedAt(rec.Hold); {
		case !at.IsZero():
			if waits = append(waits, at.Sub(rec.CreatedAt)); rec.State == call.Rejected {
				v.Rejected++
			} else {
				v.Approved++
			}
		case rec.State == call.Expired:
			v.Expired++
		}
	})
	if reached.After(start) {
		v.From = reached
	}
	for i := range v.Bars {
		v.Bars[i].Label, v.Peak = start.Add(time.Duration(i)*p.step).Format(p.layout), max(v.Peak, v.Bars[i].Total())
	}
	for _, wait := range waits {
		v.Buckets[slices.IndexFunc(v.Buckets, func(b bucket) bool { return wait < b.below })].Count++
	}
	if v.Decided = len(waits); v.Decided > 0 {
		slices.Sort(waits)
		v.Median = waits[len(waits)/2]
	}
	return page{Template: "overview", Title: "Overview", Section: "/overview", Data: v}, err
}
