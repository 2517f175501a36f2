"""Dead letters, from finding them to seeing their rows."""

from harness import ACCESS_LOGS, WRONG_DATES, ConsoleTest, log_line
from playwright.sync_api import expect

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
        expect(self.page.get_by_text("25 would go on to HBase")).to_be_visible()
        self.assertEqual(self.server.get("/api/dead-letters/groups")["total"], 25)
        self.button("Replay now").click()
        expect(self.page.get_by_text("25 went on to HBase")).to_be_visible()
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
        purge.click()
        expect(dialog).to_contain_text("Purge 2 dead letters?")
        self.server.post(log_line("latecomer"))
        dialog.get_by_role("button", name="Purge").click()

        expect(self.page.get_by_text("Purged 2 dead letters")).to_be_visible()
        left = [letter["event"]["body"] for letter in self.server.get("/api/dead-letters")["letters"]]
        self.assertCountEqual(left, ["no client here", log_line("latecomer")])
