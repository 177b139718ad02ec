"""Listening, connecting and relaying with plain sockets, which may belong to either side of the sandbox's wall."""

import asyncio
import os
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress

from sythoria_tui.domain.waiting import stop

MakeSocket = Callable[[int], socket.socket]  # from an address family; it may block
_LEAST, _MOST = 1 << 16, 1 << 20  # bytes that a relay moves at a time
_MOST_CONNECTIONS = 256  # of one listener. Further ones wait, so that a command cannot use up our descriptors
_LAST_SECONDS = 3  # for what a command sent just before it ended
_CONNECT_SECONDS, _LAST_ADDRESS_SECONDS = 5, 30
_this_thread = threading.local()
_connections: set[asyncio.Task[None]] = set()  # a loop does not keep its tasks alive


async def resolve(name: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


async def connect(addresses: Sequence[str], port: int, make: MakeSocket | None = None) -> socket.socket:
    """To the first of the addresses that answers."""

    async def attempt(address: str, seconds: float) -> socket.socket:
        family = family_of(address)
        made = await asyncio.to_thread(make, family) if make else socket.socket(family)
        with ExitStack() as unless_connected:
            unless_connected.enter_context(_prepared(made))
            async with asyncio.timeout(seconds):
                await asyncio.get_running_loop().sock_connect(made, (address, port))
            unless_connected.pop_all()
        return made

    for address in addresses[:-1]:
        with suppress(OSError):
            return await attempt(address, _CONNECT_SECONDS)
    return await attempt(addresses[-1], _LAST_ADDRESS_SECONDS)


def bound(address: str, port: int, make: MakeSocket = socket.socket) -> socket.socket:
    """A listening socket. Blocks if `make` does."""
    with ExitStack() as unless_bound:
        made = unless_bound.enter_context(make(family_of(address)))
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        made.listen(socket.SOMAXCONN)
        unless_bound.pop_all()
    made.setblocking(False)
    return made


class Listener:
    """Serves each connection in a task of its own, and then closes it."""

    def __init__(self, sockets: Sequence[socket.socket], serve: Callable[[socket.socket], Awaitable[None]]) -> None:
        self.port: int = sockets[0].getsockname()[1]
        self._sockets, self._serve = sockets, serve
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._resume()

    def close(self) -> None:
        """The port is free at once. Connections get a moment to end by themselves."""
        for each in self._sockets:
            self._accept(each)
            self._loop.remove_reader(each)
            each.close()
        self._sockets = ()
        for task in self._tasks:
            self._loop.call_later(_LAST_SECONDS, task.cancel)

    def _resume(self) -> None:
        for each in self._sockets:
            self._loop.add_reader(each, self._accept, each)

    def _accept(self, listening: socket.socket) -> None:
        try:
            while len(self._tasks) < _MOST_CONNECTIONS:
                self._start(listening.accept()[0])
        except BlockingIOError:
            return
        except OSError:  # out of descriptors, most likely
            pass
        self._loop.remove_reader(listening)
        self._loop.call_later(0.05, self._resume)

    def _start(self, client: socket.socket) -> None:
        async def serve() -> None:
            with suppress(OSError):
                await self._serve(_prepared(client))

        task = self._loop.create_task(serve())
        task.add_done_callback(lambda _: client.close())
        for tasks in (self._tasks, _connections):
            tasks.add(task)
            task.add_done_callback(tasks.discard)


async def join(one: socket.socket, other: socket.socket) -> None:
    """Relays both ways, until each side has finished or either fails."""
    await until(asyncio.FIRST_EXCEPTION, pour(one, other), pour(other, one))


async def until(when: str, *works: Awaitable[None]) -> None:
    """Runs them side by side. None is still waiting on a socket when this returns, so that it may be closed."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=when)
    finally:
        await stop(*tasks)
    for task in done:
        task.result()


async def pour(source: socket.socket, sink: socket.socket) -> None:
    """Moves bytes within the kernel. Only what the sink has no room for is copied out, and waits in memory."""
    assert sys.platform == "linux"
    pipe, size, loop = _Pipe.of_this_thread(), _LEAST, asyncio.get_running_loop()
    while True:
        await _readable(source)
        try:
            left = os.splice(source.fileno(), pipe.inlet, size, flags=os.SPLICE_F_NONBLOCK)
        except BlockingIOError:
            continue
        if not left:
            break
        try:
            with suppress(BlockingIOError):
                left -= os.splice(pipe.outlet, sink.fileno(), left, flags=os.SPLICE_F_NONBLOCK)
        finally:
            rest = os.read(pipe.outlet, left) if left else b""
        size = max(size // 4, _LEAST) if rest else min(size * 2, _MOST)
        if rest:
            await loop.sock_sendall(sink, rest)
    sink.shutdown(socket.SHUT_WR)


class _Pipe:
    """It is empty whenever a relay awaits, so one serves them all."""

    def __init__(self) -> None:
        import fcntl

        assert sys.platform == "linux"
        self.outlet, self.inlet = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(self.inlet, fcntl.F_SETPIPE_SZ, _MOST)

    def __del__(self) -> None:
        os.close(self.outlet)
        os.close(self.inlet)

    @classmethod
    def of_this_thread(cls) -> "_Pipe":
        pipe = _this_thread.pipe = getattr(_this_thread, "pipe", None) or cls()
        return pipe


async def _readable(source: socket.socket) -> None:
    loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), source.fileno()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


def _prepared(connection: socket.socket) -> socket.socket:
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
