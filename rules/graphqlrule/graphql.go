// Package graphqlrule judges a GraphQL document by the operations in it.
package graphqlrule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"toolgate/config"
	"toolgate/rules/finding"
)

const (
	codeQuery    = "GRAPHQL_QUERY"
	codeAllowed  = "GRAPHQL_ALLOWED"
	codeMutation = "GRAPHQL_MUTATION"
	codeInvalid  = "GRAPHQL_INVALID"

	maxBytes  = 256 << 10
	maxTokens = 20_000
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeQuery: config.Low, codeAllowed: config.Low, codeMutation: config.High, codeInvalid: config.Deny,
}}

type checker struct {
	finding.Catalog
	allow map[string]bool
}

// New returns the checker for a graphql rule.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog, allow: map[string]bool{"__typename": true}}
	name := regexp.MustCompile(`^[A-Za-z_]\w*$`)
	for _, entry := range rule.Allow {
		if !name.MatchString(entry) {
			return nil, fmt.Errorf("allow entry %q is not a GraphQL name; list mutation fields one by one, such as addComment", entry)
		}
		c.allow[entry] = true
	}
	return c, nil
}

// Check judges every operation, since the operationName that picks one is not in the text.
func (c *checker) Check(text string, _ bool) []finding.Finding {
	doc, err := parse(text)
	if err != nil {
		return c.Refuse("The document %v.", err)
	}
	fragments, err := indexFragments(doc)
	if err != nil {
		return c.Refuse("The document %v.", err)
	}
	var refused, allowed []string
	var mutates, subscribes bool
	for _, op := range doc.Operations {
		switch op.Operation {
		case ast.Query:
		case ast.Mutation:
			mutates = true
			fragments.rootFields(op.SelectionSet, func(name string) {
				if !c.allow[name] {
					refused = withName(refused, name)
				} else if name != "__typename" {
					allowed = withName(allowed, name)
				}
			})
		default:
			subscribes = true
		}
	}
	found := c.Finding(codeQuery, "The document only queries.")
	switch {
	case refused != nil:
		found = c.Finding(codeMutation, "The allow list lacks the mutation "+strings.Join(refused, " and ")+".")
	case subscribes:
		found = c.Finding(codeMutation, "The document starts a subscription.")
	case allowed != nil:
		found = c.Finding(codeAllowed, "The allow list has the mutation "+strings.Join(allowed, " and ")+".")
	case mutates:
		found = c.Finding(codeAllowed, "The mutation changes nothing.")
	default:
		found.Read = true
	}
	return []finding.Finding{found}
}

// withName adds a name to the first few, which a finding quotes.
func withName(quoted []string, name string) []string {
	const most = 4
	if name = finding.Quote(name); len(quoted) < most && !slices.Contains(quoted, name) {
		return append(quoted, name)
	}
	return quoted
}

// parse's errors complete "The document …".
func parse(text string) (*ast.QueryDocument, error) {
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	case !utf8.ValidString(text):
		return nil, errors.New("is not UTF-8")
	case strings.Contains(text, `""""`):
		// Parsers disagree on which three of them end a block string.
		return nil, errors.New("has four quotes in a row")
	case strings.Contains(text, "#") && strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029"):
		return nil, errors.New("has a line break that ends a comment only for some servers")
	}
	doc, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil {
		// The parser's own message may quote a value.
		if syntax, ok := errors.AsType[*gqlerror.Error](err); ok && len(syntax.Locations) > 0 {
			at := syntax.Locations[0]
			return nil, fmt.Errorf("has a syntax error, or is nested too deeply, at line %d, column %d", at.Line, at.Column)
		}
		return nil, fmt.Errorf("has more than %d tokens", maxTokens)
	}
	if len(doc.Operations) == 0 {
		return nil, errors.New("has no operation")
	}
	return doc, nil
}
