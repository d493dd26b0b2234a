SELECT sum(total) AS 'total', count(*) 'n' FROM orders
SELECT * FROM users JOIN orders
SELECT date(d) day, strftime('%Y', d) year, strftime('%m', d) month FROM orders GROUP BY day
SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'
SELECT m.name, p.name, p.[notnull] FROM sqlite_schema m JOIN pragma_table_info(m.name) p
SELECT count(*) FILTER (WHERE total > 5), group_concat(DISTINCT state), printf('%.2f', total(total)) FROM orders
SELECT data ->> '$.a', json_extract(data, '$.b'), j.value FROM users, json_each(users.data) j
SELECT julianday('now') - julianday(d), iif(total > 1, 'y', 'n'), instr(note, 'x') FROM orders ORDER BY d DESC NULLS LAST LIMIT 5, 10
SELECT value FROM generate_series(1, 10)
SELECT * FROM users WHERE name = "ann" COLLATE NOCASE AND email NOTNULL
SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()
SELECT * FROM pragma_foreign_key_list('orders')
SELECT name, sum(pgsize) FROM dbstat GROUP BY name
PRAGMA table_info(orders)
PRAGMA table_info("orders");
PRAGMA main.index_list('orders')
PRAGMA foreign_keys
PRAGMA database_list
EXPLAIN QUERY PLAN SELECT * FROM orders WHERE id = 1
VALUES (1, 2), (3, 4)
