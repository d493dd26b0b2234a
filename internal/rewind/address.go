package rewind

import (
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/ledger"
)

// lookUpAddresses is for calls of store format 1, which do not say where they were sent. Their
// ledger entries name the manifest that was in force, and that does. It notes, for each
// such call that it finds there, whether the address and the environment were today's.
func (x *examination) lookUpAddresses(newestFirst []Candidate) error {
	wanted, query := map[call.ID]bool{}, ledger.Query{Filter: ledger.Filter{Event: ledger.CallSending}, Limit: 1000}
	for _, c := range slices.Backward(newestFirst) {
		if rec := c.Call; refusalByRecord(rec) == nil && rec.Send.Address == 0 {
			if len(wanted) == 0 {
				query.Since = rec.Send.At
			}
			wanted[c.ID], query.Until = true, rec.Send.At.Add(time.Millisecond)
		}
	}
	x.sameAddress = map[call.ID]bool{}
	type upstreamThen struct{ manifest, upstream string }
	compared := map[upstreamThen]bool{}
	for more := len(wanted) > 0; more; {
		page, err := x.db.Ledger.Entries(x.ctx, query)
		if err != nil {
			return err
		}
		x.archivedUntil = page.Archived.Until
		for _, e := range page.Entries {
			if !wanted[call.ID(e.Call)] {
				continue
			}
			then := upstreamThen{e.Manifest, e.Upstream}
			if _, done := compared[then]; !done {
				stored, err := x.db.Ledger.Manifest(x.ctx, e.Manifest)
				if err != nil {
					return err
				}
				compared[then] = x.setup.Manifest.SameAddress(stored, e.Upstream)
			}
			x.sameAddress[call.ID(e.Call)] = compared[then] // a later send replaces one that had no effect
		}
		query.Cursor, more = page.Next, page.Next != ""
	}
	return nil
}
