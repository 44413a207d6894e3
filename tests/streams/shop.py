"""Input for the Streams example, in rounds, and the results that it must give.

Streams takes its inputs in an order that depends on timing, and that order moves stream time. So
the input is made to give one result in any order, as long as each round is committed before the
next is written:

- A round's fresh events span less than a window, so none is ever a window behind stream time.
- A straggler is further behind but within the grace. Its partner is from an earlier round, since
  Streams reports such an event as unmatched at once if it finds none.
- A late event is past the grace by the stream time of the round before.
"""

import itertools
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from harness.batch import now_ms

PARTITIONS = 4
OUTPUTS = ("inner", "left", "outer", "enriched")
_MINUTE = 60_000
_WINDOW, _GRACE, _ROUND = 5 * _MINUTE, 10 * _MINUTE, 4 * _MINUTE
_CUSTOMERS = 200
_FRESH, _STRAGGLERS, _LATE, _TIER_CHANGES = 160, 20, 10, 100
_OTHER = {"clicks": "purchases", "purchases": "clicks"}

# A customer and the text of one of their results, with how often it occurs.
Results = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Event:
    topic: str
    customer: int
    time: int
    value: str | None
    round: int

    @property
    def key(self) -> str:
        return f"customer-{self.customer}"

    @property
    def partition(self) -> int:
        return self.customer % PARTITIONS


class Shop:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        # Far enough back for 300 rounds, and within the changelogs' retention.
        self._start = now_ms() - 21 * 60 * _MINUTE
        self._numbers = itertools.count()
        self._taken: set[tuple[int, int]] = set()
        self._in_time: list[Event] = []
        self._tiers: list[dict[int, str | None]] = []

    def next_round(self) -> tuple[list[Event], list[Event]]:
        """Changes of tier, which must be committed first, and then clicks and purchases."""
        self._start += _ROUND
        changes = self._change_tiers()
        in_time = [*self._fresh(), *self._stragglers()]
        events = [*in_time, *self._late()]
        self._in_time += in_time
        self._rng.shuffle(events)
        return changes, events

    def ticks(self) -> list[Event]:
        """Clicks that close every window but their own, however often they are written."""
        end = self._start + 60 * _MINUTE
        return [Event("clicks", -1 - number, end, "tick", -1) for number in range(PARTITIONS)]

    def expected(self) -> dict[str, Results]:
        pairs = self._pairs()
        paired = {event for pair in pairs for event in pair}
        alone = [event for event in self._in_time if event not in paired]
        inner = Counter((c.key, f"{c.value} {p.value}") for c, p in pairs)
        clicks = Counter((e.key, f"{e.value} -") for e in alone if e.topic == "clicks")
        purchases = Counter((e.key, f"- {e.value}") for e in alone if e.topic == "purchases")
        enriched = Counter((c.key, f"{c.value} {p.value} {self._tier(c, p)}") for c, p in pairs)
        results = (inner, inner + clicks, inner + clicks + purchases, enriched)
        return dict(zip(OUTPUTS, results, strict=True))

    def _pairs(self) -> list[tuple[Event, Event]]:
        events = defaultdict(list)
        for event in self._in_time:
            events[event.topic, event.customer].append(event)
        return [
            (click, purchase)
            for customer in range(_CUSTOMERS)
            for click in events["clicks", customer]
            for purchase in events["purchases", customer]
            if abs(click.time - purchase.time) <= _WINDOW
        ]

    def _tier(self, click: Event, purchase: Event) -> str:
        return self._tiers[max(click.round, purchase.round)].get(click.customer) or "-"

    @property
    def _round(self) -> int:
        return len(self._tiers) - 1

    def _change_tiers(self) -> list[Event]:
        customers = self._rng.sample(range(_CUSTOMERS), _TIER_CHANGES)
        changes = {c: self._rng.choice(["bronze", "silver", "gold", None]) for c in customers}
        self._tiers.append({**(self._tiers[-1] if self._tiers else {}), **changes})
        return [Event("customers", c, self._start, t, self._round) for c, t in changes.items()]

    def _fresh(self) -> list[Event]:
        """Some for every partition, so that stream time reaches this round on each."""
        customers = [*range(PARTITIONS), *self._rng.choices(range(_CUSTOMERS), k=_FRESH)]
        end = self._start + _ROUND
        return [self._event(self._rng.choice([*_OTHER]), c, self._start, end) for c in customers]

    def _stragglers(self) -> list[Event]:
        earliest, latest = self._start + _ROUND - _GRACE, self._start - _MINUTE
        return [
            self._partner(e, earliest, latest) for e in self._near(earliest, latest, _STRAGGLERS)
        ]

    def _late(self) -> list[Event]:
        if self._round == 0:
            return []
        latest = self._start - _ROUND - _WINDOW - _GRACE
        earliest = latest - _MINUTE
        strays = [self._event(topic, 0, earliest, latest) for topic in _OTHER]
        return strays + [
            self._partner(e, earliest, latest) for e in self._near(earliest, latest, _LATE)
        ]

    def _near(self, earliest: int, latest: int, count: int) -> list[Event]:
        """Events of earlier rounds whose windows cover that whole span."""
        near = [e for e in self._in_time if latest - _WINDOW <= e.time <= earliest + _WINDOW]
        return self._rng.sample(near, min(count, len(near)))

    def _partner(self, event: Event, earliest: int, latest: int) -> Event:
        return self._event(_OTHER[event.topic], event.customer, earliest, latest)

    def _event(self, topic: str, customer: int, earliest: int, latest: int) -> Event:
        """At a time of its own: after a restore, Streams can mistake two that share one."""
        while (customer, time := self._rng.randrange(earliest, latest)) in self._taken:
            continue
        self._taken.add((customer, time))
        return Event(topic, customer, time, f"{topic[0]}{next(self._numbers)}", self._round)
