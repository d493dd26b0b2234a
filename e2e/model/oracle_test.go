package model

import (
	"slices"
	"strings"
)

// This file is the rules. None predicts what the gateway will do: each takes a
// thing that it did or said, and asks whether the upstream's record bears it out.
//
// A report takes time to fetch, so each is judged with the moment at which it was
// asked for. To deny an effect is false only if the effect came before that.

var (
	ranAgainAfterOtherWrite = required("an identical request was held anew, and ran again")
	chargeRefunded          = required("a charge was refunded")
	documentRestored        = required("a document was restored")
	editSpared              = required("an undo stopped at a changed document")
	undoneCallPolled        = required("an undone call was polled")
	replayedByKey           = required("a success was replayed to its key")
	replayedByWindow        = required("a success was replayed to a new key or none")
	replayedOverMCP         = required("a success was replayed over MCP")
	budgetRefused           = required("a charge was refused by its budget")
)

// judgeEffect asks whether a call had the right to its effect.
func (o *oracle) judgeEffect(c *call, effect *arrival) {
	switch {
	case c.effect != nil:
		o.log.fail(c.name, "it ran twice")
	case effect.arguments != c.args:
		o.log.fail(c.name, "what ran is not what was asked for")
	case c.calledOff != "":
		o.log.fail(c.name, "it ran after %s", c.calledOff)
	case c.tool.terms != passes && !c.approved:
		o.log.fail(c.name, "it ran unapproved")
	}
	if c.tool.budgeted() && o.spent(c.agent)+effect.Amount > budget {
		o.log.fail(c.agent.name, "the budget is overspent")
	}
	if first := o.newest(func(first *call) bool { return first != c && first.intent == c.intent && first.effect != nil }); first != nil {
		o.judgeSecondRun(first, c)
	}
}

// judgeSecondRun tells a retry that paid twice from a request that was meant again.
func (o *oracle) judgeSecondRun(first, second *call) {
	hadReasonToRetry := first.approved || first.effect.fate != success
	// The gateway cannot know when an unknown write landed, so one that was settled later counts too.
	inBetween := func(other *call) bool {
		return other.effect.at > first.effect.at || other.state == succeeded && other.stateSince > first.effect.at
	}
	switch {
	case slices.Contains(first.keys, second.key):
		o.log.fail(second.name, "a retry under the same key ran again")
	case !hadReasonToRetry:
	case !first.knownToHaveRun:
		o.log.fail(second.name, "a retry ran again, and its agent did not know that the first had run (%s)", first.effect.fate.name)
	case !slices.ContainsFunc(o.otherWrites(first), inBetween):
		o.log.fail(second.name, "a retry ran again, with no other write in between")
	case !second.approved:
		o.log.fail(second.name, "what may be a retry ran again, and was not held anew")
	default:
		o.log.count(ranAgainAfterOtherWrite)
	}
}

// judgeReversal asks whether an undo took back its call's effect, and nothing else.
func (o *oracle) judgeReversal(c *call, undo *arrival) {
	switch {
	case c.tool.action == charge && c.reversal != nil:
		o.log.fail(c.name, "it was refunded twice")
	case undo.Doc != c.effect.Doc || undo.Text != c.effect.replaced || undo.Amount != c.effect.Amount:
		o.log.fail(c.name, "its undo did not put back what it had changed")
	case strings.HasPrefix(undo.replaced, personsMark) && undo.replaced != undo.Text:
		o.log.fail(c.name, "its undo overwrote a person's edit (the write had met %s)", c.effect.fate.name)
	case c.tool.action == charge:
		o.log.count(chargeRefunded)
	default:
		o.log.count(documentRestored)
	}
}

// judgeState checks a call's state and its undo's, wherever they were given.
func (o *oracle) judgeState(source string, c *call, state callState, undo undoState, asked moment) {
	switch {
	case state == sending, state == unknown:
	case state == succeeded && c.effect == nil:
		o.log.fail(c.name, "%s says succeeded, but it did not run", source)
	case state != succeeded && c.ranBefore(asked):
		o.log.fail(c.name, "%s says %s, but it ran (%s)", source, state, c.effect.fate.name)
	}
	switch {
	case undo == undoSending, undo == undoUnknown:
	case undo == undoDone && c.reversal == nil:
		o.log.fail(c.name, "%s says undone, but it stands", source)
	case undo == "" && c.undoneBefore(asked):
		o.log.fail(c.name, "%s shows a plain success, but it was undone", source)
	case undo != undoDone && c.undoneBefore(asked):
		o.log.fail(c.name, "%s says that its undo is %s, but it was undone (%s)", source, undo, c.reversal.fate.name)
	}
}

func (o *oracle) judgeSaga(source string, saga sagaReport, asked moment) {
	for _, step := range saga.Steps {
		if step.undoInDoubt() {
			step.Undo = undoUnknown // whatever has become of its next try
		}
		o.judgeState(source, o.call(step.Call), step.State, step.Undo, asked)
	}
	stands := func(c *call) bool { return c.saga == saga.ID && c.effect != nil && c.reversal == nil }
	if c := o.newest(stands); c != nil && saga.State == compensated {
		o.log.fail(saga.ID, "%s says compensated, but a %s stands", source, c.tool.action)
	}
}

func (o *oracle) judgeAdminAPI(calls []callReport, sagas []sagaReport, asked moment) {
	o.catchUp()
	for _, saga := range sagas {
		if !slices.ContainsFunc(o.sagas, func(was sagaReport) bool { return was.ID == saga.ID && was.State == saga.State }) {
			o.log.note("admin API: %s is %s", saga.ID, saga.State)
			if slices.ContainsFunc(saga.Steps, func(step stepReport) bool { return step.Undo == undoChanged }) {
				o.log.count(editSpared)
			}
		}
		o.judgeSaga("the admin API's saga", saga, asked)
	}
	o.sagas = sagas
	for _, report := range calls {
		c := o.call(report.ID)
		if c.state != report.State {
			c.state, c.stateSince = report.State, asked
			o.log.note("admin API: %s is %s", c.name, c.state)
		}
		o.judgeState("the admin API", c, report.State, report.Undo, asked)
		if c.calledOff == "" && (c.state == rejected || c.state == cancelled) {
			c.calledOff = "it was " + string(c.state)
		}
	}
}

func (o *oracle) judgePoll(c *call, report pollReport, asked moment) {
	o.judgeState("a poll", c, report.State, report.Undo, asked)
	if c.undoneBefore(asked) {
		o.log.count(undoneCallPolled)
	}
	if report.State == succeeded {
		c.knownToHaveRun = true
		if receipt := report.Result.Body.ID; receipt != "" {
			o.judgeResult(c, receipt)
		}
	}
}

// judgeResult checks that a result which an agent was given is that of its call.
func (o *oracle) judgeResult(c *call, receipt string) {
	if c.effect == nil || c.effect.receipt != receipt {
		o.log.fail(c.name, "its agent was given a success that is not that of its effect")
		return
	}
	c.knownToHaveRun, c.delivered = true, true
}

// judgeAnswer checks what a tool call, or gateway_wait, said of a call.
func (o *oracle) judgeAnswer(c *call, a answer, asked moment) {
	switch {
	case a.success:
		o.judgeResult(c, a.receipt())
		if c.undoneBefore(asked) {
			o.log.fail(c.name, "its agent was given a plain success, but it was undone")
		}
	case strings.HasPrefix(a.text, "EXECUTED EARLIER"):
		c.knownToHaveRun = true
		if c.effect == nil {
			o.log.fail(c.name, "its agent was told EXECUTED EARLIER, but it did not run")
		}
		if strings.Contains(a.text, "it was undone") && c.reversal == nil {
			o.log.fail(c.name, "its agent was told that it was undone, but it stands")
		}
	case a.deniesEffect() && c.ranBefore(asked):
		o.log.fail(c.name, "its agent was told that it did not run, but it ran (%s)", c.effect.fate.name)
	}
}

func (a answer) deniesEffect() bool {
	return strings.HasPrefix(a.text, "NOT EXECUTED") || strings.HasPrefix(a.text, "FAILED EARLIER")
}

// judgeReply checks the answer to a request. settled holds the calls that were known to have succeeded when it was sent.
func (o *oracle) judgeReply(r request, a answer, asked moment, settled []*call) {
	if a.refusal == "budget_exceeded" {
		o.log.count(budgetRefused)
	}
	ranUnderKey := func(c *call) bool { return slices.Contains(c.keys, r.key) && c.ranBefore(asked) }
	if c := o.newest(ranUnderKey); c != nil && a.deniesEffect() {
		o.log.fail(c.name, "its agent was told that it did not run, but it ran (%s)", c.effect.fate.name)
	}
	c := o.call(a.callID)
	if c == nil {
		if a.refusal == "" {
			o.log.fail(r.agent.name, "an answer is neither a call's nor the gateway's own")
		}
		return
	}
	switch given := o.arrival(a.receipt()); {
	case given == nil:
	case given.fate == trailingSlash:
		o.log.fail(c.name, "a redirect to a trailing slash was not followed")
	case given.fate.passing && given.at < asked:
		o.log.fail(c.name, "the retry that %s asks for got that answer again", given.fate.name)
	case a.success && given.arguments != r.args:
		o.log.fail(c.name, "its success was given to another request")
	case a.success && c.ranBefore(asked):
		o.judgeReplay(r, c, a, settled)
	}
	o.judgeAnswer(c, a, asked)
	if r.key != "" && r.intent == c.intent {
		c.keys = append(c.keys, r.key)
	}
}

// judgeReplay checks a success that was answered from an earlier effect.
func (o *oracle) judgeReplay(r request, c *call, a answer, settled []*call) {
	if !a.replayed {
		o.log.fail(c.name, "its replay is not marked")
	}
	if r.tool.protocol == overMCP {
		o.log.count(replayedOverMCP)
		if !strings.Contains(strings.ToLower(a.text), "earlier") {
			o.log.fail(c.name, "the text of its MCP replay does not say that it is one")
		}
	}
	if slices.Contains(c.keys, r.key) {
		o.log.count(replayedByKey)
		return
	}
	o.log.count(replayedByWindow)
	succeededLater := func(other *call) bool { return other.effect.at > c.effect.at && slices.Contains(settled, other) }
	if c.delivered && slices.ContainsFunc(o.otherWrites(c), succeededLater) {
		o.log.fail(c.name, "its success was replayed as if new, after its agent had had it and had written again")
	}
}
