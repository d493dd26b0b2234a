package change

import (
	"cmp"
	"slices"

	"toolgate/config"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/records"
	"toolgate/ledger"
)

// This file is who is told of an unknown call, and how such calls become an outage.
//
// Nobody can know that an unknown call is the first of an outage. So for the destinations that
// ask for outages, it waits in its upstream's record as a suspect. If a circuit then opens, the
// suspects become the outage's first calls. If not, those destinations are told of it after all.

// noteUnknown is for a call whose send has just ended unknown. The streak is nil unless a
// breaker counted that. Again says that the call was unknown before, so people know of it.
func (tx *Tx) noteUnknown(rec *call.Call, streak *breaker.Streak, again bool) {
	var untold []string
	if up := tx.Setup.Config.Upstreams[rec.Upstream]; up != nil && !up.Breaker.Off && rec.Dispute == "" {
		untold = tx.countTowardsOutage(rec, breaker.Failure{Circuit: breaker.CircuitOf(rec), At: tx.Now, QuietAt: tx.Now.Add(breaker.Quiet(up))}, streak, again)
	}
	if !again {
		notify.Enqueue(tx.Tx, tx.Setup.Config, notify.OfUnknown(rec, rec.Cause), untold...)
	}
}

// countTowardsOutage returns the destinations that are not to be told of the call now.
func (tx *Tx) countTowardsOutage(rec *call.Call, failure breaker.Failure, streak *breaker.Streak, again bool) (untold []string) {
	tripped := streak != nil && streak.Tripped
	// Many sends can time out at once. Those that add nothing to the record need no turn at it.
	if seen := records.Outages.Peek(tx.Tx, rec.Upstream); seen != nil {
		if o := seen[0].OutageOf(rec.Send.At, failure); o != nil && slices.Contains(o.Tenants, rec.Caller.Tenant) && !o.Fail(failure, tripped) {
			tx.label(rec, o)
			return o.Told
		}
	}

	record := cmp.Or(records.Outages.Get(tx.Tx, rec.Upstream), &breaker.Record{})
	outage := record.OutageOf(rec.Send.At, failure)
	switch {
	case outage != nil:
	case record.Begins(failure.Circuit, streak, tx.Setup.Config.Upstreams[rec.Upstream].Breaker.After):
		outage = tx.beginOutage(record, rec.Upstream, streak.Calls)
	case streak == nil, again, len(record.Suspects) >= breaker.MaxSuspects:
		return nil
	default:
		for _, name := range notify.Wanting(tx.Setup.Config, config.UpstreamDown, rec.Caller.Tenant) {
			if tx.Setup.Config.Notifications[name].Wants(config.CallUnknown, rec.Caller.Tenant) {
				untold = append(untold, name)
			}
		}
		record.AddSuspect(breaker.Suspect{Failure: failure, Call: rec.ID, Cause: rec.Cause, Untold: untold})
		records.Outages.Put(tx.Tx, rec.Upstream, record)
		return untold
	}
	outage.Fail(failure, tripped)
	tx.addToOutage(outage, rec)
	records.Outages.Put(tx.Tx, rec.Upstream, record)
	return outage.Told
}

// beginOutage makes one out of a record's suspects, and the calls that have tripped a breaker.
func (tx *Tx) beginOutage(record *breaker.Record, upstream string, streak []call.ID) *breaker.Outage {
	outage, suspects := &breaker.Outage{Since: tx.Now}, record.Suspects
	var first []*call.Call
	for _, id := range streak {
		if rec := tx.Call(id); rec != nil && rec.BlocksSameEffect() && rec.OutageSince.IsZero() {
			first = append(first, rec)
		}
	}
	for _, suspect := range suspects {
		if rec := tx.Call(suspect.Call); rec != nil {
			first = append(first, rec)
		}
	}
	for _, rec := range first {
		if rec.Send.At.Before(outage.Since) {
			outage.Since = rec.Send.At
		}
	}
	record.Outage, record.Suspects = outage, nil
	tx.Record(ledger.Entry{Event: ledger.UpstreamDown, Upstream: upstream, Since: outage.Since})
	for _, rec := range first {
		tx.addToOutage(outage, rec)
	}
	for _, suspect := range suspects {
		tx.tellOfSuspect(suspect, outage.Told) // a reload may have left a destination asking only for calls
	}
	return outage
}

func (tx *Tx) addToOutage(outage *breaker.Outage, rec *call.Call) {
	if tx.label(rec, outage); !outage.Ended {
		tx.addTenant(outage, rec.Upstream, rec.Caller.Tenant)
	}
}

// addTenant also tells of the outage whoever hears of that tenant, and has not been told.
func (tx *Tx) addTenant(outage *breaker.Outage, upstream, tenant string) {
	if !slices.Contains(outage.Tenants, tenant) {
		outage.Tenants = append(outage.Tenants, tenant)
	}
	outage.Told = tx.tellOfOutage(notify.OfOutage(upstream, outage.Since), outage, outage.Told)
}

// label puts a call in an outage's group in the inbox, if it is unknown and needs no look of its own.
func (tx *Tx) label(rec *call.Call, outage *breaker.Outage) {
	if rec.BlocksSameEffect() && rec.Dispute == "" {
		rec.OutageSince = outage.Since
		tx.Save(rec)
	}
}

// tellOfOutage tells each destination that wants the notice for any of the outage's tenants,
// unless it is among those told. It returns them, and the others that it has told.
func (tx *Tx) tellOfOutage(notice records.Notice, outage *breaker.Outage, told []string) []string {
	cfg := tx.Setup.Config
	for _, tenant := range outage.Tenants {
		for _, name := range notify.Wanting(cfg, notice.Event, tenant) {
			if slices.Contains(told, name) {
				continue
			}
			if notice.Tenant = ""; len(cfg.Notifications[name].Tenants) > 0 {
				notice.Tenant = tenant
			}
			notify.EnqueueFor(tx.Tx, cfg, name, notice)
			told = append(told, name)
		}
	}
	return told
}

// tellOfSuspect sends what was held back, as of when the call became unknown.
func (tx *Tx) tellOfSuspect(suspect breaker.Suspect, except []string) {
	for _, name := range suspect.Untold {
		if rec := tx.Call(suspect.Call); rec != nil && !slices.Contains(except, name) {
			notice := notify.OfUnknown(rec, suspect.Cause)
			notice.At = suspect.Failure.At
			notify.EnqueueFor(tx.Tx, tx.Setup.Config, name, notice)
		}
	}
}

// AdvanceOutage brings an upstream's record up to date with a process's news, and with the time.
func (tx *Tx) AdvanceOutage(upstream string, news breaker.News) {
	record := cmp.Or(records.Outages.Get(tx.Tx, upstream), &breaker.Record{})
	begins := record.LacksOutageFor(news)
	if begins {
		outage := tx.beginOutage(record, upstream, nil)
		if len(outage.Tenants) == 0 {
			tx.addTenant(outage, upstream, "")
		}
		outage.UnhealthyAt = news.FailingSince
	}
	progress := record.Advance(news, tx.Now)
	if !begins && !progress.Changed {
		return
	}
	tx.UseReserve() // it adds only the notifications that it owes
	for _, suspect := range progress.Cleared {
		tx.tellOfSuspect(suspect, nil)
	}
	if progress.Ended {
		tx.Record(ledger.Entry{Event: ledger.UpstreamUp, Upstream: upstream, Since: record.Outage.Since})
		tx.tellOfOutage(notify.OfRecovery(upstream, record.Outage.Since, progress.Untried), record.Outage, nil)
	}
	if record.Outage == nil && len(record.Suspects) == 0 {
		record = nil
	}
	records.Outages.Put(tx.Tx, upstream, record)
}
