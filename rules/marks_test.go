package rules

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/config"
)

const marking = "  look: {match: GET /look, marks: [private, from-web]}\n"

func TestRulesReadTheSessionsMarks(t *testing.T) {
	for _, condition := range []string{
		"if: {session.marks.private: {present: true}}",
		"expr: 'has(session.marks.private)'",
		`expr: '"private" in session.marks'`,
	} {
		policy := mustCompile(t, pay("rules: [{"+condition+", risk: high, reason: HELD}]")+marking)
		for want, marks := range map[config.Level][]config.Mark{config.High: {"from-web", "private"}, config.Low: {"from-web"}} {
			tool, scope := match(t, policy, newRequest("POST /pay", `{"session":{"marks":{"private":true}}}`))
			scope.Marks = marks
			if verdict, err := tool.Judge(scope); err != nil || verdict.Risk != want || !tool.ReadsMarks() {
				t.Errorf("%s with %v is %s (%v), want %s", condition, marks, verdict.Risk, err, want)
			}
		}
	}
}

func TestWhichMarksACallLeaves(t *testing.T) {
	policy := mustCompile(t, `    marks: [shop]
tools:
  export: {match: GET /export, marks: [private]}
  search: {match: GET /search, rules: [{if: {query.limit: {gt: 10}}, marks: [bulk]}]}
`)
	for line, want := range map[string]string{
		"GET /export":            "low [private shop]",
		"GET /Export.csv":        "low [private shop]",
		"GET /other":             "low [shop]",
		"GET /search?limit=5":    "low [shop]",
		"GET /search?limit=50":   "low [bulk shop]",
		"GET /search?limit=lots": "low [bulk shop]",
	} {
		verdict := judge(t, policy, newRequest(line, ""))
		if got := fmt.Sprint(verdict.Risk, verdict.Marks); got != want || len(verdict.Reasons) > 0 {
			t.Errorf("%s is %s with %v, want %s", line, got, verdict.Reasons, want)
		}
	}
}

func TestMistakesWithMarksAreNamed(t *testing.T) {
	var many []string
	for i := range maxMarks + 1 {
		many = append(many, fmt.Sprint("m", i))
	}
	for text, want := range map[string]string{
		holdIf("{session.marks.privat: {present: true}}") + marking:                          "private",
		holdIf("{session.marks.private: {present: true}}"):                                   "nothing leaves that mark",
		pay("rules: [{expr: 'has(session.marks.secret)', risk: high, reason: X}]") + marking: "nothing leaves that mark",
		pay("undo: 'DELETE /pay/{{session.marks.private}}'") + marking:                       "only to judge a call",
		pay("marks: [" + strings.Join(many, ", ") + "]"):                                     "may have 32",
	} {
		if _, problems := compileText(t, text); !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s\ngives %v, want %q", text, problems, want)
		}
	}
}
