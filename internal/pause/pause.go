// Package pause decides which calls a pause stops, and who may make or lift one. It does no I/O.
package pause

import (
	"slices"
	"strings"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// Scope is the calls that a pause stops: those that match each field that is set.
// The zero Scope is every call.
type Scope struct {
	// Agent is a request.Caller's Name.
	Agent    string `cbor:"1,keyasint,omitempty"`
	Tenant   string `cbor:"2,keyasint,omitempty"`
	Upstream string `cbor:"3,keyasint,omitempty"`
	Tool     string `cbor:"4,keyasint,omitempty"`
}

// String reads like "the calls of the agent support-bot to the upstream shop".
func (s Scope) String() string {
	if s == (Scope{}) {
		return "all calls"
	}
	words := []string{"the calls"}
	for _, part := range [][2]string{{"of the agent", s.Agent}, {"in the tenant", s.Tenant}, {"to the tool", s.Tool}, {"at the upstream", s.Upstream}} {
		if part[1] != "" {
			words = append(words, part[:]...)
		}
	}
	return strings.Join(words, " ")
}

func allows(wanted, name string) bool { return wanted == "" || wanted == name }

// Reaches reports whether the scope has any of a caller's calls.
func (s Scope) Reaches(caller request.Caller) bool {
	return allows(s.Agent, caller.Name()) && allows(s.Tenant, caller.Tenant)
}

func (s Scope) has(caller request.Caller, upstream, tool string) bool {
	return s.Reaches(caller) && allows(s.Upstream, upstream) && allows(s.Tool, tool)
}

// Everywhere reports whether the scope has all the calls of the callers that it reaches.
func (s Scope) Everywhere() bool { return s.Upstream == "" && s.Tool == "" }

// Pause stops calls until a person lifts it.
type Pause struct {
	ID    string `cbor:"1,keyasint"`
	Scope Scope  `cbor:"2,keyasint"`
	// Within is the one tenant whose calls it stops, be that its scope's or, when it was made, its agent's. It is empty if there is none.
	Within string    `cbor:"3,keyasint,omitempty"`
	At     time.Time `cbor:"4,keyasint"`
	// Reviewer made it, or else the Budget that its agent exceeded.
	Reviewer string `cbor:"5,keyasint,omitempty"`
	Comment  string `cbor:"6,keyasint,omitempty"`
	Budget   string `cbor:"7,keyasint,omitempty"`
}

// Stops reports whether the pause has a call in its scope.
func (p Pause) Stops(rec *call.Call) bool { return p.Scope.has(rec.Caller, rec.Upstream, rec.Tool) }

// Refusal is what the pause's agents are told. The comment is for other reviewers, and is left out.
func (p Pause) Refusal() *refusal.Error {
	const advice = "Stop now, and tell a person. Do not retry, and do not look for another way: only a person can lift the pause."
	if p.Budget != "" {
		return refusal.New(refusal.Paused, "This agent is paused, since it exceeded the budget %s. %s", p.Budget, advice)
	}
	return refusal.New(refusal.Paused, "A person has paused %s. %s", p.Scope, advice)
}

// Set is all of a gateway's pauses. Its methods accept nil, and never change it: a
// process shares one between its transactions.
type Set struct {
	// InForce is oldest first.
	InForce []Pause `cbor:"1,keyasint,omitempty"`
	// Lifted has the pauses that ended lately. A saga's agent gets a whole timeout after one.
	Lifted []Lifted `cbor:"2,keyasint,omitempty"`
}

// Lifted is when the latest pause of a scope ended.
type Lifted struct {
	Scope Scope     `cbor:"1,keyasint"`
	At    time.Time `cbor:"2,keyasint"`
}

// All returns the pauses in force.
func (s *Set) All() []Pause {
	if s == nil {
		return nil
	}
	return s.InForce
}

// Find returns the oldest pause in force that is wanted, or nil.
func (s *Set) Find(wanted func(Pause) bool) *Pause {
	if i := slices.IndexFunc(s.All(), wanted); i >= 0 {
		return &s.InForce[i]
	}
	return nil
}

// Stopping returns a pause that stops a caller's requests for a tool, or nil. The tool is empty where none matches.
func (s *Set) Stopping(caller request.Caller, upstream, tool string) *Pause {
	return s.Find(func(p Pause) bool { return p.Scope.has(caller, upstream, tool) })
}

// LastLifted is when a pause that may have kept a caller from going on last ended. It is zero if none has lately.
func (s *Set) LastLifted(caller request.Caller) (last time.Time) {
	if s == nil {
		return last
	}
	for _, lifted := range s.Lifted {
		if lifted.Scope.Reaches(caller) && lifted.At.After(last) {
			last = lifted.At
		}
	}
	return last
}

// With returns the set with one more pause.
func (s *Set) With(p Pause) *Set {
	if s == nil {
		s = &Set{}
	}
	return &Set{InForce: append(slices.Clip(s.InForce), p), Lifted: s.Lifted}
}

// Without returns the set with one of its pauses lifted. It forgets those that were lifted longer ago than remember.
func (s *Set) Without(p Pause, now time.Time, remember time.Duration) *Set {
	lifted := slices.DeleteFunc(slices.Clone(s.Lifted), func(l Lifted) bool { return l.Scope == p.Scope || now.Sub(l.At) > remember })
	return &Set{
		InForce: slices.DeleteFunc(slices.Clone(s.InForce), func(other Pause) bool { return other.ID == p.ID }),
		Lifted:  append(lifted, Lifted{Scope: p.Scope, At: now}),
	}
}
