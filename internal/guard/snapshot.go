package guard

import (
	"context"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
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
			target.envelope = tx.req.MCP
		}
		return nextAction{needSnapshot: target}, false
	case tx.snapshot.toolListFailed:
		return refuse(rec, errToolListFailed), false
	case tx.snapshot.failure == upstreamFailing && matched.Tool.Handling.Mode != config.Shadow,
		tx.snapshot.failure == toolError && matched.Scope.Before != nil: // the target was there when the call was held
		return refuse(rec, errTargetUnreadable), false
	}
	return nextAction{}, true
}

func (g *Guard) fetchSnapshot(target *snapshotTarget) snapshot {
	setup, tool, snap := target.setup, target.Tool, snapshot{fetched: true}
	if req := target.Scope.Input.Request; tool.Pinned() {
		ctx, cancel := context.WithTimeout(g.life.Alive(), tool.Upstream.Timeout)
		defer cancel()
		var err error
		if snap.toolDrift, err = setup.Servers[req.Upstream].Drift(ctx, req, target.host, target.envelope, tool.Config.Pin); err != nil {
			setup.LogNoAnswer(req.Upstream, err)
			snap.toolListFailed = tool.Handling.Mode != config.Shadow
		}
	}
	req, err := tool.Before(&target.Scope)
	if req == nil || err != nil || snap.toolListFailed {
		return snap
	}
	switch answer, err := setup.FetchRead(g.life.Alive(), req, target.host); {
	case err != nil, call.SaysNothingOfTarget(answer):
		snap.failure = upstreamFailing
	case answer.Status >= 200 && answer.Status <= 299:
		snap.before = records.Storable(answer, int64(setup.Config.Limits.Body))
	case req.MCP != "":
		snap.failure = toolError
	}
	return snap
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
