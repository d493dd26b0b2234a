package browser

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

var withGrants = []string{
	"high: {wait: 0s}", "high: {wait: 0s, grants: {for: 8h, calls: 200}}",
	"critical: {wait: 0s,", "critical: {wait: 0s, quorum: 2, grants: {for: 8h, calls: 200},",
}

func keyOf(field string) string { return base64.RawURLEncoding.EncodeToString([]byte(field)) }

// inputOf selects the input of one of a request's values.
func inputOf(field string) string { return `[name="value.` + keyOf(field) + `"]` }

// retype replaces what an input has.
func (b *tab) retype(selector, text string) {
	b.t.Helper()
	eval[bool](b, "document.querySelector(`"+selector+"`).value = '', true")
	b.fill(selector, text)
}

func TestAGrantIsGivenUsedAndRevoked(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		t.Run(fmt.Sprint("scripts=", scripts), func(t *testing.T) {
			g, up := openShop(t, withGrants...)
			const session = "Gateway-Session"
			charge(g, 300, session, "s1").WantHeld()
			charge(g, 310, session, "s2").WantHeld()
			id := charge(g, 500, session, "s1").WantHeld().CallID()
			b := signedIn(t, g)
			if !scripts {
				b.stopScripts()
			}
			preview := func(texts ...string) {
				t.Helper()
				if !scripts {
					b.press("#preview")
				}
				b.await(texts...)
			}
			b.open("/calls/" + id)
			b.wantCount("#give", 0)
			b.click("#grant-wanted")
			preview("For 1 h, up to 20 more charge calls from support-bot, in the approved call’s session,", "Right now it would release 1 other waiting call")
			b.press("#approve")
			b.await("Nothing was done. You ticked a grant")
			b.click("#grant-session")
			b.retype("#grant-calls", "5\r") // Enter must not approve
			preview("up to 5 more charge calls from support-bot need", "Right now it would release 2 other waiting calls")
			b.press("#give")
			b.await("You approved this call.", "The grant was given. It released 2 waiting calls.")
			up.WantHits(t, "POST /charges", 0)

			charge(g, 300, session, "s1").Want(201)
			charge(g, 450).Want(201)
			charge(g, 501).WantHeld()
			b.press(`nav [href="/grants"]`)
			b.await("3 of 5 calls", "body.amount up to 500")
			if charge(g, 460).Want(201); scripts {
				b.await("4 of 5 calls")
			}
			b.press(".grant button")
			b.await("You revoked the grant. It had admitted 4 calls.")
			charge(g, 470).WantHeld()
			charge(g, 310, session, "s2").WantHeld()
			up.WantHits(t, "POST /charges", 3)
		})
	}
}

func TestARedrawKeepsTermsAndEditsAndTheSentenceFollowsThem(t *testing.T) {
	g, _ := openShop(t, withGrants...)
	id := charge(g, 7000, "Gateway-Session", "s1").WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls/" + id)
	b.click("#counter-offer summary", "#grant-wanted", "#grant-session")
	b.retype(inputOf("body.currency"), "usd")
	b.retype("#grant-for", "2h")
	b.await("For 2 h, up to 20 more", "Your offer is not enough.")
	const typed = `String(new URLSearchParams(new FormData(document.getElementById("decision"))))`
	before := eval[string](b, typed)

	g.Grant("carol", id, `{"calls":3}`).Want(200)
	b.await("Approved by carol", "For 2 h, up to 3 more", "Right now it would release no other waiting call.")
	charge(g, 6000).WantHeld()
	b.await("Right now it would release 1 other waiting call")
	if after := eval[string](b, typed); after != before {
		t.Errorf("the form had %s, and now has %s", before, after)
	}
	b.wantCount("#counter-offer[open]", 1)
	if eval[bool](b, `document.getElementById("grant-session").click(), !!document.getElementById("give")`) {
		t.Error("the button outlasts the terms that it was drawn for")
	}
}

func TestTheCountFollowsTheHoldsAndTheNoticeOfAGrantStays(t *testing.T) {
	g, up := openShop(t, "high: {wait: 0s}", "high: {wait: 0s, run: on_approval, grants: {for: 8h, calls: 200}}")
	wider, id := charge(g, 999).WantHeld().CallID(), charge(g, 500).WantHeld().CallID()
	b := signedIn(t, g)
	b.open("/calls/" + id)
	b.click("#grant-wanted")
	b.await("Right now it would release no other waiting call. Covered calls that arrive before or after you give it may run too")

	// One hold takes another's place between two looks, so the number that wait never seems to change.
	eval[bool](b, `window.realFetch = fetch, window.swapped = Promise.withResolvers(), window.isWaiting = Promise.withResolvers(),
		window.fetch = (...args) => (isWaiting.resolve(true), swapped.promise.then(() => realFetch(...args))), isWaiting.promise`)
	g.Admin("carol", "POST /calls/"+wider+"/reject", "{}").Want(200)
	charge(g, 490).WantHeld()
	eval[bool](b, `swapped.resolve(), true`)
	b.await("Right now it would release 1 other waiting call.")

	// The pause lets the page be drawn before the call runs.
	pause := pauseAs(g, `{"tool":"charge"}`)
	b.await("A pause stops this call.", "Right now it would release")
	b.press("#give")
	b.await("It has not run yet")
	g.Admin("carol", "DELETE /pauses/"+pause, "").Want(200)
	b.await("It ran")
	b.await("The grant was given. It released 1 waiting call.")
	gatetest.Eventually(t, "both charges to run", func() bool { return len(up.Hits("POST /charges")) == 2 })
}

func TestBackRestoresNoneOfAGrantsTerms(t *testing.T) {
	g, _ := openShop(t, withGrants...)
	b := signedIn(t, g)
	b.open("/calls/" + send(g, "PUT /shop/orders/7", `{"gift":false}`, "Gateway-Session", "s1").WantHeld().CallID())
	const terms = `String(new URLSearchParams(new FormData(document.getElementById("decision"))))`
	first := eval[string](b, terms)
	b.click("#grant-wanted", "#grant-session", "#vary-"+keyOf("body.gift"))
	b.retype("#grant-calls", "2")
	b.await("up to 2 more")
	b.open("/")
	b.load(chromedp.NavigateBack())
	b.awaitReady("#approve")
	if got := eval[string](b, terms); got != first {
		t.Errorf("after Back the form has %s, want %s", got, first)
	}
}

func TestACounterOfferIsMadeAndItsAgentSendsIt(t *testing.T) {
	const asked = `{"amount":900,"customer":"cus_1","gift":false,"rate":1.50,"lead":"\nOne\nTwo","crlf":"One\r\nTwo","odd":"a\u0000b\rc","spaced":" a\tb ","empty":""}`
	changed := strings.NewReplacer("900", "400", `\nOne\nTwo`, `\nOne\nTwo\nThree`, `\r\nTwo`, `\r\nTwo\r\nThree`, `b\rc`, `b\rcd`).Replace(asked)
	for _, scripts := range []bool{true, false} {
		t.Run(fmt.Sprint("scripts=", scripts), func(t *testing.T) {
			g, up := openShop(t)
			id := send(g, "POST /shop/charges", asked).WantHeld().CallID()
			b := signedIn(t, g)
			if !scripts {
				b.stopScripts()
			}
			b.open("/calls/" + id)
			b.click("#counter-offer summary")
			b.press("#amend")
			b.await("changes no value")

			b.click("#counter-offer summary")
			b.retype(inputOf("body.amount"), "4OO\r")
			for field, edit := range map[string]struct {
				fromEnd int
				text    string
			}{"body.lead": {0, "\rThree"}, "body.crlf": {0, "\rThree"}, "body.odd": {1, "d"}} {
				eval[bool](b, fmt.Sprintf("((e) => { e.focus(); e.selectionStart = e.selectionEnd = e.value.length - %d; return true; })(document.querySelector(`%s`))", edit.fromEnd, inputOf(field)))
				b.do(chromedp.KeyEvent(edit.text))
			}
			b.press("#amend")
			b.await("body.amount must be a number")
			b.retype(inputOf("body.amount"), "400")
			b.press("#approve")
			b.await("Nothing was done. You changed body.amount")
			b.press("#amend")
			b.await("You rejected this call, and offered a changed one.")
			b.press("#amended a")
			b.await("Its agent has not sent it")
			up.WantHits(t, "", 0)

			told := send(g, "POST /shop/charges", asked).WantRefusal(403, refusal.ApprovalRejected)
			const want = `{"body.amount":400,"body.crlf":"One\r\nTwo\r\nThree","body.lead":"\nOne\nTwo\nThree","body.odd":"a\u0000b\rcd"}`
			if got := told.Get("call.amended.changes|@ugly"); got != want {
				t.Fatalf("the agent is told %s, want %s", got, want)
			}
			send(g, "POST /shop/charges", changed).Want(201)
			if got := up.WantHits(t, "", 1)[0].Body; got != changed {
				t.Errorf("the upstream got %s, want %s", got, changed)
			}
			if scripts {
				b.await("Its agent has sent it.")
			}
		})
	}
}

func TestGrantsAndCounterOffersAreAccessibleAndFitAPhone(t *testing.T) {
	axe := readAxe(t)
	g, _ := openOffice(t, withGrants...)
	claims := []string{"Gateway-Session", "chat-8841", "Gateway-User", "sam@else.example", "Gateway-Intent", "Settle the open invoices."}
	b := signedIn(t, g)
	look := b.lookOnceDrawn(axe)
	look("empty-grants", "/grants", "No live grants")
	charge(g, 40, claims...).Want(201)
	released := charge(g, 300, claims...).CallID()
	approved := charge(g, 500, claims...).CallID()
	look("grant-offered", "/calls/"+approved, "Earlier in this session")
	b.click("#grant-wanted")
	look("grant-chosen", "", "Right now it would release 1 other waiting call")
	b.press("#give")
	look("grant-given", "", "The grant was given.")
	look("grant-released", "/calls/"+released, "who did not review this call")
	look("grant-passed", "/calls/"+charge(g, 200, claims...).Want(201).CallID(), "passed under a grant")

	b.open("/calls/" + send(g, "POST /shop/files/write", object("path", "app.conf", "content", notes())).WantHeld().CallID())
	b.click("#grant-wanted", "#vary-"+keyOf("body.content"))
	look("grant-varying", "", "apart from body.content")
	b.press("#give")

	b.open("/calls/" + send(g, "POST /shop/charges", fmt.Sprintf(`{"amount":900,"customer":"cus_7","gift":true,"card":{"number":"4242"},"note":%q}`, letter)).WantHeld().CallID())
	b.click("#counter-offer summary")
	b.retype(inputOf("body.amount"), "6OO")
	b.press("#amend")
	look("counter-offer-editing", "", "must be a number")
	b.retype(inputOf("body.amount"), "600")
	b.press("#amend")
	look("counter-offer-made", "", "Rejected with a counter-offer")
	b.press("#amended a")
	b.click("#counter-offer summary")
	look("counter-offer", "", "Its agent has not sent it")

	for path, text := range map[string]string{"/grants": "2 of 20 calls", "/agents": "2 live grants", "/calls": "under a grant", "/ledger": "A grant from alice", "/overview": "By a grant"} {
		look("granted-"+path[1:], path, text)
	}
	b.open("/grants")
	b.press(".grant button")
	look("grant-revoked", "", "You revoked the grant.")
}
