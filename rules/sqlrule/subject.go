package sqlrule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/rules/finding"
)

// rowVerbs has the codes for changes to rows, each with the words that a reviewer reads for it.
var rowVerbs = map[string]string{
	codeInsert:          "insert",
	codeSelectiveUpdate: "update", codeUnboundedUpdate: "update every row",
	codeSelectiveDelete: "delete", codeUnboundedDelete: "delete every row",
}

// maxTablesShown bounds a subject's Words. Its Key has every table.
const maxTablesShown = 8

// usage is what a statement does to each table that it names. Only Subject has a walk gather it.
type usage struct {
	// changes has, by tableKey, the codes of the changes to each table: none if it is only read.
	changes map[string][]string
	// unsure says that the statement may touch a table in a way that changes does not have.
	unsure bool
}

// doubtTables records that the statement's tables do not tell what it touches.
func (r *report) doubtTables() {
	if r.usage != nil {
		r.usage.unsure = true
	}
}

func (u *usage) named(name []string) {
	key := tableKey(name)
	if _, seen := u.changes[key]; !seen {
		u.changes[key] = nil
	}
}

func (u *usage) changed(code string, targets [][]string) {
	u.unsure = u.unsure || len(targets) == 0
	for _, name := range targets {
		if key := tableKey(name); !slices.Contains(u.changes[key], code) {
			u.changes[key] = append(u.changes[key], code)
			slices.Sort(u.changes[key])
		}
	}
}

// Subject implements finding.Narrower. It is the statement's tables and what is done to each,
// unless the text does more than read and change rows, or its tables are not certain.
func (c *checker) Subject(text, code string) (finding.Subject, bool) {
	u := &usage{changes: map[string][]string{}}
	r, _ := c.examine(text, u)
	has := func(code string) bool {
		return slices.ContainsFunc(r.found, func(f finding.Finding) bool { return f.Code == code })
	}
	if code == codeOther || has(codeInvalid) || !has(code) {
		return finding.Subject{}, false
	}
	doesMore := slices.ContainsFunc(r.found, func(f finding.Finding) bool {
		return rowVerbs[f.Code] == "" && f.Code != codeReadOnly && f.Code != codeTable
	})
	if doesMore || u.unsure || len(u.changes) == 0 {
		return finding.Subject{Key: text}, true
	}
	return u.subject(), true
}

func (u *usage) subject() finding.Subject {
	// Those that are written come first, so that Words leaves them out last.
	tables := slices.SortedFunc(maps.Keys(u.changes), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(u.changes[b]), len(u.changes[a])), cmp.Compare(a, b))
	})
	var key strings.Builder
	var shown []string
	for i, table := range tables {
		fmt.Fprintf(&key, "\x00%q%s", table, u.changes[table]) // no valid text has a NUL, so none equals this key
		if i < maxTablesShown {
			shown = append(shown, describeTable(table, u.changes[table]))
		}
	}
	if more := len(tables) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("%d more", more))
	}
	words := "the table " + shown[0]
	if last := len(shown) - 1; last > 0 {
		words = "the tables " + strings.Join(shown[:last], ", ") + " and " + shown[last]
	}
	return finding.Subject{Key: key.String(), Words: words}
}

func describeTable(key string, codes []string) string {
	var verbs []string
	for _, code := range codes {
		verbs = append(verbs, rowVerbs[code])
	}
	name := strings.ReplaceAll(strings.TrimLeft(key, "\x00"), "\x00", ".")
	return finding.Quote(name) + " (" + cmp.Or(strings.Join(verbs, ", "), "read") + ")"
}
