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

      # Room comes free a file at a time, so the first tenth says little.
      - alert: MillraceSpoolWillBeFull
        expr: |
          predict_linear(millrace_spool_bytes[15m], 3600) > millrace_spool_limit_bytes
            and millrace_spool_bytes > millrace_spool_limit_bytes / 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: At this rate the spool is full within the hour.

      - record: source:millrace_source_events:rate5m
        expr: sum by (namespace, job, source, outcome) (rate(millrace_source_events_total[5m]))

      # In a quiet hour, all that arrives may be noise. Then no more than usual is dropped.
      - alert: MillraceFilterDropsEverything
        expr: |
          source:millrace_source_events:rate5m{outcome="filtered"}
              > 2 * avg_over_time(source:millrace_source_events:rate5m{outcome="filtered"}[1d])
            and ignoring (outcome) source:millrace_source_events:rate5m{outcome="accepted"} == 0
            and ignoring (outcome) max_over_time(source:millrace_source_events:rate5m{outcome="accepted"}[1d]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The interceptors of the source {{ $labels.source }} now drop every event.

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

      - alert: MillraceDeadLettersAreNotInHBase
        expr: millrace_dead_letters_waiting > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} dead letters have not reached their table, and would go with the pod."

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
        expr: millrace_config_last_reload_successful == 0 and ignoring (hash) millrace_config_info
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The newest configuration was rejected, and an older one is in force.

      - alert: MillraceHasNoConfiguration
        expr: millrace_config_last_reload_successful == 0 unless ignoring (hash) millrace_config_info
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A sidecar has no configuration that runs, and takes no events.

      - alert: MillraceVolumeIsStranded
        expr: max by (namespace, claim) (millrace_stranded_volume) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The volume {{ $labels.claim }} has no pod in service, and may hold events.

      # One series for each pod of a StatefulSet, whichever addresses it has had.
      - record: pod:millrace_sink_oldest_pending_seconds:max
        expr: max by (namespace, pod) (millrace_sink_oldest_pending_seconds{pod=~".+-[0-9]+"})

      # For a volume that no other pod has reported.
      - alert: MillraceLeftEventsBehind
        expr: |
          last_over_time(pod:millrace_sink_oldest_pending_seconds:max[1d]) > 5
            unless pod:millrace_sink_oldest_pending_seconds:max
            unless on (namespace, pod)
              label_replace(last_over_time(millrace_stranded_volume[1d]), "pod", "$1", "claim", "millrace-data-(.+)")
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The pod {{ $labels.pod }} had a backlog when it went away, and has not come back.
