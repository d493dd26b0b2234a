package mcp

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAMaskedResultIsOneThatAClientAccepts(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		tools := r.tools()
		r.equal("a masked tool's schema, which says that amount is a number", string(tools["balance"].Get("outputSchema")), "")
		r.equal("another tool's schema", tools["pay"].Get("outputSchema", "type").Text(), "object")

		r.pay(5, "").wantID("pay_1", false)
		got := invoke(r, "balance", arguments{})
		got.wantID("last", false)
		r.equal("the structured form", got.Get("structuredContent", "amount").Text(), "[masked]")
		r.equal("the text", got.text(), `{"amount":"[masked]","id":"last"}`)
	}, "effect: read}", "effect: read, mask: [response.amount]}")
}

func TestAServerCannotShowTheSecretsInItsEnvironment(t *testing.T) {
	r := start(t, overStdio, "TARGET", "mask: [secrets], TARGET")
	r.Edit("env: {", "env: {SHOP_PASSWORD: hunter22, ")
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
	if got := string(invoke(r, "environment", arguments{}).JSON); strings.Contains(got, "hunter22") || !strings.Contains(got, "SHOP_PASSWORD=[masked]") {
		t.Fatalf("got %s", got)
	}
}
