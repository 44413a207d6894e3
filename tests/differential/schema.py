"""Every request and reply, as the JSON files in Kafka's client jar define them."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID
from zipfile import ZipFile

from compat.java import kafka_jars

Message = dict[str, Any]

NO_UUID = UUID(int=0)
_BLANK = {"string": "", "bytes": b"", "records": None, "uuid": NO_UUID, "bool": False}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    is_array: bool
    versions: range
    is_nullable: bool
    tag: int | None
    default: Any
    # Those of a struct.
    fields: tuple["Field", ...]


@dataclass(frozen=True)
class Api:
    key: int
    name: str
    flexible: range
    request: tuple[Field, ...]
    reply: tuple[Field, ...]


@cache
def apis() -> dict[str, Api]:
    (path,) = kafka_jars().glob("kafka-clients-*.jar")
    with ZipFile(path) as jar:
        texts = [jar.read(name).decode() for name in jar.namelist() if name.endswith(".json")]
    parsed = [json.loads(re.sub(r"(?m)^\s*//.*$", "", text)) for text in texts]
    files = {file["name"]: file for file in parsed}
    names = [file["name"].removesuffix("Request") for file in parsed if file["type"] == "request"]
    return {name: _api(name, files[f"{name}Request"], files[f"{name}Response"]) for name in names}


def _api(name: str, request: Message, reply: Message) -> Api:
    flexible = _versions(request.get("flexibleVersions", "none"))
    return Api(request["apiKey"], name, flexible, _fields(request, request), _fields(reply, reply))


def _fields(struct: Message, file: Message) -> tuple[Field, ...]:
    return tuple(_field(field, file) for field in struct.get("fields", []))


def _field(field: Message, file: Message) -> Field:
    kind, is_array = field["type"].removeprefix("[]"), field["type"].startswith("[]")
    common = {struct["name"]: struct for struct in file.get("commonStructs", [])}
    fields = _fields(common.get(kind, field), file)
    given = str(field.get("default", "")).lower()
    default: Any
    if given == "null":
        default = None
    elif is_array:
        default = []
    elif fields:
        default = {inner.name: inner.default for inner in fields}
    elif kind == "bool":
        default = given == "true"
    else:
        default = _BLANK[kind] if kind in _BLANK else int(given or "0", 0)
    return Field(
        name=field["name"][0].upper() + field["name"][1:],
        type=kind,
        is_array=is_array,
        versions=_versions(field["versions"]),
        is_nullable="nullableVersions" in field,
        tag=field.get("tag"),
        default=default,
        fields=fields,
    )


def _versions(text: str) -> range:
    if text == "none":
        return range(0)
    first, _, last = text.replace("+", "-32767").partition("-")
    return range(int(first), int(last or first) + 1)
