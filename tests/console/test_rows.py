"""Reading a table."""

from harness import ACCESS_LOGS, TYPED_CELLS, ConsoleTest, log_line
from playwright.sync_api import expect


class RowsTest(ConsoleTest):
    def test_text_is_text_and_typed_cells_are_values_until_bytes_are_asked_for(self) -> None:
        self.serve(TYPED_CELLS)
        self.expect_typed_cells()

    def test_the_page_stays_through_another_view_and_an_unsent_prefix(self) -> None:
        self.serve(ACCESS_LOGS)
        self.server.post(*[log_line(f"client-{number:02}") for number in range(45)])
        self.wait_until_written(45)
        self.visit("rows")
        first = self.page.get_by_role("rowheader").first
        self.button("Next").click()
        expect(first).to_have_text("client-20")

        self.go_to("Pipeline")
        self.server.post(log_line("client-20b"))
        self.wait_until_written(46)
        self.go_to("Rows")
        expect(self.page.get_by_role("rowheader").nth(1)).to_have_text("client-20b")
        expect(self.page.get_by_text("Page 2")).to_be_visible()

        self.page.get_by_label("Key prefix").fill("client-0")
        self.button("Next").click()
        expect(first).to_have_text("client-39")
        self.button("Show").click()
        expect(self.page.get_by_role("rowheader")).to_have_count(10)
