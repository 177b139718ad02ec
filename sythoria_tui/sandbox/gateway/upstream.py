"""The user's own proxy, as their variables name it."""

import asyncio
import base64
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import h11

from sythoria_tui.domain.hosts import Host
from sythoria_tui.sandbox.gateway.sockets import connect, resolve

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SECONDS = 60


class Upstream(NamedTuple):
    scheme: str
    host: Host
    user: bytes
    password: bytes

    @property
    def speaks_http(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        login = b"Basic " + base64.b64encode(self.user + b":" + self.password)
        return [(b"Proxy-Authorization", login)] if self.user or self.password else []

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[socket.socket]:
        async with AsyncExitStack() as stack:
            try:
                made = stack.enter_context(await connect(await resolve(*self.host), self.host.port))
                if self.scheme == "https":
                    made = await stack.enter_async_context(_decrypted(made, self.host.name))
            except OSError as error:
                raise OSError(f"the user's proxy, {self.host}, gave no connection ({cause_of(error)})") from error
            yield made

    async def open_tunnel(self, connection: socket.socket, wanted: Host) -> bytes:
        """Gives what the wanted host has sent already."""
        async with asyncio.timeout(_SECONDS):
            return await (self._connect if self.speaks_http else self._socks)(connection, wanted)

    async def _connect(self, connection: socket.socket, wanted: Host) -> bytes:
        loop, http, name = asyncio.get_running_loop(), h11.Connection(h11.CLIENT), str(wanted).encode()
        request = h11.Request(method="CONNECT", target=name, headers=[(b"Host", name), *self.headers])
        await loop.sock_sendall(connection, http.send(request) + http.send(h11.EndOfMessage()))
        while not isinstance(answer := await next_event(http, connection), h11.Response):
            pass
        if not 200 <= answer.status_code < 300:
            raise OSError(f"the user's proxy answered {answer.status_code}")
        return http.trailing_data[0]

    async def _socks(self, connection: socket.socket, wanted: Host) -> bytes:
        """RFC 1928, with the login of RFC 1929."""
        loop = asyncio.get_running_loop()

        async def exchange(message: bytes, size: int) -> bytes:
            await loop.sock_sendall(connection, message)
            answer = b""
            while len(answer) < size:
                if not (piece := await loop.sock_recv(connection, size - len(answer))):
                    raise OSError("the user's proxy hung up")
                answer += piece
            return answer

        def counted(text: bytes) -> bytes:
            return bytes([len(text[:255])]) + text[:255]

        method = (await exchange(b"\5\2\0\2" if self.user else b"\5\1\0", 2))[1]
        if method and (method != 2 or (await exchange(b"\1" + counted(self.user) + counted(self.password), 2))[1]):
            raise OSError("the user's proxy refused the login")
        head = await exchange(b"\5\1\0\3" + counted(wanted.name.encode()) + wanted.port.to_bytes(2), 5)
        if head[1]:
            raise OSError(f"the user's proxy answered with SOCKS error {head[1]}")
        await exchange(b"", {1: 3, 4: 15}.get(head[3], head[4]) + 2)  # the rest of its own address
        return b""


def upstream_for(wanted: Host, tunnel: bool) -> Upstream | None:
    proxies = getproxies_environment()
    kinds = ("https", "all", "http") if tunnel and wanted.port != 80 else ("http", "all")
    url = next((proxies[kind] for kind in kinds if kind in proxies), "")
    if not url or proxy_bypass_environment(str(wanted), proxies) or _in_a_range(wanted, proxies.get("no", "")):
        return None
    try:
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        host = Host((parts.hostname or "").encode("idna").decode(), parts.port or _PORTS[parts.scheme])
        login = (unquote(each or "").encode() for each in (parts.username, parts.password))
        if host.name and parts.scheme in _PORTS:
            return Upstream(parts.scheme, host, *login)
    except (ValueError, KeyError):
        pass
    raise OSError("the user's proxy variable is not an http://, https:// or socks5:// URL")


async def next_event(http: h11.Connection, connection: socket.socket) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await asyncio.get_running_loop().sock_recv(connection, 1 << 16))
    return event


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno and not isinstance(error, socket.gaierror | ssl.SSLError):
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error) or "no answer in time"


def _in_a_range(wanted: Host, no_proxy: str) -> bool:
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(wanted.name) in ip_network(entry.strip(), strict=False):
                return True
    return False


@asynccontextmanager
async def _decrypted(connection: socket.socket, name: str) -> AsyncIterator[socket.socket]:
    """A plain socket that stands for a TLS connection, so that it is relayed like any other."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()

    context = await asyncio.to_thread(ssl.create_default_context)
    from_proxy, to_proxy = await asyncio.open_connection(sock=connection.dup(), ssl=context, server_hostname=name)
    plain, ours = socket.socketpair()
    plain.setblocking(False)
    from_user, to_user = await asyncio.open_connection(sock=ours)
    copying = asyncio.gather(copy(from_proxy, to_user), copy(from_user, to_proxy), return_exceptions=True)
    try:
        yield plain
    finally:
        copying.cancel()
        for each in (plain, to_user, to_proxy):
            each.close()
