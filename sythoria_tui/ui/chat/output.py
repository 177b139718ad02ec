"""What a command prints: kept within a bound while it runs, and shown."""

from collections.abc import Sequence

from sythoria_tui.domain.text import printable
from sythoria_tui.ui.chat.blocks import BESIDE, Block
from sythoria_tui.ui.chat.lines import Part
from sythoria_tui.ui.chat.parts import GAP, Clipped, plain_parts

_KEPT = 100_000  # characters, and up to twice as many between two cuts
_WIDEST = 1000


class Tail:
    """The end of a command's output so far."""

    def __init__(self, text: str = "") -> None:
        self.text = ""
        self.is_cut = False
        self.add(text)

    def add(self, piece: str) -> None:
        """A piece that starts with a carriage return replaces the unfinished line, as a progress bar does."""
        if piece.startswith("\r"):
            self.text, piece = self.text[: self.text.rfind("\n") + 1], piece[1:]
        self.text += piece
        if len(self.text) > 2 * _KEPT:
            start = self.text.find("\n", -_KEPT, -_KEPT // 2) + 1
            self.text, self.is_cut = self.text[start or -_KEPT :], True


def last_lines(output: str, count: int) -> list[Part]:
    lines = output[-count * _WIDEST :].rstrip().split("\n")[-count:]
    return [Clipped(printable(line[:_WIDEST]), "muted", BESIDE) for line in lines if output.strip()]


class LiveOutput(Block):
    """A background command's whole screen."""

    def __init__(self, text: str) -> None:
        self.tail = Tail(text)

    @property
    def text(self) -> str:
        return self.tail.text

    def _build(self) -> Sequence[Part]:
        note = "… Earlier output is not shown." if self.tail.is_cut else "" if self.text else "No output yet."
        return [GAP, *(plain_parts(note, "muted") if note else ()), *plain_parts(self.text)]
