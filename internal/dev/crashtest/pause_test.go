package crashtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/ledger"
)

const writesPaused = "writes turned away by a pause"

// stoppage is a pause, as the reviewer who made it knows it.
type stoppage struct {
	id, agent string
	// tool is empty if the pause has all of its agent's.
	tool tool
	// from is when it was acknowledged, and until when the reviewer first asked to lift it.
	from, until time.Time
}

// pauseAgent has a reviewer pause one agent, and lift that a while after resume is called. Half of the
// agents are never paused, since a pause keeps their sagas from timing out.
func (r *run) pauseAgent(random *rand.Rand, comment string) (resume func()) {
	s := stoppage{agent: agentName(agents/2 + random.IntN(agents/2)), tool: []tool{"", "", pay, order}[random.IntN(4)]}
	resumed := make(chan struct{})
	r.reviewing.Go(func() {
		made := r.admin("alice", "POST /api/v1/pauses", fmt.Sprintf(`{"agent":%q,"tool":%q,"comment":%q}`, s.agent, s.tool, comment))
		if !made.succeeded() {
			r.object(untrue, "a pause of %s got %d %s", s.agent, made.status, made.body)
			return
		}
		s.id, s.from = made.get("id"), time.Now()
		select {
		case <-resumed:
		case <-r.ctx.Done():
		}
		sleep(r.ctx, 300*time.Millisecond)
		s.until = time.Now()
		a, inDoubt := r.adminInDoubt("bob", "DELETE /api/v1/pauses/"+s.id, "")
		if !a.succeeded() && (!inDoubt || a.status != http.StatusNotFound) {
			r.object(answerLost, "lifting the pause %s got %d %s", s.id, a.status, a.body)
		}
		r.count("pauses made and lifted", 1)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stoppages = append(r.stoppages, s)
	})
	return func() { close(resumed) }
}

// judgeOpAgainstPauses objects to an op that was first asked for during a pause, and reached the bank during it too.
func (r *run) judgeOpAgainstPauses(o *op, writes []arrival) {
	for _, s := range r.stoppages {
		matches := s.agent == o.job.agent && (s.tool == "" || s.tool == o.tool)
		if matches && len(writes) > 0 && o.began.After(s.from) && writes[0].at.Before(s.until) {
			r.object(sentPaused, "%s reached the bank during the pause %s", o.name, s.id)
		}
	}
}

// judgePausesInLedger covers the rest: approved writes, and those that raced with the pause.
func (r *run) judgePausesInLedger(entries []ledger.Entry) {
	for _, found := range gatetest.SendsDuringPauses(entries) {
		r.object(sentPaused, "%s", found)
	}
	lifted := map[string]time.Time{}
	for _, e := range entries {
		if e.Event == ledger.PauseLifted {
			lifted[e.Pause] = e.Time
		}
	}
	for _, s := range r.stoppages {
		if lifted[s.id].Before(s.until.Truncate(time.Second)) {
			r.object(answerLost, "the ledger does not have the pause %s lasting until it was lifted", s.id)
		}
	}
}
