"""The client's end of a connection."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from sythoria_tui.domain.consent import AskConsent, AskUser, Consent
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Asked, Event, Opened, Settled
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.requests import Answer, Reply, Request, Submit, Wait
from sythoria_tui.protocol.state import State


class Disconnected(SythoriaError):
    def __init__(self) -> None:
        super().__init__("The conversation's process has ended.")


def tell(listeners: Iterable[Callable[[Event], None]], event: Event) -> None:
    for listener in tuple(listeners):
        try:
            listener(event)
        except Exception as error:  # one listener's fault must not cut an agent in half
            asyncio.get_running_loop().call_exception_handler({"message": "A listener failed", "exception": error})


class Client:
    """`stop_engine` is given where the engine runs in this process, and so ends with its client."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        stop_engine: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.state = State()
        self.listeners: list[Callable[[Event], None]] = [self.state.hear]
        self._writer, self._stop_engine = writer, stop_engine
        self._asked = self._heard = 0
        self._waiting: dict[int, asyncio.Future[wire.Frame | None]] = {}
        self.reading = asyncio.create_task(self._read(reader))  # it ends with the connection

    @property
    def is_remote(self) -> bool:
        return self._stop_engine is None

    def ask(self, request: Request[Reply]) -> Coroutine[Any, Any, Reply]:
        """Sends it at once. The events before the reply have been heard when that comes, and none after it."""
        self.post(request)
        waiting = self._waiting[self._asked] = asyncio.get_running_loop().create_future()
        if self.reading.done():
            waiting.set_result(None)
        return self._reply(request, waiting)

    async def _reply(self, request: Request[Reply], waiting: Awaitable[wire.Frame | None]) -> Reply:
        if not (received := await waiting):
            raise Disconnected
        if received.kind == "failure":
            raise wire.body_of(received, wire.Failure).as_error()
        try:
            reply: Reply = wire.reply_decoder(type(request)).decode(received.body)
        except msgspec.DecodeError as error:
            raise SythoriaError(f"The job's reply cannot be read, as it runs another version: {error}") from error
        return reply

    def post(self, request: Request[Any]) -> None:
        """Asks at once, and does not wait for the reply."""
        self._asked += 1
        if not self._writer.is_closing():
            self._writer.write(wire.frame("request", self._asked, request))

    async def send(self, submit: Submit) -> bool:
        """Submits text and waits until it has been handled. False if it was refused."""
        taken = await self.ask(submit)
        if taken.queued:
            await self.ask(Wait())
        return taken.accepted

    async def close(self) -> None:
        try:
            if self._stop_engine:
                await self._stop_engine()
                await asyncio.wait([self.reading])  # its last events say how the work ended
        finally:
            self.reading.cancel()
            self._writer.close()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(OSError, ValueError):
                while (line := await reader.readline()).endswith(b"\n"):
                    received = wire.read_frame(line)
                    if received.kind == "event":
                        self._hear(received)
                    elif (waiting := self._waiting.pop(received.number, None)) and not waiting.done():
                        waiting.set_result(received)
                        await asyncio.sleep(0)  # whoever asked takes the reply before the next event
        finally:
            self._writer.close()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)

    def _hear(self, received: wire.Frame) -> None:
        self._heard += 1
        if received.number != self._heard:
            raise ValueError(f"event {self._heard} is missing")
        try:
            event = wire.body_of(received, Event)
        except ValueError:  # one of a newer version
            return
        tell(self.listeners, event)


class Answering:
    """A listener that puts each question to a function, and cancels that when the question is settled elsewhere."""

    def __init__(
        self,
        ask: Callable[[Answer], Awaitable[Any]],
        consent: AskConsent | None,
        question: AskUser | None = None,
        confirm: Callable[[str], Awaitable[bool]] | None = None,
    ) -> None:
        self._ask, self._consent, self._question, self._confirm = ask, consent, question, confirm
        self._open: dict[int, asyncio.Task[None]] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Asked):
            self._open[event.id] = asyncio.create_task(self._answer(event))
        elif isinstance(event, Settled) and event.id in self._open:
            self._open.pop(event.id).cancel()
        elif isinstance(event, Opened):
            self.withdraw()

    def withdraw(self) -> None:
        while self._open:
            self._open.popitem()[1].cancel()

    async def _answer(self, asked: Asked) -> None:
        reply: Consent | str | bool | None = None
        try:
            if asked.consent and self._consent:
                reply = await self._consent(asked.consent)
            elif asked.question and self._question:
                reply = await self._question(asked.question)
            elif asked.confirm and self._confirm:
                reply = await self._confirm(asked.confirm)
        except Exception as error:  # no answer is a no, and the agent goes on
            asyncio.get_running_loop().call_exception_handler({"message": "A question failed", "exception": error})
        with suppress(Disconnected):
            await self._ask(Answer(asked.id, reply))
