package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/figures"
	"toolgate/internal/records"
)

// Figures counts some calls.
type Figures struct {
	// Passed, Held and Denied are by verdict.
	Passed, Held, Denied int
	// Approved, Rejected and Granted are some of Held.
	Approved, Rejected, Granted int
	// waits has how long each waited for a person's decision.
	waits []time.Duration
}

// Calls counts them all.
func (f *Figures) Calls() int { return f.Passed + f.Held + f.Denied }

// Decided counts the holds that people have approved or rejected.
func (f *Figures) Decided() int { return f.Approved + f.Rejected }

// Undecided counts those that still wait, or that expired or were cancelled first.
func (f *Figures) Undecided() int { return f.Held - f.Decided() - f.Granted }

// Median is the middle wait for a decision, or the mean of the two in the middle. It is 0 if there was none.
func (f *Figures) Median() time.Duration {
	if len(f.waits) == 0 {
		return 0
	}
	slices.Sort(f.waits)
	return (f.waits[(len(f.waits)-1)/2] + f.waits[len(f.waits)/2]) / 2
}

// enoughToTell is how many decisions a rule needs before it is called always approved.
const enoughToTell = 5

// AlwaysApproved reports whether people have decided on several of the calls, and rejected none.
func (f *Figures) AlwaysApproved() bool { return f.Approved >= enoughToTell && f.Rejected == 0 }

func (f *Figures) add(kind *records.CallKind, waited time.Duration) {
	switch kind.Verdict {
	case config.Held:
		f.Held++
	case config.Denied:
		f.Denied++
	default:
		f.Passed++
	}
	switch kind.Decision {
	case call.DecidedYes:
		if f.Approved++; waited != call.NoWait {
			f.waits = append(f.waits, waited)
		}
	case call.DecidedNo:
		f.Rejected, f.waits = f.Rejected+1, append(f.waits, waited)
	case call.Granted:
		f.Granted++
	default:
	}
}

// Share is the figures of one rule, tool or agent.
type Share struct {
	*Figures
	// Of selects its calls. A rule has a Reason, and is counted apart for each tool, since codes are shared.
	Of ShareOf
	// Shadow says that it is a rule whose tool is now in shadow mode, where calls count as passed.
	Shadow bool
}

// ShareOf has the fields of a CallFilter by which calls are counted.
type ShareOf struct{ Reason, Upstream, Tool, Agent string }

// Overview is the figures of the calls in a period.
type Overview struct {
	Figures
	// Bars has those of each step of the period.
	Bars []Figures
	// Each is in order of how often it asks people, and then of its calls.
	Rules, Tools, Agents []Share
	// Partial says that some calls have not been counted yet.
	Partial bool
}

// Overview counts the calls that a reviewer may see since a time, as History's filter would select
// them. Its bars are a step long each, and the first starts at barsFrom.
func (q *Queries) Overview(ctx context.Context, r approvals.Reviewer, since, until, barsFrom time.Time, step time.Duration) (*Overview, error) {
	o := &Overview{Bars: make([]Figures, (until.Sub(barsFrom)+step-1)/step)}
	rules, tools, agents := shares{}, shares{}, shares{}
	selection := CallFilter{Period: figures.Period{Since: since, Until: until}}.selection(q.db.Config(), r)
	whole, err := selection.Count(ctx, q.db.Records, func(kind records.CallKind) func(figures.Point) {
		tool := ShareOf{Upstream: kind.Upstream, Tool: cmp.Or(kind.Tool, NoTool)}
		into := []*Figures{&o.Figures, tools.of(tool), agents.of(ShareOf{Agent: kind.Agent})}
		for _, code := range slices.Compact(slices.Sorted(slices.Values(kind.Reasons))) {
			into = append(into, rules.of(ShareOf{Reason: code, Upstream: tool.Upstream, Tool: tool.Tool}))
		}
		return func(p figures.Point) {
			o.Bars[p.At().Sub(barsFrom)/step].add(&kind, p.Waited)
			for _, f := range into {
				f.add(&kind, p.Waited)
			}
		}
	})
	o.Rules, o.Tools, o.Agents, o.Partial = rules.ranked(), tools.ranked(), agents.ranked(), !whole
	for i, rule := range o.Rules {
		o.Rules[i].Shadow = q.inShadow(rule.Of)
	}
	return o, err
}

// inShadow is false for a tool that the policy no longer has.
func (q *Queries) inShadow(of ShareOf) bool {
	setup, name := q.db.Setup(), strings.TrimPrefix(of.Tool, NoTool)
	if spec := setup.Config.Tools[name]; setup.Config.Upstreams[of.Upstream] == nil || name != "" && (spec == nil || spec.Upstream != of.Upstream) {
		return false
	}
	return setup.Rules.Tool(of.Upstream, name).Handling.Mode == config.Shadow
}

type shares map[ShareOf]*Figures

func (s shares) of(key ShareOf) *Figures {
	if s[key] == nil {
		s[key] = &Figures{}
	}
	return s[key]
}

func (s shares) ranked() (all []Share) {
	for key := range maps.Keys(s) {
		all = append(all, Share{Figures: s[key], Of: key})
	}
	slices.SortFunc(all, func(a, b Share) int {
		return cmp.Or(b.Held-a.Held, b.Calls()-a.Calls(),
			cmp.Compare(a.Of.Reason, b.Of.Reason), cmp.Compare(a.Of.Tool, b.Of.Tool), cmp.Compare(a.Of.Upstream, b.Of.Upstream), cmp.Compare(a.Of.Agent, b.Of.Agent))
	})
	return all
}
