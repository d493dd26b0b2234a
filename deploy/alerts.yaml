# Example Prometheus alerts. Add this file to rule_files, and scrape the admin
# listener of every replica in a job named "toolgate". docs/operations.md says
# what each metric means.
#
# Gauges that are read from the store are the same on every replica, hence max.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateDown
        expr: up{job="toolgate"} == 0 or absent(up{job="toolgate"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A gateway does not answer. Agents cannot reach their tools through it.

      - alert: ToolgateNotReady
        expr: toolgate_ready == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store, so it refuses every write."

      - alert: ToolgateLedgerHalted
        expr: toolgate_ledger_halted == 1
        labels: {severity: page}
        annotations:
          summary: The ledger is shorter than, or different from, what was signed. Run `gateway ledger verify`.

      - alert: ToolgateArchivingFails
        expr: toolgate_ledger_archive_failed == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot archive the ledger, so the store grows. Its log says why."

      - alert: ToolgateSealingLags
        expr: toolgate_ledger_seal_lag_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: New ledger entries are not under a signed checkpoint.

      - alert: ToolgateLedgerHasAGap
        expr: increase(toolgate_ledger_unrecorded_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} left entries out of the ledger, because its store did not take them. A `ledger.gap` entry counts them."

      - alert: ToolgateReloadFailed
        expr: toolgate_config_reload_failed == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} did not reload its config, and the old policy is still in force. Its log says why."

      - alert: ToolgateStoreNearlyFull
        expr: max by (job) (toolgate_store_nearly_full) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The store is nearly full, and a full one refuses every write. Give it more space, or lower `retention`.

      - alert: ToolgateCommitsFail
        expr: rate(toolgate_commit_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store keeps refusing commits. Check its disk or its memory.

      - alert: ToolgateCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(toolgate_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits are slow, and each write waits for two.

      - alert: ToolgateTimersLag
        expr: max by (job) (toolgate_timer_lag_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Expiries, probes or undos are running late.

      - alert: ToolgateUnknownCalls
        expr: max by (job) (toolgate_calls{state="unknown"}) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} writes may or may not have run. Resolve them in the inbox."

      - alert: ToolgateStuckSagas
        expr: max by (job) (toolgate_sagas{state="needs_attention"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} sagas are half done and wait for a person."

      - alert: ToolgateHoldsWaiting
        expr: max by (job) (toolgate_oldest_call_age_seconds{state="held"}) > 1800
        labels: {severity: warning}
        annotations:
          summary: A call has waited half an hour for a reviewer.

      - alert: ToolgateNotificationsDropped
        expr: increase(toolgate_notifications_total{result="dropped"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A notification was given up. The log names its destination.

      - alert: ToolgateUpstreamUnreachable
        expr: sum by (job, upstream) (rate(toolgate_requests_total{outcome="upstream_unreachable"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway cannot reach {{ $labels.upstream }}."

      - alert: ToolgateBreakerOpen
        expr: max by (job, upstream) (toolgate_breakers_open + toolgate_upstream_unhealthy) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Writes to {{ $labels.upstream }} kept ending unknown, so the gateway has stopped sending them."
