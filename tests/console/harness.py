"""One Chromium for all tests, and a new page and server for each."""

import atexit
import functools
import shutil
import unittest

from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright
from server import CONFIG, PATIENCE_SECONDS, Server, eventually

RIGHT_PATTERN = "dd/MMM/yyyy:HH:mm:ss Z"
WRONG_PATTERN = "yyyy-MM-dd HH:mm:ss"

ACCESS_LOGS = rf"""sources:
  http:
    interceptors:
      - {{type: regex_filter, name: probes, regex: healthz, excludeEvents: true}}
      - type: regex_extractor
        name: parse
        regex: '^(\S+) \[([^\]]+)\]'
        serializers:
          - name: client
          - {{name: time, type: millis, pattern: "{RIGHT_PATTERN}"}}
sinks:
  events:
    hbase: {{embedded: true}}
    table: events
    serializer:
      type: template
      rowKey: "%{{client}}"
      columns: {{"log:line": "%{{body}}"}}
      headersFamily: headers
"""
WRONG_DATES = ACCESS_LOGS.replace(RIGHT_PATTERN, WRONG_PATTERN)


def log_line(client: str, path: str = "/cart") -> str:
    return f"{client} [10/Oct/2026:13:55:36 +0000] GET {path}"


@functools.cache
def browser() -> Browser:
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu", *offline])


class ConsoleTest(unittest.TestCase):
    """Every test also fails on a script error, a breach of the page's policy or a request to another host."""

    def setUp(self) -> None:
        context = browser().new_context(permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.addCleanup(context.close)
        self.page = context.new_page()
        self.faults: list[str] = []
        self.requests: list[str] = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._note_message)
        self.page.on("request", lambda request: self.requests.append(request.url))

    def tearDown(self) -> None:
        self.assertEqual(self.faults, [])
        self.assertEqual([url for url in self.requests if not url.startswith(self.url)], [])

    def _note_message(self, message: ConsoleMessage) -> None:
        # Chromium logs each refused request, which the console expects and handles.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def serve(self, config: str, files: dict[str, str] | None = None, variables: dict[str, str] | None = None) -> None:
        self.server = Server({CONFIG: config, **(files or {})})
        self.addCleanup(self.server.close)
        self.server.variables.update(variables or {})
        self.server.start()
        self.url = f"http://{self.server.admin}/"

    def wait_until_written(self, events: int) -> None:
        eventually("the rows", lambda: self.server.get("/api/status")["ledger"]["sinks"]["written"] == events)

    def visit(self, view: str) -> None:
        self.page.goto(f"{self.url}#{view}")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name).first

    def region(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def textbox(self, name: str) -> Locator:
        return self.page.get_by_role("textbox", name=name, exact=True)

    def clipboard(self) -> str:
        expect(self.page.locator("#announcements")).to_have_text("Copied.")
        self.page.evaluate("document.getElementById('announcements').replaceChildren()")
        return str(self.page.evaluate("navigator.clipboard.readText()"))
