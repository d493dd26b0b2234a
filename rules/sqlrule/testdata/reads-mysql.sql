SELECT id FROM users EXCEPT ALL SELECT user_id FROM orders
(SELECT id FROM users) INTERSECT DISTINCT (SELECT user_id FROM orders)
SELECT sum(total) AS 'total', count(*) "n", 1 AS `a b` FROM orders
SELECT * FROM users JOIN orders
SELECT date(d) day, year(d) year, month(d) month FROM orders GROUP BY day
SELECT date_format(d, '%Y-%m'), date_add(d, INTERVAL 1 DAY), date_sub(curdate(), INTERVAL 7 DAY), d + INTERVAL 1 MONTH, timestampdiff(DAY, d, now()), extract(YEAR FROM d) FROM orders
SELECT adddate(d, 1), period_diff(202401, 202301), sysdate(), current_timestamp(3), get_format(DATE, 'ISO') FROM orders
SELECT state, group_concat(DISTINCT note ORDER BY id SEPARATOR ', '), stddev(total), variance(total) FROM orders GROUP BY state WITH ROLLUP
SELECT json_extract(data, '$.a'), json_unquote(json_extract(data, '$.b')), json_length(data), json_contains(data, '1'), json_arrayagg(id), json_value(data, '$.c') FROM users
SELECT convert(total, char), convert(note USING utf8mb4), CAST(id AS unsigned), CAST(total AS float), CAST(id AS signed integer), BINARY note FROM orders
SELECT trim(LEADING '0' FROM note), locate('a', note), position('a' IN note), substring(note FROM 2 FOR 3), insert(note, 1, 1, 'x'), char(65), regexp_replace(note, 'a', 'b') FROM orders
SELECT id DIV 2, id MOD 2, note REGEXP '^a', note NOT RLIKE 'b', note COLLATE utf8mb4_bin, id <=> 1, N'a', _utf8mb4'b', x'41', b'1' FROM orders
SELECT SQL_NO_CACHE * FROM orders USE INDEX (PRIMARY) STRAIGHT_JOIN users LIMIT 5, 10
SELECT * FROM orders WHERE d >= DATE '2024-01-01' AND d < TIMESTAMP '2025-01-01 00:00:00'
SELECT * FROM orders WHERE total > ALL (SELECT total FROM orders WHERE id = 1) OR id = ANY (SELECT id FROM users) OR id = SOME (SELECT 1)
SELECT rank() OVER (ORDER BY total) AS rank, now() now FROM orders ORDER BY rank
SELECT * FROM users WHERE (id > 1) IS UNKNOWN OR (id > 1) IS NOT UNKNOWN
SELECT table_name, table_rows, round(data_length / 1024 / 1024, 2) FROM information_schema.tables WHERE table_schema = database()
SELECT @@version, @@global.max_connections, user(), current_user, connection_id(), found_rows()
SELECT row_number() OVER (), ntile(4) OVER (ORDER BY total), first_value(id) OVER (ORDER BY total RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders
SELECT * FROM JSON_TABLE('[1]', '$[*]' COLUMNS (a int PATH '$')) j
SELECT id FROM users UNION ALL SELECT id FROM orders ORDER BY id LIMIT 3
SELECT 1 AS first, 2 AS last, 3 AS level, 4 AS source, 5 AS start, 6 AS end, 7 AS period, 8 AS position, 9 AS share, 10 AS action, 11 AS hour
SELECT 1 AS next, 2 AS extract, 3 AS sysdate, 4 AS timestampdiff, 5 AS substring, 6 AS cast, 7 AS now, 8 AS off, 9 AS escape, 10 AS full, 11 AS savepoint
SHOW GRANTS
SHOW GRANTS FOR CURRENT_USER()
SHOW GRANTS FOR 'root'@'localhost'
SHOW DATABASES
SHOW SCHEMAS LIKE 'a%'
SHOW FULL TABLES WHERE Table_type = 'VIEW'
SHOW FULL COLUMNS FROM orders
SHOW INDEX FROM orders
SHOW KEYS FROM orders WHERE Key_name = 'PRIMARY'
SHOW TABLE STATUS LIKE 'orders'
SHOW CREATE DATABASE mysql
SHOW TRIGGERS
SHOW EVENTS
SHOW OPEN TABLES
SHOW PROCEDURE STATUS
SHOW GLOBAL VARIABLES LIKE 'max%'
SHOW SESSION STATUS
SHOW PROCESSLIST
SHOW FULL PROCESSLIST
SHOW ENGINE INNODB STATUS
SHOW STORAGE ENGINES
SHOW WARNINGS LIMIT 5
SHOW ERRORS
SHOW COUNT(*) WARNINGS
SHOW PRIVILEGES
SHOW MASTER STATUS
SHOW REPLICA STATUS
SHOW CHARACTER SET
SHOW COLLATION
DESC orders
DESCRIBE orders total
EXPLAIN FORMAT=JSON SELECT * FROM orders
TABLE orders ORDER BY id LIMIT 5
