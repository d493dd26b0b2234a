package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const policy = `
upstreams:
  shop: {url: "${UPSTREAM}"}
agents:
  support-bot: {token: bot-token, tenant: acme}
reviewers:
  alice: {password: alice-password, token: alice-token, roles: [finance]}
  carol: {password: carol-password, token: carol-token, roles: [finance]}
approvals:
  high: {wait: 0s}
  critical: {wait: 0s, roles: [finance]}
tools:
  charge:
    match: POST /charges
    summary: "Charge {{body.amount}} to {{body.customer}}"
    redact: [body.card.number]
    rules:
      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE_CHARGE, message: Charges over 100 need a second look.}
      - {if: {body.amount: {gt: 5000}}, risk: critical, reason: VERY_LARGE_CHARGE}
      - {if: {body.amount: {gt: 50000}}, risk: deny, reason: OVER_LIMIT}
    undo: {request: POST /refunds, body: {charge: "{{response.id}}"}}
  reserve:
    match: POST /reservations
    summary: "Reserve {{body.sku}}"
    undo: DELETE /reservations/{{response.id}}
  ship:
    match: POST /shipments
    summary: "Ship order {{body.order}}"
  amend:
    match: PUT /orders/{id}
    summary: "Change order {{path.id}}"
    risk: high
    before: GET /orders/{{path.id}}
`

// openShop takes pairs of texts to replace in the policy.
func openShop(t *testing.T, edits ...string) (*gatetest.Gateway, *gatetest.Upstream) {
	return openShopOn(t, gatetest.SQLite(t), edits...)
}

func openShopOn(t *testing.T, backend gatetest.Backend, edits ...string) (*gatetest.Gateway, *gatetest.Upstream) {
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case officeAnswer(w, r):
		case r.Header.Get("X-Lose") != "":
			gatetest.Drop()
		case r.Method == http.MethodGet:
			gatetest.JSON(w, http.StatusOK, `{"status":"paid","address":{"city":"Lyon","street":"4 Rue Neuve"},"gift":true}`)
		case r.Method == http.MethodDelete, r.URL.Path == "/shipments":
			gatetest.JSON(w, http.StatusConflict, `{"error":"not now"}`)
		default:
			gatetest.JSON(w, http.StatusCreated, `{"id":"ch_1"}`)
		}
	})
	return gatetest.StartOn(t, backend, up, strings.NewReplacer(edits...).Replace(policy)), up
}

func send(g *gatetest.Gateway, line, body string, headers ...string) gatetest.Answer {
	return g.Send(line, body, append(headers, "Gateway-Token", "bot-token")...)
}

func chargeOf(amount int) string {
	return fmt.Sprintf(`{"amount":%d,"currency":"eur","customer":"cus_%d","card":{"number":"4242424242424242","expires":"09/29"}}`, amount, amount%97+800)
}

func charge(g *gatetest.Gateway, amount int, headers ...string) gatetest.Answer {
	return send(g, "POST /shop/charges", chargeOf(amount), headers...)
}

// stick leaves a saga with one step undone, and one whose undo is refused.
func stick(g *gatetest.Gateway, id string) {
	send(g, "POST /shop/reservations", `{"sku":"lamp-12"}`, "Saga-Id", id).Want(201)
	charge(g, 80, "Saga-Id", id).Want(201)
	send(g, "POST /shop/shipments", `{"order":1042}`, "Saga-Id", id).Want(409)
}
