package compensate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"toolgate/internal/call"
)

// This file is how a saga finds its steps. Each is a record of its own, and a saga
// loads only those that it asks for, so that no decision costs more in a long saga.

// Set names those of a saga's steps that have something in common. Stores index
// steps by it, so never change a set's name or which steps are in it.
type Set string

// AllSteps has every step of a saga.
const AllSteps Set = "all"

const (
	pendingSteps     Set = "pending"
	unsentSteps      Set = "unsent"
	reconcilingSteps Set = "reconciling"
	readingSteps     Set = "reading"
	readySteps       Set = "ready"
	// leftSteps need a person if the saga fails: they are unknown, or their undo is stuck.
	leftSteps Set = "left"
)

func unsentWith(effect uint64) Set { return Set(fmt.Sprint("unsent with ", effect)) }
func onTarget(target uint64) Set   { return Set(fmt.Sprint("on ", target)) }
func stuckOn(target uint64) Set    { return Set(fmt.Sprint("stuck on ", target)) }

// Sets lists the sets that the step is in.
func (s *Step) Sets() []Set {
	sets, undo := []Set{AllSteps}, s.Undo()
	if s.State.Pending() {
		sets = append(sets, pendingSteps)
	}
	if unsent(s.State) {
		sets = append(sets, unsentSteps, unsentWith(s.UnsentEffect))
	}
	if s.Reconciles {
		sets = append(sets, reconcilingSteps)
	}
	if !s.ReadBy.IsZero() {
		sets = append(sets, readingSteps)
	}
	if undo == Ready {
		sets = append(sets, readySteps)
	}
	if undo.Stuck() || s.State == call.Unknown {
		sets = append(sets, leftSteps)
	}
	if s.Target != 0 {
		sets = append(sets, onTarget(s.Target))
	}
	if s.Target != 0 && undo.Stuck() {
		sets = append(sets, stuckOn(s.Target))
	}
	return sets
}

// Query selects the steps of a set that come after a place, in the order of their places.
type Query struct {
	Set         Set
	After       uint64
	NewestFirst bool
	// Limit is at most NoLimit.
	Limit int
}

// NoLimit is the Limit of a query for every step that matches.
const NoLimit = math.MaxInt32

// Store has one saga's steps, as they were when the saga was read. If it fails it
// finds nothing, and it must then keep the saga from being committed.
type Store interface {
	// Find returns the calls of the steps that a query selects.
	Find(Query) []call.ID
	// Load returns the steps of those calls that have one.
	Load(...call.ID) []*Step
}

// Attach tells a saga that has just been read where its steps are.
func (s *Saga) Attach(store Store) {
	if s.loaded == nil && len(s.Counts) > 0 {
		s.store = store
	}
	s.Include()
}

// Include gives a saga that has just been read some of its steps. Without a Store, it knows of no others.
func (s *Saga) Include(steps ...*Step) {
	if s.loaded == nil {
		s.loaded = map[call.ID]*Step{}
		s.unpack()
	}
	for _, step := range steps {
		s.loaded[step.Call] = step
	}
}

// unpack takes the steps out of a saga that was stored as one record. They are
// then loaded steps like any others, and so are stored apart at its next change.
func (s *Saga) unpack() {
	s.Flight = s.InFlight()
	for i := range s.Packed {
		step := &s.Packed[i]
		s.add(step)
		s.placeLast(step)
	}
	s.Packed = nil
}

// Loaded returns the steps that the saga may have changed, which must be committed
// with it. A step that it has dropped is nil.
func (s *Saga) Loaded() map[call.ID]*Step { return s.loaded }

// Step returns the step made by a call, or nil.
func (s *Saga) Step(id call.ID) *Step {
	if !s.isLoaded(id) && s.store != nil {
		s.Include(s.store.Load(id)...)
	}
	return s.loaded[id]
}

func (s *Saga) isLoaded(id call.ID) bool {
	_, loaded := s.loaded[id]
	return loaded
}

// find answers a query from the store and from the loaded steps, whose changes the store has not seen.
func (s *Saga) find(q Query) []*Step {
	if s.store != nil {
		wider := q
		wider.Limit += min(len(s.loaded), NoLimit-q.Limit)
		others := slices.DeleteFunc(s.store.Find(wider), s.isLoaded)
		s.Include(s.store.Load(others[:min(len(others), q.Limit)]...)...)
	}
	found := slices.DeleteFunc(slices.Collect(maps.Values(s.loaded)), func(step *Step) bool {
		return step == nil || step.Place <= q.After || !slices.Contains(step.Sets(), q.Set)
	})
	slices.SortFunc(found, func(a, b *Step) int { return cmp.Compare(a.Place, b.Place) })
	if q.NewestFirst {
		slices.Reverse(found)
	}
	return found[:min(len(found), q.Limit)]
}

// all returns the steps in a set, oldest first.
func (s *Saga) all(set Set) []*Step { return s.find(Query{Set: set, Limit: NoLimit}) }

// first returns the first step that a query selects, or nil.
func (s *Saga) first(q Query) *Step {
	q.Limit = 1
	if found := s.find(q); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Length is the number of the saga's steps.
func (s *Saga) Length() int {
	length := len(s.Packed)
	for _, count := range s.Counts {
		length += count
	}
	return length
}

func (s *Saga) anyStep(is func(call.State) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.Counts)), is)
}

// add makes a step one of the saga's. Its State must not change until it is removed.
func (s *Saga) add(step *Step) {
	if s.Counts == nil {
		s.Counts = map[call.State]int{}
	}
	s.Counts[step.State]++
	s.loaded[step.Call] = step
}

func (s *Saga) remove(step *Step) {
	if s.Counts[step.State]--; s.Counts[step.State] <= 0 {
		delete(s.Counts, step.State)
	}
	s.loaded[step.Call] = nil
}

func (s *Saga) placeLast(step *Step) {
	s.LastPlace++
	step.Place = s.LastPlace
}

// Whole is a saga with all its steps.
type Whole struct {
	*Saga
	// Steps are in the order in which they were sent.
	Steps []*Step
}

// Whole loads all the saga's steps. It needs its Store no longer.
func (s *Saga) Whole() *Whole {
	whole := &Whole{Saga: s, Steps: s.all(AllSteps)}
	s.store = nil
	return whole
}
