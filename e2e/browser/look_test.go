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

// brokenWords finds the gateway's own words that are split across lines. Other people's text may have to be.
const brokenWords = `(() => {
	const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	while (texts.nextNode()) {
		if (texts.currentNode.parentElement.closest("bdi, code, textarea")) continue;
		for (const word of texts.currentNode.data.matchAll(/[A-Za-z]{2,}/g)) {
			range.setStart(texts.currentNode, word.index);
			range.setEnd(texts.currentNode, word.index + word[0].length);
			if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
		}
	}
	return broken.join(" ");
})()`

// cutOff finds the tabs that are not whole on the screen.
const cutOff = `[...document.querySelectorAll("nav a")].filter((a) => a.getBoundingClientRect().right > Math.min(innerWidth, a.parentElement.getBoundingClientRect().right) + 1).join(" ")`

type device struct {
	name, scheme  string
	width, height int64
}

var phone, desktop = device{"phone", "dark", 375, 667}, device{"desktop", "light", 1200, 720}

func (b *tab) use(d device) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(d.width, d.height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: d.scheme}},
	})
	b.must(err)
}

// lookOnceDrawn returns a function that opens a path, unless that is empty, waits for a text, and then looks at the page.
func (b *tab) lookOnceDrawn(axe string) func(name, path, text string) {
	return func(name, path, text string) {
		b.t.Helper()
		if path != "" {
			b.open(path)
		}
		b.await(text)
		b.look(axe, name)
	}
}

// look checks the page on a desktop in the light, and on a phone in the dark. For screenshots it takes both in both.
func (b *tab) look(axe, name string) {
	b.t.Helper()
	eval[bool](b, axe+";true")
	devices := []device{phone, desktop}
	if *screenshots != "" {
		devices = append([]device{{"phone", "light", phone.width, phone.height}, {"desktop", "dark", desktop.width, desktop.height}}, devices...)
	}
	for _, device := range devices {
		b.use(device)
		for problem, script := range map[string]string{"axe": seriousViolations, "broken words": brokenWords, "cut off": cutOff} {
			if found := eval[string](b, script); found != "" {
				b.t.Errorf("%s on a %s: %s: %s", name, device.name, problem, found)
			}
		}
		if width := eval[int64](b, "document.documentElement.scrollWidth"); width > device.width {
			b.t.Errorf("%s is %d wide on a %s", name, width, device.name)
		}
		if *screenshots != "" {
			const tallest = 20_000 // Chromium refuses a page far taller than this
			capture := chromedp.FullScreenshot(100)
			if eval[int64](b, "document.documentElement.scrollHeight") > tallest {
				capture = chromedp.CaptureScreenshot()
			}
			picture, err := chromedp.Run(b.ctx, capture)
			b.must(err)
			b.must(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", name, device.name, device.scheme)), picture, 0o644))
		}
	}
}

func readAxe(t *testing.T) string {
	source, err := os.ReadFile(os.Getenv("AXE_CORE"))
	need(t, err == nil, "axe.min.js, named by AXE_CORE,")
	return string(source)
}

func TestEveryEmptyPageIsAccessibleAndFitsAPhone(t *testing.T) {
	axe := readAxe(t)
	g, _ := openShop(t)
	b := signedIn(t, g)
	for path, text := range map[string]string{
		"/": "Nothing waits for you", "/agents": "None.", "/calls": "No calls", "/sagas": "No sagas", "/ledger?event=denied": "No entries match",
		"/overview": "no calls in this time", "/pauses": "Nothing is paused", "/undo?since=1h": "Nothing to undo",
	} {
		b.open(path)
		b.await(text)
		name, _, _ := strings.Cut(path[1:], "?")
		b.look(axe, "empty-"+name)
	}
}

func TestEveryPageIsAccessibleAndFitsAPhone(t *testing.T) {
	axe := readAxe(t)
	g, _ := openOffice(t, "    redact:", "    idempotency: {dedupe: 0s}\n    redact:")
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
	sql, shell, mail, file := holdTexts(g)
	refund := send(g, "POST /shop/charges/ch_1/refunds", `{"amount":1200}`).WantHeld().CallID()
	probed := send(g, "POST /shop/transfers", `{"amount":90,"to":"FR76"}`).CallID()
	for n := range 5 {
		g.Approve("carol", send(g, "POST /shop/coupons", fmt.Sprintf(`{"code":"AUTUMN-%d","percent":10}`, n)).WantHeld().CallID()).Want(200)
	}
	approved := g.AwaitCall("alice", "approved")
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
		"sql":       {"/calls/" + sql, "AND total < 500"},
		"shell":     {"/calls/" + shell, "curl -s"},
		"email":     {"/calls/" + mail, "Dear Sam"},
		"file":      {"/calls/" + file, "2 lines added, 2 removed"},
		"refund":    {"/calls/" + refund, "Read just before"},
		"probed":    {"/calls/" + probed, "proved nothing"},
		"approved":  {"/calls/" + approved, "Revoke the approval…"},
		"open-saga": {"/sagas/order-1043", "Abort and undo…"},
		"saga":      {"/sagas/order-1042", "A step did not succeed"},
		"history":   {"/calls?agent=support-bot&verdict=held", "Charge 640"},
		"sagas":     {"/sagas", "order-1043"},
		"overview":  {"/overview", "Denied\n2"},
		"missing":   {"/calls/none", "There is no such call."},
	} {
		b.open(c.path)
		b.await(c.text)
		b.look(axe, name)
	}
	b.open("/calls/" + sql)
	b.press("#approve")
	b.look(axe, "just-approved")
	b.open("/ledger?saga=order-1043")
	b.look(axe, "ledger")
	b.press("#verify")
	b.wantCount(".notice.good", 1)
	b.open("/policy")
	b.look(axe, "policy")
	b.fill("#request", "POST /shop/charges")
	b.fill("#body", `{"amount": 250}`)
	b.press("#try")
	b.await("It would be held", "LARGE_CHARGE matches")
	b.look(axe, "policy-tried")

	g.ReportFailedReload(errors.New(`gateway.yaml:14: agent "billing-bot" is not defined; use one of: support-bot`))
	b.open("/")
	b.await("The old policy is still in force")
	b.look(axe, "warning")
}
