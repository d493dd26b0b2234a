package guard

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/upstream"
	"toolgate/rules"
)

// snapshot is what an upstream says just before a call is judged: the answer to
// the tool's `before` read, and whether an MCP tool is still as it was pinned.
type snapshot struct {
	fetched bool
	// before is nil if the read failed.
	before *request.Answer
	// failure says why it did, if that says nothing certain of its target.
	failure readFailure
	// toolDrift is the digest of the tool's definition, if that is not the pinned one.
	toolDrift string
	// toolListFailed says that the definition could not be read.
	toolListFailed bool
	// turnedAway is the upstream's answer, if it refused the agent's token or session.
	turnedAway *request.Answer
	// noToken says why either read failed, if that was for want of the gateway's own token.
	noToken *refusal.Error
}

// readFailure is a way in which a `before` read can fail. An answer such as a 404
// is none of them: it says that there is nothing to read.
type readFailure uint8

const (
	// upstreamFailing is no answer, or one such as a 503 or a 429.
	upstreamFailing readFailure = iota + 1
	// toolError is an MCP tool's error, which may mean that or that its target is missing.
	toolError
)

// snapshotTarget is what to fetch a snapshot of.
type snapshotTarget struct {
	setup *active.Setup
	change.Matched
	host string
	// lease is nil unless a request is waiting.
	lease *share.Lease
	// envelope is nil unless an MCP request is waiting.
	envelope *mcp.Envelope
}

var (
	errToolListFailed   = refusal.New(refusal.UpstreamUnreachable, "The server did not list its tools, so the gateway cannot tell whether this one has changed. Send the same request again later.")
	errTargetUnreadable = refusal.New(refusal.UpstreamUnreachable, "The gateway could not read the current state of this call's target. Send the same request again later.")
)

func needsSnapshot(tool *rules.Tool) bool { return tool.ReadsBefore() || tool.Pinned() }

// requireSnapshot reports whether the transaction has a snapshot to judge by. If
// not, it says what to do instead. The call is nil if there is none yet.
func (tx *writeTx) requireSnapshot(rec *call.Call, matched change.Matched, host string) (instead nextAction, usable bool) {
	switch {
	case !tx.snapshot.fetched:
		target := &snapshotTarget{setup: tx.Setup, Matched: matched, host: host}
		if tx.req != nil {
			target.envelope, target.lease = tx.req.MCP, tx.req.Lease
		}
		return nextAction{needSnapshot: target}, false
	case tx.snapshot.turnedAway != nil && tx.req != nil && matched.Tool.Handling.Mode != config.Shadow:
		// The call would get the same answer, and only that makes a client renew either.
		return nextAction{reply: Reply{Call: rec, Answer: tx.snapshot.turnedAway}}, false
	case tx.snapshot.toolListFailed:
		return refuse(rec, cmp.Or(tx.snapshot.noToken, errToolListFailed)), false
	case tx.snapshot.failure == upstreamFailing && matched.Tool.Handling.Mode != config.Shadow,
		tx.snapshot.failure == toolError && matched.Scope.Before != nil: // the target was there when the call was held
		return refuse(rec, cmp.Or(tx.snapshot.noToken, errTargetUnreadable)), false
	}
	return nextAction{}, true
}

func (g *Guard) fetchSnapshot(target *snapshotTarget) snapshot {
	snap := snapshot{fetched: true}
	if target.Tool.Pinned() {
		g.checkPin(target, &snap)
	}
	if !snap.toolListFailed {
		g.readBefore(target, &snap)
	}
	return snap
}

func (g *Guard) checkPin(target *snapshotTarget, snap *snapshot) {
	setup, tool, req := target.setup, target.Tool, target.Scope.Input.Request
	ctx, cancel := context.WithTimeout(g.life.Alive(), tool.Upstream.Timeout)
	defer cancel()
	switch now, err := setup.Servers[req.Upstream].Current(ctx, target.Scope.Caller, req, target.host, target.envelope, tool.Config.Pin); {
	case err != nil:
		setup.LogNoAnswer(req.Upstream, err)
		snap.toolListFailed = tool.Handling.Mode != config.Shadow
		snap.turnedAway, snap.noToken = refusedAccess(err, target.envelope), upstream.NoTokenRefusal(err)
	case now.Pin == tool.Config.Pin:
		g.keepDefinitionSoon(now)
	default:
		snap.toolDrift = now.Pin
		g.keepDefinition(now)
	}
}

func (g *Guard) readBefore(target *snapshotTarget, snap *snapshot) {
	req, err := target.Tool.Before(&target.Scope)
	if err != nil {
		return
	}
	answer, err := target.setup.FetchRead(target.lease.Metering(g.life.Alive(), time.Time{}), target.Scope.Caller, req, target.host)
	if err != nil {
		answer, _ = mcp.Refusal(err, target.envelope)
		snap.noToken = upstream.NoTokenRefusal(err)
	}
	switch {
	case err != nil, call.SaysNothingOfTarget(answer):
		snap.failure = upstreamFailing
		if refusesToken(answer) && req.Upstream == target.Scope.Input.Request.Upstream {
			answer.Header.Del("Content-Length") // the body may not have been kept
			snap.turnedAway = answer
		}
	case answer.Status >= 200 && answer.Status <= 299:
		snap.before = records.Storable(answer, int64(target.setup.Config.Limits.Body))
	case req.MCP != "":
		snap.failure = toolError
	}
}

// refusedAccess returns the answer behind an error, if an MCP server has refused the agent's session or token.
func refusedAccess(err error, e *mcp.Envelope) *request.Answer {
	if answer, turnedAway := mcp.Refusal(err, e); turnedAway || refusesToken(answer) {
		return answer
	}
	return nil
}

// refusesToken reports whether an answer, which may be nil, asks for a new token or a wider one.
func refusesToken(answer *request.Answer) bool {
	return answer != nil && (answer.Status == http.StatusUnauthorized ||
		answer.Status == http.StatusForbidden && answer.Header.Get("WWW-Authenticate") != "")
}

// differsFromReviewed reports whether an `unchanged` field, or the tool's
// definition, is not what it was when a stored call was held.
func (s snapshot) differsFromReviewed(reviewed change.Matched, body *records.Body) bool {
	now := reviewed.Scope
	now.Before = s.before
	return reviewed.Tool.Changed(&reviewed.Scope, &now) != "" || s.toolDrift != "" && s.toolDrift != body.ToolDrift
}

// toolIsAsPinned checks the definition of a read's tool, if that is pinned.
func (g *Guard) toolIsAsPinned(req *liveRequest) bool {
	if req.tool.Pinned() {
		req.snapshot = g.fetchSnapshot(&snapshotTarget{setup: req.setup, Matched: change.Matched{Tool: req.tool, Scope: req.scope}, host: req.Host, envelope: req.MCP})
	}
	return req.snapshot.toolDrift == "" && !req.snapshot.toolListFailed
}
