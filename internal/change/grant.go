package change

import (
	"cmp"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/records"
	"toolgate/ledger"
	"toolgate/rules"
)

// A call that a grant admits commits only if the grant's list and count are as it read them. So on any
// number of replicas the count is exact, and no call is admitted once a revocation has changed the list.

// catchUpGrace is how long the request that gave or revoked a grant has to itself, to deal with the calls that were waiting.
const catchUpGrace = 2 * time.Second

// Grant returns a grant, or nil.
func (tx *Tx) Grant(id string) *grant.Grant { return records.Grants.Get(tx.Tx, id) }

// SaveGrant stores a change to a grant.
func (tx *Tx) SaveGrant(g *grant.Grant) { records.Grants.Put(tx.Tx, g.ID, g) }

// GrantsLike returns the grants that have not ended for the caller and tool of this one, which need not be stored.
func (tx *Tx) GrantsLike(g *grant.Grant) []grant.Cover { return tx.covers(tx.listOf(g)) }

func (tx *Tx) listOf(g *grant.Grant) string {
	return tx.Digests.GrantListID(g.Caller, g.Upstream, g.Tool)
}

func (tx *Tx) covers(list string) []grant.Cover {
	return *cmp.Or(records.GrantLists.Get(tx.Tx, list), new([]grant.Cover))
}

// CoveringGrant returns the oldest live grant that covers a new call, or nil. It reads
// nothing unless the call would be held on terms that allow grants.
func (tx *Tx) CoveringGrant(matched *Matched, verdict rules.Verdict, session string) *grant.Cover {
	tool := matched.Tool
	if terms, _ := tool.Approval(verdict.Risk); !terms.Grants.Allowed() {
		return nil
	}
	covers := tx.covers(tx.Digests.GrantListID(matched.Scope.Caller, tool.Upstream.Name, tool.Name))
	for c := range tx.Setup.Covering(covers, tool, &matched.Scope, verdict, session) {
		if tx.GrantHasRoom(c) {
			return c
		}
	}
	return nil
}

// GrantHasRoom reports whether a grant has time and calls left.
func (tx *Tx) GrantHasRoom(c *grant.Cover) bool {
	return tx.Now.Before(c.ExpiresAt) && tx.GrantUses(c.ID) < c.Calls
}

// GrantUses counts the calls that a grant has admitted.
func (tx *Tx) GrantUses(id string) int { return *cmp.Or(records.GrantUses.Get(tx.Tx, id), new(0)) }

// UnrevokedGrant returns the grant that has admitted a call, unless that has been revoked or is no longer kept.
// Its time and its count do not matter any more, since the call has had its share.
func (tx *Tx) UnrevokedGrant(rec *call.Call) *grant.Cover {
	if rec.Grant != nil {
		if g := tx.Grant(rec.Grant.ID); g != nil && g.Revocation == nil {
			return &g.Cover
		}
	}
	return nil
}

// SpendGrant counts a call against a grant that has room for it. The count is not given back, whatever becomes of the call.
func (tx *Tx) SpendGrant(c *grant.Cover) {
	uses := tx.GrantUses(c.ID) + 1
	records.GrantUses.Put(tx.Tx, c.ID, &uses)
	if uses < c.Calls {
		return
	}
	if g := tx.Grant(c.ID); g != nil {
		tx.EndGrant(g)
	}
}

// GiveGrant puts a grant in force, along with the approval of its call.
func (tx *Tx) GiveGrant(g *grant.Grant, approved *call.Call) {
	g.ID, g.CatchUpAt = string(call.NewID()), tx.Now.Add(catchUpGrace)
	g.SweepAt = g.ExpiresAt.Add(max(approved.Hold.Expires, tx.Setup.Config.Retention.Bodies))
	approved.Hold.Granted = g.ID
	tx.Save(approved)
	tx.SaveGrant(g)
	records.GrantLists.Put(tx.Tx, tx.listOf(g), new(append(slices.Clip(tx.GrantsLike(g)), g.Cover)))
	tx.Record(grantEntry(g, ledger.Entry{Event: ledger.GrantGiven, Reviewer: g.Givers[len(g.Givers)-1].Name, Count: g.Calls, Until: g.ExpiresAt}))
}

// RevokeGrant ends a grant at a reviewer's word. It does nothing for one that is nil or has been revoked.
func (tx *Tx) RevokeGrant(g *grant.Grant, by approvals.Vote) {
	if g == nil || g.Revocation != nil {
		return
	}
	g.Revocation, g.CatchUpAt = &by, tx.Now.Add(catchUpGrace)
	tx.EndGrant(g)
	tx.Record(grantEntry(g, ledger.Entry{Event: ledger.GrantRevoked, Reviewer: by.Reviewer.Name}))
	tx.UseReserve() // the calls that it admits may be what has filled the store
}

// RevokeGrantGivenWith is for a call that has just been rejected: a grant rests on the approval that it came with.
func (tx *Tx) RevokeGrantGivenWith(rec *call.Call) {
	if id := rec.Hold.Granted; id != "" {
		tx.RevokeGrant(tx.Grant(id), *rec.Hold.Rejection)
	}
}

// EndGrant takes a grant out of its list.
func (tx *Tx) EndGrant(g *grant.Grant) {
	g.Ended = true
	tx.SaveGrant(g)
	if others := slices.DeleteFunc(slices.Clone(tx.GrantsLike(g)), func(c grant.Cover) bool { return c.ID == g.ID }); len(others) > 0 {
		records.GrantLists.Put(tx.Tx, tx.listOf(g), &others)
	} else {
		records.GrantLists.Delete(tx.Tx, tx.listOf(g))
	}
}

func grantEntry(g *grant.Grant, e ledger.Entry) ledger.Entry {
	e.Grant, e.Givers, e.Call, e.Risk = g.ID, g.GiverNames(), string(g.Call), g.Risk.String()
	e.Agent, e.Tenant, e.Upstream, e.Tool = g.Caller.Name(), g.Caller.Tenant, g.Upstream, g.Tool
	return e
}
