package console

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

// Value is a field and the start of its value, masked.
type Value struct{ Field, Text string }

const (
	// A row shows maxTelling values, each of at most tellingLength characters, out of a request's first maxWeighed.
	// Only the first maxNested of its nested values count, so that a long list cannot hide what follows it.
	maxTelling, tellingLength, maxWeighed, maxNested = 4, 200, 2000, 200
)

// tellingNames are the words in a field's name that say what a call does, the most telling first.
var tellingNames = []string{
	"amount", "total", "price", "quantity", "currency", "to", "recipient", "subject", "command", "cmd", "sql", "query", "path", "file", "url",
	"customer", "account", "title", "name", "status", "id",
}

// Telling returns the values that tell calls apart in a list: those that rules matched and, for
// a call whose tool has no summary, the most telling others. Those are read from its body at
// each look, as a summary goes into notifications and they must not.
func (q *Queries) Telling(ctx context.Context, calls []*call.Call) (map[call.ID][]Value, error) {
	all := map[call.ID][]Value{}
	var plain []*call.Call
	for _, rec := range calls {
		for _, reason := range rec.Reasons {
			for _, e := range reason.Evidence {
				all[rec.ID] = addValue(all[rec.ID], e.Field, e.Value)
			}
		}
		if !hasSummary(q.db.Config(), rec) && !rec.Purged {
			plain = append(plain, rec)
		}
	}
	_, err := (&bodyReader{q: q}).each(ctx, plain, func(found *Inspection) {
		if found.body != nil && found.body.Pieces > 0 {
			all[found.Call.ID] = addValue(all[found.Call.ID], bodyField, "too large for a list")
		}
		quoted := found.scope.Quotes(found.redact)
		for _, leaf := range mostTelling(found.Request) {
			if len(all[found.Call.ID]) < maxTelling {
				all[found.Call.ID] = addValue(all[found.Call.ID], leaf.Field, quoted.Replace(leaf.Text))
			}
		}
	})
	return all, err
}

func addValue(values []Value, field, text string) []Value {
	_, name, nested := strings.Cut(field, ".")
	if root := request.Root(strings.TrimSuffix(field, "."+name)); nested && (root == request.RootBody || root == request.RootQuery || root == request.RootParam) {
		field = name
	}
	field = Shorten(field, tellingLength)
	if len(values) == maxTelling || slices.ContainsFunc(values, func(v Value) bool { return v.Field == field }) {
		return values
	}
	return append(values, Value{field, Shorten(text, tellingLength)})
}

// Shorten cuts a text down to so many characters, and an ellipsis.
func Shorten(text string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func mostTelling(m *Message) (leaves []request.Leaf) {
	ranks, nested := map[string]int{}, 0
	depth := func(leaf request.Leaf) int { return strings.Count(leaf.Field, ".") }
	for leaf := range m.values {
		if depth(leaf) > 1 {
			nested++
		}
		if leaf.Text == "" || depth(leaf) > 1 && nested > maxNested {
			continue
		}
		name := wordsOf(lastName(leaf.Field))
		if ranks[leaf.Field] = slices.IndexFunc(tellingNames, func(word string) bool { return slices.Contains(name, word) }); ranks[leaf.Field] < 0 {
			ranks[leaf.Field] = len(tellingNames)
		}
		if leaves = append(leaves, leaf); len(leaves) == maxWeighed {
			break
		}
	}
	slices.SortStableFunc(leaves, func(a, b request.Leaf) int {
		return cmp.Or(cmp.Compare(ranks[a.Field], ranks[b.Field]), cmp.Compare(depth(a), depth(b)))
	})
	return leaves
}

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordsOf splits a name such as oldText, file_path or /files/write into lower-case words.
func wordsOf(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

// lastName is the last name in a field that is not an index.
func lastName(field string) string {
	for _, name := range slices.Backward(strings.Split(field, ".")) {
		if !isIndex(name) {
			return name
		}
	}
	return field
}

func isIndex(name string) bool { return strings.Trim(name, "0123456789") == "" }

// plainName makes one name of oldText, old_text and Old-Text.
func plainName(name string) string { return strings.Join(wordsOf(name), "") }
