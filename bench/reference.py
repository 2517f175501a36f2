"""The reference workload, with the ratios that the goals are stated in."""

import os
import statistics
import subprocess
from dataclasses import astuple, replace

from agents import ROOT, Agent, Flume, Millrace
from measure import Cost, measure, measure_rest, median, new_site
from report import heading, row, write_chart
from workloads import HUNDRED, SINGLE

CROWD = replace(SINGLE, name="1 event a request, 64 connections", connections=64)
LATENCY_RATE = 5000
LATENCY_SECONDS = 15


def run(rounds: int) -> None:
    memory, file, ours = Flume("memory"), Flume("file"), Millrace()
    thrift = Millrace("millrace, Thrift", {"thrift": os.environ["HBASE_THRIFT"]})
    # HBase's own JVM needs warming too, or the first agent would pay for that.
    measure(thrift, HUNDRED, warm_up=0.1)
    plan = [
        (memory, HUNDRED, 0.7),
        (file, replace(HUNDRED, events=300_000), 1),
        (ours, HUNDRED, 0.1),
        (thrift, HUNDRED, 0.1),
        (memory, SINGLE, 1),
        (file, replace(SINGLE, events=40_000), 1.5),
        (ours, SINGLE, 0.1),
        (file, replace(CROWD, events=30_000), 1.5),
        (ours, CROWD, 0.1),
    ]
    runs: dict[tuple[Agent, str], list[Cost]] = {}
    bare_rates = []
    # Agents take turns, so that a change in the machine's speed meets them all.
    for _ in range(rounds):
        for agent, workload, warm_up in plan:
            runs.setdefault((agent, workload.name), []).append(measure(agent, workload, warm_up))
        bare_rates.append(bare_client())
    costs, bare = {key: median(results) for key, results in runs.items()}, statistics.median(bare_rates)

    heading("Agent", "Load", "CPU µs an event", "Rows a second", "Peak MiB")
    for (agent, load), cost in costs.items():
        row(agent.name, load, cost.cpu_us_per_event, cost.rows_per_second, cost.peak_mib)
    row("A bare Thrift client", "", "", bare, "")

    heading("Ratio", "Median", "Lowest round", "Highest round")

    def compare(title: str, ones: list[float], others: list[float]) -> None:
        ratios = [one / other for one, other in zip(ones, others)]
        row(title, statistics.median(ones) / statistics.median(others), min(ratios), max(ratios))

    cpu = {key: [cost.cpu_us_per_event for cost in results] for key, results in runs.items()}
    rows = {key: [cost.rows_per_second for cost in results] for key, results in runs.items()}
    for load in (HUNDRED.name, SINGLE.name):
        compare(f"CPU to Flume's memory channel, {load}", cpu[ours, load], cpu[memory, load])
    for load in (HUNDRED.name, SINGLE.name, CROWD.name):
        compare(f"Rows to Flume's file channel, {load}", rows[ours, load], rows[file, load])
    compare("Rows through the gateway to a bare client's", rows[thrift, HUNDRED.name], bare_rates)
    compare("CPU through the gateway to native", cpu[thrift, HUNDRED.name], cpu[ours, HUNDRED.name])

    panels = {}
    for title, name in (("CPU per event, µs", "cpu_us_per_event"), ("Rows a second", "rows_per_second")):
        for workload in (HUNDRED, SINGLE):
            bars = {agent.name: getattr(costs[agent, workload.name], name) for agent in (memory, file, ours)}
            panels[f"{title}: {workload.name}"] = bars
    write_chart(ROOT / "docs/reference/performance.svg", panels)

    heading("Agent", "Requests a second", "p99 ms", "CPU µs an event")
    # At its very limit a queue only grows, so Flume gets a little less.
    sustained = min(int(0.9 * costs[file, SINGLE.name].requests_per_second), LATENCY_RATE)
    waiting = Millrace("millrace, `ack: hbase`", ack="hbase")
    for agent, rate in ((file, sustained), (ours, LATENCY_RATE), (waiting, LATENCY_RATE)):
        paced = replace(SINGLE, events=LATENCY_SECONDS * rate, connections=500)
        cost = median([measure(agent, paced, warm_up=1, rate=rate) for _ in range(rounds)])
        row(agent.name, cost.requests_per_second, cost.p99_ms, cost.cpu_us_per_event)

    heading("Agent", "Start ms", "Idle MiB", "Idle CPU %", "MiB after a burst")
    for agent in (memory, ours):
        row(agent.name, *astuple(median([measure_rest(agent, replace(HUNDRED, events=100_000)) for _ in range(rounds)])))


def bare_client() -> float:
    """Its rows a second."""
    with new_site(HUNDRED) as site:
        client = ["hbase-java", "-Dlevel=OFF", str(ROOT / "bench/BareClient.java"), os.environ["HBASE_THRIFT"]]
        return float(subprocess.check_output([*client, site.tables[0], "400000"]))
