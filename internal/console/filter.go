package console

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/figures"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// CallFilter selects the calls that match all of its fields. An empty field selects all.
type CallFilter struct {
	State    call.State
	Verdict  config.Verdict
	Decision call.Decision
	Saga     string
	// Search is words that must all occur in a call's summary, names or reasons, or be its id.
	Search string
	// SearchBodies lets the words also be in its path, or in the unmasked values of its request or answer.
	// It is for looking at calls, not for choosing those to act on, so ParseCallFilter never sets it.
	SearchBodies bool

	// These are compared whole, and letter case counts. Reason is a rule's code.
	Agent, Tenant, Upstream, Tool, Reason string
	// User and Session are as the agent gave them.
	User, Session string
	// Grant is the ID of the grant that admitted them.
	Grant string
	// The period selects by call.Call.Time.
	figures.Period
}

// NoTool is the Tool of a filter for the calls that matched none.
const NoTool = "(none)"

// CallFilterNames are the query parameters that ParseCallFilter reads.
var CallFilterNames = []string{
	"state", "verdict", "decision", "saga", "q", "agent", "tenant", "upstream", "tool", "reason", "user", "session", "grant", "day", "since", "until",
}

// ParseCallFilter reads a filter from a query or a form. The error is a *refusal.Error.
func ParseCallFilter(query url.Values, now time.Time) (f CallFilter, err error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f = CallFilter{
		State: call.State(get("state")), Verdict: config.Verdict(get("verdict")), Decision: call.Decision(get("decision")), Saga: get("saga"), Search: get("q"),
		Agent: get("agent"), Tenant: get("tenant"), Upstream: get("upstream"), Tool: get("tool"), Reason: get("reason"),
		User: get("user"), Session: get("session"), Grant: get("grant"),
	}
	f.Period, err = parsePeriod(query, now)
	return f, cmp.Or(err, oneOf("state", f.State, call.States), oneOf("verdict", f.Verdict, call.Verdicts), oneOf("decision", f.Decision, call.Decisions))
}

// oneOf refuses a filter's value unless it is empty or known.
func oneOf[T ~string](name string, value T, known []T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return refusal.New(refusal.InvalidRequest, "There is no such %s as %.100q. Use one of: %s.", name, value, strings.Join(NamesOf(known), ", "))
}

// NamesOf returns the values that a filter takes as plain strings.
func NamesOf[T ~string](values []T) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return names
}

// parsePeriod reads since and until, and a day in UTC, which narrows them.
func parsePeriod(query url.Values, now time.Time) (p figures.Period, err error) {
	for _, bound := range []struct {
		name string
		into *time.Time
	}{{"since", &p.Since}, {"until", &p.Until}} {
		if text := strings.TrimSpace(query.Get(bound.name)); text != "" {
			if *bound.into, err = ParseTime(text, now); err != nil {
				return p, refusal.New(refusal.InvalidRequest, "The time %.100q, given as %s, cannot be read: %v.", text, bound.name, err)
			}
		}
	}
	if text := strings.TrimSpace(query.Get("day")); text != "" {
		day, err := time.Parse(time.DateOnly, text)
		if err != nil {
			return p, refusal.New(refusal.InvalidRequest, "The day %.100q cannot be read: write a date such as 2026-03-01.", text)
		}
		if day.After(p.Since) {
			p.Since = day
		}
		if end := day.AddDate(0, 0, 1); p.Until.IsZero() || end.Before(p.Until) {
			p.Until = end
		}
	}
	if !p.Until.IsZero() && !p.Since.Before(p.Until) {
		return p, refusal.New(refusal.InvalidRequest, "Nothing could match, because since (%s) is not before until (%s).", p.Since.Format(time.RFC3339), p.Until.Format(time.RFC3339))
	}
	return p, nil
}

var (
	errTime = errors.New("write a time with its zone (2026-03-01T09:30:00Z), a date (2026-03-01, from midnight UTC) or a duration before now (20m, 24h, 7d)")
	// fullTime allows a space for the T, as RFC 3339 does, and for the zone's "+", which is what a query makes of one.
	fullTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ]([\d:.]+)(?:[+ ](\d\d:\d\d)|(Z|-\d\d:\d\d))$`)
)

// ParseTime reads a time that is given in full, as a date, or as a duration before now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := config.ParseDuration(text); err == nil {
		return now.UTC().Add(-ago), nil
	}
	layout := time.DateOnly
	if m := fullTime.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		if layout, text = time.RFC3339, m[1]+"T"+m[2]+m[4]; m[3] != "" {
			text += "+" + m[3]
		}
	}
	at, err := time.Parse(layout, text)
	if err != nil {
		return time.Time{}, errTime
	}
	if at.IsZero() {
		return at.UTC().Add(1), nil // the zero time would stand for no bound at all
	}
	return at.UTC(), nil
}

func is[T ~string](want, got T) bool { return want == "" || want == got }

// selection is the filter as far as a call's kind and time go, for the calls that a reviewer may see.
func (f CallFilter) selection(cfg *config.Config, r approvals.Reviewer) figures.Selection {
	return figures.Selection{Period: f.Period, IDs: f.idRange(cfg), Takes: func(k records.CallKind) bool {
		return r.Sees(k.Tenant) && is(f.Verdict, k.Verdict) && is(f.Agent, k.Agent) && is(f.Tenant, k.Tenant) && is(f.Upstream, k.Upstream) &&
			is(f.Tool, cmp.Or(k.Tool, NoTool)) && (f.Reason == "" || slices.Contains(k.Reasons, f.Reason)) &&
			(k.State == figures.AnyState || is(f.State, k.State) && is(f.Decision, k.Decision))
	}}
}

// matcher returns the test of all but Saga, which decides where calls are looked for, and a search of bodies, which must be read first.
func (f CallFilter) matcher(selection figures.Selection) func(*call.Call) bool {
	words := newSearch(f.Search)
	return func(rec *call.Call) bool {
		return rec != nil && f.Has(rec.Time()) && is(f.User, rec.Attribution.User) && is(f.Session, rec.Attribution.Session) && selection.Takes(records.KindOf(rec)) &&
			(f.Grant == "" || rec.Grant != nil && rec.Grant.ID == f.Grant) &&
			(len(words) == 0 || f.SearchBodies || len(words.beyond(string(rec.ID), searchText(rec))) == 0)
	}
}

// idSlack allows for a call's ID being made a little apart from its record, and for replicas' clocks.
const idSlack = time.Minute

// idRange bounds the IDs of the calls that can match. IDs sort by when calls were
// made, and a call is sent no later than its hold expires.
func (f CallFilter) idRange(cfg *config.Config) (ids store.Range) {
	if !f.Since.IsZero() {
		ids.From = string(call.IDsFrom(f.Since.Add(-longestHold(cfg)).Add(-idSlack)))
	}
	if !f.Until.IsZero() {
		ids.To = string(call.IDsFrom(f.Until.Add(idSlack)))
	}
	return ids
}

func longestHold(cfg *config.Config) (longest time.Duration) {
	for _, terms := range cfg.Approvals {
		longest = max(longest, terms.Expires)
	}
	for _, tool := range cfg.Tools {
		if tool.Approval != nil && tool.Approval.Expires != nil {
			longest = max(longest, *tool.Approval.Expires)
		}
	}
	return longest
}
