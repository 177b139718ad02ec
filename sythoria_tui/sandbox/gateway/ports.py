"""Local ports through the wall: the machine's allowed ones answer inside, and a background command's outside."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from sythoria_tui.domain.confinement import Loopback, Port
from sythoria_tui.domain.hosts import Host, is_literal
from sythoria_tui.sandbox.gateway.sockets import Listener, MakeSocket, bound, connect, join

_LOCALHOST = ("127.0.0.1", "::1")
_FIRST_LOOK_SECONDS, _LATER_LOOK_SECONDS = 0.05, 1.0


def local_addresses(host: Host) -> Sequence[str]:
    if not is_literal(host.name) or host.name == "::":
        return _LOCALHOST
    return _LOCALHOST[:1] if ip_address(host.name).is_unspecified else [host.name]


class MachinePorts:
    """The machine's ports that answer inside one sandbox."""

    def __init__(self, loopback: Loopback) -> None:
        self._loopback = loopback
        self._open: dict[int, Listener] = {}
        self._leads: dict[int, list[str]] = {}
        self._changing = asyncio.Lock()
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        await self.open_only(())

    async def open_only(self, hosts: Collection[Host]) -> list[str]:
        """Says which could not be opened."""
        leads: dict[int, list[str]] = {}
        for host in hosts:
            leads[host.port] = sorted({*leads.get(host.port, ()), *local_addresses(host)})
        faults = []
        async with self._changing:
            leads = {} if self._closed else leads
            for port in [port for port in self._open if leads.get(port) != self._leads[port]]:
                self._open.pop(port).close()
            self._leads = leads
            for port in leads.keys() - self._open.keys():
                try:
                    sockets = await asyncio.to_thread(_bound, leads[port], port, self._loopback.socket)
                    self._open[port] = _forwarding(sockets, leads[port], port, None)
                except OSError as error:
                    faults.append(f"The machine's localhost:{port} cannot be reached: in the sandbox {_why(error)}.")
        return faults


async def publish_ports(loopback: Loopback, pid: int, changed: Callable[[tuple[Port, ...]], None]) -> None:
    """Until it is cancelled, keeps the ports of a process and its descendants open on the machine's loopback."""
    listeners: dict[int, Listener] = {}
    is_theirs: dict[int, bool] = {}  # by a socket's inode
    shown: tuple[Port, ...] = ()
    pause = _FIRST_LOOK_SECONDS
    leads: dict[int, list[str]] = {}

    def look() -> dict[int, list[str]]:
        nonlocal is_theirs
        listening, found = loopback.listening(), dict[int, list[str]]()
        held = _sockets_of(pid) if listening.keys() - is_theirs.keys() else set()
        is_theirs = {inode: is_theirs.get(inode, inode in held) for inode in listening}
        for inode, host in listening.items():
            if is_theirs[inode]:
                found[host.port] = sorted({*found.get(host.port, ()), *local_addresses(host)})
        return found

    try:
        while True:
            before, leads = leads, await asyncio.to_thread(look)
            for port in [port for port in listeners if leads.get(port) != before[port]]:
                listeners.pop(port).close()
            ports = []
            for port in sorted(leads):
                try:
                    if port not in listeners:
                        listeners[port] = _forwarding(_bound(_LOCALHOST, port), leads[port], port, loopback.socket)
                    ports.append(Port(port))
                except OSError as error:
                    ports.append(Port(port, f"on the machine {_why(error)}"))
            if shown != tuple(ports):
                changed(shown := tuple(ports))
            await asyncio.sleep(pause := min(pause * 1.1, _LATER_LOOK_SECONDS))
    finally:
        for listener in listeners.values():
            listener.close()


def _bound(addresses: Sequence[str], port: int, make: MakeSocket = socket.socket) -> list[socket.socket]:
    """All or none, or `localhost` would lead to one program for some clients and to another for the rest."""
    sockets = []
    with ExitStack() as unless_all:
        for address in addresses:
            try:
                sockets.append(unless_all.enter_context(bound(address, port, make)))
            except OSError as error:
                if error.errno == errno.EADDRINUSE or not sockets:  # else it is a machine without IPv6
                    raise
        unless_all.pop_all()
    return sockets


def _forwarding(sockets: list[socket.socket], leads: Sequence[str], port: int, make: MakeSocket | None) -> Listener:
    async def forward(client: socket.socket) -> None:
        with await connect(leads, port, make) as server:
            await join(client, server)

    return Listener(sockets, forward)


def _why(error: OSError) -> str:
    return (
        "that port is taken" if error.errno == errno.EADDRINUSE else f"it cannot be opened ({error.strerror or error})"
    )


def _sockets_of(pid: int) -> set[int]:
    import psutil

    inodes = set()
    with suppress(psutil.Error):
        for member in psutil.Process(pid).children(recursive=True):
            with suppress(OSError), os.scandir(f"/proc/{member.pid}/fd") as descriptors:
                for descriptor in descriptors:
                    with suppress(OSError):
                        if (name := os.readlink(descriptor)).startswith("socket:["):
                            inodes.add(int(name[8:-1]))
    return inodes
