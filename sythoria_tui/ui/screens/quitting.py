"""The question on quitting while work runs."""

from collections.abc import Iterable
from typing import Literal

from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.ui.parts.buttons import Buttons
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.screens.dialogs import Dialog

_QUESTION = "Work is still running. It can go on without this terminal, and sythoria --continue comes back to it."


class Quitting(Dialog[Literal["leave", "stop"]]):
    BINDINGS = [
        key("l,y", "answer(0)", "leave it running", "l"),
        key("s", "answer(1)", "stop it"),
        key("left,right,tab", "other", "choose", "←→"),
        key("enter", "answer", "confirm"),
        key("escape,n", "close", "stay", "Esc"),
    ]

    def __init__(self) -> None:
        super().__init__("Quit")
        self._buttons = Buttons(["Leave it running", "Stop it"], self.action_answer)
        self._buttons.add_class("words")

    def body(self) -> Iterable[Widget]:
        return Static(_QUESTION, classes="words"), self._buttons

    def action_other(self) -> None:
        self._buttons.move(1)

    def action_answer(self, place: int | None = None) -> None:
        self.close("stop" if (self._buttons.picked if place is None else place) else "leave")
