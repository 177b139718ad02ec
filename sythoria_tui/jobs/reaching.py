"""Starting a job, attaching to it and stopping it.

A line to a job begins with a Start or a Hello, which the job answers with a Greeting. Then it carries the protocol.
"""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

import msgspec

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import data_folder, log_folder
from sythoria_tui.jobs import boot, roster
from sythoria_tui.jobs.roster import Listing
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.jobs import Start

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_PATIENCE = 30  # seconds for a job that is starting or ending
_GREETING_SECONDS = 10
_STOP_SECONDS = 20


class Hello(msgspec.Struct, frozen=True):
    """Any version can stop any other with it, so a field is never renamed or removed."""

    key: str
    wants: Literal["watch", "visit", "stop"]  # an app watches. A visit is brief, and does not count as being seen
    build: str = ""
    flags: dict[str, Any] = {}


class Greeting(msgspec.Struct, frozen=True):
    id: str = ""
    elsewhere: bool = False  # another job has that conversation
    failure: wire.Failure | None = None
    impossible: str = ""  # why there can be no job here


class NoJobPossible(SythoriaError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The conversation cannot have a process of its own: {cause}.")
        self.cause = cause


def hold_until_exit(writer: asyncio.StreamWriter) -> None:
    """Keeps a line open until this process is gone, which is how the other end knows."""
    if not writer.is_closing():
        os.dup(writer.get_extra_info("socket").fileno())


class Starting:
    """A process that is loading. It needs no event loop, so the app makes one before it loads itself."""

    def __init__(self, start: Start, may_fork: bool = False) -> None:
        try:
            self._line = boot.spawn(str(data_folder()), may_fork)
        except OSError as error:
            raise NoJobPossible(str(error)) from error
        data, self._unsent = wire.line(start), b""
        self._line.setblocking(False)
        with suppress(OSError):  # the greeting says what went wrong
            self._unsent = data[self._line.send(data) :]

    async def greeting(self) -> tuple[Greeting, Streams]:
        reader, writer = await asyncio.open_connection(sock=self._line, limit=wire.LONGEST_LINE)
        said = b""
        try:
            writer.write(self._unsent)
            said = await reader.readline()
            greeting = msgspec.json.decode(said, type=Greeting)
            if greeting.failure or greeting.impossible or greeting.elsewhere:
                await reader.read()  # until its process has ended
                writer.close()
        except (OSError, ValueError) as error:
            writer.close()
            cause = one_line(said.decode(errors="replace"), 300) or f"the log in {log_folder()} may say why"
            raise SythoriaError(f"The conversation's process ended as it started: {cause}") from error
        except BaseException:
            writer.close()
            raise
        if greeting.impossible:
            raise NoJobPossible(greeting.impossible)
        if greeting.failure:
            raise greeting.failure.as_error()
        return greeting, (reader, writer)


async def reach(start: Start, starting: Starting | None = None) -> tuple[str, Client, bool]:
    """The conversation's id, a client of its job, and whether that was started now."""
    name, deadline = start.resume, time.monotonic() + _PATIENCE
    flags = {flag: getattr(start.settings, flag) for flag in start.flags}
    while time.monotonic() < deadline:
        if starting or start.fork or not roster.is_live(name):
            greeting, streams = await (starting or await asyncio.to_thread(Starting, start)).greeting()
            if not greeting.elsewhere:
                return greeting.id, Client(*streams), True
            name, starting = greeting.id, None
        elif (listing := roster.read(name)) and listing.socket:
            _require_revision(listing)
            hello = Hello(listing.key, "visit" if start.message else "watch", boot.build(), flags)
            if client := await _client(listing, hello):
                return name, client, False
        await asyncio.sleep(0.02)  # it is starting or ending
    raise _silent(name)


@asynccontextmanager
async def visit(name: str) -> AsyncIterator[Client]:
    if not (listing := await asyncio.to_thread(roster.read, name)) or not listing.socket:
        raise SythoriaError(f"Job {name} has ended.")
    _require_revision(listing)
    if not (client := await _client(listing, Hello(listing.key, "visit"))):
        raise SythoriaError(f"Job {name} has ended.")
    try:
        yield client
    finally:
        await client.close()


async def stop(name: str) -> None:
    """Returns when its process has ended. One that does not listen is killed."""
    deadline = time.monotonic() + _STOP_SECONDS
    while roster.is_live(name) and time.monotonic() < deadline:
        if (listing := roster.read(name)) and listing.socket:
            _signal(listing, signal.SIGCONT)
            with suppress(OSError):
                async with asyncio.timeout(deadline - time.monotonic()):
                    reader, writer = await _say(listing, Hello(listing.key, "stop"))
                    try:
                        await reader.read()
                    finally:
                        writer.close()
                    continue
            _signal(listing, signal.SIGUSR1)
        await asyncio.sleep(0.1)
    if (listing := roster.read(name)) and roster.is_live(name):
        _signal(listing, signal.SIGKILL)
        await asyncio.sleep(1)
    if roster.is_live(name):
        raise SythoriaError(f"Job {name} does not end. It may run on another machine or in a container.")


def _signal(listing: Listing, number: int) -> None:
    """Only if the pid still means that job, which in another container it does not."""
    import psutil

    with suppress(psutil.Error, OSError):
        lock = os.path.realpath(roster.jobs_folder() / f"{listing.row.id}.lock")
        if listing.row.pid and any(file.path == lock for file in psutil.Process(listing.row.pid).open_files()):
            os.kill(listing.row.pid, number)


async def _say(listing: Listing, hello: Hello) -> Streams:
    reader, writer = await asyncio.open_unix_connection(listing.socket, limit=wire.LONGEST_LINE)
    writer.write(wire.line(hello))
    return reader, writer


async def _client(listing: Listing, hello: Hello) -> Client | None:
    """None where the job is ending, or has moved to another conversation."""
    try:
        reader, writer = await _say(listing, hello)
    except OSError:
        return None
    client = None
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            if msgspec.json.decode(await reader.readline(), type=Greeting).id == listing.row.id:
                client = Client(reader, writer)
    except TimeoutError:
        raise _silent(listing.row.id) from None
    except (OSError, ValueError):
        pass
    finally:
        if not client:
            writer.close()
    return client


def _silent(name: str) -> SythoriaError:
    return SythoriaError(f"Job {name} lives, but does not answer. To end it: sythoria jobs stop {name}")


def _require_revision(listing: Listing) -> None:
    if listing.revision != wire.REVISION:
        name = listing.row.id
        raise SythoriaError(
            f"Job {name} runs another version ({one_line(listing.version)}), to which this one ({boot.version()}) "
            f"cannot attach. It goes on: sythoria jobs wait {name} waits for it, and sythoria jobs stop {name} ends it."
        )
