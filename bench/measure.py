"""Loads one agent, checks that its rows are in HBase, and says what that cost."""

import itertools
import re
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, Site
from workloads import FAMILY, Workload

SCRIPT = Path(__file__).with_name("load.lua")
IDLE_SECONDS = 1.0


@dataclass(frozen=True)
class Cost:
    cpu_us_per_event: float
    rows_per_second: float
    requests_per_second: float
    p99_ms: float
    peak_mib: float
    idle_mib: float
    idle_cpu_percent: float
    start_ms: float


@dataclass(frozen=True)
class Sent:
    status: int
    """200, or the first other answer, which ends the load."""
    p99_ms: float


class Load:
    def __init__(self, site: Site) -> None:
        self.site, self.file = site, site.directory / "requests"
        requests = site.workload.requests()
        self.file.write_bytes(b"".join(b"%d\n%b" % (len(body), body) for body, _ in requests))
        self.rows_by_request = [rows for _, rows in requests]

    def rows(self, requests: int) -> int:
        return sum(itertools.islice(itertools.cycle(self.rows_by_request), max(requests, 0)))

    def send(self, requests: int, rate: int = 0) -> Sent:
        """As fast as the agent answers, or else about `rate` requests a second."""
        workload = self.site.workload
        pause = 1000 * workload.connections // rate if rate else 0
        command = ["wrk", "-t1", f"-c{workload.connections}", "-d15m", "--timeout", "60s", "-s", str(SCRIPT)]
        command += [f"-H{header}" for header in workload.headers()]
        command += [f"http{'s' * workload.tls}://127.0.0.1:{self.site.port}", "--", str(self.file)]
        with subprocess.Popen([*command, str(requests), str(pause)], stdout=subprocess.PIPE, text=True) as wrk:
            assert wrk.stdout is not None
            status = next(int(line) for line in wrk.stdout if line.strip().isdigit())
            # Only a signal to its main thread ends wrk early, and its other thread may still take the first.
            while wrk.poll() is None:
                wrk.send_signal(signal.SIGINT)
                time.sleep(0.005)
            return Sent(status, int(re.findall(r"p99 (\d+)", wrk.stdout.read())[0]) / 1000)


def hbase_tool(*arguments: str) -> str:
    return subprocess.check_output(["hbase-tool", *arguments], text=True)


def stored_rows(table: str) -> int:
    return int(hbase_tool("count", table).split()[0])


@contextmanager
def new_site(workload: Workload) -> Iterator[Site]:
    tables = [f"bench_{uuid.uuid4().hex[:8]}" for _ in range(workload.sinks)]
    for table in tables:
        hbase_tool("create", table, FAMILY)
    with tempfile.TemporaryDirectory() as directory:
        yield Site(Path(directory), workload, tables)
    for table in tables:
        hbase_tool("drop", table)


def measure(agent: Agent, workload: Workload, warm_up: float, rate: int = 0) -> Cost:
    """`warm_up` is a share of the measured load. It comes first, so that a JVM's compiler is not counted."""
    rounds = [max(round(workload.events * share) // workload.batch, 1) for share in (warm_up, 1)]
    with new_site(workload) as site, agent.running(site) as process:
        load = Load(site)
        time.sleep(IDLE_SECONDS)
        idle_cpu = process.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle_cpu, idle_mib = process.cpu_seconds() - idle_cpu, process.memory_mib("VmRSS")
        for requests, pace in zip(rounds, (0, rate)):
            began, cpu = time.monotonic(), process.cpu_seconds()
            sent = load.send(requests, pace)
            if sent.status != 200:
                raise RuntimeError(f"{agent.name} answered {sent.status}")
            answered = time.monotonic()
            seconds, cpu = agent.wait_until_drained(site) - began, process.cpu_seconds() - cpu
        peak_mib = process.memory_mib("VmHWM")

        # When the load ends, each connection may have a request under way.
        least, most = (sum(load.rows(count + side * workload.connections) for count in rounds) for side in (-1, 1))
        for rows in map(stored_rows, site.tables):
            if not least <= rows <= most + 2 * workload.batch:
                raise RuntimeError(f"{agent.name} stored {rows} rows, and not {least} to {most}")
    return Cost(
        cpu_us_per_event=cpu / (requests * workload.batch) * 1e6,
        rows_per_second=load.rows(requests) * workload.sinks / seconds,
        requests_per_second=requests / (answered - began),
        p99_ms=sent.p99_ms,
        peak_mib=peak_mib,
        idle_mib=idle_mib,
        idle_cpu_percent=idle_cpu / IDLE_SECONDS * 100,
        start_ms=process.start_seconds * 1000,
    )
