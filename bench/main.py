"""Runs real Flume and millrace side by side into one real HBase. Start it with scripts/bench."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import reference
import sources
from agents import MILLRACE, Flume, Millrace, Site, free_port
from measure import DISK, Load, check_rows, measure, new_site
from report import heading, row
from workloads import FAMILY, HUNDRED, VARIETY, Workload

MILLION = 1_000_000
EVENTS_IN_A_GIB = 2_950_000


def compare(workloads: list[Workload]) -> None:
    measure(Millrace(), HUNDRED, warm_up=0.1)
    heading("Workload", "millrace, µs an event", "Flume's memory channel", "Ratio", "millrace's peak MiB")
    for workload in workloads:
        ours = measure(Millrace(), workload, warm_up=0.1)
        if workload.flume_has_it:
            theirs = measure(Flume("memory"), workload, warm_up=1).cpu_us_per_event
            row(workload.name, ours.cpu_us_per_event, theirs, ours.cpu_us_per_event / theirs, ours.peak_mib)
        else:
            row(workload.name, ours.cpu_us_per_event, "", "", ours.peak_mib)


def backlog() -> None:
    """Fills an agent that cannot write, and then restarts it so that it can."""
    heading("Agent", "Events", "Start ms", "CPU µs an event", "Rows a second", "Peak MiB")
    away = Millrace(hbase={"thrift": f"127.0.0.1:{free_port()}"})
    for filler, agent, events in [
        (away, Millrace(), EVENTS_IN_A_GIB // 10),
        (away, Millrace(), EVENTS_IN_A_GIB),
        (Flume("file", EVENTS_IN_A_GIB, has_sinks=False), Flume("file", EVENTS_IN_A_GIB), EVENTS_IN_A_GIB),
    ]:
        with new_site(HUNDRED) as site:
            load, requests = Load(site), events // HUNDRED.batch
            with filler.running(site):
                load.send(requests)
            with agent.running(site) as process:
                began = time.monotonic()
                seconds = agent.wait_until_drained(site) - began
                cpu, peak = process.cpu_seconds(), process.memory_mib("VmHWM")
            rows = load.rows(requests)
            check_rows(site, rows)
        row(agent.name, float(rows), process.start_seconds * 1000, cpu / rows * 1e6, rows / seconds, peak)


def embedded() -> None:
    """The built-in configuration's rows, and the same under keys in no order."""
    heading("Row key", "CPU µs an event", "Bytes a row on disk", "Peak MiB")
    agent, events = Millrace(hbase={"embedded": True}), 200_000
    for key in ("%{timestamp}-%{id()}", "%{id()}"):
        serializer = {"type": "template", "rowKey": key, "columns": {"event:body": "%{body}"}, "headersFamily": "headers"}
        with tempfile.TemporaryDirectory(dir=DISK) as directory:
            site = Site(Path(directory), Workload("", serializer=serializer), ["events"])
            with agent.running(site) as process:
                load, before = Load(site), process.cpu_seconds()
                load.send(requests := events // site.workload.batch)
                agent.wait_until_drained(site)
                rows, [store] = load.rows(requests), Path(directory).rglob("embedded.redb")
                cpu, size = process.cpu_seconds() - before, store.stat().st_blocks * 512
                row(f"`{key}`", cpu / rows * 1e6, size / rows, process.memory_mib("VmHWM"))


def commands() -> None:
    heading("Command", "Entries", "Seconds", "Peak MiB")
    agent = Millrace(hbase={"embedded": True})
    stored = {"type": "template", "rowKey": "%{nanos}", "columns": {f"{FAMILY}:pod": "%{pod}"}}
    for serializer, command in ((stored, ["scan", "events"]), ({"type": "attr2hbase"}, ["dead-letters", "list"])):
        with tempfile.TemporaryDirectory(dir=DISK) as directory:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["reference", "variety", "sources", "backlog", "embedded", "commands", "kerberos"])
    parser.add_argument("only", nargs="*", help="for variety and sources: words in the names of the workloads to run")
    parser.add_argument("--rounds", type=int, default=3, help="for reference: how many runs each median is of")
    arguments = parser.parse_args()
    match arguments.suite:
        case "reference":
            reference.run(arguments.rounds)
        case "variety":
            compare([it for it in VARIETY if any(word in it.name for word in arguments.only or [""])])
        case "sources":
            sources.run(arguments.only)
        case "kerberos":
            compare([Workload("Kerberos privacy")])
        case "backlog":
            backlog()
        case "embedded":
            embedded()
        case "commands":
            commands()


if __name__ == "__main__":
    main()
