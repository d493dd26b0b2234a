package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"
)

// format is that of the records, which is the same in every kind of store.
const format = 2

//go:embed migrations/1.sql
var migration1 string

// migrations are applied in order, each in a transaction. One that has been released is never edited.
var migrations = []string{migration1}

const (
	// oldestVersion is the oldest that the store is tested on.
	oldestVersion = 15
	// startTimeout bounds the checks and migrations at start-up.
	startTimeout = 30 * time.Second
)

// schema is the name of the PostgreSQL schema that holds the store.
type schema string

func (s schema) quoted() string { return `"` + strings.ReplaceAll(string(s), `"`, `""`) + `"` }

// prepare checks the server and the schema, and applies the migrations that the schema lacks.
func (s *shared) prepare(ctx context.Context, c *conn) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.checkServer(ctx, c); err != nil {
		return err
	}
	found, err := s.schema.inspect(ctx, c)
	for err == nil && found.migration < len(migrations) {
		if s.readOnly && found.migration == 0 {
			return fmt.Errorf("there is no store in its schema %s; check postgres.schema and the url's database", s.schema.quoted())
		} else if s.readOnly {
			return errors.New("the store is an older gateway's; start this one to upgrade it")
		}
		before, failure := found.migration, s.schema.migrate(ctx, c, found)
		// A failure does not matter if another gateway has applied the migration meanwhile.
		if found, err = s.schema.inspect(ctx, c); failure != nil && found.migration <= before {
			return errors.Join(fmt.Errorf("applying migration %d to the schema %s: %w", before+1, s.schema.quoted(), failure), err)
		}
	}
	if err == nil && found.unlogged != "" && !s.allowLoss && !s.readOnly {
		return fmt.Errorf("its table %s is unlogged, and a crash would empty it; run ALTER TABLE … SET LOGGED%s", found.unlogged, orAllowLoss)
	}
	return err
}

const orAllowLoss = ", or set postgres.allow_loss to accept that a crash can lose or damage the store"

// checkServer refuses the settings that could lose acknowledged changes and that a transaction cannot override.
func (s *shared) checkServer(ctx context.Context, c *conn) error {
	needed := []string{"fsync", "full_page_writes"}
	statements := []statement{{sql: "SELECT current_setting('server_version_num')::bigint / 10000"}}
	for _, name := range needed {
		statements = append(statements, statement{"SELECT current_setting($1)::boolean", [][]byte{bytea(name)}})
	}
	results, err := c.run(ctx, statements...)
	if err != nil {
		return err
	}
	if version := toInt(results[0][0][0]); version < oldestVersion {
		return fmt.Errorf("it is version %d; version %d or later is needed", version, oldestVersion)
	}
	var problems []error
	for i, name := range needed {
		if !toBool(results[1+i][0][0]) && !s.allowLoss && !s.readOnly {
			problems = append(problems, fmt.Errorf("its %s is off; set it to on%s", name, orAllowLoss))
		}
	}
	return errors.Join(problems...)
}

// contents is what a schema was found to hold.
type contents struct {
	exists bool
	// migration is the last that was applied, or 0.
	migration int
	// unlogged names one such table, if there is any.
	unlogged string
}

const inspectSQL = `SELECT coalesce(bool_or(relname = 'toolgate_migrations'), false),
		min(relname::text), min(relname::text) FILTER (WHERE relpersistence = 'u' AND relkind = 'r')
	FROM pg_namespace AS n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = $1 GROUP BY n.oid`

// inspect refuses a schema that is another program's or a newer gateway's.
func (s schema) inspect(ctx context.Context, c *conn) (contents, error) {
	results, err := c.run(ctx, statement{inspectSQL, [][]byte{bytea(s)}})
	if err != nil || len(results[0]) == 0 {
		return contents{}, err
	}
	ours, anyTable, unlogged := toBool(results[0][0][0]), results[0][0][1], results[0][0][2]
	if !ours && anyTable != nil {
		return contents{}, fmt.Errorf("its schema %s holds another program's %q; give the store a schema of its own with postgres.schema", s.quoted(), anyTable)
	} else if !ours {
		return contents{exists: true}, nil
	}

	results, err = c.run(ctx, statement{sql: "SELECT coalesce(max(number), 0), coalesce(max(format), 0) FROM " + s.quoted() + ".toolgate_migrations"})
	if err != nil {
		return contents{}, err
	}
	migration, storedFormat := int(toInt(results[0][0][0])), toInt(results[0][0][1])
	if storedFormat > format || migration > len(migrations) {
		return contents{}, fmt.Errorf("it has format %d and migration %d, and this gateway knows format %d and migration %d; run a newer gateway",
			storedFormat, migration, format, len(migrations))
	}
	return contents{exists: true, migration: migration, unlogged: string(unlogged)}, nil
}

// migrate applies the next migration. Of several gateways that try at once, all but one fail on a unique key
// and roll back. It is sent as one message, so a gateway that freezes cannot leave the transaction open.
func (s schema) migrate(ctx context.Context, c *conn, found contents) error {
	var script []string
	// Even CREATE SCHEMA IF NOT EXISTS needs a right that the owner of an existing schema may lack.
	if !found.exists {
		script = append(script, "CREATE SCHEMA "+s.quoted())
	}
	script = append(script, "SET LOCAL search_path = "+s.quoted())
	if found.migration > 0 {
		script = append(script, "LOCK toolgate_migrations IN EXCLUSIVE MODE")
	}
	script = append(script, migrations[found.migration], fmt.Sprintf("INSERT INTO toolgate_migrations VALUES (%d, %d)", found.migration+1, format))
	return c.Exec(ctx, strings.Join(script, ";\n")).Close()
}
