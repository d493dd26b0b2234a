package trial

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

func TestReplayFillsBudgetsAsTimeGoesBy(t *testing.T) {
	replay := policyOf(t, shop).NewReplay()
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	// Every call passed when it was made. The budget now allows 100 an hour.
	for _, c := range slices.Backward([]struct {
		id, agent, path string
		minute, amount  int
		state           call.State
	}{
		{"first", "bot", "/refunds", 0, 60, call.Succeeded},
		{"failed, so given back", "bot", "/refunds", 1, 40, call.Failed},
		{"fits exactly", "bot", "/refunds", 2, 40, call.Unknown},
		{"over", "bot", "/refunds", 30, 50, call.Succeeded},
		{"over, with the held call", "bot", "/refunds", 70, 60, call.Failed},
		{"in a new window", "bot", "/refunds", 100, 100, call.Succeeded},
		{"of a former agent", "gone", "/refunds", 101, 0, call.Succeeded},
		{"without a key", "bot", "/keyed", 102, 0, call.Succeeded},
		{"shadowed", "bot", "/watched", 103, 0, call.Succeeded},
	}) {
		at := start.Add(time.Duration(c.minute) * time.Minute)
		replay.Add(
			&call.Call{ID: call.ID(c.id), Key: c.id, State: c.state, Caller: request.Caller{Agent: c.agent}, Risk: config.Low, CreatedAt: at, Send: &call.Send{At: at}},
			&request.Request{Upstream: "shop", Method: http.MethodPost, Path: c.path, Header: http.Header{"Idempotency-Key": {"k"}}, Body: fmt.Appendf(nil, `{"amount":%d}`, c.amount)},
			nil,
		)
	}
	var got []string
	for _, change := range replay.Changes() {
		got = append(got, fmt.Sprintf("%s: %s", change.Call, change.Now.Verdict))
	}
	want := []string{"over: held", "over, with the held call: held", "of a former agent: refused", "without a key: refused", "shadowed: passed"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestACallHeldForItsTwinIsNoChange(t *testing.T) {
	replay := policyOf(t, shop).NewReplay()
	replay.Add(
		&call.Call{State: call.Held, Caller: request.Caller{Agent: "bot"}, Risk: config.High, Hold: &approvals.Hold{Quorum: 1}, Twin: &call.Twin{Call: "earlier"}},
		&request.Request{Upstream: "shop", Method: http.MethodPost, Path: "/refunds", Body: []byte(`{"amount":1}`)},
		nil,
	)
	if changes := replay.Changes(); len(changes) > 0 {
		t.Errorf("got %+v", changes)
	}
}

func TestGrantsAndCounterOffersAreNoChangeOfPolicy(t *testing.T) {
	replay, bot := policyOf(t, shop).NewReplay(), request.Caller{Agent: "bot"}
	for path, rec := range map[string]*call.Call{
		"/unmatched": {State: call.Succeeded, Caller: bot, Risk: config.High, Grant: &call.GrantUse{ID: "g"}},
		"/refunds":   {State: call.Approved, Caller: bot, Risk: config.Low, Hold: &approvals.Hold{Proposed: true}},
	} {
		replay.Add(rec, &request.Request{Upstream: "shop", Method: http.MethodPost, Path: path, Body: []byte(`{"amount":1}`)}, nil)
	}
	if changes := replay.Changes(); len(changes) > 0 {
		t.Errorf("got %+v", changes)
	}
}
