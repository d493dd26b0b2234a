// Package finding is what the kinds of rule have in common: a checker reads one text and reports findings.
package finding

import (
	"fmt"
	"maps"
	"strconv"

	"toolgate/config"
	"toolgate/internal/display"
)

// Finding is one thing a checker saw in a text.
type Finding struct {
	Code string
	// Level is the code's default, which a rule's `levels` may replace.
	Level config.Level
	// Detail is a short sentence for the agent and the reviewer. It names the part that caused the finding,
	// such as a table, a program or a path. It is stored with the call, so it quotes no more than that.
	Detail string
	// Read says that the whole text only reads, which makes the call a read.
	Read bool
}

// Checker judges texts for one rule. It does no I/O and is safe for concurrent use.
type Checker interface {
	// Check returns at most one finding per code, and none if there is nothing to report.
	// write says whether the call is a write.
	Check(text string, write bool) []Finding
	// Invalid is the finding for a field that is missing or unreadable.
	Invalid(detail string) Finding
	// Codes returns the default level of every code the checker can report.
	Codes() map[string]config.Level
}

// Locator is a Checker that can point into a text, for a reviewer.
type Locator interface {
	// Locate returns the parts of a text that cause findings with any of these codes.
	Locate(text string, codes []string) []display.Span
}

// Subject is what a finding is about. A grant covers a later finding only if its code and Key are the same.
type Subject struct {
	// Key is whole, however long. It is never shown.
	Key string
	// Words names it for a reviewer, as in `the tables "orders" and "items"`. It is empty where the subject is the whole text.
	Words string
}

// Narrower is a Checker whose findings are not always about the whole of their text.
type Narrower interface {
	// Subject is for a text that has a finding with this code. It reports false if no grant may cover that finding.
	Subject(text, code string) (Subject, bool)
}

// Shaper is a Checker of texts of which a reviewer may let only a part vary.
type Shaper interface {
	// Shape is what must stay of a text when its field may vary. It takes the place of a Narrower's Subject,
	// so it reports false for any text that no grant may cover. With whole, the call is held whatever the
	// checker finds, so that even the parts with no finding must stay.
	Shape(text, code string, whole bool) (Subject, bool)
}

// Joiner is a Checker whose text may come as a list of words.
type Joiner interface {
	// Join returns the one text that the words make. It reports false if each is a text of its own.
	Join(words []string) (string, bool)
}

// Catalog lists a kind's codes. Embedding it supplies a Checker's Invalid and Codes.
type Catalog struct {
	InvalidCode string
	Levels      map[string]config.Level
}

// Finding returns code at its default level.
func (c Catalog) Finding(code, detail string) Finding {
	return Finding{Code: code, Level: c.Levels[code], Detail: detail}
}

// Invalid implements Checker.
func (c Catalog) Invalid(detail string) Finding { return c.Finding(c.InvalidCode, detail) }

// Codes implements Checker.
func (c Catalog) Codes() map[string]config.Level { return maps.Clone(c.Levels) }

// Refuse is the whole result for a text that cannot be judged.
func (c Catalog) Refuse(format string, args ...any) []Finding {
	return []Finding{c.Invalid(fmt.Sprintf(format, args...))}
}

// Quote makes a name from the judged text fit for a Detail: short, with invisible characters escaped.
func Quote(name string) string {
	const longest = 64
	short := fmt.Sprintf("%.*s", longest, name)
	if len(short) < len(name) {
		short += "…"
	}
	return strconv.Quote(short)
}
