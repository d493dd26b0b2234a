package breaker

import (
	"strconv"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newShop(after int) (*Set, *config.Upstream) {
	s, shop := NewSet(), &config.Upstream{Name: "shop", Timeout: 30 * time.Second, Breaker: config.Breaker{After: after}}
	s.Configure(&config.Config{Upstreams: map[string]*config.Upstream{"shop": shop}})
	return s, shop
}

func lost(to *config.Upstream, caller request.Caller) Sent {
	return Sent{To: to, Circuit: Circuit{Caller: caller}, Call: call.NewID(), Result: call.Result{Outcome: call.Unknown}}
}

func TestWhatATrialsResultDoesToItsCircuit(t *testing.T) {
	for name, c := range map[string]struct {
		result call.Result
		status int
		// wait is -1 where the circuit closes, and 0 where the next write is a trial.
		wait time.Duration
	}{
		"succeeded":          {call.Result{Outcome: call.Succeeded}, 200, -1},
		"refused":            {call.Result{Outcome: call.Failed}, 400, -1},
		"rate limited":       {call.Result{Outcome: call.NotSent}, 429, -1},
		"unknown":            {call.Result{Outcome: call.Unknown}, 502, 2 * time.Second},
		"a 503 as not sent":  {call.Result{Outcome: call.NotSent}, 503, 2 * time.Second},
		"no connection":      {call.Result{Outcome: call.NotSent, Cause: call.Unreachable}, 0, 2 * time.Second},
		"the claim in doubt": {call.Result{Outcome: call.NotSent, Cause: call.OwnerLost}, 0, 0},
	} {
		s, shop := newShop(1)
		sent, now := lost(shop, request.Caller{}), start.Add(time.Second)
		s.Observe(sent, start)
		sent.Trial, _ = s.Admit("shop", Circuit{}, now)
		sent.Result, sent.Status = c.result, c.status
		s.Observe(sent, now)
		got := time.Duration(-1)
		if trial, stop := s.Admit("shop", Circuit{}, now); stop != nil {
			got = stop.RetryAfter
		} else if trial != nil {
			got = 0
		}
		if got != c.wait {
			t.Errorf("%s: got %v, want %v", name, got, c.wait)
		}
	}
}

func TestATrialThatNeverEndsLosesItsPlace(t *testing.T) {
	s, shop := newShop(1)
	s.Observe(lost(shop, request.Caller{}), start)
	first, _ := s.Admit("shop", Circuit{}, start.Add(time.Second))
	if _, stop := s.Admit("shop", Circuit{}, start.Add(shop.Timeout)); first == nil || stop == nil {
		t.Fatal("there is not exactly one trial")
	}
	second, _ := s.Admit("shop", Circuit{}, start.Add(time.Minute))
	first.Release() // which must not free the second's place
	if _, stop := s.Admit("shop", Circuit{}, start.Add(time.Minute)); second == nil || stop == nil {
		t.Fatal("there is not exactly one trial after the first's time is up")
	}
}

func TestMemoryIsBounded(t *testing.T) {
	s, shop := newShop(1)
	for i := range maxCircuits + 50 {
		s.Observe(lost(shop, request.Caller{Credentials: strconv.Itoa(i)}), start.Add(time.Duration(i)))
	}
	var streak *Streak
	for range 3 * maxRemembered {
		streak = s.Observe(lost(shop, request.Caller{}), start.Add(time.Second))
	}
	if open := s.Statuses(start.Add(time.Second))["shop"].Open; open != maxCircuits || len(streak.Calls) != maxRemembered {
		t.Errorf("%d circuits, one of which remembers %d calls", open, len(streak.Calls))
	}
	if open := s.Statuses(start.Add(time.Hour))["shop"].Open; open != 0 {
		t.Errorf("%d circuits that nobody uses are counted", open)
	}
}

func TestASendThatOutlivesItsOutageStartsNoOther(t *testing.T) {
	failedAt := func(at time.Duration) Failure {
		return Failure{At: start.Add(at), QuietAt: start.Add(at + 90*time.Second)}
	}
	r := Record{Outage: &Outage{Since: start}}
	r.Outage.Fail(failedAt(0), true)
	recovered := start.Add(10 * time.Second)
	if !r.Advance(News{Answered: map[Circuit]time.Time{{}: recovered}}, recovered).Ended {
		t.Fatal("the outage has not ended")
	}
	if r.OutageOf(start.Add(5*time.Second), failedAt(35*time.Second)) == nil {
		t.Error("a send from during the outage is not part of it")
	}
	if r.OutageOf(recovered, failedAt(35*time.Second)) != nil || r.OutageOf(start, failedAt(time.Hour)) != nil {
		t.Error("a later failure is part of it")
	}
	if r.Advance(News{}, r.DueAt()); r.Outage != nil {
		t.Error("it is never forgotten")
	}
}
