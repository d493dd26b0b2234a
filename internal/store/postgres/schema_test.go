package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestGatewaysThatStartTogetherMakeOneSchema(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	for _, exists := range []bool{false, true} {
		cfg := pgtest.NewSchema(server.URL())
		if exists {
			server.Exec("CREATE SCHEMA " + cfg.Schema + " AUTHORIZATION gateway")
		}
		errs := make([]error, 6)
		var starts sync.WaitGroup
		for i := range errs {
			starts.Go(func() {
				s, err := Open(t.Context(), cfg, zerolog.Nop())
				if errs[i] = err; err == nil {
					errs[i] = errors.Join(s.Commit(storetest.Claim(fmt.Sprint(i), nil)), s.Close())
				}
			})
		}
		starts.Wait()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
		if log := storetest.Log(t, mustOpen(t, cfg)); len(log) != len(errs) {
			t.Errorf("the log is %q", log)
		}
	}
}

// This changes the list of migrations, so it does not run beside others.
func TestALaterMigrationIsAppliedOnceAndStopsOlderGateways(t *testing.T) {
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	older := mustOpen(t, cfg)
	storetest.WantCommit(t, older, storetest.Claim("before", nil), nil)

	known := migrations
	migrations = []string{migration1, "INSERT INTO members VALUES ('migrated', gen_random_uuid()::text::bytea)"}
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() {
			if s, err := Open(t.Context(), cfg, zerolog.Nop()); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	starts.Wait()
	migrations = known

	if n, err := older.Count(t.Context(), store.Range{Index: "migrated"}); n != 1 || err != nil {
		t.Errorf("the migration ran %d times: %v", n, err)
	}
	storetest.WantCommit(t, older, storetest.Claim("after", nil), store.ErrRefused)
	wantRefusal(t, cfg, "run a newer gateway")
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	s := mustOpen(t, cfg)
	server.Exec("UPDATE " + cfg.Schema + ".toolgate_migrations SET format = 3")
	storetest.WantCommit(t, s, storetest.Claim("a", nil), store.ErrRefused)
	storetest.WantClaims(t, s)
	wantRefusal(t, cfg, "it has format 3")
}

func TestAnotherProgramsSchemaIsLeftAlone(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	server.Exec(fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION gateway CREATE TABLE records (name text)", cfg.Schema))
	wantRefusal(t, cfg, `holds another program's "records"`)
	if n := server.Exec(fmt.Sprintf("SELECT count(*) FROM pg_tables WHERE schemaname = '%s'", cfg.Schema)); n != "1" {
		t.Errorf("the schema has %s tables", n)
	}
}

func TestARenamedSchemaIsAStoreOfItsOwn(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg, renamed := pgtest.NewSchema(server.URL()), pgtest.NewSchema(server.URL())
	renamed.Schema += "-Old"
	storetest.WantCommit(t, mustOpen(t, cfg), storetest.Claim("old", nil), nil)
	server.Exec(fmt.Sprintf(`ALTER SCHEMA %s RENAME TO "%s"`, cfg.Schema, renamed.Schema))
	fresh, old := mustOpen(t, cfg), mustOpen(t, renamed)
	storetest.WantCommit(t, old, storetest.Claim("older", nil), nil)
	storetest.WantClaims(t, old, "old", "older")
	storetest.WantClaims(t, fresh)
}

// The roles are those of docs/postgres.md.
func TestTheLeastRights(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	name := pgtest.NewSchema("").Schema
	as := func(role string) *config.PostgreSQL {
		server.Exec(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", role, server.Password()))
		return &config.PostgreSQL{URL: config.NewSecret(server.URLFor(role, server.Addr())), Schema: name}
	}
	owner, auditor := as(name+"_owner"), as(name+"_auditor")
	wantRefusal(t, owner, "permission denied for database")

	server.Exec(fmt.Sprintf("CREATE SCHEMA %[1]s AUTHORIZATION %[1]s_owner", name))
	if _, err := OpenReadOnly(t.Context(), owner); err == nil || !strings.Contains(err.Error(), "there is no store") {
		t.Fatalf("reading an empty schema gave %v", err)
	}
	storetest.WantCommit(t, mustOpen(t, owner), storetest.Claim("a", nil), nil)

	server.Exec(fmt.Sprintf(`GRANT USAGE ON SCHEMA %[1]s TO %[1]s_auditor; GRANT SELECT ON ALL TABLES IN SCHEMA %[1]s TO %[1]s_auditor;
		ALTER ROLE %[1]s_auditor SET default_transaction_read_only = on`, name))
	s, err := OpenReadOnly(t.Context(), auditor)
	reader := storetest.Opened(t, s, err)
	storetest.WantCommit(t, reader, storetest.Claim("b", nil), store.ErrRefused)
	storetest.WantClaims(t, reader, "a")
}

func TestSettingsThatCouldLoseChanges(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s")
	strict, lax := server.Config(), server.Config()
	lax.AllowLoss = true
	s := mustOpen(t, strict)

	storetest.WantCommit(t, s, storetest.Claim("synced", nil), nil)
	server.Restart()
	storetest.WantClaims(t, s, "synced")

	for _, setting := range []string{"fsync", "full_page_writes"} {
		server.Set(setting, "off")
		wantRefusal(t, strict, "its "+setting+" is off")
		storetest.Eventually(t, "commits are refused", func() bool {
			return errors.Is(s.Commit(&store.Change{ID: store.NewVersion()}), store.ErrRefused)
		})
		storetest.Commit(t, mustOpen(t, lax), store.Change{})
		server.Set(setting, "on")
		storetest.CommitEventually(t, s, &store.Change{ID: store.NewVersion()})
	}

	server.Exec("ALTER TABLE toolgate.log SET UNLOGGED")
	wantRefusal(t, strict, "its table log is unlogged")
	storetest.WantClaims(t, mustOpen(t, lax), "synced")
}

// The commands are those of docs/postgres.md.
func TestADumpRestoresTheStore(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg, file := pgtest.NewSchema(server.URL()), filepath.Join(t.TempDir(), "toolgate.dump")
	run := func(program string, args ...string) {
		cmd := exec.Command(server.Program(program), append([]string{"--dbname", server.URL()}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	s := mustOpen(t, cfg)
	storetest.WantCommit(t, s, storetest.Claim("kept", nil), nil)
	run("pg_dump", "--format", "custom", "--schema", cfg.Schema, "--file", file)
	storetest.WantCommit(t, s, storetest.Claim("lost", nil), nil)
	server.Exec("DROP SCHEMA " + cfg.Schema + " CASCADE")
	run("pg_restore", "--single-transaction", file)

	storetest.WantCommit(t, s, storetest.Claim("lost", nil), store.ErrBehind)
	restarted := mustOpen(t, cfg)
	storetest.WantCommit(t, restarted, storetest.Claim("new", nil), nil)
	storetest.WantClaims(t, restarted, "kept", "new")
}
