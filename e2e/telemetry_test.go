package e2e

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

func adminGet(t *testing.T, g *gatetest.Gateway, path string) gatetest.Answer {
	return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+path, ""))
}

// awaitMetric waits for a scrape that has all these lines, and returns it.
func awaitMetric(t *testing.T, g *gatetest.Gateway, lines ...string) (scrape string) {
	t.Helper()
	for _, line := range lines {
		gatetest.Eventually(t, line, func() bool {
			scrape = adminGet(t, g, "/metrics").Body
			return strings.Contains(scrape, "\n"+line+"\n")
		})
	}
	return scrape
}

func dropMarked(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Drop") != "" {
		gatetest.Drop()
	}
	gatetest.JSON(w, http.StatusCreated, "{}")
}

func TestMetricsCountVerdictsAndWhatWaits(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, dropMarked), bank)
		g.Send(pay, small, key, "hush", saga, "hush").Want(201)
		g.Send(pay, small, key, "hush", saga, "hush").Want(201)
		g.Send("POST /_gateway/sagas/hush/abort?wait=20s", "").Want(200) // the answer had no id to refund
		g.Send(pay, large).WantHeld()
		g.Send(pay, `{"amount":7}`, "X-Drop", "hush").WantRefusal(502, refusal.OutcomeUnknown)
		for i := range 3 {
			g.Send(fmt.Sprintf("GET /bank/hush%d?hush", i), "").Want(201)
			g.Send(fmt.Sprintf("HUSH%d /hush%d", i, i), "").WantRefusal(404, refusal.NotFound)
		}
		backlog := []string{`toolgate_calls{state="held"} 1`, `toolgate_calls{state="unknown"} 1`, `toolgate_calls{state="approved"} 0`,
			`toolgate_sagas{state="needs_attention"} 1`, `toolgate_oldest_call_age_seconds{state="approved"} 0`}
		scrape := awaitMetric(t, g, append(backlog,
			`toolgate_requests_total{outcome="succeeded",risk="low",tool="pay",upstream="bank"} 1`,
			`toolgate_requests_total{outcome="replayed",risk="low",tool="pay",upstream="bank"} 1`,
			`toolgate_requests_total{outcome="approval_required",risk="high",tool="pay",upstream="bank"} 1`,
			`toolgate_requests_total{outcome="outcome_unknown",risk="low",tool="pay",upstream="bank"} 1`,
			`toolgate_requests_total{outcome="passed",risk="low",tool="",upstream="bank"} 3`,
			`toolgate_requests_total{outcome="not_found",risk="",tool="",upstream=""} 3`,
			`toolgate_request_duration_seconds_count{upstream="bank"} 7`, "toolgate_commit_failures_total 0", "toolgate_ready 1")...)
		equal(t, "an agent's text is in the metrics", strings.Contains(strings.ToLower(scrape), "hush"), false)
		for _, name := range []string{`oldest_call_age_seconds{state="held"}`, "commit_duration_seconds_sum", "ledger_seal_lag_seconds"} {
			equal(t, name+" is above 0", regexp.MustCompile(`\ntoolgate_`+regexp.QuoteMeta(name)+` [0.]*[1-9]`).MatchString(scrape), true)
		}
		g.Send("GET /metrics", "").WantRefusal(404, refusal.NotFound)

		g.Restart()
		awaitMetric(t, g, backlog...)
	})
}

func TestAlertsAndDocsNameRealMetrics(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	g.Send(pay, small).Want(201)
	scrape := awaitMetric(t, g, `toolgate_request_duration_seconds_count{upstream="bank"} 1`)
	alerts, err := os.ReadFile("../deploy/alerts.yaml")
	equal(t, "reading the alerts", err, nil)
	docs, err := os.ReadFile("../docs/operations.md")
	equal(t, "reading the docs", err, nil)
	for _, name := range regexp.MustCompile(`toolgate_[a-z_]+`).FindAllString(string(alerts), -1) {
		equal(t, name+" exists", regexp.MustCompile(`\n`+name+`[ {]`).MatchString(scrape), true)
	}
	for _, match := range regexp.MustCompile(`# TYPE (toolgate_\w+)`).FindAllStringSubmatch(scrape, -1) {
		equal(t, match[1]+" is documented", strings.Contains(string(docs), "`"+match[1]+"`"), true)
	}
}

func TestAStoreThatOnlyReadsIsNotReady(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	awaitReadiness := func(status int) {
		gatetest.Eventually(t, fmt.Sprint("/readyz to answer ", status), func() bool { return adminGet(t, g, "/readyz").Status == status })
	}
	awaitReadiness(200)
	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	awaitReadiness(503)
	adminGet(t, g, "/healthz").Want(200)
	scrape := awaitMetric(t, g, "toolgate_ready 0")
	equal(t, "no failure is counted", strings.Contains(scrape, "toolgate_commit_failures_total 0\n"), false)
	g.Store.Break(nil)
	awaitReadiness(200)
}

func TestReadinessChecksShareAWriteThatHangs(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	var trials atomic.Int32
	release := make(chan struct{})
	defer close(release)
	g.Store.Break(func(change *store.Change) storetest.Fault {
		if len(change.Puts) == 1 && change.Puts[0].Key == "y" {
			trials.Add(1)
			<-release
		}
		return storetest.None
	})
	for range 5 {
		equal(t, "/readyz", adminGet(t, g, "/readyz").Status, 503)
	}
	equal(t, "trial writes", trials.Load(), 1)
}

const (
	callersTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan   = "00f067aa0ba902b7"
	callersParent = "00-" + callersTrace + "-" + callersSpan + "-01"
)

func collectedSpans(t *testing.T, otlp *gatetest.Upstream) (spans []*tracepb.Span) {
	for _, hit := range otlp.Hits("POST /v1/traces") {
		equal(t, "the collector's key", hit.Header.Get("X-Key"), "k")
		equal(t, "an agent's text is in a span", strings.Contains(strings.ToLower(hit.Body), "hush"), false)
		var export collector.ExportTraceServiceRequest
		equal(t, "decoding an export", proto.Unmarshal([]byte(hit.Body), &export), nil)
		spans = append(spans, export.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()...)
	}
	return spans
}

func startTraced(t *testing.T, percent int) (g *gatetest.Gateway, up, otlp *gatetest.Upstream) {
	up, otlp = gatetest.NewUpstream(t, dropMarked), gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) {})
	return gatetest.Start(t, up, bank+fmt.Sprintf("tracing: {url: %q, headers: {X-Key: k}, percent: %d}", otlp.URL, percent)), up, otlp
}

func TestTracesContinueTheCallers(t *testing.T) {
	t.Parallel()
	g, up, otlp := startTraced(t, 100)
	// Each attempt has a span of its own, and must still be the same call.
	id := g.Send(pay+"?hush", `{"amount":2000,"note":"hush"}`, saga, "hush").WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	g.Send(pay+"?hush", `{"amount":2000,"note":"hush"}`, saga, "hush", "Traceparent", callersParent, "Tracestate", "a=b").Want(201)
	g.Send(pay, small, "X-Drop", "hush").WantRefusal(502, refusal.OutcomeUnknown)
	g.Send("HUSH /hush", "").WantRefusal(404, refusal.NotFound)
	g.Stop()

	byOutcome := map[string]*tracepb.Span{}
	for _, span := range collectedSpans(t, otlp) {
		for _, attribute := range span.GetAttributes() {
			if attribute.GetKey() == "toolgate.outcome" {
				byOutcome[attribute.GetValue().GetStringValue()] = span
			}
		}
	}
	equal(t, "spans", len(byOutcome), 4)
	ran := byOutcome["succeeded"]
	equal(t, "its name", ran.GetName(), "POST pay")
	equal(t, "its trace", hex.EncodeToString(ran.GetTraceId()), callersTrace)
	equal(t, "its parent", hex.EncodeToString(ran.GetParentSpanId()), callersSpan)
	equal(t, "it names its call", strings.Contains(ran.String(), id), true)
	sent := up.Hits("POST /pay")[0].Header
	equal(t, "the upstream's parent", sent.Get("Traceparent"), fmt.Sprintf("00-%s-%x-01", callersTrace, ran.GetSpanId()))
	equal(t, "the upstream's state", sent.Get("Tracestate"), "a=b")
	equal(t, "an unknown call's status", byOutcome["outcome_unknown"].GetStatus().GetCode(), tracepb.Status_STATUS_CODE_ERROR)
	equal(t, "a hold's status", byOutcome["approval_required"].GetStatus().GetCode(), tracepb.Status_STATUS_CODE_UNSET)
}

func TestSamplingFollowsTheCaller(t *testing.T) {
	t.Parallel()
	g, _, otlp := startTraced(t, 0)
	g.Send(pay, small).Want(201)
	g.Send(pay, small, "Traceparent", "nonsense").Want(201)
	g.Send(pay, small, "Traceparent", callersParent).Want(201)
	g.Stop()
	equal(t, "spans", len(collectedSpans(t, otlp)), 1)
}

func TestWithoutTracingTheCallersParentPassesThrough(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	gatetest.Start(t, up, bank).Send(pay, small, "Traceparent", callersParent).Want(201)
	equal(t, "the upstream's parent", up.WantHits(t, "POST", 1)[0].Header.Get("Traceparent"), callersParent)
}
