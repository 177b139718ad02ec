"""A session as its clients know it: requests in, events out. The app, editors, headless mode and the SDK all use it."""

import asyncio
import logging
import os
import socket
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, cast

from sythoria_tui.agent.chat import Typed
from sythoria_tui.agent.spending import Spending
from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.consent import Consent, ConsentRequest, Question
from sythoria_tui.domain.errors import StoreError, SythoriaError, UsageError
from sythoria_tui.domain.events import Asked, Error, Event, Notice, Settled, Status
from sythoria_tui.domain.model import NO_MODEL, Provider
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import LARGEST_MESSAGE
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.jobs import Start
from sythoria_tui.protocol.peer import Peer
from sythoria_tui.protocol.requests import (
    HANDLERS,
    Answer,
    Attend,
    Open,
    Questions,
    Reply,
    Request,
    Submit,
    Suggest,
    Taken,
    Terminal,
)
from sythoria_tui.protocol.state import State
from sythoria_tui.protocol.wire import LONGEST_LINE
from sythoria_tui.session import queries  # noqa: F401  (it registers its handlers)
from sythoria_tui.session.commands import table
from sythoria_tui.session.core import Session
from sythoria_tui.session.own_command import run_own_command
from sythoria_tui.session.selection import ModeModelState, Role
from sythoria_tui.session.suggestions import Suggestions
from sythoria_tui.session.work import Job
from sythoria_tui.store.sqlite import SqliteStore, default_database
from sythoria_tui.workspace.files.typed_paths import project_folder

_MOST_UNHEARD = 50
_log = logging.getLogger(__name__)
logging.getLogger("sythoria_tui").addHandler(logging.NullHandler())  # or Python prints records on a host's stderr


class Engine:
    """One chat at a time, with its children. Use it from one event loop, until `close`."""

    def __init__(
        self,
        project: str | os.PathLike[str],
        settings: Settings,
        *,
        provider: Provider | None = None,
        tools: Sequence[Tool] | None = None,
        store: Store | None = None,
        models: ModeModelState | None = None,
        prompt: PromptBuilder | None = None,
        spending: Spending | None = None,
    ) -> None:
        self._own_store = store is None
        self.session = Session(
            project_folder(project),
            settings,
            provider=provider,
            tools=tools,
            store=SqliteStore(default_database()) if store is None else store,
            models=models,
            prompt=prompt or PromptBuilder(),
            saves_config=store is None and provider is None,
            spending=spending,
        )
        self.session.setups.taken_names = table.OURS
        self.session.listeners.append(self._hear)
        self.state = State()
        self.peers: set[Peer] = set()
        self.handlers: dict[type, Callable[[Any], Awaitable[Any]]] = {
            Open: self._open,
            Attend: self._attend,
            Submit: self._submit,
            Answer: self._answer,
            Questions: self._open_questions,
            Suggest: Suggestions(self.session).answer,
        }
        self.unheard: deque[Event] = deque(maxlen=_MOST_UNHEARD)  # notices that came with no client attached
        self._questions: dict[int, asyncio.Future[object]] = {}
        self._question_ids = count(1)
        self.was_attached = asyncio.Event()
        self._taking = asyncio.Lock()
        self._saving: asyncio.Task[None] | None = None
        self._closed = False

    async def ask(self, request: Request[Reply]) -> Reply:
        try:
            if own := self.handlers.get(type(request)):
                return cast(Reply, await own(request))
            return cast(Reply, await HANDLERS[type(request)](self.session, request))
        except SythoriaError:
            raise
        except Exception as error:
            _log.exception("%s failed", type(request).__name__)
            raise SythoriaError(self.session.chat.agent.explain(error)) from error

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, most_behind: int | None = None
    ) -> None:
        """One client, until it leaves."""
        self.peers.add(peer := Peer(writer, self.ask, self._whole_state, most_behind))
        try:
            await peer.serve(reader)
        finally:
            self.peers.discard(peer)
            if not self.peers:
                self._decline_confirmations()

    async def connect(self) -> Client:
        """A client in this process. Closing it closes the engine."""
        ends = [await asyncio.open_connection(sock=end, limit=LONGEST_LINE) for end in socket.socketpair()]
        serving = asyncio.create_task(self.serve(*ends[0]))

        async def close() -> None:
            try:
                await self.close()
            finally:
                await asyncio.sleep(0)  # for the replies that the closing has released
                serving.cancel()
                await asyncio.wait([serving])
                ends[0][1].close()

        return Client(*ends[1], close)

    async def close(self, cancel: bool = False) -> None:
        """Whatever still runs is left as interrupted. With `cancel`, the turn is stopped as by Esc."""
        if not self._closed:
            self._closed = True
            if cancel:
                self.session.work.cancel()
                self._decline_confirmations()
                await uninterrupted(self.session.work.finished())
            await uninterrupted(self._close())

    async def _close(self) -> None:
        self.session.interrupt()  # a message that is being taken may wait on a hook
        self._decline_confirmations()
        try:
            async with self._taking:
                await asyncio.gather(self.session.close(), *filter(None, [self._saving]))
        finally:
            if self._own_store:
                await self.session.store.close()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Status) and event.queued != self.state.status.queued and not self._closed:
            self._saving = asyncio.create_task(self._save_waiting(event.queued, self._saving))
        self.state.hear(event)
        for peer in self.peers:
            peer.hear(event)
        if isinstance(event, Notice | Error) and not any(peer.is_attached for peer in self.peers):
            self.unheard.append(event)

    async def _save_waiting(self, texts: tuple[str, ...], before: Awaitable[None] | None) -> None:
        if before:
            await before
        if self.session.person.in_app:
            with suppress(StoreError):  # the turn reports it
                await self.session.inputs.save_waiting(self.session.chat.transcript, texts)

    def _whole_state(self) -> Iterator[Event]:
        self.was_attached.set()
        if self.state.conversation:
            yield self.session.opening()
            yield from self.state.replay()
        while self.unheard:
            yield self.unheard.popleft()

    async def _open(self, request: Open) -> None:
        async with self._taking:
            self.session.chat.transcript.update(scripted=request.scripted)
            await self.session.open(request.resume, request.fork)

    async def open_for_app(self, start: Start) -> None:
        session = self.session
        self.attend(Attend(consents=True, answers=True, in_app=True))
        for role, choice in start.models.items():
            session.selection.choose(cast(Role, role), choice)
        session.setups.trust.lend(session.chat.project, start.trusted)
        session.chat.transcript.update(budget=start.budget, side_of=start.parent)
        await self._open(Open(start.resume, start.fork))

    # Questions

    async def _attend(self, request: Attend) -> None:
        self.attend(request)

    def attend(self, by: Attend) -> None:
        person = self.session.person
        person.present, person.in_app, person.watching = by.types, by.in_app, by.in_app
        person.confirm = self._confirm if by.in_app else None
        person.ask = self._question if by.answers else None
        self.session.gate.attend(self._consent if by.consents else None)

    async def _consent(self, request: ConsentRequest) -> Consent:
        reply = await self._put(Asked(next(self._question_ids), consent=request))
        return reply if isinstance(reply, Consent) else Consent("deny", "No answer came.")

    async def _question(self, question: Question) -> str | None:
        reply = await self._put(Asked(next(self._question_ids), question=question))
        return reply if isinstance(reply, str) else None

    async def _confirm(self, text: str) -> bool:
        return not self._closed and await self._put(Asked(next(self._question_ids), confirm=text)) is True

    async def _put(self, asked: Asked) -> object:
        reply = self._questions[asked.id] = asyncio.get_running_loop().create_future()
        self.session.emit(asked)
        try:
            return await reply
        finally:
            del self._questions[asked.id]
            self.session.emit(Settled(asked.id))

    async def _open_questions(self, _: Questions) -> list[Asked]:
        return self.state.all(Asked)

    async def _answer(self, answer: Answer) -> bool:
        return self._settle(answer.id, answer.reply)

    def _settle(self, question: int, reply: object) -> bool:
        if not (waiting := self._questions.get(question)) or waiting.done():
            return False
        waiting.set_result(reply)
        return True

    def _decline_confirmations(self) -> None:
        """A command whose author has left is not carried out."""
        for asked in self.state.all(Asked):
            if asked.confirm:
                self._settle(asked.id, False)

    # Typed text

    async def _submit(self, request: Submit) -> Taken:
        session = self.session
        async with self._taking:
            before = session.work.added
            try:
                if self._closed:
                    raise UsageError("The session is closed.")
                if len(request.text) + sum(len(file.text) for file in request.attachments) > LARGEST_MESSAGE:
                    raise UsageError(
                        f"A message has at most {LARGEST_MESSAGE:,} characters. Let the model read a file."
                    )
                await self._take(
                    Typed(session.chat.agent.without_keys(request.text), request.attachments), request.terminal
                )
            except Exception as error:
                session.fail(error)
                return Taken(False)
            finally:
                session.changed()
            return Taken(True, session.work.added != before)

    async def _take(self, typed: Typed, terminal: Terminal | None) -> None:
        session, text = self.session, typed.text.strip()
        if command := await table.find(session, text):
            await table.run(session, *command)
        elif text.startswith("!") and session.person.present:
            session.work.start_now(
                Job(text, partial(run_own_command, session.chat, text[1:].strip(), session.work.busy, terminal))
            )
        elif not session.selection.current.provider:
            raise UsageError(NO_MODEL)
        elif text or typed.attachments:
            await self._say(typed)
        elif session.status().can_continue:
            session.work.add(Job("", session.take_turn))

    async def _say(self, typed: Typed) -> None:
        session, chat = self.session, self.session.chat
        if session.work.busy:
            session.work.add(typed)
            if session.work.message_is_next:
                chat.agent.has_news.set()
            return
        chat.apply_choices()
        saying = asyncio.ensure_future(chat.say(typed))

        async def answer() -> None:
            with suppress(Exception):  # it is raised below, so that the draft is given back
                await saying
            if not saying.exception():
                await session.take_turn()

        session.work.add(Job("", answer))  # from here on Esc can stop it
        await asyncio.wait([saying])
        if saying.cancelled():
            raise UsageError("The message was not sent.")
        saying.result()


async def in_this_process(start: Start, why: str = "") -> Client:
    """The app's engine, where it cannot have a process of its own."""
    engine = Engine(start.project, start.settings)
    try:
        await engine.open_for_app(start)
    except BaseException:
        await engine.close()
        raise
    if why:
        engine.session.notify(f"{why} It ends when you quit.")
    return await engine.connect()
