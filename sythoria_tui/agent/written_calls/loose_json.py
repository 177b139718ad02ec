"""JSON as models write it: also with Python's quotes and constants, and with real line breaks in strings."""

import json
import re
from typing import Any

from sythoria_tui.domain.patterns import lazy_re

_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
# What cannot be part of a value, and so ends one whose brackets never close.
BOUNDARY = r"</?tool_call>|</function>|\[TOOL_CALLS\]|```|\n\r?\n(?=[^\W\d])"
_TOKEN = lazy_re(rf"""(?P<stop>{BOUNDARY})|{_STRING}|\\.|(?P<open>[{{\[])|(?P<close>[}}\]])|(?P<lone>["'])""", re.S)
_PYTHON = lazy_re(rf"{_STRING}|\b(?:True|False|None)\b|[\"'].*", re.S)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_IN_STRING = lazy_re(r'\\.|"', re.S)
_REQUOTED = {"\\'": "'", '"': '\\"'}


def extent(text: str, start: int) -> tuple[int, str]:
    """Where the value that opens at `start` stops, and at what: "close", a "stop", a "lone" quote or the "end"."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup in ("stop", "lone"):
            return token.start(), token.lastgroup
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth == 0:
            return token.end(), "close"
    return len(text), "end"


def decode(text: str) -> Any:
    """Raises ValueError if it is broken."""
    try:
        return json.loads(_PYTHON.sub(_as_json, text), strict=False)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def _as_json(token: re.Match[str]) -> str:
    text = token[0]
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if len(text) < 2 or text[0] != text[-1]:
        raise ValueError("a string is not closed")
    return '"' + _IN_STRING.sub(lambda part: _REQUOTED.get(part[0], part[0]), text[1:-1]) + '"'
