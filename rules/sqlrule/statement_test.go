package sqlrule

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func runRule(t *testing.T, rule config.Rule, table findingtest.Table) {
	t.Helper()
	t.Run(string(rule.Dialect), func(t *testing.T) { findingtest.Run(t, findingtest.Must(t, New, rule), true, table) })
}

func low(codes ...string) map[string]config.Level {
	levels := map[string]config.Level{}
	for _, code := range codes {
		levels[code] = config.Low
	}
	return levels
}

var otherStatements = map[config.Dialect]findingtest.Table{
	config.Postgres: {
		codeTransaction: {"BEGIN", "start transaction read only", "COMMIT", "END", "ABORT", "ROLLBACK TO s", "SAVEPOINT s", "RELEASE s", "SET TRANSACTION READ ONLY", "SET CONSTRAINTS ALL DEFERRED"},
		codeSetting:     {"SET statement_timeout = 5000", "SET LOCAL work_mem = '1GB'", "SET search_path TO a, b", "SET TIME ZONE 'UTC'", "RESET ALL", "SET client_encoding TO 'UTF-8'"},
		codeSchemaChange: {
			"/* a */ CREATE TEMP TABLE t (a int)", "CREATE UNIQUE INDEX CONCURRENTLY ON t (a)", "CREATE OR REPLACE VIEW v AS SELECT 1", "CREATE MATERIALIZED VIEW v AS SELECT 1",
			"ALTER TABLE t ADD COLUMN owner int", "ALTER TABLE t RENAME TO u", "CREATE TYPE e AS ENUM ('a')", "COMMENT ON TABLE t IS 'a'", ";CREATE SCHEMA s;",
		},
		codeMaintenance: {"VACUUM (FULL, ANALYZE) t", "ANALYZE", "REINDEX TABLE t", "CLUSTER t", "CHECKPOINT", "REFRESH MATERIALIZED VIEW v"},
		codePrivilege: {
			"GRANT ALL ON t TO bob", "REVOKE admin FROM bob", "CREATE ROLE bob", "ALTER USER bob PASSWORD 'a'", "SET ROLE admin", `SET "ROLE" = admin`, "RESET ROLE",
			"SET SESSION AUTHORIZATION bob", "ALTER TABLE t OWNER TO bob", "ALTER TABLE t DISABLE ROW LEVEL SECURITY", "CREATE POLICY p ON t USING (true)",
		},
		codeOther: {
			"SET standard_conforming_strings = off", "SET NAMES 'SJIS'", `SET U&"\0072ole" = admin`, "ALTER SYSTEM SET work_mem = 1", "COMMIT PREPARED 'a'", "PREPARE TRANSACTION 'a'",
			"CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'", "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()", "CREATE EXTENSION dblink",
			"CREATE USER MAPPING FOR bob SERVER s", "ALTER TABLE t ADD a int, OWNER TO bob", "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1", "CREATE FOREIGN TABLE t () SERVER s",
			`COMMENT ON TABLE U&"s\0065cret" IS ''`,
		},
	},
	config.MySQL: {
		codeTransaction:  {"BEGIN", "START TRANSACTION READ ONLY", "COMMIT", "ROLLBACK TO s", "SAVEPOINT s", "RELEASE SAVEPOINT s", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"},
		codeSetting:      {"SET @a = 1", "SET SESSION max_execution_time = 5", "SET NAMES utf8mb4", "USE shop"},
		codeSchemaChange: {"CREATE TABLE t (a int) ENGINE=InnoDB", "CREATE FULLTEXT INDEX i ON t (a)", "ALTER TABLE t ADD b int", "RENAME TABLE t TO u", "CREATE OR REPLACE VIEW v AS SELECT 1"},
		codeMaintenance:  {"ANALYZE TABLE t", "OPTIMIZE LOCAL TABLE t", "REPAIR TABLE t", "CHECK TABLE t", "CHECKSUM TABLE t"},
		codePrivilege: {
			"GRANT SELECT (a) ON shop.* TO 'bob'@'%'", "REVOKE ALL ON t FROM bob", "CREATE USER 'bob'@'%' IDENTIFIED BY 'a'", "SET ROLE admin", "SET PASSWORD = 'a'",
		},
		codeOther: {
			"SET GLOBAL general_log = 1", "SET @a = 1, @@GLOBAL.read_only = 0", "SET sql_mode = ''", "SET NAMES gbk", "SET NAMES gbk, @a = utf8", "FLUSH LOGS",
			"ALTER TABLE t DISCARD TABLESPACE", "ALTER TABLE t ENGINE = BLACKHOLE", "CREATE TABLE t (a int) ENGINE=FEDERATED CONNECTION='mysql://h/d/t'",
		},
	},
	config.SQLite: {
		codeTransaction:  {"BEGIN IMMEDIATE", "COMMIT", "END TRANSACTION", "ROLLBACK", "SAVEPOINT s", "RELEASE s"},
		codeSetting:      {"PRAGMA foreign_keys = ON", "PRAGMA main.[Journal_Mode] = wal"},
		codeSchemaChange: {"CREATE TABLE t (a)", "CREATE UNIQUE INDEX i ON t (a);", "CREATE TEMP VIEW v AS SELECT 1", "ALTER TABLE t ADD b"},
		codeMaintenance:  {"VACUUM", "ANALYZE t", "REINDEX", "PRAGMA optimize", "PRAGMA wal_checkpoint(TRUNCATE)"},
		codeOther: {
			"VACUUM INTO 'x'", "ATTACH 'x' AS y", "PRAGMA 'writable_schema' = 1", "PRAGMA foreign_keys.writable_schema = 1", "PRAGMA unheard_of = 1", "CREATE VIRTUAL TABLE t USING csv(filename=x)",
		},
	},
}

func TestFinerFindingsAreOtherUntilLevelsNamesThem(t *testing.T) {
	for dialect, table := range otherStatements {
		for _, named := range append(slices.Collect(maps.Keys(finerCodes)), codeInsert) {
			want := findingtest.Table{}
			for code, texts := range table {
				if code != named {
					code = codeOther
				}
				want[code] = append(want[code], texts...)
			}
			runRule(t, config.Rule{Dialect: dialect, Levels: low(named)}, want)
		}
	}
}

func TestAFinerFindingHidesNothingInsideIt(t *testing.T) {
	levels := low(slices.Collect(maps.Keys(finerCodes))...)
	for _, dialect := range dialects {
		runRule(t, config.Rule{Dialect: dialect, Levels: levels, Tables: []string{"t"}}, findingtest.Table{
			codeSchemaChange + " " + codeSideEffect:  {"CREATE TABLE t AS SELECT wipe()", "CREATE VIEW t AS SELECT wipe()"},
			codeSchemaChange + " " + codeTable:       {"CREATE TABLE t AS SELECT * FROM secret", "CREATE VIEW t AS SELECT * FROM secret", "ALTER TABLE secret RENAME TO t"},
			codeSchemaChange + " " + codeDestructive: {"ALTER TABLE t DROP COLUMN a"},
		})
	}
	runRule(t, config.Rule{Dialect: config.Postgres, Levels: levels, Tables: []string{"t"}}, findingtest.Table{
		codeOther:                          {"SET search_path = other", "SET SCHEMA 'other'"},
		codeSchemaChange + " " + codeOther: {"CREATE TABLE t AS EXECUTE p", "CREATE SCHEMA s GRANT ALL ON t TO bob"},
		codeSchemaChange + " " + codeUnboundedDelete: {"CREATE TABLE t AS WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d"},
	})
	runRule(t, config.Rule{Dialect: config.MySQL, Levels: levels, Tables: []string{"t"}}, findingtest.Table{
		codeOther:                          {"USE other"},
		codeSetting + " " + codeSideEffect: {"SET @a = wipe()"},
		codeSetting + " " + codeTable:      {"SET @a = (SELECT a FROM secret)"},
		codeInvalid: {
			"ANALYZE DELETE FROM t", "CREATE OR REPLACE TABLE t (a int)", "BEGIN NOT ATOMIC DELETE FROM t", "SET STATEMENT a = role FOR DELETE FROM t", "SET ROLE a, @b = wipe()",
		},
	})
}

func TestQueriesInAWholeTransactionAreARead(t *testing.T) {
	const both = codeMultiple + " " + codeTransaction
	for _, dialect := range dialects {
		runRule(t, config.Rule{Dialect: dialect, Levels: low(codeMultiple, codeTransaction)}, findingtest.Table{
			codeReadOnly + " " + codeMultiple: {"SELECT 1; SELECT 2"},
			codeReadOnly + " " + both:         {"BEGIN; SELECT 1; COMMIT", "begin; SAVEPOINT s; SELECT 1; ROLLBACK TO s; ROLLBACK;"},
			both:                              {"BEGIN; SELECT 1", "SELECT 1; COMMIT", "COMMIT; BEGIN", "BEGIN; BEGIN; COMMIT", "BEGIN; SAVEPOINT s; ROLLBACK TO s"},
			both + " " + codeInsert:           {"BEGIN; INSERT INTO t VALUES (1); ROLLBACK"},
			codeTransaction:                   {"BEGIN", "COMMIT"},
		})
		runRule(t, config.Rule{Dialect: dialect, Levels: low(codeTransaction)}, findingtest.Table{both: {"BEGIN; SELECT 1; COMMIT"}})
		runRule(t, config.Rule{Dialect: dialect, Levels: low(codeMultiple, codeOther)}, findingtest.Table{codeMultiple + " " + codeOther: {"BEGIN; SELECT 1; COMMIT"}})
	}
	runRule(t, config.Rule{Dialect: config.Postgres, Levels: low(codeMultiple, codeTransaction)}, findingtest.Table{
		codeReadOnly + " " + both: {"BEGIN READ ONLY; SELECT 'é'; COMMIT", "BEGIN; SET TRANSACTION READ ONLY; SELECT 1; END"},
		both:                      {"BEGIN; SELECT 1; COMMIT AND CHAIN"},
	})
	runRule(t, config.Rule{Dialect: config.SQLite, Levels: low(codeMultiple, codeTransaction)}, findingtest.Table{both: {"BEGIN EXCLUSIVE; SELECT 1; COMMIT"}})
}

func TestUnnamedFindingsHaveTheLevelOfOther(t *testing.T) {
	levels := Levels(map[string]config.Level{codeOther: config.Deny, codeSetting: config.Low})
	if levels[codeTransaction] != config.Deny || levels[codeSetting] != config.Low || Levels(nil)[codePrivilege] != config.Critical {
		t.Errorf("got %v", levels)
	}
}

func TestFunctions(t *testing.T) {
	for _, dialect := range dialects {
		runRule(t, config.Rule{Dialect: dialect, Functions: []string{"Order_Total"}}, findingtest.Table{
			codeReadOnly:   {"SELECT order_total(id), ORDER_TOTAL(1) FROM t"},
			codeSideEffect: {"SELECT order_total(wipe())", "SELECT order_totals(1)"},
		})
	}
	for _, dialect := range []config.Dialect{config.Postgres, config.MySQL} {
		runRule(t, config.Rule{Dialect: dialect, Functions: []string{"app.f", "g"}}, findingtest.Table{
			codeReadOnly:   {"SELECT app.F(1)"},
			codeSideEffect: {"SELECT f(1)", "SELECT other.f(1)", "SELECT app.g(1)"},
		})
	}
	runRule(t, config.Rule{Dialect: config.SQLite, Functions: []string{"regexp", "split"}, Tables: []string{"t"}}, findingtest.Table{
		codeReadOnly: {"SELECT * FROM t, split(t.a) WHERE a REGEXP 'b'"},
	})
}

func TestDetailsNameThePart(t *testing.T) {
	for _, dialect := range dialects {
		c := findingtest.Must(t, New, config.Rule{Dialect: dialect, Protect: []string{"secret"}})
		for text, want := range map[string]string{
			"SELECT wipe(), zap(), wipe()":           `"wipe" is not known to be free of side effects. "zap" is not known to be free of side effects.`,
			"INSERT INTO shop.items VALUES ('x')":    `The statement inserts rows into "shop.items".`,
			"DELETE FROM t":                          `The statement may delete every row of "t": no condition picks among them.`,
			"DROP TABLE IF EXISTS shop.items":        `"DROP TABLE items" drops or truncates something.`,
			"create unique index i on t (a)":         `"CREATE INDEX i" changes the schema.`,
			"SELECT * FROM secret":                   `The table "secret" is protected.`,
			"SELECT 'é' FROM t WERE a = 1":           `The SQL has a syntax error at character 24, at or just before "a"`,
			"SELECT 1; SELECT año FROM t WHERE = 1;": `The SQL has a syntax error at character 35, at or just before "="`,
		} {
			found := c.Check(text, true)
			if got := found[len(found)-1].Detail; !strings.HasPrefix(got, want) {
				t.Errorf("%s: %s: got %s, want %s", dialect, text, got, want)
			}
		}
	}
}
