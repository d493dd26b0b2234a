package records

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Stretch sums up a run of the list of calls, in a few bytes for each. Package figures makes and reads
// them. They follow from the calls alone, so any may be deleted.
type Stretch struct {
	// It has the calls with From <= ID < To.
	From string `cbor:"1,keyasint"`
	To   string `cbor:"2,keyasint"`
	// Size counts them.
	Size int          `cbor:"3,keyasint"`
	Rows []StretchRow `cbor:"4,keyasint"`
	// CheckAt is when it is next compared with the calls.
	CheckAt time.Time `cbor:"5,keyasint"`
}

// StretchRow is the calls of a Stretch that are of one kind.
type StretchRow struct {
	Kind CallKind `cbor:"1,keyasint"`
	// Times has three varints for each call, all in milliseconds: the time in its ID, counted from that
	// of the call before; its call.Call.Time, counted from the first; and its wait for a decision.
	Times []byte `cbor:"2,keyasint"`
	// Open has the calls' IDs if their state was not final, so that they may have changed since.
	Open []string `cbor:"3,keyasint,omitempty"`
}

// CallKind is all that figures count calls by.
type CallKind struct {
	Tenant   string         `cbor:"1,keyasint,omitempty"`
	Agent    string         `cbor:"2,keyasint,omitempty"`
	Upstream string         `cbor:"3,keyasint,omitempty"`
	Tool     string         `cbor:"4,keyasint,omitempty"`
	Reasons  []string       `cbor:"5,keyasint,omitempty"`
	Verdict  config.Verdict `cbor:"6,keyasint"`
	Decision call.Decision  `cbor:"7,keyasint,omitempty"`
	State    call.State     `cbor:"8,keyasint"`
	// Settled says that a person or a probe gave them their state, which a late answer can still overturn.
	Settled bool `cbor:"9,keyasint,omitempty"`
}

// KindOf returns a call's kind.
func KindOf(rec *call.Call) CallKind {
	decision, _ := rec.Decision()
	return CallKind{
		Tenant: rec.Caller.Tenant, Agent: rec.Caller.Name(), Upstream: rec.Upstream, Tool: rec.Tool, Reasons: call.ReasonCodes(rec.Reasons),
		Verdict: rec.Verdict(), Decision: decision, State: rec.State, Settled: rec.Resolution != nil,
	}
}

// StretchList lists the stretches by their From, after a ">" since the first one's is empty.
var StretchList = List[Stretch]{Index: allStretches, table: &Stretches, idOffset: 1}

// StretchValue is the value in StretchList of a stretch with that From.
func StretchValue(from string) string { return ">" + from }

func stretchIndexes(s *Stretch) []store.Member {
	return []store.Member{{Index: allStretches, Value: StretchValue(s.From)}}
}

func stretchDue(s *Stretch) (txn.Lane, time.Time) { return txn.Sweeps, s.CheckAt }
