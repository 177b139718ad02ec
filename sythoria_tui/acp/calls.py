"""Tool calls as an editor shows them: a kind, a title, locations, diffs and output."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from acp import schema

from sythoria_tui.acp.editor import fenced, text_block
from sythoria_tui.acp.hunks import hunks
from sythoria_tui.acp.wire import Update
from sythoria_tui.domain.consent import ConsentRequest
from sythoria_tui.domain.entries import InboxItem, ToolResult
from sythoria_tui.domain.events import CallChanged
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.phrases import named_file, phrase_for, read_arguments
from sythoria_tui.domain.records import CallState
from sythoria_tui.domain.text import continued, encodable, one_line, printable, visible_controls

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_STATUSES: dict[CallState, schema.ToolCallStatus] = {
    "waiting": "pending",
    "running": "in_progress",
    "done": "completed",
}
_SHOWN = 16_000  # characters of a result; the transcript has the rest
_OUTPUT_SECONDS = 0.2  # each update repeats all the output that is shown


@dataclass(eq=False)
class _Open:
    id: str  # unique in the session, which a model's own is not
    status: schema.ToolCallStatus
    consent: ConsentRequest | None = None
    preview: schema.ToolCallUpdate | None = None
    result: ToolResult | None = None
    output: str = ""
    due: asyncio.TimerHandle | None = None


class Calls:
    def __init__(self, send: Callable[[Update], None], folder: Callable[[], str]) -> None:
        self._send, self._folder = send, folder
        self._open: dict[tuple[str, str], _Open] = {}  # by agent and id
        self._replayed: dict[str, _Open] = {}
        self._uses: Counter[str] = Counter()

    def shows(self, event: CallChanged) -> bool:
        return (event.run, event.id) in self._open

    def changed(self, event: CallChanged) -> None:
        key, status = (event.run, event.id), _STATUSES.get(event.state, "failed")
        if key not in self._open:
            self._open[key] = self._start(event.id, event.tool, event.arguments)
        call = self._open[key]
        if event.consent:
            self._ask(call, event, event.consent)
        elif status in ("completed", "failed"):
            self._end(self._open.pop(key), status, event.result or "")
        elif status != call.status:
            call.status = status
            self._send(schema.ToolCallProgress(tool_call_id=call.id, status=status))

    def asking(self, request: ConsentRequest) -> schema.ToolCallUpdate | None:
        for call in self._open.values():
            if call.consent and (call.consent.call, call.consent.preview) == (request.call, request.preview):
                return call.preview
        return None

    def take_result(self, result: ToolResult) -> None:
        """It is committed just before its call ends, and has the diff."""
        for (_, call_id), call in self._open.items():
            if call_id == result.call_id:
                call.result = result

    def output(self, run: str, call_id: str, piece: str) -> None:
        if call := self._open.get((run, call_id)):
            call.output = continued(call.output, piece)[-_SHOWN:]
            call.due = call.due or asyncio.get_running_loop().call_later(_OUTPUT_SECONDS, self._show_output, call)

    def progress(
        self, run: str, title: str, kind: schema.ToolKind, status: schema.ToolCallStatus, detail: str = ""
    ) -> None:
        """Shows a whole child as one call. One that wakes again is a new call."""
        if call := self._open.get((run, run)):
            if detail and status in ("pending", "in_progress"):
                self._send(schema.ToolCallProgress(tool_call_id=call.id, status=status, content=_text(detail)))
        else:
            call = self._open[run, run] = _Open(self._unique(run), status)
            self._send(schema.ToolCallStart(tool_call_id=call.id, title=title, kind=kind, status=status))
        if status in ("completed", "failed"):
            self._end(self._open.pop((run, run)), status, detail or call.output)

    def post(self, posted: InboxItem) -> None:
        """A report or mail is shown as a finished call, which keeps it apart from the chat's own answer."""
        call_id, title, content = (
            self._unique("post"),
            one_line(posted.label or posted.title, 200),
            _text(printable(posted.shown)),
        )
        self._send(
            schema.ToolCallStart(tool_call_id=call_id, title=title, kind="other", status="completed", content=content)
        )

    def replay(self, call: ToolCall) -> None:
        self._replayed[call.id] = self._start(call.id, call.name, read_arguments(call.arguments))

    def replay_result(self, result: ToolResult) -> None:
        if call := self._replayed.pop(result.call_id, None):
            call.result = result
            self._end(call, "failed" if result.is_error else "completed", result.text)

    def end_replay(self) -> None:
        while self._replayed:
            self._end(self._replayed.popitem()[1], "failed", "No result.")

    def _unique(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"

    def _start(self, call_id: str, tool: str, arguments: dict[str, Any]) -> _Open:
        phrase = phrase_for(tool)
        path = encodable(named_file(arguments)) if phrase.work in ("read", "edit") else ""
        call = _Open(self._unique(call_id), "pending")
        self._send(
            schema.ToolCallStart(
                tool_call_id=call.id,
                title=one_line(encodable(phrase.title(arguments)), 200),
                name=tool,
                kind=phrase.work,
                status=call.status,
                locations=[self._location(path)] if path else None,
                raw_input=arguments,
            )
        )
        return call

    def _ask(self, call: _Open, event: CallChanged, request: ConsentRequest) -> None:
        """Some clients show only what the request holds, and others only the call's updates."""
        preview = request.preview
        content, locations = self._diffs(preview.diff)
        content += _text(visible_controls("\n\n".join(filter(None, [preview.command, preview.detail]))))
        title = ": ".join(filter(None, [request.asker, preview.title, one_line(preview.command, 200)]))
        call.consent, call.preview = (
            request,
            schema.ToolCallUpdate(
                tool_call_id=call.id,
                title=one_line(title, 400),
                kind="edit" if preview.diff else phrase_for(event.tool).work,
                status="pending",
                content=content,
                locations=locations or None,
                raw_input=event.arguments,
            ),
        )
        self._send(schema.ToolCallProgress(tool_call_id=call.id, content=content))

    def _show_output(self, call: _Open) -> None:
        call.due = None
        self._send(schema.ToolCallProgress(tool_call_id=call.id, content=_text(call.output)))

    def _end(self, call: _Open, status: schema.ToolCallStatus, text: str) -> None:
        if call.due:
            call.due.cancel()
        result = call.result
        content, locations = self._diffs(result.diff if result else "")
        if result and result.path and not locations:
            locations = [self._location(result.path, result.first_line)]
        if not content and call.preview and status == "completed":  # a child's result is not heard
            content = [part for part in call.preview.content or () if isinstance(part, schema.FileEditToolCallContent)]
        if len(text) > _SHOWN:
            text = f"{text[: _SHOWN // 2]}\n[… {len(text) - _SHOWN:,} characters not shown …]\n{text[-_SHOWN // 2 :]}"
        content = content or _text(printable(text))
        self._send(
            schema.ToolCallProgress(tool_call_id=call.id, status=status, content=content, locations=locations or None)
        )

    def _diffs(self, diff: str) -> tuple[list[Content], list[schema.ToolCallLocation]]:
        found = list(hunks(diff))
        locations = [self._location(hunk.path, hunk.line) for hunk in found]
        content: list[Content] = [
            schema.FileEditToolCallContent(path=place.path, old_text=hunk.old, new_text=hunk.new)
            for hunk, place in zip(found, locations, strict=True)
        ]
        return content or _text(visible_controls(diff)), locations

    def _location(self, path: str, line: int | None = None) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(path=os.path.normpath(os.path.join(self._folder(), path)), line=line)


def _text(text: str) -> list[Content]:
    return [schema.ContentToolCallContent(content=text_block(fenced(text)))] if text.strip() else []
