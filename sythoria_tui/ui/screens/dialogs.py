"""Small dialogs: a yes or no, a line of text, something to read."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TypeVar

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import printable
from sythoria_tui.ui.host import Modal
from sythoria_tui.ui.parts.buttons import Buttons
from sythoria_tui.ui.parts.editor import Editor
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.pager import Pager
from sythoria_tui.ui.parts.text import MUTED, label, paragraphs
from sythoria_tui.ui.parts.work import start_work

Result = TypeVar("Result")


class Dialog(Modal[Result]):
    """A titled box over the screen below. Esc closes it with no result."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 55%; }
    Dialog > #box {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 1 1 0 1;
        background: $background; border: round $primary; border-title-style: bold; border-subtitle-color: $muted;
    }
    Dialog .words { padding: 0 1 1 1; }
    """
    BINDINGS = [key("escape", "close", "close")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.box = Widget(id="box")
        self.box.border_title = label(title)

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.body()
            yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(next((widget for widget in self.box.children if widget.can_focus), None))

    def action_close(self) -> None:
        self.close()


class Confirm(Dialog[bool]):
    """Its result is True, or none."""

    BINDINGS = [
        key("y", "answer(0)", "yes"),
        key("n", "answer(1)", "no"),
        key("left,right,tab", "other", "choose", "←→"),
        key("enter", "answer", "confirm"),
    ]

    def __init__(self, question: str, yes: str, no: str) -> None:
        super().__init__("Confirm")
        self._question = question
        self._buttons = Buttons([yes, no], self.action_answer, picked=1)
        self._buttons.add_class("words")

    def body(self) -> Iterable[Widget]:
        return Static(Content(printable(self._question)), classes="words"), self._buttons

    def action_other(self) -> None:
        self._buttons.move(1)

    def action_answer(self, place: int | None = None) -> None:
        self.close((self._buttons.picked if place is None else place) == 0 or None)


class Ask(Dialog[str]):
    """`accept` tries the text. If it gives False or raises, the dialog stays open with the text in it."""

    BINDINGS = [key("enter", "submit", "confirm"), key("ctrl+j,shift+enter,alt+enter", "new_line")]

    def __init__(
        self,
        title: str,
        explanation: str = "",
        *,
        optional: bool = False,
        secret: bool = False,
        text: str = "",
        accept: Callable[[str], Awaitable[bool]] | None = None,
    ) -> None:
        super().__init__(title)
        self._explanation, self._optional, self._accept = explanation, optional, accept
        self._editor = Editor(secret=secret)
        self._text = text
        self._trying = False

    def body(self) -> Iterable[Widget]:
        if self._explanation:
            yield Static(Content.styled(printable(self._explanation), MUTED), classes="words")
        yield self._editor

    def on_mount(self) -> None:
        self._editor.write(self._text)

    def action_new_line(self) -> None:
        self._editor.write("\n")

    async def action_submit(self) -> None:
        text = self._editor.text.strip()
        if (text or self._optional) and not self._trying:
            self._trying = True
            trial = asyncio.ensure_future(self._try(text))
            start_work(self, lambda: trial)
            # A quick answer closes the dialog before the next key, which is then meant for the pane below.
            await asyncio.wait([trial], timeout=0.25)

    async def _try(self, text: str) -> None:
        try:
            if self._accept is None or await self._accept(text):
                self.close(text)
        except SythoriaError as error:
            self.app.toast(str(error), error=True)
        finally:
            self._trying = False


class Reader(Dialog[None]):
    DEFAULT_CSS = "Reader Pager { height: auto; min-height: 1; max-height: 65vh; margin: 0 0 1 1; }"
    BINDINGS = [key("y", "copy", "copy"), key("enter", "close")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title)
        self._text = text

    def body(self) -> Iterable[Widget]:
        yield Pager(partial(paragraphs, self._text))

    def action_copy(self) -> None:
        self.app.copy(self._text)
