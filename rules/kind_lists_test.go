package rules

import (
	"testing"

	"toolgate/config"
)

func TestEveryListOfARuleMayHaveAnUnsetName(t *testing.T) {
	for _, rule := range []string{
		`{sql: body.a, dialect: mysql, tables: ["${X}", "${X}.orders"], protect: ["${X}", "t_${X}"], functions: ["${X}.total"]}`,
		`{shell: body.a, allow: ["${X}", "npm ${X}"], deny: ["${X} push"], env: ["${X}"], base: "${X}", within: ["${X}/a"], protect: ["${X}"], except: ["${X}/b"]}`,
		`{file: body.a, base: "${X}", within: ["${X}"], protect: ["${X}/a"], except: ["${X}/a/b"]}`,
		`{email: body.a, domains: ["${X}", "*.${X}"]}`,
		`{graphql: body.a, allow: ["${X}"]}`,
		`{url: body.a, hosts: ["${X}"]}`,
	} {
		unset := config.Options{AllowUnset: true, LookupEnv: func(string) (string, bool) { return "", false }}
		cfg, problems := config.Parse("gateway.yaml", []byte(shop+pay("rules: ["+rule+"]")), unset)
		if len(problems) == 0 {
			_, problems = Compile(cfg)
		}
		if len(problems) > 0 {
			t.Errorf("%s: %v", rule, problems)
		}
	}
}

func TestAnEntryForACopyNeedsItsAddress(t *testing.T) {
	policy := mustCompile(t, pay("rules: [{email: body.mails.#.cc.#.email, domains: [acme.example]}]"))
	for body, want := range map[string]string{
		`{"mails": [{}, {"cc": []}, {"cc": [{"email": "a@acme.example"}]}]}`: "low",
		`{"mails": [{"cc": [{"email": "x@other.example"}]}]}`:                "high",
		`{"mails": [{"cc": [{"address": "x@other.example"}]}]}`:              "deny",
	} {
		if got := fate(t, policy, newRequest("POST /pay", body)); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}
