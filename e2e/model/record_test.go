package model

import (
	"cmp"
	"fmt"
	"slices"
)

// oracle knows what really happened, and what everyone was told. This file keeps
// that record; oracle_test.go has the rules that are checked against it.
type oracle struct {
	log *trace
	up  *upstream

	calls []*call
	sagas []sagaReport
	// caughtUp is how far the upstream's arrivals have been assigned to calls.
	caughtUp moment
}

// call is one of the gateway's calls.
type call struct {
	id, name string
	// request is the one that started it.
	request
	// keys are those under which its agent has been answered by it.
	keys []string
	// state is the admin API's last word on it, which it first gave at stateSince.
	state      callState
	stateSince moment

	// effect is what it did at the upstream, and reversal the undo that took that back. Both may be nil.
	effect, reversal *arrival

	approved bool
	// calledOff says how it was stopped for good, if it was.
	calledOff string
	// knownToHaveRun says that its agent has been told so, and delivered that it was given the result too.
	knownToHaveRun, delivered bool
}

func (c *call) ranBefore(m moment) bool { return c.effect != nil && c.effect.at < m }

func (c *call) undoneBefore(m moment) bool { return c.reversal != nil && c.reversal.at < m }

func (o *oracle) addCall(id string, r request) {
	o.calls = append(o.calls, &call{id: id, name: fmt.Sprint("c", len(o.calls)+1), request: r})
}

func (o *oracle) callsWhere(matches func(*call) bool) []*call {
	return slices.DeleteFunc(slices.Clone(o.calls), func(c *call) bool { return !matches(c) })
}

// newest returns the last call that matches, or nil.
func (o *oracle) newest(matches func(*call) bool) *call {
	for _, c := range slices.Backward(o.calls) {
		if matches(c) {
			return c
		}
	}
	return nil
}

func (o *oracle) call(id string) *call { return o.newest(func(c *call) bool { return c.id == id }) }

// arrival returns the write that has a receipt, or nil.
func (o *oracle) arrival(receipt string) *arrival {
	for _, a := range o.up.since(0) {
		if a.receipt == receipt {
			return a
		}
	}
	return nil
}

// catchUp judges the upstream's new effects, and assigns each to its call. A write goes
// upstream under its agent's key or else its call's id, and an undo names what it undoes.
func (o *oracle) catchUp() {
	for _, a := range o.up.since(o.caughtUp) {
		o.caughtUp++
		if !a.fate.applied {
			continue
		}
		c := o.newest(func(c *call) bool {
			if a.Undoes != "" {
				return c.effect != nil && c.effect.receipt == a.Undoes
			}
			return cmp.Or(c.key, c.id) == a.key
		})
		switch {
		case c == nil:
			o.log.fail(a.receipt, "the upstream has an effect that belongs to no call")
		case a.Undoes != "":
			o.judgeReversal(c, a)
			c.reversal = cmp.Or(c.reversal, a)
		default:
			o.judgeEffect(c, a)
			c.effect = cmp.Or(c.effect, a)
		}
	}
}

// spent is what the upstream has taken under an agent's budget. A refund gives nothing back.
func (o *oracle) spent(a *agent) (sum int) {
	for _, c := range o.calls {
		if c.agent == a && c.tool.budgeted() && c.effect != nil {
			sum += c.effect.Amount
		}
	}
	return sum
}

// otherWrites returns the other calls by which c's agent has had an effect on the same upstream.
func (o *oracle) otherWrites(c *call) []*call {
	return o.callsWhere(func(other *call) bool {
		return other != c && other.agent == c.agent && other.tool.protocol == c.tool.protocol && other.effect != nil
	})
}
