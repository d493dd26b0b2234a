// Package mark is what the gateway remembers of the answers that an agent has been given: which
// marks each of its sessions has, which calls left them, and when they end. It does no I/O and reads no clock.
package mark

import (
	"cmp"
	"slices"
	"time"

	"toolgate/config"
)

// maxSources bounds the calls that are remembered for one mark, and so how often a session's record is written.
const maxSources = 3

// Mark is one mark, with the first calls that left it.
type Mark struct {
	Name    config.Mark `cbor:"1,keyasint"`
	Sources []Source    `cbor:"2,keyasint"`
	// More says that other calls left it too.
	More bool `cbor:"3,keyasint,omitempty"`
}

// Source is a call that left a mark.
type Source struct {
	// Call is empty for a read that made none.
	Call     string `cbor:"1,keyasint,omitempty"`
	Upstream string `cbor:"2,keyasint"`
	// Tool is empty where no tool matched.
	Tool string `cbor:"3,keyasint,omitempty"`
	// Summary is the call's, with redacted fields masked.
	Summary string    `cbor:"4,keyasint,omitempty"`
	At      time.Time `cbor:"5,keyasint"`
	// Shared says that all of the agent's sessions see it: the call named none, or one that could not be kept apart.
	Shared bool `cbor:"6,keyasint,omitempty"`
}

// sameCall takes reads that made no call for one, if nothing tells them apart but their time.
func (s Source) sameCall(other Source) bool {
	return s.Call == other.Call && s.Upstream == other.Upstream && s.Tool == other.Tool && s.Summary == other.Summary
}

// Set has marks in the order of their names. Nothing changes one once it is made, so sets may share memory.
type Set []Mark

// LeftBy is the marks of one call. The names must be in order.
func LeftBy(source Source, names []config.Mark) Set {
	var set Set
	for _, name := range names {
		set = append(set, Mark{Name: name, Sources: []Source{source}})
	}
	return set
}

// Names lists the marks, in order.
func (s Set) Names() []config.Mark {
	var names []config.Mark
	for _, m := range s {
		names = append(names, m.Name)
	}
	return names
}

// With returns the marks of both sets.
func (s Set) With(other Set) Set {
	united := slices.Clone(s)
	for _, m := range other {
		i, found := slices.BinarySearchFunc(united, m.Name, func(have Mark, name config.Mark) int { return cmp.Compare(have.Name, name) })
		if found {
			united[i] = united[i].with(m)
		} else {
			united = slices.Insert(united, i, m)
		}
	}
	return united
}

func (m Mark) with(other Mark) Mark {
	m.More = m.More || other.More
	for _, source := range other.Sources {
		switch {
		case slices.ContainsFunc(m.Sources, source.sameCall):
		case len(m.Sources) < maxSources:
			m.Sources = append(slices.Clip(m.Sources), source)
		default:
			m.More = true
		}
	}
	return m
}

// shared returns the marks as every session of an agent is to see them.
func (s Set) shared() Set { return s.edited(func(source *Source) { source.Shared = true }) }

// WithoutSummaries returns the marks with nothing that quotes a request.
func (s Set) WithoutSummaries() Set { return s.edited(func(source *Source) { source.Summary = "" }) }

// edited returns a copy in which each source has been edited.
func (s Set) edited(edit func(*Source)) Set {
	s = slices.Clone(s)
	for i := range s {
		s[i].Sources = slices.Clone(s[i].Sources)
		for j := range s[i].Sources {
			edit(&s[i].Sources[j])
		}
	}
	return s
}
