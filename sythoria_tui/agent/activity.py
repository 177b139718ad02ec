"""What an agent is doing at this moment, which is in no transcript yet."""

from collections.abc import Callable

from sythoria_tui.domain.events import Delta, Event
from sythoria_tui.domain.model import ReasoningDelta, TextDelta
from sythoria_tui.domain.records import Phase


class Activity:
    def __init__(self, channel: str, emit: Callable[[Event], None], changed: Callable[[], None]) -> None:
        self.label = ""
        self.phase: Phase = "working"
        self.progress: tuple[int, int] | None = None
        self._channel, self._emit, self._changed = channel, emit, changed
        self._text: list[str] = []
        self._reasoning: list[str] = []

    @property
    def text(self) -> str:
        """Of the answer being streamed."""
        return "".join(self._text)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def doing(self, label: str, done: int = 0, total: int = 0, phase: Phase = "working") -> None:
        self.label, self.phase, self.progress = label, phase, (done, total) if total else None
        self._changed()

    def idle(self) -> None:
        self.label, self.phase, self.progress = "", "working", None

    def streamed(self, piece: TextDelta | ReasoningDelta) -> None:
        if isinstance(piece, ReasoningDelta):
            self._reasoning.append(piece.text)
            self._emit(Delta(self._channel, "reasoning", piece.text))
            return
        self._text.append(piece.text)
        self._emit(Delta(self._channel, "text", piece.text))

    def stream_committed(self) -> None:
        self._text, self._reasoning = [], []

    def void_stream(self) -> None:
        if self._text or self._reasoning:
            self.stream_committed()
            self._emit(Delta(self._channel, "reset"))
