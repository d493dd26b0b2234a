package wire

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
)

// List is one page of a list. It may be short, or empty, and still have a Next.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the following page; empty on the last.
	Next string `json:"next"`
}

// AdminCall is what a reviewer is told of a call. Its summary and comments are
// other people's text, as they wrote it.
type AdminCall struct {
	Call      `json:",inline"`
	Summary   string        `json:"summary"`
	Agent     string        `json:"agent"`
	Tenant    string        `json:"tenant,omitempty"`
	Upstream  string        `json:"upstream"`
	Method    string        `json:"method"`
	Effect    config.Effect `json:"effect"`
	Cause     call.Cause    `json:"cause,omitempty"`
	Shadow    bool          `json:"shadow,omitzero"`
	CreatedAt time.Time     `json:"created_at"`
	SentAt    time.Time     `json:"sent_at,omitzero"`
	EndedAt   time.Time     `json:"ended_at,omitzero"`
	// PausedBy is a pause that keeps a held or approved call from leaving.
	PausedBy string `json:"paused_by,omitempty"`
	// User, Intent and Session are what the agent claims. The gateway cannot check them.
	User    string `json:"user,omitempty"`
	Intent  string `json:"intent,omitempty"`
	Session string `json:"session,omitempty"`
	// Grant stood in for the call's approval: the call passed under it, or was released by it from its hold.
	Grant *call.GrantUse `json:"grant,omitempty"`
	// Amends is the call in whose place a reviewer offered this one.
	Amends call.ID `json:"amends,omitempty"`
	// Status is the upstream's.
	Status     int         `json:"status,omitzero"`
	Hold       *Hold       `json:"hold,omitempty"`
	Resolution *Resolution `json:"resolution,omitempty"`
	// Dispute is a late answer that contradicts the resolution.
	Dispute call.State `json:"dispute,omitempty"`
	// Rewind is the saga that a person has made to undo it.
	Rewind string `json:"rewind,omitempty"`
	// UndoDetail says in words what Undo stands for. It is filled in only where one call is asked for.
	UndoDetail string `json:"undo_detail,omitempty"`
}

// Hold is a held call's terms and votes.
type Hold struct {
	// By is absent, unless the agent's owner must approve.
	By config.By `json:"by,omitempty"`
	// Quorum is 0 for a counter-offer that needs no approval.
	Quorum int      `json:"quorum"`
	Roles  []string `json:"roles,omitempty"`
	// Also is what else is needed, where a server may take the call for another tool's.
	Also approvals.Needs `json:"also,omitempty"`
	// StillNeeded is the approvals that a held call lacks.
	StillNeeded approvals.Needs `json:"still_needed,omitempty"`

	Run       config.Run `json:"run"`
	Approvals []Vote     `json:"approvals"`
	Rejection *Vote      `json:"rejection,omitempty"`
	// RunAt is when the gateway next sends an approved call by itself; absent if it waits for its agent.
	RunAt time.Time `json:"run_at,omitzero"`
	// Granted is the ID of the grant that was given with the approval.
	Granted string `json:"granted,omitempty"`
	// Proposed marks a counter-offer that its agent has not sent. Until it has, nothing sends it.
	Proposed bool `json:"proposed,omitzero"`
}

// Vote is one reviewer's decision.
type Vote struct {
	Reviewer string    `json:"reviewer"`
	Comment  string    `json:"comment,omitempty"`
	At       time.Time `json:"at"`
	// Offer is the grant that the reviewer offered with an approval. It was given only if the hold has Granted.
	Offer *GrantOffer `json:"offer,omitzero"`
	// ByGrant marks a vote that a grant of the reviewer's has cast. They have not seen this call.
	ByGrant bool `json:"by_grant,omitzero"`
}

// Resolution is how an unknown call was settled. A probe leaves Reviewer empty.
type Resolution struct {
	Outcome call.State `json:"outcome"`
	Vote    `json:",inline"`
}

func newVote(v *approvals.Vote) *Vote {
	if v == nil {
		return nil
	}
	return &Vote{Reviewer: v.Reviewer.Name, Comment: v.Comment, At: v.At, Offer: NewGrantOffer(v.Offer), ByGrant: v.ByGrant}
}

// methodRoom bounds a method, which an agent may make as long as its headers.
const methodRoom display.Room = 200

// NewAdminCall describes a call. The config says whose approvals still count.
func NewAdminCall(rec *call.Call, cfg *config.Config) AdminCall {
	out := AdminCall{
		Call: NewCall(rec), Summary: rec.Summary, Agent: rec.Caller.Name(), Tenant: rec.Caller.Tenant,
		Upstream: rec.Upstream, Method: display.Clip(rec.Method, methodRoom), Effect: rec.Effect, Cause: rec.Cause, Shadow: rec.Shadow,
		CreatedAt: rec.CreatedAt, EndedAt: rec.EndedAt, Status: rec.Status, Dispute: rec.Dispute, Rewind: rec.Rewind,
		User: rec.Attribution.User, Intent: rec.Attribution.Intent, Session: rec.Attribution.Session,
		Grant: rec.Grant, Amends: rec.Amends,
	}
	if rec.Send != nil {
		out.SentAt = rec.Send.At
	}
	if h := rec.Hold; h != nil {
		out.Hold = &Hold{By: h.By, Quorum: h.Quorum, Roles: h.Roles, Run: h.Run, Rejection: newVote(h.Rejection), Granted: h.Granted, Proposed: h.Proposed}
		if rec.State == call.Approved {
			out.Hold.RunAt = h.RunAt
		}
		for _, vote := range h.Approvals {
			out.Hold.Approvals = append(out.Hold.Approvals, *newVote(&vote))
		}
		if out.Hold.Also = h.Also; rec.State == call.Held {
			out.Hold.StillNeeded = h.StillNeeded(cfg, rec.Caller)
		}
	}
	if r := rec.Resolution; r != nil {
		out.Resolution = &Resolution{Outcome: r.Outcome, Vote: Vote{Reviewer: r.Reviewer, Comment: r.Comment, At: r.At}}
	}
	return out
}

// CallDetail is all that a reviewer may read of a call.
type CallDetail struct {
	AdminCall `json:",inline"`
	// Findings are the reasons, with the values that caused them.
	Findings []ReasonDetail `json:"findings"`
	Marks    []Mark         `json:"marks,omitempty"`
	Request  *Message       `json:"request,omitempty"`
	// Before is the snapshot read ahead of the write.
	Before *Message `json:"before,omitempty"`
	Result *Message `json:"result,omitempty"`
	// Withheld says why there is no request, or why its body is left out.
	Withheld string `json:"withheld,omitempty"`
}

// ReasonDetail is one cause of a call's risk.
type ReasonDetail struct {
	Code     string     `json:"code"`
	Message  string     `json:"message,omitempty"`
	Evidence []Evidence `json:"evidence"`
}

// Evidence is one value that a rule read, masked if it is redacted.
type Evidence struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// NewReasonDetails describes a call's reasons.
func NewReasonDetails(reasons []call.Reason) []ReasonDetail {
	details := make([]ReasonDetail, len(reasons))
	for i, reason := range reasons {
		details[i] = ReasonDetail{Code: reason.Code, Message: reason.Message}
		for _, e := range reason.Evidence {
			details[i].Evidence = append(details[i].Evidence, Evidence(e))
		}
	}
	return details
}

// Message is a request or an answer laid out as lines for people, with redacted
// fields masked and invisible characters marked.
type Message struct {
	// Line is "POST /charges" or "201 Created".
	Line    string   `json:"line"`
	Query   []string `json:"query,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// Format describes the body, as in "JSON, 1.2 KiB".
	Format string   `json:"format,omitempty"`
	Body   []string `json:"body,omitempty"`
	// JSON is the whole of a body that is JSON or a form, masked as the lines are. NoJSON
	// says why such a body is not given that way.
	JSON   jsontext.Value `json:"json,omitzero"`
	NoJSON string         `json:"no_json,omitempty"`
	// Cut says that some of it is too long to be given here. WholeBody and WholeHead are then
	// the paths that have all of the body, and of a request's line, query and headers.
	Cut       bool   `json:"cut,omitzero"`
	WholeBody string `json:"whole_body,omitempty"`
	WholeHead string `json:"whole_head,omitempty"`
	// NotKept says how much of the body was kept, where that is not all.
	NotKept string `json:"not_kept,omitempty"`
}

// NewMessage describes a request or an answer.
func NewMessage(line string, d display.Layout) *Message {
	return &Message{
		Line: line, Query: lineTexts(d.Query), Headers: lineTexts(d.Headers), Format: d.Format, Body: lineTexts(d.Body),
		Cut: d.HeadCut || d.BodyCut,
	}
}

func lineTexts(lines []display.Line) []string {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = strings.Repeat("  ", line.Indent) + line.Text
	}
	return texts
}
