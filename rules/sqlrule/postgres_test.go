package sqlrule

import (
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestPostgres(t *testing.T) {
	const merge = "MERGE INTO t USING u ON "
	run(t, config.Postgres, nil, findingtest.Table{
		codeReadOnly: {
			"TABLE t", "VALUES (1)", "SHOW search_path", "EXPLAIN ANALYZE SELECT 1", "SELECT $a$; DROP TABLE t $$ $a$, $1", `SELECT E'\'; DROP TABLE t'`,
			"SELECT /* /* */ ; DROP TABLE t */ 1", "SELECT pg_catalog.lower(a), extract(year FROM now()), b::int, c ->> 'k' FROM t",
			"SELECT t.a, (t.b)[1], (t).*, g.n, j.key, j.value FROM t, generate_series(1, 2) g(n), jsonb_each(t.c) j",
		},
		codeSideEffect: {
			"SELECT ('s'::regclass).nextval", "SELECT (ARRAY[1::oid])[1].lo_unlink", "SELECT g.pg_advisory_lock FROM generate_series(1, 2) g(n)",
			"SELECT unnest.lo_unlink FROM unnest(ARRAY[1::oid])", "SELECT regclass.nextval FROM CAST('s' AS regclass)",
			"SELECT f.f FROM generate_series(1, 2) f(n)", "SELECT (json_each(a)).wipe", "SELECT (a).value",
			"SELECT * INTO u FROM t", "SELECT * INTO u FROM t UNION SELECT 1", "(SELECT * FROM t FOR SHARE) UNION SELECT 1", "SELECT nextval('s')", "SELECT * FROM pg_sleep(1)",
			`SELECT "LOWER"(a)`, "SELECT set_config('a', 'b', false)", "SELECT query_to_xml('SELECT 1', true, true, '')", "SELECT 1 OPERATOR(app.+) 1",
			merge + "t.id = u.id WHEN MATCHED THEN DO NOTHING",
		},
		codeInsert: {"INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING"},
		codeInsert + " " + codeSelectiveUpdate: {
			"INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1",
			merge + "t.id = u.id WHEN MATCHED THEN UPDATE SET a = 1 WHEN NOT MATCHED THEN INSERT VALUES (1)",
		},
		codeSelectiveDelete: {"DELETE FROM t USING u WHERE t.id = u.id", "DELETE FROM t x WHERE x.id = ANY($1)", "DELETE FROM t WHERE CURRENT OF c"},
		codeUnboundedDelete: {
			"WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN (VERBOSE, ANALYSE) DELETE FROM t",
			"WITH d AS (DELETE FROM t RETURNING *) SELECT 1 UNION SELECT 2", "DELETE FROM t USING u WHERE u.id = 1", "DELETE FROM t WHERE 't'::bool",
			"DELETE FROM t WHERE id IS NOT DISTINCT FROM id", "DELETE FROM t WHERE id = 1 OR $1", "DELETE FROM t WHERE id::text = id::text",
			merge + "true WHEN MATCHED THEN DELETE", merge + "t.id = u.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
		},
		codeOther: {
			"COPY t FROM STDIN", "COPY (SELECT 1) TO PROGRAM 'cat'", "CALL p()", "DO $$ BEGIN DELETE FROM t; END $$", "SET ROLE admin", "GRANT ALL ON t TO bob",
			"EXECUTE p", "EXPLAIN ANALYZE EXECUTE p", "EXPLAIN ANALYZE CREATE TABLE u AS SELECT 1", "LOCK t", "NOTIFY c", "VACUUM",
		},
		codeOther + " " + codeUnboundedDelete: {"PREPARE p AS DELETE FROM t", "COPY (DELETE FROM t RETURNING *) TO STDOUT"},
		codeDestructive:                       {"DROP DATABASE d", "DROP ROLE bob", "DROP OWNED BY bob", "DROP SCHEMA s CASCADE"},
		codeMultiple + " " + codeDestructive:  {`SELECT '\'; DROP TABLE t --'`, "SELECT 1 --\r; DROP TABLE t", "SELECT a$$; DROP TABLE t --$$"},
		codeInvalid:                           {"SELECT E'a'\n'\\''; DROP TABLE t --'", "SELECT $"},
	})
	run(t, config.Postgres, []string{"Orders", `"Items"`}, findingtest.Table{
		codeReadOnly:                          {`SELECT * FROM ORDERS, "orders", "Items"`},
		codeSideEffect:                        {"SELECT * FROM orders o FOR UPDATE OF o"},
		codeTable:                             {`SELECT * FROM "Orders"`, "SELECT * FROM Items", `TABLE U&"s\0065cret"`},
		codeTable + " " + codeUnboundedDelete: {"WITH secret AS (SELECT 1) DELETE FROM secret"},
		codeTable + " " + codeOther:           {"COPY secret TO STDOUT"},
	})
}
