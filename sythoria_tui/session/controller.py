"""Text in, events out. The app, headless mode and SDK hosts all drive a session through this."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from sythoria_tui.agent.chat import Typed
from sythoria_tui.agent.spending import Spending
from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.consent import AskConsent
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.errors import StoreError, UsageError
from sythoria_tui.domain.events import Event, Show, Status
from sythoria_tui.domain.model import EFFORTS, NO_MODEL, ModelChoice, Provider
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import LARGEST_MESSAGE
from sythoria_tui.domain.tools import AskUser, Tool
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.session.commands import table
from sythoria_tui.session.core import Session
from sythoria_tui.session.own_command import run_own_command
from sythoria_tui.session.selection import ModeModelState, checked_mode
from sythoria_tui.session.views import Views
from sythoria_tui.session.work import Job
from sythoria_tui.store.sqlite import SqliteStore, default_database
from sythoria_tui.workspace.files.images import caption, prepare_image
from sythoria_tui.workspace.files.typed_paths import project_folder


async def stored_conversations() -> list[Conversation]:
    """The chats of every project in the user's own store, the latest first."""
    store = SqliteStore(default_database())
    try:
        return await store.conversations()
    finally:
        await store.close()


logging.getLogger("sythoria_tui").addHandler(logging.NullHandler())  # or Python prints records on a host's stderr


class SessionController:
    """One chat at a time, with its children. Use it from one event loop, between `open` and `close`."""

    def __init__(
        self,
        project: str | os.PathLike[str],
        settings: Settings | None = None,
        *,
        provider: Provider | None = None,
        tools: Sequence[Tool] | None = None,
        store: Store | None = None,
        models: ModeModelState | None = None,
        prompt: PromptBuilder | None = None,
        consent: AskConsent | None = None,
        spending: Spending | None = None,
    ) -> None:
        self._own_store = store is None
        self._session = Session(
            project_folder(project),
            settings or Settings(),
            provider=provider,
            tools=tools,
            store=SqliteStore(default_database()) if store is None else store,
            models=models,
            prompt=prompt or PromptBuilder(),
            saves_config=store is None and provider is None,
            spending=spending,
        )
        self._session.gate.attend(consent)
        self._session.setups.taken_names = table.OURS
        self._taking = asyncio.Lock()
        self._closed = False
        self.views = Views(self._session)

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def conversation(self) -> str:
        """The id by which `open` resumes the chat."""
        return self._session.chat.id

    @property
    def status(self) -> Status:
        return self._session.status()

    @property
    def working(self) -> bool:
        """Whether the chat or any child is running."""
        return self._session.work.busy or bool(self._session.chat.tree.active)

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """The listener is called on the event loop. Returns what unsubscribes it."""
        self._session.listeners.append(listener)
        return lambda: self._session.listeners.remove(listener)

    def attend(
        self,
        consent: AskConsent | None = None,
        confirm: Callable[[str], Awaitable[bool]] | None = None,
        ask: AskUser | None = None,
    ) -> None:
        """Says that a person types the input, so `!command` runs. One who can `confirm` also has screens."""
        self._session.attend(consent, confirm, ask)

    def mark_scripted(self) -> None:
        """Before `open`: a new conversation is one that `--continue` in the app passes over."""
        self._session.chat.transcript.update(scripted=True)

    async def open(self, resume: str = "", fork: bool = False) -> None:
        """`resume` is a conversation's id, or "latest" for the last one in this project."""
        async with self._taking:
            await self._session.open(resume, fork)

    def choose(self, *, mode: str = "", model: str = "", effort: str = "") -> None:
        """As :mode, :model and :effort do, but for this session alone and without a notice."""
        session, selection = self._session, self._session.selection
        level = next((known for known in EFFORTS if known == effort), None)
        if not level and effort not in ("", "default"):
            raise UsageError(f"The efforts are default, {', '.join(EFFORTS)}.")
        if mode:
            session.switch_mode(checked_mode(mode))
        if model:
            selection.choose(selection.mode, ModelChoice(selection.current.provider, model))
        if effort:
            selection.set_effort(selection.mode, level)
        session.changed()

    async def image(self, name: str, data: bytes) -> Attachment:
        """An image file's bytes as an attachment that suits the model's window. Raises ToolError for a bad one."""
        image = await asyncio.to_thread(prepare_image, data, name, self._session.chat.run.tool_context())
        return Attachment(name, caption(image), image)

    async def submit(self, text: str, *, attachments: Sequence[Attachment] = (), remember: bool = True) -> bool:
        """Takes text as typed, without waiting for an answer. If it is refused: an Error event, and False."""
        return (await self._submit(text, tuple(attachments), remember))[0]

    async def send(self, text: str, *, attachments: Sequence[Attachment] = ()) -> bool:
        """As `submit`, and waits until the text has been handled. Tasks and teams go on."""
        accepted, queued = await self._submit(text, tuple(attachments), remember=True)
        if queued:
            await self.wait()
        return accepted

    async def wait(self) -> None:
        await self._session.work.finished()

    def cancel(self) -> tuple[str, ...]:
        """Stops the chat's run and the children that it started. Returns the input that was still waiting."""
        return self._session.work.cancel()

    async def close(self) -> None:
        """Whatever still runs is left as interrupted."""
        if not self._closed:
            self._closed = True
            await uninterrupted(self._close())

    async def _close(self) -> None:
        self._session.interrupt()  # a message that is being taken may wait on a hook
        try:
            async with self._taking:
                await self._session.close()
        finally:
            if self._own_store:
                await self._session.store.close()

    async def _submit(self, text: str, attachments: tuple[Attachment, ...], remember: bool) -> tuple[bool, bool]:
        session = self._session
        async with self._taking:
            before = session.work.added
            try:
                if self._closed:
                    raise UsageError("The session is closed.")
                if len(text) + sum(len(file.text) for file in attachments) > LARGEST_MESSAGE:
                    raise UsageError(
                        f"A message has at most {LARGEST_MESSAGE:,} characters. Let the model read a file."
                    )
                chat, text = session.chat, session.chat.run.without_keys(text)
                if remember and session.has_screens and text.strip():
                    with suppress(StoreError):  # what matters is reported below
                        await session.inputs.remember(chat.project, chat.id, text)
                await self._take(Typed(text, attachments))
            except Exception as error:
                session.fail(error)
                return False, False
            finally:
                session.changed()
            return True, session.work.added != before

    async def _take(self, typed: Typed) -> None:
        session, text = self._session, typed.text.strip()
        if command := await table.find(session, text):
            await table.run(session, *command)
        elif text.startswith("!") and session.person.present:
            session.work.start_now(
                Job(text, partial(run_own_command, session.chat, text[1:].strip(), session.work.busy))
            )
        elif not session.selection.current.provider:
            session.emit(Show("setup"))
            raise UsageError(NO_MODEL)
        elif text or typed.attachments:
            await self._say(typed)
        elif session.status().can_continue:
            session.work.add(Job("", session.take_turn))

    async def _say(self, typed: Typed) -> None:
        session, chat = self._session, self._session.chat
        if session.work.busy:
            session.work.add(typed)
            if session.work.message_is_next:
                chat.run.has_news.set()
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
