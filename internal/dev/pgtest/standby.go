package pgtest

// StartStandby runs an asynchronous standby of the server, and returns once it is streaming.
func (s *Server) StartStandby() *Server {
	s.t.Helper()
	standby := newServer(s.t, s.settings)
	s.t.Cleanup(standby.remove)
	standby.password = s.password
	standby.run("pg_basebackup", "--dbname", s.URLFor("postgres", s.Addr()), "--pgdata", standby.Dir(),
		"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest")
	standby.launch(func() string { return freePort(s.t) })
	standby.Await("SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')")
	return standby
}

// StartSynchronousStandby runs a standby, and returns once the server's commits wait for it.
func (s *Server) StartSynchronousStandby() *Server {
	s.t.Helper()
	standby := s.StartStandby()
	s.Set("synchronous_standby_names", "*")
	s.Await("SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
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
