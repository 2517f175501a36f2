"""Loads one agent, checks that its rows are in HBase, and says what that cost."""

import itertools
import re
import signal
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TypeVar

from agents import Agent, Site
from workloads import FAMILY, Workload

SCRIPT = Path(__file__).with_name("load.lua")
# Unlike /tmp, this is never in memory, where an fsync would cost nothing.
DISK = "/var/tmp"
IDLE_SECONDS = 2
SETTLING_SECONDS = 15


@dataclass(frozen=True)
class Cost:
    cpu_us_per_event: float
    rows_per_second: float
    requests_per_second: float
    p99_ms: float
    peak_mib: float


@dataclass(frozen=True)
class Rest:
    start_ms: float
    idle_mib: float
    idle_cpu_percent: float
    after_load_mib: float


Figures = TypeVar("Figures", Cost, Rest)


def median(runs: list[Figures]) -> Figures:
    """Of each figure on its own."""
    return type(runs[0])(*map(statistics.median, zip(*map(astuple, runs))))


class Load:
    def __init__(self, site: Site) -> None:
        self.site, self.file = site, site.directory / "requests"
        requests = site.workload.requests()
        self.file.write_bytes(b"".join(b"%d\n%b" % (len(body), body) for body, _ in requests))
        self.rows_by_request = [rows for _, rows in requests]

    def rows(self, requests: int) -> int:
        return sum(itertools.islice(itertools.cycle(self.rows_by_request), requests))

    def send(self, requests: int, rate: int = 0) -> float:
        """As fast as the agent answers, or else about `rate` requests a second. Returns the p99 in milliseconds."""
        workload = self.site.workload
        pause = 1000 * workload.connections // rate if rate else 0
        command = ["wrk", "-t1", f"-c{workload.connections}", "-d15m", "--timeout", "60s", "-s", str(SCRIPT)]
        command += [f"-H{header}" for header in workload.headers()]
        command += [f"http{'s' * workload.tls}://127.0.0.1:{self.site.port}", "--", str(self.file)]
        command += map(str, (requests, workload.connections, pause))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            assert wrk.stdout is not None
            next(line for line in wrk.stdout if line == "answered\n")
            # Only a signal to its main thread ends wrk early, and its other thread may still take the first.
            while wrk.poll() is None:
                wrk.send_signal(signal.SIGINT)
                time.sleep(0.005)
            successes, p99 = map(int, re.findall(r"successes (\d+) p99 (\d+)", wrk.stdout.read())[0])
        if successes != requests:
            raise RuntimeError(f"only {successes} of {requests} requests got a 200")
        return p99 / 1000


def hbase_tool(*arguments: str) -> str:
    return subprocess.check_output(["hbase-tool", *arguments], text=True)


def check_rows(site: Site, expected: int) -> None:
    for table in site.tables:
        rows = int(hbase_tool("count", table).split()[0])
        if rows != expected:
            raise RuntimeError(f"HBase has {rows} rows, and not {expected}")


@contextmanager
def new_site(workload: Workload) -> Iterator[Site]:
    tables = [f"bench_{uuid.uuid4().hex[:8]}" for _ in range(workload.sinks)]
    for table in tables:
        hbase_tool("create", table, FAMILY)
    with tempfile.TemporaryDirectory(dir=DISK) as directory:
        yield Site(Path(directory), workload, tables)
    for table in tables:
        hbase_tool("drop", table)


def measure(agent: Agent, workload: Workload, warm_up: float, rate: int = 0) -> Cost:
    """`warm_up` is a share of the measured load. It comes first, so that a JVM's compiler is not counted."""
    rounds = [max(round(workload.events * share) // workload.batch, 1) for share in (warm_up, 1)]
    with new_site(workload) as site, agent.running(site) as process:
        load = Load(site)
        for requests, pace in zip(rounds, (0, rate)):
            began, cpu = time.monotonic(), process.cpu_seconds()
            p99_ms = load.send(requests, pace)
            answered = time.monotonic()
            seconds, cpu = agent.wait_until_drained(site) - began, process.cpu_seconds() - cpu
        peak_mib = process.memory_mib("VmHWM")
        check_rows(site, sum(map(load.rows, rounds)))
    return Cost(
        cpu_us_per_event=cpu / (requests * workload.batch) * 1e6,
        rows_per_second=load.rows(requests) * workload.sinks / seconds,
        requests_per_second=requests / (answered - began),
        p99_ms=p99_ms,
        peak_mib=peak_mib,
    )


def measure_rest(agent: Agent, workload: Workload) -> Rest:
    """With nothing to do: after the start, and after a burst."""
    with new_site(workload) as site, agent.running(site) as process:
        time.sleep(IDLE_SECONDS)
        cpu = process.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        cpu, idle_mib = process.cpu_seconds() - cpu, process.memory_mib("VmRSS")
        Load(site).send(workload.events // workload.batch)
        agent.wait_until_drained(site)
        time.sleep(SETTLING_SECONDS)
        return Rest(process.start_seconds * 1000, idle_mib, cpu / IDLE_SECONDS * 100, process.memory_mib("VmRSS"))
