"""Python's definitions, found by indentation. That needs no parser, and works on broken files and on any version."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.patterns import lazy_re


class Symbol(Struct, frozen=True):
    names: tuple[str, ...]  # of what encloses it, and then its own
    first: int  # line, with its decorators or comments
    last: int
    header: str = ""  # which may name its type, as a Go method's receiver does
    is_minor: bool = False  # a variable, or local to a function: an outline leaves it out


_DEEPEST = 20
_PROSE = lazy_re(
    r"""\#.*|("{3}|'{3})(?:[^"'\\]++|\\(?s:.)|(?!\1)["'])*+\1?|(["'])(?:[^"'\\\n]++|\\(?s:.)|(?!\2)["'])*+\2?"""
)
_DEFINITION = lazy_re(r"(?:async\s+)?(def|class)\s+(\w+)")
_VARIABLE = lazy_re(r"(?:type\s+)?(?!(?:else|try|finally|except)\b)(\w+)\s*(?::(?!=)|=(?!=))")


def python_symbols(text: str) -> list[Symbol]:
    found: list[Symbol] = []
    opened: list[tuple[int, int, bool]] = []  # each one's indentation, its place in `found`, and whether it is a class
    decorated = ended = 0
    for first, last, indent, code in _statements(text):
        while opened and opened[-1][0] >= indent:
            place = opened.pop()[1]
            found[place] = replace(found[place], last=ended)
        outer = found[opened[-1][1]].names if opened else ()
        is_local = not all(is_class for *_, is_class in opened)
        if (definition := _DEFINITION.match(code)) and len(opened) < _DEEPEST:
            opened.append((indent, len(found), definition[1] == "class"))
            found.append(Symbol((*outer, definition[2]), decorated or first, last, is_minor=is_local))
        elif not is_local and (variable := _VARIABLE.match(code)):
            found.append(Symbol((*outer, variable[1]), first, last, is_minor=True))
        decorated, ended = (decorated or first) if code.startswith("@") else 0, last
    for _, place, _ in opened:
        found[place] = replace(found[place], last=ended)
    return found


def _statements(text: str) -> Iterator[tuple[int, int, int, str]]:
    """The first and last line of each, its indentation, and the code of its first line."""
    first = last = indent = depth = 0
    code, goes_on = "", False
    for number, line in enumerate(_PROSE.sub(_blanked, text).split("\n"), 1):
        if not (words := line.strip()):
            continue
        if not (depth > 0 or goes_on) or _DEFINITION.match(words):  # so that an open bracket ends at the next one
            if first:
                yield first, last, indent, code
            first, depth, code = number, 0, words
            indent = len(line[: len(line) - len(line.lstrip())].expandtabs())
        depth += sum(map(words.count, "([{")) - sum(map(words.count, ")]}"))
        last, goes_on = number, words.endswith("\\")
    if first:
        yield first, last, indent, code


def _blanked(prose: re.Match[str]) -> str:
    """A string becomes brackets around as many lines."""
    return "" if prose[0].startswith("#") else "(" + "\n" * prose[0].count("\n") + ")"
