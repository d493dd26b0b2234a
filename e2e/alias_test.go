package e2e

import (
	"testing"

	"toolgate/internal/dev/gatetest"
)

func TestAFormFieldCannotPassItsRuleUnderAnotherName(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "body.amount: {gt: 1000}", "param.refund_amount: {gt: 1000, optional: true}"))
	form := func(target, body string) gatetest.Answer {
		return g.Send(pay+target, body, "Content-Type", "application/x-www-form-urlencoded")
	}
	for _, alias := range []string{"refund.amount", "refund+amount", "refund[amount", "+refund.amount%00x"} {
		wantInvalid(t, form("", "refund_amount=1&"+alias+"=9999"), "refund_amount is sent more than once, or in two spellings")
		wantInvalid(t, form("?refund_amount=1&"+alias+"=9999", ""), "two spellings")
		wantInvalid(t, form("?"+alias+"=9999", "refund_amount=1"), "both the query and the body")
		form("", alias+"=9999").WantHeld()
	}
	up.WantHits(t, "", 0)

	const ordinary = "refund_amount=1&refund.reason=late&customer.email=ann%40example.com"
	form("?utm.source=x", ordinary).Want(201)
	equal(t, "the body", up.WantHits(t, "", 1)[0].Body, ordinary)
}
