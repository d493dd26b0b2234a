// Package ledger records what the gateway decided, and proves that the record
// has not been changed.
package ledger

import (
	"strings"
	"time"
)

// Event is what an entry records.
type Event string

// The events of a call. A change of state is named after the new state.
const (
	CallRead       Event = "call.read"
	CallDenied     Event = "call.denied"
	CallHeld       Event = "call.held"
	CallVoted      Event = "call.voted"
	CallApproved   Event = "call.approved"
	CallRejected   Event = "call.rejected"
	CallRevoked    Event = "call.revoked"
	CallExpired    Event = "call.expired"
	CallCancelled  Event = "call.cancelled"
	CallSending    Event = "call.sending"
	CallSucceeded  Event = "call.succeeded"
	CallFailed     Event = "call.failed"
	CallNotSent    Event = "call.not_sent"
	CallUnknown    Event = "call.unknown"
	CallJoined     Event = "call.joined"
	CallReplayed   Event = "call.replayed"
	CallRefused    Event = "call.refused"
	CallDisputed   Event = "call.disputed"
	CallReconciled Event = "call.reconciled"
	CallResolved   Event = "call.resolved"
	// CallRunRequested is a reviewer's word to send an approved call without waiting for its agent.
	CallRunRequested      Event = "call.run_requested"
	CallCredentialRenewed Event = "call.credential_renewed"
	// CallTakenUp is an agent's sending of a reviewer's counter-offer.
	CallTakenUp Event = "call.taken_up"
	// CallAllowed lets a coding agent's host run a tool. CallRan is its report that it has, with no word of how that ended.
	CallAllowed Event = "call.allowed"
	CallRan     Event = "call.ran"
)

// The events of a saga and of its undos.
const (
	SagaOpened         Event = "saga.open"
	SagaCompleted      Event = "saga.completed"
	SagaCompensating   Event = "saga.compensating"
	SagaCompensated    Event = "saga.compensated"
	SagaNeedsAttention Event = "saga.needs_attention"
	SagaResolved       Event = "saga.resolved"
	UndoRequested      Event = "undo.requested"
	UndoSending        Event = "undo.sending"
	UndoSucceeded      Event = "undo.succeeded"
	UndoFailed         Event = "undo.failed"
	UndoNotSent        Event = "undo.not_sent"
	UndoUnknown        Event = "undo.unknown"
	UndoChanged        Event = "undo.changed"
	UndoOverwrite      Event = "undo.overwrite"
	UndoSkipped        Event = "undo.skipped"
)

// The events of a pause. Their agent, tenant, upstream and tool are those that it stops.
const (
	PauseStarted Event = "pause.started"
	PauseLifted  Event = "pause.lifted"
)

// The events of a grant. Their call is the one that was approved.
const (
	GrantGiven   Event = "grant.given"
	GrantRevoked Event = "grant.revoked"
)

// The events of a mark that is new to a session, or to all of an agent's. Their note lists the marks.
const (
	SessionMarked Event = "session.marked"
	AgentMarked   Event = "agent.marked"
)

// The events of the gateway's login at an upstream. The note of an end is its cause.
const (
	LoginStarted Event = "login.started"
	LoginEnded   Event = "login.ended"
)

// The events of the gateway itself.
const (
	Started         Event = "gateway.started"
	PolicyLoaded    Event = "policy.loaded"
	SignedIn        Event = "reviewer.signed_in"
	SecretChanged   Event = "secret.changed"
	HistoryAccepted Event = "ledger.history_accepted"
	// StoreMoved is the first new entry in a store that was filled from another. Its note names the two kinds.
	StoreMoved Event = "store.moved"
	// StoreReopened is an operator's putting a store that was moved back into service.
	StoreReopened Event = "store.reopened"
	// UpstreamDown and UpstreamUp are the start and the end of an outage. Since is when its first call left.
	UpstreamDown Event = "upstream.down"
	UpstreamUp   Event = "upstream.up"
	// Gap counts an agent's reads, replays and refusals that have no entries.
	Gap Event = "ledger.gap"
	// EntriesArchived says that Count entries have left the store for the archive file that its note names.
	EntriesArchived Event = "ledger.archived"
)

// Events lists them all.
var Events = []Event{
	CallRead, CallDenied, CallHeld, CallVoted, CallApproved, CallRejected, CallRevoked, CallExpired, CallCancelled, CallSending, CallSucceeded, CallFailed,
	CallNotSent, CallUnknown, CallJoined, CallReplayed, CallRefused, CallDisputed, CallReconciled, CallResolved, CallRunRequested, CallCredentialRenewed,
	SagaOpened, SagaCompleted, SagaCompensating, SagaCompensated, SagaNeedsAttention, SagaResolved,
	UndoRequested, UndoSending, UndoSucceeded, UndoFailed, UndoNotSent, UndoUnknown, UndoChanged, UndoOverwrite, UndoSkipped,
	CallAllowed, CallRan, CallTakenUp, GrantGiven, GrantRevoked, SessionMarked, AgentMarked, LoginStarted, LoginEnded,
	PauseStarted, PauseLifted, Started, PolicyLoaded, SignedIn, SecretChanged, HistoryAccepted, UpstreamDown, UpstreamUp, Gap, EntriesArchived,
	StoreMoved, StoreReopened,
}

// EventsNamed returns the events that a person may mean by what they typed: in any letter case,
// and with or without the part before the dot.
func EventsNamed(text string) (meant []Event) {
	name := strings.Join(strings.Fields(strings.ToLower(text)), "_")
	for _, event := range Events {
		if _, rest, _ := strings.Cut(string(event), "."); name == string(event) || name == rest || name == strings.Replace(string(event), ".", "_", 1) {
			meant = append(meant, event)
		}
	}
	return meant
}

// Entry is one line of the ledger. It says who, what and why, and never holds
// a body, a query value, a credential or a person's free text.
type Entry struct {
	// Seq is given by the commit, and is not part of what Encode returns.
	Seq   int64     `json:"seq"`
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`

	Call     string `json:"call,omitempty"`
	Saga     string `json:"saga,omitempty"`
	Pause    string `json:"pause,omitempty"`
	Agent    string `json:"agent,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Method   string `json:"method,omitempty"`

	Risk    string   `json:"risk,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
	// Shadow marks a verdict that was recorded but not acted on.
	Shadow      bool   `json:"shadow,omitzero"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Manifest is the SHA-256 of the policy in force.
	Manifest string `json:"manifest,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Grant stood in for the call's approval, or is what the entry is about. Givers are the reviewers who gave it.
	Grant  string   `json:"grant,omitempty"`
	Givers []string `json:"givers,omitempty"`
	// Amends is the call in whose place a reviewer offered this one.
	Amends string `json:"amends,omitempty"`

	// Status is the upstream's.
	Status int `json:"status,omitzero"`
	// Answer is a keyed digest of the upstream's answer.
	Answer string `json:"answer,omitempty"`
	// Count is how many entries were archived, or how many a gap stands for, with Since the time of the first. For a grant, Count is how many calls it may cover, and Until when it expires.
	Count int       `json:"count,omitzero"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Note is the gateway's own word for the cause, such as "timeout".
	Note string `json:"note,omitempty"`
}
