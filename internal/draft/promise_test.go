package draft

import (
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"toolgate/config"
	"toolgate/internal/trial"
	"toolgate/rules"
)

var descriptions = flag.String("descriptions", "testdata/*.yaml", "a glob of the descriptions whose drafts are held to the promise")

func dryRun(t *testing.T, cfg *config.Config) trial.DryRun {
	t.Helper()
	policy, problems := rules.Compile(cfg)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return trial.DryRun{Config: cfg, Rules: policy}
}

func judge(t *testing.T, run trial.DryRun, request trial.Request) trial.Result {
	t.Helper()
	result, err := run.Judge(request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// filledIn is a request body in which every value that the schema describes is the sum.
func filledIn(ref *openapi3.SchemaRef, sum any, depth int) any {
	if ref == nil || ref.Value == nil || depth == 0 {
		return sum
	}
	schema := ref.Value
	if schema.Items != nil {
		return []any{filledIn(schema.Items, sum, depth-1)}
	}
	object := map[string]any{}
	for name, member := range schema.Properties {
		object[name] = filledIn(member, sum, depth-1)
	}
	for _, part := range slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf) {
		if members, ok := filledIn(part, sum, depth-1).(map[string]any); ok {
			maps.Copy(object, members)
		}
	}
	if len(object) == 0 {
		return sum
	}
	return object
}

// bodiesFor has small, large, negative and nested sums, where the description has fields and where it has none.
func bodiesFor(t *testing.T, op *openapi3.Operation) [][]byte {
	bodies := [][]byte{nil, []byte("amount=50000"), []byte("amount=-50000"), []byte(`{"items": [{"amount": {"value": "50000.00"}}]}`)}
	if op.RequestBody == nil || op.RequestBody.Value == nil {
		return bodies
	}
	for _, mediaType := range slices.Sorted(maps.Keys(op.RequestBody.Value.Content)) {
		for _, sum := range []any{1, 50000, -50000, "50000.00"} {
			body, err := json.Marshal(filledIn(op.RequestBody.Value.Content[mediaType].Schema, sum, 7))
			if err != nil {
				t.Fatal(err)
			}
			bodies = append(bodies, body)
		}
	}
	return bodies
}

var pathParameter = regexp.MustCompile(`\{[^}]*\}`)

// passingTools tries an operation on each of the draft's upstreams, and names the tools under which it passed.
func passingTools(t *testing.T, run trial.DryRun, method, path string, bodies [][]byte) (tools []string, tries int) {
	for upstream := range run.Config.Upstreams {
		// A parameter may have a slash, or spell the end of a path that passes.
		for _, value := range []string{"1", "a/b.txt", "Search"} {
			for _, body := range bodies {
				tries++
				result := judge(t, run, trial.Request{Upstream: upstream, Method: method, Target: pathParameter.ReplaceAllString(path, value), Body: body})
				if result.Verdict == config.Passed && !slices.Contains(tools, result.Tool) {
					tools = append(tools, result.Tool)
				} else if result.Verdict != config.Passed && result.Verdict != config.Held {
					t.Errorf("%s %s is %s: %v", method, path, result.Verdict, result.Refusal)
				}
			}
		}
	}
	return tools, tries
}

// TestADraftHoldsWhatNoConfigHolds logs the figures that docs/drafts.md has.
func TestADraftHoldsWhatNoConfigHolds(t *testing.T) {
	files, err := filepath.Glob(*descriptions)
	if err != nil || len(files) == 0 {
		t.Fatalf("no descriptions at %s: %v", *descriptions, err)
	}
	bare, problems := config.ForUpstream("http://127.0.0.1:9000")
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	noConfig := dryRun(t, bare)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text := drafted(t, file)
			run := dryRun(t, check(t, text))
			check(t, strings.ReplaceAll(text, "# undo:", "undo:"))
			spec, _, err := parseDescription([]byte(read(t, file)))
			if err != nil {
				t.Fatal(err)
			}
			var operations, writes, passed, requests int
			for path, item := range spec.Paths.Map() {
				for method, op := range item.Operations() {
					operations++
					if judge(t, noConfig, trial.Request{Method: method, Target: pathParameter.ReplaceAllString(path, "1")}).Verdict != config.Held {
						continue
					}
					writes++
					tools, tries := passingTools(t, run, method, path, bodiesFor(t, op))
					requests, passed = requests+tries, passed+min(len(tools), 1)
					for _, tool := range tools {
						explained := regexp.MustCompile(`(?m)^  # A guess: safe to PASS .*\n  ` + regexp.QuoteMeta(tool) + `:`).MatchString(text)
						own := explained && method == http.MethodPost && run.Config.Tools[tool].Match[0].Text == method+" "+parsePath(path, nil).pattern()
						if !own {
							t.Errorf("%s %s passes under the tool %q, and no comment says why", method, path, tool)
						}
					}
				}
			}
			if writes == 0 {
				t.Error("it has no writes to try")
			}
			t.Logf("%d operations, %d writes, %d held, %d passed with a comment, %d lines, %d requests tried",
				operations, writes, writes-passed, passed, strings.Count(text, "\n"), requests)
		})
	}
}
