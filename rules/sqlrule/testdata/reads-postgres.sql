SELECT pg_get_indexdef(1), current_setting('work_mem'), current_setting('app.x', true)
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass
SELECT a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), pg_get_expr(d.adbin, d.adrelid) FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
SELECT c.relname, pg_catalog.pg_get_userbyid(c.relowner) FROM pg_catalog.pg_class c WHERE c.relname OPERATOR(pg_catalog.~) '^o' COLLATE pg_catalog.default AND pg_catalog.pg_table_is_visible(c.oid)
SELECT pg_get_viewdef('pg_roles', true), pg_get_serial_sequence('orders', 'id'), to_regclass('orders'), has_table_privilege('orders', 'select')
SELECT pg_size_pretty(pg_total_relation_size(relid)), n_live_tup FROM pg_stat_user_tables
SELECT pid, now() - query_start, pg_blocking_pids(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()
SELECT current_user, session_user, current_database(), current_schema, version(), pg_is_in_recovery(), inet_server_addr()
SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'orders'
SELECT DISTINCT ON (user_id) * FROM orders ORDER BY user_id, d DESC FETCH FIRST 5 ROWS ONLY
SELECT date_trunc('month', d), percentile_cont(0.5) WITHIN GROUP (ORDER BY total), count(*) FILTER (WHERE total > 1) FROM orders GROUP BY ROLLUP (1)
SELECT created_at AT TIME ZONE 'UTC', extract(epoch FROM now() - interval '1 day'), trim(both ' ' FROM name), substring(email FROM '@(.*)'), greatest(id, 1) FROM users
SELECT * FROM users WHERE name ILIKE ANY (ARRAY['a%']) OR name SIMILAR TO 'b%' OR email ~* 'x' OR data::jsonb @> '{}'
SELECT day::date, count(o.id) FROM generate_series(current_date - 7, current_date, '1 day') day LEFT JOIN orders o ON o.d = day GROUP BY 1
SELECT g.day FROM generate_series(1, 3) AS g(day)
SELECT g.g, x.x FROM generate_series(1, 3) g, unnest(ARRAY[1]) x
SELECT e.value ->> 'a', e.ordinality FROM users, LATERAL json_array_elements(data) WITH ORDINALITY e
SELECT (json_each(data)).key, (json_each(data)).value FROM users
SELECT (regexp_match(email, '@(.*)'))[1], string_agg(name, ', ' ORDER BY name), array_agg(id) FROM users GROUP BY 1
SELECT * FROM orders TABLESAMPLE SYSTEM (10)
SELECT json_populate_record(NULL::orders, '{}'), host('10.0.0.1'::inet), text(1), factorial(3)
SHOW ALL
SHOW TIME ZONE
EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM orders
SELECT a.grantee, a.privilege_type FROM pg_class c, aclexplode(c.relacl) a
SELECT pg_stat_get_live_tuples(oid), current_query(), float4(1) FROM pg_class
