# Prometheus rules for millrace. docs/reference/monitoring.md has a runbook entry under each alert's name.
groups:
  - name: millrace
    rules:
      - alert: MillraceBacklogIsOld
        expr: millrace_sink_oldest_pending_seconds > 300
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Events have waited {{ $value | humanizeDuration }} for the sink {{ $labels.sink }}.

      - alert: MillraceSpoolIsFilling
        expr: millrace_spool_bytes / millrace_spool_limit_bytes > 0.8
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The spool is {{ $value | humanizePercentage }} full. A full spool refuses requests.

      - alert: MillraceIsRefusingRequests
        expr: |
          sum without (code) (rate(millrace_requests_total{code=~"5.."}[5m]))
            / sum without (code) (rate(millrace_requests_total[5m])) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The source {{ $labels.source }} answers {{ $value | humanizePercentage }} of requests with 503 or 504.

      - alert: MillraceSourceHasTrouble
        expr: increase(millrace_source_errors_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The source {{ $labels.source }} cannot read some of its input.

      - alert: MillraceSourceIsDropping
        expr: increase(millrace_source_dropped_events_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: The source {{ $labels.source }} drops events.

      - alert: MillraceHasDeadLetters
        expr: millrace_dead_letters > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} dead letters wait to be replayed or purged."

      # Damage is mostly found at start, before the first scrape, where increase() would not see it.
      - alert: MillraceLostEvents
        expr: |
          millrace_sink_events_total{outcome="lost"} > 0
            unless millrace_sink_events_total == millrace_sink_events_total offset 1h
        labels:
          severity: critical
        annotations:
          summary: A damaged disk has cost the sink {{ $labels.sink }} {{ $value | humanize }} events.

      - alert: MillraceIsDiscardingDeadLetters
        expr: increase(millrace_dead_letters_dropped_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The oldest dead letters are being discarded to make room.

      - alert: MillraceReloadFailed
        expr: millrace_config_last_reload_successful == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The newest configuration was rejected, and an older one is in force.

      # One series for each pod of a StatefulSet, whichever addresses it has had.
      - record: pod:millrace_sink_oldest_pending_seconds:max
        expr: max by (namespace, pod) (millrace_sink_oldest_pending_seconds{pod=~".+-[0-9]+"})

      - alert: MillraceLeftEventsBehind
        expr: |
          last_over_time(pod:millrace_sink_oldest_pending_seconds:max[1d]) > 5
            unless pod:millrace_sink_oldest_pending_seconds:max
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The pod {{ $labels.pod }} had a backlog when it went away, and has not come back.
