"""JSON as people edit it by hand."""

import json
import re
from pathlib import Path
from typing import Any

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.setup.setup_files import Place

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def read_object(place: Place, path: Path) -> dict[str, Any]:
    """Comments and trailing commas are allowed, null means left out, and an empty file is an empty object."""
    text = place.read(path)
    for extra in (_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        value = json.loads(text, object_pairs_hook=_without_nulls) if text.strip() else {}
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


def _without_nulls(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in pairs if value is not None}
