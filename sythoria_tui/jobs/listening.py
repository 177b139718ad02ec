"""A job's socket, which lets in only those who know its key."""

import asyncio
import hmac
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress

import msgspec

from sythoria_tui.jobs import roster
from sythoria_tui.jobs.reaching import Hello, NoJobPossible
from sythoria_tui.protocol.wire import LONGEST_LINE

_HELLO_SECONDS = 10
_LONGEST_HELLO = 1 << 20
_LOOK_SECONDS = 5
_log = logging.getLogger(__name__)


class Listener:
    def __init__(self, welcome: Callable[[Hello, asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]) -> None:
        self.path, self.key = "", os.urandom(16).hex()
        self._welcome = welcome
        self._server: asyncio.Server | None = None

    async def open(self) -> None:
        """In the data folder. Where that path is too long for a socket, or its disk has none, in a temporary one."""
        name = f"{os.urandom(4).hex()}.sock"
        try:
            try:
                await self._bind(str(roster.made_folder().absolute() / name))
            except OSError:
                from tempfile import mkdtemp

                await self._bind(os.path.join(mkdtemp(prefix="sythoria-", dir="/tmp"), name))
        except OSError as error:
            raise NoJobPossible(f"no socket could be made: {error.strerror or error}") from error

    async def keep_open(self, looked: Callable[[], None]) -> None:
        """A cleaner of temporary files may remove the socket."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if not await asyncio.to_thread(os.path.exists, self.path):
                self.close()
                with suppress(NoJobPossible):
                    await self.open()
            looked()

    def close(self) -> None:
        if self._server:
            self._server.close()
            roster.remove_socket(self.path)

    async def _bind(self, path: str) -> None:
        with ExitStack() as unless_bound:
            listening = unless_bound.enter_context(socket.socket(socket.AF_UNIX))
            listening.bind(path)
            os.chmod(path, 0o600)
            self._server = await asyncio.start_unix_server(self._accept, sock=listening, limit=LONGEST_LINE)
            self.path = path
            unless_bound.pop_all()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):  # at the process's end, where asyncio would log it
            try:
                hello = await asyncio.wait_for(self._hello(reader), _HELLO_SECONDS)
            except (OSError, ValueError, RecursionError) as error:
                _log.warning("A connection was refused: %s", str(error) or "it said nothing")
                writer.close()
            else:
                await self._welcome(hello, reader, writer)

    async def _hello(self, reader: asyncio.StreamReader) -> Hello:
        """A client says no more until it is greeted. A stranger's flood is not kept."""
        said = b""
        while b"\n" not in said and len(said) < _LONGEST_HELLO and (more := await reader.read(1 << 16)):
            said += more
        hello = msgspec.json.decode(said, type=Hello)
        if not hmac.compare_digest(hello.key.encode(), self.key.encode()):
            raise ValueError("it has the wrong key")
        return hello
