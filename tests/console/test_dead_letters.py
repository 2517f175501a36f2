"""Dead letters, from finding them to seeing their rows."""

import json
import re

from harness import ACCESS_LOGS, RIGHT_PATTERN, SET_HIDDEN, WRONG_DATES, WRONG_PATTERN, ConsoleTest, log_line
from playwright.sync_api import expect
from server import eventually

PARSE = "Failed at sources.http.interceptors.parse"


class DeadLettersTest(ConsoleTest):
    def test_a_wrong_date_pattern_is_found_mended_tested_and_replayed(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(*[log_line(f"client-{number:02}") for number in range(25)])
        self.visit("dead-letters")
        expect(self.region(PARSE).locator(".total")).to_have_text("25")
        self.button("Dry run all").click()
        expect(self.page.get_by_text("25 would fail again")).to_be_visible()

        self.button("Next").click()
        letter = self.page.get_by_role("listitem").filter(has_text="client-05")
        letter.get_by_role("button", name="Try in the playground").click()
        expect(self.page.get_by_label("Start at")).to_have_value("parse")
        expect(self.region("Result")).to_contain_text("does not fit the pattern")
        self.textbox("File contents").fill(ACCESS_LOGS)
        expect(self.region("Result")).to_contain_text("Row client-05 in events")
        self.button("Make a test").click()
        self.button("Add to my copy").click()
        expect(self.region("Configuration")).to_contain_text("Valid, 1 test passing")
        self.button("Copy file").click()
        self.server.reload(self.clipboard())
        expect(self.page.locator(".is-edited")).to_have_count(0)

        self.page.get_by_role("link", name="Dead letters").click()
        self.region(PARSE).get_by_role("button", name="Dry run").click()
        expect(self.page.get_by_text("25 would be queued for a sink")).to_be_visible()
        self.assertEqual(self.server.get("/api/dead-letters/groups")["total"], 25)
        self.button("Replay now").click()
        expect(self.page.get_by_text("The queued events are written")).to_be_visible()
        expect(self.page.get_by_text("No dead letters")).to_be_visible()

        self.wait_until_written(25)
        self.page.get_by_role("link", name="Rows").click()
        keys = self.page.get_by_role("rowheader")
        expect(keys).to_have_text([f"client-{number:02}" for number in range(20)])
        self.button("Next").click()
        expect(keys).to_have_text([f"client-{number}" for number in range(20, 25)])
        self.button("Previous").click()
        expect(keys).to_have_count(20)
        self.page.get_by_label("From row").fill("client-24")
        self.button("Show").click()
        expect(keys).to_have_text(["client-24"])

    def test_a_purge_asks_first_and_takes_only_the_letters_that_it_named(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(log_line("a"), log_line("b"), "no client here")
        self.visit("dead-letters")
        purge, dialog = self.region(PARSE).get_by_role("button", name="Purge"), self.page.get_by_role("dialog")
        expect(self.page.locator(".total")).to_have_text(["2", "1"])

        purge.click()
        dialog.get_by_role("button", name="Cancel").click()
        purge.evaluate("it => { it.click(); it.click(); }")
        expect(dialog).to_contain_text(re.compile(r"Purge 2 dead letters\?2 at \S+\.parse: .* does not fit"))
        self.server.post(log_line("latecomer"))
        dialog.get_by_role("button", name="Purge").click()

        expect(self.page.get_by_text("Purged 2 dead letters")).to_be_visible()
        expect(dialog).to_have_count(0)
        left = [letter["event"]["body"] for letter in self.server.get("/api/dead-letters")["letters"]]
        self.assertCountEqual(left, ["no client here", log_line("latecomer")])

    def test_a_purge_spares_the_letters_that_a_sink_makes_meanwhile(self) -> None:
        self.serve(ACCESS_LOGS)
        self.purge_while_the_sink_makes_letters()

    def test_a_replay_is_pending_until_its_sink_has_written_it(self) -> None:
        # This sink's backlog has nothing to do with the replay.
        selector = "    selector: {type: multiplexing, header: to, mapping: {log: log}, default: events}\n"
        config = ACCESS_LOGS.replace("sinks:\n", selector + "sinks:\n  log: {type: logger}\n")
        self.serve(config.replace(RIGHT_PATTERN, WRONG_PATTERN))
        self.server.post(log_line("a"), log_line("b"))
        self.server.wait_for_reload(config)
        for sink in ["events", "log"]:
            self.server.order(f"/api/sinks/{sink}/pause", {})
        self.server.post(log_line("c"), headers={"to": "log"})
        self.visit("dead-letters")
        self.button("Replay all").click()
        expect(self.page.get_by_text("events has 2 events to go: it is paused")).to_be_visible()
        expect(self.page.get_by_text("are written")).to_be_hidden()

        self.server.order("/api/sinks/events/resume", {})
        expect(self.page.get_by_text("The queued events are written")).to_be_visible()
        self.assertEqual(len(self.server.get("/api/tables/events/rows")["rows"]), 2)

    def test_a_dry_run_offers_no_replay_once_it_is_out_of_date(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(log_line("first"), log_line("second"))
        self.server.wait_for_reload(ACCESS_LOGS)
        self.visit("dead-letters")
        self.button("Dry run all").click()
        expect(self.button("Replay now")).to_be_visible()
        self.server.order("/api/dead-letters/purge", {"filter": {"contains": "first"}})
        expect(self.page.get_by_text("Some letters have gone since")).to_be_visible()
        expect(self.button("Replay now")).to_be_hidden()

        self.button("Dry run again").click()
        expect(self.page.get_by_text("1 would be queued")).to_be_visible()
        # The click comes before the page has heard of the reload.
        self.page.evaluate(SET_HIDDEN, True)
        self.server.wait_for_reload(ACCESS_LOGS.replace("healthz", "second"))
        self.button("Replay now").click()
        expect(self.page.get_by_text("Another configuration is in force now")).to_be_visible()
        self.assertEqual(self.server.get("/api/dead-letters/groups")["total"], 1)

    def test_the_list_follows_an_action_and_stays_on_its_page(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(*[log_line(f"client-{number}") for number in range(7)])
        self.server.wait_for_reload(ACCESS_LOGS)
        self.visit("dead-letters")
        self.button("Next").click()
        letters = self.page.locator(".letters > li")
        expect(letters).to_contain_text(["client-5", "client-6"])
        self.button("Replay this one").click()
        expect(letters).to_have_text([re.compile("client-6")])
        expect(self.page.get_by_text("Page 2")).to_be_visible()
        self.button("Replay this one").click()
        expect(letters).to_have_count(5)

    def test_one_wrong_pattern_is_one_group_wherever_it_stops(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post("a [1/2] GET /", "b [12/2] GET /", "c [2026/2] GET /")
        self.visit("dead-letters")
        expect(self.page.locator(".total")).to_have_text(["3"])
        expect(self.page.locator(".letters > li")).to_contain_text(["at byte 2", "at byte 3", "at byte 5"])

    def test_it_says_when_they_are_full_until_some_go(self) -> None:
        self.serve(WRONG_DATES + "spool: {maxBytes: 256KiB, waitForRoom: 10ms}\n")
        request = json.dumps([{"body": log_line("a", "/" + "x" * 8000)}]).encode()
        eventually("a refusal", lambda: self.server.send(request) != 200)
        full = self.page.get_by_text("Dead letters are full")
        for view in ["pipeline", "dead-letters"]:
            self.visit(view)
            expect(full).to_be_visible()
        self.button("Purge all").click()
        self.page.get_by_role("dialog").get_by_role("button", name="Purge").click()
        expect(full).to_be_hidden()
