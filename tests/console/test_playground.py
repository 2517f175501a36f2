"""Trying events against a copy of the configuration."""

import json
import re

from harness import ACCESS_LOGS, WRONG_DATES, ConsoleTest, log_line
from playwright.sync_api import expect
from server import CONFIG

MORPHLINE = "morphlines: [{id: clean, commands: [{setValues {shade: red}}]}]\n"
WITH_MORPHLINE = ACCESS_LOGS.replace("sinks:", "      - {type: morphline, morphlineFile: clean.conf}\nsinks:")


class PlaygroundTest(ConsoleTest):
    def test_edits_change_the_result_and_nothing_in_the_instance(self) -> None:
        self.serve(WITH_MORPHLINE, {"clean.conf": MORPHLINE})
        before = self.server.get("/api/status")
        self.visit("playground")
        result, editor = self.region("Result"), self.textbox("File contents")

        self.textbox("Events to try").fill("\n".join([log_line("a"), log_line("b", "/healthz"), "c [never] GET /"]))
        expect(result.locator(".added")).to_have_text(["+clienta", "+time1791640536000", "+shadered"])
        expect(result.locator(".row")).to_contain_text("Row a in events")

        editor.fill(WITH_MORPHLINE.replace("table: events", "table: other"))
        self.button("clean.conf").click()
        editor.fill(MORPHLINE.replace("red", "blue"))
        expect(result.locator(".row")).to_contain_text(re.compile("Row a in other.*headers:shadeblue"))
        expect(self.button("Event 2: Dropped")).to_be_visible()
        self.button("Event 3: Dead letter").click()
        expect(result.locator(".reason")).to_contain_text("does not fit the pattern")

        after = self.server.get("/api/status")
        self.assertEqual({**after, "now": 0}, {**before, "now": 0})
        self.assertEqual(self.server.get("/api/tables"), {"tables": [], "sinks": []})
        self.assertEqual((self.server.directory / CONFIG).read_text(), WITH_MORPHLINE)
        self.assertEqual((self.server.directory / "clean.conf").read_text(), MORPHLINE)

        self.button("Reset").click()
        self.button("Discard").click()
        expect(editor).to_have_value(MORPHLINE)

    def test_a_problem_leads_to_its_line_and_the_instances_files_and_variables_stay_unread(self) -> None:
        self.serve(ACCESS_LOGS, {"clean.conf": MORPHLINE}, {"SHADE": "crimson"})
        self.visit("playground")
        result, editor = self.region("Result"), self.textbox("File contents")
        self.textbox("Events to try").fill(json.dumps({"headers": {"app": "shop"}, "body": log_line("a")}))
        expect(result).to_contain_text("headers:appshop")

        editor.fill(ACCESS_LOGS.replace("excludeEvents", "excludeEvent"))
        self.button("millrace.yaml:4").click()
        expect(self.page.locator(".gutter .error")).to_have_text("4")
        self.assertTrue(editor.evaluate("it => it.value.slice(it.selectionStart)").startswith("- {type: regex_filter"))

        editor.fill(WITH_MORPHLINE.replace("%{client}", "${env:SHADE}"))
        expect(self.region("Configuration")).to_contain_text("not among the files of the running configuration")
        self.button("Add file").click()
        self.textbox("Name").fill("clean.conf")
        self.page.keyboard.press("Enter")
        editor.fill(MORPHLINE.replace("setValues", "setValue"))
        expect(self.button("clean.conf:1")).to_be_visible()
        editor.fill(MORPHLINE)
        expect(result).to_contain_text("Row SHADE in events")
        self.textbox("${env:SHADE}").fill("teal")
        expect(result).to_contain_text("Row teal in events")

    def test_a_made_test_holds_elsewhere_and_catches_a_change(self) -> None:
        varying = """\
      - {type: timestamp}
      - {type: uuid}
      - {type: host, hostHeader: pod, useIP: false}
      - {type: static, key: zone, value: "${env:ZONE:-nowhere}"}
"""
        config = ACCESS_LOGS.replace("sinks:", varying + "sinks:")
        self.serve(config + "tests:  # kept\n- {events: [{body: healthz}], expect: [{dropped: true}]}\n")
        self.visit("playground")
        awkward = log_line("a", "/it's \"${env:HOME}\" # \\x41 \u00e9\u0085\n: null")
        self.textbox("Events to try").fill(json.dumps({"headers": {"null": "", "a: b": "1"}, "body": awkward}))

        self.button("Make a test").click()
        self.button("Copy test").click()
        entry = self.clipboard()
        self.button("Add to my copy").click()
        expect(self.region("Configuration")).to_contain_text("Valid, 2 tests passing")

        self.assertNotRegex(entry, r"(?m)^ *(pod|zone|id|timestamp):")
        self.server.variables["ZONE"] = "north"
        self.server.write(CONFIG, config + entry)
        passing = self.server.run("test", "-c", CONFIG)
        self.assertEqual(passing.returncode, 0, passing.stdout + passing.stderr)
        self.server.write(CONFIG, config.replace("dd/MMM/yyyy:HH:mm:ss", "dd/MMM/yyyy:HH:ss:mm") + entry)
        self.assertIn("1791640536000", self.server.run("test", "-c", CONFIG).stdout)

    def test_it_says_valid_only_of_what_this_instance_would_take(self) -> None:
        config = ACCESS_LOGS.replace("embedded: true", f"thrift: '{self.closed_port()}'")
        self.serve(config)
        self.visit("playground")
        panel, editor = self.region("Configuration"), self.textbox("File contents")
        verdict = panel.get_by_role("status")
        editor.fill(config.replace("  events:", "  renamed:") + "dataDir: elsewhere\n")
        expect(verdict).to_have_text("Valid, 1 warning")
        expect(panel).to_contain_text("millrace.yaml:20 dataDir this takes effect only at a restart")

        self.server.post(log_line("a"))
        expect(verdict).to_have_text("This instance would refuse it")
        expect(panel).to_contain_text("renamedFrom: events")
        editor.fill(config)
        expect(verdict).to_have_text("Valid")
        self.server.kill()
        expect(verdict).to_have_text("Not checked")
        self.server.start()
        expect(verdict).to_have_text("Valid")

    def test_the_choices_are_the_copys_and_none_outlasts_its_input(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(log_line("a"))
        self.visit("dead-letters")
        self.button("Try in the playground").click()
        start, read_as = self.page.get_by_label("Start at"), self.page.get_by_label("Read as")
        events = self.textbox("Events to try")
        expect(self.region("Input")).to_contain_text("This input skips 1 interceptorprobes")
        expect(read_as).to_have_value("json")

        events.fill(json.dumps({"body": log_line("b", "/healthz")}))
        expect(start).to_have_value("")
        expect(self.region("Result").get_by_role("status")).to_have_text("Dropped")
        events.fill('{"message": "one"}\n{"message": "two"}')
        expect(read_as).to_have_value("lines")
        expect(self.button("Event 2")).to_be_visible()

        renamed = WRONG_DATES.replace("probes", "noise").replace("  http:", "  web:")
        self.textbox("File contents").fill(renamed.replace("sinks:", "  counter: {type: seq}\nsinks:"))
        expect(self.page.get_by_label("Source").get_by_role("option")).to_have_text(["web", "counter"])
        expect(start.get_by_role("option")).to_have_text(["the beginning", "noise", "parse"])
        expect(self.region("Result")).to_contain_text("noise")

    def test_the_warning_about_a_change_under_an_edit_outlasts_reloads(self) -> None:
        self.serve(WITH_MORPHLINE, {"clean.conf": MORPHLINE})
        self.visit("playground")
        editor, warning = self.textbox("File contents"), self.page.get_by_text("has changed since you began")
        editor.fill(WITH_MORPHLINE + "# mine\n")
        self.server.reload(WITH_MORPHLINE + "# theirs\n")
        expect(warning).to_be_visible()

        self.button("clean.conf").click()
        self.server.write("clean.conf", MORPHLINE.replace("red", "blue"))
        expect(editor).to_have_value(re.compile("blue"))
        expect(warning).to_be_visible()
        self.button("Reset").click()
        self.button("Discard").click()
        expect(warning).to_be_hidden()
