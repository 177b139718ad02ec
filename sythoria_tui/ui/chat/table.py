"""Markdown tables, fitted to the width."""

from collections.abc import Iterator
from itertools import zip_longest

from msgspec import Struct
from rich.cells import cell_len

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.ui.chat.inline import inline
from sythoria_tui.ui.chat.lines import Line, Span, Spans, cells, split_lines, wrap

Cells = tuple[str, ...]

_BAR = lazy_re(r"(?<!\\)\|")
_DASHES = lazy_re(":?-+:?")
_BREAK = lazy_re(r"<br ?/?>")
_DIVIDER: Span = (" │ ", "faint")
_NARROWEST_WRAPPED = 8


def split_row(line: str, columns: int = 0) -> Cells:
    """Given the columns, it has a cell for each. Extra ones, as from a bar inside code, stay in the last."""
    texts = _BAR.split(line.strip().removeprefix("|"))
    texts = texts if texts[-1] else texts[:-1]
    if columns:
        texts = [*texts[: columns - 1], *[""] * (columns - 1 - len(texts)), "|".join(texts[columns - 1 :])]
    return tuple(text.strip().replace("\\|", "|") for text in texts)


def is_delimiter(line: str) -> bool:
    return "|" in line and "-" in line and all(map(_DASHES.fullmatch, split_row(line)))


class Table(Struct, frozen=True):
    """Some of a table's rows. Later parts have no heading, and are at least as wide as those before."""

    header: Cells
    delimiter: Cells
    margin: Spans
    rows: tuple[Cells, ...] = ()
    widest: Cells = ()  # the longest cell of each column in the parts before

    @property
    def text(self) -> str:
        return "\n".join(" ".join(row) for row in (self.header, *self.rows))

    def continued(self) -> "Table":
        columns = zip_longest(self.header, self.widest, *self.rows, fillvalue="")
        widest = tuple(max(column, key=lambda text: _width(_cell(text))) for column in columns)
        return Table(self.header, self.delimiter, self.margin, (), widest)

    def lines(self, width: int) -> Iterator[Line]:
        header = [_cell(text, "strong") for text in self.header]
        rows = [[_cell(text) for text in row] for row in self.rows]
        measured = [header, [_cell(text) for text in self.widest or self.header], *rows]
        wanted = [max(1, *(_width(row[column]) for row in measured)) for column in range(len(header))]
        widths = _shared(wanted, width - cells(self.margin) - len(_DIVIDER[0]) * (len(header) - 1))
        if any(got < min(want, _NARROWEST_WRAPPED) for got, want in zip(widths, wanted, strict=True)):
            yield from self._records(header, rows)
            return
        rule = Line((("─┼─".join("─" * size for size in widths), "faint"),), self.margin)
        if not self.widest:
            yield from self._row(header, widths)
        for number, row in enumerate(rows):
            if widths != wanted or not (number or self.widest):  # wrapped rows would run together
                yield rule
            yield from self._row(row, widths)

    def _row(self, row: list[list[Spans]], widths: list[int]) -> Iterator[Line]:
        columns: list[list[Spans]] = [
            [wrapped.spans for spans in cell for wrapped in wrap(Line(spans), size)]
            for cell, size in zip(row, widths, strict=True)
        ]
        for y in range(max(map(len, columns))):
            across = [column[y] if y < len(column) else () for column in columns]
            spans: list[Span] = []
            for cell, size, dashes in zip(across, widths, self.delimiter, strict=True):
                spare = size - cells(cell)
                left = (spare // 2 if dashes.startswith(":") else spare) if dashes.endswith(":") else 0
                spans += (" " * left, ""), *cell, (" " * (spare - left), ""), _DIVIDER
            yield Line(tuple(spans[:-2]), self.margin, self.margin)

    def _records(self, header: list[list[Spans]], rows: list[list[list[Spans]]]) -> Iterator[Line]:
        """With too many columns for the width, each cell gets a line, after its heading."""
        rest = (*self.margin, ("  ", ""))
        empty: list[list[Spans]] = [[()] for _ in header]
        for number, row in enumerate(rows or [empty]):
            if number or self.widest:
                yield Line((), self.margin)
            for name, cell in zip(header, row, strict=True):
                yield Line((*name[0], (": ", "muted"), *cell[0]), self.margin, rest)
                yield from (Line(spans, rest, rest) for spans in (*name[1:], *cell[1:]))


def _cell(text: str, look: str = "") -> list[Spans]:
    return split_lines(inline(_BREAK.sub("\n", text), look))


def _width(cell: list[Spans]) -> int:
    return max(sum(cell_len(text) for text, _ in spans) for spans in cell)


def _shared(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and wide ones share the rest."""
    widths = list(wanted)
    for served, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - served))
        room -= widths[column]
    return widths
