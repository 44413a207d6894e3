"""Messages as dictionaries, under the names in Kafka's schemas.

kafka-python lacks several APIs, and will not encode all that is invalid.
"""

import struct
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any
from uuid import UUID

from differential.schema import Api, Field, Message

_FIXED = {
    "bool": ">?",
    "int8": ">b",
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "int64": ">q",
    "float64": ">d",
}


class Writer:
    """Leaves out the fields that the version lacks. `resolve` has the last word on each value."""

    def __init__(self, api: Api, version: int, resolve: Callable[[str, Any], Any]) -> None:
        self._version, self._resolve = version, resolve
        self._is_flexible = version in api.flexible

    def struct(self, fields: Sequence[Field], values: Message) -> bytes:
        unknown = values.keys() - {field.name for field in fields}
        assert not unknown, f"no such fields: {unknown}"
        present = [field for field in fields if self._version in field.versions]
        plain = [self._field(f, values.get(f.name, f.default)) for f in present if f.tag is None]
        tagged = [
            (f.tag, self._field(f, values[f.name]))
            for f in present
            if f.tag is not None and f.name in values
        ]
        if self._is_flexible:
            plain.append(_varint(len(tagged)))
            plain += [_varint(tag) + _varint(len(data)) + data for tag, data in sorted(tagged)]
        return b"".join(plain)

    def _field(self, field: Field, value: Any) -> bytes:
        if not field.is_array:
            return self._item(field, value)
        return self._size(value, ">i") + b"".join(self._item(field, each) for each in value or [])

    def _item(self, field: Field, value: Any) -> bytes:
        value = self._resolve(field.name, value)
        if field.type in _FIXED:
            return struct.pack(_FIXED[field.type], value)
        if field.type == "uuid":
            return bytes(value.bytes)
        if not field.fields:
            data = value.encode() if isinstance(value, str) else value
            return self._size(data, ">h" if field.type == "string" else ">i") + bytes(data or b"")
        if field.is_nullable and not field.is_array:
            return b"\xff" if value is None else b"\1" + self.struct(field.fields, value)
        return self.struct(field.fields, value)

    def _size(self, value: Sequence[Any] | None, layout: str) -> bytes:
        size = -1 if value is None else len(value)
        return _varint(size + 1) if self._is_flexible else struct.pack(layout, size)


class Reader:
    def __init__(self, api: Api, version: int, data: bytes) -> None:
        self._version, self._data = version, BytesIO(data)
        self._is_flexible = version in api.flexible

    def whole(self, fields: Sequence[Field]) -> Message:
        message = self.struct(fields)
        assert not self._data.read(), f"bytes are left after {message}"
        return message

    def struct(self, fields: Sequence[Field]) -> Message:
        present = [field for field in fields if self._version in field.versions]
        values = {f.name: self._field(f) if f.tag is None else f.default for f in present}
        for _ in range(self._varint() if self._is_flexible else 0):
            tag, size = self._varint(), self._varint()
            if field := next((field for field in present if field.tag == tag), None):
                values[field.name] = self._field(field)
            else:
                values[f"Tag{tag}"] = self._data.read(size)
        return values

    def _field(self, field: Field) -> Any:
        if not field.is_array:
            return self._item(field)
        size = self._size(">i")
        return None if size < 0 else [self._item(field) for _ in range(size)]

    def _item(self, field: Field) -> Any:
        if field.type in _FIXED:
            return self._fixed(_FIXED[field.type])
        if field.type == "uuid":
            return UUID(bytes=self._data.read(16))
        if field.fields:
            is_null = field.is_nullable and not field.is_array and self._fixed(">b") < 0
            return None if is_null else self.struct(field.fields)
        size = self._size(">h" if field.type == "string" else ">i")
        if size < 0:
            return None
        data = self._data.read(size)
        return data.decode() if field.type == "string" else data

    def _size(self, layout: str) -> int:
        return self._varint() - 1 if self._is_flexible else int(self._fixed(layout))

    def _fixed(self, layout: str) -> Any:
        return struct.unpack(layout, self._data.read(struct.calcsize(layout)))[0]

    def _varint(self) -> int:
        byte = int(self._fixed(">B"))
        return byte if byte < 0x80 else byte & 0x7F | self._varint() << 7


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80, *_varint(number >> 7)])
    )
