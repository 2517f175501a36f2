"""One Chromium for all tests, and a new page and server for each."""

import atexit
import functools
import re
import shutil
import socket
import threading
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

TYPED_CELLS = """sources:
  http: {}
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer:
      type: template
      rowKey: "%{city}"
      columns:
        "log:note": "%{body}"
        "log:price": {value: "%{price}", type: decimal}
        "log:size": {value: "%{size}", type: int}
      counters: [{row: "%{city}", column: "log:visits"}]
"""

SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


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
        server = Server({CONFIG: config, **(files or {})})
        server.variables.update(variables or {})
        self.start(server)

    def start(self, server: Server) -> None:
        self.server = server
        self.addCleanup(server.close)
        server.start()
        self.url = f"http://{server.admin}/"

    def closed_port(self) -> str:
        """An address that refuses connections for as long as the test runs."""
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{closed.getsockname()[1]}"

    def wait_until_written(self, events: int) -> None:
        eventually("the rows", lambda: self.server.get("/api/status")["ledger"]["sinks"]["written"] == events)

    def visit(self, view: str) -> None:
        self.page.goto(f"{self.url}#{view}")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name).first

    def region(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def stage(self, name: str) -> Locator:
        return self.page.get_by_role("group", name=name, exact=True)

    def go_to(self, view: str) -> None:
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()

    def textbox(self, name: str) -> Locator:
        return self.page.get_by_role("textbox", name=name, exact=True)

    def clipboard(self) -> str:
        expect(self.page.locator("#announcements")).to_have_text("Copied.")
        self.page.evaluate("document.getElementById('announcements').replaceChildren()")
        return str(self.page.evaluate("navigator.clipboard.readText()"))

    def expect_typed_cells(self) -> None:
        """The server must run TYPED_CELLS."""
        # The size is the text ABCD too.
        headers = {"city": "Zürich", "price": "-1.10", "size": "1094861636"}
        self.server.post("\x1b[1m naïve 日本 C:\\x41", headers=headers)
        self.wait_until_written(1)
        self.visit("rows")
        key, values = self.page.get_by_role("rowheader"), self.page.locator(".column + td")
        expect(key).to_have_text("Zürich")
        expect(values).to_have_text(["U+001B[1m naïve 日本 C:\\x41", "-1.10 decimal", "1094861636 int", "1 long"])
        self.page.get_by_label("Show bytes").check()
        expect(key).to_have_text(r"Z\xC3\xBCrich")
        expect(values).to_contain_text([r"C:\x5Cx41", r"\x00\x00\x00\x02\x92", "ABCD", r"\x00" * 7 + r"\x01"])

    def purge_while_the_sink_makes_letters(self) -> None:
        """The server must run ACCESS_LOGS, whose sink has no row key for a line without a client."""
        sent: list[str] = []
        stop = threading.Event()

        def send() -> None:
            while not stop.wait(0.05):
                bodies = [f"stray-{len(sent) + number}" for number in range(5)]
                self.server.post(*bodies)
                sent.extend(bodies)

        def wait_for_more() -> None:
            before = self.server.get("/api/status")["ledger"]["sinks"]["deadLettered"]
            eventually("letters", lambda: self.server.get("/api/status")["ledger"]["sinks"]["deadLettered"] > before)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            self.visit("dead-letters")
            self.button("Purge all").click()
            dialog = self.page.get_by_role("dialog")
            named = dialog.get_by_role("heading").inner_text().split()[1]
            expect(dialog).to_contain_text(f"{named} at sinks.events.serializer")
            wait_for_more()
            dialog.get_by_role("button", name="Purge").click()
            expect(self.page.get_by_text(re.compile("^Purged"))).to_have_text(f"Purged {named} dead letters")
            wait_for_more()
        finally:
            stop.set()
            sender.join()

        kept = sent[int(named.replace(",", "")) :]
        expect(self.page.locator(".total")).to_have_text(f"{len(kept):,}")
        listed = self.server.run("dead-letters", "list", "--json", "--admin", self.server.admin)
        self.assertCountEqual(re.findall(r"stray-\d+", listed.stdout), kept, listed.stderr)
