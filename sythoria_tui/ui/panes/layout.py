"""Shares the width between the chat and the side panes."""

from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.widget import Widget

from sythoria_tui.ui.parts.text import MUTED

if TYPE_CHECKING:
    from sythoria_tui.ui.panes.side import Side

_SIDE_BY_SIDE = 100  # columns


class _Rail(Widget):
    """Stands for both side panes while they have nothing to show."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "_Rail { width: 13; height: 1fr; padding: 1 0 0 1; border-left: solid $panel; }"

    def render(self) -> Content:
        name = f"bold {MUTED}"
        return Content.assemble(("Tasks", name), ("\nCtrl+T\n\n", MUTED), ("Team board", name), ("\nCtrl+G", MUTED))

    async def on_click(self, event: events.Click) -> None:
        await self.run_action("screen.pane('tasks')" if event.y < 4 else "screen.pane('board')")


class Panes(Widget):
    DEFAULT_CSS = "Panes { height: 1fr; layout: horizontal; layers: base over; }"

    def __init__(self, chat: Widget, over: Widget) -> None:
        self.side: Side | None = None
        self._chat, self._rail = chat, _Rail()
        super().__init__(chat, self._rail, over)

    def open_side(self) -> "Side":
        """Most conversations begin without it, so it is made when it is first needed."""
        if self.side is None:
            from sythoria_tui.ui.panes.side import Side

            self.side = side = Side()
            side.display = False
            self.mount(side, before=self._rail)
            side.mount(side.tasks, side.board)  # at once, so that either can take the next key
        return self.side

    def share(self, focused: Widget | None) -> None:
        """On a narrow terminal the panes take turns."""
        narrow = self.app.size.width < _SIDE_BY_SIDE
        aside = self.side is not None and self.side.share(focused, narrow)
        shown = {self.side: aside, self._chat: not (narrow and aside), self._rail: not (narrow or aside)}
        for widget, is_shown in shown.items():
            if widget is not None and widget.display != is_shown:
                widget.display = is_shown
