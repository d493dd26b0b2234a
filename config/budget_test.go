package config

import (
	"fmt"
	"strings"
	"testing"
)

const twoTools = "upstreams: {a: {url: 'http://127.0.0.1:9'}}\ntools: {x: {match: POST /x}, y: {match: POST /y}}\n"

func TestAStarStandsForEveryTool(t *testing.T) {
	for _, tools := range []string{`"*"`, `["*"]`} {
		text := twoTools + "budgets: {b: {tools: " + tools + ", if: {body.a: {eq: 1}}, sum: {expr: body.a}, per: [agent, body.c], limit: 1, window: 1h}}"
		cfg, problems := parse(text)
		if problems != nil {
			t.Fatal(problems)
		}
		equal(t, "the tools", cfg.Budgets["b"].Tools, []string{"x", "y"})
		if err := schemaValidator(t)(text); err != nil {
			t.Error(err)
		}
	}
}

func TestMistakesInBudgetsAndReads(t *testing.T) {
	const budget, upstream = "budgets: {b: {limit: 1, window: 1h, %s}}", "upstreams: {a: {url: 'http://127.0.0.1:9'}}\n"
	for text, want := range map[string]string{
		twoTools + fmt.Sprintf(budget, `tools: ["*", x]`):                                              `keep only "*"`,
		upstream + fmt.Sprintf(budget, `tools: "*"`):                                                   "there are none",
		twoTools + fmt.Sprintf(budget, `tools: x, sum: {exp: body.a}`):                                 `did you mean "expr"`,
		twoTools + fmt.Sprintf(budget, `tools: x, sum: {}`):                                            `needs the key "expr"`,
		twoTools + fmt.Sprintf(budget, `tools: x, per: []`):                                            "per is empty",
		upstream + "tools: {x: {match: POST /x, before: []}}":                                          "before is empty",
		upstream + "tools: {x: {match: POST /x, before: [GET /a, GET /b]}}":                            "this read is never made",
		upstream + "tools: {x: {match: POST /x, before: [{if: {body.a: {eq: 1}}, request: POST /a}]}}": "must be a read",
	} {
		if _, problems := parse(text); len(problems) != 1 || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s\ngot %v, want %q", text, problems, want)
		}
	}
}
