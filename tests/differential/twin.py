"""Both brokers as one: a request goes to each, and their replies are compared."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from differential.brokers import Broker, catch_up
from differential.codec import Reader
from differential.compare import Pair, pairs
from differential.deliberate import explain
from differential.dice import Dice
from differential.findings import Difference, Fault, Findings
from differential.ids import CARRIL, KAFKA, Ids, Unpaired
from differential.line import SILENT, Line
from differential.masks import Mask
from differential.schema import Message, apis
from harness.wait import wait_for

# Kafka's controller answers these before its broker knows of the change.
_FORWARDED = {"AlterClientQuotas", "AlterConfigs", "AlterUserScramCredentials", "CreateAcls"}
_FORWARDED |= {"CreatePartitions", "CreateTopics", "DeleteAcls", "DeleteTopics"}
_FORWARDED |= {"IncrementalAlterConfigs"}
_READS = (
    "ApiVersions",
    "ConsumerGroupDescribe",
    "Describe",
    "Fetch",
    "Find",
    "List",
    "Metadata",
    "OffsetF",
    "Sasl",
)


class Diverged(Exception):
    """The brokers' states are no longer the same, so the sequence ends."""


@dataclass(frozen=True)
class Link:
    """A connection to each broker."""

    lines: tuple[Line, Line]

    @property
    def is_open(self) -> bool:
        return all(line.is_open for line in self.lines)


@dataclass(frozen=True)
class Sent:
    link: Link
    api: str
    version: int
    request: Message


@dataclass(frozen=True)
class Side:
    """A value in a request may be a function of this, to differ between the brokers."""

    index: int
    line: Line


class Twin:
    def __init__(
        self,
        brokers: tuple[Broker, Broker],
        dice: Dice,
        findings: Findings,
        replay: str,
        trace: Callable[[str], object],
    ) -> None:
        self.dice, self.stamp = dice, f"d{secrets.token_hex(4)}-"
        self._brokers, self._findings, self._replay, self._trace = brokers, findings, replay, trace
        self._ids = Ids()
        self._links: list[Link] = []
        self._called: frozenset[str] = frozenset()
        self._cases: tuple[str, ...] = ()
        self._decks: dict[str, list[int]] = {}
        self._aside, self.operator = self.connect(), self.connect()
        # Takes the requests that name no other.
        self.link = self.operator
        names = {api.key: name for name, api in apis().items()}
        self.versions = {
            names[api["ApiKey"]]: range(api["MinVersion"], api["MaxVersion"] + 1)
            for api in self._aside.lines[CARRIL].ask("ApiVersions", 3, **SOFTWARE)["ApiKeys"]
        }
        findings.advertised |= {(api, each) for api, all_ in self.versions.items() for each in all_}

    def close(self) -> None:
        for link in self._links:
            for line in link.lines:
                line.close()

    def name(self, suffix: str) -> str:
        return self.stamp + suffix

    @contextmanager
    def trying(self, case: str) -> Iterator[None]:
        """Names what the requests within are for, so that a rule can be about those alone."""
        self._cases += (case,)
        yield
        self._cases = self._cases[:-1]

    def connect(self, listener: str = "plain") -> Link:
        kafka, carril = (Line(getattr(broker, listener)) for broker in self._brokers)
        self._links.append(Link((kafka, carril)))
        return self._links[-1]

    def version(self, api: str, least: int = 0, most: int = 99) -> int:
        """Deals the advertised versions like cards, so that each comes up soon."""
        deck = self._decks.setdefault(api, [])
        if not any(least <= version <= most for version in deck):
            deck += self.dice.sample(self.versions[api], len(self.versions[api]))
        dealt = next(version for version in deck if least <= version <= most)
        deck.remove(dealt)
        return dealt

    def call(
        self, api: str, version: int | None = None, link: Link | None = None, /, **request: Any
    ) -> Message:
        """Returns Kafka's reply, masked."""
        return self.receive(self.send(api, version, link, **request))

    def send(
        self, api: str, version: int | None = None, link: Link | None = None, /, **request: Any
    ) -> Sent:
        version, link = self.version(api) if version is None else version, link or self.link
        kafka, _ = (
            line.send(api, version, request, partial(self._resolve, Side(index, line)))
            for index, line in enumerate(link.lines)
        )
        sent = Sent(
            link, api, version, Reader(apis()[api], version, kafka).whole(apis()[api].request)
        )
        self._trace(f"{api} v{version} {sent.request}".replace(self.stamp, ""))
        return sent

    def receive(self, sent: Sent) -> Message:
        kafka, carril = (line.receive(sent.api, sent.version) for line in sent.link.lines)
        if sent.api in _FORWARDED:
            self.catch_up()
        return self.compare(sent, kafka, carril)

    def call_until(
        self, is_final: Callable[[Message], object], api: str, **request: Any
    ) -> Message:
        """Repeats a request to each broker, and compares their final replies."""
        sent, replies = self.send(api, **request), []
        for index, line in enumerate(sent.link.lines):
            resolve = partial(self._resolve, Side(index, line))
            again = partial(line.send, api, sent.version, request, resolve)
            replies.append(wait_for(f"a final {api}", partial(_final, line, sent, is_final, again)))
        return self.compare(sent, *replies)

    def compare(self, sent: Sent, kafka: Message, carril: Message) -> Message:
        for pair in pairs(sent.api, self._masked(sent, kafka, carril)):
            if isinstance(pair.kafka, Unpaired) and isinstance(pair.carril, Unpaired):
                self._ids.pair(pair.kafka, pair.carril)
        masked = self._masked(sent, kafka, carril)
        self._trace(f"  Kafka:  {masked.kafka}\n  Carril: {masked.carril}".replace(self.stamp, ""))
        self._findings.compared[sent.api, sent.version] += 1
        unequal = [pair for pair in pairs(sent.api, masked) if not _is_equal(pair)]
        found = partial(
            Difference,
            sent.api,
            sent.version,
            sent.request,
            cases=self._cases,
            earlier=self._called,
        )
        partings = [self._note(found(pair)) for pair in unequal]
        self._called |= {sent.api}
        if any(partings):
            raise Diverged
        return dict(masked.kafka)

    def catch_up(self) -> None:
        catch_up(self._aside.lines[KAFKA])

    def until(
        self, what: str, holds: Callable[[Message], object], api: str, **request: Any
    ) -> None:
        """Asks each broker, without comparing, until its reply is as wanted."""
        for line in self._aside.lines:
            ask = partial(line.ask, api, self.versions[api][-1], **request)
            wait_for(f"{what} at {line.address}", partial(lambda ask: holds(ask()), ask))

    def _resolve(self, side: Side, name: str, value: Any) -> Any:
        return self._ids.write(side.index, name, value(side) if callable(value) else value)

    def _masked(self, sent: Sent, *replies: Message) -> Pair:
        kafka, carril = (
            Mask(sent.api, side, self._ids, self.stamp, sent.link.lines[side].port).over(reply)
            for side, reply in enumerate(replies)
        )
        return Pair("", kafka, carril)

    def _note(self, difference: Difference) -> bool:
        """Tells whether the brokers' states may have parted."""
        if known := explain(difference):
            self._findings.deliberate[known] += 1
        else:
            self._findings.faults.append(Fault(difference, self._replay))
        self._trace(f"  {'Deliberate' if known else 'DIFFERENT'}: {difference}")
        return _is_parting(difference) or bool(known and known.parts)


SOFTWARE = {"ClientSoftwareName": "differential", "ClientSoftwareVersion": "1.0"}


def _final(
    line: Line, sent: Sent, is_final: Callable[[Message], object], again: Callable[[], object]
) -> Message | None:
    if is_final(reply := line.receive(sent.api, sent.version)):
        return reply
    again()
    return None


def _is_equal(pair: Pair) -> bool:
    return bool(pair.kafka == pair.carril)


def _is_parting(difference: Difference) -> bool:
    """Only one broker has made a change, or one has not answered."""
    pair = difference.pair
    values = pair.kafka, pair.carril
    if not pair.path.endswith("ErrorCode") or SILENT["ErrorCode"] in values:
        return SILENT["ErrorCode"] in values
    if difference.api.startswith(_READS) or any(difference.asked("ValidateOnly")):
        return False
    return "NONE" in values
