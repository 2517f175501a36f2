"""The picture, and how the console follows an instance."""

import re

from harness import ACCESS_LOGS, SET_HIDDEN, ConsoleTest, log_line
from playwright.sync_api import expect


class PipelineTest(ConsoleTest):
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
        gateway = self.closed_port()
        self.serve(ACCESS_LOGS.replace("embedded: true", f"thrift: '{gateway}'"))
        self.server.post(log_line("a"))
        self.server.reload(ACCESS_LOGS + "spoool: {}\n")
        self.visit("pipeline")

        expect(self.stage("events").locator(".notice")).to_contain_text(re.compile(f"Cannot write.*{gateway}"))
        self.expect_fact("events", "Backlog", 1)
        refusal = self.page.locator(".notice", has_text="The new configuration was refused")
        expect(refusal).to_contain_text("spoool")

        self.server.reload(ACCESS_LOGS.replace("name: probes", "name: renamed") + "    renamedFrom: events\n")
        expect(self.stage("renamed")).to_be_visible()
        expect(refusal).to_be_hidden()
        self.expect_fact("events", "Written", 1)

    def test_each_kind_of_source_script_and_sink_is_shown_as_what_it_is(self) -> None:
        broker, spare = self.closed_port(), self.closed_port()
        script = "function serialize(event, out) out:put{row = 'r', column = 'd:q', value = bytes.long(42)} end"
        config = f"""sources:
  http:
    interceptors: [{{type: lua, name: enrich, script: "function intercept(event) return event end"}}]
  console: {{type: netcat, port: 0}}
sinks:
  rows: {{hbase: {{embedded: true}}, table: rows, serializer: {{type: lua, file: rows.lua}}}}
  stream:
    type: kafka
    kafka: {{bootstrap.servers: "{broker}", topic: copies}}
    failover: [{{kafka: {{bootstrap.servers: "{spare}", topic: copies}}}}]
  log: {{type: logger}}
"""
        self.serve(config, {"rows.lua": script})
        self.visit("pipeline")
        for name, kind in [("console", "netcat"), ("enrich", "lua"), ("stream", "kafka"), ("log", "logger")]:
            expect(self.stage(name).get_by_role("heading")).to_have_text(f"{name} {kind}")
        expect(self.stage("rows")).to_contain_text("Serializerlua")
        expect(self.stage("console")).to_contain_text("Batches")
        for text in ["Topic copies", broker, spare]:
            expect(self.stage("stream")).to_contain_text(text)

        self.go_to("Playground")
        self.textbox("Events to try").fill("hello")
        expect(self.region("Result")).to_contain_text(re.compile("as a long, 42.*stream.*takes it"))
        self.button("rows.lua").click()
        expect(self.textbox("File contents")).to_have_value(script)

    def test_a_paused_sink_is_shown_and_resumed(self) -> None:
        self.serve(ACCESS_LOGS)
        self.visit("pipeline")
        self.button("Pause").click()
        expect(self.page.get_by_text("The sink events is paused")).to_be_visible()
        self.server.post(log_line("a"))
        self.expect_fact("events", "Backlog", 1)
        expect(self.stage("events")).to_contain_text("Paused; events wait")

        self.button("Resume").click()
        self.expect_fact("events", "Written", 1)
        expect(self.page.get_by_text("is paused")).to_be_hidden()

    def test_a_setting_that_waits_for_a_restart_is_named_until_then(self) -> None:
        self.serve(ACCESS_LOGS)
        self.server.reload(ACCESS_LOGS + "dataDir: elsewhere\n")
        waiting = self.page.locator(".notice", has_text="wait for a restart")
        for view in ["playground", "pipeline"]:
            self.visit(view)
            expect(waiting).to_contain_text("dataDir")
        self.server.kill()
        self.server.start()
        expect(waiting).to_be_hidden()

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
