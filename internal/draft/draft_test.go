package draft

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"toolgate/config"
	"toolgate/rules"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// check does what the check command does, with no variable set.
func check(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, problems := config.Parse("gateway.yaml", []byte(text), config.Options{LookupEnv: func(string) (string, bool) { return "", false }})
	if len(problems) > 0 {
		t.Fatalf("%v\n%s", problems, text)
	}
	policy, problems := rules.Compile(cfg)
	if len(problems) > 0 || len(policy.Warnings()) > 0 {
		t.Fatalf("%v\n%s", append(problems, policy.Warnings()...), text)
	}
	return cfg
}

func drafted(t *testing.T, source string) string {
	t.Helper()
	return draftedWith(t, source, Choice{})
}

func draftedWith(t *testing.T, source string, choice Choice) string {
	t.Helper()
	d, err := FromOpenAPI(t.Context(), source, "", choice)
	if err != nil {
		t.Fatal(err)
	}
	text, err := d.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spec")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestStarterPassesCheck(t *testing.T) { check(t, Starter) }

func TestDraftOfTheShop(t *testing.T) {
	const golden = "testdata/shop.golden"
	got := drafted(t, "testdata/shop.yaml")
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got != read(t, golden) {
		t.Errorf("the draft differs from %s; run with -update and read the diff:\n%s", golden, got)
	}
	check(t, got)
	accepted := check(t, strings.ReplaceAll(got, "# undo:", "undo:"))
	if line := accepted.Tools["create_clerk"].Undo.Actions[0].Line.Text; line != "DELETE /stores/{{path.store}}/Clerks/{{response.sid}}.json" {
		t.Errorf("undo = %q", line)
	}
	windows := "\ufeff" + strings.ReplaceAll(read(t, "testdata/shop.yaml"), "\n", "\r\n")
	if drafted(t, saved(t, windows)) != got {
		t.Error("a BOM and CRLF change the draft")
	}
}

func TestTextOfASpecStaysText(t *testing.T) {
	type object = map[string]any
	for _, text := range []string{
		"x\nanonymous: true", "x\ranonymous: true", "x\u2028anonymous: true", "x\u0085anonymous: true", "${HOME}", "$${HOME}", "${file:x}",
		"{{header.Authorization}}", "{{", `"\`, "\x1b[2J\b", "\u202egpj", "*x &y !z #w: [", ":id", "..", "%2e", "100%", "null", "7", "", "é界",
	} {
		t.Run(fmt.Sprintf("%q", text), func(t *testing.T) {
			schema := object{"properties": object{"amount": object{"type": "number"}, text + "_amount": object{"type": "number"}, text: object{"type": "string", "format": "password"}}}
			content := object{"content": object{"application/json": object{"schema": schema}}}
			op := object{"operationId": text, "summary": text, "requestBody": content, "responses": object{"200": content}}
			spec, err := json.Marshal(object{
				"openapi": "3.1.0", "info": object{"title": text}, "servers": []object{{"url": "http://127.0.0.1/" + text}},
				"paths": object{"/a": object{"post": op, "trace": op}, "/A/": object{"post": op}, "/b/" + text: object{"post": op}, "/c": object{"servers": []object{{"url": text}}, "put": op}, "/a/{" + text + "}" + text: object{"delete": op}},
			})
			if err != nil {
				t.Fatal(err)
			}
			got := drafted(t, saved(t, string(spec)))
			if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("an invisible character is in %q", got)
			}
			cfg := check(t, strings.ReplaceAll(got, "# undo:", "undo:"))
			if cfg.Anonymous {
				t.Error("the text became a setting")
			}
			for _, tool := range cfg.Tools {
				if strings.Contains(tool.Summary.Text, "{{header") {
					t.Errorf("the text became a template: %q", tool.Summary.Text)
				}
			}
		})
	}
}

func TestOnlyTheSpecIsFetched(t *testing.T) {
	var others atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/docs/relative":
			fmt.Fprint(w, `{"openapi": "3.0.0", "servers": [{"url": "/v2"}], "paths": {"/a": {"get": {}}}}`)
		case "/docs/split":
			fmt.Fprintf(w, `{"openapi": "3.0.0", "paths": {"/a": {"post": {"requestBody": {"$ref": "http://%s/part#/body"}}}}}`, r.Host)
		case "/docs/gone":
			http.NotFound(w, r)
		default:
			others.Add(1)
		}
	}))
	defer server.Close()

	if got := check(t, drafted(t, server.URL+"/docs/relative")).Upstreams["api"].URL.Text; got != server.URL+"/v2" {
		t.Errorf("url = %s", got)
	}
	for source, want := range map[string]string{
		server.URL + "/docs/split": "bundle it into one file",
		server.URL + "/docs/gone":  "status 404",
		saved(t, `{"openapi": "3.0.0", "paths": {"/a": {"$ref": "testdata/shop.yaml#/paths/~1orders"}}}`):               "bundle it into one file",
		saved(t, `{"swagger": "2.0", "paths": {"/a": {"post": {"parameters": [{"$ref": "`+server.URL+`/part#/a"}]}}}}`): "bundle it into one file",
		saved(t, `{"swagger": "2.0", "paths": []}`):                                                                     "or a Swagger 2 one",
		saved(t, `{"openapi": "3.0.0"}`):                                                                                "no operations",
		saved(t, "<html>"):                                                                                              "not an OpenAPI 3 description",
		saved(t, ""):                                                                                                    "not an OpenAPI 3 description",
	} {
		if _, err := FromOpenAPI(t.Context(), source, "", Choice{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", source, err, want)
		}
	}
	if others.Load() != 0 {
		t.Errorf("%d other requests were made", others.Load())
	}
}

func TestAHugeTreeOfReferencesIsCutShort(t *testing.T) {
	spec := "openapi: 3.0.0\npaths: {/a: {post: {requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/S0'}}}}}}}\ncomponents:\n  schemas:\n    S16: {}\n"
	for i := range 16 {
		next := fmt.Sprintf("{$ref: '#/components/schemas/S%d'}", i+1)
		spec += fmt.Sprintf("    S%d: {allOf: [%s, %[2]s]}\n", i, next)
	}
	if got := drafted(t, saved(t, spec)); !strings.Contains(got, "too many fields") {
		t.Errorf("no note in:\n%s", got)
	}
}

func TestAReferenceToNothingCostsOnlyItsOwnOperation(t *testing.T) {
	const gone = "{$ref: '#/gone/Away'}"
	for _, c := range []struct{ version, request string }{
		{"openapi: 3.0", "requestBody: {content: {application/json: {schema: {properties: {a: " + gone + "}}}}}"},
		{"openapi: 3.1.0", "requestBody: " + gone},
		{"openapi: 3.0.3", "parameters: [" + gone + "]"},
		{"swagger: 2.0", "parameters: [" + gone + "]"},
		{"swagger: 2.0", "parameters: [{in: body, name: b, schema: " + gone + "}]"},
	} {
		text := drafted(t, saved(t, c.version+"\npaths:\n  /a/search: {post: {"+c.request+"}}\n  /b/search: {post: {responses: {200: "+gone+"}}}\n  /c: "+gone))
		tools := check(t, text).Tools
		if tools["post_a_search"].Risk != config.High || tools["post_b_search"].Effect != config.Read || !strings.Contains(text, "refers to #/gone/Away") {
			t.Errorf("%v:\n%s", c, text)
		}
	}
}
