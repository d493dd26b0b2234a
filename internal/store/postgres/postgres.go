// Package postgres keeps the store in PostgreSQL, where many gateways share it.
//
// Each read and each batch of changes is one round trip and one transaction, and leaves nothing
// in the session. The tables, and the routines that work on them, are in the migrations folder.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
	"toolgate/internal/store/internal/holdoff"
)

const (
	defaultSchema = "toolgate"
	// maxReaders bounds the connections for reads. Commits have one more, and so do notifications.
	maxReaders = 8
)

type shared struct {
	group.Subscribers
	schema    schema
	allowLoss bool
	readOnly  bool
	log       zerolog.Logger

	server           *server
	readers, writing pool
	gate             *holdoff.Gate
	history          history
	queue            *group.Queue
	lookups          *lookups
	// own is this process's newest commit. Only the queue's goroutine uses it.
	own     position
	relay   *relay
	closing sync.Once
}

// Open connects to PostgreSQL, and creates or upgrades the store's schema. It refuses a
// server that could drop what it has acknowledged, unless the config accepts that.
func Open(ctx context.Context, cfg *config.PostgreSQL, log zerolog.Logger) (store.Store, error) {
	return open(ctx, cfg, log, false)
}

// OpenReadOnly opens a store that exists, creates nothing and refuses every change.
// Its role needs only the right to read.
func OpenReadOnly(ctx context.Context, cfg *config.PostgreSQL) (store.Store, error) {
	return open(ctx, cfg, zerolog.Nop(), true)
}

func open(ctx context.Context, cfg *config.PostgreSQL, log zerolog.Logger, readOnly bool) (store.Store, error) {
	server, err := newServer(cfg)
	if err != nil {
		return nil, err
	}
	s := &shared{
		schema: schema(cmp.Or(cfg.Schema, defaultSchema)), allowLoss: cfg.AllowLoss, readOnly: readOnly, log: log,
		server: server, readers: server.newPool(maxReaders), writing: server.newPool(1),
		history: history{log: log}, own: newWriter(),
	}
	s.gate = holdoff.New("PostgreSQL", log, func(ctx context.Context) error {
		_, err := s.query(ctx, durable, logSizeSQL)
		return err
	})
	s.queue = group.NewQueue(s.commitBatch)
	s.lookups = newLookups(s.fetch)
	s.relay = newRelay(server, s.schema, s.Announce, s.dropConnections)
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the store in PostgreSQL at %s: %w", server.address(), err)
	}
	return s, nil
}

func (s *shared) start(ctx context.Context) error {
	if err := s.readers.use(ctx, func(c *conn) error { return s.prepare(ctx, c) }); err != nil {
		return err
	}
	if _, err := s.LogSize(ctx); err != nil || s.readOnly {
		return err
	}
	return s.relay.start(ctx, s.readers, s.log)
}

// dropConnections is for when one connection has broken. The idle ones have most likely broken with it.
func (s *shared) dropConnections() {
	s.readers.Reset()
	s.writing.Reset()
}

func (s *shared) Exclusive() bool { return false }

func (s *shared) Close() error {
	s.closing.Do(func() {
		s.queue.Close()
		s.relay.close()
		s.gate.Close()
		s.server.close(s.readers, s.writing)
	})
	return nil
}
