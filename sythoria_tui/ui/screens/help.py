"""Every key and command."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.views import CommandHelp
from sythoria_tui.ui.parts.keys import KeyBar
from sythoria_tui.ui.parts.pager import Pager
from sythoria_tui.ui.parts.text import paragraphs
from sythoria_tui.ui.screens.page import Page

KEYS = {
    "Prompt": [
        ("Enter", "Send. While the model works, it gets the message at its next step"),
        ("Ctrl+J, Alt+Enter", "New line. So do Shift+Enter, and \\ before Enter"),
        ("Esc; Esc Esc", "Stop the run, or leave a pane; rewind to an earlier turn"),
        ("Ctrl+B", "Move the running command to the background"),
        ("Shift+Tab; Ctrl+S", "Switch between Plan and Agent; approve the plan"),
        ("Tab", "Complete a command, an id or an @path; else go to the next pane"),
        ("Up, Down; Ctrl+R", "Earlier input; search it"),
        ("F2; Ctrl+X", "Unfold a long paste; edit the draft in $EDITOR"),
        ("F3; F4", "After a turn: review its changes; allow its changes to the tests"),
        ("PgUp, PgDn", "Scroll the chat"),
        ("Ctrl+F; Alt+W", "Search the chat; copy the last answer"),
        ("@path, @path:10-20; !command", "Attach files, or some lines; run a command and add its output"),
    ],
    "Editing, as in the shell": [
        ("Ctrl+A, Ctrl+E", "Go to the start, or the end, of the line"),
        ("Ctrl+B, Ctrl+F; Alt+B, Alt+F", "Go back or forward by a character; by a word"),
        ("Ctrl+U, Ctrl+K", "Cut to the start, or the end, of the line"),
        ("Ctrl+W, Alt+Backspace; Alt+D", "Cut back to a space, or one word; cut the next word"),
        ("Ctrl+Y; Ctrl+_", "Put back what was cut; undo"),
        ("Ctrl+D", "Delete a character. On an empty prompt: quit"),
    ],
    "Everywhere": [
        ("Ctrl+T; Ctrl+G; Ctrl+L", "Go to the task list; the team board; the chat"),
        ("Ctrl+O", "Open the context inspector"),
        ("Ctrl+C", "Copy a selection, else stop the run, else clear the draft. Twice: quit"),
        ("F1; Ctrl+P", "Help; command palette"),
        ("Ctrl+Z; Ctrl+Q", "Suspend until the shell's fg; quit"),
    ],
    "Task list": [
        ("Enter", "Open the live transcript or a command's output, or switch to a side job"),
        ("c; m; r; n", "Cancel it; message it; resume it; start a new task"),
        ("d", "Switch to a side job, and review its changes"),
    ],
    "Team board": [
        ("a; Space", "Add an item; complete it"),
        ("b; B", "Have the item built; build all of a draft"),
        ("Enter; d; i", "Open its agent's transcript, or the mail; its diff; its details"),
        ("e; K, J; x", "Edit the item; move it up or down; drop it"),
        ("m", "Message the team, or the agent under the cursor"),
        ("c; r; n", "Cancel the team; resume it; start a new team"),
        ("f", "Show the board on the whole screen, with a column for each state"),
    ],
    "Review (:diff)": [
        ("], [; n; Left, Right", "Go to the next or previous hunk; the next new one; another file"),
        ("x; X; u", "Take back the hunk; its file; bring it back"),
        ("m; Ctrl+S", "Comment on the hunk; send all comments as one message"),
        ("c", "Commit"),
        ("a; A; d", "In a worktree: apply all; apply this file; discard all"),
    ],
    "Consent": [
        ("Left, Right; Enter", "Choose an answer; give it. Letters and digits always go to the draft"),
        ("Alt+Y; Alt+S; Alt+A", "From any pane: allow once; for this session; always"),
        ("Alt+U; Alt+R; Alt+N", "Turn auto on; allow package registries; deny"),
        ("Up, Down; Tab; Esc", "Scroll; move between the draft and the question; deny and stop"),
    ],
}
_COLUMN = 30


class Help(Page):
    DEFAULT_CSS = "Help Pager { padding-left: 1; }"

    def __init__(self, commands: list[CommandHelp], first: str = "") -> None:
        """`first` names the section to begin with."""
        super().__init__()
        commands = sorted(commands, key=lambda command: command.name.partition(" ")[0])
        rows = [(f":{command.name} {command.arguments}".strip(), command.summary) for command in commands]
        self._sections = {**({first: KEYS[first]} if first else {}), **KEYS, "Commands": rows}
        self._pager = Pager(self._lines)

    def compose(self) -> ComposeResult:
        yield Static(Content.styled("Help: keys, then commands", "bold"), classes="heading")
        yield self._pager
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self._pager)

    def _lines(self, width: int) -> list[Content]:
        lines: list[Content] = []
        for title, rows in self._sections.items():
            lines += [Content(), Content.styled(title, "bold $accent"), *_table(rows, width)]
        return lines


def _table(rows: Iterable[tuple[str, str]], width: int) -> Iterator[Content]:
    column = min(_COLUMN, width // 3)
    for name, meaning in rows:
        names = paragraphs(name, width, "$primary")
        if len(name) >= column:
            yield from names
            names = []
        for left, right in zip_longest(names, paragraphs(meaning, width - column), fillvalue=Content()):
            yield left.truncate(column, pad=True) + right
