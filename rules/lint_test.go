package rules

import "testing"

func TestAGlobOnAddressesPointsToTheEmailRule(t *testing.T) {
	for condition, want := range map[string]string{
		`{body.to: {not_glob: "*@acme.example"}}`:                                 `{email: body.to, domains: ["acme.example"]}`,
		`{any: [{query.cc: {not_glob: ["*@acme.example", "*@*.acme.example"]}}]}`: `{email: query.cc, domains: ["acme.example", "*.acme.example"]}`,
	} {
		wantOne(t, holdIf(condition), mustCompile(t, holdIf(condition)).Warnings(), want)
	}
	for _, condition := range []string{`{body.to: {not_glob: "boss@acme.example"}}`, `{body.to: {glob: "*@rival.example"}}`, `{body.package: {not_glob: "*@latest"}}`} {
		if got := mustCompile(t, holdIf(condition)).Warnings(); len(got) > 0 {
			t.Errorf("%s: %v", condition, got)
		}
	}
}
