package console

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// CallFilter selects the calls that match all of its fields. An empty field selects all.
type CallFilter struct {
	State call.State
	Saga  string
	// Search is words that must all occur in a call's summary, names or reasons.
	Search string

	// These are compared whole, and letter case counts. Reason is a rule's code.
	Agent, Tenant, Upstream, Tool, Reason string
	// User and Session are as the agent gave them.
	User, Session string
	// Since and Until select by when a call was sent or, if it has not been, made.
	// Since is included, and Until is not.
	Since, Until time.Time
}

// CallFilterNames are the query parameters that ParseCallFilter reads.
var CallFilterNames = []string{"state", "saga", "q", "agent", "tenant", "upstream", "tool", "reason", "user", "session", "since", "until"}

// ParseCallFilter reads a filter from a query or a form. The error is a *refusal.Error.
func ParseCallFilter(query url.Values, now time.Time) (CallFilter, error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f := CallFilter{
		State: call.State(get("state")), Saga: get("saga"), Search: get("q"),
		Agent: get("agent"), Tenant: get("tenant"), Upstream: get("upstream"), Tool: get("tool"), Reason: get("reason"),
		User: get("user"), Session: get("session"),
	}
	readTime := func(name string, into *time.Time) (err error) {
		if text := get(name); text != "" {
			if *into, err = ParseTime(text, now); err != nil {
				return refusal.New(refusal.InvalidRequest, "The time %.100q, given as %s, cannot be read: %v.", text, name, err)
			}
		}
		return nil
	}
	if err := readTime("since", &f.Since); err != nil {
		return f, err
	}
	if err := readTime("until", &f.Until); err != nil {
		return f, err
	}
	return f, f.check()
}

func (f CallFilter) check() error {
	if f.State != "" && !slices.Contains(call.States, f.State) {
		return refusal.New(refusal.InvalidRequest, "A call has no such state. Its states are %v.", call.States)
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return refusal.New(refusal.InvalidRequest, "No call could match, because since (%s) is not before until (%s).", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))
	}
	return nil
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

// timeOf is the time by which a filter selects a call. A call that was held for
// an hour and sent just now belongs to the last few minutes.
func timeOf(rec *call.Call) time.Time {
	if rec.Send != nil {
		return rec.Send.At
	}
	return rec.CreatedAt
}

// matcher returns the test of all but Saga, which decides where calls are looked for.
func (f CallFilter) matcher() func(*call.Call) bool {
	words := strings.Fields(strings.ToLower(f.Search))
	is := func(want, got string) bool { return want == "" || want == got }
	return func(rec *call.Call) bool {
		return is(string(f.State), string(rec.State)) && is(f.Agent, rec.Caller.Name()) && is(f.Tenant, rec.Caller.Tenant) &&
			is(f.Upstream, rec.Upstream) && is(f.Tool, rec.Tool) && is(f.User, rec.Attribution.User) && is(f.Session, rec.Attribution.Session) &&
			(f.Reason == "" || slices.Contains(call.ReasonCodes(rec.Reasons), f.Reason)) &&
			!timeOf(rec).Before(f.Since) && (f.Until.IsZero() || timeOf(rec).Before(f.Until)) &&
			(len(words) == 0 || hasWords(string(rec.ID), searchText(rec), words))
	}
}

// searchText is what a search looks through.
func searchText(rec *call.Call) string {
	names := []string{rec.Summary, rec.Tool, rec.Upstream, rec.Caller.Name(), rec.Caller.Tenant, rec.Saga}
	return strings.ToLower(strings.Join(append(names, call.ReasonCodes(rec.Reasons)...), " "))
}

// hasWords reports whether each word is in the text, or is the id. Part of an id
// does not count, since any short number would be found in many of them.
func hasWords(id, text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return word != id && !strings.Contains(text, word) })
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
