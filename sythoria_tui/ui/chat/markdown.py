"""Reads Markdown's blocks a line at a time, so that a stream never reads a finished line again.

It differs from CommonMark where a chat should: line breaks are kept, lists keep their own numbers, and HTML is text.
"""

from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.ui.chat.lines import INDENT, PIECE, Part, Span, Spans, page, piece_end
from sythoria_tui.ui.chat.parts import GAP, Code, CodeLabel, Plain, Prose, Rule
from sythoria_tui.ui.chat.table import Table, is_delimiter, split_row

_QUOTE = lazy_re(r" {0,3}> ?")
_ITEM = lazy_re(r" {0,3}([-*+]|\d{1,9}[.)])(?: {1,4}(?! )| |$)(\[[ xX]\] |)")
_FENCE = lazy_re(r"( *)(`{3,}+(?!.*`)|~{3,}) *([^\s{:,]{0,40})")
_HEADING = lazy_re(r" {0,3}(#{1,6}) +(?=\S)")
_RULE = lazy_re(r" {0,3}([-*_])(?: *+\1){2,}+ *$")
_UNDERLINE = lazy_re(r" {0,3}(?:==+|---+) *$")
_UNDECIDED = lazy_re(r"[-=`~#*|:>_+\s]*")

_BAR: Span = ("▎ ", "faint")
_BULLETS = "•◦▪"
_DEEPEST = 10
_PART_LINES = 24
_LONGEST_STRING = 200  # lines that a string or comment may run to and keep its colour


class _Container(Struct, frozen=True):
    indent: int  # of a list item's text in the source; 0 for a quote
    first: Span
    rest: Span
    least: int = 0  # the indent that is taken to mean the same, as models often nest by two spaces under "1. "


class _Fence(Struct, frozen=True):
    marker: str  # empty for indented code
    indent: int
    language: str


class Markdown:
    def __init__(self, look: str = "") -> None:
        self.parts: list[Part] = []
        self._settled = 0  # parts after these are a guess at how the text goes on
        self._reader = _Reader(self.parts, look)
        self._partial = ""

    def feed(self, text: str, final: bool = False) -> None:
        del self.parts[self._settled :]
        *lines, partial = (self._partial + text).split("\n")
        for line in lines:
            self._reader.read(self._without_long_start(line).removesuffix("\r"))
        self._partial = self._without_long_start(partial)
        self._settled = len(self.parts)
        guess = copy(self._reader)
        if self._partial and (final or not _UNDECIDED.fullmatch(self._partial)):
            guess.read(self._partial.removesuffix("\r"))
        guess.close()

    def _without_long_start(self, line: str) -> str:
        start = 0
        while len(line) - start > PIECE:
            end = piece_end(line, start)
            self._reader.read(line[start:end], ending="")
            start = end
        return line[start:]


def as_one_line(markdown: str, longest: int) -> str:
    """The start of a text without its markup, for a preview."""
    start = Markdown()
    start.feed(markdown[: 2 * longest], final=True)
    return one_line(" ".join(page(part, longest).text for part in start.parts), longest)


class _Reader:
    """Every field but `parts` is immutable, so a copy can read ahead and be thrown away."""

    def __init__(self, parts: list[Part], look: str) -> None:
        self.parts = parts
        self.look = look
        self.open: Prose | Code | Table | None = None  # the part that the next line may join
        self.containers: tuple[_Container, ...] = ()
        self.marked = 0  # containers that have shown their bullet
        self.fence: _Fence | None = None
        self.fences = 0
        self.blank = False
        self.midline = False

    def close(self) -> None:
        if self.open is not None:
            self.parts.append(self.open)
            self.open = None

    def read(self, line: str, ending: str = "\n") -> None:
        line = printable(line)
        if not self.midline:
            self._line(line)
        elif self.fence:
            self._code(line, self.fence)
        else:
            self.open = Prose(line, self.look, *self._margins())
        self.midline = not ending
        if self.midline:
            if isinstance(self.open, Prose | Code):
                self.open = replace(self.open, ending="")
            self.close()

    def _line(self, line: str) -> None:
        inner, depth = self._inside(line)
        inside = depth == len(self.containers)
        if self.fence and inside and self._fenced(inner, self.fence):
            return
        if self.fence and self.fence.marker and all(container.indent for container in self.containers):
            self._fenced(line, self.fence)  # models often leave out the indent of code in a list
            return
        if self.fence or not inside:
            self.close()
            self.fence = None
            self.containers = self.containers[:depth]
            self.marked = min(self.marked, depth)
        if not inner.strip():
            self.close()
            self.blank = True
            return
        self._space()
        self._leaf(self._enter(inner))

    def _inside(self, line: str) -> tuple[str, int]:
        """The line without the marks of the open containers that it continues, and how many those are."""
        for depth, container in enumerate(self.containers):
            if container.indent:
                if line.startswith("\t"):
                    line = "    " + line[1:]
                indent = _indent(line)
                if line.strip() and indent < (container.indent if self.fence else container.least):
                    return line, depth
                line = line[min(indent, container.indent) :]
            elif quote := _QUOTE.match(line):
                line = line[quote.end() :]
            else:
                return line, depth
        return line, len(self.containers)

    def _enter(self, line: str) -> str:
        """The line without the marks of the containers that it opens."""
        while len(self.containers) < _DEEPEST and not _RULE.match(line):
            if mark := _QUOTE.match(line):
                container = _Container(0, _BAR, _BAR)
            elif mark := _ITEM.match(line):
                depth = sum(bool(container.indent) for container in self.containers)
                bullet = mark[1] if mark[1][0].isdigit() else _BULLETS[depth % len(_BULLETS)]
                if mark[2]:
                    bullet = (f"{bullet} " if mark[1][0].isdigit() else "") + ("☐" if mark[2] == "[ ] " else "☑")
                first, rest = (f"{bullet} ", "accent"), (" " * (len(bullet) + 1), "")
                container = _Container(mark.start(2), first, rest, mark.start(1) + 2)
            else:
                break
            self.close()
            line = line[mark.end() :]
            self.containers += (container,)
        return line

    def _margins(self) -> tuple[Spans, Spans]:
        rest = tuple(container.rest for container in self.containers)
        first = rest[: self.marked] + tuple(container.first for container in self.containers[self.marked :])
        self.marked = len(self.containers)
        return INDENT + first, INDENT + rest

    def _space(self) -> None:
        if self.blank and self.parts:
            rest = INDENT + tuple(container.rest for container in self.containers)
            self.parts.append(Plain(first=rest) if _BAR in rest else GAP)
        self.blank = False

    def _leaf(self, line: str) -> None:
        part = self.open
        if fence := _FENCE.match(line):
            self._open_fence(_Fence(fence[2], len(fence[1]), fence[3].lower()))
        elif isinstance(part, Table) and "|" in line:
            if len(part.rows) >= _PART_LINES:
                self.close()
                part = part.continued()
            self.open = replace(part, rows=(*part.rows, split_row(line, len(part.header))))
        elif isinstance(part, Prose) and self._open_table(part, line):
            pass
        elif isinstance(part, Prose) and _UNDERLINE.match(line) and "\n" not in part.text:
            self.open = replace(part, look="heading")
            self.close()
        elif heading := _HEADING.match(line):
            self.close()
            look = "heading" if len(heading[1]) <= 2 else "strong"
            title = line[heading.end() :].rstrip()
            bare = title.rstrip("#")
            self.parts.append(Prose(bare.rstrip() if bare.endswith(" ") else title, look, *self._margins()))
        elif _RULE.match(line):
            self.close()
            self.parts.append(Rule(self._margins()[0]))
        elif part is None and line.startswith(("    ", "\t")):
            self._open_fence(indented := _Fence("", 4, ""))
            self._fenced(line, indented)
        elif isinstance(part, Prose) and len(part.text) < PIECE and part.text.count("\n") < _PART_LINES:
            self.open = replace(part, text=f"{part.text}\n{line}")
        else:
            self.close()
            first, rest = self._margins()
            self.open = Prose(line.lstrip(), "muted" if _BAR in rest else self.look, first, rest)

    def _open_table(self, paragraph: Prose, line: str) -> bool:
        before, _, header = paragraph.text.rpartition("\n")
        if not is_delimiter(line) or len(split_row(header)) != len(split_row(line)):
            return False
        if before:
            self.parts.append(replace(paragraph, text=before))
        self.open = Table(split_row(header), split_row(line), paragraph.rest)
        return True

    def _open_fence(self, fence: _Fence) -> None:
        self.close()
        self.fence = fence
        self.fences += 1
        first, rest = self._margins()
        if fence.language or first != rest:
            self.parts.append(CodeLabel(fence.language, first, self.fences))

    def _fenced(self, line: str, fence: _Fence) -> bool:
        """Reads a line of a code block. False where it has ended without a closing mark."""
        bare = line.strip()
        if not fence.marker:
            if not bare:
                self.blank = True
                return True
            if not line.startswith(("    ", "\t")):
                return False
            if self.blank:
                self.blank = False
                self._code("", fence)
            self._code(line[1:] if line.startswith("\t") else line[4:], fence)
        elif bare.startswith(fence.marker) and not bare.strip(fence.marker[0]) and _indent(line) < fence.indent + 4:
            self.close()
            self.fence = None
        else:
            self._code(line[min(fence.indent, _indent(line)) :], fence)
        return True

    def _code(self, line: str, fence: _Fence) -> None:
        if isinstance(self.open, Code) and not _can_end(self.open.text):
            self.open = replace(self.open, text=f"{self.open.text}\n{line}")
        else:
            self.close()
            self.open = Code(line, fence.language, self._margins()[1], self.fences)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _can_end(code: str) -> bool:
    """Whether a part of code is long enough, and the next could be highlighted without it."""
    lines = code.count("\n") + 1
    if lines >= _LONGEST_STRING or len(code) >= 4 * PIECE:
        return True
    if lines < _PART_LINES:
        return False
    return code.rfind("/*") <= code.rfind("*/") and not any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
