"""Runs programs and waits for conditions, for the tests beside it."""

import http.client
import json
import subprocess
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

PROJECT = Path(__file__).resolve().parents[2]
CHART = PROJECT / "helm/millrace"
# Only a failing test waits this long, so it can allow for a very busy machine.
PATIENCE_SECONDS = 300

T = TypeVar("T")


class CommandFailed(AssertionError):
    """Its message holds all that the command printed."""


def run(*command: str | Path, stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS)
    if result.returncode != 0:
        raise CommandFailed(f"{' '.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return result.stdout


def guide_command(page: Path, replacements: dict[str, str]) -> list[str | Path]:
    """Runs a page's commands for Kubernetes, with a test's own names in place of those that it shows."""
    flags = [argument for pair in replacements.items() for argument in ["--replace", "=".join(pair)]]
    return [PROJECT / "scripts/run-guide", "--needs", "kubernetes", *flags, page]


def wait_for(what: str, probe: Callable[[], T | None], pause: float = 0.5) -> T:
    """Returns the probe's first true result. One that cannot connect, or whose command fails, is tried again."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            if result := probe():
                return result
            failure = None
        except (OSError, CommandFailed) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}") from failure
        time.sleep(pause)


def request(url: str, body: str | None = None) -> tuple[int, str]:
    """A GET, or a POST if there is a body."""
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        connection.request("GET" if body is None else "POST", url.removeprefix(f"http://{parts.netloc}") or "/", body)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def json_values(text: str) -> list[Any]:
    """Parses JSON values that follow one another."""
    values = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:]
    return values
