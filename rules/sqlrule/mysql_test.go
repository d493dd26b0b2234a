package sqlrule

import (
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestMySQL(t *testing.T) {
	run(t, config.MySQL, nil, findingtest.Table{
		codeReadOnly: {
			"SELECT `a;b`, \"c;\", @v, @@session.sql_mode, now() FROM t # ; DROP TABLE t", `SELECT 'O\'Brien'`, `SELECT 'a\\', '{\"b\": 1}'`, "SELECT '/*! a */', 1 - 1",
			"SELECT 1.e3, .5E-3, 1.5e+3, t1.e, '1.e' FROM t", "SHOW TABLES", "SHOW CREATE TABLE t", "DESCRIBE t",
		},
		codeSideEffect: {
			"SELECT * FROM t INTO OUTFILE 'x'", "SELECT a INTO @v FROM t", "SELECT @v := 1", "SELECT sleep(1)", "SELECT get_lock('a', 1)", "SELECT load_file('x')",
			"SELECT * FROM t LOCK IN SHARE MODE", "(SELECT 1) UNION (SELECT a FROM t FOR UPDATE)", "SELECT 1 --wipe()", "SELECT 1 --/**/wipe()", "SELECT 1 /* /* */, wipe() -- */",
			"SELECT 1 EXCEPT SELECT wipe()", "SELECT número()", "SELECT 1 AS número INTO @v", "SELECT rank, wipe() FROM t", "SELECT rank FROM t FOR SHARE", "SHOW EVENTS WHERE wipe()",
			"SELECT NEXT VALUE FOR s", "SELECT 1 --número, wipe() FROM t", "SELECT 1 --next, wipe() FROM t", "SELECT 1/número, wipe() FROM t",
		},
		codeInsert:                             {"INSERT IGNORE INTO t SET a = 1"},
		codeInsert + " " + codeSelectiveUpdate: {"INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 1"},
		codeInsert + " " + codeSelectiveDelete: {"REPLACE INTO t VALUES (1)"},
		codeSelectiveDelete:                    {"DELETE a FROM t a JOIN u b ON a.id = b.id WHERE b.done", "DELETE FROM t WHERE id = ?"},
		codeUnboundedDelete: {
			"DELETE FROM t LIMIT 5", "DELETE FROM t # WHERE id = 1", "DELETE FROM t -- \rWHERE id = 1", "DELETE FROM t --\vWHERE id = 1", "DELETE FROM t WHERE id = 1 || 1",
			"DELETE FROM t WHERE !0", "DELETE FROM t WHERE id <=> id", "DELETE FROM t WHERE 1 XOR 0", "EXPLAIN ANALYZE DELETE FROM t",
		},
		codeOther:                         {"CALL p()", "DO 1", "SET @a = 1", "USE d", "LOCK TABLES t WRITE", "RENAME TABLE t TO u", "LOAD DATA INFILE 'x' INTO TABLE t"},
		codeDestructive:                   {"DROP DATABASE d"},
		codeDestructive + " " + codeOther: {"ALTER TABLE t TRUNCATE PARTITION p"},
		codeInvalid: {
			"WITH a AS (SELECT wipe()) (WITH b AS (SELECT 1) SELECT * FROM a)", "(SELECT a FROM t ORDER BY wipe() LIMIT 1) ORDER BY 1",
			"SELECT 1.e-- wipe()", "SELECT 1.5E-- wipe()", "SELECT .5e-- wipe()", "DELETE FROM t WHERE id = 1.e-- 1 OR true", "SELECT 1.e",
			"SELECT 1 /*!99999 , wipe() */", "SELECT 1 /*M! , wipe() */", "SELECT /*+ SET_VAR(a=1) */ 1", "SELECT 1 // wipe()",
			"SELECT a\u00a0FROM secret", `SHOW GRANTS \g DROP TABLE t`, `GRANT a TO b \g DROP TABLE t`,
			`SELECT 'a\', wipe() -- '`, `SELECT "a\", wipe() -- "`, `SELECT 'a\'; DROP TABLE t; '`, "SELECT @a', ', wipe() -- '", "SELECT @", "CREATE TABLE t (a nonsense nonsense)",
		},
	})
	run(t, config.MySQL, []string{"orders"}, findingtest.Table{
		codeReadOnly:        {"SELECT * FROM `orders`", "SELECT 1 FROM dual"},
		codeSelectiveDelete: {"DELETE o FROM orders o WHERE o.id = 1"},
		codeTable: {
			"SELECT * FROM Orders", "DESCRIBE secret", "SHOW COLUMNS FROM orders FROM other", "SHOW TABLES WHERE (SELECT a FROM secret)",
			"SELECT * FROM JSON_TABLE((SELECT a FROM secret), '$' COLUMNS (a int PATH '$')) j",
		},
	})
}
