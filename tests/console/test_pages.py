"""What holds for every view: text stays text, the keyboard reaches everything, and it fits any window."""

from harness import ACCESS_LOGS, WRONG_DATES, ConsoleTest, log_line
from playwright.sync_api import Error, Locator, expect

MARKUP = """</span><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>&amp;"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


class PagesTest(ConsoleTest):
    def tab_to(self, target: Locator, key: str = "Tab") -> None:
        expect(target).to_be_visible()
        for _ in range(40):
            self.page.keyboard.press(key)
            if target.evaluate("it => it === document.activeElement"):
                return
        self.fail(f"{key} does not reach {target}")

    def activate(self, target: Locator, key: str = "Tab") -> None:
        self.tab_to(target, key)
        self.page.keyboard.press("Enter")

    def test_hostile_text_is_shown_as_text_and_fits_a_narrow_window(self) -> None:
        self.page.set_viewport_size({"width": 360, "height": 700})
        self.serve(ACCESS_LOGS)
        headers = {MARKUP: MARKUP, "__proto__": "x" * 3000 + "the end", "turned": "a\u202eb\x1b"}
        self.server.post(log_line("<b>key</b>", MARKUP), f"a [never] {MARKUP}", headers=headers)
        self.server.reload(f"'<img src=x>{'y' * 200}': 1\n{ACCESS_LOGS}")
        self.wait_until_written(1)

        def expect_as_text(place: Locator, text: str) -> None:
            expect(place).to_contain_text(text)
            expect(self.page.locator(":is(main, dialog) :is(img, script, b)")).to_have_count(0)
            self.assertEqual(self.page.evaluate(OVERFLOW), 0)

        main = self.page.get_by_role("main")
        self.visit("pipeline")
        expect_as_text(main, "<img src=x>")
        self.visit("rows")
        expect_as_text(main, f"headers:{MARKUP}{MARKUP}")
        expect_as_text(self.page.get_by_role("rowheader"), "<b>key</b>")
        self.visit("dead-letters")
        expect_as_text(main, f"a [never] {MARKUP}")
        expect_as_text(main, "aU+202EbU+001B")
        expect(main).not_to_contain_text("the end")
        self.button("more of 3,007 characters").click()
        expect_as_text(main, "the end")
        self.button("Try in the playground").click()
        expect_as_text(self.region("Result"), MARKUP * 2)

        self.button("Take from the tap").click()
        expect(self.page.get_by_role("dialog")).to_contain_text("Listening")
        self.server.post(log_line("tapped", MARKUP))
        expect_as_text(self.button("tapped"), MARKUP)
        self.button("tapped").click()
        expect_as_text(self.region("Result").locator(".row"), log_line("tapped", MARKUP))
        self.button("Make a test").click()
        expect_as_text(self.region("Test"), "</span><img src=x")
        self.assertEqual(self.page.title(), "Playground · millrace")

    def test_the_policy_lets_no_string_become_markup(self) -> None:
        self.serve(ACCESS_LOGS)
        self.visit("pipeline")
        with self.page.expect_console_message(), self.assertRaisesRegex(Error, "TrustedHTML"):
            self.page.evaluate("document.body.innerHTML = '<b>bold</b>'")
        self.faults.clear()

    def test_the_keyboard_alone_does_the_work(self) -> None:
        self.serve(WRONG_DATES)
        self.server.post(log_line("a"))
        self.visit("pipeline")
        keyboard = self.page.keyboard

        self.activate(self.page.get_by_role("navigation").get_by_role("link", name="Dead letters"))
        expect(self.page.get_by_role("heading", level=1)).to_be_focused()
        self.activate(self.button("Purge all"))
        expect(self.button("Cancel")).to_be_focused()
        keyboard.press("Escape")
        expect(self.button("Purge all")).to_be_focused()

        self.tab_to(self.button("Try in the playground"))
        self.server.post(log_line("b"))
        expect(self.page.locator(".total")).to_have_text("2")
        expect(self.button("Try in the playground")).to_be_focused()
        keyboard.press("Enter")

        self.tab_to(self.textbox("File contents"))
        keyboard.press("ControlOrMeta+a")
        keyboard.insert_text(ACCESS_LOGS)
        expect(self.region("Result")).to_contain_text("Row a in events")
        self.activate(self.button("Make a test"))
        self.activate(self.button("Add to my copy"))
        expect(self.region("Configuration")).to_contain_text("1 test passing")
        expect(self.button("Make a test")).to_be_focused()

    def test_the_theme_follows_the_system_until_one_is_chosen(self) -> None:
        self.serve(ACCESS_LOGS)
        self.visit("rows")
        expect(self.page.get_by_text("No rows yet")).to_be_visible()
        light, toggle = self.page.evaluate(BACKGROUND), self.button("Dark theme")

        self.page.emulate_media(color_scheme="dark")
        expect(toggle).to_have_attribute("aria-pressed", "true")
        self.assertNotEqual(self.page.evaluate(BACKGROUND), light)
        toggle.click()
        self.page.reload()
        expect(self.page.locator("body")).to_have_css("background-color", light)
