"""Measures what an open console costs a node, page by page, in percent of one core.

The node is small at first, and then gets 10,000 more partitions, all in one topic and one group.
Traffic goes on throughout, and its cost, measured with no page open, is taken off.
"""

import argparse
import ctypes
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka import Producer
from playwright.sync_api import Browser

from console.browser import Tab, chromium
from console.scene import BRISK, Scene
from harness.api import Api
from harness.fixtures import Nodes
from harness.node import Node
from harness.wait import wait_for

_TARGET = 2.0
_PARTITIONS = 10_000
_PATIENCE = 300
_TAIL = "topics/orders/records"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="for each page")
    parser.add_argument("--only", default="", help="the pages whose address has this text")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = stack.enter_context(closing(Nodes(folder))).start(settings=BRISK)
        stack.enter_context(closing(Scene(node)))
        meter = Meter(stack.enter_context(chromium()), node, options.seconds, options.only)
        worst = meter.compare("A small node", _pages("orders", "billing"))
        _enlarge(node)
        worst = max(worst, meter.compare("With 10,000 more partitions", _pages("wide", "wide")))
    if worst >= _TARGET:
        raise SystemExit(f"a page costs {worst:.2f}% of a core; the target is under {_TARGET:g}%")


class Meter:
    def __init__(self, browser: Browser, node: Node, seconds: float, only: str) -> None:
        self._browser, self._node, self._seconds, self._only = browser, node, seconds, only
        clock = ctypes.c_int()
        assert ctypes.CDLL(None).clock_getcpuclockid(node.pid, ctypes.byref(clock)) == 0
        self._clock = clock.value

    def compare(self, title: str, places: list[str]) -> float:
        """Prints a line for each page, and returns the highest cost."""
        self._measure(None)
        before = self._measure(None)
        found = {place: self._measure(place) for place in places if self._only in f"#/{place}"}
        after = self._measure(None)
        base = (before + after) / 2
        print(f"{title}: with no page open, {before:.2f}% before and {after:.2f}% after")
        for place, cost in found.items():
            print(f"  {cost - base:+5.2f}%  #/{place}{', tailing' * (place == _TAIL)}", flush=True)
        return max(found.values(), default=base) - base

    def _measure(self, place: str | None) -> float:
        with closing(Tab(self._browser, self._node)) as tab:
            if place is not None:
                tab.open(place)
            if place == _TAIL:
                tab.press("Live tail")
            spent, began = time.clock_gettime(self._clock), time.monotonic()
            tab.page.wait_for_timeout(self._seconds * 1000)
            return 100 * (time.clock_gettime(self._clock) - spent) / (time.monotonic() - began)


def _pages(topic: str, group: str) -> list[str]:
    of_topic = ["topics", f"topics/{topic}", f"topics/{topic}/partitions", _TAIL]
    of_group = ["groups", f"groups/{group}"]
    return ["", *of_topic, *of_group, "balancer", "routes/views-spread", "settings"]


def _enlarge(node: Node) -> None:
    api = Api(node)
    api.call("POST", "/topics", {"topic": "wide", "partitions": _PARTITIONS})

    def is_open() -> bool:
        return None not in api.get("/topics/wide/lanes")["size_bytes"]

    wait_for("the partitions to open", is_open, _PATIENCE)
    producer = Producer({"bootstrap.servers": node.address, "log_level": 0})
    for partition in range(_PARTITIONS):
        producer.produce("wide", b"record", b"key", partition)
    assert producer.flush(_PATIENCE) == 0
    start = {"to": "earliest", "topics": [{"topic": "wide"}]}
    api.call("POST", "/groups/wide/reset-offsets", start)


if __name__ == "__main__":
    main()
