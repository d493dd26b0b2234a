package mcp

import (
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

func TestAnMCPServersHealthIsOneOfItsTools(t *testing.T) {
	// The server has no tool named "status", so that read fails.
	r := start(t, overStdio, "TARGET", "TARGET, breaker: {after: 1, health: {mcp: status, arguments: {note: well}}}", "[balance,", "[status, balance,")
	r.pay(1, "die").wantRefusal(refusal.OutcomeUnknown, "MAY HAVE BEEN EXECUTED")
	gatetest.Eventually(t, "the health read to fail", func() bool {
		stopped := r.pay(2, "", mcp.KeyMeta, "second").wantRefusal(refusal.UpstreamUnreachable, "NOT EXECUTED")
		return strings.Contains(stopped.text(), "failing its health check") && strings.Contains(stopped.text(), "again in")
	})
	r.wantEffects("pay:1")

	r.Edit("mcp: status,", "mcp: balance,")
	gatetest.Eventually(t, "the call to be let through", func() bool {
		return r.pay(2, "", mcp.KeyMeta, "second").Get("structuredContent").Present()
	})
	r.wantEffects("pay:1 pay:2")
}
