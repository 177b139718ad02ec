"""One run's events and stored entries, as the updates of one session."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from acp import schema

from sythoria_tui.acp.calls import Calls
from sythoria_tui.acp.editor import Editor, fenced, text_block
from sythoria_tui.acp.prompts import Block
from sythoria_tui.domain import entries, events
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.records import TodoState, new_id
from sythoria_tui.domain.text import printable
from sythoria_tui.protocol.unrepeated import Unrepeated

_PLAN_STATES: dict[TodoState, schema.PlanEntryStatus] = {"todo": "pending", "doing": "in_progress", "done": "completed"}
_MARKUP = lazy_re(r"[\n*`<\[\\]|\b_|^\s*[-#>+]")
_NOTICEABLE_WAIT = 2


class Feed:
    def __init__(self, editor: Editor, session: str, folder: Callable[[], str]) -> None:
        self.session, self.folder = session, folder
        self.send = partial(editor.update, session)
        self.calls = Calls(self.send, folder)
        self._editor, self._unrepeated = editor, Unrepeated()
        self._message, self._has_plan = new_id(12), False
        self._sent: entries.Sent | None = None  # the turn's latest request

    def hear(self, heard: events.Event) -> None:
        match event := self._unrepeated(heard):
            case events.Delta(kind="reset", run=run) if run:
                self._message = new_id(12)
            case events.Delta():
                self._stream(event.text, event.kind == "reasoning")
            case events.Appended(entry=entry):
                self._committed(entry)
            case events.CallChanged():
                self.calls.changed(event)
            case events.Output():
                self.calls.output(event.run, event.id, event.text)
            case events.TodoChanged(items):
                plan = [
                    schema.PlanEntry(content=item.text, priority="medium", status=_PLAN_STATES[item.state])
                    for item in items
                ]
                self.send(schema.AgentPlanUpdate(entries=plan))
                self._has_plan = bool(plan)
            case events.Notice(text):  # a command's output, which belongs in the chat
                self.say(text)
            case events.Error(text):
                self.notice(text, "error")
            case events.Retry() if event.seconds >= _NOTICEABLE_WAIT:
                self.notice(f"{event.reason}; retry {event.attempt} in {event.seconds:.0f} s.", "warning")

    def clear_plan(self) -> None:
        if self._has_plan:
            self.hear(events.TodoChanged(()))

    def replay(self, transcript: Sequence[entries.Entry]) -> None:
        for entry in transcript:
            match entry:
                case entries.UserMessage():
                    self.end_turn(live=False)
                    files = (f"`{file.path}`" for file in entry.attachments if file.path not in entry.text)
                    said = text_block("\n".join([entry.text, *files]).strip())
                    self.send(schema.UserMessageChunk(content=said, message_id=new_id(12)))
                case entries.AssistantMessage():
                    self._stream(entry.reasoning, is_reasoning=True)
                    self._stream(entry.text, is_reasoning=False)
                    self._committed(entry)
                    for call in entry.calls:
                        self.calls.replay(call)
                case entries.ToolResult():
                    self.calls.replay_result(entry)
                case entries.NoteToUser():
                    self.say(entry.text)
                case entries.InboxItem():
                    self.calls.post(entry)
                case entries.Sent() | entries.Cut():
                    self._committed(entry)
        self.calls.end_replay()
        self.end_turn(live=False)

    def end_turn(self, live: bool = True) -> None:
        """Gives the turn's one notice of what its latest request left out."""
        sent, self._sent = self._sent, None
        if sent:
            (self.notice if live else self.say)(sent.notice)

    def notice(self, text: str, severity: Literal["info", "warning", "error"] = "info") -> None:
        title, _, more = printable(text).strip().partition("\n")
        if title and self._editor.shows_notices:
            self.send(schema.SessionUpdateNotice(severity=severity, title=title, description=more or None))
        else:
            self.say(text)

    def say(self, text: str) -> None:
        """Words of ours, set apart from the model's."""
        if text := printable(text).strip():
            shown = fenced(text) if _MARKUP.search(text) else text
            self.send(schema.AgentMessageChunk(content=text_block(f"\n\n{shown}\n\n"), message_id=new_id(12)))

    def _stream(self, text: str, is_reasoning: bool) -> None:
        if text and is_reasoning:
            self.send(schema.AgentThoughtChunk(content=text_block(text), message_id=f"{self._message}-thought"))
        elif text:
            self.send(schema.AgentMessageChunk(content=text_block(text), message_id=self._message))

    def _committed(self, entry: entries.Entry) -> None:
        match entry:
            case entries.AssistantMessage() if entry.stop != "length" or entry.calls:
                self._message = new_id(12)
            case entries.NoteToUser(level="fragment"):
                self._message = new_id(12)
            case entries.ToolResult():
                self.calls.take_result(entry)
            case entries.InboxItem() if entry.kind != "command":  # a command has a call of its own
                self.calls.post(entry)
            case entries.Sent():
                self._sent = entry
            case entries.Cut() if self._editor.shows_compaction:
                summary: list[Block] | None = [text_block(entry.summary)] if entry.summary else None
                self.send(
                    schema.SessionUpdateCompactionUpdate(compaction_id=new_id(12), status="completed", summary=summary)
                )
            case entries.Closed() | entries.CacheMiss() if self._editor.shows_notices:
                self.notice(entry.text)
