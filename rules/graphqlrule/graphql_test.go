package graphqlrule

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestDocuments(t *testing.T) {
	doubling := "mutation { ...F0 } fragment F60 on Mutation { deleteRepo }"
	for i := range 60 {
		doubling += fmt.Sprintf(" fragment F%d on Mutation { ...F%d ...F%[2]d }", i, i+1)
	}
	findingtest.Run(t, findingtest.Must(t, New, config.Rule{Allow: []string{"addComment"}}), true, findingtest.Table{
		"GRAPHQL_QUERY": {
			"{ viewer { login } }", "\ufeffquery Q($a: Int = 1) { a(b: $a) }", `query mutation { mutation(a: "mutation { x }") }`,
			"# mutation { x }\r\n{ a }", "query A { ...F } query B { ...F } fragment F on Query { a }",
		},
		"GRAPHQL_ALLOWED": {
			"mutation { addComment(body: \"\"\"a\n\"b\" c\"\"\") { deleteRepo } }", "mutation { deleteRepo: addComment __typename }",
			"mutation { ...F } fragment F on Mutation { addComment }", "query A { a } mutation B { addComment }", "mutation { __typename }",
		},
		"GRAPHQL_MUTATION": {
			"mutation { deleteRepo }", "mutation { addComment: deleteRepo }", "mutation { addComment deleteRepo }", "mutation { AddComment }",
			"mutation { ... on Mutation { ... { deleteRepo } } }", "mutation { deleteRepo @skip(if: true) }", "subscription { addComment }",
			"query A { ...F } mutation B { ...F } fragment F on Mutation { deleteRepo }", "mutation A { addComment } mutation B { deleteRepo }", doubling,
		},
		"GRAPHQL_INVALID": {
			"", "# nothing", "{", "mutation { }", "type Query { a: Int }", "fragment F on Query { a }", "{ ...F }", "{ a } trailing",
			"{ ...F } fragment F on Query { a { ...G } } fragment G on Query { ...F }", `{ a(b: """c"""") }`, "{ a } #\u2028mutation { b }",
			"mutation { ...F } fragment F on Mutation { addComment } fragment F on Mutation { deleteRepo }", "{ a } #\x00\nmutation { b }",
			strings.Repeat("{a", 5000) + strings.Repeat("}", 5000), "{" + strings.Repeat("a ", maxTokens) + "}", "{a}" + strings.Repeat(" ", maxBytes),
		},
	})
}

func TestBadAllowEntry(t *testing.T) {
	if _, err := New(config.Rule{Allow: []string{"add*"}}); err == nil {
		t.Error("a glob was accepted")
	}
}

func TestDetailNamesEachMutationThatIsNotAllowed(t *testing.T) {
	found := findingtest.Must(t, New, config.Rule{Allow: []string{"addComment"}}).Check("mutation { wipe addComment again: wipe ban }", true)
	if want := `The allow list lacks the mutation "wipe" and "ban".`; found[0].Detail != want {
		t.Errorf("got %v, want %s", found, want)
	}
}
