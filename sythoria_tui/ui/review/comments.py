"""Comments on hunks, and the one message that they become."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sythoria_tui.domain.review import Hunk, Subject
from sythoria_tui.domain.text import fence_for
from sythoria_tui.ui.review.blocks import lines_of

_QUOTED_LINES = 40
_QUOTED_WIDTH = 300


class Comment(NamedTuple):
    path: str
    hunk: Hunk
    text: str


def as_message(subject: Subject, comments: Iterable[Comment], standing: Collection[str]) -> str:
    """`standing` holds the ids of the hunks that are still there."""
    whose = f"item {subject.item} of team {subject.team}" if subject.kind == "item" else "your changes"
    sections = [f"I have reviewed {whose}. Act on each of these comments."]
    for number, (path, hunk, text) in enumerate(comments, 1):
        place = ", ".join(filter(None, [f"`{path}`", lines_of(hunk), "since changed" * (hunk.id not in standing)]))
        sections.append("\n".join(filter(None, [f"{number}. {place}:", _quoted(hunk), text])))
    return "\n\n".join(sections)


def _quoted(hunk: Hunk) -> str:
    """In a fence, where nothing counts as a mention."""
    rows = [row.rstrip("\r")[:_QUOTED_WIDTH] for row in hunk.diff.split("\n")[1:-1]]
    if len(rows) > _QUOTED_LINES:
        rows[_QUOTED_LINES:] = [f"… {len(rows) - _QUOTED_LINES:,} more lines"]
    text = "\n".join(rows)
    fence = fence_for(text)
    return f"{fence}diff\n{text}\n{fence}" if rows else ""
