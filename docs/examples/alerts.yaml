# Prometheus rules. Scrape each server's /metrics as the job "ledger", with a token of the role read.
groups:
  - name: ledger
    rules:
      - alert: LedgerDown
        expr: up{job="ledger"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer; masters that have no other server are spooling."}
      - alert: LedgerWithoutMajority
        expr: ledger_log_available == 0 unless ignoring (cause) ledger_disk_refusing == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} reaches no majority of the NATS servers."}
      - alert: LedgerReplicaBehind
        expr: max by (server) (ledger_replica_current) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "NATS server {{ $labels.server }} is down or behind; one more would stop the ledger."}
      - alert: LedgerReplicaDamaged
        expr: max by (server) (ledger_replica_damaged) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "NATS server {{ $labels.server }} is damaged and has not been healed; ledger status gives the steps."}
      - alert: LedgerReplicaHealed
        expr: time() - max by (server) (ledger_replica_healed_timestamp_seconds) < 24 * 3600
        labels: {severity: warning}
        annotations: {summary: "NATS server {{ $labels.server }} had lost data and was healed; check its disk."}
      - alert: LedgerFull
        expr: ledger_disk_full == 1 or increase(ledger_appends_refused_total{reason="full"}[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes; ledger status names the cause."}
      - alert: LedgerDamaged
        expr: ledger_damage > 0 or ledger_events_lost > 0
        labels: {severity: critical}
        annotations: {summary: "Run ledger status and ledger replay --verify on {{ $labels.instance }}."}
      - alert: LedgerServersDiffer
        expr: ledger_server_differences > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Another server has other rules or another key than {{ $labels.instance }}; see ledger status."}
      - alert: LedgerViewsLag
        expr: ledger_view_lag_events > 10000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The views of {{ $labels.instance }} are behind, so some reads wait or get not_ready."}
      - alert: LedgerOverloaded
        expr: increase(ledger_http_request_duration_seconds_count{code=~"429"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps turning requests away."}
      - alert: LedgerAppendsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(ledger_append_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Appends on {{ $labels.instance }} near Salt's ledger.timeout."}
      - alert: LedgerEventsSetAside
        expr: ledger_events_set_aside > max_over_time(ledger_events_set_aside[1d] offset 1h)
        labels: {severity: warning}
        annotations: {summary: "A publisher sends what cannot be read; ledger replay shows why."}
      - alert: LedgerReceiverFailing
        expr: max by (receiver) (ledger_notify_failing + ledger_notify_warning) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Notifications do not reach {{ $labels.receiver }}; see ledger notify list."}
      - alert: LedgerNotificationsDropped
        expr: max by (receiver) (increase(ledger_notify_dropped_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "Notifications for {{ $labels.receiver }} were dropped; see ledger notify list."}
      - alert: SaltSpoolLostRecords
        expr: time() - max by (master, cause) (ledger_spool_last_gap_timestamp_seconds) < 3600
        labels: {severity: critical}
        annotations: {summary: "Records were {{ $labels.cause }} on {{ or $labels.master \"a minion\" }}; see ledger replay --kind gap."}
      - alert: SaltSpoolNotDraining
        expr: max by (master) (ledger_spool_backlog_records) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Records keep waiting on {{ $labels.master }}; run salt-run ledger.status there."}
      - alert: SaltSpoolNearlyFull
        expr: max by (master) (ledger_spool_backlog_bytes / ledger_spool_max_bytes) > 0.8
        labels: {severity: critical}
        annotations: {summary: "The spool of {{ $labels.master }} will soon drop records."}
      - alert: MinionsFailing
        expr: max(ledger_minions_failing) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "See ledger minion list --failing --by-cause."}
      - alert: MinionsMissing
        expr: max(ledger_minions_missing) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "See ledger minion list --missing. Retire those that are gone."}
      - alert: MinionsSilent
        expr: max(ledger_minions_silent) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "See ledger minion list --silent 24h."}
