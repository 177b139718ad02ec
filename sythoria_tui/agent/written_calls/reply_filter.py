"""Passes a reply on as it streams, holding back only what may turn out to be calls."""

import re
from collections.abc import Iterable, Sequence

from sythoria_tui.agent.written_calls.echoes import any_is_echoed
from sythoria_tui.agent.written_calls.forms import CallReader, Undecided
from sythoria_tui.domain.model import ReasoningDelta, TextDelta, ToolCall, ToolSpec
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.thinking import Thinking

_POSSIBLE_START = lazy_re(r"[`~]|<(?=[tf|]|\Z)|\[(?=\s*+(?:[{T]|\Z))|\{(?=\s*+(?:[\"']|\Z))")
_ALWAYS_REREAD = 200  # more held text than this is read again only once it has grown, which keeps the cost linear
_GROWTH = 1.25
_LEAD_IN = 200
_INTRODUCES_AN_EXAMPLE = lazy_re(
    r"(?:\b(?:(?:for|an) example(?![\w./-]\w)|example(?= ?(?:call)?:)|for instance|"
    r"e\.g\.|such as|looks? like(?= this|:)"
    r"|would (?:look|be|write|send)|you (?:would|could))(?:[^.!?\n]|\.\w)*\.?|^>)[\s`*]*\Z",
    re.I | re.M,
)
_INSIDE_DATA = lazy_re(r"""(?:[\[{(=]|["']\s*:|[\]}"'\d],)\s*\Z""")


class ReplyFilter:
    """One reply. Its thinking becomes reasoning, and calls to offered tools with which it ends become calls."""

    def __init__(self, offered: Sequence[ToolSpec]) -> None:
        self._tools = {tool.name: tool for tool in offered}
        self._thinking = Thinking()
        self._held: list[str] = []
        self._size = self._reread_at = 0
        self._fence = self._lead_in = ""

    def feed(self, text: str) -> list[TextDelta | ReasoningDelta]:
        deltas = self._thinking.feed(text)
        if not self._tools:
            return deltas
        reasoning = self._hold(deltas)
        if not self._held or self._size < self._reread_at:
            return reasoning
        return reasoning + self._release(self._read(is_whole=False)[0])

    def finish(self, outside: Iterable[str]) -> tuple[list[TextDelta | ReasoningDelta], tuple[ToolCall, ...]]:
        """What was held back, as text or as calls without ids.

        `outside` is all that the model saw and did not write. It is read only if there are calls.
        """
        reasoning = self._hold(self._thinking.finish())
        start, calls = self._read(is_whole=True)
        deltas = reasoning + self._release(start)
        if calls and not self._is_only_shown() and not any_is_echoed(calls, self._tools, outside):
            return deltas, tuple(calls)
        return deltas + self._release(self._size), ()

    def _hold(self, deltas: list[TextDelta | ReasoningDelta]) -> list[TextDelta | ReasoningDelta]:
        for delta in deltas:
            if isinstance(delta, TextDelta):
                self._held.append(delta.text)
                self._size += len(delta.text)
        return [delta for delta in deltas if isinstance(delta, ReasoningDelta)]

    def _read(self, is_whole: bool) -> tuple[int, list[ToolCall]]:
        """How much of the held text is no call, and the calls after that."""
        text, at = "".join(self._held), 0
        while start := _POSSIBLE_START.search(text, at):
            reader = CallReader(self._tools, text, start.start(), self._fence, is_whole)
            try:
                calls = reader.calls_to_the_end()
            except Undecided:
                return start.start(), []
            if calls:
                return start.start(), calls
            at, self._fence = max(reader.at, start.end()), reader.fence
        return len(text), []

    def _release(self, size: int) -> list[TextDelta | ReasoningDelta]:
        text = "".join(self._held)
        if size < len(text) and not self._lead_in and text[:size].isspace():
            size = 0  # a reply that is only calls has no text
        self._held, self._size = [text[size:]], len(text) - size
        self._reread_at = int(self._size * _GROWTH) if self._size > _ALWAYS_REREAD else 0
        self._lead_in = (self._lead_in + text[:size])[-_LEAD_IN:]
        return [TextDelta(text[:size])] if size else []

    def _is_only_shown(self) -> bool:
        is_bare = self._held[0].startswith(("{", "[")) and not self._held[0].startswith("[TOOL_CALLS]")
        return bool(_INTRODUCES_AN_EXAMPLE.search(self._lead_in) or (is_bare and _INSIDE_DATA.search(self._lead_in)))
