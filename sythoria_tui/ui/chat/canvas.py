"""Draws a viewport, repainting only the rows that changed."""

import asyncio
import time

from msgspec.structs import replace
from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.highlight import load_lexers, without_loading
from sythoria_tui.ui.chat.lines import Row, Spans, page
from sythoria_tui.ui.chat.palette import Palette
from sythoria_tui.ui.chat.viewport import Place, Shown, Viewport
from sythoria_tui.ui.parts.editor import Editor

_USUAL, _SLOWEST = 0.05, 0.25  # seconds between frames
_SHARE = 1 / 15  # of the time. Text whose layout takes more comes faster than anyone reads, and gets fewer frames
_LULL = 0.03, 0.06  # seconds after a key: it has been shown, and the next is not due
_TYPING = 0.3  # seconds after a key within which another is likely
_EDGES = 2  # columns: the cursor's bar on the left, and the scroll bar on the right
_THUMB_ROWS = 2
_BLANK = Row(0, "", (), (), "")

_Look = tuple[Row, bool, bool]  # a row, and whether the cursor and the scroll bar's thumb are beside it


def frame_interval(cost: float) -> float:
    """The wait after a frame that took so many seconds."""
    return min(max(_USUAL, cost / _SHARE), _SLOWEST)


def frame_delay(since_key: float, since_frame: float) -> float:
    """The further wait of a frame that is due. While the user types, frames go into the lulls between keys."""
    start, end = _LULL
    if start <= since_key <= end or since_key > _TYPING or since_frame > _SLOWEST + _TYPING:
        return 0
    return start - since_key if since_key < start else start


class Canvas(Widget):
    """The last row is kept for a hint, such as that there is more below."""

    def __init__(self, blocks: list[Block], id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._viewport = Viewport(blocks)
        self._palette = Palette(dark=True)
        self._palette_for: object = None
        self._drawn_at = Size(0, 0)
        self._shown: list[Shown] = []
        self._strips: list[Strip] = []
        self._painted: dict[_Look, Strip] = {}
        self._frame: asyncio.TimerHandle | None = None
        self._frame_at = self._frame_cost = 0.0
        self._draw_asked = False

    def follow(self) -> None:
        """Jumps to the end, and stays there as the chat grows."""
        self._viewport.top = None
        self._redraw()

    def _scroll(self, distance: int) -> None:
        self._viewport.scroll(distance)
        self._redraw()

    def _decorated(self, shown: Shown) -> Row:
        return shown.row

    def _marked(self, places: list[Place]) -> list[bool]:
        """Whether the cursor's bar is beside each of these rows."""
        raise NotImplementedError

    def _hint(self) -> Spans:
        if self._viewport.top is None:
            return ()
        hint = " ↓ more below "
        return (" " * ((self._viewport.width - len(hint)) // 2), ""), (hint, "user heading")

    def _redraw(self) -> None:
        if not self._draw_asked:
            self._draw_asked = self.call_later(self._draw)

    def _redraw_at_frame_rate(self) -> None:
        if self._frame is None:
            self._frame = asyncio.get_running_loop().call_later(frame_interval(self._frame_cost), self._frame_is_due)

    def _frame_is_due(self) -> None:
        now, focused = time.monotonic(), self.app.focused if self.is_attached else None
        if isinstance(focused, Editor) and (wait := frame_delay(now - focused.touched, now - self._frame_at)):
            self._frame = asyncio.get_running_loop().call_later(wait, self._frame_is_due)
        else:
            self._redraw()

    def _draw(self) -> None:
        self._draw_asked = False
        if self._frame:
            self._frame.cancel()
            self._frame = None
        before, started = self._strips, time.thread_time()
        self._compose_rows()
        self._frame_at, self._frame_cost = time.monotonic(), time.thread_time() - started
        if len(before) != len(self._strips):
            self.refresh()
        elif changed := [y for y, strip in enumerate(self._strips) if strip is not before[y]]:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        style = self.rich_style
        if self._palette_for != (theme := (self.app.theme, style)):
            self._palette_for = theme
            self._palette = Palette(self.app.current_theme.dark, style, self.app.theme_variables)
            self._painted = {}
            self._compose_rows()
        elif self._drawn_at != self.size:
            self._compose_rows()
        if self.size != self.outer_size or crop.size != self.size:
            return super().render_lines(crop)
        # With no border or padding to add, a row that only scrolled keeps its strip, and with it its escape codes.
        strips = self._strips[: crop.height]
        for line_filter in self.get_line_filters():
            background = self.background_colors[1]
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return strips

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self._palette[""])

    def _colour(self, languages: set[str]) -> None:
        load_lexers(languages)
        page.cache_clear()
        self._redraw()

    def _compose_rows(self) -> None:
        size, viewport = self.size, self._viewport
        if size != self._drawn_at:
            self._drawn_at, self._painted, self._strips = size, {}, []
        if not size:
            return
        viewport.width, viewport.height = max(1, size.width - _EDGES), max(1, size.height - 1)
        with without_loading() as languages:
            self._shown = viewport.rows()
        if languages:
            self.call_after_refresh(self._colour, languages)
        thumb = round(viewport.progress * (viewport.height - _THUMB_ROWS))
        thumb_rows = range(0) if viewport.top is None else range(thumb, thumb + _THUMB_ROWS)
        marked = self._marked([shown.place for shown in self._shown])
        looks: list[_Look] = [
            (self._decorated(shown), marked[y], y in thumb_rows) for y, shown in enumerate(self._shown)
        ]
        looks += [(_BLANK, False, False)] * (viewport.height - len(looks))
        looks.append((replace(_BLANK, margin=self._hint()), False, False))
        painted, self._painted = self._painted, {}
        for look in looks:
            if look not in self._painted:
                self._painted[look] = painted.get(look) or self._paint(*look)
        self._strips = [self._painted[look] for look in looks]

    def _paint(self, row: Row, marked: bool, thumb: bool) -> Strip:
        palette, width = self._palette, self._viewport.width
        left = Segment("▌" if marked else " ", palette["accent"])
        right = Segment("▐" if thumb else " ", palette["faint"])
        return Strip([left, *palette.segments(row, width), right], width + _EDGES)
