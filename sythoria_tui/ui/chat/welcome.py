"""What an empty chat shows."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from sythoria_tui.ui.chat.blocks import Block
from sythoria_tui.ui.chat.lines import INDENT, Line, Part
from sythoria_tui.ui.chat.parts import GAP, Plain

_GREETING = "Ask about this project, or say what to change."
_TIPS = {
    "Shift+Tab": "plan first, with no edits",
    ":until COMMAND": "keep working until a command succeeds",
    ":diff, :undo": "review the changes to files; take back a turn's",
    "Ctrl+O": "see exactly what the model was sent",
    "F1": "every key and command",
}


class _Tip(Struct, frozen=True):
    keys: str
    text: str

    def lines(self, width: int) -> Iterator[Line]:
        keys = self.keys.ljust(max(map(len, _TIPS)) + 2)
        yield Line(((keys, "accent"), (self.text, "muted")), INDENT, INDENT)


class Welcome(Block):
    @property
    def text(self) -> str:
        return _GREETING

    def _build(self) -> Sequence[Part]:
        tips = (_Tip(*tip) for tip in _TIPS.items())
        return [GAP, Plain("Sythoria", "heading", (("◆ ", "accent"),)), Plain(_GREETING), GAP, *tips]
