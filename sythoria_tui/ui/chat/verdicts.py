"""What a goal's run found, and the closing card of a turn."""

from collections.abc import Sequence

from sythoria_tui.domain.card import Card, card_rows, card_text
from sythoria_tui.domain.details import Checked
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.text import one_line
from sythoria_tui.ui.chat.blocks import BESIDE, Block
from sythoria_tui.ui.chat.lines import INDENT, Part, Spans
from sythoria_tui.ui.chat.parts import GAP, Clipped, Headline, OnCard, Plain, plain_parts
from sythoria_tui.ui.parts.keys import ALLOW_KEY, DIFF_KEY

_SIGNS = {"success": "✓ ", "warning": "■ ", "error": "✗ "}
_FAILURES_SHOWN, _LAST_LINES = 5, 4


class CheckResult(Block):
    """The failing tests with their reasons. It opens to what the model was given."""

    def __init__(self, entry: InboxItem, found: Checked) -> None:
        self._entry, self._found = entry, found
        self.foldable = bool(entry.text.strip())

    @property
    def text(self) -> str:
        return self._entry.text

    @property
    def searchable(self) -> str:
        return "\n".join([self._entry.title, self._found.why, self.text])

    def _build(self) -> Sequence[Part]:
        found, look = self._found, "success" if self._found.passed else "error"
        title, _, command = one_line(self._entry.title, 400).partition(": ")
        outcome = found.tests.text if found.tests else found.exit.words if found.exit else ""
        detail: Spans = ((" · ", "faint"), (outcome, look)) if outcome else ()
        head = Headline(
            ((_SIGNS[look], look),),
            ((title + ":" * bool(command), "strong"),),
            command,
            detail,
            self.folded,
            self.foldable,
        )
        why = plain_parts(found.why, "warning") if found.why else []
        return [GAP, head, *why, *(self._failures() if self.folded else plain_parts(self.text, rest=BESIDE))]

    def _failures(self) -> list[Part]:
        found = self._found
        if not found.failing:
            lines = [line for line in self.text.split("\n") if line.strip() and not line.startswith("[exit code")]
            return [Clipped(one_line(line, 400), "", BESIDE) for line in lines[-_LAST_LINES:]]
        parts: list[Part] = [
            Plain(one_line(each, 240), "", BESIDE, (*BESIDE, ("  ", ""))) for each in found.failing[:_FAILURES_SHOWN]
        ]
        more = max(len(found.failing), found.tests.failed if found.tests else 0) - len(parts)
        return parts + [Clipped(f"and {more:,} more", "muted", BESIDE)] * (more > 0)


class Closing(Block):
    """It opens the turn's diff."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.is_latest = True  # the keys act on this one

    @property
    def text(self) -> str:
        return card_text(self.card)

    @property
    def rough_height(self) -> int:
        return 2 if self.card.is_brief else 8

    def retire(self) -> None:
        self.is_latest = False
        self.changed()

    def _build(self) -> Sequence[Part]:
        card, (verdict, look) = self.card, self.card.verdict
        keys = [f"{DIFF_KEY.title()} diff"] * card.has_diff + [":undo"] * bool(card.files)
        keys += [f"{ALLOW_KEY.title()} allow the test changes"] * (card.reason == "check")
        hints = " · ".join(keys * self.is_latest)
        aside = " · ".join(["", card.aside, *[hints] * bool(card.is_brief and hints)])
        sign: Spans = ((_SIGNS[look], look),)
        title = (*(() if card.is_brief else sign), (verdict, f"{look} strong"))
        head = Headline(sign if card.is_brief else INDENT, title, "", ((aside, "muted"),), True, bool(card.files))
        if card.is_brief:
            return [GAP, head]
        rows: list[Part] = [
            Clipped(row.text, row.tone, (*INDENT, (f"{row.label:9}", "muted"))) for row in card_rows(card)
        ]
        rows += [Clipped(hints, "accent", INDENT)] * bool(hints)
        return [GAP, *(OnCard(part, look) for part in [head, *rows])]
