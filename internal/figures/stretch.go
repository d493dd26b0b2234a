// Package figures counts calls, and finds the few of some kind among millions, without reading them all.
//
// Calls have one index, by age, since each further one would slow every write. So a job follows
// that list and sums up each run of 2,000 calls in a records.Stretch. Whatever no stretch covers,
// the newest calls above all, is read from the calls themselves.
package figures

import (
	"encoding/binary"
	"iter"
	"strconv"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
)

// Point is what a stretch keeps of one call, besides its kind.
type Point struct {
	// made is the time in its ID, and at its call.Call.Time, in Unix milliseconds.
	made, at int64
	// Waited is the time until people decided on it, if they have.
	Waited time.Duration
}

// At is the call's call.Call.Time.
func (p Point) At() time.Time { return time.UnixMilli(p.at) }

// summarize puts calls, oldest first, into rows. It passes over nil.
func summarize(calls []*call.Call) (rows []records.StretchRow) {
	type place struct {
		row      int
		lastMade int64
	}
	places := map[string]*place{}
	for _, rec := range calls {
		if rec == nil {
			continue
		}
		kind := records.KindOf(rec)
		key := keyOf(kind)
		p := places[key]
		if p == nil {
			p = &place{row: len(rows)}
			places[key], rows = p, append(rows, records.StretchRow{Kind: kind})
		}
		row, made := &rows[p.row], rec.ID.Time().UnixMilli()
		_, waited := rec.Decision()
		for _, n := range [...]int64{made - p.lastMade, rec.Time().UnixMilli() - made, waited.Milliseconds()} {
			row.Times = binary.AppendVarint(row.Times, n)
		}
		if p.lastMade = made; mayChange(rec) {
			row.Open = append(row.Open, string(rec.ID))
		}
	}
	return rows
}

// mayChange reports whether a call is unfinished, or is one whose host may still say how it ended.
func mayChange(rec *call.Call) bool { return !rec.State.Final() || rec.AwaitsReport(time.Now()) }

func keyOf(k records.CallKind) string {
	key := make([]byte, 0, 128)
	for _, part := range append([]string{k.Tenant, k.Agent, k.Upstream, k.Tool, string(k.Verdict), string(k.Decision), string(k.State), strconv.FormatBool(k.Settled)}, k.Reasons...) {
		key = append(binary.AppendUvarint(key, uint64(len(part))), part...)
	}
	return string(key)
}

// points yields a row's calls, oldest first, each with its place in the row.
func points(row records.StretchRow) iter.Seq2[int, Point] {
	return func(yield func(int, Point) bool) {
		rest := row.Times
		next := func() int64 {
			n, size := binary.Varint(rest)
			rest = rest[size:]
			return n
		}
		var p Point
		for i := 0; len(rest) > 0; i++ {
			p.made += next()
			p.at = p.made + next()
			p.Waited = time.Duration(next()) * time.Millisecond
			if !yield(i, p) {
				return
			}
		}
	}
}
