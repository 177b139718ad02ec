"""Choosing the turn to go back to, with each turn's diff."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.review import ChangedFile
from sythoria_tui.domain.text import age, counted, visible_controls
from sythoria_tui.domain.views import PastTurn
from sythoria_tui.protocol.requests import Turns
from sythoria_tui.protocol.review import PastChanges
from sythoria_tui.ui.chat.diff import diff_lines
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.pager import Line, Pager
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, line_counts, paragraphs, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.page import Page

_COLOURS = {"added": "$success", "modified": "$primary", "deleted": "$error", "renamed": "$accent"}
_MOST_LINES = 2000  # of diffs; after them, files are only named


class _Turns(Rows[PastTurn], can_focus=False):
    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.border_title = "Go back to before"
        self.turns: list[PastTurn] = []

    def build(self, width: int) -> Iterator[Row[PastTurn]]:
        return (Row(turn, partial(_turn_line, turn)) for turn in self.turns)


def _turn_line(turn: PastTurn, width: int) -> Content:
    files = label(counted(turn.files, "file") + ", undone" * turn.undone, MUTED if turn.undone else "$accent")
    aside = dotted([files if turn.files else Content(), label(age(time.time() - turn.at), MUTED)])
    return spread(Content.assemble((f"{turn.back:>2}  ", MUTED), label(turn.text)), aside, width)


def _file_line(change: ChangedFile, width: int) -> Content:
    path = f"{change.old_path} → {change.path}" if change.old_path else change.path
    name = Content.assemble((f"{change.status:<9}", _COLOURS[change.status]), label(visible_controls(path)))
    return spread(name, line_counts([change]), width)


def _all_diffs(changes: Sequence[ChangedFile], dark: bool, width: int) -> list[Line]:
    lines: list[Line] = []
    for change in changes:
        lines.append(_file_line(change, width).stylize("bold"))
        if len(lines) < _MOST_LINES:
            note = paragraphs(change.note, width, MUTED) if change.note else []
            lines += (*note, *diff_lines("".join(hunk.diff for hunk in change.hunks), width, dark, change.path), "")
    return lines or [*paragraphs("This turn changed no files.", width, MUTED)]


class Rewind(Page):
    DEFAULT_CSS = """
    Rewind > Rows { height: auto; min-height: 3; max-height: 35%; }
    Rewind > Pager { height: 1fr; }
    """
    BINDINGS = [
        key("enter", "rewind('both')", "files and chat"),
        key("f", "rewind('files')", "files"),
        key("c", "rewind('chat')", "chat"),
        key("up,k", "turn(-1)", "turn", "↑↓"),
        key("down,j", "turn(1)"),
        key("pagedown,space", "scroll_diff(1)", "diff"),
        key("pageup", "scroll_diff(-1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._heading = Static(label("Rewind", "bold"), classes="heading")
        self._turns = _Turns()
        self._diff = Pager(classes="framed")
        self._diff.can_focus = False

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._turns
        yield self._diff
        yield KeyBar()

    def on_mount(self) -> None:
        restart_work(self, self._load)

    def action_turn(self, steps: int) -> None:
        self._turns.action_move(steps)

    def action_scroll_diff(self, pages: int) -> None:
        self._diff.action_pages(pages)

    def action_rewind(self, part: str) -> None:
        if turn := self._turns.cursor:
            self.action_close()
            self.app.link.act(f":rewind {turn.back} {part}")

    def on_rows_moved(self) -> None:
        if turn := self._turns.cursor:
            files = f"{counted(turn.files_since, 'file')} would go back" if turn.files_since else "no file would change"
            self._heading.update(dotted([label("Rewind", "bold"), label(counted(turn.back, "turn")), label(files)]))
            self._diff.border_title = "What this turn changed"
            self._diff.show(lambda _: ())
            restart_work(self, self._show, turn)

    async def _load(self) -> None:
        try:
            self._turns.turns = (await self.app.link.ask(Turns()))[::-1]
        except SythoriaError as error:
            self.action_close()
            self.app.report(str(error))
            return
        self._turns.invalidate()
        self._turns.action_end(1)

    async def _show(self, turn: PastTurn) -> None:
        try:
            changes = (await self.app.link.ask(PastChanges(turn.back))).files
        except SythoriaError as error:
            self._diff.show(partial(paragraphs, str(error), style="$error"))
            return
        if changes:
            self._diff.border_title = dotted([label("What this turn changed"), line_counts(changes)])
        self._diff.show(partial(_all_diffs, changes, self.app.current_theme.dark))
