"""The words in which rules are written."""

from collections.abc import Callable
from typing import Any

from differential.deliberate.rules import Rule
from differential.findings import Difference

Test = Callable[[Difference], object]

OK, CLOSES, BROKEN = "NONE", "closes", "UNKNOWN_SERVER_ERROR"
INVALID, BAD_CONFIG = "INVALID_REQUEST", "INVALID_CONFIG"
ALTER = "AlterConfigs IncrementalAlterConfigs"


def code(
    apis: str, kafka: Any, carril: Any, when: Test = lambda _: True, parts: bool = False
) -> Rule:
    return Rule(apis, "ErrorCode", kafka, carril, when, parts)


def asks(field: str, *values: Any) -> Test:
    return lambda it: any(value in values for value in it.asked(field))


def trying(*cases: str) -> Test:
    return lambda it: set(it.cases) & set(cases)


def about(*names: str) -> Test:
    return lambda it: any(struct.get("Name") in names for struct in it.pair.around)


def named(*prefixes: str) -> Callable[[Any], bool]:
    return lambda entry: isinstance(entry, dict) and entry["Name"].startswith(prefixes)


def is_refused(it: Difference) -> bool:
    return bool(it.near("ErrorCode") != OK)


def settings_in(it: Difference) -> list[dict[str, Any]]:
    """What the request asks of the resource that is in dispute."""
    kind, name = it.near("ResourceType"), it.near("ResourceName")
    own = [
        r for r in it.request["Resources"] if (r["ResourceType"], r["ResourceName"]) == (kind, name)
    ]
    return [setting for resource in own for setting in resource["Configs"]]


def sets(**wanted: Any) -> Test:
    def fits(setting: dict[str, Any]) -> bool:
        return all(setting.get(key) in values for key, values in wanted.items())

    return lambda it: any(map(fits, settings_in(it)))


def repeats(field: str, key: Callable[[Any], object] = repr) -> Test:
    return lambda it: any(len(set(map(key, each))) < len(each) for each in it.asked(field) if each)


def has_user_twice(it: Difference) -> bool:
    return it.asked("Name").count(it.near("User")) > 1
