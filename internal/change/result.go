package change

import (
	"time"

	"toolgate/internal/backoff"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// Report is the result of an attempt to send a call, with all that is kept of it.
type Report struct {
	call.Result
	// Status is the upstream's; 0 where it gave none.
	Status int
	// Answer is nil where there was no whole one, and AnswerDigest is then empty.
	Answer       *request.Answer
	AnswerDigest string
	// NoRoomForBody says that the answer is kept without its body, as one that is too large is.
	NoRoomForBody bool
	// Delivered says that an agent is there to receive the result.
	Delivered bool
	// SentAs is nil where the process that made the attempt is gone.
	SentAs *Matched
	// ReadBy is set if the attempt reads the call's target once this is recorded, to when it gives that up.
	ReadBy time.Time
	// Streak is set if a breaker has counted the result, and it is unknown.
	Streak *breaker.Streak
}

// NewReport starts the report of the attempt that has this claim.
func NewReport(claim call.Claim, outcome call.State, cause call.Cause) Report {
	return Report{Result: call.Result{Claim: claim, Outcome: outcome, Cause: cause}}
}

// ApplyResult changes a call as call.Call.After says that a result should.
// Applying the same result twice changes nothing.
func (tx *Tx) ApplyResult(rec *call.Call, report Report) {
	switch next := rec.After(report.Result, tx.SagaEnded(rec), tx.Now); next.Consequence {
	case call.Accepted:
		tx.accept(rec, next, report, "")
	case call.Contradicts:
		tx.dispute(rec, next, report)
	case call.Ignored:
	}
}

// Resolve settles an unknown call on the word of a person or a probe. The
// answer, which may be nil, is what retries replay and what its undo reads.
func (tx *Tx) Resolve(rec *call.Call, resolution call.Resolution, cause call.Cause, answer *request.Answer) {
	resolution.At, resolution.Claim = tx.Now, rec.Send.Claim
	rec.Resolution, rec.Dispute, rec.Probes, rec.LastProbe = &resolution, "", 0, nil
	report := Report{Result: call.Result{Cause: cause}, Answer: answer}
	if answer == nil {
		tx.storeAnswer(rec, report) // a 5xx that was stored earlier is not its result
	} else {
		report.Status, report.AnswerDigest = answer.Status, tx.Digests.Answer(answer)
		tx.countSpace(rec.Caller.Name(), answer.Size())
	}
	tx.accept(rec, rec.SettledAs(resolution.Outcome, cause, tx.SagaEnded(rec), tx.Now), report, resolution.Reviewer)
}

func (tx *Tx) accept(rec *call.Call, next call.Next, report Report, reviewer string) {
	rec.Status, rec.Uncollected = report.Status, !report.Delivered
	if report.Answer != nil && next.Outcome != call.NotSent && rec.Dispute == "" {
		tx.storeAnswer(rec, report)
	}
	details := ledger.Entry{Reviewer: reviewer, Status: report.Status, Answer: report.AnswerDigest}
	if returnsToHold := next.State != next.Outcome; returnsToHold {
		// One entry says that the call was not sent, and the next what became of its hold.
		details.Event, details.Note = ledger.CallNotSent, string(report.Cause)
		tx.Record(CallEntry(rec, details))
		details = ledger.Entry{}
	}
	if next.State == call.Approved {
		tx.scheduleRerun(rec, report)
	}
	wasUnknown := rec.BlocksSameEffect()
	tx.Move(rec, next.State, next.Cause, details)
	if rec.State == call.Unknown {
		tx.noteUnknown(rec, report.Streak, wasUnknown)
	}
	if !report.ReadBy.IsZero() {
		tx.awaitReadAfterWrite(rec, report.ReadBy)
	}
	if next.State == call.Succeeded {
		tx.PlanUndo(rec, report.Answer, report.SentAs)
	}
}

// The pause before the gateway sends an approved call again doubles up to maxRerunPause.
const (
	firstRerunPause = time.Second
	maxRerunPause   = 5 * time.Minute
)

// scheduleRerun is for an approved call whose send had no effect. If it was the
// gateway's to send, it still is, unless only its agent can take it further or a
// person has just settled it: they may not expect it to leave again at their word.
func (tx *Tx) scheduleRerun(rec *call.Call, report Report) {
	if rec.Hold.RunAt.IsZero() || report.Cause == mcp.InputRequired || report.Cause == call.ByReviewer {
		rec.Hold.RunAt = time.Time{}
		return
	}
	pause := backoff.Doubling(firstRerunPause, rec.Reruns, maxRerunPause)
	if report.Answer != nil {
		pause = max(pause, backoff.RetryAfter(report.Answer.Header, tx.Now))
	}
	rec.Hold.RunAt = tx.Now.Add(pause)
	rec.Reruns++
}

// dispute puts a call back before a person, with the late answer as evidence.
func (tx *Tx) dispute(rec *call.Call, next call.Next, report Report) {
	rec.Dispute, rec.Status, rec.OutageSince = next.Outcome, report.Status, time.Time{}
	tx.storeAnswer(rec, report)
	tx.Record(CallEntry(rec, ledger.Entry{Event: ledger.CallDisputed, Status: report.Status, Answer: report.AnswerDigest, Note: string(next.Outcome)}))
	if next.State == call.Sending {
		tx.Save(rec)
		return
	}
	wasUnknown := rec.BlocksSameEffect()
	tx.Move(rec, next.State, next.Cause, ledger.Entry{})
	tx.noteUnknown(rec, nil, wasUnknown)
}

// storeAnswer deletes the call's answer if the report has none.
func (tx *Tx) storeAnswer(rec *call.Call, report Report) {
	limit := int64(tx.Setup.Config.Limits.Answer)
	if report.NoRoomForBody {
		limit = 0
	}
	kept := records.Storable(report.Answer, limit)
	rec.AnswerSize = kept.Size()
	records.Answers.Overwrite(tx.Tx, string(rec.ID), kept)
}
