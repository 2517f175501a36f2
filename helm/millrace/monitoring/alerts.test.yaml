# For `promtool test rules`. Each test has a healthy instance beside the one in trouble.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a backlog alerts once it is old, and stops when it drains
    interval: 1m
    input_series:
      - {series: 'millrace_sink_oldest_pending_seconds{instance="a", sink="events"}', values: 0+60x10 0x5}
      - {series: 'millrace_sink_oldest_pending_seconds{instance="b", sink="events"}', values: 1x15}
    alert_rule_test:
      - {alertname: MillraceBacklogIsOld, eval_time: 7m}
      - alertname: MillraceBacklogIsOld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, sink: events}
            exp_annotations: {summary: Events have waited 10m 0s for the sink events.}
      - {alertname: MillraceBacklogIsOld, eval_time: 11m}

  - name: a spool alerts by its share of its own limit
    interval: 1m
    input_series:
      - {series: 'millrace_spool_bytes{instance="a"}', values: 90 10 10 90x5}
      - {series: 'millrace_spool_limit_bytes{instance="a"}', values: 100x8}
      - {series: 'millrace_spool_bytes{instance="b"}', values: 700x8}
      - {series: 'millrace_spool_limit_bytes{instance="b"}', values: 1000x8}
    alert_rule_test:
      - {alertname: MillraceSpoolIsFilling, eval_time: 4m}
      - alertname: MillraceSpoolIsFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The spool is 90% full. A full spool refuses requests.}

  - name: refusals alert, and clients' own mistakes do not
    interval: 1m
    input_series:
      - {series: 'millrace_requests_total{instance="a", source="http", code="200"}', values: 0+75x10}
      - {series: 'millrace_requests_total{instance="a", source="http", code="503"}', values: 0+25x10}
      - {series: 'millrace_requests_total{instance="b", source="http", code="400"}', values: 0+100x10}
      - {series: 'millrace_requests_total{instance="b", source="http", code="503"}', values: 0+1x10}
    alert_rule_test:
      - {alertname: MillraceIsRefusingRequests, eval_time: 4m}
      - alertname: MillraceIsRefusingRequests
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: http}
            exp_annotations: {summary: The source http answers 25% of requests with 503 or 504.}

  - name: dead letters alert until they are dealt with
    interval: 1m
    input_series:
      - {series: 'millrace_dead_letters{instance="a"}', values: 0 3x10 0}
      - {series: 'millrace_dead_letters{instance="b"}', values: 0x12}
    alert_rule_test:
      - alertname: MillraceHasDeadLetters
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: 3 dead letters wait to be replayed or purged.}
      - {alertname: MillraceHasDeadLetters, eval_time: 12m}

  - name: a loss alerts for an hour, also if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'millrace_sink_events_total{instance="a", sink="events", outcome="lost"}', values: 7x70 9x5}
      - {series: 'millrace_sink_events_total{instance="b", sink="events", outcome="lost"}', values: 0x75}
      - {series: 'millrace_sink_events_total{instance="b", sink="events", outcome="written"}', values: 0+9x75}
    alert_rule_test:
      - alertname: MillraceLostEvents
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: events, outcome: lost}
            exp_annotations: {summary: A damaged disk has cost the sink events 7 events.}
      - {alertname: MillraceLostEvents, eval_time: 65m}
      - alertname: MillraceLostEvents
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: events, outcome: lost}
            exp_annotations: {summary: A damaged disk has cost the sink events 9 events.}

  - name: discarding dead letters alerts while it goes on
    interval: 1m
    input_series:
      - {series: 'millrace_dead_letters_dropped_total{instance="a"}', values: 0 0 5x25}
      - {series: 'millrace_dead_letters_dropped_total{instance="b"}', values: 0x27}
    alert_rule_test:
      - alertname: MillraceIsDiscardingDeadLetters
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The oldest dead letters are being discarded to make room.}
      - {alertname: MillraceIsDiscardingDeadLetters, eval_time: 25m}

  - name: a rejected configuration alerts unless it is corrected at once
    interval: 1m
    input_series:
      - {series: 'millrace_config_last_reload_successful{instance="a"}', values: 1 0x5}
      - {series: 'millrace_config_last_reload_successful{instance="b"}', values: 1 1 1 0 1 1}
      - {series: 'millrace_config_last_reload_successful{instance="without"}', values: 0x6}
      - {series: 'millrace_config_info{instance="a", hash="1"}', values: 1x6}
      - {series: 'millrace_config_info{instance="b", hash="1"}', values: 1x6}
    alert_rule_test:
      - alertname: MillraceReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The newest configuration was rejected, and an older one is in force."}
      - alertname: MillraceHasNoConfiguration
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: without}
            exp_annotations: {summary: "A sidecar has no configuration that runs, and takes no events."}

  - name: only a pod that took a backlog away with its volume has left events behind
    interval: 1m
    input_series:
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="gone-2", instance="a"}
        values: 0 60 120 stale
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="busy-1", instance="b"}
        values: 0.05 0.05 0.05 stale
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="deployment-5d9c7-x2v4q", instance="c"}
        values: 0 60 120 stale
      # It came back at another address, drained, and was then scaled away.
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="returned-0", instance="d"}
        values: 0 60 120 stale
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="returned-0", instance="e"}
        values: _ _ _ _ 240 0 stale
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="running-0", instance="f"}
        values: 60x30
      # Another pod reported its volume, until it had delivered that.
      - series: millrace_sink_oldest_pending_seconds{namespace="n", pod="removed-1", instance="g"}
        values: 0 60 120 stale
      - series: millrace_stranded_volume{namespace="n", pod="removed-0", claim="millrace-data-removed-1"}
        values: _ 1 1 stale
    alert_rule_test:
      - {alertname: MillraceLeftEventsBehind, eval_time: 10m}
      - alertname: MillraceLeftEventsBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: gone-2}
            exp_annotations: {summary: "The pod gone-2 had a backlog when it went away, and has not come back."}

  - name: a source alerts on lasting trouble, and on any drop
    interval: 1m
    input_series:
      - {series: 'millrace_source_errors_total{instance="a", source="kafka"}', values: 0+2x10}
      - {series: 'millrace_source_errors_total{instance="b", source="kafka"}', values: 0 1x9}
      - {series: 'millrace_source_dropped_events_total{instance="a", source="udp"}', values: 0x7 5 5 5}
      - {series: 'millrace_source_dropped_events_total{instance="b", source="udp"}', values: 0x10}
    alert_rule_test:
      - alertname: MillraceSourceHasTrouble
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: kafka}
            exp_annotations: {summary: The source kafka cannot read some of its input.}
      - {alertname: MillraceSourceIsDropping, eval_time: 7m}
      - alertname: MillraceSourceIsDropping
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: udp}
            exp_annotations: {summary: The source udp drops events.}

  - name: a stranded volume alerts once, however many pods report it
    interval: 1m
    input_series:
      - {series: 'millrace_stranded_volume{namespace="n", instance="a", claim="left-2"}', values: 1x15}
      - {series: 'millrace_stranded_volume{namespace="n", instance="b", claim="left-2"}', values: 1x15}
      - {series: 'millrace_stranded_volume{namespace="n", instance="a", claim="drained-3"}', values: 1x5 stale}
    alert_rule_test:
      - alertname: MillraceVolumeIsStranded
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", claim: left-2}
            exp_annotations: {summary: "The volume left-2 has no pod in service, and may hold events."}

  - name: a spool alerts by how fast it fills, long before it is full
    interval: 1m
    input_series:
      - {series: 'millrace_spool_bytes{instance="fast"}', values: 0+20x20}
      - {series: 'millrace_spool_bytes{instance="slow"}', values: 200+5x20}
      - {series: 'millrace_spool_bytes{instance="draining"}', values: 700-10x20}
      - {series: 'millrace_spool_bytes{instance="new"}', values: _x14 0 30 60 0 30 60}
      - {series: 'millrace_spool_limit_bytes{instance="fast"}', values: 1000x20}
      - {series: 'millrace_spool_limit_bytes{instance="slow"}', values: 1000x20}
      - {series: 'millrace_spool_limit_bytes{instance="draining"}', values: 1000x20}
      - {series: 'millrace_spool_limit_bytes{instance="new"}', values: 1000x20}
    alert_rule_test:
      - {alertname: MillraceSpoolWillBeFull, eval_time: 8m}
      - alertname: MillraceSpoolWillBeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: fast}
            exp_annotations: {summary: At this rate the spool is full within the hour.}

  - name: a filter alerts when it begins to drop everything, and a quiet hour or a source of noise does not
    interval: 1m
    input_series:
      - {series: 'millrace_source_events_total{source="broken", outcome="accepted"}', values: 0+100x60 6000x30}
      - {series: 'millrace_source_events_total{source="broken", outcome="filtered"}', values: 0+5x60 405+105x30}
      - {series: 'millrace_source_events_total{source="quiet", outcome="accepted"}', values: 0+100x60 6000x30}
      - {series: 'millrace_source_events_total{source="quiet", outcome="filtered"}', values: 0+5x90}
      - {series: 'millrace_source_events_total{source="noise", outcome="accepted"}', values: 0x90}
      - {series: 'millrace_source_events_total{source="noise", outcome="filtered"}', values: 0x60 100+100x30}
      - {series: 'millrace_source_events_total{source="flooded", outcome="accepted"}', values: 0+100x90}
      - {series: 'millrace_source_events_total{source="flooded", outcome="filtered"}', values: 0x60 900+900x30}
    alert_rule_test:
      - {alertname: MillraceFilterDropsEverything, eval_time: 62m}
      - alertname: MillraceFilterDropsEverything
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: critical, source: broken, outcome: filtered}
            exp_annotations: {summary: The interceptors of the source broken now drop every event.}

  - name: dead letters alert if they do not reach their table
    interval: 1m
    input_series:
      - {series: 'millrace_dead_letters_waiting{instance="a"}', values: 4x12}
      - {series: 'millrace_dead_letters_waiting{instance="b"}', values: 0 9 0x10}
    alert_rule_test:
      - alertname: MillraceDeadLettersAreNotInHBase
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "4 dead letters have not reached their table, and would go with the pod."}
