"""The files that an undo is about to change, of which any can be left out."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.text import counted, visible_controls
from sythoria_tui.protocol.undo import GoBack, Undoable, WhatGoesBack
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread
from sythoria_tui.ui.screens.page import Page

_GROUPS = {
    "command": ("Changed by commands", "If you saved one of these while a command ran, leave it out."),
    "edit": ("Changed by the model's edits", ""),
    "late": ("Changed after the turn", "These may be your own work, so they stay unless you choose them."),
}


async def go_back(app: Host, back: int, with_chat: bool = False) -> None:
    """To before the Nth last turn, or with 0 as an undo does. It asks first unless every change is a known edit."""
    files = await app.link.ask(WhatGoesBack(back))
    if all(file.by == "edit" for file in files):
        app.attempt(app.link.ask(GoBack(back, with_chat)))
    else:
        await app.show(UndoList(files, back, with_chat))


class _Files(Rows[Undoable]):
    def __init__(self, files: list[Undoable]) -> None:
        super().__init__()
        self.files, self.chosen = files, {file for file in files if file.by != "late"}

    def build(self, width: int) -> Iterator[Row[Undoable]]:
        for by, files in groupby(self.files, lambda file: file.by):
            title, advice = _GROUPS[by]
            lines = [Content(), label(title, "bold"), *(paragraphs(advice, width, MUTED) if advice else ())]
            yield from (Row(None, line) for line in lines)
            yield from (Row(file, partial(self._line, file)) for file in files)

    def _line(self, file: Undoable, width: int) -> Content:
        goes = file in self.chosen
        name = label(f"[{'x' if goes else ' '}] {visible_controls(file.path)}", "" if goes else MUTED)
        return spread(name, label(f"will be {file.effect or 'changed back'}" if goes else "stays", MUTED), width)


class UndoList(Page):
    DEFAULT_CSS = "UndoList > Rows { height: 1fr; background: $background; }"
    BINDINGS = [
        key("enter", "confirm", "take back"),
        key("space,x", "toggle_file", "choose or leave out"),
        key("a", "toggle_group", "the whole group"),
    ]

    def __init__(self, files: list[Undoable], back: int, with_chat: bool) -> None:
        super().__init__()
        self._back, self._with_chat = back, with_chat
        self._heading, self._files = Static(classes="heading"), _Files(files)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._files, KeyBar())

    def on_mount(self) -> None:
        self.set_focus(self._files)
        self._draw()

    def action_toggle_file(self) -> None:
        if file := self._files.cursor:
            self._files.chosen ^= {file}
            self._draw()

    def action_toggle_group(self) -> None:
        if file := self._files.cursor:
            group, chosen = {each for each in self._files.files if each.by == file.by}, self._files.chosen
            self._files.chosen = chosen - group if file in chosen else chosen | group
            self._draw()

    def action_confirm(self) -> None:
        if self.is_active:
            files, chosen = self._files.files, self._files.chosen
            but = tuple(file.path for file in files if file.by != "late" and file not in chosen)
            also = tuple(file.path for file in chosen if file.by == "late")
            self.action_close()
            self.app.attempt(self.app.link.ask(GoBack(self._back, self._with_chat, but, also)))

    def _draw(self) -> None:
        title = f"Rewind {counted(self._back, 'turn')}" if self._back else "Undo"
        amount = counted(len({file.path for file in self._files.chosen}), "file")
        self._heading.update(dotted([label(title, "bold"), label(f"{amount} would go back")]))
        self._files.refresh()
