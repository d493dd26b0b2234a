package draft

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"toolgate/config"
	"toolgate/internal/trial"
)

const notesDraft = `# Drafted.

upstreams:
  notes:  # here
    protocol: mcp
    command: [notes]

approvals:
  high: {run: on_approval}

tools:
  # Finds a note
  search:
    mcp: search
    effect: read
  add:
    mcp: add
    rules:
      - if:
          body.size: {gt: 9}
        risk: high
        reason: BIG
`

// keepsEveryByte reports whether now is was with insertions.
func keepsEveryByte(was, now []byte) bool {
	for _, b := range now {
		if len(was) > 0 && was[0] == b {
			was = was[1:]
		}
	}
	return len(was) == 0
}

func TestAddingKeepsTheLayout(t *testing.T) {
	existing := `# Ours.
upstreams:
    shop:   # the shop
        url: 'http://127.0.0.1:9000'
#       timeout: 5s

# What agents may do.
tools:
    search:
        # by name
        match: POST /search
    charge: {match: POST /charges}

tests: []`
	want := `# Ours.
upstreams:
    shop:   # the shop
        url: 'http://127.0.0.1:9000'
#       timeout: 5s

    # Drafted.
    notes:  # here
        protocol: mcp
        command: [notes]

# What agents may do.
tools:
    search:
        upstream: shop
        # by name
        match: POST /search
    charge: {upstream: shop, match: POST /charges}

    # Finds a note
    notes_search:
        upstream: notes
        mcp: search
        effect: read
    add:
        upstream: notes
        mcp: add
        rules:
            - if:
                  body.size: {gt: 9}
              risk: high
              reason: BIG

tests: []`
	for name, save := range map[string]func(string) string{
		"plain": func(text string) string { return text },
		"CRLF":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
	} {
		added, err := Add("gateway.yaml", []byte(save(existing)), []byte(notesDraft))
		if err != nil {
			t.Fatal(name, err)
		}
		if string(added.Text) != save(want) {
			t.Errorf("%s gives\n%s", name, added.Text)
		}
	}
}

func TestAddingKeepsTheMeaning(t *testing.T) {
	const files = `files: {protocol: mcp, command: [files]}`
	const test = `{mcp: write, expect: denied}`
	configs := map[string]string{
		"flow":             `{upstreams: {` + files + `}, tools: {write: {mcp: write, risk: deny}}, tests: [` + test + `]}`,
		"JSON":             "{\n  \"upstreams\": {\n    \"files\": {\"protocol\": \"mcp\", \"command\": [\"é\"], \"unmatched\": {\"write\": \"deny\"}}\n  },\n  \"tests\": " + test + "\n}\n",
		"no last break":    "tests:\n- mcp: write\n  expect: denied\ntools:\n  write: {mcp: write, risk: deny}\nupstreams:\n  " + files,
		"no tools":         "tests: [" + test + "]\nupstreams:\n  files: {protocol: mcp, command: [é], unmatched: {write: deny}} # last",
		"empty tools":      "tools: {}\ntests: [" + test + "]\nupstreams:\n  files: {protocol: mcp, command: [f], unmatched: {write: deny}}\n",
		"markers":          "%YAML 1.1\n---\ntests: [" + test + "]\nupstreams:\n  files: {protocol: mcp, command: [f], unmatched: {write: deny}}\n...\n# after\n",
		"indented":         "  upstreams:\n   " + files + "\n  tools:\n   write: {summary: ééé, mcp: write, risk: deny}\n  tests:\n  - " + test + "\n",
		"anchors":          "x-w: &w\n  mcp: write\n  risk: deny\nx-t: &t " + test + "\nupstreams:\n  " + files + "\ntools:\n  write: *w\n  other:\n    <<: *w\n    mcp: other\ntests: [*t, *t]\n",
		"merged tools":     "x-all: &all\n  write: {mcp: write, risk: deny}\nupstreams:\n  " + files + "\ntools:\n  <<: *all\ntests: [" + test + "]\n",
		"aliased sections": "x-all: &all\n  write: {mcp: write, risk: deny}\nx-up: &up {" + files + "}\nupstreams: *up\ntools: *all\ntests: [" + test + "]\n",
		"block scalar":     "upstreams:\n  " + files + "\ntests: [" + test + "]\ntools:\n  write:\n    mcp: write\n    risk: deny\n    summary: |-\n      Write\n\n      # it\n\n",
		"one of two":       "upstreams:\n  " + files + "\n  shop: {url: 'http://127.0.0.1:1'}\ntools:\n  write: {upstream: files, mcp: write, risk: deny}\ntests: [" + test + "]\n",
		"budget":           "upstreams:\n  " + files + "\ntools:\n  write: {mcp: write, risk: deny}\nbudgets:\n  all: {tools: '*', limit: 5, window: 1h}\ntests: [" + test + "]\n",
	}
	for name, existing := range configs {
		t.Run(name, func(t *testing.T) {
			added, err := Add("gateway.yaml", []byte(existing), []byte(notesDraft))
			if err != nil {
				t.Fatal(err)
			}
			cfg := check(t, string(added.Text))
			if !keepsEveryByte([]byte(existing), added.Text) || cfg.Approvals[config.High].Run != config.OnRetry {
				t.Errorf("it changed what there was:\n%s", added.Text)
			}
			run := dryRun(t, cfg)
			for _, test := range cfg.Tests {
				if got := judge(t, run, trial.Request{MCP: test.MCP, Upstream: test.Upstream}).Verdict; got != config.Denied {
					t.Errorf("the old test's call is %s:\n%s", got, added.Text)
				}
			}
			if got := judge(t, run, trial.Request{MCP: "search", Upstream: "notes"}).Verdict; got != config.Passed {
				t.Errorf("the new read is %s:\n%s", got, added.Text)
			}
			if _, err := Add("gateway.yaml", added.Text, []byte(notesDraft)); err == nil || !strings.Contains(err.Error(), `already has an upstream named "notes"`) {
				t.Errorf("adding it again gives %v", err)
			}
		})
	}
}

func TestAddingRefusesWhatWouldChangeTheRest(t *testing.T) {
	for existing, want := range map[string]string{
		`upstreams: {Notes: {url: "http://127.0.0.1:1"}}`:                `already has an upstream named "Notes"; give the new one another name`,
		`upstreams: {shop: {url: "http://127.0.0.1:1", prefix: /}}`:      `"shop" has the prefix "/", and would lose the paths below /notes`,
		`upstreams: {shop: {url: "http://127.0.0.1:1", prefix: /notes}}`: `"shop" is already at /notes`,
		// A line break after the last line would become part of the value.
		"upstreams: {shop: {url: 'http://127.0.0.1:1'}}\nenvironment: |\n  live":          "would change what the rest",
		"upstreams: {shop: {url: 'http://127.0.0.1:1', headers: &none {}}}\ntools: *none": "is unchanged",
	} {
		if _, err := Add("gateway.yaml", []byte(existing), []byte(notesDraft)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v; want %q", existing, err, want)
		}
	}
}

func TestEveryKindOfDraftJoinsEveryExample(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*/gateway.yaml")
	examples := []string{Starter}
	for _, path := range paths {
		examples = append(examples, read(t, path))
	}
	shop := draftOf(t, "/refunds: {post: {requestBody: "+content("amount: {type: number}")+"}}, /drawer: {put: {}}")
	added := 0
	for _, existing := range examples {
		for _, drafted := range []string{notesDraft, shop} {
			result, err := Add("gateway.yaml", []byte(existing), []byte(drafted))
			if err != nil {
				if !strings.Contains(err.Error(), `has the prefix "/"`) {
					t.Errorf("%v\n%s", err, existing)
				}
				continue
			}
			added++
			now, _ := config.Parse("gateway.yaml", result.Text, withoutSecrets)
			for name := range maps.Keys(check(t, drafted).Upstreams) {
				if now.Upstreams[name] == nil || !slices.Contains(result.Upstreams, name) || !keepsEveryByte([]byte(existing), result.Text) {
					t.Errorf("adding %s gives\n%s", name, result.Text)
				}
			}
		}
	}
	if added <= 2 {
		t.Errorf("only %d drafts were added", added)
	}
}
