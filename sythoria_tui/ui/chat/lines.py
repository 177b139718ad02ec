"""Styled lines, and wrapping them into rows of terminal cells."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from rich.cells import cell_len, split_graphemes

from sythoria_tui.domain.patterns import lazy_re

Span = tuple[str, str]  # text, and the palette's names for its look, joined by spaces
Spans = tuple[Span, ...]

PIECE = 2000  # characters; text is laid out in pieces, so a frame costs the same however long a message is
INDENT: Spans = (("  ", ""),)
_NARROWEST = 2  # room for one wide character
_FLAG_LETTERS = lazy_re("[\U0001f1e6-\U0001f1ff]{2}")
_NEVER_FIRST = frozenset("、。，．：；！？）」』】》ー")


class Line(Struct, frozen=True):
    spans: Spans = ()
    first: Spans = ()  # the margin of the first row; margins are neither selected nor searched
    rest: Spans = ()
    fill: str = ""  # the look of the whole width beside the margin
    ending: str = "\n"  # empty where the next part continues this line


class Row(Struct, frozen=True):
    start: int  # in its page's text
    text: str
    spans: Spans
    margin: Spans
    fill: str

    def with_look(self, start: int, end: int, look: str) -> "Row":
        """The row with a look added to a range of its page's text."""
        start, end = max(0, start - self.start), min(len(self.text), end - self.start)
        if start >= end:
            return self
        return replace(self, spans=marked(self.spans, start, end, look))


class Page(Struct, frozen=True):
    text: str
    rows: tuple[Row, ...]


class Part(Protocol):
    """A small, hashable piece of a block."""

    @property
    def text(self) -> str:
        """Its source, which holds every word that it shows."""

    def lines(self, width: int) -> Iterable[Line]: ...

    def __hash__(self) -> int: ...


@lru_cache(maxsize=400)
def page(part: Part, width: int) -> Page:
    texts: list[str] = []
    rows: list[Row] = []
    start = 0
    for line in part.lines(width):
        rows += wrap(line, width, start)
        texts.append(plain(line.spans) + line.ending)
        start += len(texts[-1])
    return Page("".join(texts), tuple(rows))


def plain(spans: Spans) -> str:
    return "".join([text for text, _ in spans])


def cells(spans: Spans) -> int:
    return cell_len(plain(spans))


def between(spans: Spans, start: int, end: int) -> Spans:
    """The spans of the characters from start to end."""
    kept = []
    at = 0
    for text, look in spans:
        if at >= end:
            break
        if piece := text[max(0, start - at) : end - at]:
            kept.append((piece, look))
        at += len(text)
    return tuple(kept)


def marked(spans: Spans, start: int, end: int, look: str) -> Spans:
    middle = tuple((text, f"{names} {look}") for text, names in between(spans, start, end))
    return between(spans, 0, start) + middle + between(spans, end, sys.maxsize)


def wrap(line: Line, width: int, start: int = 0) -> list[Row]:
    text = plain(line.spans)
    room = max(_NARROWEST, width - cells(line.first))
    if cell_len(text) <= room:
        return [Row(start, text, line.spans, line.first, line.fill)]
    return [
        Row(
            start + left,
            text[left:right],
            between(line.spans, left, right),
            line.rest if left else line.first,
            line.fill,
        )
        for left, right in _breaks(text, room, max(_NARROWEST, width - cells(line.rest)))
    ]


def graphemes(text: str) -> tuple[list[int], list[int]]:
    """Where each visible character starts, as an index and as a column. Both lists end with the text's end."""
    if text.isascii():
        edges = list(range(len(text) + 1))
        return edges, edges
    spans, _ = split_graphemes(text)
    inside_flags = {flag.start() + 1 for flag in _FLAG_LETTERS.finditer(text)}
    columns = accumulate((size for _, _, size in spans), initial=0)
    pairs = zip([*(start for start, _, _ in spans), len(text)], columns, strict=True)
    kept = [pair for pair in pairs if pair[0] not in inside_flags]
    return [index for index, _ in kept], [column for _, column in kept]


def _breaks(text: str, room: int, later_room: int) -> Iterator[tuple[int, int]]:
    """The range of each row. A row ends at a space, which is dropped, or beside a wide character, or when full."""
    indexes, columns = graphemes(text)
    count = len(indexes) - 1

    def is_space(at: int) -> bool:
        return text[indexes[at] : indexes[at + 1]] == " "

    def can_break(at: int) -> bool:
        beside_wide = columns[at + 1] - columns[at - 1] > 2 and not is_space(at - 1)
        return is_space(at) or (beside_wide and text[indexes[at]] not in _NEVER_FIRST)

    left = 0
    while left < count:
        right = max(left + 1, bisect_right(columns, columns[left] + room) - 1)
        if right < count:
            earliest = left + (right - left) // 3  # a longer word is split, so no row is left nearly empty
            right = next((at for at in range(right, earliest, -1) if can_break(at)), right)
        yield indexes[left], indexes[right]
        left = right + (right < count and is_space(right))
        room = later_room


def clipped(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    indexes, columns = graphemes(text)
    return text[: indexes[bisect_right(columns, max(0, width - 1)) - 1]] + "…"


def piece_end(text: str, start: int) -> int:
    """Where to cut a line that runs on for more than a piece: after a space, else between two visible characters."""
    limit = start + PIECE
    if (space := text.rfind(" ", start + PIECE // 2, limit)) >= 0:
        return space + 1
    near = limit - 32
    return near + (graphemes(text[near:limit])[0][-2] or 32)


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """The text as runs of whole lines, or stretches of one long line, each with the ending that follows it."""
    start = 0
    while len(text) - start > PIECE:
        if (end := text.rfind("\n", start, start + PIECE)) >= 0:
            yield text[start:end], "\n"
            start = end + 1
        else:
            end = piece_end(text, start)
            yield text[start:end], ""
            start = end
    yield text[start:], "\n"


def split_lines(spans: Iterable[Span]) -> list[Spans]:
    lines: list[list[Span]] = [[]]
    for text, look in spans:
        for number, piece in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append((piece, look))
    return [tuple(line) for line in lines]
