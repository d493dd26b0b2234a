package web_test

import (
	"html"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const accounts = `
upstreams: {shop: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools:
  amend:
    match: ANY /accounts/{id}
    effect: write
    risk: high
    redact: [body.card]
    before: GET /accounts/{{path.id}}
    rules: [{if: {before.card: {present: true}}, risk: high, reason: HAS_CARD}]
    undo: {request: "PUT /accounts/{{path.id}}", body: "{{before}}"}
`

func TestACallsPageSaysWhatItWouldDoAndWhatBecameOfIt(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/accounts/new":
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodGet:
			gatetest.JSON(w, http.StatusOK, `{"name":"A","admins":["x","y"],"card":"4111111111111111"}`)
		default:
			gatetest.JSON(w, http.StatusOK, `"Charged the card 4242424242424242."`)
		}
	}), accounts)
	want := func(id string, texts ...string) {
		t.Helper()
		page := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls/"+id, "", "Authorization", "Bearer alice-token")).Want(200).Body
		page = html.UnescapeString(tags.ReplaceAllString(inlineTags.ReplaceAllString(page, ""), " "))
		for _, text := range texts {
			if !strings.Contains(page, text) || strings.Contains(page, "41111111") || strings.Contains(page, "42424242") {
				t.Errorf("the page lacks %q, or shows a card: %s", text, page)
			}
		}
	}
	hold := func(line, body string, headers ...string) string {
		return g.Send(strings.Replace(line, " ", " /shop/accounts/", 1), body, headers...).WantHeld().CallID()
	}
	want(hold("PATCH 1", `{"admins":["x"]}`), `In this call admins.1 "y" left out 1 field sent unchanged`, "a reviewer can have the gateway undo this call")
	want(hold("PUT 1", `{"name":"B"}`), `name "A" "B" admins.0 "x" left out`)
	want(hold("DELETE 1", ""), `name "A" deleted`)
	want(hold("POST 1", `{"name":"A"}`), "No field of the request differs")
	want(hold("POST 1", `{"note":"A"}`), "Read just before")
	want(hold("PUT new", `{}`, "Saga-Id", "other"), "no snapshot to restore")

	const body = `{"card":"4242424242424242"}`
	id := hold("PATCH 2", body, "Saga-Id", "s")
	want(id, "undoes this call if its saga fails", "before.card = [redacted]")
	g.Approve("alice", id).Want(200)
	g.Send("PATCH /shop/accounts/2", body, "Saga-Id", "s").Want(200)
	g.Send("POST /_gateway/sagas/s/abort?wait=20s", "").Want(200)
	want(id, "It ran.", "This step: undone", "Charged the card [redacted].")
}
