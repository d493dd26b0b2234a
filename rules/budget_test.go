package rules

import "testing"

func TestCharges(t *testing.T) {
	const sum, items, per = "sum: body.amount", "sum: body.items.#.n", "per: body.to"
	for _, c := range []struct{ budget, body, bucket, amount string }{
		{"risk: high", `{}`, "", "1"},
		{"per: agent", `{}`, "bot", "1"},
		{"per: tenant", `{}`, "acme", "1"},
		{sum, `{"amount":"10.50"}`, "", "10.5"},
		{sum, `{"amount":9007199254740993}`, "", "9007199254740993"},
		{sum, `{"amount":-5}`, "", "0"},
		{sum, `{"amount":[1,2]}`, "", "3"},
		{sum, `{"amount":"5,000"}`, "", "unreadable"},
		{sum, `{"amount":1e999999999}`, "", "unreadable"},
		{sum, `{"amount":1e-9999}`, "", "unreadable"},
		{sum, `{"Amount":1}`, "", "unreadable"},
		{sum, `{}`, "", "unreadable"},
		{items, `{"items":[{"n":0.1},{"n":0.2},{"n":-9}]}`, "", "0.3"},
		{items, `{"items":[{"n":1},{}]}`, "", "unreadable"},
		{per, `{"to":" Acct_1 "}`, "acct_1", "1"},
		{per, `{"to":50}`, "5E+1", "1"},
		{per, `{"to":"50.0"}`, "5E+1", "1"},
		{per, `{"to":["a","b"]}`, "", "unreadable"},
		{per, `{"to":{}}`, "", "unreadable"},
		{per, `{}`, "", "unreadable"},
	} {
		policy := mustCompile(t, pay("")+"budgets:\n  b: {tools: [pay], limit: 9, window: 1h, "+c.budget+"}\n")
		charges := judge(t, policy, newRequest("POST /pay", c.body)).Charges
		if len(charges) != 1 || charges[0].Budget.Name != "b" {
			t.Fatalf("%s: got %+v", c.budget, charges)
		}
		amount := "unreadable"
		if charges[0].Amount != nil {
			amount = charges[0].Amount.Text('f')
		}
		if charges[0].Bucket != c.bucket || amount != c.amount {
			t.Errorf("%s on %s: got %q and %s, want %q and %s", c.budget, c.body, charges[0].Bucket, amount, c.bucket, c.amount)
		}
		if other := judge(t, policy, newRequest("POST /other", c.body)).Charges; len(other) != 0 {
			t.Errorf("another tool was charged: %+v", other)
		}
	}
}
