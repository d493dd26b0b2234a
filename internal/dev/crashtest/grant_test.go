package crashtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// The figures that show that a run has tried grants in earnest.
const (
	callsPassed         = "calls that passed under a grant"
	holdsReleased       = "holds that a grant released"
	heldPastCount       = "calls held because their grant was used up"
	heldAfterRevocation = "calls held because their grant was revoked"
	heldAsWider         = "calls held as wider than a grant"
	releasesCancelled   = "released holds cancelled by a revocation"
)

// largestBatch is how many ops planBatch makes at most.
const largestBatch = 17

// batch is an agent's transfers in one session. Reviewers approve one, with a grant that is kept to that
// session, and reject whatever is held after that. So any other that reaches the bank was admitted by that grant.
type batch struct {
	// calls is the grant's count, and revoked says that a reviewer revokes it while the agent is at work.
	calls   int
	revoked bool

	approved *op
	// The grant covers these. The agent sends early before it is given, and the rush just after.
	early, rush []*op
	// It would cover these, but the agent sends them once the revocation is acknowledged. It has sent
	// the straggler before, when that was held. Both are empty unless the grant is revoked.
	late      []*op
	straggler *op
	// It does not cover these. The first is waiting when it is given.
	wider []*op

	// id is the grant's, once that has been acknowledged.
	id string
	// usedAtRevocation is empty if the revocation's first answer was lost.
	usedAtRevocation string
}

// planBatch fills in a job's ops. Every four batches have both quorums, revoked and not.
func planBatch(r *rand.Rand, j *job, n int) *batch {
	session, quorum := fmt.Sprint("batch", n), 1+n%2
	limit := amountNeeding(quorum)
	add := func(amount int, inSession string) *op {
		o := &op{job: j, name: fmt.Sprintf("%s-%d", session, len(j.ops)), tool: transfer, amount: amount, session: inSession, copies: 1 + r.IntN(4)/3}
		j.ops = append(j.ops, o)
		return o
	}
	covered := func(count int) (ops []*op) {
		for range count {
			ops = append(ops, add(limit-r.IntN(3)*100, session))
		}
		return ops
	}
	b := &batch{calls: 4 + r.IntN(4), revoked: n/2%2 == 1, approved: add(limit, session), early: covered(2), rush: covered(8)}
	b.approved.quorum = quorum
	b.wider = []*op{add(limit+1, session), add(limit+1, session), add(limit, "not-"+session)}
	if b.revoked {
		b.calls = 50 // so that only the revocation can stop a call
		b.late, b.straggler = covered(2), covered(1)[0]
	}
	return b
}

func (r *run) workBatch(b *batch) {
	waiting := append([]*op{b.wider[0]}, b.early...)
	if b.revoked {
		waiting = append(waiting, b.straggler)
	}
	for _, o := range waiting {
		r.awaitHold(o)
	}
	if held, ok := r.awaitHold(b.approved); !ok || !r.giveGrant(b, held) {
		return
	}
	r.pursueAll(r.rejectHold, b.wider...) // first, while the grant has calls left
	var work sync.WaitGroup
	work.Go(func() { r.pursueAll(r.submit, b.approved) })
	work.Go(func() { r.pursueAll(r.rejectHold, slices.Concat(b.early, b.rush)...) })
	if b.revoked && backOff(r.ctx, 2) {
		r.revokeGrant(b)
		r.pursueAll(r.rejectHold, append(slices.Clone(b.late), b.straggler)...)
	}
	work.Wait()
}

// giveGrant has the first of two reviewers offer fewer calls than the second, which are then the grant's.
func (r *run) giveGrant(b *batch, held answer) (given bool) {
	var a answer
	for i, reviewer := range []string{"alice", "bob"}[:b.approved.quorum] {
		b.approved.noteVote()
		var inDoubt bool
		a, inDoubt = r.adminInDoubt(reviewer, "POST /api/v1/calls/"+held.call+"/approve",
			fmt.Sprintf(`{"fingerprint":%q,"grant":{"calls":%d,"session":true}}`, held.get("call.fingerprint"), b.calls+10*i))
		if inDoubt {
			r.count("offers of a grant left in doubt, and repeated", 1)
		}
	}
	if b.id = a.get("hold.granted"); b.id == "" {
		r.object(untrue, "the grant with %s got %d %s", b.approved.name, a.status, a.body)
	}
	return b.id != ""
}

func (r *run) revokeGrant(b *batch) {
	a, inDoubt := r.adminInDoubt("carol", "DELETE /api/v1/grants/"+b.id, "")
	if b.usedAtRevocation = a.get("used"); !a.succeeded() && (!inDoubt || a.status != http.StatusNotFound) {
		r.object(answerLost, "revoking the grant %s got %d %s", b.id, a.status, a.body)
	}
}

// rejectHold ends an op that nobody will approve. A grant may release it meanwhile, so the rejection may come too late.
func (r *run) rejectHold(o *op, held answer) {
	if a := r.admin("carol", "POST /api/v1/calls/"+held.call+"/reject", ""); a.status == http.StatusNotFound {
		r.object(answerLost, "the hold %s of %s is gone", held.call, o.name)
	}
}

// grantBook is what the store says of each grant, by its ID.
type grantBook map[string]*grantAccount

type grantAccount struct {
	// These are from the ledger. Admitted has the IDs of calls.
	givenWith string
	count     int
	revoked   bool
	admitted  map[string]bool
	// used is the count that the gateway goes by.
	used int
}

// noteGrantEntry takes the ledger's entries that name a grant, in their order.
func (r *run) noteGrantEntry(grants grantBook, e ledger.Entry) {
	if e.Event == ledger.GrantGiven {
		grants[e.Grant] = &grantAccount{givenWith: e.Call, count: e.Count, admitted: map[string]bool{}}
		r.count("grants given", 1)
		return
	}
	g := grants[e.Grant]
	if g == nil {
		r.object(miscounted, "the ledger has %s under the grant %s, which it has not seen given", e.Event, e.Grant)
		return
	}
	if e.Event == ledger.GrantRevoked {
		g.revoked = true
		r.count("grants revoked", 1)
		return
	}
	isNew := !g.admitted[e.Call]
	g.admitted[e.Call] = true
	switch {
	case g.revoked && (isNew || e.Event == ledger.CallSending):
		r.object(afterRevocation, "the ledger has %s for the call %s after the revocation of %s", e.Event, e.Call, e.Grant)
	case isNew && e.Event == ledger.CallApproved:
		r.count(holdsReleased, 1)
	case isNew:
		r.count(callsPassed, 1)
	case e.Event == ledger.CallCancelled && e.Note == string(call.GrantEnded):
		r.count(releasesCancelled, 1)
	}
}

func (grants grantBook) readUses(ctx context.Context, db *txn.DB) error {
	for id, g := range grants {
		used, err := records.GrantUses.ReadOne(ctx, db, id)
		if err != nil {
			return err
		}
		if used != nil {
			g.used = *used
		}
	}
	return nil
}

// arrived returns those of the ops that reached the bank, with or without an effect.
func (r *run) arrived(ops ...*op) (names []string) {
	for _, o := range ops {
		if writes, _ := r.bank.record(o.name); len(writes) > 0 {
			names = append(names, o.name)
		}
	}
	return names
}

// judgeBatch holds a grant's terms against the bank, the ledger and the stored count.
func (r *run) judgeBatch(b *batch, grants grantBook) {
	g := grants[b.id]
	if g == nil || g.givenWith != b.approved.hold || g.count != b.calls || g.revoked != b.revoked {
		r.object(answerLost, "the grant %q with %s was for %d calls and revoked: %t, and the ledger has %+v", b.id, b.approved.name, b.calls, b.revoked, g)
		return
	}
	// A call that was not sent has had its share too, so the bank may have seen fewer than were admitted.
	atBank := len(r.arrived(b.approved.job.ops...)) - len(r.arrived(b.approved))
	counts := fmt.Sprintf("%s is for %d calls; the bank saw %d, the ledger has %d, and its use is %d", b.id, b.calls, atBank, len(g.admitted), g.used)
	if max(atBank, len(g.admitted), g.used) > b.calls {
		r.object(overCount, "%s", counts)
	}
	if len(g.admitted) != g.used || atBank > g.used {
		r.object(miscounted, "%s", counts)
	}

	for _, name := range r.arrived(b.wider...) {
		r.object(tooWide, "%s, under %s", name, b.id)
	}
	r.count(heldAsWider, rejections(b.wider))
	if b.revoked {
		r.judgeRevocation(b, g)
	} else if held := rejections(b.rush); held > 0 && g.used < b.calls {
		r.object(answerLost, "%d calls were held though their grant had room: %s", held, counts)
	} else {
		r.count(heldPastCount, held)
	}
}

func (r *run) judgeRevocation(b *batch, g *grantAccount) {
	tooLate := b.late
	if b.approved.quorum == 1 { // on the other terms, the gateway may have sent the straggler by itself, in good time
		tooLate = append(slices.Clone(tooLate), b.straggler)
	}
	for _, name := range r.arrived(tooLate...) {
		r.object(afterRevocation, "%s reached the bank, and was sent after the revocation of %s was acknowledged", name, b.id)
	}
	if b.usedAtRevocation != "" && b.usedAtRevocation != fmt.Sprint(g.used) {
		r.object(afterRevocation, "%s had admitted %s calls when it was revoked, and now %d", b.id, b.usedAtRevocation, g.used)
	}
	r.count(heldAfterRevocation, rejections(b.late))
}

// rejections counts the ops that ended as rejected holds.
func rejections(ops []*op) int {
	return len(slices.DeleteFunc(slices.Clone(ops), func(o *op) bool { return o.last.code != refusal.ApprovalRejected }))
}
