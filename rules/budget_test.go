package rules

import (
	"strings"
	"testing"

	"toolgate/internal/request"
)

func TestCharges(t *testing.T) {
	const sum, items, per = "sum: body.amount", "sum: body.items.#.n", "per: body.to"
	const product, lines = "sum: {expr: 'body.price * body.n'}", "sum: {expr: 'body.items.map(i, i.price * i.n)'}"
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
		{"per: [agent]", `{}`, "bot", "1"},
		{"per: [agent, agent.name]", `{}`, "bot", "1"},
		{"per: [body.to, agent]", `{"to":"USD"}`, `["bot" "usd"]`, "1"},
		{"per: [agent, body.to]", `{"to":"usd"}`, `["bot" "usd"]`, "1"},
		{"per: [body.a, body.b]", `{"a":"x\" \"y","b":"z"}`, `["x\" \"y" "z"]`, "1"},
		{per, `to=`, "", "unreadable"},
		{per, `{"to":" "}`, "", "unreadable"},
		{"per: [agent, body.to]", `{"to":null}`, `["bot" ""]`, "unreadable"},
		{product, `{"price":250,"n":4}`, "", "1000"},
		{product, `{"price":19.99,"n":3}`, "", "59.97"},
		{product, `{"price":0.1,"n":3}`, "", "0.3"},
		{product, `{"price":9007199254740993,"n":1}`, "", "9007199254740993"},
		{product, `{"price":-5,"n":3}`, "", "0"},
		{product, `{"price":9223372036854775807,"n":2}`, "", "unreadable"},
		{product, `{"price":1.5e308,"n":10}`, "", "unreadable"},
		{product, `{"price":"5","n":3}`, "", "unreadable"},
		{product, `{"price":5,"N":3}`, "", "unreadable"},
		{product, `{"price":5,"n":null}`, "", "unreadable"},
		{product, `{"price":5}`, "", "unreadable"},
		{lines, `{"items":[{"price":2.5,"n":2},{"price":-100,"n":1},{"price":1,"n":1}]}`, "", "6"},
		{lines, `{"items":[{"price":1,"n":1},{"price":1}]}`, "", "unreadable"},
		{lines, `{"items":[]}`, "", "unreadable"},
		{"sum: {expr: 'body.a + body.b'}", `{"a":"1.0","b":"999"}`, "", "unreadable"},
		{"sum: {expr: 'double(body.a) / 100.0'}", `a=1999`, "", "19.99"},
		{"sum: {expr: 'double(body.a)'}", `a=NaN`, "", "unreadable"},
		{"sum: {expr: 'double(body.a)'}", `a=-Inf`, "", "unreadable"},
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

func budgetOfPay(settings string) string {
	return pay("") + "budgets:\n  b: {tools: '*', limit: 9, window: 1h, " + settings + "}\n"
}

func TestABudgetAppliesUnlessItsConditionRulesACallOut(t *testing.T) {
	policy := mustCompile(t, budgetOfPay("if: {body.currency: {eq: usd}}, sum: body.amount"))
	for body, want := range map[string]int{
		`{"currency":"USD","amount":1}`: 1, `{"Currency":"usd","amount":1}`: 1, `{"currency":{},"amount":1}`: 1,
		`{"currency":"eur","amount":"unreadable, and not its concern"}`: 0, `{"amount":1}`: 0,
	} {
		if got := len(judge(t, policy, newRequest("POST /pay", body)).Charges); got != want {
			t.Errorf("%s: %d charges, want %d", body, got, want)
		}
	}
	if got := fate(t, policy, newRequest("POST /pay", "currency=eur&currency=usd&amount=1")); got != "invalid_request" {
		t.Errorf("a currency sent twice: %s", got)
	}
}

func TestABudgetNamesWhatItCannotRead(t *testing.T) {
	for _, c := range [][3]string{
		{"sum: body.amount, per: [agent, body.customer]", `{"amount":1,"customer":null}`, "is counted for each body.customer, which"},
		{"sum: body.amount, per: body.customer", `{"amount":"1,000","customer":"c"}`, "amount: body.amount is missing or not a plain number"},
		{"sum: {expr: 'body.price * body.n'}", `{"price":1}`, "gives no number from body.n, body.price"},
	} {
		tool, scope := match(t, mustCompile(t, budgetOfPay(c[0])), newRequest("POST /pay", c[1]))
		verdict, _ := tool.Judge(scope)
		if d := tool.Decide(Facts{Verdict: verdict}); d.Action != Hold || !strings.Contains(d.Reasons[0].Message, c[2]) {
			t.Errorf("%s: got %s for %+v", c[0], d.Action, d.Reasons)
		}
	}
}

func TestACallersBucketIsTheOneThatItsCallsAreChargedTo(t *testing.T) {
	for per, want := range map[string]Sharing{"tenant": PerTenant, "[tenant, agent]": PerAgent, "[agent, body.to]": PerValue} {
		policy := mustCompile(t, budgetOfPay("per: "+per))
		got := policy.BudgetsOf(request.Caller{Agent: "bot", Tenant: "acme"})[0]
		charged := judge(t, policy, newRequest("POST /pay", `{"to":"x"}`)).Charges[0].Bucket
		if got.Sharing != want || want != PerValue && got.Bucket != charged {
			t.Errorf("per %s: got %s and %q, and calls go to %q", per, got.Sharing, got.Bucket, charged)
		}
	}
}

func TestASuffixDoesNotTakeACallOutOfABudget(t *testing.T) {
	policy := mustCompile(t, "tools:\n  pay: {match: 'POST /pay/{currency}/{cents}'}\n  top-up: {match: 'POST /top-up/{currency}'}\n"+
		"budgets:\n  b: {tools: '*', limit: 9, window: 1h, if: {path.currency: {eq: usd}}}\n")
	for path, want := range map[string]int{"/top-up/usd": 1, "/top-up/usd.json": 1, "/top-up/usd;a.b": 1, "/pay/usd;a/5": 1, "/top-up/eur.json": 0} {
		if got := len(judge(t, policy, newRequest("POST "+path, "{}")).Charges); got != want {
			t.Errorf("%s: %d charges, want %d", path, got, want)
		}
	}
}

func TestABudgetThatCountsLessThanItSeemsToIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		budgetOfPay("sum: body.amount"):                                "",
		budgetOfPay("sum: body.amount + body.fee"):                     `write sum: {expr: "body.amount + body.fee"}`,
		"    unmatched: {write: medium}\n" + budgetOfPay("per: agent"): "lets writes that match no tool pass",
		"    unmatched: {write: deny}\n" + budgetOfPay("per: agent"):   "",
	} {
		got := mustCompile(t, text).Warnings()
		if len(got) != min(len(want), 1) || want != "" && !strings.Contains(got.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, got, want)
		}
	}
}
