"""Markdown files that start with YAML front matter."""

import json
import re
from typing import Any

from msgspec import Struct

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line

_OPENING = lazy_re(r"\s*---[ \t]*\n")
_CLOSING = lazy_re(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_FIELD = lazy_re(r"^(?=[\w-]+:(?:\s|$))", re.MULTILINE)
_ITEM = lazy_re(r"(?:[^,({]|\([^()]*\)|\{[^{}]*\})+")
_WORD = lazy_re(r"(?:[^\s,(]|\([^()]*\))+")
_BARE_GLOB = lazy_re(r"^( *- +)([*{].*)", re.MULTILINE)
_LONGEST = 32_000
_MOST_BRACKETS = 500  # the parser's time grows with the square of their depth


class Document(Struct, frozen=True):
    fields: dict[str, Any]  # each value is text, or a list or table of text
    body: str

    def text(self, key: str) -> str:
        value = self.fields.get(key, "")
        if isinstance(value, list):  # `argument-hint: [file]` is meant as text
            return " ".join(f"[{item}]" for item in value if isinstance(item, str))
        return value.strip() if isinstance(value, str) else ""

    def switch(self, key: str, default: bool) -> bool:
        value = self.text(key).lower()
        return value in ("true", "yes", "on", "1") if value else default

    def items(self, key: str, *, spaced: bool = False) -> tuple[str, ...] | None:
        """A YAML list, or text with commas (or also spaces) between the items. None where nothing is given."""
        value = self.fields.get(key)
        if isinstance(value, str) and value.strip():
            value = (_WORD if spaced else _ITEM).findall(value)
        if not isinstance(value, list):
            return None
        return tuple(name for item in value if isinstance(item, str) and (name := item.strip(" \t\n\"'")))


def parse_document(text: str) -> Document:
    """The text has LF line endings. Broken front matter raises SythoriaError."""
    if not (opening := _OPENING.match(text)):
        return Document({}, text.strip())
    if not (closing := _CLOSING.search(text, opening.end())):
        raise SythoriaError("its front matter has no closing ---")
    return Document(_fields(text[opening.end() : closing.start()]), text[closing.end() :].strip())


def _fields(source: str) -> dict[str, Any]:
    import yaml

    if len(source) > _LONGEST or source.count("[") + source.count("{") > _MOST_BRACKETS:
        raise SythoriaError(f"its front matter is over {_LONGEST:,} characters long, or nested too deeply")
    try:
        try:
            fields = _load(source)
        except yaml.YAMLError:
            fields = _load("".join(map(_quoted, _FIELD.split(source.replace("\u00a0", " ").expandtabs(2)))))
    except (yaml.YAMLError, RecursionError) as error:
        cause = one_line(str(getattr(error, "problem", None) or error))
        raise SythoriaError(f"its front matter is not valid YAML ({cause})") from error
    if not isinstance(fields, dict | None):
        raise SythoriaError("its front matter is not a list of `name: value` lines")
    return fields or {}


def _load(source: str) -> Any:
    import yaml

    # The base loader makes no objects, and leaves `no` and `1.10` as they were written.
    return yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _quoted(field: str) -> str:
    """Other assistants take a value that YAML would not, most often for a colon in it. An open quote stays an error."""
    import yaml

    try:
        _load(field)
    except yaml.YAMLError:
        key, colon, value = field.partition(":")
        is_closed = value.count("[") == value.count("]") and not (value.strip()[:1] == '"' and value.count('"') % 2)
        if colon and is_closed and value.partition("\n")[0].strip():
            return f"{key}: {json.dumps(' '.join(value.split()), ensure_ascii=False)}\n"
        return _BARE_GLOB.sub(lambda item: item[1] + json.dumps(item[2].strip(), ensure_ascii=False), field)
    return field
