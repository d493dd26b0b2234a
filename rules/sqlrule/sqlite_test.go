package sqlrule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestSQLite(t *testing.T) {
	run(t, config.SQLite, nil, findingtest.Table{
		codeReadOnly: {
			"SELECT [a;b], `c'`, x'00', .5, 0x1e+1, ?, ?2, :a, @b, $c, $d::e(f) FROM t WHERE a == 1 AND b IS NOT 2 AND c GLOB 'a*' LIMIT 1, 2", "EXPLAIN QUERY PLAN SELECT 1",
			"SELECT datetime('now'), a ->> '$.b', a || b, a<-1 FROM t, json_each(t.a)", "SELECT " + strings.Repeat("a", 64),
			"SELECT sum(a) AS 'total' FROM t", "SELECT * FROM t JOIN u", "SELECT date(d) day FROM t", "SELECT [LOWER](a) FROM t INDEXED BY i",
			"SELECT snippet(notes, 0, '', '', '', 9) FROM notes WHERE notes MATCH 'a' ORDER BY bm25(notes)", "SELECT * FROM pragma_table_info('t'), pragma_user_version",
			"PRAGMA table_info(t)", "pragma main.[TABLE_INFO] = 't';", "PRAGMA index_info(i)", "PRAGMA user_version", "PRAGMA integrity_check",
		},
		codeSideEffect: {
			"select writefile('f','x') 'y'", "SELECT [writefile]('f') y", "SELECT `writefile`('f')", `SELECT "writefile"('f')`, "SELECT load_extension('x')",
			"SELECT greatest(1, 2)", "SELECT btrim(a)", "SELECT json_each(1)", "SELECT optimize(notes) FROM notes", "SELECT a REGEXP 'b'", "SELECT a NOT regexp 'b'",
			"SELECT * FROM pragma_optimize", "SELECT * FROM main.'PRAGMA_optimize'(2)", "SELECT 1 IN pragma_optimize", "SELECT * FROM lower('a')",
			"SELECT * FROM fsdir WHERE path = '/'", "SELECT * FROM bytecode WHERE stmt = 'PRAGMA foreign_keys = 0'", "SELECT 1 IN json_each(wipe())",
			"SELECT 1 /* /* */, wipe() -- */", `SELECT e'\', wipe() --'`, "SELECT $$, wipe(), $$", "SELECT 1 LIMIT 1, wipe()", "EXPLAIN SELECT wipe()",
			"SELECT 1 WINDOW w AS (ROWS wipe() PRECEDING)", "WITH a AS (SELECT 1) SELECT 1 UNION SELECT 2 ORDER BY 1 COLLATE nocase LIMIT wipe()",
		},
		codeInsert:                                      {"INSERT OR IGNORE INTO t VALUES (1)", "WITH a AS (SELECT 1) INSERT INTO 't' DEFAULT VALUES", "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING"},
		codeInsert + " " + codeSelectiveDelete:          {"REPLACE INTO t VALUES (1)", "INSERT OR REPLACE INTO t VALUES (1)"},
		codeInsert + " " + codeSelectiveUpdate:          {"INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = excluded.b"},
		codeSelectiveUpdate + " " + codeSelectiveDelete: {"UPDATE OR REPLACE t SET a = 1 WHERE id = 1"},
		codeSelectiveUpdate:                             {"UPDATE t AS x SET a = 1 FROM u WHERE x.id = u.id", "UPDATE t SET a = 1 FROM u WHERE lower(t.name) = lower(u.name)"},
		codeUnboundedUpdate:                             {"UPDATE t SET a = 1 FROM u WHERE u.id = 1"},
		codeUnboundedDelete:                             {"DELETE FROM t --\rWHERE id = 1", "DELETE FROM t LIMIT 5"},
		codeOther: {
			"ATTACH 'x' AS y", "DETACH y", "VACUUM INTO 'x'", "ANALYZE", "REINDEX", "SAVEPOINT s", "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT)",
			"PRAGMA writable_schema = 1", "PRAGMA user_version(1)", "PRAGMA table_info.user_version = 1", "EXPLAIN PRAGMA foreign_keys = 0", "PRAGMA optimize", "PRAGMA unheard_of",
		},
		codeDestructive:                                            {"DROP INDEX i", "DROP TRIGGER g"},
		codeMultiple + " " + codeDestructive:                       {"SELECT [']; DROP TABLE t --']", "SELECT 1 /* /* */; DROP TABLE t -- */", "SELECT $a(b); DROP TABLE t"},
		codeMultiple + " " + codeUnboundedDelete:                   {"EXPLAIN SELECT 1; DELETE FROM t"},
		codeMultiple + " " + codeOther + " " + codeUnboundedDelete: {"CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM u; END"},
		codeInvalid: {
			"SELECT $a(') , wipe() --')", "SELECT $a(;VACUUM;)", "SELECT a::int", "SELECT 1 # 2", "SELECT 1 /* a", "SELECT 1 /*/", "SELECT [a", "\ufeffSELECT 1", "SELECT \v1",
			"TRUNCATE TABLE t", "SELECT * FROM t FOR UPDATE", "SELECT app.lower(a)",
		},
	})
}

func TestSQLiteWhere(t *testing.T) {
	run(t, config.SQLite, nil, findingtest.Table{
		codeUnboundedDelete: deletes(
			"a IS a", "a IS NOT DISTINCT FROM a", "[A] == a", "'t'.a = +a", "(a) + 1 = `A` + 1", "LOWER(a) = lower(t.a)", "a = a COLLATE nocase", "CAST(a AS text) = a",
			"a GLOB '*'", `a LIKE "%"`, "like('%', a)", "a NOT IN ()", "a ISNULL OR a NOT NULL", "NULL IS a OR a NOTNULL", "likely(a = a)", "ifnull(1, a)",
			"-1", "? <> ?", ":a", "1 IN u", "'a' LIKE 'a' COLLATE nocase", "CAST(1 AS blob) <> 1", "TRUE IS NOT FALSE", "id = 1 OR NOT FALSE",
		),
		codeSelectiveDelete: deletes(
			"id = ?", "a IS b", "a IS DISTINCT FROM 1", "[true]", "a GLOB '%'", "a LIKE '*'", "a IN ()", "a IN u", "-1 = 1", "(a + b) * 2 = a + b * 2", "a ->> 'b' = 1",
			"a IN (1, 2) OR a NOT IN (1, 3)", "(a, b) = (1, 2)",
		),
	})
}

func TestSQLiteTables(t *testing.T) {
	const with = "WITH secret AS (SELECT 1 a) "
	run(t, config.SQLite, []string{"Orders", "[Order Lines]"}, findingtest.Table{
		codeReadOnly: {
			`SELECT * FROM "ORDERS", [orders], 'order lines', json_each('[]')`, "PRAGMA table_info(Orders)", "PRAGMA index_list('Order Lines')", "PRAGMA table_list",
			"WITH a AS (SELECT * FROM b), B AS (SELECT 1) SELECT 1 IN a", with + "VALUES (1 IN secret)", with + "SELECT a FROM secret UNION SELECT a FROM secret ORDER BY 1 COLLATE nocase",
		},
		codeInsert: {with + "INSERT INTO orders VALUES (1 IN secret)", "INSERT INTO orders " + with + "SELECT a FROM secret"},
		codeOther:  {"PRAGMA foreign_key_check", "CREATE INDEX i ON orders (a)"},
		codeTable: {
			"SELECT * FROM only orders", "SELECT * FROM user", "SELECT * FROM sqlite_master", "SELECT 1 IN secret", "SELECT * FROM 'secret'", "SELECT * FROM (orders, (secret))",
			"PRAGMA table_info([secret])", "PRAGMA other.table_info(orders)", with + "SELECT 1 UNION SELECT 2 ORDER BY 1 COLLATE nocase LIMIT (SELECT a FROM secret)",
		},
		codeTable + " " + codeSideEffect:      {"SELECT * FROM secret('match')", "SELECT 1 IN secret('match')"},
		codeTable + " " + codeInsert:          {"INSERT INTO orders " + with + "VALUES ((SELECT a FROM secret))"},
		codeTable + " " + codeUnboundedDelete: {with + "DELETE FROM secret"},
		codeTable + " " + codeOther: {
			"CREATE TABLE secret (a)", "CREATE TABLE orders (a REFERENCES secret)", "CREATE INDEX i ON secret (a)", "CREATE VIEW orders AS SELECT * FROM secret",
			"ALTER TABLE secret RENAME TO orders", "ANALYZE secret", "ATTACH (SELECT a FROM secret) AS x",
		},
	})
}

func TestSQLiteSaysWhereTheSyntaxErrorIs(t *testing.T) {
	found := findingtest.Must(t, New, config.Rule{Dialect: config.SQLite}).Check("SELECT 'é' FORM t", true)
	if want := `The SQL has a syntax error at character 17, at or just before "t".`; found[0].Detail != want {
		t.Errorf("got %v, want %q", found, want)
	}
}
