"""Folds an agent's entries, its stream and its calls' progress into blocks."""

from typing import Literal

from sythoria_tui.domain.details import Checked
from sythoria_tui.domain.entries import (
    AssistantMessage,
    CacheMiss,
    Changed,
    Clip,
    Closed,
    Counts,
    Entry,
    InboxItem,
    NoteToUser,
    Rewrite,
    Sent,
    ToolResult,
    UserMessage,
)
from sythoria_tui.domain.events import CallChanged, Output
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.ui.chat.blocks import Answer, Block, Changes, ContextNotice, Message, Question, Reasoning
from sythoria_tui.ui.chat.calls import Call, Looking
from sythoria_tui.ui.chat.posts import Card, Post
from sythoria_tui.ui.chat.verdicts import CheckResult, Closing

StreamKind = Literal["text", "reasoning", "reset"]

_WITHOUT_ENTRY = ("!", "goal")
_STOPS = {
    "cancelled": "Cancelled",
    "length": "Cut off at the model's output limit",
    "refused": "The model refused to answer",
}


class Feed:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.has_entries = False
        self.closing: Closing | None = None  # the last turn's, until another begins
        self._live: tuple[Reasoning, Answer] | None = None
        self._calls: list[Call] = []  # of the last answer; some models give several one id
        self._own: dict[str, Call] = {}  # `!` and the goal while they run; their output is then posted
        self._sent: Sent | None = None
        self._notice: ContextNotice | None = None  # the one that follows the requests
        self._rewritten = False  # since the last request
        self._counts = Counts()  # of the last request

    def add(self, entry: Entry) -> None:
        self.has_entries = True
        if self.closing and isinstance(entry, UserMessage | Sent):
            self.closing.retire()
            self.closing = None
        if isinstance(entry, Rewrite):
            self._rewritten = True
        if isinstance(entry, Sent):
            self._note(entry)
        elif isinstance(entry, UserMessage):
            self.blocks.append(Question(entry))
        elif isinstance(entry, AssistantMessage):
            self._answer(entry)
        elif isinstance(entry, ToolResult):
            self._result(entry)
        elif isinstance(entry, InboxItem) and isinstance(entry.details, Checked):
            self.blocks.append(CheckResult(entry, entry.details))
        elif isinstance(entry, Closed):
            self._close(entry)
        elif isinstance(entry, InboxItem):
            self.blocks.append(Post(entry) if entry.kind in ("command", "event") else Card(entry))
        elif isinstance(entry, Changed):
            self.blocks.append(Changes(entry))
        elif isinstance(entry, CacheMiss) and self._sent:
            self._notice = self._notice or self._new_notice(self._sent)
            self._notice.misses.append(entry)
            self._notice.changed()
        elif isinstance(entry, Clip) and entry.lines is not None:
            for call in self._calls:
                if call.result and call.result.seq == entry.of:
                    call.model_got(entry.lines)
        elif isinstance(entry, NoteToUser) and entry.level == "fragment":
            self._end_stream("", entry.text)
            self.blocks.append(Message("This answer broke off", "warning", "■"))
        elif isinstance(entry, NoteToUser):
            self.say(entry.text, entry.level == "error")

    def say(self, text: str, error: bool) -> None:
        self.blocks.append(Message(text, "error", "✗") if error else Message(text))

    def stream(self, kind: StreamKind, text: str) -> None:
        if kind == "reset":
            self._end_stream("", "")
            return
        if self._live is None:
            self._live = Reasoning(live=True), Answer(live=True)
            self.blocks += self._live
        reasoning, answer = self._live
        if kind == "reasoning":
            reasoning.extend(text)
            return
        if reasoning.live:
            reasoning.finish(reasoning.text)
        answer.extend(text)

    def follow(self, event: CallChanged) -> None:
        if event.tool in _WITHOUT_ENTRY and event.id not in self._own:
            self._own[event.id] = self._row(ToolCall(event.id, event.tool, ""))
        if call := self._find(event.id):
            call.follow(event)
            if not call.is_open and event.id in self._own:
                self._own.pop(event.id).withdraw()

    def print(self, output: Output) -> None:
        if (call := self._find(output.id)) and call.is_open:
            call.print(output.text)

    def last_answer(self) -> str:
        texts = (block.text for block in reversed(self.blocks) if isinstance(block, Answer))
        return next((text for text in texts if text.strip()), "")

    def _close(self, entry: Closed) -> None:
        for block in self.blocks[-4:]:  # the card says it all
            if isinstance(block, Changes) and block.entry.turn == entry.card.turn:
                block.withdraw()
        self.closing = Closing(entry.card)
        self.blocks.append(self.closing)

    def _find(self, call_id: str) -> Call | None:
        named = [call for call in self._calls if call.id == call_id]
        return self._own.get(call_id) or next((call for call in named if call.is_open), named[-1] if named else None)

    def _end_stream(self, reasoning: str, text: str) -> None:
        if self._live:
            self._live[0].finish(reasoning)
            self._live[1].finish(text)
            self._live = None
            return
        if reasoning:
            self.blocks.append(Reasoning(reasoning))
        if text:
            self.blocks.append(Answer(text))

    def _answer(self, entry: AssistantMessage) -> None:
        for call in self._calls:
            if call.result is None:
                call.end(None)
        self._end_stream(entry.reasoning, entry.text)
        self._calls = [self._row(call) for call in entry.calls]
        if entry.stop != "done":
            self.blocks.append(Message(_STOPS[entry.stop], "warning", "■"))
        elif not (entry.calls or entry.text.strip()):
            self.blocks.append(Message("The model's answer was empty"))

    def _row(self, call: ToolCall) -> Call:
        at = len(self.blocks)
        while at and self.blocks[at - 1].is_aside:
            at -= 1
        before, between = self.blocks[at - 1] if at else None, self.blocks[at:]
        follows_call = isinstance(before, Call) and not before.has_body and not any(b.text.strip() for b in between)
        row = Call(call, follows_call)
        if row.looks and before and isinstance(before.group, Looking):
            before.group.take(row, between)
        elif row.looks:
            self.blocks.append(group := Looking(follows_call))
            group.take(row, ())
        self.blocks.append(row)
        return row

    def _result(self, result: ToolResult) -> None:
        waiting = (call for call in self._calls if call.id == result.call_id and call.result is None)
        (next(waiting, None) or self._row(ToolCall(result.call_id, result.tool, ""))).end(result)

    def _note(self, sent: Sent) -> None:
        if self._rewritten or sent.counts.differ_by(self._counts) or not (self._sent and self._sent.turn == sent.turn):
            self._notice = self._new_notice(sent) if sent.counts.changed else None
        elif self._notice:
            self._notice.sent = sent
            self._notice.changed()
        self._sent, self._counts, self._rewritten = sent, sent.counts, False

    def _new_notice(self, sent: Sent) -> ContextNotice:
        self.blocks.append(notice := ContextNotice(sent, self._counts))
        return notice
