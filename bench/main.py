"""Runs real Flume and millrace side by side into one real HBase. Start it with scripts/bench."""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from agents import MILLRACE, ROOT, Flume, Millrace, Site, free_port
from measure import Load, measure, new_site, stored_rows
from report import heading, row, write_chart
from workloads import FAMILY, HUNDRED, SINGLE, VARIETY, Workload

MILLION = 1_000_000


def through_gateway() -> Millrace:
    return Millrace("millrace, Thrift", {"thrift": os.environ["HBASE_THRIFT"]})


def reference() -> None:
    """The reference workload, with the ratios that the goals are stated in."""
    memory, file, ours, thrift = Flume("memory"), Flume("file"), Millrace(), through_gateway()
    # HBase's own JVM needs warming too, or the first agent would pay for that.
    measure(thrift, replace(HUNDRED, events=300_000), warm_up=0.1)
    heading("Agent", "Events a request", "CPU µs an event", "Rows a second", "Peak MiB", "Idle MiB", "Idle CPU %", "Start ms")
    costs = {}
    for agent, workload, warm_up in [
        (memory, HUNDRED, 0.7),
        (file, replace(HUNDRED, events=300_000), 1),
        (ours, HUNDRED, 0.1),
        (thrift, HUNDRED, 0.1),
        (memory, SINGLE, 1),
        (file, replace(SINGLE, events=40_000), 1.5),
        (ours, SINGLE, 0.1),
    ]:
        cost = costs[agent, workload.batch] = measure(agent, workload, warm_up)
        idle = (cost.idle_mib, cost.idle_cpu_percent, cost.start_ms)
        row(agent.name, str(workload.batch), cost.cpu_us_per_event, cost.rows_per_second, cost.peak_mib, *idle)
    with new_site(HUNDRED) as site:
        client = ["hbase-java", "-Dlevel=OFF", str(ROOT / "bench/BareClient.java"), os.environ["HBASE_THRIFT"]]
        bare = float(subprocess.check_output([*client, site.tables[0], "400000"]))
    row("A bare Thrift client", "", "", bare, "", "", "", "")

    heading("Ratio", "Measured")
    for batch in (100, 1):
        cpu = costs[ours, batch].cpu_us_per_event / costs[memory, batch].cpu_us_per_event
        row(f"CPU to Flume's memory channel, {batch} a request", cpu)
        rows = costs[ours, batch].rows_per_second / costs[file, batch].rows_per_second
        row(f"Rows to Flume's file channel, {batch} a request", rows)
    row("Rows through the gateway to a bare client's", costs[thrift, 100].rows_per_second / bare)
    row("CPU through the gateway to native", costs[thrift, 100].cpu_us_per_event / costs[ours, 100].cpu_us_per_event)

    panels = {}
    for title, name in (("CPU per event, µs", "cpu_us_per_event"), ("Rows a second", "rows_per_second")):
        for workload in (HUNDRED, SINGLE):
            bars = {agent.name: getattr(costs[agent, workload.batch], name) for agent in (memory, file, ours)}
            panels[f"{title}: {workload.name}"] = bars
    write_chart(ROOT / "docs/performance.svg", panels)

    heading("Agent", "Requests a second", "p99 ms")
    # At its very limit a queue only grows, so Flume gets a little less.
    sustained = min(int(0.9 * costs[file, 1].requests_per_second), 5000)
    for agent, rate in ((file, sustained), (ours, 5000), (Millrace("millrace, ack: hbase", ack="hbase"), 5000)):
        cost = measure(agent, replace(SINGLE, events=8 * rate, connections=500), warm_up=1.5, rate=rate)
        row(agent.name, cost.requests_per_second, cost.p99_ms)


def variety(only: list[str]) -> None:
    heading("Workload", "millrace µs an event", "Flume's memory channel", "Ratio", "millrace peak MiB")
    for workload in VARIETY:
        if only and not any(word in workload.name for word in only):
            continue
        ours = measure(Millrace(), workload, warm_up=0.1)
        if workload.flume_has_it:
            theirs = measure(Flume("memory"), workload, warm_up=1.5).cpu_us_per_event
            row(workload.name, ours.cpu_us_per_event, theirs, ours.cpu_us_per_event / theirs, ours.peak_mib)
        else:
            row(workload.name, ours.cpu_us_per_event, "", "", ours.peak_mib)


def backlog() -> None:
    """Fills the spool while HBase is away, and then restarts with the right address."""
    heading("Backlog MiB", "Start ms", "CPU µs an event", "Rows a second", "Peak MiB")
    away, agent = Millrace(hbase={"thrift": f"127.0.0.1:{free_port()}"}), Millrace()
    for events in (270_000, 5 * MILLION):
        with new_site(HUNDRED) as site:
            with away.running(site):
                Load(site).send(events // HUNDRED.batch)
                time.sleep(4)
                pending, size = away.pending(site), away.metric(site, "spool_bytes")
            with agent.running(site) as process:
                began = time.monotonic()
                seconds = agent.wait_until_drained(site) - began
                cpu, peak = process.cpu_seconds(), process.memory_mib("VmHWM")
            if stored_rows(site.tables[0]) != pending:
                raise RuntimeError("the backlog did not arrive whole")
        row(size / 2**20, process.start_seconds * 1000, cpu / pending * 1e6, pending / seconds, peak)


def commands() -> None:
    heading("Command", "Entries", "Seconds", "Peak MiB")
    agent = Millrace(hbase={"embedded": True})
    stored = {"type": "template", "rowKey": "%{nanos}", "columns": {f"{FAMILY}:pod": "%{pod}"}}
    for serializer, command in ((stored, ["scan", "events"]), ({"type": "attr2hbase"}, ["dead-letters", "list"])):
        with tempfile.TemporaryDirectory() as directory:
            site = Site(Path(directory), Workload("", interceptors=[], serializer=serializer), ["events"])
            with agent.running(site) as process:
                Load(site).send(MILLION // site.workload.batch)
                agent.wait_until_drained(site)
                began = time.monotonic()
                variables = os.environ | {"MILLRACE_ADMIN_LISTEN": f"127.0.0.1:{site.admin_port}"}
                arguments = [MILLRACE, *command, "--json", "--limit", str(MILLION)]
                with subprocess.Popen(arguments, cwd=directory, env=variables, stdout=subprocess.PIPE) as run:
                    entries = sum(1 for _ in run.stdout or [])
                row(f"`{' '.join(command)}`", float(entries), time.monotonic() - began, process.memory_mib("VmHWM"))


def kerberos() -> None:
    login = {"principal": os.environ["HBASE_PRINCIPAL"], "keytab": os.environ["HBASE_KEYTAB"], "protection": "privacy"}
    agent = Millrace(hbase={"zookeeper": os.environ["HBASE_ZOOKEEPER"], "kerberos": login})
    cost = measure(agent, replace(HUNDRED, events=200_000), warm_up=0.5)
    heading("Workload", "millrace µs an event", "Rows a second", "Peak MiB")
    row("Kerberos privacy", cost.cpu_us_per_event, cost.rows_per_second, cost.peak_mib)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["reference", "variety", "backlog", "commands", "kerberos"])
    parser.add_argument("only", nargs="*", help="for variety: words in the names of the workloads to run")
    arguments = parser.parse_args()
    suites = {"reference": reference, "backlog": backlog, "commands": commands, "kerberos": kerberos}
    suites.get(arguments.suite, lambda: variety(arguments.only))()


if __name__ == "__main__":
    main()
