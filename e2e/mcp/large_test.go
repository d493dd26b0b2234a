package mcp

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
)

func TestAHugeChangeInAPinnedToolMakesASmallPage(t *testing.T) {
	r := start(t, stateless)
	r.Edit("    mcp: pay\n", "    mcp: pay\n    pin: "+mcp.Pin(r.tools()["pay"])+"\n")
	r.pay(5, "").wantID("pay_1", false)
	sdk.AddTool(r.server, &sdk.Tool{Name: "pay", Description: strings.Repeat("\x7f", 200_000)}, r.till.pay)
	r.tools()
	link := "GET " + r.AdminURL() + "/calls/" + r.pay(6, "").wantHeld()
	page := gatetest.Do(t, gatetest.NewRequest(t, link, "", "Authorization", "Bearer alice-token")).Want(200).Body
	if len(page) > 1<<20 || !strings.Contains(page, "You are not seeing all of the change") {
		t.Errorf("the page has %d bytes, and may not say that it is cut", len(page))
	}
}
