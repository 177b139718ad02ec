"""Long pastes, each of which stands in the draft as a short marker."""

from collections.abc import Iterator

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import counted

_MARKER = lazy_re(r"\[Paste \d+: [\d,]+ (?:lines|characters)\]")
_MOST_LINES = 8
_MOST_CHARACTERS = 1000


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str | None:
        """The marker that now stands for the text, or None where it is short enough to show."""
        lines = text.count("\n") + (not text.endswith("\n"))
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return None
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        marker = f"[Paste {len(self._texts) + 1}: {size}]"
        self._texts[marker] = text
        return marker

    def expand(self, draft: str) -> str:
        return _MARKER.sub(lambda marker: self._texts.get(marker[0], marker[0]), draft)

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        return (marker.span() for marker in _MARKER.finditer(line) if marker[0] in self._texts)

    def clear(self) -> None:
        self._texts.clear()
