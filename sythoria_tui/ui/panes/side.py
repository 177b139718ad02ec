"""The task list above the team board, and how they share their column."""

from textual.widget import Widget

from sythoria_tui.ui.board.pane import TeamBoard
from sythoria_tui.ui.panes.tasks import TaskList

_AROUND_A_TODO = 7  # the frame, the margins and its sign


class Side(Widget):
    DEFAULT_CSS = """
    Side { width: 34%; min-width: 38; max-width: 56; height: 1fr; }
    Side.narrow { width: 1fr; min-width: 0; max-width: 100%; }
    Side.todos { min-width: 18; }
    Side > TeamBoard { height: 2fr; }
    Side > TeamBoard.short { height: auto; max-height: 50%; }
    Side > .slim, Side > TeamBoard.slim { height: 3; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.tasks = TaskList()
        self.board = TeamBoard(self.tasks)

    def share(self, focused: Widget | None, narrow: bool) -> bool:
        """A pane has room while it has the focus or something to show. Says whether either has."""
        tasks, board = self.tasks, self.board
        wanted: dict[TaskList | TeamBoard, bool] = {tasks: bool(tasks.listed), board: not board.is_empty}
        wanted = {pane: has_content or pane is focused for pane, has_content in wanted.items()}
        if not (focused in wanted if narrow else any(wanted.values())):
            return False
        for pane, wants_room in wanted.items():
            if pane.display != (is_shown := focused is pane or not narrow):
                pane.display = is_shown
            if pane.has_class("slim") == wants_room:
                pane.set_class(not wants_room, "slim")
                pane.invalidate()
        self.set_class(narrow, "narrow")
        only_todos = not (narrow or wanted[tasks] or board.teams or board.is_empty)
        self.set_class(only_todos, "todos")
        self.styles.width = min(board.longest_todo + _AROUND_A_TODO, self.app.size.width // 4) if only_todos else None
        board.set_class(wanted[tasks] and not (narrow or board.teams or board.is_empty), "short")  # a to-do list
        return True
