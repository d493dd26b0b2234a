package rules

import (
	"errors"
	"slices"

	"toolgate/config"
	"toolgate/internal/request"
)

// This file is the read that is made just before a write, whose answer is the call's snapshot.

// beforeRead is one entry of a tool's `before`. when is nil if it applies to every call.
type beforeRead struct {
	request *request.RequestTemplate
	when    *condition
}

func (p place) beforeRead(spec config.BeforeRead) beforeRead {
	p.hasBefore = false
	read := beforeRead{p.at(admitted).request(spec.Request), p.condition(spec.If)}
	if read.when != nil && readsSession(read.when.fields) {
		p.problems.Addf(spec.If.Pos, "a read is repeated later and must be the same each time, so marks cannot choose it; test them in a rule")
	}
	return read
}

var (
	errNoReadApplies   = errors.New("none of the tool's `before` reads applies to this call")
	errReadUndecidable = errors.New("the condition of a `before` read cannot be decided: a field is unreadable")
)

// chooseRead returns the first read whose condition matches. It chooses none if a condition
// cannot be decided, since a later read could be of another target than the write's.
func (t *Tool) chooseRead(s *request.Scope) (*request.RequestTemplate, error) {
	for _, read := range t.before {
		if read.when == nil {
			return read.request, nil
		}
		if applies := read.when.decide(s); applies == yes {
			return read.request, nil
		} else if applies == doubt {
			return nil, errReadUndecidable
		}
	}
	return nil, errNoReadApplies
}

// ReadsBefore reports whether the tool has a read to make just before some of its writes.
func (t *Tool) ReadsBefore() bool { return len(t.before) > 0 }

// ReadsBeforeFor reports whether it has one for this call.
func (t *Tool) ReadsBeforeFor(s *request.Scope) bool {
	_, err := t.chooseRead(s)
	return err == nil
}

// Before renders the read to make just before the write. It is an error if the call has none.
func (t *Tool) Before(s *request.Scope) (*request.Request, error) {
	template, err := t.chooseRead(s)
	if err != nil {
		return nil, err
	}
	return t.render(template, s)
}

// Changed returns the first `unchanged` field that differs between two snapshots, or is
// unreadable in either; "" if there is none, or if no read applies to the call.
func (t *Tool) Changed(held, now *request.Scope) (field string) {
	if _, err := t.chooseRead(now); errors.Is(err, errNoReadApplies) {
		return ""
	}
	for _, f := range t.unchanged {
		// Only fields of the request are ever refused.
		was, _ := held.Lookup(f)
		is, _ := now.Lookup(f)
		if !slices.EqualFunc(was, is, func(a, b request.Value) bool { return a.Equal(b) && a.Field() == b.Field() }) {
			return f.String()
		}
	}
	return ""
}
