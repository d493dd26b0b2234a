package guard

import (
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

const (
	// heldDedupe is the dedupe window of a held call whose tool sets none.
	heldDedupe = 10 * time.Minute
	// holdsRetryAfter is a guess at how soon reviewers shorten a full queue.
	holdsRetryAfter = 30 * time.Second

	keyHeader = "Idempotency-Key"
)

// start makes a new call, and denies, holds or sends it.
func (c *change) start(v *visit) step {
	if v.policy != c.policy {
		return step{action: readmit}
	}
	verdict, scope := v.verdict, v.scope
	err := v.unjudged
	if err == nil && (readsBefore(v.tool) || pinned(v.tool)) && v.tool.Permits(v.Caller.Agent) {
		if !v.snapshot.taken {
			return step{action: look, snapshot: func() snapshot { return c.g.takeSnapshot(v.policy, v.tool, &v.scope, v.Host, v.MCP) }}
		}
		if v.snapshot.blind {
			return refuseBlind(nil)
		}
		scope.Before = v.snapshot.answer
		verdict, err = judgeDrifted(v.tool, &scope, v.snapshot.drift)
	}
	if err != nil {
		return step{reply: Reply{Refusal: c.g.Refusal(err)}}
	}
	if v.tool.Handling.Idempotency.Required && v.Key == "" && verdict.Effect != config.Read {
		return refuse(nil, refusal.IdempotencyKeyRequired, "This tool needs an Idempotency-Key header. Send a new unique value for each action, and the same one when you retry it.")
	}
	if closed, ok := c.checkSaga(v); !ok {
		return closed
	}

	cost := c.price(verdict)
	shadow := v.tool.Handling.Mode == config.Shadow
	terms, held := v.tool.Approval(cost.risk)
	denied := cost.risk == config.Deny
	if held && !denied && !shadow && c.pendingHolds(v.Caller) >= c.policy.Config.Limits.Holds {
		full := refuse(nil, refusal.TooManyHolds, "This caller already has %d calls waiting for approval. Wait until some are decided.", c.policy.Config.Limits.Holds)
		full.reply.RetryAfter = holdsRetryAfter
		return full
	}

	rec, body := c.create(v, &scope, verdict.Effect, cost)
	rec.Shadow = shadow && (held || denied)
	if denied && !shadow {
		c.move(rec, call.Denied, "", ledger.Entry{})
		return cost.denial(rec)
	}
	held = held && !shadow
	if dedupe := v.tool.Handling.Idempotency.Dedupe; dedupe != nil && verdict.Effect != config.Read {
		rec.Dedupe = *dedupe
	} else if held {
		rec.Dedupe = heldDedupe
	}
	if v.keyID != "" {
		c.bind(&keys, v.keyID, rec)
	}
	if held || rec.Dedupe > 0 {
		c.bind(&fingerprints, short(rec.Fingerprint), rec)
	}
	if held {
		rec.Hold = approvals.NewHold(terms, c.policy.target(v.tool.Upstream), c.policy.sum, c.Now)
		c.move(rec, call.Held, "", ledger.Entry{})
		return c.follow(v, rec)
	}
	rec.Charges = cost.charges
	return c.launch(rec, v.tool, scope, body, nil)
}

func (c *change) create(v *visit, scope *request.Scope, effect config.Effect, cost price) (*call.Call, *Body) {
	rec := &call.Call{
		ID: call.NewID(), Caller: v.Caller, Saga: v.Saga, CreatedAt: c.Now,
		Upstream: v.Request.Upstream, Tool: v.tool.Name, Method: v.Request.Method, Effect: effect,
		Risk: cost.risk, Reasons: cost.reasons,
		Fingerprint: v.identity.Fingerprint, EffectDigest: v.identity.EffectDigest, Parts: v.identity.Parts,
	}
	body := &Body{Request: v.Request, Before: scope.Before, Host: v.Host, Drift: v.snapshot.drift}
	if effect != config.Read {
		switch rec.Key = v.Key; {
		case v.Key == "":
			rec.Key = string(rec.ID)
		case len(v.tool.Upstream.Headers) > 0:
			// Agents share the injected account, where their keys could collide.
			rec.Key = c.g.digests.of("upstream key", v.Caller.ID(), v.Key).String()[:32]
		}
		// A probe looks for exactly this key, however the agent spelled or hid it.
		if v.Request.Header.Get(keyHeader) != rec.Key {
			body.Request.Header = withHeader(v.Request.Header, keyHeader, rec.Key)
		}
	}
	describe(scope, rec)
	rec.Summary = v.tool.Summary(scope)
	v.made = rec.ID
	calls.Overwrite(c.Tx, string(rec.ID), rec)
	bodies.Overwrite(c.Tx, string(rec.ID), body)
	return rec, body
}

// checkSaga refuses a step that its saga cannot take.
func (c *change) checkSaga(v *visit) (refused step, ok bool) {
	if v.Saga == "" {
		return step{}, true
	}
	s := sagas.Get(c.Tx, v.Saga)
	switch {
	case s == nil:
		return step{}, true
	case s.Caller.ID() != v.Caller.ID():
		return refuse(nil, refusal.Forbidden, "The saga id %s is taken by another agent. Choose another.", v.Saga), false
	case s.State != compensate.Open:
		return step{reply: Reply{Refusal: s.Closed(), Saga: s.State}}, false
	case len(s.Steps) >= c.policy.Config.Sagas.MaxSteps:
		return refuse(nil, refusal.InvalidRequest, "The saga %s has reached its limit of %d steps. Complete or abort it.", v.Saga, len(s.Steps)), false
	}
	return step{}, true
}

// reasonText words a call's reasons for its agent: codes first, then messages.
func reasonText(rec *call.Call) (codes, messages string) {
	for _, reason := range rec.Reasons {
		if reason.Message != "" {
			messages += " " + strings.TrimSuffix(reason.Message, ".") + "."
		}
	}
	return strings.Join(call.ReasonCodes(rec.Reasons), ", "), messages
}
