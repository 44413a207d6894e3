"""Puts each key's events back in order for a consumer. Needs Python 3.11 and kafka-python 3.

Applications use `ReorderingConsumer`. `ReorderBuffer` makes its decisions, and does no I/O.
"""

from .bookmark import Bookmark
from .buffer import Event, Limits, ReorderBuffer
from .consumer import ReorderingConsumer
from .order import Order, Place, by_event_time, by_source_offset

__all__ = [
    "Bookmark",
    "Event",
    "Limits",
    "Order",
    "Place",
    "ReorderBuffer",
    "ReorderingConsumer",
    "by_event_time",
    "by_source_offset",
]
