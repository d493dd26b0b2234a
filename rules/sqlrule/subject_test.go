package sqlrule

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
	"toolgate/rules/finding"
)

// subjectOf returns the subject that all of a text's findings have. Its rule allows no table.
func subjectOf(t *testing.T, dialect config.Dialect, text string) finding.Subject {
	t.Helper()
	c := findingtest.Must(t, New, config.Rule{Dialect: dialect, Tables: []string{}})
	var first finding.Subject
	for i, f := range c.Check(text, true) {
		subject, ok := c.(finding.Narrower).Subject(text, f.Code)
		if i == 0 {
			first = subject
		}
		if !ok || subject != first {
			t.Errorf("%s: %.200q: %s has the subject %+v, %v", dialect, text, f.Code, subject, ok)
		}
	}
	return first
}

// subjects maps a subject's Words to texts that must all have it. Under "", each text is its own subject.
type subjects map[string][]string

func TestSubjects(t *testing.T) {
	everywhere := subjects{
		`the table "a" (read)`: {
			"SELECT * FROM a", "select x from a b join a c on true", "WITH b AS (SELECT * FROM a) SELECT * FROM b", "EXPLAIN DELETE FROM a",
		},
		`the table "s.a" (read)`: {"SELECT * FROM s.a", "WITH a AS (SELECT 1) SELECT * FROM s.a"},
		`the table "b" (read)`:   {"SELECT * FROM b a", "WITH a AS (SELECT * FROM b) SELECT * FROM a"},
		`the tables "a" (read) and "b" (read)`: {
			"SELECT * FROM b, a", "SELECT (SELECT x FROM b) FROM a", "SELECT * FROM a, (WITH b AS (SELECT 1) SELECT * FROM b) x, b",
		},
		`the table "a" (insert)`:                 {"INSERT INTO a VALUES (1)", "INSERT INTO a SELECT * FROM a", "INSERT INTO a WITH a AS (SELECT 1) SELECT * FROM a"},
		`the tables "a" (insert) and "b" (read)`: {"INSERT INTO a SELECT * FROM b"},
		`the tables "b" (insert) and "a" (read)`: {"INSERT INTO b SELECT * FROM a"},
		`the table "a" (update)`:                 {"UPDATE a SET x = 1 WHERE id = 1", "UPDATE a AS b SET y = 2 WHERE b.id = 2"},
		`the table "a" (update every row)`:       {"UPDATE a SET x = 1"},
		`the table "a" (delete)`:                 {"DELETE FROM a WHERE id = 1", "DELETE FROM a AS b WHERE b.id = 2"},
		`the table "a" (delete every row)`:       {"DELETE FROM a"},
		`the tables "a" (delete) and "b" (read)`: {"DELETE FROM a WHERE id IN (SELECT id FROM b)"},
		`the tables "b" (delete) and "a" (read)`: {"DELETE FROM b WHERE id IN (SELECT id FROM a)"},
		"": {
			"SELECT 1", "SELECT wipe() FROM a", "INSERT INTO a VALUES (wipe())", "DROP TABLE a", "SELECT * FROM a; SELECT * FROM a",
		},
	}
	for dialect, own := range map[config.Dialect]subjects{
		config.Postgres: {
			`the table "a" (read)`:           {"TABLE A", `SELECT * FROM "a"`, "WITH a AS (SELECT * FROM a) SELECT * FROM a"},
			`the table "A" (read)`:           {`SELECT * FROM "A"`},
			`the table "a" (insert)`:         {"INSERT INTO a VALUES (1) ON CONFLICT DO NOTHING"},
			`the table "a" (delete)`:         {"WITH a AS (SELECT 1) DELETE FROM a WHERE id = 1", "EXPLAIN ANALYZE DELETE FROM a WHERE id = 1"},
			`the table "a" (insert, update)`: {"INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET x = 1"},
			`the tables "a" (delete) and "b" (read)`: {
				"DELETE FROM a USING b WHERE a.id = b.id", "DELETE FROM a b USING b a WHERE a.id = b.id",
				"WITH b AS (DELETE FROM a WHERE id IN (SELECT id FROM b) RETURNING *) SELECT * FROM b", "MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE",
			},
			`the tables "b" (delete) and "a" (read)`: {"DELETE FROM b USING a WHERE a.id = b.id"},
			`the tables "a" (insert, update) and "b" (read)`: {
				"MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN UPDATE SET x = 1 WHEN NOT MATCHED THEN INSERT VALUES (1)",
			},
			`the tables "a" (delete) and "b" (insert)`:           {"WITH x AS (DELETE FROM a WHERE id = 1 RETURNING *) INSERT INTO b SELECT * FROM x"},
			`the tables "a" (insert) and "b" (delete)`:           {"WITH x AS (DELETE FROM b WHERE id = 1 RETURNING *) INSERT INTO a SELECT * FROM x"},
			`the tables "a" (delete every row) and "b" (delete)`: {"WITH x AS (DELETE FROM a) DELETE FROM b WHERE id = 1"},
			`the tables "a" (delete) and "b" (delete every row)`: {"WITH x AS (DELETE FROM b) DELETE FROM a WHERE id = 1"},
			"": {"SHOW search_path", "SELECT * INTO b FROM a", "SELECT * FROM a FOR UPDATE", "TRUNCATE a"},
		},
		config.MySQL: {
			`the table "a" (read)`:           {"SELECT * FROM `a`", "SELECT (SELECT 1 FROM dual) FROM a"},
			`the table "A" (read)`:           {"SELECT * FROM A"},
			`the table "a" (insert, update)`: {"INSERT INTO a VALUES (1) ON DUPLICATE KEY UPDATE x = 1"},
			`the table "a" (insert, delete)`: {"REPLACE INTO a VALUES (1)"},
			`the tables "a" (delete) and "b" (read)`: {
				"DELETE a FROM a JOIN b ON a.id = b.id WHERE a.x = 1", "DELETE b FROM a b, b a WHERE b.id = 1", "DELETE FROM a USING (b, a) WHERE a.id = 1",
				"DELETE x.* FROM a x JOIN a y ON y.id IN (SELECT id FROM b x) WHERE x.id = 1",
			},
			`the tables "b" (delete) and "a" (read)`:   {"DELETE b FROM a JOIN b ON a.id = b.id WHERE a.x = 1", "DELETE a FROM a b, b a WHERE b.id = 1"},
			`the tables "a" (delete) and "b" (delete)`: {"DELETE a, b FROM a, b WHERE a.id = 1"},
			`the tables "a" (update) and "b" (read)`: {
				"UPDATE a, b SET a.x = b.x WHERE a.id = 1", "UPDATE b a JOIN a b SET b.x = 1 WHERE a.id = 1",
				"WITH c AS (SELECT * FROM b) UPDATE a, c SET a.x = 1 WHERE a.id = 1",
			},
			`the tables "a" (update) and "b" (update)`: {"UPDATE a, b SET a.x = 1, b.x = 1 WHERE a.id = 1"},
			`the tables "s.a" (update) and "b" (read)`: {"UPDATE s.a, b SET s.a.x = 1 WHERE a.id = 1", "UPDATE s.a, b SET a.x = 1 WHERE a.id = 1"},
			"": {
				"UPDATE a, b SET x = 1 WHERE a.id = 1", "UPDATE a, b SET a.x = 1, y = 1 WHERE a.id = 1", "UPDATE a, s.a SET a.x = 1 WHERE id = 1",
				"UPDATE a x, b X SET x.y = 1 WHERE id = 1", "UPDATE a, (SELECT * FROM b) c SET c.x = 1 WHERE a.id = 1", "DELETE c FROM a, b WHERE a.id = 1",
				"WITH a AS (SELECT * FROM b) DELETE FROM a WHERE id = 1", "DELETE s.a FROM a, b WHERE a.id = 1", "SELECT * FROM a, `dual`", "SHOW COLUMNS FROM a",
			},
		},
		config.SQLite: {
			`the table "a" (read)`:                           {`SELECT * FROM "A"`, "SELECT 1 WHERE 1 IN a", "SELECT * FROM a, json_each(a.x)"},
			`the table "a" (delete)`:                         {"WITH a AS (SELECT 1) DELETE FROM [A] WHERE id = 1"},
			`the table "a" (insert, update)`:                 {"INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET x = 1"},
			`the table "a" (insert, delete)`:                 {"REPLACE INTO a VALUES (1)", "INSERT OR REPLACE INTO a VALUES (1)"},
			`the tables "a" (update) and "b" (read)`:         {"UPDATE a SET x = 1 FROM b WHERE a.id = b.id"},
			`the tables "a" (insert, update) and "b" (read)`: {"INSERT INTO a SELECT * FROM b WHERE true ON CONFLICT (id) DO UPDATE SET x = 1"},
			"": {"PRAGMA table_info(a)", "SELECT * FROM a, pragma_table_info('b')"},
		},
	} {
		keyOf, wordsOf := map[string]string{}, map[string]string{}
		for _, table := range []subjects{everywhere, own} {
			for words, texts := range table {
				for _, text := range texts {
					got := subjectOf(t, dialect, text)
					key, seenWords := keyOf[words]
					other, seenKey := wordsOf[got.Key]
					switch {
					case got.Words != words, (words == "") != (got.Key == text):
						t.Errorf("%s: %q: got %+v, want %q", dialect, text, got, words)
					case words != "" && seenWords && key != got.Key, seenKey && other != words:
						t.Errorf("%s: %q: the key %q does not go with %q alone", dialect, text, got.Key, words)
					}
					keyOf[words], wordsOf[got.Key] = got.Key, words
				}
			}
		}
	}
}

func TestSubjectsThatReadAlikeKeepTheirOwnKeys(t *testing.T) {
	var many strings.Builder
	for i := range 200 {
		fmt.Fprintf(&many, "t%03d, ", i)
	}
	for _, dialect := range dialects {
		dotted := "`s.a`"
		if dialect == config.Postgres {
			dotted = `"s.a"`
		}
		for _, pair := range [][2]string{{many.String() + "y", many.String() + "z"}, {"s.a", dotted}} {
			a, b := subjectOf(t, dialect, "SELECT * FROM "+pair[0]), subjectOf(t, dialect, "SELECT * FROM "+pair[1])
			if a.Key == b.Key || a.Words != b.Words || a.Words == "" || len(a.Words) > 200 {
				t.Errorf("%s: got %.300q and %.300q", dialect, a, b)
			}
		}
	}
}

func TestWhatNoGrantCovers(t *testing.T) {
	for _, dialect := range dialects {
		c := findingtest.Must(t, New, config.Rule{Dialect: dialect}).(finding.Narrower)
		for text, code := range map[string]string{"BEGIN": codeOther, "SELEC 1": codeInvalid, "SELECT 1; SELEC": codeMultiple, "SELECT * FROM a": codeInsert} {
			if subject, ok := c.Subject(text, code); ok {
				t.Errorf("%s: %s of %q has the subject %+v", dialect, code, text, subject)
			}
		}
		if subject, ok := c.Subject("SELECT * FROM a", codeReadOnly); !ok || subject.Words != `the table "a" (read)` {
			t.Errorf("%s: a read has the subject %+v, %v", dialect, subject, ok)
		}
	}
}
