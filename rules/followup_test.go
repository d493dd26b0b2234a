package rules

import (
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

func TestOutcome(t *testing.T) {
	policy := mustCompile(t, `    outcome:
      succeeded: {status: {in: [200, 409]}}
      failed: {response.ok: {ne: true}}
      unknown: {response.state: {eq: pending}}
      not_sent: {response.error: {eq: busy}}
`)
	tool, scope := match(t, policy, newRequest("POST /pay", "{}"))
	if !tool.ReadsAnswer() {
		t.Error("ReadsAnswer is false")
	}
	for _, c := range []struct {
		answer *request.Answer
		want   call.State
	}{
		{answer(409, `{}`), call.Succeeded},
		{answer(201, `{"ok":false}`), call.Failed},
		{answer(503, `{"error":"busy"}`), call.NotSent},
		{answer(202, `{"state":"pending"}`), call.Unknown},
		{answer(200, `{"ok":false}`), call.Failed},
		{answer(200, `{"state":"pending"}`), call.Unknown},
		{answer(201, `{"ok":true}`), ""},
		{answer(201, `{}`), ""},
		{answer(201, `{"ok":1}`), ""},
		{answer(201, `<html>`), ""},
		{&request.Answer{Status: 201, Partial: true}, ""},
	} {
		scope.Answer = c.answer
		if got, decided := tool.Outcome(scope); got != c.want || decided != (c.want != "") {
			t.Errorf("%d %s: got %q, want %q", c.answer.Status, c.answer.Body, got, c.want)
		}
	}
	for condition, want := range map[string]bool{
		`{status: {eq: 409}}`:                            false,
		`{response_header.x-ok: {eq: 1}}`:                false,
		`{any: [{response_text: {contains: done}}]}`:     true,
		`{body.id: {eq: "{{response.id}}"}}`:             true,
		`{expr: "status == 200 && has(response.error)"}`: true,
	} {
		if got := mustCompile(t, pay("outcome: {failed: "+condition+"}")).Tool("shop", "pay").ReadsAnswer(); got != want {
			t.Errorf("ReadsAnswer with %s: got %v", condition, got)
		}
	}
}

func TestUndo(t *testing.T) {
	policy := mustCompile(t, `tools:
  pay:
    match: POST /pay
    undo:
      - request: "DELETE /holds/{{response.id}}"
        if: {response.captured: {eq: false}}
        done: [404]
      - request: POST /refunds
        if: {response.captured: {ne: false}}
        body: {charge: "{{response.id}}", amount: "{{body.amount}}"}
`)
	tool, scope := match(t, policy, newRequest("POST /pay", `{"amount":10.50}`, "Stripe-Account: acct_1", "User-Agent: sdk"))
	undo := func(body string) ([]UndoRequest, error) {
		scope.Answer = answer(200, body)
		return tool.Undo(scope)
	}
	for id, want := range map[string]string{
		`21000000`: "/holds/21000000", `9007199254740993`: "/holds/9007199254740993", `"a/b"`: "/holds/a%2Fb",
	} {
		got, err := undo(`{"captured":false,"id":` + id + `}`)
		if err != nil || len(got) != 1 || got[0].Request.Path != want || !got[0].Repeatable || len(got[0].Done) != 1 {
			t.Errorf("id %s: got %+v, %v", id, got, err)
		}
	}
	for _, body := range []string{`{"captured":false,"id":".."}`, `{"captured":false}`} {
		if got, err := undo(body); got != nil || err == nil || !strings.Contains(err.Error(), "response.id") {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
	got, err := undo(`{"captured":true,"id":7}`)
	if err != nil || len(got) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	sent := got[0].Request
	if string(sent.Body) != `{"charge":7,"amount":10.50}` || sent.Upstream != "shop" || got[0].Repeatable ||
		sent.Header.Get("Stripe-Account") != "acct_1" || sent.Header.Get("User-Agent") != "" {
		t.Errorf("got %+v with body %s", got[0], sent.Body)
	}
	if got, err := undo(`{"id":7}`); len(got) != 0 || err != nil {
		t.Errorf("a missing field made an action apply: %+v, %v", got, err)
	}
}

func TestBeforeAndUnchanged(t *testing.T) {
	policy := mustCompile(t, `tools:
  merge:
    match: PUT /pulls/{id}/merge
    before: "GET /pulls/{{path.id}}"
    unchanged: [before.version, before.labels, before.files.#.sha]
    rules: [{if: {before.base: {eq: main}}, risk: high, reason: MAIN}]
  plain: {match: PUT /plain}
`)
	tool, scope := match(t, policy, newRequest("PUT /pulls/a%2Fb/merge", "{}"))
	if read, err := tool.Before(scope); err != nil || read.Method != http.MethodGet || read.Path != "/pulls/a%2Fb" {
		t.Errorf("got %+v, %v", read, err)
	}
	if read, err := policy.Tool("shop", "plain").Before(scope); read != nil || err == nil {
		t.Errorf("a tool without before: %+v, %v", read, err)
	}
	for before, want := range map[*request.Answer]string{
		answer(200, `{"base":"main"}`): "high", answer(200, `{"base":"dev"}`): "low", nil: "high",
	} {
		scope.Before = before
		if verdict, err := tool.Judge(scope); err != nil || verdict.Risk.String() != want {
			t.Errorf("before %+v: got %v, %v; want %s", before, verdict.Risk, err, want)
		}
	}

	held, now := *scope, *scope
	held.Before = answer(200, `{"version":1,"labels":["a"],"files":[{"sha":"x"}],"seen":1}`)
	for body, want := range map[string]string{
		`{"seen":2, "version":1.0, "labels":[ "a" ], "files":[{"sha":"x"}]}`: "",
		`{"version":2,"labels":["a"],"files":[{"sha":"x"}]}`:                 "before.version",
		`{"version":"1","labels":["a"],"files":[{"sha":"x"}]}`:               "before.version",
		`{"labels":["a"],"files":[{"sha":"x"}]}`:                             "before.version",
		`{"version":1,"labels":["A"],"files":[{"sha":"x"}]}`:                 "before.labels",
		`{"version":1,"labels":["a"],"files":[{"sha":"x"},{"sha":"y"}]}`:     "before.files.#.sha",
		`<html>`: "before.version",
	} {
		now.Before = answer(200, body)
		if got := tool.Changed(&held, &now); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	held.Before, now.Before = nil, nil
	if tool.Changed(&held, &now) == "" {
		t.Error("two failed reads count as no change")
	}
}

func TestReconcile(t *testing.T) {
	policy := mustCompile(t, pay(`reconcile: {request: "GET /charges?key={{call.key}}", result: response.0,
    succeeded: {response.0.key: {eq: "{{call.key}}"}},
    failed: {response.0.state: {eq: declined}},
    not_sent: {any: [{status: {eq: 404}}, {response.0.state: {eq: absent}}]}}`))
	tool, scope := match(t, policy, newRequest("POST /pay", "{}"))
	scope.Key = "k&1"
	if probe, err := tool.Probe(scope); err != nil || probe.Query != "key=k%261" {
		t.Errorf("got %+v, %v", probe, err)
	}
	if probe, err := policy.Tool("shop", "").Probe(scope); probe != nil || err != nil {
		t.Errorf("a tool without reconcile: %+v, %v", probe, err)
	}
	scope.Answer = answer(200, `[{"key":"k&1","id":9007199254740993}]`)
	state, result := tool.Reconcile(scope)
	if state != call.Succeeded || result.Status != 200 || string(result.Body) != `{"key":"k&1","id":9007199254740993}` {
		t.Errorf("got %s, %+v", state, result)
	}
	for probed, want := range map[*request.Answer]call.State{
		answer(200, `[{"state":"declined"}]`):             call.Failed,
		answer(200, `[{"key":"k&1","state":"declined"}]`): call.Failed,
		answer(404, `{}`): call.NotSent,
		answer(200, `[{"key":"k&1","state":"absent"}]`): call.Unknown,
		answer(200, `[]`):                   call.Unknown,
		answer(200, ``):                     call.Unknown,
		answer(200, `[{"key":"other"}]`):    call.Unknown,
		answer(200, `[{"key":"K&1"}]`):      call.Unknown,
		answer(500, `[{"state":"absent"}]`): call.Unknown,
		answer(429, `[{"state":"absent"}]`): call.Unknown,
		answer(400, `[{"key":"k&1"}]`):      call.Unknown,
		nil:                                 call.Unknown,
	} {
		scope.Answer = probed
		if state, result := tool.Reconcile(scope); state != want || result != nil {
			t.Errorf("%+v: got %s, %+v; want %s", probed, state, result, want)
		}
	}
}

func TestAnUndoIsNotSkippedOnDoubt(t *testing.T) {
	policy := mustCompile(t, pay(`undo: {request: POST /refunds, if: {response.captured: {eq: true}}}`))
	tool, scope := match(t, policy, newRequest("POST /pay", "{}"))
	for _, unreadable := range []*request.Answer{{Status: 200, Partial: true}, answer(200, `{"captured":"secret"}`)} {
		scope.Answer = unreadable
		got, err := tool.Undo(scope)
		if got != nil || err == nil || !strings.Contains(err.Error(), "response.captured") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %+v, %v", unreadable, got, err)
		}
	}
}
