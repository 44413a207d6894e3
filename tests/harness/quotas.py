"""Setting and listing quotas on a bare connection. An entity's default has the name None."""

from collections.abc import Mapping, Sequence
from typing import Any

from kafka.protocol.admin import AlterClientQuotasRequest, DescribeClientQuotasRequest

from harness.client import ok
from harness.wire import Connection

PRODUCE, FETCH, TIME = "producer_byte_rate", "consumer_byte_rate", "request_percentage"
EXACT, DEFAULT, ANY = 0, 1, 2

Entity = Sequence[tuple[str, str | None]]


def entry(entity: Entity, *limits: tuple[str, float | None]) -> Any:
    """A limit of None is lifted."""
    kind = AlterClientQuotasRequest.EntryData
    return kind(
        entity=[kind.EntityData(entity_type=type_, entity_name=name) for type_, name in entity],
        ops=[kind.OpData(key=key, value=to or 0.0, remove=to is None) for key, to in limits],
    )


def alter(admin: Connection, *entries: Any, validate_only: bool = False) -> Any:
    request = AlterClientQuotasRequest[1](entries=list(entries), validate_only=validate_only)
    return admin.call(request).entries


def limit(admin: Connection, client_id: str, limits: Mapping[str, float | None]) -> None:
    ok(alter(admin, entry([("client-id", client_id)], *limits.items()))[0])


def describe(admin: Connection, *wanted: tuple[str, int, str | None], strict: bool = False) -> Any:
    kind = DescribeClientQuotasRequest.ComponentData
    components = [kind(entity_type=t, match_type=how, match=name) for t, how, name in wanted]
    return admin.call(DescribeClientQuotasRequest[1](components=components, strict=strict))


def listed(answer: Any) -> dict[Entity, dict[str, float]]:
    """Each entity as its parts, the user first."""

    def parts(entity: Any) -> Entity:
        found = ((part.entity_type, part.entity_name) for part in entity)
        return tuple(sorted(found, key=lambda part: part[0] != "user"))

    entries = ok(answer).entries
    return {parts(each.entity): {one.key: one.value for one in each.values} for each in entries}
