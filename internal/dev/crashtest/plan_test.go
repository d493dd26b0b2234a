package crashtest

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	upstreamTimeout = 2 * time.Second
	agents          = 8
)

// tool is the path of a write, and its name in the policy.
type tool string

const (
	// pay is undone by a POST, which may not be repeated.
	pay tool = "pay"
	// reserve is undone by a DELETE, which may.
	reserve tool = "reserve"
	// order is retried under fresh keys, or none.
	order tool = "order"
	// mail has no probe, so a person resolves it.
	mail tool = "mail"
	// decline always fails.
	decline tool = "decline"
	// transfer is the one tool for which grants are given.
	transfer tool = "transfer"
)

// policy differs in each edition: it has another tool, and other thresholds, which
// hold the same ops. The treasury is the bank under rules that stay as they are, since
// a grant lapses when its tool's rules change.
func policy(bankURL string, edition int) string {
	yaml := fmt.Sprintf(`
secret: the secret of every gateway that is killed
upstreams:
  bank:
    url: %[1]s
    timeout: %[2]s
    rules:
      - {if: {body.amount: {gt: %[4]d}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: %[5]d}}, risk: critical, reason: HUGE}
  treasury:
    url: %[1]s
    timeout: %[2]s
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 2000}}, risk: critical, reason: HUGE}
reviewers:
  alice: {token: alice-token}
  bob: {token: bob-token}
  carol: {token: carol-token}
approvals:
  high: {wait: 50ms, expires: 1d}
  critical: {wait: 0s, expires: 1d, run: on_approval}
sagas: {timeout: 6s, on_timeout: compensate, undo_backoff: 20ms}
x-probe: &probe
  request: "GET /ops/{{body.op}}"
  succeeded: {response.done: {eq: true}}
  not_sent: {response.done: {eq: false}}
  result: response.receipt
tools:
  pay: {upstream: bank, match: POST /pay, reconcile: *probe, undo: "POST /refunds/{{response.id}}", idempotency: {dedupe: 0s}}
  reserve: {upstream: bank, match: POST /reserve, reconcile: *probe, undo: "DELETE /reserve/{{response.id}}"}
  order: {upstream: bank, match: POST /order, reconcile: *probe, idempotency: {dedupe: 1d}}
  mail: {upstream: bank, match: POST /mail}
  decline: {upstream: bank, match: POST /decline, reconcile: *probe}
  transfer: {upstream: treasury, match: POST /transfer, reconcile: *probe, approval: {grants: {for: 1d, calls: 100}}}
  edition%[3]d: {upstream: bank, match: POST /edition/%[3]d, rules: [{if: {body.amount: {gt: 0}}, risk: deny, reason: NEW}]}
agents:
`, bankURL, upstreamTimeout, edition, 1000-edition%100, 2000-edition%100)
	for i := range agents {
		yaml += fmt.Sprintf("  %s: {token: %[1]s-token}\n", agentName(i))
	}
	return yaml
}

func agentName(i int) string { return fmt.Sprintf("agent%d", i) }

// keying is how an agent labels its retries.
type keying int

const (
	sameKey keying = iota
	freshKeys
	noKey
)

// op is one thing that an agent wants done, once.
type op struct {
	job    *job
	name   string
	tool   tool
	amount int
	keying keying
	// session is empty unless it is part of a batch.
	session string
	// copies is how many requests for it run at a time.
	copies int
	// quorum is how many approvals it needs, and rejected that it gets none.
	quorum   int
	rejected bool
	// began is when its agent first asked for it.
	began time.Time
	// namedBy is how many reviewers asked to rewind it, and rewind is the one that the gateway made.
	namedBy int
	rewind  string

	mu sync.Mutex
	// hold is the call that was said to be held.
	hold string
	// votes are when reviewers began to approve it.
	votes []time.Time
	// last is the answer with which its agent was content.
	last answer
}

func (o *op) body() string { return fmt.Sprintf(`{"op":%q,"amount":%d}`, o.name, o.amount) }

// amountNeeding is one that takes so many approvals.
func amountNeeding(quorum int) int { return 500 + 1000*quorum }

// ending is what an agent does with its saga after the last step.
type ending string

const (
	complete ending = "complete"
	abort    ending = "abort"
	// walkAway leaves it to a failed step, or to its timeout.
	walkAway ending = ""
)

// job is one agent's errand: a lone op, the steps of a saga, a batch, or an op and its counter-offer.
type job struct {
	agent  string
	ops    []*op
	saga   string
	ending ending
	// completed says that the gateway acknowledged the saga as completed.
	completed bool
	// regretted says that people will want its ops undone.
	regretted bool
	// At most one of these is set, and it then has all of the ops.
	batch   *batch
	counter *counterOffer
}

func (j *job) token() string { return j.agent + "-token" }

// plan makes jobs with this many ops in all.
func plan(r *rand.Rand, calls int) (jobs []*job) {
	var batches, counters int
	for made := 0; made < calls; {
		j := &job{agent: agentName(r.IntN(agents))}
		jobs = append(jobs, j)
		switch roll := r.IntN(60); {
		case roll < 1 && made+largestBatch <= calls:
			j.batch = planBatch(r, j, batches)
			batches, made = batches+1, made+len(j.ops)
			continue
		case roll < 4 && made+2 <= calls:
			j.counter = planCounterOffer(r, j, counters)
			counters, made = counters+1, made+len(j.ops)
			continue
		}
		tools := []tool{[]tool{pay, pay, pay, order, order, mail}[r.IntN(6)]}
		if r.IntN(7) == 0 && made+3 <= calls {
			j.saga, tools = fmt.Sprintf("saga%d", made), []tool{reserve, pay}
			if j.ending = []ending{complete, abort, walkAway}[r.IntN(3)]; j.ending == walkAway && r.IntN(4) > 0 {
				tools = append(tools, decline)
			}
		}
		// An op with no undo leaves its rewind to a person, so few of those are regretted.
		j.regretted = r.IntN(map[tool]int{reserve: 2, pay: 4, order: 40, mail: 40}[tools[0]]) == 0
		for _, tool := range tools {
			o := &op{job: j, name: fmt.Sprintf("op%d", made), tool: tool, copies: 1}
			if tool == order {
				o.keying = keying(1 + r.IntN(2))
			}
			if r.IntN(8) == 0 {
				o.copies = 3
			}
			if (tool == pay || tool == order) && r.IntN(8) == 0 {
				o.quorum, o.rejected = 1+r.IntN(2), r.IntN(5) == 0
			}
			o.amount = amountNeeding(o.quorum)
			j.ops = append(j.ops, o)
			made++
		}
	}
	return jobs
}
