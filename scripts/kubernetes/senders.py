"""Load for the cluster tests. Like send-events.sh, a sender never retries, and reports a line for each event."""

import http.client
import json
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from cluster import BUSYBOX, IMAGE, TIMEOUT, Log, Namespace
from harness import PROJECT, run, wait_for

PAUSE_SECONDS = 0.1
MOST_REQUESTS = 20_000
# A container's security context under the restricted profile.
RESTRICTED = {
    "runAsUser": 1000,
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def start_application_pod(space: Namespace) -> Log:
    """The pod `app`, which opens a connection to the Service for each event."""
    variables = {
        "URL": f"http://{space.service_address()}",
        "POD_NAME": "app",
        "PAUSE": PAUSE_SECONDS,
        "COUNT": MOST_REQUESTS,
    }
    container = {
        "name": "app",
        "image": BUSYBOX,
        "command": ["sh", "-c", (PROJECT / "helm/sample-app/send-events.sh").read_text()],
        "env": [{"name": name, "value": str(value)} for name, value in variables.items()],
        "securityContext": RESTRICTED,
    }
    space.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [container]}})
    wait_for("the application", lambda: space.get("pod/app")["status"]["phase"] == "Running")
    return space.follow("app", "app")


def install_sample_app(space: Namespace, millrace: dict[str, Any]) -> None:
    """As the release `shop`, with these values for its sidecar."""
    values = {"image": BUSYBOX, "pause": PAUSE_SECONDS, "millrace": {"image": IMAGE} | millrace}
    with tempfile.TemporaryDirectory() as directory:
        chart = shutil.copytree(PROJECT / "helm", Path(directory, "helm")) / "sample-app"
        run("helm", "dependency", "update", "--skip-refresh", chart)
        space.helm("install", "shop", chart, "-f-", "--wait", TIMEOUT, stdin=json.dumps(values))


class KeepAliveSender(threading.Thread):
    """Keeps its connection until the server says to close it, as HTTP libraries do."""

    def __init__(self, connection: http.client.HTTPConnection, headers: dict[str, str]) -> None:
        super().__init__(daemon=True)
        self.connection, self.headers = connection, headers
        self.outcomes: list[str] = []
        self.stopping = threading.Event()
        self.start()

    def run(self) -> None:
        for number in range(MOST_REQUESTS):
            ids = [f"kept-{number}-{index}" for index in range(5)]
            outcome = self.send(json.dumps([{"headers": {"id": name}, "body": "hello"} for name in ids]))
            self.outcomes += [f"{outcome} {name}" for name in ids]
            if self.stopping.wait(PAUSE_SECONDS):
                break
        self.connection.close()

    def send(self, body: str) -> str:
        try:
            self.connection.request("POST", "/", body, self.headers)
            response = self.connection.getresponse()
            answer = response.read()
            return "acknowledged" if response.status == 200 else f"failed {response.status} {answer!r}"
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return f"failed {error!r}"

    def finish(self) -> list[str]:
        self.stopping.set()
        self.join()
        return self.outcomes
