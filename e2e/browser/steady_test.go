package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"toolgate/internal/dev/gatetest"
	"toolgate/ledger"
)

// spot is a point in the window.
type spot struct{ X, Y float64 }

// spotOf is the middle of an element, which must be on the screen without scrolling, and uncovered.
func (b *tab) spotOf(selector string) spot {
	b.t.Helper()
	b.awaitReady(selector)
	at := eval[*spot](b, fmt.Sprintf(`(() => {
		const target = document.querySelector(%q), box = target.getBoundingClientRect(), X = box.x + box.width / 2, Y = box.y + box.height / 2;
		return document.elementFromPoint(X, Y) === target ? {X, Y} : null;
	})()`, selector))
	if at == nil {
		b.t.Fatalf("%s is out of reach", selector)
	}
	return *at
}

// wantUnder fails unless a click at the spot would land on the control with that id, or for "" on none,
// once the page has stopped ignoring clicks. So it holds however late a second click comes.
func (b *tab) wantUnder(at spot, id string) {
	b.t.Helper()
	b.awaitReady("#live")
	if got := eval[string](b, fmt.Sprintf(`(() => {
		const control = document.elementFromPoint(%f, %f).closest("a, button:enabled, summary, label:has(input)");
		return control ? control.id || control.innerText : "";
	})()`, at.X, at.Y)); got != id {
		b.t.Errorf("under the pointer is %q, want %q", got, id)
	}
}

func TestNothingTakesThePlaceOfApproveOrReject(t *testing.T) {
	g, up := openShop(t)
	b, amount := signedIn(t, g), 200
	hold := func(extra int) (id string, approve, reject spot) {
		amount++
		id = charge(g, amount+extra).WantHeld().CallID()
		b.open("/calls/" + id)
		return id, b.spotOf("#approve"), b.spotOf("#reject")
	}
	for _, device := range []device{desktop, phone} {
		b.use(device)
		id, approve, reject := hold(0)
		b.load(chromedp.MouseClickXY(approve.X, approve.Y))
		b.do(chromedp.MouseClickXY(approve.X, approve.Y))
		b.await("You approved this call.")
		b.wantUnder(approve, "")
		b.wantUnder(reject, "")
		g.AwaitState("alice", "/calls/"+id, "approved")

		// Another tab approves it, and then it runs.
		id, approve, reject = hold(0)
		g.Approve("alice", id).Want(200)
		b.await("Approved by alice")
		b.wantUnder(approve, "")
		charge(g, amount).Want(201)
		b.await("It ran.", "Undo…")
		b.wantUnder(approve, "")
		b.wantUnder(reject, "")

		// Another reviewer's vote moves neither button, and the reviewer's own leaves Reject in its half.
		id, approve, _ = hold(9000)
		g.Approve("carol", id).Want(200)
		b.await("1 of 2 approvals")
		b.wantUnder(approve, "approve")
		id, approve, reject = hold(9000)
		g.Approve("alice", id).Want(200)
		b.await("You have approved it")
		b.wantUnder(approve, "")
		b.wantUnder(reject, "reject")
	}
	up.WantHits(t, "POST /charges", 2)
}

func TestRevokingAbortingAndMarkingAsDealtWithAskFirst(t *testing.T) {
	g, _ := openShop(t)
	approved := charge(g, 250).WantHeld().CallID()
	g.Approve("carol", approved).Want(200)
	charge(g, 10, "Saga-Id", "open").Want(201)
	stick(g, "stuck")
	g.AwaitState("alice", "/sagas/stuck", "needs_attention")
	b := signedIn(t, g)
	b.stopScripts()
	for _, c := range []struct{ path, action, before, said, after string }{
		{"/calls/" + approved, "revoke", "approved", "You revoked the approval of this call.", "rejected"},
		{"/sagas/open", "abort", "open", "You aborted this saga.", "compensated"},
		{"/sagas/stuck", "resolve", "needs_attention", "You marked 1 step as dealt with.", "compensated"},
	} {
		b.open(c.path)
		at := b.spotOf("#ask-" + c.action + " summary")
		for range 3 { // open, shut and open
			b.do(chromedp.MouseClickXY(at.X, at.Y))
		}
		g.AwaitState("alice", c.path, c.before)
		b.press("#" + c.action)
		b.await(c.said)
		g.AwaitState("alice", c.path, c.after)
	}
}

func TestShowAllKeepsTheSearchAndAReloadPostsNothing(t *testing.T) {
	g, _ := openShop(t)
	for n := range 12 {
		send(g, "POST /shop/charges", fmt.Sprintf(`{"amount":%d,"customer":%q}`, 200+n, []string{"wanted", "wanted", "other"}[n%3])).WantHeld()
	}
	send(g, "POST /shop/coupons", `{"for":"wanted"}`).WantHeld()
	b := signedIn(t, g)
	b.fill("#search", "wanted")
	b.press("#filter")
	b.await("Show all 8")
	b.press(".more")
	b.await("Search: wanted", "The filters leave 8 of 13")
	b.click("[data-all]")
	b.press("#approve")
	b.await("You approved 8 calls.", "Search: wanted")
	if got := g.Admin("alice", "GET /calls?state=approved&q=other", "").Get("items.#") + g.Admin("alice", "GET /calls?state=approved", "").Get("items.#"); got != "08" {
		t.Errorf("approved of the others, and in all: %s", got)
	}
	b.load(chromedp.Reload())
	b.wantCount("#notices > *", 0)

	// Nor does the reload of a page that shows a refused form.
	b.open("/calls/" + charge(g, 40, "X-Lose", "it").CallID())
	b.click("#succeeded")
	b.fill("#response", "{")
	b.press("#resolve")
	if status := b.load(chromedp.Reload()); status != 200 {
		t.Errorf("the reload got %d", status)
	}
	b.wantCount("#notices > *", 0)
}

func TestNothingMovesWhileCallsAreSelectedAndTheirCountsStayLive(t *testing.T) {
	g, _ := openShop(t)
	var ids []string
	for n := range 12 {
		ids = append(ids, charge(g, 9000+n).WantHeld().CallID())
	}
	b := signedIn(t, g)
	b.click("[data-all]")
	const places = `JSON.stringify([...document.querySelectorAll("#live input, #live button")].map((e) => [e.id, e.checked, e.getBoundingClientRect()]))`
	before := eval[string](b, places)

	late := charge(g, 9500).WantHeld().CallID()
	charge(g, 40, "X-Lose", "it") // which would come first, and cut the group down to five rows
	b.await("2 more waiting")
	g.Approve("carol", ids[0]).Want(200)
	b.await("1 of 2 approvals")
	g.Admin("carol", "POST /calls/"+ids[1]+"/reject", "").Want(200)
	b.await("rejected", "the 11 selected calls")
	if after := eval[string](b, places); after != before {
		t.Errorf("the page has moved from %s to %s", before, after)
	}

	b.click("#news")
	b.await("Charge 9500", "the 11 selected calls", "1 of the 12 calls that you had selected is no longer in this list")
	b.press("#approve")
	b.await("You approved 1 call.", "You approved 10 calls. That is not enough")
	for _, e := range g.Ledger() {
		if e.Call == late && e.Event != ledger.CallHeld {
			t.Errorf("the call that came late has %s", e.Event)
		}
	}
}

func TestAnInboxThatNobodyIsUsingFollowsTheVotes(t *testing.T) {
	g, _ := openShop(t)
	id := charge(g, 9000).WantHeld().CallID()
	b := signedIn(t, g)
	b.do(chromedp.MouseClickXY(1, 1))
	b.await("0 of 2 approvals")
	g.Approve("carol", id).Want(200)
	charge(g, 250).WantHeld()
	b.await("1 of 2 approvals", "Charge 250")
	gatetest.Eventually(t, "no offer to show more", func() bool { return eval[bool](b, `document.getElementById("news").hidden`) })
}

func TestOnAPhoneTheDecisionIsAlwaysInReach(t *testing.T) {
	g, _ := openOffice(t)
	_, _, _, file := holdTexts(g)
	b := signedIn(t, g)
	b.use(phone)
	b.stopScripts()
	b.open("/calls/" + file)
	b.click("#snapshot summary")
	for _, part := range []float64{0, 0.5, 1} {
		eval[bool](b, fmt.Sprintf("scrollTo(0, %f * document.body.scrollHeight); true", part))
		b.spotOf("#approve")
		b.spotOf("#reject")
	}
}

func TestTextsAreDrawnWithTheirLines(t *testing.T) {
	g, _ := openOffice(t)
	sql, shell, mail, _ := holdTexts(g)
	b := signedIn(t, g)
	for id, want := range map[string]string{sql: statement, shell: script, mail: strings.ReplaceAll(letter, "\r", "")} {
		b.open("/calls/" + id)
		if got := eval[string](b, `document.querySelector(".block").innerText`); got != want {
			t.Errorf("the page reads %q, want %q", got, want)
		}
		b.wantCount(".odd", 0)
	}
}

func TestBackMovesNoTickOntoAnotherCall(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		g, _ := openShop(t)
		held, lost := charge(g, 201).WantHeld().CallID(), charge(g, 1, "X-Lose", "it").CallID()
		for n := 2; n <= 3; n++ {
			charge(g, 200+n).WantHeld()
			charge(g, n, "X-Lose", "it")
		}
		b := signedIn(t, g)
		if !scripts {
			b.stopScripts()
			b.open("/")
		}
		b.click("#pick-"+lost, "#pick-"+held)
		b.press("#call-" + held)
		g.Admin("carol", "POST /calls/"+held+"/reject", "").Want(200)
		g.Admin("carol", "POST /calls/"+lost+"/resolve", `{"outcome":"failed"}`).Want(200)
		b.load(chromedp.NavigateBack())
		b.await("Charge 202")
		b.awaitReady("[name=call]")
		b.wantCount(fmt.Sprintf(".row :checked:not(#pick-%s, #pick-%s)", held, lost), 0)
	}
}

func TestTheRestOfACommentIsNoShortcutAndSpaceDecidesNothing(t *testing.T) {
	g, _ := openShop(t)
	id, other := charge(g, 250).WantHeld().CallID(), charge(g, 251).WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls/" + id)
	b.fill("#comment", "is this ")
	g.Approve("carol", id).Want(200)
	b.await("Approved by carol")
	b.do(chromedp.KeyEvent("?"))
	b.wantCount("#keys[open]", 0)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.load(chromedp.KeyEvent("n"))
	b.awaitReady("#approve")
	b.do(chromedp.KeyEvent("a r"))
	b.load(chromedp.KeyEvent(kb.Enter))
	b.await("You rejected this call.")
	g.AwaitState("alice", "/calls/"+other, "rejected")
}

// wantGuarded winds the animation of an element back to its first moment, and fails if Approve or Reject takes a tap then.
func (b *tab) wantGuarded(selector string) {
	b.t.Helper()
	if got := eval[string](b, fmt.Sprintf(`(() => {
		const part = document.querySelector(%q);
		part.style.display = "none";
		part.getBoundingClientRect();
		part.style.display = "";
		return ["approve", "reject"].map((id) => getComputedStyle(document.getElementById(id)).pointerEvents).join();
	})()`, selector)); got != "none,none" {
		b.t.Errorf("as %s appears, the buttons' pointer-events are %s", selector, got)
	}
}

func TestOnAPhoneNoDecisionAppearsUnderAFinger(t *testing.T) {
	g, _ := openShop(t)
	id := charge(g, 250).WantHeld().CallID()
	b := signedIn(t, g)
	b.use(phone)
	b.click("[name=call]")
	b.awaitReady("#approve")
	if !eval[bool](b, `document.querySelector(".bulk").getBoundingClientRect().left > document.querySelector("[name=call]").getBoundingClientRect().right`) {
		t.Error("the bar can cover a checkbox")
	}
	b.wantGuarded(".bulk")
	if !eval[bool](b, `(() => {
		scrollTo(0, 0);
		const count = document.getElementById("waiting"), box = count.getBoundingClientRect();
		return document.elementFromPoint(box.x + box.width / 2, box.y + 2) === count;
	})()`) {
		t.Error("the inbox's count is cut off")
	}
	b.open("/calls/" + id)
	b.awaitReady("#approve")
	b.wantGuarded("body")
}

func TestAWarningWaitsWhileCallsAreSelected(t *testing.T) {
	g, _ := openShop(t)
	charge(g, 250).WantHeld()
	b := signedIn(t, g)
	b.click("[name=call]")
	at := b.spotOf("[name=call]")
	for amount := 1; amount <= 6; amount++ {
		charge(g, amount, "X-Lose", "it")
	}
	b.await("The warnings have changed")
	if now := b.spotOf("[name=call]"); now != at {
		t.Errorf("the row has moved from %v to %v", at, now)
	}
	if !eval[bool](b, `document.getElementById("news").getBoundingClientRect().top >= document.querySelector(".top nav").getBoundingClientRect().bottom - 1`) {
		t.Error("the offer covers the navigation")
	}
	b.click("#news")
	b.await("shop has had an outage")
	b.wantCount("[name=call]:checked", 1)
}

func TestAGreenNoticeGoesOnceTheCallHasMovedOn(t *testing.T) {
	g, up := openShop(t)
	id := charge(g, 250, "X-Lose", "it").WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls/" + id)
	b.press("#approve")
	b.await("You approved this call.")
	charge(g, 250, "X-Lose", "it")
	b.await("It was sent and may have run.")
	if strings.Contains(eval[string](b, "document.body.innerText"), "You approved this call.") {
		t.Error("the notice is still shown")
	}
	up.WantHits(t, "POST /charges", 1)
}
