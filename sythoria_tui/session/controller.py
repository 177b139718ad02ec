"""The SDK's session: text in, and the documented events out."""

import os
from collections.abc import Callable, Sequence
from typing import Self

from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.consent import AskConsent
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.events import Event
from sythoria_tui.domain.model import Provider
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.tools import Tool
from sythoria_tui.protocol.client import Answering
from sythoria_tui.protocol.documented import documented
from sythoria_tui.protocol.requests import Attend, Open, Submit
from sythoria_tui.protocol.unrepeated import Unrepeated
from sythoria_tui.session.engine import Engine
from sythoria_tui.session.selection import ModeModelState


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
    ) -> None:
        self.engine = Engine(
            project, settings or Settings(), provider=provider, tools=tools, store=store, models=models, prompt=prompt
        )
        self._session = self.engine.session
        self.engine.attend(Attend(types=False, consents=consent is not None))
        self._session.listeners.append(Answering(self.engine.ask, consent))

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
    def working(self) -> bool:
        """Whether the chat or any child is running."""
        return self._session.working

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """The listener is called on the event loop. Returns what unsubscribes it."""
        unrepeated = Unrepeated()

        def hear(event: Event) -> None:
            if (passed := unrepeated(event)) and (promised := documented(passed)):
                listener(promised)

        self._session.listeners.append(hear)
        return lambda: self._session.listeners.remove(hear)

    async def open(self, resume: str = "", fork: bool = False) -> None:
        """`resume` is a conversation's id, or "latest" for the last one in this project."""
        await self.engine.ask(Open(resume, fork))

    async def submit(self, text: str, *, attachments: Sequence[Attachment] = ()) -> bool:
        """Takes text as typed, without waiting for an answer. If it is refused: an Error event, and False."""
        return (await self.engine.ask(Submit(text, tuple(attachments)))).accepted

    async def send(self, text: str, *, attachments: Sequence[Attachment] = ()) -> bool:
        """As `submit`, and waits until the text has been handled. Tasks and teams go on."""
        taken = await self.engine.ask(Submit(text, tuple(attachments)))
        if taken.queued:
            await self.wait()
        return taken.accepted

    async def wait(self) -> None:
        await self._session.work.finished()

    def cancel(self) -> tuple[str, ...]:
        """Stops the chat's run and the children that it started. Returns the input that was still waiting."""
        return self._session.work.cancel()

    async def close(self) -> None:
        """Whatever still runs is left as interrupted."""
        await self.engine.close()
