package rules

import "testing"

func TestTheFirstReadThatAppliesIsMade(t *testing.T) {
	policy := mustCompile(t, `tools:
  refund:
    match: POST /refunds
    before:
      - {if: {body.charge: {present: true}}, request: "GET /charges/{{body.charge}}"}
      - {if: {body.intent: {present: true}}, request: "GET /intents/{{body.intent}}"}
    unchanged: [before.amount]
  other:
    match: POST /other
    before:
      - {if: {body.id: {present: false}}, request: GET /new}
      - GET /all?fields=a,b
  single:
    match: POST /single
    before: GET /one?fields=a,b
`)
	for _, c := range []struct{ line, body, read, changed string }{
		{"POST /refunds", `{"charge":"c"}`, "/charges/c?", "before.amount"},
		{"POST /refunds", `{"intent":"i"}`, "/intents/i?", "before.amount"},
		{"POST /refunds", `{"intent":"i","charge":"c"}`, "/charges/c?", "before.amount"},
		{"POST /refunds", `{}`, "", ""},
		// The upstream may take either for the target, so neither is vouched for.
		{"POST /refunds", `{"Charge":"c","intent":"i"}`, "", "before.amount"},
		{"POST /refunds", `charge=a&charge=b&intent=i`, "", "before.amount"},
		{"POST /other", `{}`, "/new?", ""},
		{"POST /other", `{"id":1}`, "/all?fields=a,b", ""},
		{"POST /single", `{}`, "/one?fields=a,b", ""},
	} {
		tool, scope := match(t, policy, newRequest(c.line, c.body))
		got := ""
		if read, err := tool.Before(scope); err == nil {
			got = read.Path + "?" + read.Query
		}
		if changed := tool.Changed(scope, scope); got != c.read || changed != c.changed {
			t.Errorf("%s: reads %q, and with no snapshot finds %q changed; want %q and %q", c.body, got, changed, c.read, c.changed)
		}
	}
}
