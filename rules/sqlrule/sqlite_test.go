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
			"SELECT [a;b], `c'`, x'00', .5, 0x1e+1, ?, ?2, :a, @b, $c FROM t WHERE a == 1 AND b IS NOT 2 AND c GLOB 'a*' LIMIT 1, 2", "EXPLAIN QUERY PLAN SELECT 1",
			"SELECT datetime('now'), a ->> '$.b', a || b, a<-1 FROM t, json_each(t.a)",
		},
		codeInsert:                             {"INSERT OR IGNORE INTO t VALUES (1)"},
		codeInsert + " " + codeSelectiveDelete: {"REPLACE INTO t VALUES (1)", "INSERT OR REPLACE INTO t VALUES (1)"},
		codeInsert + " " + codeSelectiveUpdate: {"INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = excluded.b"},
		codeSideEffect:                         {"SELECT load_extension('x')", "SELECT * FROM pragma_optimize", "SELECT 1 /* /* */, wipe() -- */", `SELECT e'\', wipe() --'`},
		codeUnboundedDelete:                    {"DELETE FROM t --\rWHERE id = 1", "DELETE FROM t WHERE a IS a", "DELETE FROM t WHERE [A] == a", "DELETE FROM t WHERE a GLOB '*'"},
		codeOther:                              {"PRAGMA writable_schema = 1", "ATTACH 'x' AS y", "VACUUM INTO 'x'", "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT)"},
		codeMultiple + " " + codeDestructive:   {"SELECT [']; DROP TABLE t --']", "SELECT 1 /* /* */; DROP TABLE t -- */"},
		codeInvalid:                            {"SELECT $a(') , wipe() --')", "SELECT $$, wipe(), $$", "SELECT a::int", "SELECT 1 # 2", "SELECT " + strings.Repeat("a", 64)},
	})
	run(t, config.SQLite, []string{"Orders"}, findingtest.Table{
		codeReadOnly:                     {`SELECT * FROM "ORDERS", [orders]`},
		codeTable:                        {"SELECT * FROM only orders", "SELECT * FROM user", "SELECT * FROM sqlite_master"},
		codeTable + " " + codeSideEffect: {"SELECT * FROM secret('match')"},
		codeInvalid:                      {"SELECT 1 IN secret", "SELECT * FROM 'secret'"},
	})
}
