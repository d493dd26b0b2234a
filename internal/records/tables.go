// Package records lists everything that the gateway stores: each table, with
// its key prefix, its indexes and the time at which its records need work.
//
// Stores that users already have depend on all of it. Never change a prefix, the
// name of an index, the layout of an index value or a CBOR field number.
package records

import (
	"time"

	"toolgate/compensate"
	"toolgate/internal/breaker"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/mark"
	"toolgate/internal/pause"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// The tables, apart from those in saga.go and grant.go. Two prefixes are taken elsewhere: "K" is the vault's root key,
// and "L" starts the ledger's records.
var (
	// Calls, and the three tables after it, are by call ID. The large parts of a
	// call are kept apart, so that a change of state does not rewrite them.
	Calls   = txn.Table[call.Call]{Prefix: 'c', Due: callDue, Index: callIndexes, Watched: true}
	Bodies  = txn.Table[Body]{Prefix: 'q'}
	Answers = txn.Table[request.Answer]{Prefix: 'a'}
	Undos   = txn.Table[[]compensate.Undo]{Prefix: 'd'}
	// UndoAnswers has the latest answer to each of a call's Undos, for people to read.
	UndoAnswers = txn.Table[map[int]*request.Answer]{Prefix: 'A'}
	// Pieces has the large bodies, by PieceIDs, and Loose those of them that have no call yet, by its ID.
	Pieces = txn.Table[[]byte]{Prefix: 'p'}
	Loose  = txn.Table[LoosePieces]{Prefix: 'l', Due: deleteAt(func(l *LoosePieces) time.Time { return l.SweepAt })}
	// Readings has what a call's target has looked like since the call ran, by call ID.
	Readings = txn.Table[compensate.Readings]{Prefix: 'v'}

	// Stretches sums up the list of calls, by each one's From.
	Stretches = txn.Table[Stretch]{Prefix: 'C', Due: stretchDue, Index: stretchIndexes}

	// Keys has the call that answers an idempotency key, by Digester.KeyID. It
	// also has the call behind an MCP request or task, by Digester.MCPID, and behind a host's run of a tool, by Digester.HookID.
	Keys = txn.Table[Binding]{Prefix: 'k', Due: bindingDue}
	// Fingerprints has the call that identical requests may join, by the ID of its fingerprint.
	Fingerprints = txn.Table[Binding]{Prefix: 'f', Due: bindingDue}
	// Windows has the dedupe windows that a caller's next write closes, by Digester.WindowsID.
	Windows = txn.Table[OpenWindows]{Prefix: 'w', Hot: true, Due: deleteAt(func(w *OpenWindows) time.Time { return w.SweepAt })}
	// UnknownWrites has the unknown calls that block writes like them, by the ID of their effect digest.
	UnknownWrites = txn.Table[[]call.ID]{Prefix: 'u'}
	// HoldCounts has a caller's number of pending holds, by Digester.HoldCountID.
	HoldCounts = txn.Table[int]{Prefix: 'h', Hot: true}
	// Accounts has what has been spent of a budget, by Digester.AccountID.
	Accounts = txn.Table[budget.Account]{Prefix: 'b', Hot: true, Due: deleteAt((*budget.Account).EmptyAt)}

	// AgentMarks is by Digester.MarksID, and SessionMarks by Digester.SessionKey.
	AgentMarks   = txn.Table[mark.Agent]{Prefix: 'X', Hot: true, Due: deleteAt((*mark.Agent).Until)}
	SessionMarks = txn.Table[mark.Session]{Prefix: 'x', Due: deleteAt(func(s *mark.Session) time.Time { return s.Until })}

	// MCPSessions has the MCP sessions whose clients have roots, and an empty one for each whose client opens links, by Digester.MCPID.
	MCPSessions = txn.Table[MCPSession]{Prefix: 'm', Watched: true, Due: deleteAt(func(s *MCPSession) time.Time { return s.SweepAt })}
	// ToolDefinitions is by Digester.DefinitionID.
	ToolDefinitions = txn.Table[ToolDefinition]{Prefix: 'D', Due: deleteAt(func(d *ToolDefinition) time.Time { return d.SweepAt })}

	// Workspaces has the folder in which a coding agent's session began, by Digester.SessionKey.
	Workspaces = txn.Table[Workspace]{Prefix: 'W', Due: deleteAt(func(w *Workspace) time.Time { return w.SweepAt })}

	// Outages has an upstream's outage, and the unknown calls that may become one, by its name.
	Outages = txn.Table[breaker.Record]{Prefix: 'O', Hot: true, Due: outageDue}

	// Notices has the notifications that are not delivered yet, by their ID.
	Notices = txn.Table[QueuedNotice]{Prefix: 'n', Index: noticeIndexes}

	// Sessions has reviewers' sessions, by Digester.SessionID.
	Sessions = txn.Table[Session]{Prefix: 'S', Due: deleteAt(func(s *Session) time.Time { return s.ExpiresAt })}
	// PasswordTries is by Digester.PasswordTriesID.
	PasswordTries = txn.Table[RecentTries]{Prefix: 'T', Hot: true, Due: deleteAt(func(t *RecentTries) time.Time { return t.ForgottenAt })}

	// Pauses has one record, from the first pause on.
	Pauses = txn.Table[pause.Set]{Prefix: 'Z', Watched: true}
	// InForce has one record: the policy that was last taken up.
	InForce = txn.Table[PolicyInForce]{Prefix: 'M'}
	// Tampering has one record while the latest verification of the ledger has failed.
	Tampering = txn.Table[FailedVerification]{Prefix: 'V'}
	// Walk has one record: how far retention has got.
	Walk = txn.Table[WalkProgress]{Prefix: 'R'}
	// Fleet has one record: the gateways that share the store.
	Fleet = txn.Table[Replicas]{Prefix: 'P'}
	// WriteTest has one record, which is written only to see whether it can be.
	WriteTest = txn.Table[time.Time]{Prefix: 'y'}
)

// The indexes, besides the lanes of due work in package txn.
const (
	// allCalls and allSagas list every one, oldest first. Each also starts the
	// names of the lists by state, such as "calls/held".
	allCalls store.Index = "calls"
	allSagas store.Index = "sagas"
	// heldByEffect lists the calls that were ever held, by their effect digest.
	// Calls that pass are left out, to spare them the write.
	heldByEffect store.Index = "calls/twins"
	// heldByVotes lists the held calls that have approvals, so that the inbox can tell when one gets another.
	heldByVotes store.Index = "calls/voted"
	// allStretches is StretchList's.
	allStretches store.Index = "stretches"
	// NoticeQueues lists notices by destination, and then by due time.
	NoticeQueues store.Index = "notices"
)

// NoticeTopic is woken when a notice is queued. The only other topics are those of the records in Watched tables.
const NoticeTopic store.Topic = "notices"

// SenderGrace is how long after its deadline a send is left to the process that
// made it, which can still record the timeout itself if it is alive.
const SenderGrace = time.Second

func callDue(rec *call.Call) (txn.Lane, time.Time) {
	switch {
	case rec.State == call.Sending:
		return txn.Sends, rec.Send.Deadline.Add(SenderGrace)
	case rec.State == call.Unknown:
		return txn.Timers, rec.ProbeAt
	case rec.State.Pending():
		return txn.Timers, rec.Hold.DueAt()
	default:
		return txn.Sweeps, rec.SweepAt
	}
}

var bindingDue = deleteAt(func(b *Binding) time.Time { return b.SweepAt })

// deleteAt is the Due of a table whose records only ever need deleting.
func deleteAt[T any](at func(*T) time.Time) func(*T) (txn.Lane, time.Time) {
	return func(record *T) (txn.Lane, time.Time) { return txn.Sweeps, at(record) }
}
