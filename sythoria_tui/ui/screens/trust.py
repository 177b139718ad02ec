"""All that a project's setup would run, for the user to accept."""

from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.protocol.requests import TrustOffer
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.pager import Line, Pager, exact_lines
from sythoria_tui.ui.parts.text import MUTED, paragraphs
from sythoria_tui.ui.screens.page import Page

_MEANING = (
    "Once trusted, all of this runs with your rights, outside the sandbox and without asking. Trust holds for this "
    "project, and ends for anything whose definition or named files change."
)


class TrustView(Page):
    DEFAULT_CSS = "TrustView Pager { padding-left: 1; }"
    BINDINGS = [key("ctrl+s", "accept", "trust all this")]

    def __init__(self, offer: TrustOffer) -> None:
        super().__init__()
        self._code = offer.code
        self._pager = Pager(partial(_lines, offer.text))

    def compose(self) -> ComposeResult:
        yield Static(Content.styled("Trust this setup?", "bold"), classes="heading")
        yield self._pager
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self._pager)

    def action_accept(self) -> None:
        self.action_close()
        self.app.link.act(f":trust {self._code}")


def _lines(text: str, width: int) -> list[Line]:
    lines: list[Line] = [*paragraphs(_MEANING, width, MUTED)]
    for line in text.split("\n"):
        is_title = not line.startswith(" ")
        lines += [""] * is_title
        lines += (Content.styled(part, "bold $accent") if is_title else part for part in exact_lines(line, width))
    return lines
