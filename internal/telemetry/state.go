package telemetry

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"toolgate/internal/change"
	"toolgate/internal/health"
	"toolgate/internal/notify"
	"toolgate/internal/store"
)

// scrapePatience is inside Prometheus's default timeout, so that a store that
// hangs is reported rather than taking the whole scrape with it.
const scrapePatience = 7 * time.Second

var stateDescs []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc("toolgate_"+name, help, labels, nil)
	stateDescs = append(stateDescs, desc)
	return desc
}

var (
	ready         = describe("ready", "1 if this process could take a write.")
	sealLag       = describe("ledger_seal_lag_seconds", "Time since every ledger entry was last known to be sealed.")
	ledgerHalted  = describe("ledger_halted", "1 once the ledger's history has been seen to be shorter or different.")
	archiveFailed = describe("ledger_archive_failed", "1 if this process's latest attempt to archive the ledger failed.")
	unrecorded    = describe("ledger_unrecorded_total", "Ledger entries that were left out, because the store did not take them in time.")
	notifications = describe("notifications_total", "Notifications delivered or dropped, and attempts that failed.", "result")
	reloadFailed  = describe("config_reload_failed", "1 if the latest reload failed, so that an older policy is in force.")
	breakersOpen  = describe("breakers_open", "Pairs of an agent and a tool whose writes this process is stopping.", "upstream")
	unhealthy     = describe("upstream_unhealthy", "1 while this process sends no write, because the upstream's health read fails.", "upstream")
	storeUsed     = describe("store_used_bytes", "What the store's data takes up.")
	storeFree     = describe("store_free_bytes", "How much more the store could take; +Inf if it knows of no limit.")
	nearlyFull    = describe("store_nearly_full", "1 if under a fifth of the store is free, or less than limits.body.")
	waitingCalls  = describe("calls", "Calls in the store that are held, approved or unknown.", "state")
	oldestCall    = describe("oldest_call_age_seconds", "Time since the oldest call in a state arrived; 0 if there is none.", "state")
	openSagas     = describe("sagas", "Unfinished sagas in the store.", "state")
	queuedNotices = describe("notifications_queued", "Notifications in the store that are not delivered yet.")
	timerLag      = describe("timer_lag_seconds", "How long the most overdue expiry, probe or undo has waited.")
)

// stateCollector reads the gateway's state at each scrape, so that it is right
// after a restart and on every replica.
type stateCollector struct {
	health   *health.Monitor
	notifier *notify.Notifier
	db       *change.DB
}

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range stateDescs {
		descs <- desc
	}
}

func (c stateCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(ready, oneIf(c.health.Ready(ctx) == nil))
	gauge(sealLag, c.db.Ledger.Lag().Seconds())
	gauge(ledgerHalted, oneIf(c.db.Ledger.Err() != nil))
	gauge(archiveFailed, oneIf(c.health.ArchiveFailure() != nil))
	gauge(reloadFailed, oneIf(c.health.FailedReload() != nil))
	metrics <- prometheus.MustNewConstMetric(unrecorded, prometheus.CounterValue, float64(c.db.Unrecorded()))
	sent := c.notifier.Counts()
	for result, count := range map[string]uint64{"delivered": sent.Delivered, "failed": sent.Failed, "dropped": sent.Dropped} {
		metrics <- prometheus.MustNewConstMetric(notifications, prometheus.CounterValue, float64(count), result)
	}
	for upstream, status := range c.db.Setup().Breakers.Statuses(time.Now()) {
		gauge(breakersOpen, float64(status.Open), upstream)
		gauge(unhealthy, oneIf(status.Unhealthy), upstream)
	}

	if space, err := c.health.Space(ctx); err == nil {
		free := float64(space.Free)
		if space.Free == store.Unbounded {
			free = math.Inf(1)
		}
		gauge(storeUsed, float64(space.Used))
		gauge(storeFree, free)
		gauge(nearlyFull, oneIf(space.NearlyFull))
	}
	backlog, err := c.health.Backlog(ctx)
	if err != nil {
		return // absent, since zero would say that nothing waits
	}
	for state, waiting := range backlog.Calls {
		gauge(waitingCalls, float64(waiting.Count), string(state))
		gauge(oldestCall, waiting.Oldest.Seconds(), string(state))
	}
	for state, count := range backlog.Sagas {
		gauge(openSagas, float64(count), string(state))
	}
	gauge(queuedNotices, float64(backlog.Notices))
	gauge(timerLag, backlog.Overdue.Seconds())
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
