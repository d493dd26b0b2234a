package crashtest

import (
	"fmt"
	"path/filepath"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

// testedStore is all that differs between the runs on each kind of store.
type testedStore struct {
	gateways int
	// yaml is what the config says of the store.
	yaml string
	open gatetest.Backend
	// faults are those that only this kind of store can have.
	faults []fault
	// killServer kills the store's server and starts it again. It is nil if there is none.
	killServer func()
}

func (r *run) onSQLite() testedStore {
	return testedStore{
		gateways: 1,
		open:     func() (store.Store, error) { return sqlite.Open(filepath.Join(r.fleet.dirs[0], "data", "gateway.db")) },
		faults:   r.sqliteSystemFaults(),
	}
}

func (r *run) onRedis() testedStore {
	group := redistest.StartGroup(r.t, time.Minute)
	setMaxMemory := func(bytes int) { must(r.t, group.Primary.Do("CONFIG", "SET", "maxmemory", bytes).Err()) }
	return testedStore{
		gateways: 3,
		yaml:     fmt.Sprintf("redis: {url: %q, sentinel: {master: main}, replicas: 1}\n", group.Sentinels[0].URL()),
		open:     gatetest.RedisWith(group.Config()),
		faults: append(r.serverSystemFaults(func() frozenServer { return group.Primary }),
			r.storeDown(storesFilled, func() { setMaxMemory(1) }, func() { setMaxMemory(0) }),
			fault{failovers, func(int) { group.FailOver() }}),
		killServer: func() {
			group.Primary.Restart()
			group.AwaitReplica()
		},
	}
}

func (r *run) onPostgres() testedStore {
	pair := pgtest.StartPair(r.t)
	// This is what hosted services do to a server whose disk is nearly full.
	setReadOnly := func(value string) { pair.Primary.Set("default_transaction_read_only", value) }
	return testedStore{
		gateways: 3,
		yaml:     fmt.Sprintf("postgres: {url: %q}\n", pair.URL()),
		open:     gatetest.PostgresWith(pair.Config()),
		faults: append(r.serverSystemFaults(func() frozenServer { return pair.Primary }),
			r.storeDown(storesFilled, func() { setReadOnly("on") }, func() { setReadOnly("off") }),
			fault{failovers, func(int) { pair.FailOver() }}),
		killServer: func() {
			pair.Primary.Restart()
			pair.AwaitStandby()
		},
	}
}
