"""The picture, and how the console follows an instance."""

import re
import socket

from harness import ACCESS_LOGS, ConsoleTest, log_line
from playwright.sync_api import Locator, expect

SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


class PipelineTest(ConsoleTest):
    def stage(self, name: str) -> Locator:
        return self.page.get_by_role("group", name=name, exact=True)

    def expect_fact(self, stage: str, label: str, value: int) -> None:
        fact = self.stage(stage).locator("dl > div", has_text=label).locator("dd")
        expect(fact).to_have_text(re.compile(rf"^{value}( |$)"))

    def test_each_stage_shows_what_it_did_and_the_ledger_balances(self) -> None:
        self.serve(ACCESS_LOGS)
        self.visit("pipeline")
        expect(self.page.get_by_text("No events since the start")).to_be_visible()

        self.server.post(*[log_line("a")] * 4, *[log_line("b", "/healthz")] * 2, "c [yesterday] GET /")

        self.expect_fact("http", "Received", 7)
        self.expect_fact("probes", "Dropped", 2)
        self.expect_fact("parse", "Failed", 1)
        self.expect_fact("events", "Written", 4)
        self.expect_fact("At the sources", "Accepted", 4)
        expect(self.stage("Dead letters").locator("strong")).to_have_text("1")
        expect(self.region("Ledger")).to_contain_text("Balanced")
        expect(self.page.get_by_text("No events since the start")).to_be_hidden()
        # The chart keeps the burst after the rate has fallen back: its line is not level.
        line = self.stage("http").locator(".line")
        expect(line).to_have_attribute("d", re.compile(r"^M\S+ ([\d.]+)L.* (?!\1)\d"))

    def test_a_sink_in_trouble_and_a_refused_reload_are_shown_with_their_causes(self) -> None:
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        gateway = f"127.0.0.1:{closed.getsockname()[1]}"
        self.serve(ACCESS_LOGS.replace("embedded: true", f"thrift: '{gateway}'"))
        self.server.post(log_line("a"))
        self.server.reload(ACCESS_LOGS + "spoool: {}\n")
        self.visit("pipeline")

        expect(self.stage("events").locator(".notice")).to_contain_text(re.compile(f"Cannot write.*{gateway}"))
        self.expect_fact("events", "Backlog", 1)
        refusal = self.page.locator(".notice", has_text="The new configuration was refused")
        expect(refusal).to_contain_text("spoool")

        self.server.reload(ACCESS_LOGS.replace("name: probes", "name: renamed"))
        expect(self.stage("renamed")).to_be_visible()
        expect(refusal).to_be_hidden()
        self.expect_fact("events", "Written", 1)

    def test_it_says_when_the_instance_is_away_and_recovers_by_itself(self) -> None:
        self.serve(ACCESS_LOGS)
        self.server.post(log_line("a"))
        self.visit("pipeline")
        self.expect_fact("http", "Received", 1)

        self.server.kill()
        expect(self.page.get_by_role("alert")).to_contain_text("The instance is away")
        self.page.get_by_role("link", name="Rows").click()
        expect(self.page.get_by_text("Cannot load the tables")).to_be_visible()

        self.server.start()
        expect(self.page.get_by_role("alert")).to_be_hidden()
        expect(self.region("Table")).to_contain_text(log_line("a"))
        self.server.post(log_line("b"), log_line("c"))
        self.page.get_by_role("link", name="Pipeline").click()
        self.expect_fact("http", "Received", 2)

    def test_a_hidden_tab_asks_nothing_and_catches_up_when_shown(self) -> None:
        self.serve(ACCESS_LOGS)
        self.page.clock.install()
        self.visit("pipeline")
        self.expect_fact("http", "Received", 0)

        # Headless Chromium has no hidden tabs.
        self.page.evaluate(SET_HIDDEN, True)
        self.page.evaluate("() => { window.asked = 0; const f = fetch; fetch = (...a) => (asked++, f(...a)); }")
        for _ in range(5):
            self.page.clock.run_for(2000)
            self.page.wait_for_timeout(50)
        self.assertEqual(self.page.evaluate("asked"), 0)

        self.server.post(log_line("a"))
        self.page.evaluate(SET_HIDDEN, False)
        self.expect_fact("http", "Received", 1)
        self.assertGreater(self.page.evaluate("asked"), 0)
