"""A server's tool definitions, in a form that every provider accepts."""

import hashlib
from typing import Any

from msgspec import Struct

from sythoria_tui.domain.patterns import lazy_re

SEPARATOR = "__"
_LONGEST_NAME = 64
_LONGEST_SERVER = 24
_LONGEST_DESCRIPTION = 2000
_NOT_IN_A_NAME = lazy_re(r"[^A-Za-z0-9-]+")
_PLAIN_NAME = lazy_re(r"[A-Za-z][A-Za-z0-9_-]*")
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_COMBINATORS, "enum", "not", "$schema")
_HOLD_VALUES = ("const", "default", "enum", "examples")


class Definition(Struct, frozen=True):
    name: str  # as its server knows it
    description: str
    schema: dict[str, Any]


def definition(name: str, description: str, schema: dict[str, Any]) -> Definition:
    description = description.strip()
    if len(description) > _LONGEST_DESCRIPTION:
        description = description[: _LONGEST_DESCRIPTION - 1] + "…"
    return Definition(name, description or name, _untitled(_plain_object(schema)))


def offered_name(server: str, tool: str, reserved: frozenset[str]) -> str:
    """Depends on no other server or tool, so that a saved grant never passes to a different one."""
    name = f"{server}{SEPARATOR}{tool}"
    unambiguous = name.partition(SEPARATOR)[0] == server
    if unambiguous and _PLAIN_NAME.fullmatch(name) and len(name) <= _LONGEST_NAME and name not in reserved:
        return name
    prefix = _NOT_IN_A_NAME.sub("_", server)
    if not prefix[:1].isalpha():
        prefix = "mcp_" + prefix.lstrip("_")
    readable = prefix[:_LONGEST_SERVER].rstrip("_") + SEPARATOR + _NOT_IN_A_NAME.sub("_", tool)
    mark = "_" + hashlib.sha256(repr((server, tool)).encode()).hexdigest()[:6]
    return readable[: _LONGEST_NAME - len(mark)] + mark


def _plain_object(schema: dict[str, Any]) -> dict[str, Any]:
    """Hosted providers refuse a whole request over one schema whose top is not a plain object.

    The server still checks the arguments against its own schema.
    """
    parts = [part for key in _COMBINATORS if isinstance(schema.get(key), list) for part in schema[key]]
    properties: dict[str, Any] = {}
    for part in (*parts, schema):
        if isinstance(part, dict) and isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    kept = {key: value for key, value in schema.items() if key not in _REFUSED_AT_THE_TOP}
    return kept | {"type": "object", "properties": properties}


def _untitled(part: Any) -> Any:
    """Generated schemas repeat each name as a title, which costs tokens in every request."""
    if isinstance(part, list):
        return [_untitled(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: value if key in _HOLD_VALUES else _untitled(value)
        for key, value in part.items()
        if key != "title" or not isinstance(value, str)
    }
