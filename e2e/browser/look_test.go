package browser

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `folder`")

const seriousViolations = `axe.run({resultTypes: ["violations"]}).then((found) => found.violations
	.filter((v) => ["serious", "critical"].includes(v.impact))
	.map((v) => v.id + ": " + v.nodes[0].html + " " + v.nodes[0].failureSummary).join("\n"))`

// look checks the page on a desktop in the light, and on a phone in the dark.
func (b *tab) look(axe, name string) {
	b.t.Helper()
	eval[bool](b, axe+";true")
	for _, device := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "dark", 390, 800}, {"desktop", "light", 1200, 720}} {
		b.do(chromedp.EmulateViewport(device.width, device.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: device.scheme}},
		})
		b.must(err)
		if found := eval[string](b, seriousViolations); found != "" {
			b.t.Errorf("%s on a %s: %s", name, device.name, found)
		}
		if width := eval[int64](b, "document.documentElement.scrollWidth"); width > device.width {
			b.t.Errorf("%s is %d wide on a %s", name, width, device.name)
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			b.must(err)
			b.must(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", name, device.name)), picture, 0o644))
		}
	}
}

func readAxe(t *testing.T) string {
	source, err := os.ReadFile(os.Getenv("AXE_CORE"))
	need(t, err == nil, "axe.min.js, named by AXE_CORE,")
	return string(source)
}

func TestEveryPageIsAccessibleAndFitsAPhone(t *testing.T) {
	axe := readAxe(t)
	g, _ := openShop(t, "    redact:", "    idempotency: {dedupe: 0s}\n    redact:")
	stick(g, "order-1042")
	unknown := charge(g, 40, "X-Lose", "it").CallID()
	charge(g, 60000)
	ran := charge(g, 640).CallID()
	g.Approve("carol", ran).Want(200)
	charge(g, 640).Want(201)
	again := charge(g, 640).WantHeld().CallID()
	for amount := 120; amount < 900; amount += 130 {
		charge(g, amount)
	}
	send(g, "POST /shop/reservations", `{"sku":"desk-7"}`, "Saga-Id", "order-1043")
	large := charge(g, 7400, "Saga-Id", "order-1043").CallID()
	fingerprint := g.Admin("carol", "GET /calls/"+large, "").Get("fingerprint")
	g.Admin("carol", "POST /calls/"+large+"/approve", fmt.Sprintf(`{"fingerprint":%q,"comment":"Matches the quote."}`, fingerprint)).Want(200)
	amend := send(g, "PUT /shop/orders/1042", `{"status":"paid","address":{"city":"Lille","street":"4 Rue Neuve"},"note":"call first"}`).CallID()
	padding := strings.Repeat("<b>Q&A</b> ", 20_000)
	long := send(g, "PUT /shop/orders/7", `{"status":"sent","note":"`+padding+`","gift":false}`).CallID()
	denied := send(g, "POST /shop/charges", `{"amount":60000,"note":"`+padding+`"}`).CallID()
	g.AwaitState("alice", "/sagas/order-1042", "needs_attention")

	b := newTab(t, g)
	b.open("/signin")
	b.look(axe, "signin")
	b.signIn("alice")
	b.do(chromedp.KeyEvent("jjjx"))
	b.look(axe, "inbox")
	for name, c := range map[string]struct{ path, text string }{
		"call":      {"/calls/" + large, "Reserve desk-7"},
		"identical": {"/calls/" + again, "The same call already ran"},
		"diff":      {"/calls/" + amend, "address.city\t\"Lyon\"\t\"Lille\""},
		"long":      {"/calls/" + long, "You are not seeing all of this body"},
		"denied":    {"/calls/" + denied, "only the first 4,096 of"},
		"unknown":   {"/calls/" + unknown, "may have run"},
		"ran":       {"/calls/" + ran, "It ran."},
		"saga":      {"/sagas/order-1042", "A step did not succeed"},
		"history":   {"/calls?q=charge+40", "Charge 640"},
		"sagas":     {"/sagas", "order-1043"},
		"overview":  {"/overview", "Denied\n2"},
		"missing":   {"/calls/none", "There is no such call."},
	} {
		b.open(c.path)
		b.await(c.text)
		b.look(axe, name)
	}
	b.open("/ledger?saga=order-1043")
	b.look(axe, "ledger")
	b.press("#verify")
	b.wantCount(".notice.good", 1)
	b.open("/policy")
	b.fill("#request", "POST /shop/charges")
	b.fill("#body", `{"amount": 250}`)
	b.press("#try")
	b.await("It would be held", "LARGE_CHARGE matches")
	b.look(axe, "policy")

	g.ReportFailedReload(errors.New(`gateway.yaml:14: agent "billing-bot" is not defined; use one of: support-bot`))
	b.open("/")
	b.await("The old policy is still in force")
	b.look(axe, "warning")
}
