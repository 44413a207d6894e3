"""Makes the README's picture: a topic as lanes, on three real nodes under skewed traffic."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from playwright.sync_api import expect

from console.browser import Tab, chromium
from console.scene import BRISK, Scene
from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.paths import ROOT

_PICTURE = ROOT / "docs/images/console.png"
# Long enough for the lanes to fill.
_WATCH_MS = 120_000
_WINDOW = {"width": 1280, "height": 790}


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = Cluster(stack.enter_context(closing(Nodes(folder))), BRISK).form()[1]
        stack.enter_context(closing(Scene(node)))
        browser = stack.enter_context(chromium())
        looks = {"color_scheme": "dark", "device_scale_factor": 1.5, "viewport": _WINDOW}
        tab = stack.enter_context(closing(Tab(browser, node, **looks)))
        tab.open("topics/orders")
        tab.page.wait_for_timeout(_WATCH_MS)
        expect(tab.panel("Hot keys")).to_contain_text("acme-corp")
        tab.page.screenshot(path=_PICTURE, full_page=True)
    print(f"{_PICTURE}: {_PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
