"""The app's line to its conversation: feeding it input in order, and passing on what it says."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Asked, CallChanged, ChildChanged, Error, Event, Settled, Status
from sythoria_tui.protocol.client import Client, Disconnected
from sythoria_tui.protocol.jobs import Leave
from sythoria_tui.protocol.requests import Attach, Remember, Reply, Request, Submit, Terminal
from sythoria_tui.protocol.state import State

PATIENCE = 5  # seconds
_CLOSING_SECONDS = 30


class Link:
    """`show_instead` opens the screen for a command that has one, and says whether it did."""

    def __init__(
        self,
        status: Status,
        attempt: Callable[[Awaitable[object]], None],
        show_instead: Callable[[str], Awaitable[bool]],
    ) -> None:
        self.state = State()
        self.state.status = status
        self.client: Client | None = None
        self.is_open = self.left_working = False
        self.held: list[str] = []  # typed, and not yet handed to the engine
        self.held_mode = ""  # chosen before the conversation was open
        self.listeners: list[Callable[[Event], None]] = []
        self.offer_terminal: Callable[[], Terminal | None] = lambda: None
        self._attempt, self._show_instead = attempt, show_instead
        self._typed, self._connected = asyncio.Event(), asyncio.Event()

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def is_remote(self) -> bool:
        return bool(self.client and self.client.is_remote)

    @property
    def is_lost(self) -> bool:
        return bool(self.client and self.client.reading.done())

    async def use(self, client: Client) -> None:
        """Leaves the engine before, if there was one."""
        before = self._part()
        client.state.status = self.status
        self.client, self.state = client, client.state
        client.listeners.append(self._hear)
        client.reading.add_done_callback(self._lost)
        self._connected.set()
        try:
            await client.ask(Attach())
        finally:
            if before:
                await before.close()

    async def leave(self, stop: bool) -> None:
        """Where the job's process ends with the app, this returns once it has."""
        if not (client := self._part()):
            return
        with suppress(SythoriaError, TimeoutError):
            if client.is_remote and await asyncio.wait_for(client.ask(Leave(stop)), PATIENCE):
                await asyncio.wait([client.reading], timeout=_CLOSING_SECONDS)
            elif client.is_remote:
                self.left_working = self.state.working
        await client.close()

    def _part(self) -> Client | None:
        if not (self.client and self._connected.is_set()):
            return None
        self._connected.clear()
        self.client.listeners.remove(self._hear)
        self.client.reading.remove_done_callback(self._lost)
        return self.client

    def _lost(self, _: object) -> None:
        state = self.state
        for event in (
            *(Settled(asked.id) for asked in state.all(Asked)),
            *(replace(call, state="cancelled", consent=None) for call in state.all(CallChanged)),
            *(replace(run, state="interrupted") for run in state.all(ChildChanged) if run.active and run.kind != "job"),
            replace(state.status, busy=False, activity="", queued=(), runs=None, can_continue=state.status.busy),
            Error("This conversation's process was stopped or has died. What you send next opens it again."),
        ):
            state.hear(event)
            self._hear(event)

    async def ask(self, request: Request[Reply]) -> Reply:
        await self._connected.wait()
        assert self.client
        return await self.client.ask(request)

    async def ask_now(self, request: Request[Reply]) -> Reply:
        """For a key's handler. All later keys wait for that, Ctrl+Q too."""
        if self._connected.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    return await self.ask(request)
        raise SythoriaError("The conversation's process does not answer.")

    async def serve(self, refused: Callable[[str], None]) -> None:
        while True:
            while self.held:
                text, accepted = self.held.pop(0), False
                try:
                    if text.strip():
                        with suppress(Disconnected):
                            await self.ask(Remember(text))
                    accepted = await self.command(text)
                except SythoriaError as error:
                    self._hear(Error(str(error)))
                if not accepted:
                    refused(text)
            self._typed.clear()
            await self._typed.wait()

    def send(self, text: str) -> None:
        self.held.append(text)
        self._typed.set()

    def act(self, command: str) -> None:
        """Runs a command for a key, ahead of any typed input that is waiting."""
        if self.is_open:
            self._attempt(self.command(command))

    async def command(self, command: str) -> bool:
        """False if it is refused. The chat then shows why, and so does a toast over any other screen."""
        terminal = self.offer_terminal() if command.lstrip().startswith("!") else None
        return await self._show_instead(command) or (await self.ask(Submit(command, terminal=terminal))).accepted

    def _hear(self, event: Event) -> None:
        for listener in tuple(self.listeners):
            listener(event)
