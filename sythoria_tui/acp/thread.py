"""One of the editor's sessions: a controller, and the prompts that wait on it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from acp import schema

from sythoria_tui.acp.children import Children
from sythoria_tui.acp.editor import Editor
from sythoria_tui.acp.feed import Feed
from sythoria_tui.acp.options import Options
from sythoria_tui.acp.prompts import Block, message_of
from sythoria_tui.domain import events
from sythoria_tui.domain.consent import Consent, ConsentRequest
from sythoria_tui.domain.entries import AssistantMessage, NoteToUser
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.records import Shortfall
from sythoria_tui.domain.text import command_words
from sythoria_tui.protocol.client import Answering, Client, Disconnected
from sythoria_tui.protocol.requests import Attach, Attend, Cancel, Open, Submit, TranscriptSoFar, Wait

_STOP_REASONS: dict[Shortfall | None, schema.StopReason] = {
    None: "end_turn",
    "blocked": "end_turn",
    "length": "max_tokens",
    "budget": "max_tokens",
    "refused": "end_turn",  # by a hook. An editor may hide a turn that the model refused, and this one stays
}


@dataclass(eq=False)
class _Prompt:
    cancelled: bool = False
    model_refused: bool = False
    result: events.Result | None = None
    errors: list[str] = field(default_factory=list)  # they become the response, if the prompt fails
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Thread:
    def __init__(self, editor: Editor, client: Client, early: list[events.Event]) -> None:
        self.id, self.client = client.state.conversation, client
        self.options = Options(client, partial(editor.update, self.id))
        self._editor = editor
        self._feed = Feed(editor, self.id, lambda: client.state.status.folder)
        self._children = Children(editor, self._feed)
        self._prompts: list[_Prompt] = []
        self._early = early  # what is heard before the editor has the transcript
        client.listeners.append(Answering(client.ask, self._consent, partial(editor.ask, self.id)))

    @classmethod
    async def open(cls, editor: Editor, client: Client, resume: str) -> Self:
        early: list[events.Event] = []
        client.listeners.append(early.append)
        for request in (Attach(), Attend(consents=True, answers=editor.shows_forms), Open(resume)):
            await client.ask(request)
        return cls(editor, client, early)

    async def start(self, replay: bool) -> None:
        await self.options.refresh()
        if replay:
            self._feed.replay((await self.client.ask(TranscriptSoFar())).entries)
            for child in [event for event in self._early if isinstance(event, events.ChildChanged)]:
                if feed := self._children.show(child):
                    feed.replay((await self.client.ask(TranscriptSoFar(child.id))).entries)
        if self._early.append in (listeners := self.client.listeners):
            listeners[listeners.index(self._early.append)] = self._hear
        for event in self._early:
            if not isinstance(event, events.ChildChanged | events.Opened | events.Appended):
                self._hear(event)
        self._early.clear()
        self.options.announce(again=True)

    async def prompt(self, blocks: Sequence[Block]) -> schema.PromptResponse:
        self._prompts.append(prompt := _Prompt())
        try:
            accepted = await self._send(prompt, blocks)
        except asyncio.CancelledError:  # by $/cancel_request
            self.cancel()
            raise
        finally:
            self._prompts.remove(prompt)
            prompt.ended.set()
        result = prompt.result
        reason = _STOP_REASONS.get(result.reason if result else None, "max_turn_requests")
        if prompt.cancelled or (result and result.status == "cancelled"):
            reason = "cancelled"
        elif prompt.model_refused:
            reason = "refusal"
        elif not accepted:
            raise UsageError("\n".join(prompt.errors))
        elif result.status == "failed" if result else prompt.errors:
            raise SythoriaError("\n".join(prompt.errors) or "The turn failed.")
        for error in prompt.errors:
            self._feed.notice(error, "error")
        return schema.PromptResponse(stop_reason=reason)

    def cancel(self) -> None:
        for prompt in self._prompts:
            prompt.cancelled = True
        self.client.post(Cancel())

    async def cancel_child(self, run: str) -> None:
        if self._children.is_active(run):
            await self.client.ask(Submit(f":task cancel {run}"))

    async def close(self) -> None:
        """The turn is left as interrupted, so it can be taken up again."""
        for prompt in (waiting := tuple(self._prompts)):
            prompt.cancelled = True
        await self.client.close()
        for prompt in waiting:
            await prompt.ended.wait()

    async def _send(self, prompt: _Prompt, blocks: Sequence[Block]) -> bool:
        text, attachments = await message_of(blocks, self.client)
        if command_words(text) == ["quit"]:
            self._feed.say("To quit, close this thread in the editor.")
            return True
        with suppress(Disconnected):  # the thread was closed meanwhile
            if prompt.cancelled or not (await self.client.ask(Submit(text, tuple(attachments)))).accepted:
                return False
            if prompt.cancelled:  # while the text was being taken
                await self.client.ask(Cancel())
            await self.client.ask(Wait())
        if not prompt.cancelled:
            await self.options.refresh()
        self.options.announce()
        return True

    async def _consent(self, request: ConsentRequest) -> Consent:
        for feed in (self._feed, *self._children.feeds):
            if call := feed.calls.asking(request):
                return await self._editor.consent(feed.session, call, request)
        return Consent("deny", "The call has ended.")

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Appended) and not event.run and isinstance(event.entry, AssistantMessage):
            for prompt in self._prompts:
                prompt.model_refused = event.entry.stop == "refused"
        match event:
            case events.Status() | events.UsageChanged():
                self.options.announce_status()
            case events.Error(text) if self._prompts:
                self._prompts[-1].errors.append(text)
            case events.Appended(run="", entry=NoteToUser(text=text, level="error")):
                self._hear(events.Error(text))
            case events.Appended(run="", entry=NoteToUser(text=text, level="notice")):
                self._feed.notice(text)
            case events.Result():
                self._feed.end_turn()
                for prompt in self._prompts:
                    prompt.result = event
            case events.Opened(conversation):
                self._feed.clear_plan()  # the new conversation's follows, if it has one
                self._feed.say(f"This thread goes on as conversation {conversation}. To come back to it, load that.")
            case events.ChildChanged():
                self._children.show(event)
            case events.Delta() | events.Appended() | events.CallChanged() | events.Output() | events.Retry() if (
                event.run
            ):
                self._children.hear(event)
            case _:
                self._feed.hear(event)
