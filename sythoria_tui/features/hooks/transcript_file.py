"""The conversation as a file of JSON lines, in the shape that hook scripts expect at `transcript_path`."""

import json
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sythoria_tui.config.claude_names import names_of, to_claude
from sythoria_tui.context.messages import parse_arguments
from sythoria_tui.domain.entries import AssistantMessage, Entry, ToolResult, UserMessage
from sythoria_tui.domain.model import ToolCall


def compact(value: object) -> bytes:
    """JSON as Claude Code spells it, since scripts match it as text."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


class HookTranscripts:
    """They lie in a private temporary folder, for as long as the conversation is open."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._written: dict[str, int] = {}  # entries, by agent
        self._lock = threading.Lock()

    def updated(self, run: str, entries: Sequence[Entry]) -> str:
        """The file's path; empty where it cannot be written. It blocks."""
        with self._lock, suppress(OSError):
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="sythoria-", ignore_cleanup_errors=True)
            path, new = Path(self._folder.name, f"{run}.jsonl"), entries[self._written.get(run, 0) :]
            with path.open("ab") as file:
                file.writelines(compact(line) + b"\n" for entry in new if (line := _line(entry)))
            self._written[run] = self._written.get(run, 0) + len(new)
            return str(path)
        return ""

    def remove(self) -> None:
        if self._folder:
            self._folder.cleanup()


def _line(entry: Entry) -> dict[str, Any] | None:
    role = "user"
    content: object
    match entry:
        case UserMessage():
            content = entry.text
        case AssistantMessage():
            role = "assistant"
            content = [*[{"type": "text", "text": entry.text}] * bool(entry.text), *map(_use, entry.calls)]
        case ToolResult():
            result = {"tool_use_id": entry.call_id, "content": entry.text, "is_error": entry.is_error}
            content = [{"type": "tool_result", **result}]
        case _:
            return None
    when = datetime.fromtimestamp(entry.at, UTC).isoformat()
    return {"type": role, "timestamp": when, "message": {"role": role, "content": content}}


def _use(call: ToolCall) -> dict[str, Any]:
    given = {}
    with suppress(ValueError, LookupError, TypeError):  # as the model wrote them, they may have any shape
        given = to_claude(call.name, parse_arguments(call.arguments))[0]
    return {"type": "tool_use", "id": call.id, "name": names_of(call.name)[0], "input": given}
