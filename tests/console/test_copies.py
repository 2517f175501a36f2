"""What goes into the playground and out of it is what was there."""

import json
import re

from harness import ACCESS_LOGS, ConsoleTest, log_line
from playwright.sync_api import expect
from server import CONFIG


class CopiesTest(ConsoleTest):
    def test_a_file_is_copied_as_it_is_whatever_its_keys_are_called(self) -> None:
        command = "{setValues {auth.token: ${hash.secret}}}"
        morphline = f"hash.secret = pepper\nmorphlines: [{{id: m, commands: [{command}]}}]\n"
        config = ACCESS_LOGS.replace("sinks:", "      - {type: morphline, morphlineFile: salt.conf}\nsinks:")
        config = config.replace("\n", "\r\n")
        self.serve(config, {"salt.conf": morphline})
        self.visit("playground")
        self.textbox("Events to try").fill(log_line("a"))
        expect(self.region("Result")).to_contain_text("headers:auth.tokenpepper")

        self.textbox("File contents").fill(config.replace("\r", "").replace("probes", "noise"))
        self.button("Copy file").click()
        self.assertEqual(self.clipboard(), config.replace("probes", "noise"))
        self.button("salt.conf").click()
        self.button("Copy file").click()
        self.assertEqual(self.clipboard(), morphline)

    def test_a_copy_without_its_secrets_says_so_and_is_refused(self) -> None:
        hbase = f"zookeeper: '{self.closed_port()}', tls: {{caPassword: hunter2}}"
        config = ACCESS_LOGS.replace("embedded: true", hbase)
        self.serve(config)
        self.visit("playground")
        expect(self.textbox("File contents")).to_have_value(config.replace("hunter2", "(hidden)"))

        self.button("Copy file").click()
        expect(self.page.get_by_role("dialog")).to_contain_text("Secrets read “(hidden)” on line 13.")
        self.button("Copy without them").click()
        self.server.reload(self.clipboard())
        expect(self.page.get_by_text("A newer configuration was refused")).to_be_visible()
        self.textbox("File contents").fill(config)
        self.button("Copy file").click()
        self.assertEqual(self.clipboard(), config)

    def test_pasted_json_gives_the_cells_that_a_post_gives(self) -> None:
        self.serve(ACCESS_LOGS)
        events = '[{"headers": {"client": 12345678901234567890, "price": 1.10, "none": null}, "body": 1e3}]'
        self.assertEqual(self.server.send(events.encode()), 200)
        self.wait_until_written(1)
        [row] = self.server.get("/api/tables/events/rows")["rows"]

        self.visit("playground")
        self.textbox("Events to try").fill(events)
        expect(self.region("Result")).to_contain_text(f"Row {row['row']} in events")
        lines = self.region("Result").locator(".row tbody tr").all_text_contents()
        self.assertCountEqual(lines, [cell["column"] + cell["value"] for cell in row["cells"]])
        self.assertIn("headers:price1.10", lines)

    def test_an_event_from_the_tap_keeps_its_charset(self) -> None:
        self.serve(ACCESS_LOGS)
        self.visit("playground")
        for charset in ["ISO-8859-1", "UTF-16LE"]:
            self.button("Take from the tap").click()
            expect(self.page.get_by_role("dialog")).to_contain_text("Listening")
            request = json.dumps([{"body": log_line(f"andré-{charset}")}]).encode(charset)
            self.assertEqual(self.server.send(request, f"application/json; charset={charset}"), 200)
            self.button(f"andré-{charset}").click()
            expect(self.region("Result")).to_contain_text(f"Row andré-{charset} in events")

    def test_made_tests_join_a_list_in_brackets_under_names_of_their_own(self) -> None:
        self.serve(ACCESS_LOGS + "tests: [{events: [{body: healthz}], expect: [{dropped: true}]}]  # kept\n")
        self.visit("playground")
        for number, client in enumerate(["a", "b", "b"], start=2):
            self.textbox("Events to try").fill(log_line(client))
            expect(self.region("Result")).to_contain_text(f"Row {client} in events")
            self.button("Make a test").click()
            self.button("Add to my copy").click()
            expect(self.region("Configuration")).to_contain_text(f"Valid, {number} tests passing")

        self.button("Copy file").click()
        copied = self.clipboard()
        self.assertEqual(len(set(re.findall(r"name: ('takes .*?')", copied))), 3, copied)
        self.server.write(CONFIG, copied)
        self.assertEqual(self.server.run("test", "-c", CONFIG).returncode, 0)
