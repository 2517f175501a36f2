"""The metrics, rules and dashboard against a real Prometheus that scrapes a live millrace. See test-monitoring."""

import json
import math
import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import CHART, PROJECT, request, run, wait_for

RULES = CHART / "monitoring/alerts.yaml"
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
MANUAL = (PROJECT / "docs/reference/monitoring.md").read_text()
# It has a series only while there is such a volume, which a cluster test brings about.
ONLY_ON_A_CLUSTER = {"millrace_stranded_volume"}
GRAFANA_VARIABLES = {"$job": "millrace", "$instance": ".+", "$__rate_interval": "10m"}

# Every stage has something to count: one interceptor drops, one sink makes dead letters, and one has no HBase.
CONFIG = """
sources:
  http:
    listen: 127.0.0.1:${env:INGEST_PORT}
    interceptors:
      - {type: regex_filter, regex: noise, excludeEvents: true}
  strict:
    listen: 127.0.0.1:${env:STRICT_PORT}
    ack: hbase
    ackTimeout: 1s
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer: {type: template, rowKey: "%{id}", columns: {"d:body": "%{body}"}}
  away:
    hbase: {thrift: "127.0.0.1:${env:AWAY_PORT}"}
    table: events
    columnFamily: d
metrics: {listen: "127.0.0.1:${env:METRICS_PORT}"}
admin: {listen: "127.0.0.1:0"}
"""
EVENTS = json.dumps([{"headers": {"id": "1"}, "body": "kept"}, {"body": "noise"}, {"body": "no row key"}])


def expand(query: str) -> str:
    for name, value in GRAFANA_VARIABLES.items():
        query = query.replace(name, value)
    return query


class Monitoring(unittest.TestCase):
    urls: dict[str, str]
    config: Path

    @classmethod
    def setUpClass(cls) -> None:
        directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        ports = {name: cls.reserve_port() for name in ["INGEST", "STRICT", "METRICS", "PROMETHEUS", "AWAY"]}
        cls.urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
        cls.config = directory / "millrace.yaml"
        cls.config.write_text(CONFIG)
        scrape = {"job_name": "millrace", "static_configs": [{"targets": [f"127.0.0.1:{ports['METRICS']}"]}]}
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings = {"global": intervals, "rule_files": [str(RULES)], "scrape_configs": [scrape]}
        (directory / "prometheus.yml").write_text(json.dumps(settings))

        variables = os.environ | {f"{name}_PORT": str(port) for name, port in ports.items()}
        millrace = [os.environ["MILLRACE"], "run", "--config", str(cls.config), "--log-level", "error"]
        prometheus = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series", "--log.level=error"]
        for command in [millrace, [*prometheus, f"--web.listen-address=127.0.0.1:{ports['PROMETHEUS']}"]]:
            process = cls.enterClassContext(subprocess.Popen(command, cwd=directory, env=variables))
            cls.addClassCleanup(process.kill)
        wait_for("Prometheus", lambda: request(f"{cls.urls['PROMETHEUS']}/-/ready")[0] == 200)
        wait_for("the first scrape", lambda: cls.query("millrace_build_info"))

        def has_seen_traffic() -> list[float]:
            statuses = [request(cls.urls[source], EVENTS)[0] for source in ["INGEST", "STRICT"]]
            assert statuses in ([200, 503], [200, 504]), statuses
            return cls.query(
                'rate(millrace_sink_events_total{outcome="written"}[10m]) > 0'
                ' and on () rate(millrace_requests_total{code="503"}[10m]) > 0'
                " and on () millrace_dead_letters > 0"
            )

        wait_for("scrapes that show traffic", has_seen_traffic)

    @classmethod
    def reserve_port(cls) -> int:
        """Bound and not listening: the system gives it to nobody else, and a server that names it can share it."""
        holder = cls.enterClassContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    @classmethod
    def ask(cls, path: str, parameters: dict[str, str]) -> Any:
        status, body = request(f"{cls.urls['PROMETHEUS']}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    @classmethod
    def query(cls, expression: str) -> list[float]:
        values = [float(series["value"][1]) for series in cls.ask("query", {"query": expression})["result"]]
        return [value for value in values if math.isfinite(value)]

    def exposition(self) -> str:
        return request(f"{self.urls['METRICS']}/metrics")[1]

    def metric_names(self) -> set[str]:
        return set(re.findall(r"^# TYPE (millrace_\w+)", self.exposition(), re.MULTILINE)) | ONLY_ON_A_CLUSTER

    def test_the_metrics_pass_promtool(self) -> None:
        self.assertIn("millrace_interceptor_events_total", self.exposition())
        run("promtool", "check", "metrics", stdin=self.exposition())

    def test_the_rules_pass_their_tests(self) -> None:
        run("promtool", "check", "rules", "--lint-fatal", RULES)
        run("promtool", "test", "rules", RULES.with_suffix(".test.yaml"))

    def test_every_alert_has_a_test_and_a_runbook_entry(self) -> None:
        alerts = set(re.findall(r"- alert: (\w+)", RULES.read_text()))
        self.assertEqual(set(re.findall(r"- alertname: (\w+)", RULES.with_suffix(".test.yaml").read_text())), alerts)
        self.assertEqual(set(re.findall(r"^### (Millrace\w+)", MANUAL, re.MULTILINE)), alerts)

    def test_the_rules_select_series_that_exist(self) -> None:
        selectors = set(re.findall(r"(?<!:)\bmillrace_\w+(?:\{(?!pod).*?\})?", RULES.read_text()))
        self.assertIn('millrace_sink_events_total{outcome="lost"}', selectors)
        self.assertEqual([selector for selector in selectors - ONLY_ON_A_CLUSTER if not self.query(selector)], [])

    def test_real_trouble_sets_alerts_off(self) -> None:
        self.config.write_text(CONFIG.replace("regex_filter", "regex_fitler"))
        expected = {"MillraceHasDeadLetters", "MillraceIsRefusingRequests", "MillraceReloadFailed"}
        wait_for(
            f"the alerts {expected} and no other",
            lambda: {alert["labels"]["alertname"] for alert in self.ask("alerts", {})["alerts"]} == expected,
        )

    def test_every_dashboard_query_finds_data(self) -> None:
        targets = [target for panel in DASHBOARD["panels"] if panel["type"] != "row" for target in panel["targets"]]
        self.assertTrue(targets)
        for target in targets:
            with self.subTest(target["expr"]):
                self.assertTrue(self.query(expand(target["expr"])))
                labels = self.ask("query", {"query": expand(target["expr"])})["result"][0]["metric"]
                self.assertLessEqual(set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))), set(labels))

    def test_every_dashboard_variable_finds_values(self) -> None:
        queries = [variable["query"] for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]
        self.assertEqual(len(queries), 2)
        for query in queries:
            selector, label = expand(query).removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
            self.assertTrue(self.ask(f"label/{label}/values", {"match[]": selector}), query)

    def test_the_dashboard_and_the_manual_cover_every_metric(self) -> None:
        self.assertEqual([name for name in self.metric_names() if name not in json.dumps(DASHBOARD)], [])
        documented = set(re.findall(r"^\| `(\w+)` \|.*\| (?:counter|gauge|histogram) \|", MANUAL, re.MULTILINE))
        self.assertEqual({f"millrace_{name}" for name in documented}, self.metric_names())


if __name__ == "__main__":
    unittest.main()
