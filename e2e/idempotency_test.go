package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

const (
	twoAgents = `
agents:
  bot: {token: bot-token, tenant: acme}
  other: {token: other-token, tenant: umbrella}
`
	token = "Gateway-Token"
)

// gated is an upstream that answers 201 only once it is released.
func gated(t *testing.T) (up *gatetest.Upstream, release func()) {
	gate, release := context.WithCancel(t.Context())
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/pay" {
			<-gate.Done()
		}
		gatetest.JSON(w, 201, `{"id":"slow"}`)
	}), release
}

func awaitHits(t *testing.T, up *gatetest.Upstream, prefix string, n int) {
	t.Helper()
	gatetest.Eventually(t, fmt.Sprintf("%d of %s", n, prefix), func() bool { return len(up.Hits(prefix)) >= n })
}

// overlapping sends n requests to a gated upstream's gateways, and returns their
// answers. It releases the upstream only once that has been reached and every
// request is being handled, which a gateway shows by answering "100 Continue".
func overlapping(t *testing.T, up *gatetest.Upstream, release func(), n int, request func(i int) *http.Request) []gatetest.Answer {
	t.Helper()
	var handling atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { handling.Add(1) }})
	arrived := make(chan gatetest.Answer, n)
	for i := range n {
		r := request(i).WithContext(ctx)
		r.Header.Set("Expect", "100-continue")
		go func() { arrived <- gatetest.Do(t, r) }()
	}
	gatetest.Eventually(t, "every request to be in a gateway", func() bool { return handling.Load() == int64(n) })
	awaitHits(t, up, "POST", 1)
	release()
	answers := make([]gatetest.Answer, n)
	for i := range answers {
		answers[i] = <-arrived
	}
	return answers
}

// scripted is an upstream that gives these statuses in turn, and then 201.
// For 0 it drops the connection.
func scripted(t *testing.T, statuses ...int) *gatetest.Upstream {
	var n atomic.Int32
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		i, status := int(n.Add(1)), 201
		if i <= len(statuses) {
			status = statuses[i-1]
		}
		if status == 0 {
			gatetest.Drop()
		}
		gatetest.JSON(w, status, fmt.Sprintf(`{"id":"obj_%d"}`, i))
	})
}

func TestCallersDoNotShareKeys(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ config, header, one, two string }{
		"agents":    {bank + twoAgents, token, "bot-token", "other-token"},
		"anonymous": {bank, "Authorization", "Bearer one", "Bearer two"},
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := gatetest.NewUpstream(t, nil)
				g := gatetest.StartOn(t, backend, up, c.config)
				var id string
				for range 2 {
					first := g.Send(pay, small, key, "1", c.header, c.one).Want(201)
					equal(t, "the first caller's", first.Get("id"), "obj_1")
					equal(t, "the second caller's", g.Send(pay, small, key, `"1"`, c.header, c.two).Want(201).Get("id"), "obj_2")
					id = first.CallID()
				}
				equal(t, "its own result", g.Send("GET /_gateway/calls/"+id, "", c.header, c.one).Want(200).Get("result.body.id"), "obj_1")
				g.Send("GET /_gateway/calls/"+id, "", c.header, c.two).WantRefusal(404, refusal.NotFound)
				up.WantHits(t, "POST", 2)
			})
		})
	}
}

func TestAKeyBelongsToOneRequest(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		g.Send(pay, small, key, "k").Want(201)
		for part, answer := range map[string]gatetest.Answer{
			"path":    g.Send("POST /bank/other", small, key, "k"),
			"query":   g.Send(pay+"?x=1", small, key, "k"),
			"body":    g.Send(pay, `{"amount":6}`, key, "k"),
			"headers": g.Send(pay, small, key, "k", "Stripe-Account", "acct_2"),
			"saga":    g.Send(pay, small, key, "k", saga, "s"),
		} {
			answer.WantRefusal(422, refusal.IdempotencyMismatch)
			if !strings.Contains(answer.Get("detail"), "in its "+part) || strings.Contains(answer.Body, "obj_1") {
				t.Errorf("for another %s: %s", part, answer.Body)
			}
		}
		g.Send(pay, `{ "amount": 5.0 }`, key, "k", "X-Request-Id", "2", "User-Agent", "retrier").Want(201)
		g.Send(pay, small, key, strings.Repeat("k", 256)).WantRefusal(400, refusal.InvalidRequest)
		equal(t, "the key upstream", up.WantHits(t, "", 1)[0].Header.Get(key), "k")
	})
}

func TestCopiesInFlightShareOneAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		key    func(int) string
	}{
		"one key":            {bank, func(int) string { return "k" }},
		"fresh keys, dedupe": {edited(bank, "    undo:", "    idempotency: {dedupe: 1m}\n    undo:"), func(i int) string { return fmt.Sprint(i) }},
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up, release := gated(t)
				g := gatetest.StartOn(t, backend, up, c.config)
				for _, answer := range overlapping(t, up, release, 50, func(i int) *http.Request { return g.Request(pay, small, key, c.key(i)) }) {
					equal(t, "the answer", answer.Want(201).Get("id"), "slow")
				}
				up.WantHits(t, "", 1)
			})
		})
	}
}

func TestDedupeEndsWithItsWindow(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := scripted(t, 402)
		g := gatetest.StartOn(t, backend, up, edited(bank, "    undo:", "    idempotency: {dedupe: 1ms, required: true}\n    undo:"))
		g.Send(pay, small).WantRefusal(400, refusal.IdempotencyKeyRequired)
		g.Send(pay, small, key, "1").Want(402)
		equal(t, "a failure is replayed to its key", g.Send(pay, small, key, "1").Want(402).Replayed(), true)
		id := g.Send(pay, small, key, "2").Want(201).CallID()
		windowEnd := entryOf(t, g, id, ledger.CallSucceeded).Time.Add(time.Millisecond)
		gatetest.Eventually(t, "the window to end", func() bool { return time.Now().After(windowEnd) })
		equal(t, "past the window", g.Send(pay, small, key, "3").Want(201).Replayed(), false)
		up.WantHits(t, "", 3)
	})
}

func TestASendOutlivesItsClient(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, release := gated(t)
		g := gatetest.StartOn(t, backend, up, bank)
		ctx, leave := context.WithCancel(t.Context())
		left := make(chan gatetest.Answer)
		go func() { left <- gatetest.Do(t, g.Request(pay, small, key, "k").WithContext(ctx)) }()
		awaitHits(t, up, "POST", 1)
		leave()
		<-left
		// The gateway counts the request once it has seen that its client is gone.
		awaitMetric(t, g, `toolgate_request_duration_seconds_count{upstream="bank"} 1`)
		release()
		equal(t, "the real answer", g.Send(pay, small, key, "k").Want(201).Get("id"), "slow")
		up.WantHits(t, "", 1)
	})
}

func TestACallPastItsDeadlineIsUnknownUntilItsAnswerComes(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, release := gated(t)
		g := gatetest.StartOn(t, backend, up, edited(bank, "30s", "2s"))
		id := g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown).CallID()
		g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown)
		release()
		g.AwaitState("alice", "/calls/"+id, "succeeded")
		equal(t, "a retry with no key", g.Send(pay, small).Want(201).CallID(), id)
		up.WantHits(t, "", 1)
		wantEvents(t, g, id, ledger.CallSending, ledger.CallUnknown, ledger.CallSucceeded)
	})
}

func TestA500BlocksTheSameWriteUntilAPersonResolvesIt(t *testing.T) {
	t.Parallel()
	for outcome, c := range map[string]struct {
		response     string
		status, hits int
		code         refusal.Code
	}{
		`succeeded`: {`,"response":{"id":"found"}`, 200, 1, ""},
		`failed`:    {``, 409, 1, refusal.ResultNotKept},
		`not_sent`:  {``, 201, 2, ""},
	} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := scripted(t, 500)
				g := gatetest.StartOn(t, backend, up, edited(bank, "30s", "2s"))
				id := g.Send(pay, small, key, "k").Want(500).CallID()
				for _, headers := range [][]string{{key, "k"}, {key, "new"}, {}, {"Authorization", "Bearer rotated"}, {saga, "s"}, {key, "k", "X-Other", "1"}} {
					detail := g.Send(pay, small, headers...).WantRefusal(502, refusal.OutcomeUnknown).Get("detail")
					equal(t, "its first words", strings.HasPrefix(detail, "MAY HAVE BEEN EXECUTED."), true)
				}
				gatetest.Eventually(t, "the resolution to be accepted", func() bool {
					return g.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"`+outcome+`"`+c.response+`}`).Status == 200
				})
				g.Admin("carol", "POST /calls/"+id+"/resolve", `{"outcome":"failed"}`).WantRefusal(409, refusal.Conflict)
				g.Send(pay, small, key, "new").WantRefusal(c.status, c.code)
				up.WantHits(t, "", c.hits)
			})
		})
	}
}

func TestARepeatableCallIsSettledOnlyBySuccess(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := scripted(t, 0, 400, 429)
		g := gatetest.StartOn(t, backend, up, edited(bank, "timeout: 30s", "repeatable: true"))
		id := g.Send(pay, small, key, "first").WantRefusal(502, refusal.OutcomeUnknown).CallID()
		for _, status := range []int{400, 429} {
			g.Send(pay, small, key, fmt.Sprint(status)).Want(status)
			equal(t, "the state", g.Admin("alice", "GET /calls/"+id, "").Get("state"), "unknown")
		}
		equal(t, "the call", g.Send(pay, small).Want(201).CallID(), id)
		equal(t, "a key that joined it", g.Send(pay, small, key, "400").Want(201).Replayed(), true)
		for _, hit := range up.WantHits(t, "", 4) {
			equal(t, "the key upstream", hit.Header.Get(key), "first")
		}
	})
}

func TestStatusesThatMeanNotSentFreeTheKey(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := scripted(t, 401, 408, 425, 429)
		g := gatetest.StartOn(t, backend, up, bank)
		for _, status := range []int{401, 408, 425, 429, 201, 201} {
			g.Send(pay, small, key, "k").Want(status)
		}
		up.WantHits(t, "", 5)
	})
}

func TestAnExistingCallAnswersBeforeANewPolicy(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		g.Send(pay, small, key, "k").Want(201)
		g.Edit("match: POST /pay", "match: POST /pay\n    risk: deny")
		equal(t, "the retry", g.Send(pay, small, key, "k").Want(201).Replayed(), true)
		g.Send(pay, small, key, "other").WantRefusal(403, refusal.Denied)
		up.WantHits(t, "", 1)
	})
}

func TestInjectedCredentialsKeepAgentsKeysApart(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "timeout: 30s", "headers: {Authorization: Bearer real}")+twoAgents)
		g.Send(pay, small, key, "1").WantRefusal(401, refusal.Unauthenticated)
		g.Send(pay, small, key, "1", token, "wrong", "Authorization", "Bearer real").WantRefusal(401, refusal.Unauthenticated)
		g.Send(pay, small, key, "1", token, "bot-token", "Authorization", "Bearer placeholder").Want(201)
		g.Send(pay, small, key, "1", "Authorization", "token other-token").Want(201)
		hits := up.WantHits(t, "", 2)
		if hits[0].Header.Get(key) == hits[1].Header.Get(key) {
			t.Errorf("both went under the key %q", hits[0].Header.Get(key))
		}
		for _, hit := range hits {
			equal(t, "the credential", fmt.Sprint(hit.Header["Authorization"]), "[Bearer real]")
			equal(t, "an agent's token went upstream", strings.Contains(fmt.Sprint(hit.Header), "-token"), false)
		}
	})
}

func TestAReplayHasAllButTheCookieAndIsDecodedIfNeedBe(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		const body = `{"id":"zipped"}`
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
			for name, value := range map[string]string{"Set-Cookie": "session=1", "Location": "/pay/1", "ETag": `"v1"`, "Content-Encoding": "gzip"} {
				w.Header().Set(name, value)
			}
			gatetest.JSON(w, 201, gzipped(body))
		})
		g := gatetest.StartOn(t, backend, up, bank)
		first := g.Send(pay, small, key, "k", saga, "s", "Accept-Encoding", "br, gzip").Want(201)
		equal(t, "the first cookie", first.Header.Get("Set-Cookie"), "session=1")
		for accept, want := range map[string]string{"gzip": gzipped(body), "": body, "gzip;q=0": body} {
			replay := g.Send(pay, small, key, "k", saga, "s", "Accept-Encoding", accept).Want(201)
			equal(t, "the body", replay.Body, want)
			equal(t, "its headers", fmt.Sprint(replay.Header["Set-Cookie"], replay.Header["Location"], replay.Header["Etag"]), `[] [/bank/pay/1] ["v1"]`)
		}
		g.Send("POST /_gateway/sagas/s/abort?wait=20s", "").Want(200)
		equal(t, "the undo", up.WantHits(t, "POST /refunds", 1)[0].Body, `{"payment":"zipped"}`)
		equal(t, "what a step asks for", up.WantHits(t, "POST /pay", 1)[0].Header.Get("Accept-Encoding"), "gzip")
	})
}

func TestAnAnswerOverTheLimitIsGivenOnce(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	for _, sized := range []bool{true, false} {
		for _, size := range []int{limit, limit + 1, 3 * limit} {
			t.Run(fmt.Sprintf("%d bytes, sized %t", size, sized), func(t *testing.T) {
				gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
					text := strings.Repeat("0123456789abcdef", size/16+1)[:size]
					up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
						if sized {
							w.Header().Set("Content-Length", fmt.Sprint(size))
						}
						fmt.Fprint(w, text)
					})
					g := gatetest.StartOn(t, backend, up, bank)
					equal(t, "the first answer is whole", g.Send(pay, small, key, "k").Want(200).Body == text, true)
					if retry := g.Send(pay, small, key, "k"); size == limit {
						equal(t, "the replay is whole", retry.Want(200).Body == text, true)
					} else {
						equal(t, "it says that the call ran", strings.HasPrefix(retry.WantRefusal(409, refusal.ResultNotKept).Get("detail"), "EXECUTED"), true)
					}
					up.WantHits(t, "", 1)
				})
			})
		}
	}
}
