"""Shares the width between the chat and the side panes."""

from textual import events
from textual.content import Content
from textual.widget import Widget

from sythoria_tui.ui.board.pane import TeamBoard
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.text import MUTED

_SIDE_BY_SIDE = 100  # columns
_AROUND_A_TODO = 7  # the frame, the margins and its sign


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
    DEFAULT_CSS = """
    Panes { height: 1fr; layout: horizontal; layers: base over; }
    #side { width: 34%; min-width: 38; max-width: 56; height: 1fr; }
    #side.narrow { width: 1fr; min-width: 0; max-width: 100%; }
    #side.todos { min-width: 18; }
    #side > TeamBoard { height: 2fr; }
    #side > TeamBoard.short { height: auto; max-height: 50%; }
    #side > .slim, #side > TeamBoard.slim { height: 3; }
    """

    def __init__(self, chat: Widget, tasks: TaskList, board: TeamBoard, over: Widget) -> None:
        self._chat, self._task_list, self._board = chat, tasks, board
        self._side, self._rail = Widget(tasks, board, id="side"), _Rail()
        super().__init__(chat, self._side, self._rail, over)

    def share(self, focused: Widget | None) -> None:
        """A pane has room while it has the focus or something to show. On a narrow terminal they take turns."""
        tasks, board = self._task_list, self._board
        narrow = self.app.size.width < _SIDE_BY_SIDE
        wanted: dict[TaskList | TeamBoard, bool] = {tasks: bool(tasks.listed), board: not board.is_empty}
        wanted = {pane: has_content or pane is focused for pane, has_content in wanted.items()}
        aside = focused in wanted if narrow else any(wanted.values())
        shown = {self._side: aside, self._chat: not (narrow and aside), self._rail: not (narrow or aside)}
        for pane, wants_room in wanted.items():
            shown[pane] = focused is pane or not narrow
            if aside and pane.has_class("slim") == wants_room:
                pane.set_class(not wants_room, "slim")
                pane.invalidate()
        if aside:
            self._side.set_class(narrow, "narrow")
            only_todos = not (narrow or wanted[tasks] or board.teams or board.is_empty)
            self._side.set_class(only_todos, "todos")
            fitting = min(board.longest_todo + _AROUND_A_TODO, self.app.size.width // 4)
            self._side.styles.width = fitting if only_todos else None
            board.set_class(wanted[tasks] and not (narrow or board.teams or board.is_empty), "short")  # a to-do list
        for widget, is_shown in shown.items():
            if widget.display != is_shown:
                widget.display = is_shown
