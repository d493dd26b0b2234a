package sqlrule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

var dialects = []config.Dialect{config.Postgres, config.MySQL, config.SQLite}

func run(t *testing.T, dialect config.Dialect, tables []string, table findingtest.Table) {
	t.Helper()
	t.Run(string(dialect), func(t *testing.T) {
		findingtest.Run(t, findingtest.Must(t, New, config.Rule{Dialect: dialect, Tables: tables}), true, table)
	})
}

func TestEveryDialect(t *testing.T) {
	for _, dialect := range dialects {
		run(t, dialect, nil, findingtest.Table{
			codeReadOnly: {
				"SELECT 1", "select * from t;", "SELECT count(*), LOWER(a), trim(b), coalesce(c, 1.5e-3) FROM t WHERE d LIKE 'x%' GROUP BY 2 LIMIT 5;; -- done",
				"SELECT 'it''s; DROP TABLE t' /* ; DELETE */", "WITH a AS (SELECT 1) SELECT * FROM a UNION SELECT 2", "EXPLAIN DELETE FROM t",
				"SELECT rank() OVER (ORDER BY a), CAST(b AS char) FROM t JOIN u ON t.a = u.a",
			},
			codeInsert:                           {"INSERT INTO t (a) VALUES (1), (2)", "INSERT INTO t SELECT * FROM u"},
			codeSelectiveUpdate:                  {"UPDATE t SET a = a + 1 WHERE id = 7"},
			codeUnboundedUpdate:                  {"UPDATE t SET a = 1", "UPDATE t SET a = (SELECT a FROM u WHERE id = 1)", "UPDATE t SET a = 1 -- WHERE id = 1"},
			codeUnboundedDelete:                  {"DELETE FROM t", "/* SELECT */ dElEtE\nFROM t", "WITH a AS (SELECT 1) DELETE FROM t"},
			codeSideEffect:                       {"SELECT wipe()", "SELECT 1 FROM t ORDER BY (SELECT max(wipe(a)))"},
			codeSideEffect + " " + codeInsert:    {"INSERT INTO t VALUES (wipe())"},
			codeOther:                            {"CREATE TABLE t (a int)", "ALTER TABLE t ADD COLUMN b int", "BEGIN", "COMMIT"},
			codeDestructive:                      {"DROP TABLE t", "DROP/**/VIEW v"},
			codeDestructive + " " + codeOther:    {"ALTER TABLE t DROP COLUMN a"},
			codeMultiple:                         {"SELECT 1; SELECT 2"},
			codeMultiple + " " + codeDestructive: {"SELECT 1; DROP TABLE t", "SELECT 1 -- a\n; DROP TABLE t"},
			codeInvalid:                          {"", ";", "-- nothing", "SELEC 1", "SELECT 'a", "SELECT 1 /*", "SELECT 1\x00; DROP TABLE t", "SELECT '\xff'", "SELECT (1", "SELECT 1)"},
		})
	}
	for _, dialect := range []config.Dialect{config.Postgres, config.MySQL} {
		run(t, dialect, nil, findingtest.Table{
			codeSideEffect:  {"SELECT app.lower(a) FROM t", "SELECT * FROM t FOR UPDATE"},
			codeDestructive: {"TRUNCATE TABLE t"},
		})
	}
}

func deletes(conditions ...string) []string {
	for i, where := range conditions {
		conditions[i] = "DELETE FROM t WHERE " + where
	}
	return conditions
}

func TestWhere(t *testing.T) {
	for _, dialect := range dialects {
		run(t, dialect, nil, findingtest.Table{
			codeUnboundedDelete: deletes(
				"true", "1", "1=1", "01 = 1", "1.0 = 1", "2 > 1", "1 <> 0", "'a' = 'a'", "NOT false", "NOT (1 = 0)", "NULL IS NULL", "1 IN (1, 2)", "abs(-1) = 1",
				"id = id", "t.id = ID", "id >= id", "NOT id <> id", "id + 1 = id + 1", "id IN (0, id)", "id BETWEEN id AND id", "name LIKE '%'",
				"id = 1 OR true", "id = 1 OR (2 = 2 AND 3 = 3)", "NOT (id = 1 AND false)", "(id = 1 OR 1 = 1) IS TRUE", "(id = id) = true", "coalesce(1 = 1, a)",
				"id = 1 OR id <> 1", "id < 5 OR a = 1 OR id >= 5", "a IS NULL OR a IS NOT NULL", "a OR NOT a", "NOT (a = 1 AND 1 <> a)", "a IN (1, 2) OR a NOT IN (1, 2)",
				"EXISTS (SELECT 1)", "EXISTS (SELECT 1 FROM u WHERE a = 1)", "(SELECT count(*) FROM u) > 0",
			),
			codeSelectiveDelete: deletes(
				"id = 1", "1 = 1 AND id = 1", "id = 1 OR 1 = 0", "false", "1 = 0", "id = 1 OR id = 2", "a = b", "a = 'a'", "done", "NOT done", "done = false", "a IS NULL",
				"id IN (1, 2)", "id BETWEEN 1 AND 5", "id NOT BETWEEN 1 AND 5", "name LIKE 'a%'", "lower(name) = 'a'", "id IN (SELECT id FROM u)",
				"EXISTS (SELECT 1 FROM u WHERE u.id = t.id)",
			),
		})
	}
}

func TestTables(t *testing.T) {
	for _, dialect := range dialects {
		run(t, dialect, []string{"orders", "shop.items"}, findingtest.Table{
			codeReadOnly: {
				"SELECT 1", "SELECT secret.*, secret.a FROM orders secret JOIN shop.items i ON true", "WITH secret AS (SELECT * FROM orders) SELECT * FROM secret",
				"WITH RECURSIVE r AS (SELECT 1 UNION SELECT * FROM r) SELECT * FROM r", "WITH a AS (SELECT 1), b AS (SELECT * FROM a) SELECT * FROM b UNION SELECT * FROM a",
			},
			codeTable: {
				"SELECT * FROM secret", "SELECT * FROM other.orders", "SELECT * FROM items", "SELECT * FROM secret orders", "SELECT * FROM orders, secret",
				"SELECT (SELECT a FROM secret) FROM orders", "SELECT 1 UNION SELECT a FROM secret", "EXPLAIN SELECT * FROM secret",
				"WITH orders AS (SELECT * FROM secret) SELECT * FROM orders", "WITH secret AS (SELECT 1) SELECT * FROM shop.secret",
				"SELECT * FROM (WITH secret AS (SELECT 1) SELECT * FROM secret) a, secret",
				"SELECT * FROM orders o JOIN orders p ON o.a IN (SELECT a FROM secret)", "SELECT sum(a) OVER (ORDER BY (SELECT a FROM secret)) FROM orders",
			},
			codeTable + " " + codeInsert:      {"INSERT INTO secret VALUES (1)", "INSERT INTO orders SELECT * FROM secret"},
			codeTable + " " + codeDestructive: {"DROP TABLE secret"},
		})
	}
	for _, dialect := range []config.Dialect{config.Postgres, config.MySQL} {
		run(t, dialect, []string{}, findingtest.Table{codeTable: {
			"WITH secret AS (SELECT * FROM secret) SELECT * FROM secret", "WITH a AS (SELECT * FROM secret), secret AS (SELECT 1) SELECT * FROM a",
			"(WITH secret AS (SELECT 1) SELECT * FROM secret) UNION SELECT * FROM secret",
		}})
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, end string, n int) string {
		return "SELECT " + strings.Repeat(open, n) + "1" + strings.Repeat(end, n)
	}
	for _, dialect := range dialects {
		run(t, dialect, nil, findingtest.Table{
			codeReadOnly: {nest("1+", "", maxDepth-1), nest("(SELECT ", ")", maxDepth/2-1), nest("1,", "", 5000), nest("1, 1 UNION SELECT ", "", 400)},
			codeInvalid: {
				nest("1+", "", 20_000), nest("(", ")", 20_000), nest("1, 1 UNION SELECT ", "", 2000), nest("(", strings.Repeat("+1", 100)+")", 100),
				nest("1,", "", maxTokens), nest(" ", "", maxBytes),
			},
		})
	}
}

func TestDetailsQuoteNoValue(t *testing.T) {
	for _, dialect := range dialects {
		found := findingtest.Must(t, New, config.Rule{Dialect: dialect}).Check("UPDATE 'hunter2'", true)
		if len(found) != 1 || found[0].Code != codeInvalid || strings.Contains(found[0].Detail, "hunter2") {
			t.Errorf("%s: got %v", dialect, found)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, rule := range []config.Rule{{Dialect: "oracle"}, {Tables: []string{"shop.*"}}, {Tables: []string{""}}, {Tables: []string{"a b c"}}, {Protect: []string{"shop.*"}}, {Functions: []string{"f()"}}} {
		if _, err := New(rule); err == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, dialect := range dialects {
		c := findingtest.Must(b, New, config.Rule{Dialect: dialect, Tables: []string{"orders"}})
		b.Run(string(dialect), func(b *testing.B) {
			for b.Loop() {
				c.Check("UPDATE orders SET state = 'paid' WHERE id = 7 AND lower(state) = 'open'", true)
			}
		})
	}
}
