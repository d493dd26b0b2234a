// Package findingtest runs table tests against a checker.
package findingtest

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"toolgate/config"
	"toolgate/rules/finding"
)

// Table maps the expected codes, separated by spaces and in any order, to texts that must give exactly those.
type Table map[string][]string

// Must builds a checker or ends the test.
func Must(t testing.TB, build func(config.Rule) (finding.Checker, error), rule config.Rule) finding.Checker {
	t.Helper()
	checker, err := build(rule)
	if err != nil {
		t.Fatal(err)
	}
	return checker
}

// Run checks every text. The groups run at once, so that the race detector sees a shared checker.
func Run(t *testing.T, checker finding.Checker, write bool, table Table) {
	t.Helper()
	var groups sync.WaitGroup
	for codes, texts := range table {
		want := slices.Sorted(strings.FieldsSeq(codes))
		groups.Go(func() {
			for _, text := range texts {
				found := checker.Check(text, write)
				var got []string
				for _, f := range found {
					got = append(got, f.Code)
					read := f.Code == "SQL_READ_ONLY" || f.Code == "GRAPHQL_QUERY"
					if f.Level == 0 || f.Detail == "" || len(f.Detail) > 400 || f.Read != read {
						t.Errorf("%.200q: malformed finding %+v", text, f)
					}
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Errorf("%.200q: got %v, want %v", text, found, want)
				}
			}
		})
	}
	groups.Wait()
}
