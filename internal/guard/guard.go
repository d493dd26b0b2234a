// Package guard takes an agent's request from its verdict to its answer, and
// sends the undos of failed sagas. It knows no listener.
//
// Start reading at write.go, which has one write from top to bottom.
package guard

import (
	"toolgate/config"
	"toolgate/internal/change"
	"toolgate/internal/request"
	"toolgate/internal/schedule"
)

// Guard is safe for concurrent use. Everything that it must remember is in the
// store, so any number of them can share one. Each counts for its own breakers.
type Guard struct {
	db     *change.DB
	life   *schedule.Lifetime
	hasher *request.Hasher

	// unrecorded has the writes whose results the store is failing to take.
	unrecorded effectSet
	mcp        mcpMemory
}

// New returns a Guard. Call Register too, or nothing that comes due is done.
func New(db *change.DB, life *schedule.Lifetime, hasher *request.Hasher) *Guard {
	return &Guard{db: db, life: life, hasher: hasher}
}

// Config returns the config in force.
func (g *Guard) Config() *config.Config { return g.db.Config() }

// Digest returns a keyed digest of parts that is the same on every replica.
func (g *Guard) Digest(purpose string, parts ...string) request.Digest {
	return g.db.Digests.For(purpose, parts...)
}
