"""Fitting styled text to a width."""

from collections.abc import Iterable, Sequence

from textual.content import Content

from sythoria_tui.domain.review import ChangedFile
from sythoria_tui.domain.text import one_line, printable

MUTED = "$muted"
_LONGEST_LABEL = 400


def label(text: str, style: str = "") -> Content:
    """Outside text as one harmless line."""
    return Content.styled(one_line(text, _LONGEST_LABEL), style)


def paragraphs(text: str, width: int, style: str = "") -> list[Content]:
    """Outside text as harmless lines, wrapped at spaces."""
    lines = printable(text).expandtabs(4).split("\n")
    return [part for line in lines for part in Content.styled(line, style).wrap(max(width, 2))]


def spread(left: Content, right: Content, width: int) -> Content:
    """One text at each edge. The left one gives way."""
    room = width - right.cell_length - 1 if right else width
    if room <= 0:
        return left.truncate(width, ellipsis=True)
    return left.truncate(room, ellipsis=True).truncate(width - right.cell_length, pad=True) + right


def dotted(parts: Iterable[Content]) -> Content:
    return Content.styled(" · ", MUTED).join([part for part in parts if part])


def line_counts(files: Sequence[ChangedFile]) -> Content:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return Content.assemble((f"+{added:,}", "$success"), " ", (f"−{removed:,}", "$error"))


def meter(done: float, total: float, width: int, style: str) -> Content:
    filled = min(width, round(width * done / total)) if total else 0
    return Content.assemble(("━" * filled, style), ("─" * (width - filled), "$rule"))
