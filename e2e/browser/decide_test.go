package browser

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"toolgate/internal/refusal"
)

func TestAReviewerSignsInAndTheWaitingAgentGetsItsAnswer(t *testing.T) {
	g, up := openShop(t, "high: {wait: 0s}", "high: {wait: 55s}")
	b := signedIn(t, g)
	b.await("Nothing waits for you")
	answer := g.Go("POST /shop/charges", chargeOf(250), "Gateway-Token", "bot-token")
	b.await("(1) Inbox", "Charge 250 to") // with no reload
	b.press("[data-row]")
	b.await("It has not run", "Charges over 100 need a second look", "[redacted]", "a reviewer can have the gateway undo this call")
	if marked := eval[string](b, `document.querySelector("mark").innerText`); strings.TrimSpace(marked) != `"amount": 250,` {
		t.Errorf("the highlighted line is %q", marked)
	}
	if strings.Contains(eval[string](b, "document.body.innerHTML"), "42424242") {
		t.Error("the card's number is in the page")
	}
	up.WantHits(t, "", 0)
	b.press("#approve")
	if got := answer().Want(201).Body; got != `{"id":"ch_1"}` {
		t.Errorf("the agent got %s", got)
	}
	b.await("It ran.", "Approved by alice", "201 Created")
	up.WantHits(t, "", 1)
}

func TestAQuorumIsMetWithScriptsOff(t *testing.T) {
	g, up := openShop(t)
	id := charge(g, 9000).WantHeld().CallID()
	b := newTab(t, g)
	b.stopScripts()
	b.open("/calls/" + id) // as from a notification
	b.signIn("alice")
	b.await("it then needs 1 approval more")
	b.press("#approve")
	b.await("1 of 2 approvals", "You have approved it")
	b.wantCount("#approve", 0)
	charge(g, 9000).WantHeld()

	b.press(".who button")
	b.signIn("carol")
	b.click("[name=call]")
	b.press("#approve")
	b.await("You approved 1 call.")
	charge(g, 9000).Want(201)
	up.WantHits(t, "", 1)
}

func TestARejectionKeepsItsCommentThroughALiveChange(t *testing.T) {
	g, up := openShop(t)
	id := charge(g, 9000).WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls/" + id)
	b.fill("#comment", "wrong ")
	g.Approve("carol", id).Want(200)
	b.await("Approved by carol")
	b.do(chromedp.KeyEvent("customer"))
	b.press("#reject")
	b.await("It did not run, and will not")
	if detail := charge(g, 9000).WantRefusal(403, refusal.ApprovalRejected).Get("detail"); !strings.Contains(detail, "wrong customer") {
		t.Errorf("the agent is told %q", detail)
	}
	up.WantHits(t, "", 0)
}

func TestABulkDecisionByKeyboardCoversOnlyWhatWasSelected(t *testing.T) {
	g, _ := openShop(t)
	for amount := 201; amount <= 203; amount++ {
		charge(g, amount).WantHeld()
	}
	b := signedIn(t, g)
	b.do(chromedp.KeyEvent("jxjjx"))
	charge(g, 204).WantHeld()
	b.await("1 more waiting", "the 2 selected calls")
	b.do(chromedp.KeyEvent("cfine" + kb.Enter + kb.Escape + "a"))
	b.load(chromedp.KeyEvent(kb.Enter))
	b.await("You approved 2 calls.")
	if got := g.Admin("alice", "GET /calls?state=approved", "").Get("items.#.summary"); got != `["Charge 203 to cus_809","Charge 201 to cus_807"]` {
		t.Errorf("the approved calls are %s", got)
	}

	eval[string](b, `document.querySelector("[name=call]").value += "0"`)
	b.click("[data-all]")
	b.press("#approve")
	b.await("You approved 1 call.", "Not approved: 1 call. That is not this call's fingerprint")
}

func TestAnUnknownCallIsResolved(t *testing.T) {
	g, up := openShop(t)
	charge(g, 40, "X-Lose", "it").WantRefusal(502, refusal.OutcomeUnknown)
	b := signedIn(t, g)
	b.press("[data-row]")
	b.click("#succeeded")
	b.fill("#response", `{"id": "ch_9"`)
	if status := b.press("#resolve"); status != 400 {
		t.Fatalf("half a response got %d", status)
	}
	b.await("The response is not JSON")
	b.fill("#response", kb.End+"}") // what was typed is still there
	b.press("#resolve")
	b.await("Settled as succeeded by alice")
	if got := charge(g, 40, "X-Lose", "it").Want(200).Body; got != `{"id":"ch_9"}` {
		t.Errorf("the retry got %s", got)
	}
	up.WantHits(t, "", 1)
}

func TestAStuckSagaIsRetriedAndThenDealtWith(t *testing.T) {
	g, up := openShop(t)
	stick(g, "order-1042")
	b := signedIn(t, g)
	b.await("1 saga that only a person can finish")
	b.press("[data-row]")
	b.await("NOT UNDONE: its undo failed")
	b.press("#retry")
	b.await("some of what it did still stands")
	up.WantHits(t, "DELETE /reservations/ch_1", 2)
	b.click("#ask-resolve summary")
	b.press("#resolve")
	b.await("a person has dealt with what the gateway did not undo", "dealt with by a person")
	up.WantHits(t, "POST /refunds", 1)
}

func TestHostileTextStaysTextInEveryField(t *testing.T) {
	const markup = `"'><img src=x onerror=alert(1)></textarea></title><script>alert(1)</script>`
	const hostile = markup + "\u202egnp.exe\u200b"
	g, _ := openShop(t, "tenant: acme", fmt.Sprintf("tenant: %q", hostile), "Charges over 100 need a second look.", fmt.Sprintf("%q", hostile))
	saga := "a/b?c#d%2F" + markup
	body := fmt.Sprintf(`{"amount":%q,"customer":%[1]q,%[1]q:%q,"last":"the very end"}`, hostile, strings.Repeat("long "+hostile, 2200))
	id := send(g, "POST /shop/charges?q="+url.QueryEscape(hostile), strings.Replace(body, `"amount":`, `"amount":900,"note":`, 1),
		"Saga-Id", saga, "X-Note", hostile, "Idempotency-Key", "k"+hostile).WantHeld().CallID()
	send(g, "POST /shop/"+url.PathEscape(hostile), markup, "Content-Type", "text/html").WantHeld()

	b := signedIn(t, g)
	wantText := func() {
		t.Helper()
		b.await("<script>alert(1)</script>")
		b.wantCount("main img, body script", 0)
		if eval[bool](b, `/[\u202e\u200b]/.test(document.title + document.body.innerText)`) {
			t.Errorf("%s hides characters", eval[string](b, "location.href"))
		}
	}
	wantText()
	b.open("/calls/" + id)
	wantText()
	b.await("‹U+202E›gnp.exe‹U+200B›", "the very end")
	if shown := eval[int](b, `document.querySelector("h3 + .code:has(mark)").innerText.length`); shown < 200_000 {
		t.Errorf("%d characters of the body are shown", shown)
	}
	eval[string](b, fmt.Sprintf(`document.getElementById("comment").value = %q`, hostile))
	b.press("#reject")
	b.await("Rejected by alice")
	wantText()
	b.press(".rest h2 a")
	b.await("Saga " + saga)
	for _, path := range []string{"/calls?q=" + url.QueryEscape(markup), "/sagas", "/agents", "/?q=" + url.QueryEscape(hostile), "/calls?agent=" + url.QueryEscape(hostile), "/ledger?reviewer=" + url.QueryEscape(hostile), "/ledger?saga=" + url.QueryEscape(saga)} {
		b.open(path)
		wantText()
	}
	b.open("/policy")
	b.fill("#request", "POST /shop/charges")
	b.fill("#body", fmt.Sprintf(`{"amount":%q}`, markup))
	b.press("#try")
	wantText()
}
