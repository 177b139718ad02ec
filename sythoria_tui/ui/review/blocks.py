"""The rows of a review. A hunk is read and coloured piece by piece, as it comes into sight."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from sythoria_tui.domain.review import ChangedFile, Hunk
from sythoria_tui.domain.text import counted, visible_controls
from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.diff import diff_parts, read_diff
from sythoria_tui.ui.chat.lines import Line, Part, Spans, cells, clipped
from sythoria_tui.ui.chat.parts import GAP, plain_parts

_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_PIECE_LINES = 24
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


def line_counts(added: int, removed: int) -> Spans:
    return (f" +{added:,}" * bool(added), "success"), (f" −{removed:,}" * bool(removed), "error")


def _name(file: ChangedFile) -> str:
    path = f"{file.old_path} → {file.path}" if file.old_path else file.path
    return visible_controls(path).replace("\n", "␊").replace("\t", "␉")


class _Piece(Struct, frozen=True):
    text: str  # a hunk of its own
    file: str
    digits: int

    def lines(self, width: int) -> Iterator[Line]:
        for stretch in diff_parts(read_diff(self.text, self.file, self.digits)):
            yield from stretch.lines(width)


class _Title(Struct, frozen=True):
    spans: Spans
    fill: str = ""
    text: str = ""
    beside: str = ""  # it gives way where the row is short

    def lines(self, width: int) -> Iterator[Line]:
        room = width - cells(self.spans) - 2
        beside = f"  {clipped(self.beside, room)}" if self.beside and room > 8 else ""
        yield Line((*self.spans, (beside, "muted")), fill=self.fill)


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

    def _build(self) -> Sequence[Part]:
        file = self.file
        header, _, body = self.hunk.diff.partition("\n")
        found = _HEADER.match(header)
        parts: list[Part] = [GAP]
        if self.hunk is file.hunks[0]:
            check = (" ⚑ part of the check" * file.is_check, "warning strong")
            status = (f" {file.status}" * (file.status != "modified"), "muted")
            name = (f" {_name(file)}", "heading")
            parts.append(_Title((name, status, *line_counts(file.added, file.removed), check), "user"))
        if found or self.is_new:
            place = ((f" {lines_of(self.hunk)}", "muted"), (" ● new" * self.is_new, "keyword strong"))
            parts.append(_Title(place, beside=visible_controls(found[5]).expandtabs(1).strip("␍") if found else ""))
        if self.comment:
            parts += plain_parts(self.comment, "warning", ((" ✎ ", "block warning"),), (("   ", "block"),), "block")
        if self.hunk is file.hunks[0] and (file.note or not found):
            parts += plain_parts(file.note or "No lines have changed.", "muted")
        return [*parts, *self._pieces(found, body)] if found else parts

    def _pieces(self, header: re.Match[str], body: str) -> Iterator[_Piece]:
        old, new = int(header[1]), int(header[3])
        digits = max(3, len(str(max(old + int(header[2] or 1), new + int(header[4] or 1)))) + 1)
        if body.count("\r\n") >= body.count("\n") - 2 * body.count("\n\\"):  # otherwise the endings are what changed
            body = body.replace("\r\n", "\n")
        rows = body.removesuffix("\n").split("\n")
        for start in range(0, len(rows), _PIECE_LINES):
            text = "\n" + "\n".join(rows[start : start + _PIECE_LINES])
            same = text.count("\n ")
            gone, come = same + text.count("\n-"), same + text.count("\n+")
            yield _Piece(f"@@ -{old},{gone} +{new},{come} @@{text}\n", self.file.path, digits)
            old, new = old + gone, new + come


class _FileRow(Struct, frozen=True):
    text: str
    sign: Spans
    marks: Spans

    def lines(self, width: int) -> Iterator[Line]:
        room = max(4, width - cells(self.sign + self.marks))
        name = clipped(self.text[::-1], room)[::-1]  # the end of a path says the most
        folder, slash, base = name.rpartition("/")
        spans: Spans = ((folder + slash, "muted"), (base, ""))
        yield Line((), (*self.sign, *spans, (" " * (room - cells(spans)), ""), *self.marks))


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
        marks = (" ✎" * commented, "warning"), (" ●" * new, "keyword"), *line_counts(file.added, file.removed)
        heading = [_Title(((self._heading, "muted strong"),))] if self._heading else []
        return [*heading, _FileRow(_name(file), sign, marks)]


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
