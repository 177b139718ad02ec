"""What others post to an agent: reports and mail as cards, and the output of the user's own commands."""

from collections.abc import Sequence

from sythoria_tui.domain.details import Exit, Reported
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.ui.chat.blocks import BESIDE, Block
from sythoria_tui.ui.chat.lines import Part, Spans
from sythoria_tui.ui.chat.markdown import Markdown
from sythoria_tui.ui.chat.parts import GAP, CodeLabel, Excerpt, Headline, OnCard, Plain, plain_parts

_OPEN_LINES = 40
_NEWS_LINES = 8  # of output that the user did not ask to see
_FOLDED_ROWS = 2
_LOOKS = {"done": "success", "failed": "error"}


class Card(Block):
    """Folded to its first rows, unless it is short and the user asked for it."""

    foldable = True

    def __init__(self, entry: InboxItem) -> None:
        self._entry = entry
        asked_for = entry.kind == "handoff" or entry.by_user
        self.folded = not asked_for or entry.text.count("\n") > _OPEN_LINES

    @property
    def text(self) -> str:
        return self._entry.shown

    @property
    def searchable(self) -> str:
        return f"{self._entry.title}\n{self.text}"

    def _build(self) -> Sequence[Part]:
        name, look = self._entry.title, "accent"
        detail: Spans = ()
        if isinstance(report := self._entry.details, Reported):
            name, look = report.title, _LOOKS.get(report.state, "warning")
            detail = (" · ", "faint"), (f"{report.kind}'s report", "muted"), (" · ", "faint"), (report.state, look)
        if (lines := self.text.count("\n") + 1) > _FOLDED_ROWS and self.folded:
            detail += (" · ", "faint"), (counted(lines, "line"), "muted")
        markdown = Markdown()
        markdown.feed(self.text[:2000] if self.folded else self.text, final=True)
        body: list[Part] = markdown.parts
        if self.folded:
            telling = (part for part in body if part.text.strip() and not isinstance(part, CodeLabel))
            body = [Excerpt(tuple(telling)[: _FOLDED_ROWS + 1], _FOLDED_ROWS)]
        headline = Headline((("  ", ""),), ((one_line(name, 200), "strong"),), "", detail, self.folded)
        return [GAP, *(OnCard(part, look) for part in (headline, *body))]


class Post(Block):
    """A command's output, or something that happened to the files."""

    def __init__(self, entry: InboxItem) -> None:
        self._entry = entry

    @property
    def text(self) -> str:
        return self._entry.shown

    @property
    def searchable(self) -> str:
        return f"{self._entry.title}\n{self.text}"

    def _build(self) -> Sequence[Part]:
        entry = self._entry
        text, more = self._preview(self.text, _OPEN_LINES if entry.by_user else _NEWS_LINES)
        title, ending, sign = one_line(entry.label or entry.title, 400), "", ("◆ ", "accent")
        if isinstance(entry.details, Exit):
            ending = entry.details.words
            sign = ("✗ ", "error") if ending else ("✓ ", "success")
            if entry.details.how in ("stopped", "cancelled"):
                sign = "■ ", "warning"
        head = Plain(f"{title} · {ending}" if ending else title, "strong", (sign,))
        return [GAP, head, *(plain_parts(text, rest=BESIDE) if text else []), *more]
