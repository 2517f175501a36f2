"""A test's view of the cluster that with-kubernetes starts, and of the HBase beside it."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path
from typing import Any

from configs import one_event
from harness import CHART, PATIENCE_SECONDS, request, run, wait_for
from hbase import Outage, hbase_tool

IMAGE = {"repository": "localhost/millrace", "tag": "test"}
BUSYBOX = "localhost/busybox:1"
TIMEOUT = f"--timeout={PATIENCE_SECONDS}s"
DRAINING = "no pod will take over these events"
COMMON_VALUES = {"image": IMAGE, "tests": {"image": BUSYBOX}}


class Namespace:
    """Enforces a Pod Security profile, and has an HBase table of the same name."""

    def __init__(self, name: str, profile: str) -> None:
        self.name = name
        labels = {"pod-security.kubernetes.io/enforce": profile}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        hbase_tool("create", name, "event,headers")
        wait_for("the namespace's service account", lambda: self.get("serviceaccount/default"))

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path, stdin: str = "") -> str:
        return run("helm", "--namespace", self.name, *arguments, stdin=stdin)

    def apply(self, manifest: dict[str, Any]) -> None:
        self.kubectl("apply", "-f-", stdin=json.dumps(manifest))

    def get(self, *what: str) -> Any:
        return json.loads(self.kubectl("get", "-ojson", *what))

    def release(self, values: dict[str, Any], *flags: str, chart: Path = CHART) -> str:
        """Installs or upgrades the chart as `millrace`, and returns the notes."""
        command = ["upgrade", "--install", "millrace", str(chart), "-f-", "--wait", TIMEOUT]
        return self.helm(*command, *flags, stdin=json.dumps(COMMON_VALUES | values))

    def apply_template(self, values: dict[str, Any]) -> None:
        manifests = self.helm("template", "millrace", CHART, "-f-", stdin=json.dumps(COMMON_VALUES | values))
        self.kubectl("apply", "-f-", stdin=manifests)

    def millrace(self, pod: str, *arguments: str) -> str:
        return self.kubectl("exec", pod, "--container", "millrace", "--", "millrace", *arguments)

    def wait_for_log(self, pod: str, text: str) -> None:
        wait_for(f"{text!r} in the log", lambda: text in self.kubectl("logs", pod, "--container", "millrace"), pause=1)

    def wait_until_gone(self, *pods: str) -> None:
        self.kubectl("wait", "--for=delete", TIMEOUT, *(f"pod/{pod}" for pod in pods))

    def send_to_each_pod(self, count: int = 1, label: str = "event") -> list[str]:
        """Returns a sender's lines."""
        outcomes = []
        for pod in self.pods():
            for name in (f"{label}-{pod['metadata']['name']}-{number}" for number in range(count)):
                status, _ = request(f"http://{pod['status']['podIP']}:5140", one_event(name))
                outcomes.append(f"{'acknowledged' if status == 200 else 'failed'} {name}")
        return outcomes

    def edit(self, config_map: str, old: str, new: str) -> None:
        text = self.get(f"configmap/{config_map}")["data"]["millrace.yaml"]
        assert old in text, text
        data = {"millrace.yaml": text.replace(old, new)}
        self.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": config_map}, "data": data})

    def pods(self, selector: str = "app.kubernetes.io/component=server") -> list[Any]:
        pods = self.get("pods", "--selector", selector)["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def service_address(self) -> str:
        """Returns when the Service routes, which is a moment after its pods are ready."""
        address = self.get("service/millrace")["spec"]["clusterIP"]
        wait_for("the Service", lambda: socket.create_connection((address, 5140), timeout=2)).close()
        return f"{address}:5140"

    def restart(self, workload: str) -> None:
        """Returns when the last old pod is gone."""
        selector = ",".join(map("=".join, self.get(workload)["spec"]["selector"]["matchLabels"].items()))
        old = set(uids(self.pods(selector)))
        self.kubectl("rollout", "restart", workload)
        self.kubectl("rollout", "status", workload, TIMEOUT)
        wait_for("the old pods to end", lambda: old.isdisjoint(uids(self.get("pods")["items"])))

    def follow(self, pod: str, container: str) -> "Log":
        return Log(["kubectl", "--namespace", self.name, "logs", "--follow", pod, "--container", container])

    def describe(self) -> str:
        """For a test that failed."""
        commands = [["get", "pods"], ["events", "--types=Warning"]]
        commands += [
            ["logs", pod, "--all-containers", "--tail=20"] for pod in self.kubectl("get", "pods", "-oname").split()
        ]
        outputs = [subprocess.run(["kubectl", "-n", self.name, *it], capture_output=True, text=True) for it in commands]
        return "".join(output.stdout + output.stderr for output in outputs)

    def stored_headers(self) -> list[dict[str, str]]:
        """Each row's headers, as HBase's own client reads them."""
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for cell in map(json.loads, hbase_tool("scan", self.name)):
            family, qualifier = cell["column"].split(":", 1)
            if family == "headers":
                assert qualifier not in rows[cell["row"]], f"a second version: {cell}"
                rows[cell["row"]][qualifier] = cell["value"]
        return list(rows.values())


class Log:
    """A running container's output, which outlasts its pod."""

    def __init__(self, command: list[str]) -> None:
        self.file = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(command, stdout=self.file)
        wait_for("a first line of output", self.lines)

    def lines(self) -> list[str]:
        return Path(self.file.name).read_text().split("\n")[:-1]

    def next_event(self) -> str:
        """The id of an event that a sender sent after this call began."""
        count = len(self.lines())
        return wait_for("more events", lambda: self.lines()[count + 10 :], pause=0.1)[-1].split()[1]

    def finish(self) -> list[str]:
        """Waits for the container to end."""
        self.process.wait(PATIENCE_SECONDS)
        with self.file:
            return self.lines()


def uids(pods: list[Any]) -> list[str]:
    return sorted(pod["metadata"]["uid"] for pod in pods)


def scrape(pod: Any) -> dict[str, float]:
    text = request(f"http://{pod['status']['podIP']}:5141/metrics")[1]
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("millrace_"))
    return {series.removeprefix("millrace_"): float(value) for series, value in samples}


def config_hash(pod: Any) -> str:
    return next(series for series in scrape(pod) if series.startswith("config_info"))


class ClusterTest(unittest.TestCase):
    """Cases run side by side, so each keeps to a namespace of its own."""

    def setUp(self) -> None:
        # Figures to print beside the result.
        self.notes: list[str] = []

    def namespace(self, name: str, profile: str = "restricted") -> Namespace:
        self.space = Namespace(name, profile)
        return self.space

    def outage(self) -> Outage:
        outage = Outage()
        self.addCleanup(outage.close)
        return outage

    def wait_until_delivered(self) -> None:
        for pod in self.space.pods():
            self.space.millrace(pod["metadata"]["name"], "drain", TIMEOUT)

    def add_volumes(self, count: int) -> None:
        """In place of a provisioner. They belong to root, so only the pod's fsGroup makes them writable."""
        for _ in range(count):
            path = tempfile.mkdtemp(dir=os.environ["HBASE_STATE"])
            anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
            spec = {
                "capacity": {"storage": "2Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": path},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
            }
            volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"generateName": "v-"}, "spec": spec}
            run("kubectl", "create", "-f-", stdin=json.dumps(volume))

    def assert_stored_once(self, outcomes: list[str]) -> dict[str, dict[str, str]]:
        """Takes a sender's lines, none of which may be a failure. Returns each event's stored headers by its id."""
        self.assertEqual([line for line in outcomes if not line.startswith("acknowledged ")], [])
        ids = [line.split()[1] for line in outcomes]
        self.assertTrue(ids)
        rows = self.space.stored_headers()
        self.assertCountEqual([headers["id"] for headers in rows], ids)
        self.notes.append(f"{len(ids)} events acknowledged, each stored once")
        return {headers["id"]: headers for headers in rows}
