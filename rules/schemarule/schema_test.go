package schemarule

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

const refund = "\ufeff" + `{
	"type": "object", "required": ["amount"], "additionalProperties": false,
	"properties": {
		"amount": {"type": "number", "maximum": 9007199254740992, "multipleOf": 0.01},
		"email": {"format": "email"},
		"why": {"enum": ["fraud", 7]},
		"note": {"maxLength": 3},
		"lines": {"minItems": 1, "items": {"$ref": "#/$defs/line"}},
		"extra": true
	},
	"$defs": {"line": {"properties": {"sku": {"pattern": "^sku_"}}}}
}`

func TestBodies(t *testing.T) {
	findingtest.Run(t, findingtest.Must(t, New, config.Rule{Schema: []byte(refund)}), true, findingtest.Table{
		"": {`{"amount": 19.99}`, `{"amount": 9007199254740992}`, `{"amount": 5e3, "lines": [{"sku": "sku_1"}]}`},
		"SCHEMA_INVALID": {
			"", "{", "null", `{"amount": 1} {}`, `{"amount": 1e30, "amount": 1}`, `{"amount": 1e999999999}`, `{"amount": 1e-999999999}`,
			`{"amount": 0.` + strings.Repeat("0", maxDigits) + `}`,
			`{"amount": 1, "extra": ` + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth) + "}",
			`{"amount": 1, "extra": [` + strings.Repeat("1,", maxValues) + "1]}",
		},
	})
}

func TestDetailNamesTheFieldAndNotItsValue(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Schema: []byte(refund)})
	for body, want := range map[string]string{
		`[]`:                               `The body must be of type object.`,
		`{}`:                               `The field "body.amount" is required.`,
		`{"amount": "secret"}`:             `The field "body.amount" must be of type number.`,
		`{"amount": 9007199254740993}`:     `The field "body.amount" must be at most 9007199254740992.`,
		`{"amount": 0.011, "email": "x"}`:  `The field "body.amount" must be a multiple of 0.01.`,
		`{"amount": 1, "Amount": 2}`:       `The field "body.Amount" is not allowed.`,
		`{"amount": 1, "email": "secret"}`: `The field "body.email" must have the format email.`,
		`{"amount": 1, "lines": [{}, {"sku": "secret"}]}`: `The field "body.lines.1.sku" must match the pattern "^sku_".`,
		`{"amount": 1, "why": "secret"}`:                  `The field "body.why" must be one of "fraud",7.`,
		`{"amount": 1, "note": "secret"}`:                 `The field "body.note" must have a length of at most 3.`,
		`{"amount": 1, "lines": []}`:                      `The field "body.lines" must list at least 1.`,
	} {
		if got := c.Check(body, true); len(got) != 1 || got[0].Detail != want {
			t.Errorf("%s: got %v, want %s", body, got, want)
		}
	}
}

func TestExponentialSchemaIsCutOff(t *testing.T) {
	for _, draft := range []string{"https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"} {
		schema := `{"$schema": "` + draft + `", "allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`
		c := findingtest.Must(t, New, config.Rule{Schema: []byte(schema)})
		if got := c.Check(strings.Repeat("[", 60)+strings.Repeat("]", 60), true); len(got) != 1 || !strings.Contains(got[0].Detail, "steps") {
			t.Errorf("%s: got %v", draft, got)
		}
		if got := c.Check("[[]]", true); got != nil {
			t.Errorf("%s: the next body got %v", draft, got)
		}
	}
}

func TestBadSchemas(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(other, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for schema, want := range map[string]string{
		`{"$ref": "file://` + filepath.ToSlash(other) + `"}`: "nothing outside the file",
		`{"$ref": "other.json"}`:                             `refers to "other.json"`,
		`{"type": "money"}`:                                  "not a valid JSON Schema",
		`{"maximum": 1, "maximum": 2}`:                       "repeats a key",
		`type: object`:                                       "not valid JSON",
	} {
		if _, err := New(config.Rule{Schema: []byte(schema), SchemaPath: "s.json"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", schema, err, want)
		}
	}
}
