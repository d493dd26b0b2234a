// Package telemetry watches a gateway from outside, for Prometheus and
// OpenTelemetry. It sees no path, query, header value or body.
package telemetry

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"toolgate/internal/change"
	"toolgate/internal/health"
	"toolgate/internal/notify"
	"toolgate/internal/store"
	"toolgate/proxy"
)

// maxScrapes bounds the scrapes under way, since anyone may ask for one.
const maxScrapes = 4

// Metrics are one gateway's. Every label's values come from the config or from
// the gateway's own words, so no request can add a series.
type Metrics struct {
	registry  *prometheus.Registry
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	commits   prometheus.Histogram
	failures  prometheus.Counter
}

// NewMetrics returns metrics that can time a store at once, and do the rest after Watch.
func NewMetrics() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "toolgate_requests_total", Help: "Agents' requests, by how they were judged and answered.",
		}, []string{"upstream", "tool", "risk", "outcome"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "toolgate_request_duration_seconds", Help: "Time to answer an agent, with the upstream's time and any wait for approval.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"upstream"}),
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "toolgate_commit_duration_seconds", Help: "Time for the store to answer a commit.",
			Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 5},
		}),
		failures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "toolgate_commit_failures_total", Help: "Commits that the store refused or did not answer.",
		}),
	}
	m.registry.MustRegister(m.requests, m.durations, m.commits, m.failures,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Watch adds what is read from a gateway's parts at each scrape.
func (m *Metrics) Watch(monitor *health.Monitor, notifier *notify.Notifier, db *change.DB) {
	m.registry.MustRegister(stateCollector{health: monitor, notifier: notifier, db: db})
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Observe counts an answered request.
func (m *Metrics) Observe(s proxy.Summary) {
	m.requests.WithLabelValues(s.Upstream, s.Tool, s.Risk.String(), outcome(s)).Inc()
	m.durations.WithLabelValues(s.Upstream).Observe(s.Took.Seconds())
}

// outcome is one word for how a request was answered.
func outcome(s proxy.Summary) string {
	switch {
	case s.Code != "":
		return string(s.Code)
	case s.Replayed:
		return "replayed"
	case s.State != "":
		return string(s.State)
	default:
		return "passed"
	}
}

// Timed returns s with its commits measured.
func (m *Metrics) Timed(s store.Store) store.Store { return timedStore{Store: s, metrics: m} }

type timedStore struct {
	store.Store
	metrics *Metrics
}

func (s timedStore) Commit(c *store.Change) error {
	began := time.Now()
	err := s.Store.Commit(c)
	s.metrics.commits.Observe(time.Since(began).Seconds())
	// A conflict is ordinary: the transaction reads again.
	if err != nil && !errors.Is(err, store.ErrConflict) {
		s.metrics.failures.Inc()
	}
	return err
}
