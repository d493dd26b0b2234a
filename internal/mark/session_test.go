package mark

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"toolgate/config"
)

const idle = time.Hour

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// agent keeps an agent's records as a store would: only what a Change names is written.
type agent struct {
	common   Agent
	sessions map[string]Session
	full     bool
	writes   int
}

func (a *agent) state(session string) State {
	return State{Agent: a.common, Named: session != "", Session: a.sessions[session]}
}

func (a *agent) sees(session string, now time.Time) []config.Mark {
	return a.state(session).Seen(now).Names()
}

func (a *agent) call(session string, now time.Time, names ...config.Mark) {
	left := LeftBy(Source{Tool: "read", Summary: session, At: now}, names)
	next, change := a.state(session).After(left, now, idle, func() bool { return !a.full })
	if change.Agent {
		a.common = next.Agent
	}
	if change.Session {
		a.sessions[session] = next.Session
	}
	if change != (Change{}) {
		a.writes++
	}
}

func newAgent() *agent { return &agent{sessions: map[string]Session{}} }

// The model keeps each session's marks and last call exactly. The real thing may see more, and never less.
func TestNoCallSeesFewerMarksThanAnExactRecordWouldGive(t *testing.T) {
	type exact struct {
		marks []config.Mark
		last  time.Time
	}
	sessions, names := []string{"", "a", "b", "c"}, []config.Mark{"x", "y", "z"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 7))
		a, model, now := newAgent(), map[string]exact{}, start
		live := func(session string) []config.Mark {
			if now.Sub(model[session].last) > idle {
				return nil
			}
			return model[session].marks
		}
		for step := range 60 {
			now = now.Add(time.Duration(random.Int64N(int64(idle / 2))))
			a.full = seed%2 == 0 && random.IntN(3) == 0
			session := sessions[random.IntN(len(sessions))]
			for _, other := range sessions {
				if other != session && other != "" && session != "" {
					continue
				}
				for _, name := range live(other) {
					if !slices.Contains(a.sees(session, now), name) {
						t.Fatalf("seed %d, step %d: session %q misses the mark %s of %q", seed, step, session, name, other)
					}
				}
			}
			var left []config.Mark
			if random.IntN(4) == 0 {
				left = append(left, names[random.IntN(len(names))])
			}
			a.call(session, now, left...)
			model[session] = exact{slices.Concat(live(session), left), now}
		}
		for _, session := range sessions {
			if seen := a.sees(session, now.Add(idle+idle/steps)); seen != nil {
				t.Fatalf("seed %d: session %q still sees %v after all were idle", seed, session, seen)
			}
		}
	}
}

func TestSessionsPastTheBoundPassTheirMarksToTheAgent(t *testing.T) {
	a := newAgent()
	for i := range MaxSessions {
		a.call(fmt.Sprint(i), start, "private")
	}
	if seen := a.sees("fresh", start); seen != nil {
		t.Fatalf("below the bound, a new session sees %v", seen)
	}
	a.call("one too many", start, "untrusted")
	if seen := a.sees("fresh", start); len(a.sessions) != MaxSessions || !slices.Equal(seen, []config.Mark{"untrusted"}) {
		t.Fatalf("%d sessions are kept, and a new one sees %v", len(a.sessions), seen)
	}
	later := start.Add(2 * idle)
	if a.call("later", later, "private"); a.sees("fresh", later) != nil || a.sees("later", later) == nil {
		t.Fatal("sessions that have ended still take up room")
	}
}

func TestABusySessionIsSeldomWrittenAndStaysSmall(t *testing.T) {
	a := newAgent()
	const calls = 3600
	for i := range calls {
		now := start.Add(idle * time.Duration(i) / calls)
		next, change := a.state("busy").After(LeftBy(Source{Call: fmt.Sprint(i)}, []config.Mark{"private"}), now, idle, func() bool { return true })
		if a.common, a.sessions["busy"] = next.Agent, next.Session; change != (Change{}) {
			a.writes++
		}
	}
	if most := steps + maxSources + 1; a.writes > most {
		t.Errorf("%d calls took %d writes, want at most %d", calls, a.writes, most)
	}
	if m := a.sessions["busy"].Marks[0]; len(m.Sources) != maxSources || m.Sources[0].Call != "0" || !m.More || len(a.common.Ending) > 2 {
		t.Errorf("the session has %+v, and its agent %+v", m, a.common.Ending)
	}
}

func TestCallsThatMeetNoMarksWriteNothing(t *testing.T) {
	a := newAgent()
	a.call("marked", start, "private")
	a.call("clean", start)
	a.call("", start)
	if a.writes != 1 || len(a.sessions) != 1 {
		t.Errorf("there were %d writes, and are %d sessions", a.writes, len(a.sessions))
	}
}
