"""Makes the console's types from the OpenAPI document on standard input."""

import json
import sys
from typing import Any

_HEADING = "// Made from the OpenAPI document by tests/console/api_types.py.\n"
_PLAIN = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}


def declarations(document: Any) -> str:
    schemas = sorted(document["components"]["schemas"].items())
    lines = [f"  type {name} = {_type(schema)};\n" for name, schema in schemas]
    return f"{_HEADING}declare namespace Api {{\n{''.join(lines)}}}\n"


def _type(schema: Any, field: str = "") -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "enum" in schema or "const" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(_type(choice, field) for choice in choices)
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return " | ".join(_kind(kind, schema, field) for kind in kinds)


def _kind(kind: str, schema: Any, field: str) -> str:
    if kind == "array":
        return f"Array<{_type(schema['items'])}>"
    if kind == "object" and "properties" in schema:
        fields = (f"{name}: {_type(part, name)}" for name, part in schema["properties"].items())
        return f"{{ {'; '.join(fields)} }}"
    if kind == "object":
        return f"{{ [name: string]: {_type(schema['additionalProperties'])} }}"
    # The console reads offsets as text, which keeps all their 64 bits.
    return "string" if kind == "integer" and field.endswith("offset") else _PLAIN.get(kind, kind)


if __name__ == "__main__":
    sys.stdout.write(declarations(json.load(sys.stdin)))
