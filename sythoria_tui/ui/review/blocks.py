"""The rows of a review. A hunk is read and coloured piece by piece, as it comes into sight."""

import re
from collections.abc import Iterator, Sequence
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.review import ChangedFile, Hunk
from sythoria_tui.domain.text import counted, one_line, visible_controls
from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.diff import Stretch, diff_parts, read_diff
from sythoria_tui.ui.chat.lines import Line, Part, Spans, cells, clipped
from sythoria_tui.ui.chat.parts import GAP, plain_parts

_HEADER = lazy_re(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_PIECE_LINES = 20
_PIECE_CHARACTERS = 8000  # longer lines, such as a minified file's, are cut into parts and get no colours
_ROOM_FOR_COUNTS = 28  # columns
_SIGNS = {
    "added": ("A", "success"),
    "modified": ("M", "accent"),
    "deleted": ("D", "error"),
    "renamed": ("R", "keyword"),
}


def lines_of(hunk: Hunk) -> str:
    """Where its changes are in the file as it is now, such as "lines 10-14". Empty if it has no lines."""
    header, _, body = hunk.diff.partition("\n")
    if not (found := _HEADER.match(header)):
        return ""
    if found[4] == "0":
        return "all lines removed" if found[3] == "0" else f"after line {found[3]}"
    first, count = int(found[3]), int(found[4] or 1)
    leading = _unchanged(body.split("\n", _PIECE_LINES)[:-1])
    trailing = _unchanged(body.rsplit("\n", _PIECE_LINES)[:0:-1][1:])
    first, last = first + leading, first + count - 1 - trailing
    return f"lines {first}-{last}" if last > first else f"line {min(first, int(found[3]) + count - 1)}"


def _unchanged(rows: list[str]) -> int:
    """How many of the rows come before the first change."""
    signs = "".join(row[:1] for row in rows if not row.startswith("\\"))
    return len(signs) - len(signs.lstrip(" "))


def _counts(file: ChangedFile) -> Spans:
    return (f" +{file.added:,}" * bool(file.added), "success"), (f" −{file.removed:,}" * bool(file.removed), "error")


def _name(file: ChangedFile) -> str:
    path = f"{file.old_path} → {file.path}" if file.old_path else file.path
    return visible_controls(path).replace("\n", "␊").replace("\t", "␉")


class _Piece(Struct, frozen=True):
    text: str  # a hunk of its own
    file: str
    digits: int
    coloured: bool = False

    def stretches(self) -> Iterator[Stretch]:
        rows = read_diff(self.text, self.file, self.digits)
        return (replace(stretch, coloured=self.coloured) for stretch in diff_parts(rows))

    def lines(self, width: int) -> Iterator[Line]:
        return (line for stretch in self.stretches() for line in stretch.lines(width))


class _Title(Struct, frozen=True):
    spans: Spans
    fill: str = ""
    text: str = ""

    def lines(self, width: int) -> Iterator[Line]:
        yield Line(self.spans, fill=self.fill)


class _Rule(Struct, frozen=True):
    """Above a hunk: its lines, and the definition that they are in."""

    spans: Spans
    text: str

    def lines(self, width: int) -> Iterator[Line]:
        room = width - cells(self.spans) - 8
        beside = f" · {clipped(self.text, room)}" if self.text and room > 8 else ""
        spans = ("──", "faint"), *self.spans, (beside, "muted")
        yield Line((), (*spans, (" " + "─" * (width - cells(spans) - 1), "faint")))


class HunkBlock(Block):
    """The first of a file also has the file's heading."""

    comment = ""

    def __init__(self, file: ChangedFile, hunk: Hunk, is_new: bool) -> None:
        self.file, self.hunk, self.is_new = file, hunk, is_new

    @property
    def text(self) -> str:
        return self.hunk.diff

    @property
    def rough_height(self) -> int:
        return 1 + self.hunk.diff.count("\n")

    def is_coloured(self, part: int) -> bool:
        return not isinstance(piece := self.parts[part], _Piece) or piece.coloured

    def colour(self, part: int) -> Part | None:
        """Gives a piece its syntax colours and marked words, if it has none yet. Its rows stay where they are."""
        if self.is_coloured(part):
            return None
        piece = cast(_Piece, self.parts[part])
        self._parts = [*self.parts[:part], replace(piece, coloured=True), *self.parts[part + 1 :]]
        return self._parts[part]

    def _build(self) -> Sequence[Part]:
        file = self.file
        header, _, body = self.hunk.diff.partition("\n")
        found = _HEADER.match(header)
        parts: list[Part] = [GAP]
        if self.hunk is file.hunks[0]:
            check = (" ⚑ part of the check" * file.is_check, "warning strong")
            status = (f" {file.status}" * (file.status != "modified"), "muted")
            name = (f" {_name(file)}", "heading")
            parts.append(_Title((name, status, *_counts(file), check), "user"))
        if found or self.is_new:
            place = ((f" {lines_of(self.hunk)}".rstrip(), "muted"), (" ● new" * self.is_new, "keyword strong"))
            parts.append(_Rule(place, one_line(found[5], 200) if found else ""))
        if self.comment:
            parts += plain_parts(self.comment, "warning", ((" ✎ ", "block warning"),), (("   ", "block"),), "block")
        if self.hunk is file.hunks[0] and (file.note or not found):
            parts += plain_parts(file.note or "No lines have changed.", "muted")
        return [*parts, *self._pieces(found, body)] if found else parts

    def _pieces(self, header: re.Match[str], body: str) -> Iterator[Part]:
        old, new = int(header[1]), int(header[3])
        digits = max(3, len(str(max(old + int(header[2] or 1), new + int(header[4] or 1)))) + 1)
        if body.count("\r\n") >= body.count("\n") - 2 * body.count("\n\\"):  # otherwise the endings are what changed
            body = body.replace("\r\n", "\n")
        rows = body.removesuffix("\n").split("\n")
        for start in range(0, len(rows), _PIECE_LINES):
            text = "\n" + "\n".join(rows[start : start + _PIECE_LINES])
            same = text.count("\n ")
            gone, come = same + text.count("\n-"), same + text.count("\n+")
            piece = _Piece(f"@@ -{old},{gone} +{new},{come} @@{text}\n", self.file.path, digits)
            yield from [piece] if len(text) <= _PIECE_CHARACTERS else piece.stretches()
            old, new = old + gone, new + come


class _FileRow(Struct, frozen=True):
    text: str
    sign: Spans
    marks: Spans
    counts: Spans

    def lines(self, width: int) -> Iterator[Line]:
        marks = self.marks + self.counts * (width >= _ROOM_FOR_COUNTS)
        room = max(4, width - cells(self.sign + marks))
        name = clipped(self.text[::-1], room)[::-1]  # the end of a path says the most
        folder, slash, base = name.rpartition("/")
        spans: Spans = ((folder + slash, "muted"), (base, ""))
        yield Line((), (*self.sign, *spans, (" " * (room - cells(spans)), ""), *marks))


class FileBlock(Block):
    def __init__(self, hunks: Sequence[HunkBlock], first: int, heading: str) -> None:
        self.first = first  # the place of its first hunk among all
        self._hunks, self._heading = hunks, heading

    @property
    def rough_height(self) -> int:
        return 1

    def _build(self) -> Sequence[Part]:
        file = self._hunks[0].file
        letter, look = _SIGNS[file.status]
        sign = (f"{letter} ", look), ("⚑ " * file.is_check, "warning")
        new, commented = any(each.is_new for each in self._hunks), any(each.comment for each in self._hunks)
        marks = (" ✎" * commented, "warning"), (" ●" * new, "keyword")
        heading = [_Title(((self._heading, "muted strong"),))] if self._heading else []
        return [*heading, _FileRow(_name(file), sign, marks, _counts(file))]


def file_blocks(hunks: Sequence[HunkBlock]) -> list[FileBlock]:
    blocks: list[FileBlock] = []
    checks = sum(each.file.is_check and each.hunk is each.file.hunks[0] for each in hunks)
    headings = {0: f"The check: {counted(checks, 'file')}", checks: "Other files"} if checks else {0: "Files"}
    first = 0
    while first < len(hunks):
        count = len(hunks[first].file.hunks)
        blocks.append(FileBlock(hunks[first : first + count], first, headings.get(len(blocks), "")))
        first += count
    return blocks
