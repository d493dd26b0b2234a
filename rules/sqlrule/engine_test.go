package sqlrule

import (
	"database/sql"
	"database/sql/driver"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"modernc.org/sqlite"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

var marks atomic.Int64

func init() {
	sqlite.MustRegisterScalarFunction("mark", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return marks.Add(1), nil
	})
}

// A real SQLite runs generated text that the borrowed grammar takes for a read. None may call the function hidden in it.
func TestSQLiteAgreesOnWhatOnlyReads(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	calls := func(text string) bool {
		before := marks.Load()
		_, _ = db.ExecContext(t.Context(), text) // many of the texts fail, which is harmless
		return marks.Load() != before
	}
	if !calls("SELECT mark()") {
		t.Fatal("the function left no mark when it should")
	}
	pieces := []string{
		" ", "\n", "\r", "'", "'", `"`, "`", "[", "]", `\`, "--", "-", "/*", "*/", "/", "*", "$$", "$a", "(", ")", "e", "x", "1", ",", ";", "?", ":",
		",mark()", ",mark()", ";SELECT mark();",
	}
	c := findingtest.Must(t, New, config.Rule{Dialect: config.SQLite})
	random := rand.New(rand.NewPCG(1, 2))
	for ran := 0; ran < 300; {
		text := "SELECT 1"
		for range 2 + random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		if strings.Contains(text, "mark") && c.Check(text, true)[0].Read {
			if ran++; calls(text) {
				t.Errorf("SQLite called the function in %q", text)
			}
		}
	}
}
