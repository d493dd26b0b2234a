package trial

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules"
)

// TestResult is how one of the config's tests went. It passed if it has no failures.
type TestResult struct {
	Name     string   `json:"name"`
	Line     int      `json:"line"`
	Failures []string `json:"failures"`
	Result   Result   `json:"result"`
}

// Test runs the config's tests. Problems are those whose request cannot be made.
func (d DryRun) Test() ([]TestResult, config.Problems) {
	var results []TestResult
	var problems config.Problems
	for _, test := range d.Config.Tests {
		result, err := d.try(test)
		if err != nil {
			problems.Addf(test.Pos, "%v", err)
			continue
		}
		name := cmp.Or(test.Name, test.Request, test.MCP, test.Hook)
		results = append(results, TestResult{Name: name, Line: test.Pos.Line, Failures: failures(test, result), Result: result})
	}
	return results, problems
}

func (d DryRun) try(test config.PolicyTest) (Result, error) {
	req := Request{MCP: test.MCP, Upstream: test.Upstream, Agent: test.Agent, Body: body(cmp.Or(test.Body, test.Arguments)), Before: body(test.Before), Marks: test.Marks}
	if test.Hook != "" {
		req.Hook = rules.ExampleHook(test.Hook)
	} else if test.MCP == "" {
		words := strings.Fields(test.Request)
		if len(words) != 2 {
			return Result{}, fmt.Errorf(`request %q needs one method and one path, as in "POST /shop/charges"`, test.Request)
		}
		req.Method, req.Target = words[0], words[1]
	}
	for name, value := range test.Headers {
		if err := req.AddHeader(name + ":" + value); err != nil {
			return Result{}, err
		}
	}
	return d.Judge(req)
}

func failures(want config.PolicyTest, got Result) []string {
	var found []string
	expect := func(given bool, name, got, want string) {
		if given && got != want {
			found = append(found, fmt.Sprintf("%s: got %s, want %s", name, cmp.Or(got, "none"), cmp.Or(want, "none")))
		}
	}
	expect(true, "verdict", string(got.Verdict), string(want.Expect))
	expect(want.Tool != "", "tool", got.Tool, want.Tool)
	expect(want.Risk != 0, "risk", got.Risk.String(), want.Risk.String())
	expect(want.Reasons != nil, "reasons", list(got.Codes()), list(want.Reasons))
	expect(want.Quorum != 0, "quorum", fmt.Sprint(cmp.Or(got.Hold, &Terms{}).Quorum), fmt.Sprint(want.Quorum))
	var by config.By
	if got.Hold != nil {
		by = cmp.Or(got.Hold.By, config.ByReviewers)
	}
	expect(want.By != "", "by", string(by), string(want.By))
	expect(want.Leaves != nil, "leaves", list(got.Leaves), list(want.Leaves))
	return found
}

// list words a set, in order.
func list[T ~string](members []T) string {
	var words []string
	for _, member := range members {
		words = append(words, string(member))
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " ")
}

// body is a mapping or a list as JSON, and text as it stands.
func body(n *config.Node) []byte {
	switch {
	case n == nil:
		return nil
	case n.Shape == config.ScalarShape:
		return []byte(n.Scalar.Text)
	default:
		data, _ := json.Marshal(value(*n)) // the loader has checked its numbers
		return data
	}
}

func value(n config.Node) any {
	switch {
	case n.Shape == config.ListShape:
		items := []any{}
		for _, item := range n.Items {
			items = append(items, value(item))
		}
		return items
	case n.Shape == config.ObjectShape:
		members := map[string]any{}
		for _, member := range n.Members {
			members[member.Name] = value(member.Value)
		}
		return members
	case n.Scalar.Kind == config.String:
		return n.Scalar.Text
	default:
		return json.RawMessage(n.Scalar.Text)
	}
}
