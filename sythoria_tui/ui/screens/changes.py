"""Changed files, one diff at a time."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.text import counted, visible_controls
from sythoria_tui.domain.views import Span
from sythoria_tui.protocol.requests import Diff
from sythoria_tui.ui.chat.diff import diff_lines
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.pager import Line, Pager
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.page import Page

_COLOURS = {"added": "$success", "modified": "$primary", "deleted": "$error", "renamed": "$accent"}


def line_counts(changes: Sequence[PendingChange]) -> Content:
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    return Content.assemble((f"+{added:,}", "$success"), " ", (f"−{removed:,}", "$error"))


def file_line(change: PendingChange, width: int) -> Content:
    path = f"{change.old_path} → {change.path}" if change.old_path else change.path
    name = Content.assemble((f"{change.status:<9}", _COLOURS[change.status]), label(visible_controls(path)))
    return spread(name, line_counts([change]), width)


def change_lines(change: PendingChange, dark: bool, width: int) -> Sequence[Line]:
    return diff_lines(change.diff, width, dark) or paragraphs("There is no text to compare.", width, MUTED)


class _Files(Rows[PendingChange], can_focus=False):
    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.border_title = "Files"
        self.changes: list[PendingChange] = []

    def build(self, width: int) -> Iterator[Row[PendingChange]]:
        return (Row(change, partial(file_line, change)) for change in self.changes)


class Changes(Page):
    DEFAULT_CSS = """
    Changes > Rows { height: auto; min-height: 3; max-height: 30%; }
    Changes > Pager { height: 1fr; }
    """
    BINDINGS = [key("right,tab,n", "file(1)", "file", "←→"), key("left,shift+tab,p", "file(-1)")]

    def __init__(
        self, title: str, read: Callable[[], Awaitable[list[PendingChange]]], if_none: str, state: str = "changed"
    ) -> None:
        super().__init__()
        self._title, self._read, self._if_none, self._state = title, read, if_none, state
        self._heading = Static(label(f"{title}: reading the changes…", "bold"), classes="heading")
        self._files = _Files()
        self._diff = Pager(classes="framed")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._files
        yield self._diff
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self._diff)
        restart_work(self, self._load)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("finish", "file") or bool(self._files.changes)

    def action_file(self, steps: int) -> None:
        self._files.action_move(steps)

    def on_rows_moved(self) -> None:
        if change := self._files.cursor:
            self._diff.border_title = label(visible_controls(change.path))
            self._diff.show(partial(change_lines, change, self.app.current_theme.dark))

    async def _load(self) -> None:
        try:
            changes = await self._read()
        except SythoriaError as error:
            self.action_close()
            self.app.report(str(error))
            return
        amount = label(f"{counted(len(changes), 'file')} {self._state}")
        self._heading.update(dotted([label(self._title, "bold"), amount, line_counts(changes)]))
        self._files.changes = changes
        self._files.invalidate()
        self._files.select(self._files.cursor)
        if not changes:
            self._diff.show(partial(paragraphs, self._if_none, style=MUTED))
        self.refresh_bindings()


def turn_changes(app: Host, target: str) -> Changes:
    """`target` is "turn:N" for a line in the chat, and "last:N" for the command."""
    kind, _, digits = target.partition(":")
    span: Span = "turn" if kind == "turn" else "last"
    number = int(digits or 0)
    read = partial(app.link.ask, Diff(span, number))
    if span == "turn":
        return Changes("This turn", read, "The snapshots of this turn are gone, or are another conversation's.")
    title = f"The last {counted(number, 'turn').removeprefix('1 ')}" if number else "This conversation"
    return Changes(title, read, "No files were changed, or every change was undone.")
