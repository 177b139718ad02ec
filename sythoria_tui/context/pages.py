"""The shorter forms of a read: whole lines from its start, and a note that says truly which."""

from sythoria_tui.context.shorten import Cost, largest, recall_advice, shortened
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import page_note
from sythoria_tui.workspace.signatures.symbols import OUTLINE, outline_note

_PAGE_NOTE = lazy_re(r"\[Lines? \d+.* of (\d+).*\]")
_OUTLINE_CHARACTERS = 1.2  # for each token of the room, which comes to about two fifths of it


class Page:
    def __init__(self, read: ToolResult) -> None:
        rows, excerpt, self._first = read.text.removesuffix("\n").split("\n"), read.excerpt, read.first_line
        if excerpt:
            length, self._total = excerpt.last - excerpt.first + 1, excerpt.total
        elif paged := _PAGE_NOTE.fullmatch(rows[-1]):
            length, self._total = len(rows) - 1, int(paged[1])
        else:
            length, self._total = len(rows), self._first + len(rows) - 1
        notes = (row for row in rows[length:] if row.startswith("[") and not row.startswith(OUTLINE))
        self._notes = [note for note in notes if not _PAGE_NOTE.fullmatch(note)]
        self._lines, self._seq = max(length, 1), read.seq
        self._body = "\n".join(rows[: self._lines])
        self._outline = excerpt.outline if excerpt else ()

    def first_lines(self, room: int, cost: Cost) -> tuple[str, int]:
        """For a model that has yet to see it: a page that says how to go on, and how many lines it holds."""

        def page(size: int) -> str:
            kept = self._kept(size)
            last = self._first + kept.count("\n") - 1
            is_far_from_the_end = self._total - last > (last - self._first) // 2
            outline = outline_note(self._outline, last, int(room * _OUTLINE_CHARACTERS)) if is_far_from_the_end else ""
            return kept + "\n".join(filter(None, [*self._notes, outline, page_note(self._first, last, self._total)]))

        size = largest(page, len(self._body), room, cost)
        if lines := self._kept(size).count("\n"):
            return page(size), lines
        return shortened(self._body, room, cost, recall_advice(self._seq)), 0

    def cut_later(self, seen: int | None, room: int, cost: Cost) -> str:
        """For a model that had its first `seen` lines, or all of them."""
        last = self._first + (seen or self._lines) - 1

        def page(size: int) -> str:
            kept = self._kept(size)
            return f"{kept}[… lines {self._first + kept.count(chr(10))}-{last} cut; read them again if needed …]"

        had = len("\n".join(self._body.split("\n", seen)[:seen])) if seen else len(self._body)
        return page(largest(page, had, room, cost) if room else 0)

    def _kept(self, size: int) -> str:
        return self._body[: self._body.rfind("\n", 0, size) + 1]
