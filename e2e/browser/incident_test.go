package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const helpdesk = `
upstreams:
  shop: {url: "${UPSTREAM}"}
agents:
  billing-bot: {token: billing-token, tenant: acme}
  support-bot: {token: bot-token, tenant: acme}
reviewers:
  alice: {password: alice-password, token: alice-token}
  carol: {token: carol-token}
approvals:
  high: {wait: 0s}
tools:
  charge:
    match: POST /charges
    summary: "Charge {{body.amount}} to {{body.customer}}"
    rules: [{if: {body.amount: {gt: 100}}, risk: high, reason: LARGE_CHARGE}]
    undo: {request: POST /refunds, body: {charge: "{{response.id}}", customer: "{{body.customer}}"}}
  email: {match: POST /emails, summary: "Email {{body.to}}"}
  amend:
    match: PUT /orders/{id}
    summary: "Change order {{path.id}}"
    before: GET /orders/{{path.id}}
    undo: {request: "PUT /orders/{{path.id}}", body: {status: "{{before.status}}"}}
budgets:
  daily-charges: {tools: [charge], sum: body.amount, limit: 1000, window: 24h, per: agent, pause: true}
  emails: {tools: [email], limit: 3, window: 1h, per: body.to}
`

// desk is an upstream that keeps one order, and answers a refund only once it is let to.
type desk struct {
	*gatetest.Upstream
	order     sync.Map
	letRefund chan struct{}
}

func openDesk(t *testing.T) (*gatetest.Gateway, *desk) {
	d := &desk{letRefund: make(chan struct{}, 100)}
	d.order.Store("", `{"status":"paid"}`)
	d.Upstream = gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/refunds":
			select {
			case <-d.letRefund:
			case <-t.Context().Done():
			}
		case r.Method == http.MethodPut:
			d.order.Store("", string(body))
		case r.Method == http.MethodGet:
			order, _ := d.order.Load("")
			gatetest.JSON(w, http.StatusOK, order.(string))
			return
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"ch_1"}`)
	})
	return gatetest.Start(t, d.Upstream, helpdesk), d
}

func (d *desk) refund(times int) {
	for range times {
		d.letRefund <- struct{}{}
	}
}

func pauseAs(g *gatetest.Gateway, body string) (id string) {
	return g.Admin("carol", "POST /pauses", body).Want(200).Get("id")
}

// tap presses the link or button with a text, which must be on the screen without scrolling.
func (b *tab) tap(text string) {
	b.t.Helper()
	var at []float64
	gatetest.Eventually(b.t, text+" to be on the screen, uncovered and ready", func() bool {
		at = eval[[]float64](b, fmt.Sprintf(`(() => {
			const target = [...document.querySelectorAll("a, button")].find((e) => e.innerText.startsWith(%q) && e.checkVisibility());
			const box = target.getBoundingClientRect(), at = [box.x + box.width / 2, box.y + box.height / 2];
			return document.elementFromPoint(...at) === target ? at : [];
		})()`, text))
		return len(at) > 0
	})
	b.load(chromedp.MouseClickXY(at[0], at[1]))
}

func TestFromAPhoneAnAgentIsStoppedInTwoTapsAndRewoundInTwoMore(t *testing.T) {
	g, up := openDesk(t)
	b := signedIn(t, g)
	b.do(chromedp.EmulateViewport(375, 667))
	for round, scripts := range []bool{true, false} {
		if !scripts {
			b.stopScripts()
		}
		for amount := 1; amount <= 3; amount++ {
			charge(g, 10*round+amount).Want(201)
		}
		send(g, "POST /shop/emails", fmt.Sprintf(`{"to":"cus_%d"}`, round)).Want(201)
		b.open("/ledger")

		b.tap("Agents")
		b.tap("Stop")
		charge(g, 99).WantRefusal(423, refusal.Paused)
		up.WantHits(t, "POST /charges", 3*round+3)

		b.tap("Undo the last 20 minutes")
		b.await("Its tool has no undo", "POST /refunds")
		up.WantHits(t, "POST /refunds", 3*round)
		b.tap("Undo 3 calls")
		up.refund(1)
		if scripts {
			b.await("2 of 4 calls") // with no reload
		}
		up.refund(2)
		g.AwaitState("alice", eval[string](b, "location.pathname"), "needs_attention")
		if !scripts {
			b.tap("Reload")
		}
		b.await("Some of its calls are not undone", fmt.Sprint("Email cus_", round))
		up.WantHits(t, "POST /refunds", 3*round+3)

		b.click("#pause-summary")
		b.tap("Resume")
		b.await("Nothing is paused", "Rewind of 4 calls")
	}
}

// The second half of a double tap on Stop would otherwise resume the agent, and one on Undo confirm a preview unread.
func TestResumeAndConfirmTakeNoTapAsTheirPageArrives(t *testing.T) {
	g, _ := openDesk(t)
	charge(g, 1).Want(201)
	pauseAs(g, `{"agent":"support-bot"}`)
	b := signedIn(t, g)
	b.stopScripts()
	for path, button := range map[string]string{"/agents?agent=support-bot": "#live .resume", "/undo?since=1h": "#rewind"} {
		b.open(path)
		// The page's first moment is played again, so that nothing depends on how soon this runs.
		got := eval[string](b, fmt.Sprintf(`(() => {
			const taps = () => getComputedStyle(document.querySelector(%q)).pointerEvents;
			document.body.style.animationName = "none";
			taps();
			document.body.style.animationName = "";
			const atFirst = taps();
			for (const animation of document.body.getAnimations()) animation.finish();
			return atFirst + ", then " + taps();
		})()`, button))
		if got != "none, then auto" {
			t.Errorf("the taps that %s takes: %s", button, got)
		}
	}
}

func TestAPauseComesAndGoesOnAnOpenPageAndMovesNoButton(t *testing.T) {
	g, _ := openDesk(t)
	held := charge(g, 250).WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls?q=charge")
	const place = `JSON.stringify(document.querySelector("main button").getBoundingClientRect())`
	before := eval[string](b, place)
	pauseAs(g, `{"tool":"email"}`)
	b.await("Paused: tool email")
	if after := eval[string](b, place); after != before {
		t.Errorf("a button has moved from %s to %s", before, after)
	}
	b.click("#pause-summary")
	b.press(".resume")
	if at := eval[string](b, "location.pathname + location.search"); at != "/calls?q=charge" {
		t.Errorf("Resume has led to %s", at)
	}

	b.open("/calls/" + held)
	id := pauseAs(g, `{"agent":"support-bot"}`)
	b.await("A pause stops this call", "after the pause is lifted")
	g.Admin("carol", "DELETE /pauses/"+id, "").Want(200)
	b.await("Nothing is paused", "right away if the agent is still waiting")

	// The second agent's Stop is pushed down by the first one's pause, and Resume comes where nothing was.
	b.open("/agents")
	eval[bool](b, `new MutationObserver(() => { window.barred ||= [...document.querySelectorAll("#live button")]
		.filter((button) => getComputedStyle(button).pointerEvents === "none").length; })
		.observe(document.getElementById("live"), {childList: true}); true`)
	pauseAs(g, `{"agent":"support-bot"}`)
	b.await("Paused: support-bot\nby carol")
	if barred := eval[int](b, "window.barred ?? 0"); barred != 2 {
		t.Errorf("%d buttons were barred for a moment", barred)
	}
	b.press("#live .stop")
	g.Send("POST /shop/charges", chargeOf(1), "Gateway-Token", "billing-token").WantRefusal(423, refusal.Paused)
}

func TestHostileTextStaysTextThroughAPauseAndARewind(t *testing.T) {
	const hostile = `"'><img src=x onerror=alert(1)></textarea></q><script>alert(1)</script>` + "\u202e"
	g, up := openDesk(t)
	claim := url.PathEscape(hostile)
	id := send(g, "POST /shop/charges", fmt.Sprintf(`{"amount":5,"customer":%q}`, hostile), "Gateway-Intent", claim, "Gateway-User", claim, "Gateway-Session", claim).Want(201).CallID()
	b := signedIn(t, g)
	wantText := func(path string, times int) {
		t.Helper()
		if path != "" {
			b.open(path)
		}
		b.wantCount("main img, aside img, body script", 0)
		text := eval[string](b, "document.body.textContent")
		if n := strings.Count(text, "<script>alert(1)</script>"); n != times || strings.Contains(text, "\u202e") {
			t.Errorf("%s has the text %d times, want %d, or hides a character", eval[string](b, "location.href"), n, times)
		}
	}
	pauseAs(g, fmt.Sprintf(`{"agent":"support-bot","comment":%q}`, hostile))
	b.await("Paused: support-bot")
	wantText("", 1)
	wantText("/agents", 3)
	wantText("/undo?user="+url.QueryEscape(hostile), 4)
	wantText("/calls/"+id, 6)

	// The call's page follows a rewind that is made elsewhere.
	rewind := g.Admin("carol", "POST /rewinds", fmt.Sprintf(`{"calls":[%q],"comment":%q}`, id, hostile)).Want(200).Get("id")
	b.await("This call: is being undone")
	up.refund(1)
	b.await("This call: undone", "Rewind made by carol")
	b.wantCount("#undo", 0)
	wantText("", 8)
	wantText("/sagas/"+rewind, 4)
	wantText("/sagas", 2)
}

func TestAnIncidentsPagesAreAccessibleAndFitAPhone(t *testing.T) {
	axe := readAxe(t)
	g, up := openDesk(t)
	send(g, "PUT /shop/orders/1042", `{"status":"cancelled"}`).Want(201)
	charge(g, 35, "Saga-Id", "order-1043").Want(201)
	send(g, "POST /shop/emails", `{"to":"cus_809"}`).Want(201)
	charge(g, 60).Want(201)
	ran := charge(g, 80, "Gateway-Intent", "The customer asked for express shipping.", "Gateway-User", "cus_880", "Gateway-Session", "ticket-5521").Want(201).CallID()
	held := charge(g, 250).WantHeld().CallID()
	up.order.Store("", `{"status":"shipped"}`)

	b := signedIn(t, g)
	look := b.lookOnceDrawn(axe)
	look("agents", "/agents", "175 of 1000")
	look("undoable", "/calls/"+ran, "express shipping")
	look("preview", "/undo?agent=support-bot&since=20m", "support-bot is not paused")
	b.press("#stop")
	b.fill("#comment", "It charged for shipping in a loop.")
	b.press("#rewind")
	up.refund(1)
	look("rewinding", "", "2 of 4 calls")
	up.refund(1)
	look("rewound", "", "When checked")
	look("undone", "/calls/"+ran, "This call: undone")
	look("paused-call", "/calls/"+held, "A pause stops this call")
	look("bad-time", "/undo?agent=support-bot&since=noon", "cannot be read")

	b.open("/agents")
	b.click("#pause-other summary")
	eval[string](b, `document.getElementById("pause-tool").value = "email"`)
	b.fill("#comment", "The template is wrong.")
	look("agents-paused", "", "Paused: support-bot")
	b.press("#pause")
	g.Send("POST /shop/emails", `{"to":"cus_1"}`, "Gateway-Token", "billing-token").WantRefusal(423, refusal.Paused)
	b.open("/sagas")
	b.click("#pause-summary")
	look("pauses", "", "The template is wrong.")
}
