"""Noticing a model that goes round in circles: the same call again, or a reread of what was just dropped."""

import json
import re
from collections import Counter

from sythoria_tui.context.view import View
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.tools import Tool

_TOLD_AT, _STUCK_AT = 3, 5
_REREADS_OF_ONE, _REREADS_IN_ALL = 3, 6
_SHORTEST_READ = 200  # characters; less is no reason for a window to fill
_WAITING = lazy_re(r"(?:^|[;&|(\n]|\bdo\b)\s*(?:sleep|wait)\b")
_TIMINGS = lazy_re(r"\b\d+(?:\.\d+)? ?(?:ms|s|seconds)\b")
_LINE_NUMBERS = lazy_re(r"^ *\d+\t", re.MULTILINE)

REPEATING = "The same call keeps giving the same result."
REREADING = "The same content keeps being read and dropped, as the work needs more than the window holds."


class Repeats:
    """Counts since the last sign of change: an edit, a command not run before, or a wait."""

    def __init__(self, view: View) -> None:
        self.stuck = ""  # why, once it is
        self._view = view
        self._calls: set[str] = set()
        self._same: Counter[tuple[str, int]] = Counter()
        self._last_read: dict[int, str] = {}  # the id of the latest call that gave each content
        self._reread: Counter[int] = Counter()

    def warning(self, call: ToolCall, tool: Tool | None, result: ToolResult) -> str:
        """Takes note of a result before it is recorded, and gives what the model should be told with it."""
        identity = _identity(call)
        is_new, is_reread = identity not in self._calls, self._is_reread(result)
        self._calls.add(identity)
        executed = tool is not None and tool.effect == "execute" and not result.denied
        waited = tool is not None and (tool.waits or (executed and _is_wait(call)))
        if result.diff or waited or (executed and is_new and not is_reread):
            self._same.clear()
            self._reread.clear()
        if waited:
            return ""
        key = identity, hash(_TIMINGS.sub("", result.text) if executed else result.text)
        self._same[key] += 1
        if self._reread.total() >= _REREADS_IN_ALL or max(self._reread.values(), default=0) >= _REREADS_OF_ONE:
            self.stuck = REREADING
        elif self._same[key] >= _STUCK_AT:
            self.stuck = REPEATING
        if self._same[key] < _TOLD_AT:
            return ""
        return (
            f"[You have made this same call {self._same[key]} times, with the same result and no change between. "
            "Do something different, or say what stops you.]"
        )

    def _is_reread(self, result: ToolResult) -> bool:
        if result.is_error or result.diff or len(result.text) < _SHORTEST_READ:
            return False
        content = hash(_LINE_NUMBERS.sub("", result.shown).strip())
        last, self._last_read[content] = self._last_read.get(content), result.call_id
        if dropped := last is not None and not self._in_window(last):
            self._reread[content] += 1
        return dropped

    def _in_window(self, call_id: str) -> bool:
        return any(
            isinstance(item.entry, ToolResult) and item.entry.call_id == call_id and item.fate != "condensed"
            for item in reversed(self._view.items.values())
        )


def _identity(call: ToolCall) -> str:
    try:
        return call.name + json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name + call.arguments


def _is_wait(call: ToolCall) -> bool:
    try:
        return any(isinstance(value, str) and _WAITING.search(value) for value in json.loads(call.arguments).values())
    except (ValueError, AttributeError, RecursionError):
        return False
