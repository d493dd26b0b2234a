package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestABudgetCountsEachCurrencyAcrossEveryTool(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+`  order: {match: POST /orders}
budgets:
  daily:
    tools: "*"
    if: {body.test: {ne: true}}
    sum: {expr: "body.price * body.n"}
    per: [agent, body.currency]
    limit: 100
    window: 24h
    risk: deny
`+twoAgents)
	send := func(line, agent, price, rest string) gatetest.Answer {
		return g.Send(line, `{"amount":1,"n":3,"price":`+price+`,`+rest+`}`, token, agent+"-token")
	}
	const order, usd = "POST /bank/orders", `"currency":"usd"`
	send(pay, "bot", "19.99", usd).Want(201)
	send(order, "bot", "-500", usd).Want(201)
	g.Restart()
	send(order, "bot", "13.35", `"currency":"USD"`).WantRefusal(429, refusal.BudgetExceeded)
	send(order, "bot", "13.34", usd).Want(201)
	send(order, "bot", "33", `"currency":"eur"`).Want(201)
	send(order, "other", "33", usd).Want(201)
	send(order, "bot", "5000", usd+`,"test":true`).Want(201)
	send(order, "bot", "5000", usd+`,"test":"yes"`).WantRefusal(429, refusal.BudgetExceeded)
	detail := send(order, "bot", "1", `"currency":null`).WantRefusal(429, refusal.BudgetExceeded).Get("detail")
	equal(t, detail, strings.Contains(detail, "for each body.currency"), true)
	up.WantHits(t, "", 6)
}

func TestASumCarriesOnWhenItsBudgetIsWrittenAnotherWay(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), budgeted)
	g.Send(pay, amount("60"), token, "bot-token").Want(201)
	g.Edit("tools: [pay, payout], sum: body.amount, limit: 100, window: 24h, per: agent", `tools: "*", sum: {expr: body.amount}, limit: 100, window: 24h, per: [agent]`)
	g.Send(pay, amount("41"), token, "bot-token").WantRefusal(429, refusal.BudgetExceeded)
	g.Send(pay, amount("40"), token, "bot-token").Want(201)
}

func TestACallGetsTheSnapshotThatItsFieldsChoose(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		gatetest.JSON(w, 200, `{"id":"new","version":1,"price":7}`)
	})
	g := gatetest.Start(t, up, bank+`  save:
    match: POST /save
    before:
      - {if: {body.id: {present: true}}, request: "GET /items/{{body.id}}"}
      - {if: {body.sku: {present: true}}, request: "GET /skus/{{body.sku}}"}
    unchanged: [before.version]
    rules: [{if: {body.price: {gt: 100}}, risk: high, reason: DEAR}]
    undo:
      - {if: {body.sku: {present: true}}, request: "PUT /skus/{{body.sku}}", body: {price: "{{before.price}}"}}
      - {if: {body.fresh: {eq: true}}, request: "DELETE /items/{{response.id}}"}
`)
	const save, fresh = "POST /bank/save", `{"fresh":true,"price":500}`
	g.Send(save, `{"id":"a","sku":"b","price":1}`).Want(200)
	equal(t, "the first read", up.Lines()[0], "GET /items/a")
	seen := len(up.Lines())

	g.Send(save, `{"sku":"b","price":2}`, saga, "s").Want(200)
	g.Approve("alice", g.Send(save, fresh, saga, "s").WantHeld().CallID()).Want(200)
	g.Send(save, fresh, saga, "s").Want(200) // it has no target that could have changed
	g.Send("POST /_gateway/sagas/s/abort", "")
	g.AwaitState("alice", "/sagas/s", "compensated")
	equal(t, "the requests", strings.Join(up.Lines()[seen:], ", "),
		"GET /skus/b, POST /save, GET /skus/b, POST /save, DELETE /items/new, GET /skus/b, PUT /skus/b")
}

// posting has a tool that takes JSON as the text of a field, as Slack's API does.
var posting = granting + `  post:
    match: POST /post
    decode: [body.payload]
    redact: [body.payload.pin]
    summary: "Send {{body.payload.amount | money body.payload.currency}}"
    rules: [{if: {body.payload.amount: {gt: 1000}}, risk: high, reason: LARGE}]
    undo: {request: POST /unpost, body: {payload: "{{body.payload}}", amount: "{{body.payload.amount}}"}}
  always: {match: POST /always, risk: high, decode: [body.payload]}
`

const formType = "application/x-www-form-urlencoded"

func payload(amount int, to string) string {
	return fmt.Sprintf(`{"amount": %d,  "currency":"usd", "to":%q, "pin":"secret-pin"}`, amount, to)
}

func sendPayload(g *gatetest.Gateway, line, text string) gatetest.Answer {
	return g.Send(line, "payload="+url.QueryEscape(text), "Content-Type", formType)
}

func TestDecodedTextIsJudgedAndSentAsItCame(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, posting)
	const post = "POST /bank/post"
	sendPayload(g, post, payload(5, "ann")).Want(201)
	equal(t, "what was sent", up.WantHits(t, "", 1)[0].Body, "payload="+url.QueryEscape(payload(5, "ann")))

	broken := sendPayload(g, post, payload(5, "ann")+",").WantHeld().CallID()
	held := sendPayload(g, post, payload(25000, "ann")).WantHeld().CallID()
	equal(t, "the summary", g.Admin("alice", "GET /calls/"+held, "").Get("summary"), "Send 250.00 USD")
	for _, id := range []string{broken, held} {
		shown := g.Admin("alice", "GET /calls/"+id, "").Want(200).Get("@this")
		equal(t, shown, strings.Contains(shown, "secret-pin"), false)
	}

	g.Amend("alice", held, `{"body.payload.pin":"1"}`).WantRefusal(400, refusal.InvalidRequest)
	offered := g.Amend("alice", held, `{"body.payload.amount":2000}`).Want(200).Get("amended.id")
	equal(t, "the call that ran", sendPayload(g, post, payload(2000, "ann")).Want(201).CallID(), offered)
	equal(t, "what was sent", up.WantHits(t, "", 2)[1].Body, "payload="+url.QueryEscape(payload(2000, "ann")))
}

func TestAnUndoGetsDecodedTextAsText(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, posting)
	g.Send("POST /bank/post", `{"payload":"{\"amount\": 5}"}`, saga, "s").Want(201)
	g.Send("POST /_gateway/sagas/s/abort", "")
	g.AwaitState("alice", "/sagas/s", "compensated")
	equal(t, "the undo", up.WantHits(t, "POST /unpost", 1)[0].Body, `{"payload":"{\"amount\": 5}","amount":5}`)
}

func TestAGrantSeesIntoDecodedText(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), posting)
	const post, always = "POST /bank/post", "POST /bank/always"
	g.Grant("alice", sendPayload(g, post, payload(5000, "ann")).WantHeld().CallID(), `{"for":"1h","calls":9}`).Want(200)
	sendPayload(g, post, payload(4000, "bob")).Want(201)
	sendPayload(g, post, payload(5001, "bob")).WantHeld()
	sendPayload(g, post, payload(4000, "bob")+"}").WantHeld()

	g.Grant("alice", sendPayload(g, always, payload(1, "ann")).WantHeld().CallID(), `{"for":"1h","calls":9,"vary":["body.payload.to"]}`).Want(200)
	sendPayload(g, always, payload(1, "bob")).Want(201)
	sendPayload(g, always, payload(2, "bob")).WantHeld()
	sendPayload(g, always, "not JSON").WantHeld()
}

func TestASnapshotHidesWhatIsRedactedInDecodedText(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		gatetest.JSON(w, 200, `{"data":{"payload":"{\"pin\":\"older-pin\",\"to\":\"older-payee\"}"}}`)
	})
	g := gatetest.Start(t, up, edited(posting, "match: POST /post", "match: POST /post\n    before: GET /post"))
	shown := g.Admin("alice", "GET /calls/"+sendPayload(g, "POST /bank/post", payload(5000, "ann")).WantHeld().CallID(), "").Get("before")
	equal(t, shown, !strings.Contains(shown, "older-pin") && strings.Contains(shown, "older-payee"), true)
}
