package rules

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/request"
)

const fiveRules = `
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.currency: {not_in: [usd, eur]}}, risk: high, reason: CURRENCY}
      - {if: {body.customer.country: {in: [aq, bv]}}, risk: deny, reason: COUNTRY}
      - {if: {body.description: {blank: true}}, risk: medium, reason: NO_DESCRIPTION}
      - {if: {body.capture: {eq: false}}, risk: high, reason: NOT_CAPTURED}
`

// kilobyteBody is an order of exactly 1,024 bytes, with nine line items.
func kilobyteBody() string {
	var items []string
	for i := range 9 {
		items = append(items, fmt.Sprintf(`{"sku":"sku-%05d","name":"Item number %d","quantity":%d,"price":12.50}`, i, i, i+1))
	}
	body := `{"items":[` + strings.Join(items, ",") + `],"customer":{"id":"cus_12345","email":"buyer@example.com","country":"de"},` +
		`"amount":562.50,"currency":"eur","capture":true,"description":"`
	return body + strings.Repeat("x", 1024-len(body)-2) + `"}`
}

// BenchmarkJudge parses, matches and judges one request.
func BenchmarkJudge(b *testing.B) {
	for _, tools := range []int{1, 1000} {
		b.Run(fmt.Sprintf("tools=%d", tools), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("tools:\n")
			for i := range tools {
				fmt.Fprintf(&text, "  tool%d:\n    match: POST /v1/things%d/{id}/charges%s", i, i, fiveRules)
			}
			policy := mustCompile(b, text.String())
			req := newRequest(fmt.Sprintf("POST /v1/things%d/7/charges", tools-1), kilobyteBody())
			b.ReportAllocs()
			for b.Loop() {
				tool, scope, err := policy.Read(req, request.Caller{})
				if err != nil {
					b.Fatal(err)
				}
				if verdict, err := tool.Judge(&scope); err != nil || verdict.Risk != config.Low {
					b.Fatalf("got %+v, %v", verdict, err)
				}
			}
		})
	}
}
