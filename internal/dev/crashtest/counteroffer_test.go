package crashtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// The figures that show that a run has tried counter-offers in earnest.
const (
	offersRun            = "counter-offers that their agent sent, and that ran"
	offersLeft           = "approved counter-offers never sent, under run: on_retry"
	offersLeftOnApproval = "approved counter-offers never sent, under run: on_approval"
)

// counterOffer is an op that a reviewer changes into another. The name is one of
// the changes, so that the bank and its probes tell the two apart.
type counterOffer struct {
	original, changed *op
	// takenUp says that the agent sends the changed op.
	takenUp bool
}

// planCounterOffer fills in a job's ops. Every six have each quorum for the changed op, taken up and not.
func planCounterOffer(r *rand.Rand, j *job, n int) *counterOffer {
	name, before, after := fmt.Sprint("offer", n), 1+r.IntN(2), n%3
	c := &counterOffer{
		original: &op{job: j, name: name, tool: pay, amount: amountNeeding(before), quorum: before, rejected: true, copies: 1},
		changed:  &op{job: j, name: name + "-changed", tool: pay, amount: amountNeeding(after) - 1, quorum: after, copies: 1 + 2*r.IntN(2)},
		takenUp:  n/3%2 == 0,
	}
	j.ops = []*op{c.original, c.changed}
	return c
}

func (c *counterOffer) changes() string {
	return fmt.Sprintf(`{"body.amount":%d,"body.op":%q}`, c.changed.amount, c.changed.name)
}

// workCounterOffer has the agent go on asking for the original while a reviewer changes it.
func (r *run) workCounterOffer(c *counterOffer) {
	held, ok := r.awaitHold(c.original)
	if !ok {
		return
	}
	var amending sync.WaitGroup
	amending.Go(func() { c.changed.hold = r.amend(c, held) })
	r.pursueAll(r.submit, c.original)
	if amending.Wait(); c.changed.hold == "" {
		return
	}
	told := c.original.last
	if told.get("call.amended.id") != c.changed.hold || told.get("call.amended.changes.body\\.op") != c.changed.name {
		r.object(answerLost, "%s was changed into %s, and its agent was told %d %s", c.original.name, c.changed.hold, told.status, told.body)
	}
	// This is long enough for a gateway that would send it by itself to do so first.
	if c.takenUp && sleep(r.ctx, 300*time.Millisecond) {
		r.pursueAll(func(o *op, again answer) {
			r.object(answerLost, "%s was offered and approved as %s, and is now held as %s", o.name, o.hold, again.call)
			r.rejectHold(o, again)
		}, c.changed)
	}
}

// amend returns the ID of the changed call, once that has all of its approvals and a reviewer has tried to run it.
func (r *run) amend(c *counterOffer, held answer) (id string) {
	c.changed.noteVote()
	a, inDoubt := r.adminInDoubt("alice", "POST /api/v1/calls/"+held.call+"/amend",
		fmt.Sprintf(`{"fingerprint":%q,"changes":%s}`, held.get("call.fingerprint"), c.changes()))
	if inDoubt {
		r.count("counter-offers left in doubt, and repeated", 1)
	}
	if id = a.get("amended.id"); id == "" {
		r.object(untrue, "the counter-offer to %s got %d %s", c.original.name, a.status, a.body)
		r.rejectHold(c.original, held) // or its agent would ask for ever
		return ""
	}
	if c.changed.quorum == 2 {
		fingerprint := r.admin("bob", "GET /api/v1/calls/"+id, "").get("fingerprint")
		c.changed.noteVote()
		r.admin("bob", "POST /api/v1/calls/"+id+"/approve", fmt.Sprintf(`{"fingerprint":%q}`, fingerprint))
	}
	if a := r.admin("carol", "POST /api/v1/calls/"+id+"/run", ""); a.status != http.StatusConflict {
		r.object(untrue, "a reviewer's word to run the counter-offer %s got %d %s", id, a.status, a.body)
	}
	return id
}

// checkOfferWaits is for after the last restart. A counter-offer that was never sent must still be ready to run, or its not having run proves nothing.
func (r *run) checkOfferWaits(c *counterOffer) {
	if c.takenUp || c.changed.hold == "" {
		return
	}
	switch a := r.admin("alice", "GET /api/v1/calls/"+c.changed.hold, ""); {
	case a.get("state") != "approved" || a.get("hold.proposed") != "true":
		r.object(answerLost, "the counter-offer %s was approved and never sent, and is now %.600s", c.changed.name, a.body)
	case a.get("hold.run") == "on_approval":
		r.count(offersLeftOnApproval, 1)
	default:
		r.count(offersLeft, 1)
	}
}

// judgeCounterOffer leaves it to judgeOp that the changed op ran at most once, as it was offered, and with its approvals.
func (r *run) judgeCounterOffer(c *counterOffer) {
	for _, name := range r.arrived(c.original) {
		r.object(originalRan, "%s", name)
	}
	changed := c.changed
	if writes, _ := r.bank.record(changed.name); len(writes) > 0 && (changed.began.IsZero() || writes[0].at.Before(changed.began)) {
		r.object(offerRanUnsent, "%s, the call %s", changed.name, changed.hold)
	}
	if !changed.last.succeeded() {
		return
	}
	if r.count(offersRun, 1); changed.last.call != changed.hold {
		r.object(answerLost, "%s was offered as %s, and ran as %s", changed.name, changed.hold, changed.last.call)
	}
}
