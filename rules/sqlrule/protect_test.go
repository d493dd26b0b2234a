package sqlrule

import (
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestProtect(t *testing.T) {
	protect := []string{"secret", "hr.pay"}
	for _, dialect := range dialects {
		runRule(t, config.Rule{Dialect: dialect, Protect: protect, Functions: []string{"dump"}}, findingtest.Table{
			codeReadOnly: {
				"SELECT secret, 'secret', lower('secret') FROM t secret -- secret", "SELECT * FROM secrets, shop.pay", "WITH secret AS (SELECT 1) SELECT * FROM secret",
				"SELECT dump('top_secret'), dump(secret), 'secret' FROM t",
			},
			codeProtected: {
				"SELECT * FROM secret", "SELECT * FROM SECRET", "SELECT * FROM main.secret", "SELECT * FROM pay", "SELECT * FROM HR.Pay", "SELECT * FROM secret t",
				"SELECT 1 FROM t WHERE a IN (SELECT a FROM secret)", "SELECT 1 EXCEPT SELECT a FROM secret", "WITH t AS (SELECT * FROM secret) SELECT * FROM t",
				"WITH secret AS (SELECT 1) SELECT * FROM main.secret", "SELECT * FROM (WITH secret AS (SELECT 1) SELECT * FROM secret) a, secret",
				"EXPLAIN SELECT * FROM secret", "SELECT dump(1, lower('select * from Secret'))",
			},
			codeProtected + " " + codeInsert:          {"INSERT INTO secret VALUES (1)", "INSERT INTO t SELECT * FROM secret"},
			codeProtected + " " + codeUnboundedUpdate: {"UPDATE secret SET a = 1"},
			codeProtected + " " + codeSideEffect:      {"SELECT run('DELETE FROM secret')"},
			codeProtected + " " + codeDestructive:     {"DROP TABLE secret", "DROP VIEW secret"},
			codeProtected + " " + codeOther:           {"CREATE VIEW v AS SELECT * FROM secret", "ALTER TABLE secret RENAME TO t", "ALTER TABLE t RENAME TO secret"},
			codeSideEffect + " " + codeInsert:         {"INSERT INTO t VALUES (next_id('s'), 'a secret')"},
		})
	}
	runRule(t, config.Rule{Dialect: config.Postgres, Protect: append(protect, `"Items"`)}, findingtest.Table{
		codeReadOnly: {`SELECT * FROM "Secret", items`},
		codeProtected: {
			`TABLE "secret"`, `TABLE "Items"`, `TABLE U&"s\0065cret"`, "SELECT * FROM ONLY db.hr.pay", "WITH secret AS (TABLE secret) TABLE secret",
			"SELECT 'hr.pay'::regclass", "SELECT pg_catalog.pg_relation_size('secret')", "SELECT most_common_vals FROM pg_stats",
		},
		codeProtected + " " + codeSideEffect: {"SELECT table_to_xml('secret', true, true, '')", "SELECT * FROM dblink('', $$TABLE secret$$) t(a int)"},
		codeProtected + " " + codeOther:      {"COPY secret TO STDOUT", "DO $$ BEGIN DELETE FROM secret; END $$", "COMMENT ON TABLE secret IS ''", "GRANT ALL ON secret TO bob"},
	})
	runRule(t, config.Rule{Dialect: config.MySQL, Protect: protect}, findingtest.Table{
		codeProtected:                   {"SELECT * FROM `secret`", "TABLE secret", "DESCRIBE secret", "SHOW CREATE TABLE secret", "SHOW COLUMNS FROM pay FROM hr"},
		codeProtected + " " + codeOther: {"GRANT ALL ON secret TO bob", "OPTIMIZE TABLE secret", "PREPARE p FROM 'SELECT * FROM secret'", "LOAD DATA INFILE 'x' INTO TABLE secret"},
	})
	runRule(t, config.Rule{Dialect: config.SQLite, Protect: protect, Functions: []string{"secret"}}, findingtest.Table{
		codeProtected: {
			"SELECT * FROM [Secret]", "SELECT * FROM 'secret'", "SELECT 1 IN secret", "SELECT * FROM secret('match')", "PRAGMA table_info(secret)",
			`SELECT * FROM pragma_table_info("secret")`, "SELECT * FROM pragma_table_info WHERE arg = 'secret'", "SELECT data FROM sqlite_dbpage",
		},
		codeOther: {"PRAGMA foreign_key_check"},
	})
}
