package main

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
)

// storeKind is a kind of store, by its name in the tables.
type storeKind string

const (
	onSQLite     storeKind = "SQLite"
	onRedis      storeKind = "Redis"
	onPostgreSQL storeKind = "PostgreSQL"
)

// stores are those on which -floods, -rewinds, -pauses, -hot and -marks run.
var stores = []storeKind{onSQLite, onRedis}

// database is a server that holds one gateway's store.
type database struct {
	// pid is its first process, which is the parent of any others.
	pid int
	// setting is the line of a gateway's config that names it.
	setting string
	// discard stops it, and deletes what it has stored.
	discard func()
}

// forEachStore measures on each store that -only matches, even after one has missed a bound.
func (r *rig) forEachStore(measure func(store storeKind) error) (missed error) {
	for _, store := range stores {
		if !r.only.MatchString(string(store)) {
			continue
		}
		if err := measure(store); err != nil {
			missed = errors.Join(missed, fmt.Errorf("%s: %w", store, err))
		}
	}
	return missed
}

// newGateway starts a binary on a new store. Discard stops both, and deletes what was stored.
func (r *rig) newGateway(store storeKind, binary, configFile string) (gateway *server, discard func(), err error) {
	if binary, err = filepath.Abs(binary); err != nil {
		return nil, nil, err
	}
	var db *database
	switch store {
	case onRedis:
		db, err = r.redis()
	case onPostgreSQL:
		db, err = r.postgres()
	case onSQLite:
	}
	if err != nil {
		return nil, nil, err
	}
	gateway, err = r.proxy("Toolgate", configFile, db, binary, "serve", "-c", configFile)
	return gateway, func() {
		if gateway.discard(); db != nil {
			db.discard()
		}
	}, err
}

func (r *rig) redis() (*database, error) {
	s, err := r.newServer("Redis")
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(s.address)
	// A rewrite of the append-only file would run on into another contender's turn.
	s.command = []string{"redis-server", "--bind", host, "--port", port, "--save", "",
		"--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"}
	if err := s.start(); err != nil {
		return nil, err
	}
	return &database{pid: s.cmd.Process.Pid, setting: fmt.Sprintf(`redis: {url: "redis://%s"}`, s.address), discard: s.discard}, nil
}
