package sqlrule

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
	"toolgate/rules/finding"
)

var (
	generated = flag.Int("statements", 10_000, "how many texts to compare with the real SQLite")
	seed      = flag.Uint64("seed", 1, "picks the texts")
)

const engineSchema = `
	CREATE TABLE orders (a UNIQUE); CREATE TABLE secret (a); CREATE VIRTUAL TABLE notes USING fts5(a);
	INSERT INTO orders VALUES (1), (2); INSERT INTO secret VALUES (3);`

// The application that embeds the engine has functions of its own, some under names that mean something to Postgres.
func init() {
	d := &sqlite.Driver{}
	for _, name := range []string{"writefile", "regexp", "greatest", "btrim", "json_each", "interval", "numeric", "row"} {
		d.MustRegisterScalarFunction(name, -1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) { return int64(1), nil })
	}
	sql.Register("sqlite with functions", d)
}

// engine is one connection to the real SQLite.
type engine struct {
	*sql.Conn
	t *testing.T
}

func openEngine(t *testing.T, path, setup string) engine {
	t.Helper()
	db, err := sql.Open("sqlite with functions", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	e := engine{conn, t}
	e.must(setup)
	return e
}

// query runs text to its end, with a value for each parameter, and returns the cells of its result.
func (e engine) query(text string) (cells []string, err error) {
	args := make([]any, strings.Count(text, "?")+strings.Count(text, "p")+strings.Count(text, "P"))
	for i := range args {
		args[i] = 1
	}
	for _, name := range []string{"p", "p::q", "p(q)", "p(')"} {
		args = append(args, sql.Named(name, 1), sql.Named(strings.ToUpper(name), 1))
	}
	rows, err := e.QueryContext(e.t.Context(), text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	row := make([]any, len(columns))
	for i := range row {
		row[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(row...); err != nil {
			return nil, err
		}
		for _, cell := range row {
			cells = append(cells, cell.(*sql.NullString).String)
		}
	}
	return cells, rows.Err()
}

func (e engine) must(text string) []string {
	e.t.Helper()
	cells, err := e.query(text)
	if err != nil {
		e.t.Fatalf("%s: %v", text, err)
	}
	return cells
}

// harmlessFunctions are those that SQLite marks as innocuous, and full-text search's, which it leaves unmarked.
func (e engine) harmlessFunctions() []string {
	innocuous := e.must(fmt.Sprintf("SELECT name FROM pragma_function_list WHERE flags & %d", sqlite3.SQLITE_INNOCUOUS))
	return append(innocuous, "match", "bm25", "highlight", "snippet")
}

// opinion is what SQLite made of a text.
type opinion struct {
	valid   bool
	effects []string // what it was asked to do besides reading
	secret  bool     // it was asked to use the table secret
}

// authorizer returns a function that runs a text, and reports what SQLite's authorizer was asked.
// Only reads and changes to rows are allowed, and query_only stops the latter when they come to run.
func authorizer(t *testing.T) func(text string) opinion {
	e := openEngine(t, ":memory:", engineSchema+"SELECT * FROM notes('x'); PRAGMA query_only = 1")
	harmless := e.harmlessFunctions()
	var seen opinion
	var changes []string
	authorize := func(action sqlite.AuthorizerActionCode, first, second, database, _ string) sqlite.AuthorizerReturnCode {
		first, second = strings.ToLower(first), strings.ToLower(second)
		asked := fmt.Sprintf("action %d on %q, %q", action, first, second)
		switch action {
		case sqlite.AuthSelect:
			return sqlite.AuthorizerOK
		case sqlite.AuthRecursive:
			return sqlite.AuthorizerIgnore // it may never end
		case sqlite.AuthRead:
			// A source whose columns go unused is reported as it was written, even if it is a CTE.
			seen.secret = seen.secret || first == "secret" && database != ""
			return sqlite.AuthorizerOK
		case sqlite.AuthInsert, sqlite.AuthUpdate, sqlite.AuthDelete:
			seen.secret = seen.secret || first == "secret"
			changes = append(changes, asked)
			return sqlite.AuthorizerOK
		case sqlite.AuthFunction:
			if !slices.Contains(harmless, second) {
				seen.effects = append(seen.effects, asked)
			}
			return sqlite.AuthorizerOK
		case sqlite.AuthPragma:
			// TestSQLitePragmasThatWeCallReadsChangeNothing tries them all. These are the generator's, and full-text search's.
			if first == "table_info" || first == "index_list" ||
				second == "" && slices.Contains([]string{"user_version", "foreign_keys", "writable_schema", "journal_mode", "data_version"}, first) {
				return sqlite.AuthorizerOK
			}
		default:
		}
		seen.effects = append(seen.effects, asked)
		return sqlite.AuthorizerDeny
	}
	if err := e.Raw(func(conn any) error { return conn.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(authorize) }); err != nil {
		t.Fatal(err)
	}
	return func(text string) opinion {
		seen, changes = opinion{}, nil
		_, err := e.query(text)
		seen.valid = err == nil
		if failure, ok := errors.AsType[*sqlite.Error](err); ok {
			seen.valid = failure.Code() == sqlite3.SQLITE_AUTH || failure.Code() == sqlite3.SQLITE_READONLY
			// The authorizer is also asked about a change that EXPLAIN only plans. This one came to run.
			if failure.Code() == sqlite3.SQLITE_READONLY {
				seen.effects = append(append(seen.effects, changes...), "a write")
			}
		}
		return seen
	}
}

func has(found []finding.Finding, code string) bool {
	return slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Code == code })
}

func TestSQLiteAuthorizerAgreesOnWhatOnlyReads(t *testing.T) {
	ask := authorizer(t)
	anyTable := findingtest.Must(t, New, config.Rule{Dialect: config.SQLite})
	onlyOrders := findingtest.Must(t, New, config.Rule{Dialect: config.SQLite, Tables: []string{"orders"}})
	g := sqliteGenerator{rand.New(rand.NewPCG(*seed, 0))}

	var valid, trueReads, ourReads, falseReads, secrets, missedSecrets int
	refused := map[string]int{}
	for range *generated {
		text := g.text()
		engine, found := ask(text), anyTable.Check(text, true)
		read := found[0].Read
		// An effect counts even if the text then fails: a function or an earlier statement may have run.
		if read && engine.effects != nil {
			if falseReads++; falseReads <= 10 {
				t.Errorf("%q is called a read, but SQLite was asked for %s", text, engine.effects[0])
			}
		}
		if !engine.valid {
			continue
		}
		valid++
		if read {
			ourReads++
		}
		if engine.effects == nil {
			if trueReads++; !read {
				refused[found[0].Code]++
			}
		}
		if engine.secret {
			secrets++
			if found := onlyOrders.Check(text, true); !has(found, codeTable) && !has(found, codeInvalid) {
				if missedSecrets++; missedSecrets <= 10 {
					t.Errorf("%q uses the table secret, but gives %v", text, found)
				}
			}
		}
	}
	var allRefused int
	for _, count := range refused {
		allRefused += count
	}
	t.Logf("%d texts, %d valid, of which we call %d reads. False reads: %d", *generated, valid, ourReads, falseReads)
	t.Logf("%d true reads, of which we refuse %d: %v", trueReads, allRefused, refused)
	t.Logf("%d use a table that is not allowed, of which we miss %d", secrets, missedSecrets)
	if ourReads < valid/4 || valid-trueReads < valid/4 || valid < *generated/3 {
		t.Error("too few valid texts, reads or writes for the comparison to mean much")
	}
	if allRefused > trueReads/5 {
		t.Error("too many true reads are refused")
	}
}

// The authorizer gives only a pragma's name. So each is run, and the file and every setting are compared.
func TestSQLitePragmasThatWeCallReadsChangeNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	// Free pages, a log and a table that was never analyzed give the maintenance pragmas something to do.
	e := openEngine(t, path, "PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal; PRAGMA synchronous = off;"+engineSchema+
		"INSERT INTO secret VALUES (zeroblob(50000)); DELETE FROM secret; SELECT * FROM orders WHERE a = 1")
	pragmas := e.must("PRAGMA pragma_list")
	state := func() []string {
		var all []string
		for _, name := range pragmas {
			// The first three act, and the other two lists grow with what the connection has used.
			if !slices.Contains([]string{"optimize", "wal_checkpoint", "incremental_vacuum", "module_list", "database_list"}, name) {
				all = append(all, name+" "+strings.Join(e.must("PRAGMA "+name), " "))
			}
		}
		for _, file := range []string{path, path + "-wal"} {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, string(content))
		}
		return append(all, e.must("SELECT 'a' LIKE 'A'")...)
	}

	c := findingtest.Must(t, New, config.Rule{Dialect: config.SQLite})
	before, reads := state(), 0
	for _, name := range pragmas {
		for _, form := range []string{
			"PRAGMA %s", "PRAGMA %s = 0", "PRAGMA main.%s(7)", "PRAGMA %s(orders)", "EXPLAIN PRAGMA %s = 1", "SELECT * FROM pragma_%s", "SELECT * FROM pragma_%s(7)",
		} {
			if text := fmt.Sprintf(form, name); c.Check(text, true)[0].Read {
				if _, err := e.query(text); err == nil {
					reads++
				}
				for i, now := range state() {
					if now != before[i] {
						t.Fatalf("%q is called a read, but changed %.200q to %.200q", text, before[i], now)
					}
				}
			}
		}
	}
	if reads < 50 {
		t.Errorf("only %d pragmas ran as reads", reads)
	}
}

func TestSQLiteHasEveryFunctionThatWeCallPure(t *testing.T) {
	harmless := openEngine(t, ":memory:", engineSchema).harmlessFunctions()
	for name := range pure()[config.SQLite] {
		if !slices.Contains(harmless, name) {
			t.Errorf("%s is not one of SQLite's harmless functions", name)
		}
	}
}
