"""Which rows are on screen. It counts from a place in the text, so nothing off screen needs a height."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.lines import Row, page


class Place(NamedTuple):
    """A character of the chat. It stays the same at every width."""

    block: int
    part: int = 0
    offset: int = 0


class Shown(NamedTuple):
    place: Place
    row: Row


class Viewport:
    def __init__(self, blocks: list[Block], width: int = 80, height: int = 24) -> None:
        self.blocks = blocks
        self.width = width
        self.height = height
        self.top: Place | None = None  # None follows the end
        self._starts = [0]  # a guess at the row on which each block starts, for the scroll bar

    @property
    def end(self) -> Place:
        return Place(len(self.blocks))

    @property
    def bottom(self) -> Place:
        """The end of the last row on screen."""
        for place, row in self.rows()[-1:]:
            return place._replace(offset=row.start + len(row.text))
        return self.end

    def rows(self) -> list[Shown]:
        if self.top is not None:
            rows = list(islice(self._down(self.top), self.height + 1))
            if len(rows) > self.height:
                return rows[:-1]
            self.top = None
        return list(islice(self._up(self.end), self.height))[::-1]

    def replace(self, blocks: list[Block], top: Place) -> None:
        self.blocks, self.top, self._starts = blocks, top, [0]

    def hold(self) -> None:
        """Keeps the top row where it is through a change below it."""
        if rows := self.rows():
            self.top = rows[0].place

    def scroll(self, distance: int) -> None:
        if rows := self.rows():
            self.top = self._moved(rows[0].place, distance)

    def show(self, place: Place) -> None:
        """Scrolls, if need be, to put a place a third of the way down."""
        rows = self.rows()
        if not (rows and rows[0].place <= place <= self.bottom):
            self.top = self._moved(self._moved(place, 0), -(self.height // 3))

    def text_between(self, start: Place, end: Place) -> str:
        """As it reads on screen, without margins or the breaks that wrapping made."""
        texts = []
        for block, part in self.parts_down(start):
            if (block, part) > end[:2]:
                break
            text = page(self.blocks[block].parts[part], self.width).text
            left = start.offset if (block, part) == start[:2] else 0
            texts.append(text[left : end.offset if (block, part) == end[:2] else None])
        return "".join(texts)

    @property
    def progress(self) -> float:
        """Roughly how far down the chat the top row is, from 0 to 1."""
        if self.top is None:
            return 1
        starts, (block, part, _) = self._block_starts(), self.top
        within = part / max(1, len(self.blocks[block].parts))
        return min(1, (starts[block] + within * (starts[block + 1] - starts[block])) / max(1, starts[-1] - self.height))

    def jump(self, progress: float) -> None:
        starts = self._block_starts()
        row = max(0, progress) * max(1, starts[-1] - self.height)
        if progress >= 1 or row >= starts[-1]:
            self.top = None
            return
        block = bisect_right(starts, row) - 1
        within = (row - starts[block]) / (starts[block + 1] - starts[block])
        self.top = Place(block, int(within * len(self.blocks[block].parts)))

    def _block_starts(self) -> list[int]:
        del self._starts[max(1, len(self._starts) - 3) :]  # the newest blocks may have grown
        for block in self.blocks[len(self._starts) - 1 :]:
            self._starts.append(self._starts[-1] + block.rough_height)
        return self._starts

    def _moved(self, place: Place, distance: int) -> Place:
        rows = islice(self._up(place), -distance) if distance < 0 else islice(self._down(place), distance + 1)
        return [place, *(shown.place for shown in rows)][-1]

    def parts_down(self, place: Place) -> Iterator[tuple[int, int]]:
        for block in range(place.block, len(self.blocks)):
            for part in range(place.part if block == place.block else 0, len(self.blocks[block].parts)):
                yield block, part

    def _down(self, place: Place) -> Iterator[Shown]:
        """The row that holds a place, and those after it."""
        for block, part in self.parts_down(place):
            rows = page(self.blocks[block].parts[part], self.width).rows
            if (block, part) == place[:2]:
                rows = rows[max(0, bisect_right(rows, place.offset, key=lambda row: row.start) - 1) :]
            for row in rows:
                yield Shown(Place(block, part, row.start), row)

    def _up(self, place: Place) -> Iterator[Shown]:
        """The rows that start before a place, nearest first."""
        for block in range(min(place.block, len(self.blocks) - 1), -1, -1):
            parts = self.blocks[block].parts
            last = min(place.part, len(parts) - 1) if block == place.block else len(parts) - 1
            for part in range(last, -1, -1):
                for row in reversed(page(parts[part], self.width).rows):
                    if (at := Place(block, part, row.start)) < place:
                        yield Shown(at, row)
