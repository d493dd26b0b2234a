package pgtest

import "toolgate/config"

// StartStandby runs an asynchronous standby of the server, and returns once it is streaming.
func (s *Server) StartStandby() *Server {
	s.t.Helper()
	return s.startStandby(func() string { return freePort(s.t) })
}

func (s *Server) startStandby(port func() string) *Server {
	s.t.Helper()
	standby := newServer(s.t, s.settings)
	s.t.Cleanup(standby.remove)
	standby.password = s.password
	standby.run("pg_basebackup", "--dbname", s.URLFor("postgres", s.Addr()), "--pgdata", standby.Dir(),
		"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest")
	standby.launch(port)
	standby.Await("SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')")
	return standby
}

// CatchUp returns once a standby has all that its primary has committed.
func (s *Server) CatchUp(primary *Server) {
	s.t.Helper()
	s.Await("SELECT pg_last_wal_replay_lsn() >= '" + primary.Exec("SELECT pg_current_wal_flush_lsn()") + "'")
}

// Promote makes a standby a primary, whose commits wait for no standby of its own.
func (s *Server) Promote() {
	s.t.Helper()
	s.Set("synchronous_standby_names", "")
	s.Exec("SELECT pg_promote()")
}

// ConfigWith returns the settings of a store whose url lists the server, and then another.
func (s *Server) ConfigWith(other *Server) *config.PostgreSQL {
	return &config.PostgreSQL{URL: config.NewSecret(s.URLFor("gateway", s.Addr()+","+other.Addr()))}
}

// Pair is a primary and its synchronous standby.
type Pair struct{ Primary, Standby *Server }

// StartPair runs a pair, and returns once the primary's commits wait for the standby.
func StartPair(t TB, settings ...string) *Pair {
	t.Helper()
	// A standby that has been away needs the WAL from that time.
	p := &Pair{Primary: Start(t, append([]string{"wal_keep_size=256MB"}, settings...)...)}
	p.Standby = p.Primary.StartStandby()
	p.AwaitStandby()
	return p
}

// Config lists both servers, and holds across failovers.
func (p *Pair) Config() *config.PostgreSQL { return p.Primary.ConfigWith(p.Standby) }

// URL is the url of Config.
func (p *Pair) URL() string { return p.Config().URL.Value() }

// AwaitStandby returns once the standby has caught up, and the primary's commits wait for it.
func (p *Pair) AwaitStandby() {
	p.Primary.t.Helper()
	p.Primary.Set("synchronous_standby_names", "*")
	p.Primary.Await("SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')")
	p.Standby.CatchUp(p.Primary)
}

// FailOver kills the primary and promotes the standby, which then gets a new standby on the old primary's port.
func (p *Pair) FailOver() {
	old := p.Primary
	old.t.Helper()
	old.remove()
	p.Standby.Promote()
	p.Primary, p.Standby = p.Standby, p.Standby.startStandby(func() string { return old.port })
	p.AwaitStandby()
}
