package console

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/request"
)

// Change is a compensate.Change as a person may see it.
type Change struct {
	Call                      call.ID
	Field, Before, After, Now string
}

// Changes returns what the checks of a saga's undos last found changed, newest step
// first, and masked. They stay on show once a person has overwritten them.
func (q *Queries) Changes(ctx context.Context, s *compensate.Whole) (changes []Change, _ error) {
	for _, step := range slices.Backward(s.Steps) {
		found, _, err := q.StepChanges(ctx, step, math.MaxInt)
		if err != nil {
			return nil, err
		}
		changes = append(changes, found...)
	}
	return changes, nil
}

// MayHaveChanges reports whether StepChanges could find any for a step.
func MayHaveChanges(step *compensate.Step) bool {
	undo := step.Undo()
	return step.Target != 0 && (undo == compensate.Changed || undo == compensate.Resolved || step.Overwrite)
}

// StepChanges is Changes for one step. It returns no more than limit, and the number that it leaves out.
func (q *Queries) StepChanges(ctx context.Context, step *compensate.Step, limit int) (changes []Change, more int, _ error) {
	if !MayHaveChanges(step) {
		return nil, 0, nil
	}
	readings, err := records.Readings.ReadOne(ctx, q.db.Records, string(step.Call))
	if readings == nil {
		return nil, 0, err
	}
	shown := readings.Changes[:min(limit, len(readings.Changes))]
	if len(shown) > 0 {
		masks, err := q.masksOf(ctx, step.Call)
		if err != nil {
			return nil, 0, err
		}
		for _, found := range shown {
			changes = append(changes, masks.show(step.Call, found))
		}
	}
	return changes, len(readings.Changes) - len(shown), nil
}

// valueMasks hides a call's redacted fields in the values of its target.
type valueMasks struct {
	redact []request.Field
	// quoted is nil if the call can no longer be read under today's config. Everything is then masked.
	quoted *strings.Replacer
}

func (q *Queries) masksOf(ctx context.Context, id call.ID) (valueMasks, error) {
	rec, err := records.Calls.ReadOne(ctx, q.db.Records, string(id))
	if rec == nil {
		return valueMasks{}, err
	}
	body, err := records.ReadBody(ctx, q.db.Records, id)
	setup := q.db.Setup()
	tool := setup.Rules.Tool(rec.Upstream, rec.Tool)
	matched, scope, unreadable := setup.ReadStored(rec, body)
	if tool == nil || unreadable != nil {
		return valueMasks{}, err
	}
	redact := slices.Concat(tool.Redact, matched.Redact)
	return valueMasks{redact: slices.Concat(redact, echoes(redact)), quoted: scope.Quotes(redact)}, nil
}

func (m valueMasks) show(id call.ID, found compensate.Change) Change {
	field, _ := request.ParseField(found.Field) // it was parsed when the undo was planned
	name := field
	for _, member := range found.Members {
		// The names inside a redacted object are part of its value.
		if field = field.Member(member); m.quoted != nil && !name.HoldsRedacted("null", m.redact) {
			name = field
		}
	}
	text := func(seen compensate.Seen) string {
		switch value := gjson.Parse(seen.JSON); {
		case seen.JSON == "":
			return seen.Instead
		case m.quoted == nil, field.HoldsRedacted(seen.JSON, m.redact):
			return display.Mask
		case value.Type == gjson.String && value.Str != "":
			return m.quoted.Replace(value.Str)
		default:
			return m.quoted.Replace(seen.JSON)
		}
	}
	after, now := text(found.After), text(found.Now)
	from := firstDifference(after, now)
	return Change{Call: id, Field: name.String(), Before: excerpt(text(found.Before), from), After: excerpt(after, from), Now: excerpt(now, from)}
}

// maxExcerpt bounds a value that is shown.
const maxExcerpt = 4000

func firstDifference(a, b string) (at int) {
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return at
}

// excerpt cuts a long value down to the part around an offset.
func excerpt(text string, around int) string {
	if len(text) <= maxExcerpt {
		return text
	}
	start := max(0, min(around-maxExcerpt/4, len(text)-maxExcerpt))
	cut := strings.ToValidUTF8(text[start:start+maxExcerpt], "")
	if start > 0 {
		cut = "…" + cut
	}
	if start+maxExcerpt < len(text) {
		cut += "…"
	}
	return cut
}
