"""JSON as people edit it by hand."""

import json
import re
from pathlib import Path
from typing import Any

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.setup.setup_files import Place

_ADD_UP = ("permissions", "deny", "ask", "hooks", "PreToolUse")
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = lazy_re(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = lazy_re(rf"{_STRING}|,(?=\s*+[\]}}])")


def read_object(place: Place, path: Path) -> dict[str, Any]:
    return parse_object(place.read(path))


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def parse_object(text: str) -> dict[str, Any]:
    """Comments and trailing commas are allowed, null means left out, and an empty file is an empty object."""
    for extra in (_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        value = json.loads(text, object_pairs_hook=_object) if text.strip() else {}
        written = json.dumps(value, ensure_ascii=False)
    except json.JSONDecodeError as error:
        raise SythoriaError(f"it is not valid JSON ({error.msg}, line {error.lineno})") from error
    except (RecursionError, ValueError):
        raise SythoriaError("it is nested too deeply, or holds too long a number") from None
    if not isinstance(value, dict):
        raise SythoriaError("it is not a JSON object")
    if encodable(written) != written:
        raise SythoriaError("it holds half of a \\u escape pair")
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that stands twice, as after a paste, must not drop the rules or hooks under the first."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        first = table.get(key)
        if key in _ADD_UP and isinstance(first, list) and isinstance(value, list):
            value = first + value
        elif key in _ADD_UP and isinstance(first, dict) and isinstance(value, dict):
            value = _object([*first.items(), *value.items()])
        if value is not None:
            table[key] = value
    return table
