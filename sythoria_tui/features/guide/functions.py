"""Putting rewritten functions in the places of their namesakes. It goes by indentation, so any language will do."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from sythoria_tui.domain.patterns import lazy_re

_KEYWORD_HEAD = lazy_re(r"\s*(?:[\w()]+ )*?(?:def|fn|func|fun|function) (?:\([^()]*\) )?(\w+)\s*(?:[(<\[]|$)")
_TYPED_HEAD = lazy_re(r"\s*(?:[\w<>\[\],:*&]+ )*[*&]*(\w+)\([^;]*\)[^;(){}]*\{\s*$")
_CONTROL = {"if", "for", "while", "switch", "catch", "function"}
_GOES_ON = lazy_re(r"\s*(?:[{})\]]|end\b)")
_IMPORT = lazy_re(r"(?:import|from \S+ import) [\w.*, ]+")
_ELISION = lazy_re(r"\s*(?:(?:#|//|/\*)\s*(?:\.\.\.|…|\(?(?:the )?rest of)|\.\.\.\s*$)", re.IGNORECASE)
_DOCSTRING = lazy_re(r'''(?:[^\n]*[^:\n]\n)*?[^\n]*:\n( +(?P<quotes>"""|\'\'\')(?s:.*?)(?P=quotes)\n)?''')
_LONGEST_HEAD = 300


class _Function(NamedTuple):
    name: str
    start: int
    stop: int


def with_functions(text: str, code: str) -> str | None:
    """None unless `code` holds, in full, a function that the text has once.

    Its new functions and Python imports come along. The rest, such as an example of use, is left out.
    """
    lines, given = text.split("\n"), code.split("\n")
    existing, places, added = list(_functions(lines)), {}, []
    for name, start, stop in _functions(given):
        if any(_ELISION.match(line) for line in given[start:stop]):
            return None
        source = textwrap.dedent("\n".join(given[start:stop]))
        match [function for function in existing if function.name == name]:
            case []:
                added.append(source)
            case [place]:
                places[place] = source
            case _:
                return None
    if not places:
        return None
    first = min(places, key=lambda place: place.start)
    for place in sorted(places, key=lambda place: -place.start):
        old = "\n".join(lines[place.start : place.stop])
        sources = [_with_docstring(places[place], textwrap.dedent(old)), *(added if place == first else ())]
        lines[place.start : place.stop] = textwrap.indent("\n\n".join(sources), _margin(old)).split("\n")
    imports = [line for line in given if _IMPORT.fullmatch(line) and line not in lines]
    last_import = max((at for at, line in enumerate(lines) if _IMPORT.fullmatch(line)), default=None)
    at = _top_of(lines, first.start) if last_import is None else last_import + 1
    return "\n".join([*lines[:at], *imports, *lines[at:]])


def as_replacement(before: str, after: str) -> tuple[str, str]:
    """The fewest whole lines that stand once in `before`, and what takes their place to give `after`."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    while True:
        replaced = "".join(old[head : len(old) - tail])
        if (replaced.strip() and before.find(replaced) == before.rfind(replaced)) or not head + tail:
            return replaced, "".join(new[head : len(new) - tail])
        head, tail = (head - 1, tail) if head else (head, tail - 1)


def _functions(lines: list[str]) -> Iterator[_Function]:
    """Methods too, but not what is defined inside a function."""
    at = 0
    while at < len(lines):
        start, at, line = at, at + 1, lines[at][:_LONGEST_HEAD]
        head = _KEYWORD_HEAD.match(line) or _TYPED_HEAD.match(line)
        if head and head[1] not in _CONTROL:
            at = _end_of(lines, start)
            yield _Function(head[1], start, at)


def _end_of(lines: list[str], start: int) -> int:
    depth, stop = len(_margin(lines[start])), start + 1
    for at in range(stop, len(lines)):
        if not lines[at].strip():
            continue
        margin = len(_margin(lines[at]))
        if margin < depth or (margin == depth and not _GOES_ON.match(lines[at])):
            break
        stop = at + 1
    return stop


def _with_docstring(new: str, old: str) -> str:
    """A model that rewrites a function tends to drop it."""
    had, has = _DOCSTRING.match(old), _DOCSTRING.match(new)
    return new[: has.end()] + had[1] + new[has.end() :] if had and had[1] and has and not has[1] else new


def _top_of(lines: list[str], function: int) -> int:
    """The start of the paragraph that holds the function's outermost definition."""
    while function and (_margin(lines[function]) or not lines[function] or lines[function - 1].startswith("@")):
        function -= 1
    return function


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _alike(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))
