package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// obliging answers a payment with the status and the headers that its query names.
func obliging(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	status, _ := strconv.Atoi(query.Get("status"))
	for name := range query {
		w.Header().Set(name, query.Get(name))
	}
	w.WriteHeader(max(status, http.StatusOK))
}

func stateOf(g *gatetest.Gateway, answer gatetest.Answer) call.State {
	return call.State(g.Admin("alice", "GET /calls/"+answer.CallID(), "").Get("state"))
}

func TestWhatAnAnswerProvesDecidesItsRetry(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, obliging)
	g := gatetest.Start(t, up, edited(bank, "timeout: 30s", "timeout: 30s, breaker: false")) // the unknown ones may come in a row
	for query, want := range map[string]call.State{
		"status=202":                           call.Succeeded,
		"status=303&Location=/done":            call.Succeeded,
		"status=403":                           call.Failed,
		"status=409":                           call.Failed,
		"status=409&Stripe-Should-Retry=false": call.Failed,
		"status=409&Stripe-Should-Retry=true":  call.NotSent,
		"status=403&WWW-Authenticate=Bearer+error%3Dinsufficient_scope": call.NotSent,
		"status=403&Retry-After=60":                                     call.NotSent,
		"status=421":                                                    call.NotSent,
		"status=500&Stripe-Should-Retry=true":                           call.Unknown,
		"status=503&Retry-After=1":                                      call.Unknown,
		"status=207":                                                    call.Unknown,
		"status=301&Location=/done":                                     call.Unknown,
		"status=302&Location=/done":                                     call.Unknown,
		"status=307&Location=/done":                                     call.Unknown,
		"status=308&Location=/done":                                     call.Unknown,
		"status=499":                                                    call.Unknown,
	} {
		line := pay + "?" + query + "&end"
		equal(t, query, stateOf(g, g.Send(line, small, key, query)), want)
		retry, sends := g.Send(line, small, key, query), 1
		if want == call.NotSent {
			sends = 2
		}
		equal(t, query+": the retry is a replay", retry.Replayed(), want == call.Succeeded || want == call.Failed)
		up.WantHits(t, "POST /pay?"+query+"&end", sends)
	}
}

func TestARedirectAfterTheEffectKeepsItsBudgetAndItsSagaOpenToDoubt(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, obliging)
	g := gatetest.Start(t, up, bank+`
budgets: {all: {tools: [pay], sum: body.amount, limit: 7, window: 1h, risk: deny}}
sagas: {settle_wait: 1ms}
`)
	id := g.Send(pay+"?status=302&Location=/thanks", small, saga, "s").Want(302).CallID()
	g.AwaitState("alice", "/sagas/s", "needs_attention")
	g.Send(pay, small).WantRefusal(429, refusal.BudgetExceeded)
	page := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls/"+id, "", "Authorization", "Bearer alice-token"))
	const advice = "outcome: {succeeded: {status: {eq: 302}}}"
	equal(t, "the page suggests the setting", strings.Contains(page.Body, advice), true)

	g.Edit("    match: POST /pay\n", "    match: POST /pay\n    "+advice+"\n")
	equal(t, "with it", stateOf(g, g.Send(pay+"?status=302", `{"amount":1}`).Want(302)), call.Succeeded)
}

func TestOnlyARedirectToTheOtherSlashIsFollowed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, path, location string
		status               int
		followedTo           string
	}{
		{"a slash added", "/pay?a=1", "/pay/?a=1", 307, "/pay/?a=1"},
		{"a slash dropped", "/pay/", "/pay", 308, "/pay"},
		{"an absolute address", "/pay", "http://HOST/pay/", 307, "/pay/"},
		{"the scheme of a proxy", "/pay", "https://HOST/pay/", 307, "/pay/"},
		{"a relative address", "/a%20b/pay", "pay/", 307, "/a%20b/pay/"},
		{"another host", "/pay", "http://elsewhere.test/pay/", 307, ""},
		{"another port", "/pay", "http://127.0.0.1:1/pay/", 307, ""},
		{"another query", "/pay?a=1", "/pay/", 307, ""},
		{"another path", "/pay", "/pay/7", 307, ""},
		{"the same path", "/pay", "/pay", 307, ""},
		{"no address", "/pay", "", 307, ""},
		{"a 302", "/pay", "/pay/", 302, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI != c.path {
					gatetest.JSON(w, 201, `{"id":"paid"}`)
					return
				}
				w.Header().Set("Location", strings.Replace(c.location, "HOST", r.Host, 1))
				w.WriteHeader(c.status)
			})
			g := gatetest.Start(t, up, strings.Replace(bank, "timeout: 30s", "timeout: 30s, unmatched: {write: low}", 1))
			answer := g.Send("POST /bank"+c.path, small, key, "k")
			if c.followedTo == "" {
				equal(t, "the state", stateOf(g, answer.Want(c.status)), call.Unknown)
				up.WantHits(t, "POST", 1)
				return
			}
			equal(t, "the state", stateOf(g, answer.Want(201)), call.Succeeded)
			second := up.WantHits(t, "POST", 2)[1]
			equal(t, "the second request", fmt.Sprint(second.Line, " ", second.Header.Get(key), " ", second.Body), "POST "+c.followedTo+" k "+small)
		})
	}
}

func TestARedirectIsFollowedOnceAndForAnUndoToo(t *testing.T) {
	t.Parallel()
	var bounce atomic.Bool
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch path, slashed := strings.CutSuffix(r.URL.Path, "/"); {
		case !slashed:
			http.Redirect(w, r, path+"/", http.StatusTemporaryRedirect)
		case bounce.Load():
			http.Redirect(w, r, path, http.StatusTemporaryRedirect)
		default:
			gatetest.JSON(w, 201, `{"id":"paid"}`)
		}
	})
	g := gatetest.Start(t, up, bank)
	g.Approve("alice", g.Send(pay, large, saga, "s").WantHeld().CallID()).Want(200)
	g.Send(pay, large, saga, "s").Want(201)
	abort(g, "compensated")
	equal(t, "the requests", strings.Join(up.Lines(), ", "), "POST /pay, POST /pay/, POST /refunds, POST /refunds/")

	g.Send("GET /bank/balance", "").Want(307)
	up.WantHits(t, "GET", 1)

	bounce.Store(true)
	equal(t, "a loop", stateOf(g, g.Send(pay, small).Want(307)), call.Unknown)
	up.WantHits(t, "POST /pay", 4)
}

func TestARedirectThatAnOutcomeTakesForWorkIsNotFollowed(t *testing.T) {
	t.Parallel()
	for state, undone := range map[call.State]string{call.Succeeded: "compensated", call.Unknown: "needs_attention"} {
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", r.URL.Path+"/")
			gatetest.JSON(w, http.StatusTemporaryRedirect, `{"id":"paid"}`)
		})
		g := gatetest.Start(t, up, edited(bank, "timeout: 30s", "outcome: {"+string(state)+": {status: {eq: 307}}}"))
		equal(t, "the call", stateOf(g, g.Send(pay, small, saga, "s").Want(307)), state)
		equal(t, "the saga", aborted(g).Get("state"), undone)
		up.WantHits(t, "POST /pay", 1)
		up.WantHits(t, "POST /refunds/", 0)
	}
}

func TestAnUndoneStepSaysSoWhenItIsPolled(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	id := g.Send(pay, small, saga, "s").Want(201).CallID()
	poll := func() gatetest.Answer { return g.Send("GET /_gateway/calls/"+id, "").Want(200) }
	equal(t, "while it stands", poll().Get("undo")+poll().Get("detail"), "")

	abort(g, "compensated")
	equal(t, "the undo", poll().Get("undo"), "done")
	equal(t, "in words", strings.Contains(poll().Get("detail"), "it was undone"), true)
	equal(t, "for a reviewer", g.Admin("alice", "GET /calls/"+id, "").Get("undo"), "done")
	equal(t, "in the list", g.Admin("alice", "GET /calls", "").Get("items.0.undo"), "done")
	history := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls", "", "Authorization", "Bearer alice-token"))
	equal(t, "in the history", strings.Contains(history.Body, ">undone<"), true)
}

func TestAnApprovedCallWaitsInTheInboxUntilSomeoneSendsIt(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		page := func(path string) string {
			return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+path, "", "Authorization", "Bearer alice-token")).Want(200).Body
		}
		id := g.Send(pay, large).WantHeld().CallID()
		g.Admin("alice", "POST /calls/"+id+"/run", "").WantRefusal(409, refusal.Conflict)
		g.Approve("alice", id).Want(200)
		for _, want := range []string{id, "waiting for its agent", "expires in"} {
			equal(t, "the inbox has "+want, strings.Contains(page("/"), want), true)
		}
		equal(t, "its page offers to run it", strings.Contains(page("/calls/"+id), "/calls/"+id+"/run"), true)
		up.WantHits(t, "POST", 0)

		g.Admin("carol", "POST /calls/"+id+"/run", "").Want(200)
		g.AwaitState("alice", "/calls/"+id, "succeeded")
		g.Admin("carol", "POST /calls/"+id+"/run", "").WantRefusal(409, refusal.Conflict)
		equal(t, "the inbox still has it", strings.Contains(page("/"), id), false)
		equal(t, "the agent's retry", g.Send(pay, large).Want(201).CallID(), id)
		up.WantHits(t, "POST", 1)
		wantEvents(t, g, id, "call.held", "call.approved", "call.run_requested", "call.sending", "call.succeeded")
	})
}

func TestAHeldReadSpendsItsApprovalOnARedirect(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, obliging)
	g := gatetest.Start(t, up, bank+"  export: {match: GET /export, risk: high}\n")
	const export = "GET /bank/export?status=302&Location=/file"
	g.Approve("alice", g.Send(export, "").WantHeld().CallID()).Want(200)
	equal(t, "the state", stateOf(g, g.Send(export, "").Want(302)), call.Succeeded)
	equal(t, "the retry is a replay", g.Send(export, "").Want(302).Replayed(), true)
	up.WantHits(t, "GET", 1)

	g.Send(pay, small).Want(200)
	g.Send(export, "").WantHeld() // what it read may have changed
}
