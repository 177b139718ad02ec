"""The app's line to its conversation: feeding it input in order, and passing on what it says."""

import asyncio
from collections.abc import Awaitable, Callable

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Error, Event, Status
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.requests import Attach, Remember, Reply, Request, Submit, Terminal
from sythoria_tui.protocol.state import State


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
        self.is_open = False
        self.held: list[str] = []  # typed, and not yet handed to the engine
        self.listeners: list[Callable[[Event], None]] = []
        self.offer_terminal: Callable[[], Terminal | None] = lambda: None
        self._attempt, self._show_instead = attempt, show_instead
        self._typed, self._connected = asyncio.Event(), asyncio.Event()

    @property
    def status(self) -> Status:
        return self.state.status

    async def use(self, client: Client) -> None:
        """Leaves the engine before, if there was one."""
        await self.close()
        client.state.status = self.status
        self.client, self.state = client, client.state
        client.listeners.append(self._hear)
        self._connected.set()
        await client.ask(Attach())

    async def close(self) -> None:
        if self.client and self._connected.is_set():
            self._connected.clear()
            self.client.listeners.remove(self._hear)
            await self.client.close()

    async def ask(self, request: Request[Reply]) -> Reply:
        await self._connected.wait()
        assert self.client
        return await self.client.ask(request)

    async def serve(self, refused: Callable[[str], None]) -> None:
        while True:
            while self.held:
                text, accepted = self.held.pop(0), False
                try:
                    if text.strip():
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
