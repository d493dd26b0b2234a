package mark

import (
	"maps"
	"reflect"
	"time"

	"toolgate/config"
)

// MaxSessions bounds the sessions with marks that one agent has at a time.
const MaxSessions = 10_000

// steps is how finely the end of a session is kept: in this many steps to the idle time. A busy
// session is then written once a step, and not for every call. Its marks last up to one step longer.
const steps = 16

// Session is the marks of one session.
type Session struct {
	Marks Set       `cbor:"1,keyasint,omitempty"`
	Until time.Time `cbor:"2,keyasint,omitzero"`
}

// At returns the session, or the zero one if it has ended.
func (s Session) At(now time.Time) Session {
	if now.Before(s.Until) {
		return s
	}
	return Session{}
}

// renewed returns the session with more marks, and lasting at least until a time.
func (s Session) renewed(more Set, until time.Time) Session {
	if s.Marks = s.Marks.With(more); len(s.Marks) > 0 && until.After(s.Until) {
		s.Until = until
	}
	return s
}

// Agent is what an agent's sessions have in common.
type Agent struct {
	// Shared has the marks of calls that named no session, and of sessions that there was no room for. Every call sees them.
	Shared Session `cbor:"1,keyasint,omitzero"`
	// Longest has each mark of the other sessions, as it is in those that keep it longest. A call with no session sees them.
	Longest map[config.Mark]Session `cbor:"2,keyasint,omitempty"`
	// Ending counts those sessions by when they end, in Unix milliseconds.
	Ending map[int64]int `cbor:"3,keyasint,omitempty"`
}

// Until is when the last of the agent's marks ends.
func (a *Agent) Until() time.Time {
	until := a.Shared.Until
	for _, s := range a.Longest {
		if s.Until.After(until) {
			until = s.Until
		}
	}
	return until
}

// at returns a copy without what has ended.
func (a Agent) at(now time.Time) Agent {
	live := Agent{Shared: a.Shared.At(now), Longest: map[config.Mark]Session{}, Ending: map[int64]int{}}
	maps.Copy(live.Longest, a.Longest)
	maps.Copy(live.Ending, a.Ending)
	maps.DeleteFunc(live.Longest, func(_ config.Mark, s Session) bool { return !now.Before(s.Until) })
	maps.DeleteFunc(live.Ending, func(end int64, sessions int) bool { return end <= now.UnixMilli() || sessions <= 0 })
	return live
}

func (a Agent) sessions() (count int) {
	for _, n := range a.Ending {
		count += n
	}
	return count
}

// note keeps up with a session that has changed. The agent must be a copy from Agent.at.
func (a Agent) note(was, now Session) {
	if !was.Until.Equal(now.Until) {
		a.Ending[now.Until.UnixMilli()]++
		if !was.Until.IsZero() {
			a.Ending[was.Until.UnixMilli()]--
		}
	}
	for _, m := range now.Marks {
		if longest := a.Longest[m.Name]; now.Until.After(longest.Until) {
			a.Longest[m.Name] = Session{Marks: Set{m}, Until: now.Until}
		} else if now.Until.Equal(longest.Until) {
			a.Longest[m.Name] = longest.renewed(Set{m}, now.Until)
		}
	}
}

// State is all that bears on the marks of one call. Its methods change nothing that they are given.
type State struct {
	Agent Agent
	// Named says that the call names a session. If not, Session is zero.
	Named   bool
	Session Session
}

// Seen returns the marks that the call sees.
func (s State) Seen(now time.Time) Set {
	seen := s.Session.At(now).Marks.With(s.Agent.Shared.At(now).Marks)
	if !s.Named {
		for _, longest := range s.Agent.Longest {
			seen = seen.With(longest.At(now).Marks)
		}
	}
	return seen
}

// Change says which parts of a state are to be stored.
type Change struct{ Agent, Session bool }

// After returns the state once the call has renewed its session, and left these marks on it, which may be none.
// It asks hasRoom only if the session would be a new one.
//
// A session takes on the shared marks that it sees. They may be its own, from when there was no room for it,
// and so must last as long as it does. The shared ones can then end, however busy the agent stays.
func (s State) After(left Set, now time.Time, idle time.Duration, hasRoom func() bool) (State, Change) {
	if len(left) == 0 && len(s.Session.At(now).Marks) == 0 && len(s.Agent.Shared.At(now).Marks) == 0 {
		return s, Change{}
	}
	step := max(idle/steps, time.Millisecond).Truncate(time.Millisecond)
	until := now.Add(idle + step).Truncate(step)

	next := State{Agent: s.Agent.at(now), Named: s.Named, Session: s.Session}
	if was := s.Session.At(now); s.Named && (len(was.Marks) > 0 || next.Agent.sessions() < MaxSessions && hasRoom()) {
		next.Session = was.renewed(left.With(next.Agent.Shared.Marks), until)
		next.Agent.note(was, next.Session)
	} else {
		next.Agent.Shared = next.Agent.Shared.renewed(left.shared(), until)
	}
	return next, Change{Agent: !reflect.DeepEqual(next.Agent, s.Agent.at(now)), Session: !reflect.DeepEqual(next.Session, s.Session)}
}
