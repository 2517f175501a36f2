"""Runs the real binary in a directory of its own, on loopback ports of its own."""

import http.client
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 60
"""Generous, because a slow machine is no failure."""

CONFIG = "millrace.yaml"


def eventually(what: str, check: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not check():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


class Server:
    """Keeps its ports across restarts."""

    def __init__(self, files: dict[str, str]) -> None:
        self._temporary = tempfile.TemporaryDirectory()
        self._process: subprocess.Popen[bytes] | None = None
        self.directory = Path(self._temporary.name)
        self.binary = Path(os.environ["MILLRACE_BINARY"]).resolve()
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("MILLRACE_")}
        self.ingest = self.admin = "127.0.0.1:0"
        for name, text in files.items():
            self.write(name, text)

    def write(self, name: str, text: str) -> None:
        (self.directory / "next").write_bytes(text.encode())
        (self.directory / "next").rename(self.directory / name)

    def start(self) -> None:
        listeners = ["--listen", self.ingest, "--admin-listen", self.admin, "--metrics-listen", "127.0.0.1:0"]
        log = self.directory / "log"
        with log.open("wb") as stderr:
            self._process = process = subprocess.Popen(
                [str(self.binary), "run", "-c", CONFIG, "--log-format", "json", *listeners],
                cwd=self.directory,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stderr=stderr,
            )

        def logged() -> dict[str, Any]:
            assert process.poll() is None, f"the server exited:\n{log.read_text()}"
            return {line["message"]: line for line in map(json.loads, log.read_text().split("\n")[:-1])}

        eventually("the server to be ready", lambda: "ready" in logged())
        self.ingest = logged()["taking events"]["address"]
        self.admin = logged()["serving the console"]["address"]

    def reload(self, config: str) -> None:
        assert self._process
        self.write(CONFIG, config)
        self._process.send_signal(signal.SIGHUP)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        self.kill()
        self._temporary.cleanup()

    def run(self, *arguments: str, host_name: str | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a command of the binary beside the server. Another host name needs root."""
        renaming = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host_name] if host_name else []
        command = [*renaming, str(self.binary), *arguments]
        return subprocess.run(command, cwd=self.directory, env=self.variables, capture_output=True, text=True)

    def post(self, *bodies: str, headers: dict[str, str] | None = None) -> None:
        _request(self.ingest, "POST", "/", json.dumps([{"headers": headers or {}, "body": body} for body in bodies]))

    def send(self, body: bytes, content_type: str = "application/json") -> int:
        """Posts `body` as it is, and returns the status."""
        return _exchange(self.ingest, "POST", "/", body, content_type)[0]

    def get(self, path: str) -> Any:
        """Asks the admin API."""
        return _request(self.admin, "GET", path, None)

    def order(self, path: str, order: object) -> Any:
        """Posts to the admin API."""
        return _request(self.admin, "POST", path, json.dumps(order))

    def wait_for_reload(self, config: str) -> None:
        self.reload(config)
        eventually("the reload", lambda: self.get("/api/config")["text"] == config)


def _request(address: str, method: str, path: str, body: str | None) -> Any:
    status, text = _exchange(address, method, path, body.encode() if body else None, "application/json")
    assert status == 200, text
    return json.loads(text)


def _exchange(address: str, method: str, path: str, body: bytes | None, content_type: str) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    try:
        connection.request(method, path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
