package rules

import "testing"

func TestMoneyIsConvertedOnlyWhereThatIsSure(t *testing.T) {
	const usual = "summary: '{{body.amount | money body.currency}}'"
	for _, c := range [][3]string{
		{usual, `{"amount":25000,"currency":"usd"}`, "250.00 USD"},
		{usual, `amount=25000&currency=EUR`, "250.00 EUR"},
		{usual, `{"amount":25000,"currency":"jpy"}`, "25000 JPY"},
		{usual, `{"amount":25000,"currency":"kwd"}`, "25.000 KWD"},
		{usual, `{"amount":25000,"currency":"huf"}`, "250.00 HUF"},
		{usual, `{"amount":5,"currency":"usd"}`, "0.05 USD"},
		{usual, `{"amount":0,"currency":"usd"}`, "0.00 USD"},
		{usual, `{"amount":-250,"currency":"usd"}`, "-2.50 USD"},
		{usual, `{"amount":123456789012345678901234567,"currency":"usd"}`, "1234567890123456789012345.67 USD"},
		{usual, `{"amount":500,"currency":"isk"}`, "500 (unconverted, currency isk)"},
		{usual, `{"amount":500,"currency":"btc"}`, "500 (unconverted, currency btc)"},
		{usual, `{"amount":500,"currency":840}`, "500 (unconverted, currency 840)"},
		{usual, `{"amount":500}`, "500 (unconverted, currency (missing))"},
		{usual, `{"amount":500,"Currency":"usd"}`, "500 (unconverted, currency (unreadable))"},
		{usual, `amount=500&currency=usd&currency=jpy`, "500 (unconverted, currency (unreadable))"},
		{usual, `{"amount":"250.00","currency":"usd"}`, "250.00 (unconverted, currency usd)"},
		{usual, `{"amount":"0100","currency":"usd"}`, "0100 (unconverted, currency usd)"},
		{usual, `{"amount":1e5,"currency":"usd"}`, "1e5 (unconverted, currency usd)"},
		{usual, `{"currency":"usd"}`, "(missing)"},
		{usual + ", redact: [body.amount]", `{"amount":500,"currency":"usd"}`, "[redacted] (unconverted, currency usd)"},
		{usual + ", redact: [body.currency]", `{"amount":500,"currency":"usd"}`, "500 (unconverted, currency [redacted])"},
		{"summary: 'Pay {{ body.items.#.n|money usd }}!'", `{"items":[{"n":1},{"n":200}]}`, "Pay 0.01 USD, 2.00 USD!"},
		{`summary: '{{body.a\|b | money "JPY"}}'`, `{"a|b":7}`, "7 JPY"},
		{"summary: '{{header.A|B}}'", `{}`, "(missing)"},
	} {
		tool, scope := match(t, mustCompile(t, pay(c[0])), newRequest("POST /pay", c[1]))
		if got := tool.Summary(scope); got != c[2] {
			t.Errorf("%s on %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
