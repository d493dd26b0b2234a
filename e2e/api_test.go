package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/apitest"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// documented returns Gateway.Admin for a route whose {id} is given apart, and holds each answer to the OpenAPI document.
func documented(t *testing.T, g *gatetest.Gateway) func(reviewer, route, id, body string) gatetest.Answer {
	doc := apitest.Load(t)
	return func(reviewer, route, id, body string) gatetest.Answer {
		t.Helper()
		answer := g.Admin(reviewer, strings.Replace(route, "{id}", id, 1), body)
		route, _, _ = strings.Cut(route, "?")
		doc.WantAnswer(t, strings.Replace(route, " ", " /api/v1", 1), answer)
		return answer
	}
}

// naming is a body with those calls, and any further members.
func naming(members string, ids ...string) string {
	return `{"calls":["` + strings.Join(ids, `","`) + `"]` + members + "}"
}

func manyIDs(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = string(call.NewID())
	}
	return ids
}

func TestPausingThroughTheAPI(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, twoShops)
		admin := documented(t, g)
		for _, body := range []string{``, `{"agent":"acme-bt"}`, `{"agent":" "}`, `{"all":true,"tool":"pay"}`, `{"agents":["acme-bot"]}`, `{"all":"yes"}`} {
			admin("alice", "POST /pauses", "", body).WantRefusal(400, refusal.InvalidRequest)
		}
		admin("audrey", "POST /pauses", "", `{"agent":"acme-bot"}`).WantRefusal(403, refusal.Forbidden)
		admin("ann", "POST /pauses", "", `{"all":true}`).WantRefusal(403, refusal.Forbidden)
		admin("ann", "POST /pauses", "", `{"agent":"globex-bot"}`).WantRefusal(400, refusal.InvalidRequest)
		equal(t, "the pauses", admin("alice", "GET /pauses", "", "").Want(200).Body, `{"items":[],"next":""}`+"\n")

		made := admin("ann", "POST /pauses", "", `{"agent":"acme-bot ","comment":"refund loop"}`).Want(200)
		equal(t, "the pause", made.Get("[agent,reviewer,comment,all]"), `["acme-bot","ann","refund loop"]`)
		g.Send(pay, small, asAgent("acme")...).WantRefusal(423, refusal.Paused)
		g.Send(pay, small, asAgent("globex")...).Want(201)
		other := admin("alice", "POST /pauses", "", `{"tenant":"globex"}`).Want(200).Get("id")
		everything := admin("alice", "POST /pauses", "", `{"all":true}`).Want(200)
		equal(t, "all", everything.Get("all"), "true")
		equal(t, "what ann sees", admin("ann", "GET /pauses", "", "").Get("items.#.id"), fmt.Sprintf("[%q,%q]", made.Get("id"), everything.Get("id")))

		const lift = "DELETE /pauses/{id}"
		admin("ann", lift, other, "").WantRefusal(404, refusal.NotFound)
		admin("ann", lift, everything.Get("id"), "").WantRefusal(403, refusal.Forbidden)
		admin("audrey", lift, other, "").WantRefusal(403, refusal.Forbidden)
		for _, header := range [][2]string{{"Origin", "https://elsewhere.example"}, {"Sec-Fetch-Site", "cross-site"}} {
			r := gatetest.NewRequest(t, "DELETE "+g.AdminURL()+"/api/v1/pauses/"+other, "", "Authorization", "Bearer alice-token", header[0], header[1])
			gatetest.Do(t, r).WantRefusal(403, refusal.Forbidden)
		}
		admin("alice", lift, everything.Get("id"), "").Want(200)
		admin("ann", lift, made.Get("id"), "").Want(200)
		admin("ann", lift, made.Get("id"), "").WantRefusal(404, refusal.NotFound)
		g.Send(pay, small, asAgent("acme")...).Want(201)
		g.Send(pay, `{"amount":6}`, asAgent("globex")...).WantRefusal(423, refusal.Paused)
		up.WantHits(t, "POST /pay", 2)
	})
}

func TestSettlingManyCallsThroughTheAPI(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				gatetest.Drop()
			}
			gatetest.JSON(w, http.StatusOK, `{}`)
		})
		g := gatetest.StartOn(t, backend, up, edited(twoShops,
			"match: POST /pay\n", "match: POST /pay\n    reconcile: {request: GET /found, succeeded: {response.found: {eq: true}}}\n",
			"tools:", "limits: {answer: 1KiB}\ntools:"))
		admin := documented(t, g)
		lose := func(tenant, body string) string {
			return g.Send(pay, body, asAgent(tenant)...).WantRefusal(502, refusal.OutcomeUnknown).CallID()
		}
		first, second, foreign := lose("acme", small), lose("acme", `{"amount":6}`), lose("globex", small)
		const resolve, reconcile, failed = "POST /calls/resolve", "POST /calls/reconcile", `,"outcome":"failed"`

		admin("audrey", resolve, "", naming(failed, first)).WantRefusal(403, refusal.Forbidden)
		admin("ann", resolve, "", naming("", first)).WantRefusal(400, refusal.InvalidRequest)
		admin("ann", resolve, "", naming(failed+`,"response":{}`, first, second)).WantRefusal(400, refusal.InvalidRequest)
		admin("ann", resolve, "", naming(failed, append(manyIDs(10_000), first)...)).WantRefusal(400, refusal.InvalidRequest)
		misspelt := admin("ann", resolve, "", naming(`,"outcom":"failed"`, first)).WantRefusal(400, refusal.InvalidRequest)
		equal(t, "a hint", strings.Contains(misspelt.Get("detail"), `did you mean "outcome"`), true)

		probed := admin("ann", reconcile, "", naming("", first, foreign)).Want(200)
		equal(t, "the probes", probed.Get("items.#.[state,error.code]"), `[["unknown"],["not_found"]]`)
		resolved := admin("ann", resolve, "", naming(failed+`,"response":null`, foreign, first, second)).Want(200)
		equal(t, "the reports", resolved.Get("items.#.[state,error.code]"), `[["not_found"],["failed"],["failed"]]`)
		equal(t, "their order", resolved.Get("items.2.id"), second)
		equal(t, "a second time", admin("ann", resolve, "", naming(failed, first)).Get("items.#.[state,error.code]"), `[["failed","conflict"]]`)
		equal(t, "what is left", g.Admin("alice", "GET /calls?state=unknown", "").Get("items.#.id"), `["`+foreign+`"]`)
	})
}

func TestBodiesAsJSONAreMaskedAndExact(t *testing.T) {
	const card = "4242424242424242"
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			gatetest.JSON(w, http.StatusOK, `{"data":{"Card":{"number":"`+card+`"}},"limit":1.10}`)
			return
		}
		if r.Header.Get("X-Echo") == "no" {
			return
		}
		gatetest.JSON(w, http.StatusOK, `{"note":"Charged \u0034`+card[1:]+`","echo":`+card+`,"by":{"`+card+`":true}}`)
	})
	g := gatetest.Start(t, up, bank+"  save: {match: POST /cards, redact: [body.card], before: GET /account}\n")
	admin := documented(t, g)
	show := func(body string, headers ...string) gatetest.Answer {
		t.Helper()
		shown := admin("alice", "GET /calls/{id}", g.Send("POST /bank/cards", body, headers...).Want(200).CallID(), "").Want(200)
		if strings.Contains(shown.Body, card[1:9]) {
			t.Errorf("the card shows: %.3000s", shown.Body)
		}
		return shown
	}
	shown := show(`{"amount":12345678901234567890.10, "c\u0061rd":{"number":"` + card + `"},"tags":[1e2,null,{},"a\u001b"]}`)
	equal(t, "the request", shown.Get("request.json"), `{"amount":12345678901234567890.10,"card":"[redacted]","tags":[1e2,null,{},"a\u001b"]}`)
	equal(t, "the snapshot", shown.Get("before.json"), `{"data":{"Card":"[redacted]"},"limit":1.10}`)
	equal(t, "the result", shown.Get("result.json"), `{"note":"Charged [redacted]","echo":"[redacted]","by":{"[redacted]":true}}`)

	const form = "application/x-www-form-urlencoded"
	equal(t, "a form", show("amount=5.0&card[number]="+card+"&tags[]=a+b&tags[]=c", "Content-Type", form).Get("request.json"),
		`{"amount":"5.0","card":{"number":"[redacted]"},"tags":["a b","c"]}`)
	equal(t, "gzip", show(gzipped(`{"card":"`+card+`"}`), "Content-Encoding", "gzip").Get("request.json"), `{"card":"[redacted]"}`)
	// Where the request's field cannot be read, there is no value to look for in an answer, be that as lines or as JSON.
	equal(t, "JSON labelled as a form", show(`{"card":"`+card+`","n":1}`, "Content-Type", form, "X-Echo", "no").Get("request.json"), `{"card":"[redacted]","n":1}`)

	for why, shown := range map[string]gatetest.Answer{
		"too large":    show(`{"card":"` + card + `","pad":"` + strings.Repeat("x", 256<<10) + `"}`),
		"a name twice": show("a=1&a=2&card="+card, "Content-Type", form),
		"different":    show("a=1;card="+card+"&card="+card, "Content-Type", form, "X-Echo", "no"),
	} {
		if shown.Get("request.json") != "" || !strings.Contains(shown.Get("request.no_json"), why) || shown.Get("request.whole_body") == "" {
			t.Errorf("%s: got %.500s", why, shown.Get("request"))
		}
	}
}

func TestRewindingThroughTheAPI(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(twoShops, "tools:", "tools:\n  look: {upstream: bank, match: GET /look, before: GET /first}"))
		admin := documented(t, g)
		const rewind, dry = "POST /rewinds", `,"dry_run":true`
		paid := g.Send(pay, small, asAgent("acme")...).Want(201).CallID()
		step := g.Send(pay, small, asAgent("acme", saga, "order")...).Want(201).CallID()
		g.Send("POST /_gateway/sagas/order/complete", "", asAgent("acme")...).Want(200)
		noted := g.Send("POST /crm/notes", small, asAgent("globex")...).Want(201).CallID()
		held := g.Send(pay, large, asAgent("acme")...).WantHeld().CallID()
		equal(t, "a read makes a call", g.Send("GET /bank/look", "", asAgent("acme")...).Want(201).CallID() != "", true)

		candidates := func(reviewer, query string) gatetest.Answer {
			return admin(reviewer, "GET /rewinds/candidates?"+query, "", "")
		}
		equal(t, "all candidates", strings.Join(textsAt(candidates("alice", "since=1h"), "items"), ""), noted+step+paid)
		equal(t, "those of one tenant", strings.Join(textsAt(candidates("ann", "since=1h"), "items"), ""), step+paid)
		equal(t, "a quiet time", candidates("ann", "agent=acme-bot&tool=pay&upstream=bank&tenant=acme&until=1h").Want(200).Get("items"), "[]")
		for query, want := range map[string]string{
			"agent=acme-bt": `no agent "acme-bt"; did you mean "acme-bot"?`, "agent=globex-bot": `no agent "globex-bot".`, "tenant=globex": "no tenant",
			"tool=note": "no tool", "upstream=globex-crm": "no upstream", "since=1": "cannot be read", "": "Say which calls", "agent=&since=1h": "is empty", "state=held": "Only calls that succeeded",
		} {
			if detail := candidates("ann", query).WantRefusal(400, refusal.InvalidRequest).Get("detail"); !strings.Contains(detail, want) {
				t.Errorf("%s: got %q, want %q", query, detail, want)
			}
		}

		preview := admin("alice", rewind, "", naming(dry, paid, held, noted, "nothing")).Want(200)
		equal(t, "the preview", preview.Get("items.#.[undo,error.code]"), `[["missing"],["ready"],["not_found"],["conflict"]]`)
		equal(t, "the reason", preview.Get("items.0.reason"), "Its tool has no undo.")
		equal(t, "the request", preview.Get("items.1.requests.0.[upstream,line,body.1]"), `["bank","POST /refunds","  \"payment\": \"obj_1\""]`)
		wantNothingOfGlobex(t, "a preview", admin("ann", rewind, "", naming(dry, noted)).Want(200).Body)
		equal(t, "the largest preview", g.Admin("alice", rewind, naming(dry, manyIDs(10_000)...)).Want(200).Get("items.#"), "10000")

		admin("alice", rewind, "", naming("", paid, held)).WantRefusal(409, refusal.Conflict)
		admin("alice", rewind, "", naming(`,"dryrun":true`, paid)).WantRefusal(400, refusal.InvalidRequest)
		admin("alice", rewind, "", naming("", append(manyIDs(10_000), paid)...)).WantRefusal(400, refusal.InvalidRequest)
		admin("ann", rewind, "", naming("", paid, noted)).WantRefusal(404, refusal.NotFound)
		admin("audrey", rewind, "", naming("", paid)).WantRefusal(403, refusal.Forbidden)
		equal(t, "the sagas so far", admin("alice", "GET /sagas", "", "").Get("items.#.id"), `["order"]`)

		made := admin("alice", rewind, "", naming(`,"comment":"refund loop"`, paid, step, noted)).Want(200)
		id := made.Get("id")
		equal(t, "the rewind", made.Get("[agent,rewind.reviewer,rewind.comment,rewind.agents]"), `["","alice","refund loop",["acme-bot","globex-bot"]]`)
		g.AwaitState("alice", "/sagas/"+id, "needs_attention")
		up.WantHits(t, "POST /refunds", 2)
		for _, undone := range []string{paid, step} {
			equal(t, "the call", admin("ann", "GET /calls/{id}", undone, "").Get("[undo,undo_detail,rewind]"), `["done","undone","`+id+`"]`)
		}
		equal(t, "the list", admin("ann", "GET /calls?tool=pay&state=succeeded", "", "").Get("items.#.undo"), `["done","done"]`)
		equal(t, "the completed saga", admin("ann", "GET /sagas/{id}", "order", "").Get("[state,steps.0.undo,steps.0.rewind]"), `["completed","done","`+id+`"]`)
		equal(t, "a second preview", admin("ann", rewind, "", naming(dry, paid)).Get("items.0.[undo,error.code]"), `["done","conflict"]`)
		admin("ann", rewind, "", naming("", paid)).WantRefusal(409, refusal.Conflict)

		// The rewind has another tenant's call.
		equal(t, "ann's sagas", admin("ann", "GET /sagas", "", "").Get("items.#.id"), `["order"]`)
		equal(t, "its calls, for ann", admin("ann", "GET /calls?saga="+id, "", "").Get("items.#"), "0")
		equal(t, "its calls", admin("alice", "GET /calls?saga="+id, "", "").Get("items.#.undo"), `["missing","done","done"]`)
		up.WantHits(t, "POST /refunds", 2)
	})
}

func TestARewindTakesTheRoleThatApprovingWould(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "{wait: 0s}", "{wait: 0s, roles: [finance]}", "alice-token}", "alice-token, roles: [finance]}"))
	minor, major := g.Send(pay, small).Want(201).CallID(), g.Send(pay, large).WantHeld().CallID()
	g.Approve("alice", major).Want(200)
	g.Send(pay, large).Want(201)

	preview := g.Admin("carol", "POST /rewinds", naming(`,"dry_run":true`, minor, major)).Want(200)
	equal(t, "carol's preview", preview.Get("items.#.[undo,error.code,requests.#]"), `[["forbidden"],["ready",1]]`)
	g.Admin("carol", "POST /rewinds", naming("", minor, major)).WantRefusal(403, refusal.Forbidden)
	up.WantHits(t, "POST /refunds", 0)
	g.AwaitState("alice", "/sagas/"+g.Admin("alice", "POST /rewinds", naming("", minor, major)).Want(200).Get("id"), "compensated")
	up.WantHits(t, "POST /refunds", 2)
}
