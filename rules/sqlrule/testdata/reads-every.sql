SELECT u.name, count(*) AS n, round(avg(o.total), 2) FROM users u LEFT JOIN orders o ON o.user_id = u.id GROUP BY u.name HAVING count(*) > 1 ORDER BY n DESC LIMIT 10 OFFSET 5
SELECT id FROM users EXCEPT SELECT user_id FROM orders
SELECT id FROM users INTERSECT SELECT user_id FROM orders ORDER BY 1
WITH gone AS (SELECT id FROM users except SELECT user_id FROM orders) SELECT count(*) FROM gone
SELECT total AS número, id AS 数量, state AS état FROM orders año WHERE año.id = 1 ORDER BY número
SELECT CASE WHEN total > 5 THEN 'big' ELSE 'small' END AS size, nullif(state, ''), coalesce(note, '') FROM orders
SELECT sum(total) OVER (PARTITION BY user_id ORDER BY d ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW), lag(total, 1) OVER w FROM orders WINDOW w AS (ORDER BY d)
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n
SELECT * FROM users NATURAL JOIN orders CROSS JOIN (SELECT 1 AS one) x
SELECT * FROM users JOIN orders USING (id) WHERE NOT EXISTS (SELECT 1 FROM orders p WHERE (p.id, p.user_id) = (1, 2))
SELECT count(DISTINCT user_id), current_date, current_timestamp, CAST(sum(total) AS decimal(9, 1)) FROM orders
SELECT name AS value, status AS type, id AS count, created_at AS date, email AS text FROM users WHERE email LIKE 'a!_%' ESCAPE '!'
