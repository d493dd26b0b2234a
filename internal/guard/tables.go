package guard

import (
	"time"

	"toolgate/compensate"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Body is what a call asked for.
type Body struct {
	Request request.Request `cbor:"1,keyasint"`
	// Before is the snapshot read ahead of the write; nil if there is none.
	Before *request.Answer `cbor:"2,keyasint,omitempty"`
	// Host is the one the agent addressed.
	Host string `cbor:"3,keyasint,omitempty"`
	// Drift is the digest that the MCP tool had, if that was not its pin.
	Drift string `cbor:"4,keyasint,omitempty"`
}

// binding ties an idempotency key or a fingerprint to a call.
type binding struct {
	Call    call.ID   `cbor:"1,keyasint"`
	SweepAt time.Time `cbor:"2,keyasint"`
}

// The prefixes of the tables. "K" is the vault's, and "L" the ledger's.
const (
	accountPrefix     = 'b'
	answerPrefix      = 'a'
	bodyPrefix        = 'q'
	callPrefix        = 'c'
	fingerprintPrefix = 'f'
	holdCountPrefix   = 'h'
	keyPrefix         = 'k'
	sagaPrefix        = 's'
	twinPrefix        = 'u'
	undoPrefix        = 'd'
)

// ownerGrace lets a living sender record its own timeout before the flight is
// taken for lost.
const ownerGrace = time.Second

var (
	// By call ID.
	calls   = txn.Table[call.Call]{Prefix: callPrefix, Due: callDue, Index: callIndex, Watched: true}
	bodies  = txn.Table[Body]{Prefix: bodyPrefix}
	answers = txn.Table[request.Answer]{Prefix: answerPrefix}
	undos   = txn.Table[[]compensate.Undo]{Prefix: undoPrefix}

	// By a digest of caller, upstream and key.
	keys = txn.Table[binding]{Prefix: keyPrefix, Due: bindingDue}
	// By fingerprint, for calls that identical requests may join.
	fingerprints = txn.Table[binding]{Prefix: fingerprintPrefix, Due: bindingDue}
	// By twin digest: the unknown calls that block writes like them.
	twins = txn.Table[[]call.ID]{Prefix: twinPrefix}
	// By a digest of the caller: its pending holds.
	holdCounts = txn.Table[int]{Prefix: holdCountPrefix, Hot: true}
	// By a digest of budget and bucket.
	accounts = txn.Table[budget.Account]{Prefix: accountPrefix, Due: accountDue, Hot: true}
	// By saga ID.
	sagas = txn.Table[compensate.Saga]{Prefix: sagaPrefix, Due: sagaDue, Index: sagaIndex, Watched: true, Hot: true}
)

// short makes a record's ID from a keyed digest. Half of one is enough, since
// nobody without the key can search for a collision.
func short(d request.Digest) string { return string(d[:16]) }

func callDue(rec *call.Call) (txn.Lane, time.Time) {
	switch {
	case rec.State == call.Sending:
		return txn.Sends, rec.Send.Deadline.Add(ownerGrace)
	case rec.State == call.Unknown:
		return txn.Timers, rec.ProbeAt
	case rec.State.Pending():
		return txn.Timers, rec.Hold.DueAt()
	default:
		return txn.Sweeps, rec.SweepAt
	}
}

func sagaDue(s *compensate.Saga) (txn.Lane, time.Time) {
	if _, action := s.InFlight(); action != nil {
		return txn.Sends, action.At.Add(ownerGrace)
	}
	if s.State.Final() {
		return txn.Sweeps, s.SweepAt
	}
	return txn.Timers, s.DueAt
}

func bindingDue(b *binding) (txn.Lane, time.Time) { return txn.Sweeps, b.SweepAt }

func accountDue(a *budget.Account) (txn.Lane, time.Time) { return txn.Sweeps, a.EmptyAt() }

// The lists. Calls and sagas that wait for a person are also listed by state.
const (
	allCalls store.Index = "calls"
	allSagas store.Index = "sagas"
)

// inboxTopic is woken when a call or saga starts or stops waiting for a person.
const inboxTopic store.Topic = "inbox"

func callList(state call.State) store.Index {
	if state.Pending() || state == call.Unknown {
		return allCalls + "/" + store.Index(state)
	}
	return allCalls
}

func sagaList(state compensate.State) store.Index {
	if state == "" || state.Final() {
		return allSagas
	}
	return allSagas + "/" + store.Index(state)
}

func callIndex(rec *call.Call) []store.Member {
	members := listed(string(rec.ID), allCalls, callList(rec.State))
	if rec.Hold != nil {
		members = append(members, twinMember(rec))
	}
	return members
}

// sagaOrder is how a saga's creation time starts its value in a list.
const sagaOrder = "20060102T150405.000"

func sagaIndex(s *compensate.Saga) []store.Member {
	return listed(s.CreatedAt.Format(sagaOrder)+s.ID, allSagas, sagaList(s.State))
}

func listed(value string, all, byState store.Index) []store.Member {
	members := append(make([]store.Member, 0, 3), store.Member{Index: all, Value: value})
	if byState != all {
		members = append(members, store.Member{Index: byState, Value: value})
	}
	return members
}
