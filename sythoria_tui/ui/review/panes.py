"""The review's two panes: the continuous diff, which has the cursor, and the list of files that follows it."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import cast

from rich.cells import set_cell_size
from textual import events

from sythoria_tui.domain.text import one_line
from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.canvas import Canvas
from sythoria_tui.ui.chat.lines import Spans, page
from sythoria_tui.ui.chat.viewport import Place
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.review.blocks import FileBlock, HunkBlock, file_blocks

_WHEEL_ROWS = 3
_QUIET_SECONDS = 0.01
_PARTS_AHEAD = 8


class _Pane(Canvas):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__([])
        self.cursor = 0
        self._viewport.height = 1  # until it is laid out; with more, a short text would stay at its end

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_ROWS)

    def _block_at(self, click: events.Click) -> int | None:
        return self._shown[click.y].place.block if click.y < len(self._shown) else None


class FileList(_Pane):
    def __init__(self, chosen: Callable[[int], None]) -> None:
        """`chosen` gets the place of a file's first hunk."""
        super().__init__()
        self._chosen = chosen
        self._files: list[FileBlock] = []

    def show(self, hunks: Sequence[HunkBlock]) -> None:
        self._files, top = file_blocks(hunks), self._viewport.top
        self._viewport.replace(cast(list[Block], self._files), top or Place(0))
        self._redraw()

    def point_at(self, hunk: int) -> None:
        self.cursor = bisect_right(self._files, hunk, key=lambda file: file.first) - 1
        self.on_resize()

    def on_resize(self) -> None:
        if self._files and self.size:
            self._viewport.height = max(1, self.size.height - 1)
            self._viewport.show(Place(self.cursor, len(self._files[self.cursor].parts) - 1))
            self._redraw()

    def move(self, steps: int) -> None:
        if 0 <= self.cursor + steps < len(self._files):
            self._chosen(self._files[self.cursor + steps].first)

    def on_click(self, click: events.Click) -> None:
        if (block := self._block_at(click)) is not None:
            self._chosen(self._files[block].first)

    def _marked(self, places: list[Place]) -> list[bool]:
        return [at.block == self.cursor and at.part == len(self._files[at.block].parts) - 1 for at in places]

    def _hint(self) -> Spans:
        return ()


class DiffPane(_Pane, can_focus=True):
    """The hunk at the cursor is always in sight, as the next key may take it back."""

    BINDINGS = [
        key("right_square_bracket", "hunk(1)", "hunk", "] ["),
        key("left_square_bracket", "hunk(-1)"),
        key("down,j", "lines(1)"),
        key("up,k", "lines(-1)"),
        key("pagedown,space", "pages(1)"),
        key("pageup", "pages(-1)"),
        key("home,g", "end(-1)"),
        key("end,G", "end(1)"),
    ]

    def __init__(self, moved: Callable[[int], None]) -> None:
        super().__init__()
        self.hunks: list[HunkBlock] = []
        self.seen: set[str] = set()  # the hunks whose last row has been on screen
        self._moved = moved
        self._colouring: asyncio.TimerHandle | None = None

    @property
    def current(self) -> HunkBlock | None:
        return self.hunks[self.cursor] if self.hunks else None

    def show(self, hunks: list[HunkBlock], cursor: int) -> None:
        """What was at the top stays there, if it still exists."""
        places = {each.hunk.id: place for place, each in enumerate(hunks)}
        top = self._shown[0].place if self._shown and self.hunks else None
        kept = top and places.get(self.hunks[top.block].hunk.id)
        self.hunks, self._shown = hunks, []
        start = Place(cursor, 1) if top is None or kept is None else top._replace(block=kept)
        self._viewport.replace(cast(list[Block], hunks), start)
        self._point_at(cursor)
        if hunks and all(shown.place.block != cursor for shown in self._viewport.rows()):
            self.go_to(cursor)
        for place, _ in self._viewport.rows():
            hunks[place.block].colour(place.part)

    def go_to(self, hunk: int, to_top: bool = False) -> None:
        """Scrolls it to the top, unless all of it is in sight."""
        rows, start = self._viewport.rows(), Place(hunk, 1)
        if to_top or not (
            rows and rows[0].place <= start and (rows[-1].place.block > hunk or self._viewport.top is None)
        ):
            self._viewport.top = start
        self._point_at(hunk)

    def action_hunk(self, steps: int) -> None:
        if 0 <= self.cursor + steps < len(self.hunks):
            self.go_to(self.cursor + steps)

    def action_lines(self, count: int) -> None:
        self._scroll(count)

    def action_pages(self, count: int) -> None:
        self._scroll(count * max(1, self._viewport.height - 2))

    def action_end(self, direction: int) -> None:
        if self.hunks:
            self._viewport.top = None if direction > 0 else Place(0, 1)
            self._point_at(len(self.hunks) - 1 if direction > 0 else 0)

    def on_click(self, click: events.Click) -> None:
        if (block := self._block_at(click)) is not None:
            self._point_at(block)

    def on_resize(self) -> None:
        self.call_after_refresh(self._scroll, 0)

    def _scroll(self, distance: int) -> None:
        """Where nothing is left to scroll, the cursor moves instead."""
        before = self._viewport.rows()[:1]
        self._viewport.scroll(distance)
        if rows := self._viewport.rows():
            step = (distance > 0) - (distance < 0) if rows[:1] == before else 0
            visible = [shown.place.block for shown in rows if shown.place.part > 1] or [self.cursor]
            self._point_at(max(visible[0], min(self.cursor + step, visible[-1])))

    def _point_at(self, hunk: int) -> None:
        self.cursor = hunk
        self._redraw()
        self._moved(hunk)

    def _compose_rows(self) -> None:
        super()._compose_rows()
        if self._shown:
            blocks = {shown.place.block for shown in self._shown}
            last = self._shown[-1].place
            ends_below = last.part < len(self.hunks[last.block].parts) - 1
            self.seen.update(self.hunks[block].hunk.id for block in blocks if block != last.block or not ends_below)

    def _draw(self) -> None:
        super()._draw()
        self._colour_soon(_QUIET_SECONDS)

    def _colour_soon(self, seconds: float) -> None:
        if self._colouring:
            self._colouring.cancel()
        self._colouring = asyncio.get_running_loop().call_later(seconds, self._colour_next)

    def _colour_next(self) -> None:
        """Colouring costs more than all the rest, so it goes between keys: one piece at a time, and a screen ahead."""
        if not (self._shown and self.is_attached):
            return
        in_sight = dict.fromkeys(shown.place[:2] for shown in self._shown)
        for block, part in chain(in_sight, islice(self._viewport.parts_down(self._shown[-1].place), _PARTS_AHEAD)):
            if piece := self.hunks[block].colour(part):
                page(piece, self._viewport.width)
                if (block, part) in in_sight and all(self.hunks[at].is_coloured(each) for at, each in in_sight):
                    self._redraw()
                self._colour_soon(0.001)
                return

    def _marked(self, places: list[Place]) -> list[bool]:
        return [at.block == self.cursor and at.part > 0 for at in places]

    def _hint(self) -> Spans:
        if not (current := self.current):
            return ()
        place = f" Hunk {self.cursor + 1:,} of {len(self.hunks):,} · {current.file.path}"
        return ((set_cell_size(" " + one_line(place, 400), self._viewport.width), "block muted"),)
