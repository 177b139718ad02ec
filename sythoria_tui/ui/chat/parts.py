"""The kinds of part. Each is a value, so one that has not changed keeps its rows. Their text is already harmless."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.text import printable
from sythoria_tui.ui.chat.highlight import highlighted
from sythoria_tui.ui.chat.inline import inline
from sythoria_tui.ui.chat.lines import INDENT, Line, Part, Spans, cells, clipped, pieces, plain, split_lines, wrap


class Plain(Struct, frozen=True):
    text: str = ""
    look: str = ""
    first: Spans = INDENT
    rest: Spans = INDENT
    fill: str = ""
    ending: str = "\n"

    def lines(self, width: int) -> Iterator[Line]:
        texts = self.text.expandtabs().split("\n")
        for number, text in enumerate(texts, 1):
            first = self.first if number == 1 else self.rest
            yield Line(((text, self.look),), first, self.rest, self.fill, self.ending if number == len(texts) else "\n")


GAP = Plain()


def plain_parts(text: str, look: str = "", first: Spans = (), rest: Spans = INDENT, fill: str = "") -> list[Part]:
    """Outside text, with its spaces and line breaks kept."""
    return [
        Plain(piece, look, rest if number else first or rest, rest, fill, ending)
        for number, (piece, ending) in enumerate(pieces(printable(text).strip("\n")))
    ]


class Prose(Struct, frozen=True):
    """A paragraph, a heading or a list item."""

    text: str
    look: str
    first: Spans
    rest: Spans
    ending: str = "\n"

    def lines(self, width: int) -> Iterator[Line]:
        lines = split_lines(inline(self.text, self.look))
        # Bullets and numbers belong to the text, so that a selected list is copied as a list.
        edge = max((at + 1 for at, (_, look) in enumerate(self.first) if look == "faint"), default=1)
        for number, spans in enumerate(lines, 1):
            lead = self.first if number == 1 else self.rest
            yield Line(lead[edge:] + spans, lead[:edge], self.rest, "", self.ending if number == len(lines) else "\n")


class Code(Struct, frozen=True):
    text: str
    language: str
    margin: Spans
    fence: int  # which of its answer's code blocks this belongs to
    ending: str = "\n"

    def lines(self, width: int) -> Iterator[Line]:
        margin = (*self.margin, (" ", "block"))
        runover = (*self.margin, ("↪", "block faint"))
        lines = split_lines(highlighted(self.text.expandtabs(4), self.language, may_wait=True))
        for number, spans in enumerate(lines, 1):
            yield Line(spans, margin, runover, "block", self.ending if number == len(lines) else "\n")


class CodeLabel(Struct, frozen=True):
    text: str
    margin: Spans
    fence: int

    def lines(self, width: int) -> Iterator[Line]:
        label = clipped(f" {self.text}", width - cells(self.margin))
        yield Line((), (*self.margin, (label, "block muted emphasis")), (), "block")


class Rule(Struct, frozen=True):
    margin: Spans
    text: str = ""

    def lines(self, width: int) -> Iterator[Line]:
        yield Line((), (*self.margin, ("─" * (width - cells(self.margin)), "faint")))


class Headline(Struct, frozen=True):
    """One row that opens or closes its block. The subject gives way first when it is too long."""

    sign: Spans
    title: Spans
    subject: str = ""
    detail: Spans = ()
    folded: bool = True
    opens: bool = True

    @property
    def text(self) -> str:
        return f"{plain(self.title)} {self.subject}{plain(self.detail)}"

    def lines(self, width: int) -> Iterator[Line]:
        detail = (*self.detail, ((" ▸" if self.folded else " ▾") * self.opens, "faint"))
        room = width - cells(self.sign + self.title + detail) - 1
        subject = f" {clipped(self.subject, max(8, room))}" if self.subject else ""
        yield Line((*self.title, (subject, ""), *detail), self.sign, INDENT)


class Clipped(Struct, frozen=True):
    """One row, however long its text."""

    text: str
    look: str
    margin: Spans

    def lines(self, width: int) -> Iterator[Line]:
        yield Line(((clipped(self.text.expandtabs(), width - cells(self.margin)), self.look),), self.margin)


class Excerpt(Struct, frozen=True):
    """The first rows of some parts."""

    parts: tuple[Part, ...]
    rows: int

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    def lines(self, width: int) -> Iterator[Line]:
        room = width - 2
        rows = (row for part in self.parts for line in part.lines(room) for row in wrap(line, room) if row.text.strip())
        shown = list(islice(rows, self.rows + 1))
        for number, row in enumerate(shown[: self.rows], 1):
            yield Line((*row.spans, (" …" * (number == self.rows < len(shown)), "muted")), row.margin, fill=row.fill)


class OnCard(Struct, frozen=True):
    """A part on a tinted ground, with a coloured edge in place of its indent."""

    part: Part
    edge: str

    @property
    def text(self) -> str:
        return self.part.text

    def lines(self, width: int) -> Iterator[Line]:
        for line in self.part.lines(width):
            yield replace(line, first=self._edged(line.first), rest=self._edged(line.rest), fill="block")

    def _edged(self, margin: Spans) -> Spans:
        return ("▎ ", f"block {self.edge}"), *((text, f"block {look}") for text, look in margin[1:])
