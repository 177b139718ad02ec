"""Scrolling, selecting and clicking in a canvas."""

import re
from bisect import bisect_right

from textual import events
from textual.geometry import Offset
from textual.selection import Selection

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.ui.chat.canvas import Canvas
from sythoria_tui.ui.chat.lines import Row, cells, graphemes
from sythoria_tui.ui.chat.viewport import Place, Shown

_WHEEL_ROWS = 3
_FAR = 1 << 32  # beyond any part or offset
_WORD = lazy_re(r"[^\s,;()\[\]{}<>\"'`]+")
_LINE = lazy_re(".+")


class MouseCanvas(Canvas):
    """Keeps its selection on the screen, as other widgets do. An end's y holds block and part, and its x the offset."""

    ALLOW_SELECT = False  # Textual's own dragging counts rows from the top, which a viewport never does
    FOCUS_ON_CLICK = False  # typing goes on in the prompt

    _pressed: Offset | None = None
    _pressed_on: tuple[Place, Place] | None = None  # None on the scroll bar
    _dragged = False

    def _clicked(self, place: Place) -> None:
        raise NotImplementedError

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return self._viewport.text_between(*self._places(selection)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self._redraw()

    def _decorated(self, shown: Shown) -> Row:
        if (selection := self.text_selection) is None:
            return shown.row
        start, end = self._places(selection)
        part = shown.place[:2]
        if not start[:2] <= part <= end[:2]:
            return shown.row
        left, right = start.offset if start[:2] == part else 0, end.offset if end[:2] == part else _FAR
        return shown.row.with_look(left, right, "selected")

    def _places(self, selection: Selection) -> tuple[Place, Place]:
        start, end = (None if at is None else Place(*divmod(at.y, _FAR), at.x) for at in selection)
        return start or Place(0), end or self._viewport.end

    def _select(self, start: Place, end: Place) -> None:
        ends = (Offset(place.offset, place.block * _FAR + place.part) for place in (start, end))
        self.screen.selections = {self: Selection(*ends)}

    def _character_at(self, at: Offset) -> tuple[Place, Place]:
        """The start and end of the character in a cell, or of nothing where the cell is beside the text."""
        place, row = self._shown[max(0, min(at.y, len(self._shown) - 1))]
        indexes, columns = graphemes(row.text)
        column = at.x - 1 - cells(row.margin) if at.y < len(self._shown) else columns[-1]
        first = max(0, bisect_right(columns, column) - 1)
        last = first if column < 0 else min(first + 1, len(indexes) - 1)
        return place._replace(offset=row.start + indexes[first]), place._replace(offset=row.start + indexes[last])

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._scroll(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._scroll(_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        at = event.get_content_offset(self)
        self._dragged = False
        if event.button != 1 or at is None or not self._shown or at.y >= self._viewport.height:
            return
        on_scroll_bar = at.x == self.size.width - 1 and self._viewport.top is not None
        self._pressed, self._pressed_on = at, None if on_scroll_bar else self._character_at(at)
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._drag(event.get_content_offset_capture(self))

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self._drag(event.get_content_offset_capture(self))
        self._pressed = None
        self.release_mouse()

    def _drag(self, at: Offset) -> None:
        if self._pressed is None or not self._shown:
            return
        height = self._viewport.height
        self._dragged = self._dragged or at != self._pressed or self._pressed_on is None
        if self._pressed_on is None:
            self._viewport.jump(at.y / max(1, height - 1))
            self._redraw()
        elif self._dragged:
            start, end = self._character_at(at)
            self._select(min(start, self._pressed_on[0]), max(end, self._pressed_on[1]))
            if at.y != self._pressed.y and not 0 < at.y < height:
                self._scroll(-1 if at.y <= 0 else 1)

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is None or self._dragged or event.button != 1 or event.widget is not self:
            return
        if at.y == self._viewport.height:
            self.follow()
        elif at.y < len(self._shown) and event.chain == 1:
            self._clicked(self._shown[at.y].place)
        elif at.y < len(self._shown):
            self._select_around(self._character_at(at)[0], _WORD if event.chain == 2 else _LINE)

    def _select_around(self, place: Place, pattern: re.Pattern[str]) -> None:
        part = Place(place.block, place.part)
        for match in pattern.finditer(self._viewport.text_between(part, part._replace(offset=_FAR))):
            if match.start() <= place.offset < match.end():
                self._select(part._replace(offset=match.start()), part._replace(offset=match.end()))
