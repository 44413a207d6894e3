"""Chromium, and a tab with the console in it that notes whatever the console must never do."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Locator, Request, expect, sync_playwright

from harness.node import Node
from harness.wait import PATIENCE

_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_FLAGS += ["--disable-background-networking", "--disable-component-update"]
DESK = {"width": 1360, "height": 860}
PHONE = {"width": 375, "height": 720}


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; `make deps` installs it"
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


class Tab:
    """Keywords are those of Playwright's `new_context`."""

    def __init__(self, browser: Browser, node: Node, **options: Any) -> None:
        self._root = f"http://{node.http_address}/"
        self._faults: list[str] = []
        self.requests: list[Request] = []
        self.page = browser.new_context(**{"viewport": DESK, **options}).new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self._faults.append(f"{error}\n{error.stack}"))
        self.main = self.page.get_by_role("main")
        self.dialog = self.page.get_by_role("dialog")

    def open(self, place: str = "") -> None:
        """`place` is what follows `#/`. Returns when nothing on the page is loading."""
        self.page.goto(f"{self._root}#/{place}")
        self.page.evaluate("new Promise(done => setTimeout(done))")
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def press(self, label: str) -> None:
        """A button of the open dialog, or else of the page."""
        place = self.dialog if self.dialog.count() else self.page
        place.get_by_role("button", name=label, exact=True).click()

    def fill(self, **fields: object) -> None:
        """Fields go by their `name`."""
        for name, value in fields.items():
            field = self.page.locator(f"[name={name}]")
            if field.evaluate("it => it.tagName") == "SELECT":
                field.select_option(str(value))
            else:
                field.fill(str(value))

    def panel(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def close(self) -> None:
        """Fails after a script's error, a breach of the page's policy, or a request elsewhere."""
        self.page.context.close()
        foreign = [it.url for it in self.requests if not it.url.startswith(self._root)]
        assert not self._faults + foreign, self._faults + foreign

    def _note(self, message: ConsoleMessage) -> None:
        # Chromium logs each refusal of the API, which the console shows and tests provoke.
        is_refusal = re.match("Failed to load", message.text) and "/api/" in message.location["url"]
        if message.type in ("error", "warning") and not is_refusal:
            self._faults.append(f"{message.text} at {message.location['url']}")
