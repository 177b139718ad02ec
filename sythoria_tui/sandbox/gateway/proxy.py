"""The proxy of one command. It speaks CONNECT and plain HTTP, and never opens TLS."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import h11

from sythoria_tui.domain.confinement import Loopback
from sythoria_tui.domain.hosts import Host, Reach, is_forbidden, is_literal, is_loopback, is_public, parse_host
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.sandbox.gateway.ports import local_addresses
from sythoria_tui.sandbox.gateway.sockets import connect, join, pour, resolve, until
from sythoria_tui.sandbox.gateway.upstream import Upstream, cause_of, next_event, upstream_for

_URL = lazy_re(rb"http://([^/?#]*)([^#]*).*", re.IGNORECASE)
_OF_ONE_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade", b"te"}
_Headers = list[tuple[bytes, bytes]]


class Refused(Exception):
    """Why a host may not be reached. The message goes on from a colon."""


class Doorkeeper(Protocol):
    async def admit(self, wanted: Host) -> Reach:
        """Raises Refused. It may wait for the user."""

    def refused(self, name: str, why: str) -> None: ...

    def failed(self, name: str, why: str) -> None:
        """An allowed host could not be reached."""


class _Way(NamedTuple):
    connection: socket.socket
    upstream: Upstream | None = None  # if it is that which gets the request
    early: bytes = b""  # what the host has sent already


@dataclass(frozen=True)
class Proxy:
    keeper: Doorkeeper
    loopback: Loopback
    resolve: Callable[[str, int], Awaitable[list[str]]] = resolve

    async def serve(self, client: socket.socket) -> None:
        """One request, or one tunnel. Whatever follows a request is dropped, as nobody has checked its host."""
        loop, http = asyncio.get_running_loop(), h11.Connection(h11.SERVER)
        if not (first := await loop.sock_recv(client, 1 << 16)):
            return
        http.receive_data(first)
        name = _named_in(first)
        async with AsyncExitStack() as stack:
            try:
                request, wanted, path = await _request(http, client)
                name, tunnel = str(wanted), request.method == b"CONNECT"
                way = await self._way(wanted, tunnel, stack)
            except Refused as why:
                self.keeper.refused(name, str(why))
                return await _decline(client, 403, f"The sandbox refused {name}: {why}")
            except (OSError, h11.ProtocolError) as error:
                self.keeper.failed(name, cause_of(error))
                return await _decline(client, 502, f"The sandbox could not reach {name}: {cause_of(error)}")
            if tunnel:
                await loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n" + way.early)
                await loop.sock_sendall(way.connection, http.trailing_data[0])
                return await join(client, way.connection)
            with suppress(h11.ProtocolError):
                await _exchange(http, client, _onward(request, wanted, path, way.upstream), way.connection)

    async def _way(self, wanted: Host, tunnel: bool, stack: AsyncExitStack) -> _Way:
        if wanted.is_local:  # the sandbox's own, where the machine's allowed ports answer too
            try:
                inside = await connect(local_addresses(wanted), wanted.port, self.loopback.socket)
            except OSError:
                raise Refused("no sandboxed command listens there, and the machine's port is not allowed") from None
            return _Way(stack.enter_context(inside))
        if is_literal(wanted.name) and is_forbidden(wanted.name):
            raise Refused("link-local and multicast addresses are never reached")
        reach = await self.keeper.admit(wanted)  # before any look-up, since a name can itself carry data out
        if not (upstream := upstream_for(wanted, tunnel)):
            return _Way(stack.enter_context(await connect(await self._addresses(wanted, reach), wanted.port)))
        connection = await stack.enter_async_context(upstream.connection())
        if upstream.speaks_http and not tunnel:
            return _Way(connection, upstream)
        return _Way(connection, early=await upstream.open_tunnel(connection, wanted))

    async def _addresses(self, wanted: Host, reach: Reach) -> list[str]:
        """These are used as they are: a second look-up could give others."""
        if is_literal(wanted.name):
            return [wanted.name]
        addresses = await self.resolve(*wanted)
        for address in addresses:
            if is_forbidden(address):
                raise Refused(f"it leads to {address}, and link-local and multicast addresses are never reached")
            needed = Reach.MACHINE if is_loopback(address) else Reach.PUBLIC if is_public(address) else Reach.PRIVATE
            if needed > reach:
                raise Refused(f"it leads to the private address {address}, so it needs --allow-host {wanted}")
        return addresses


def _named_in(first: bytes) -> str:
    """The host in a request that may be malformed, without a login or a path."""
    target = first.split(b"\n", 1)[0].partition(b" ")[2].rpartition(b" HTTP/")[0]
    authority = target.split(b"://", 1)[-1].split(b"/")[0].rpartition(b"@")
    return one_line(repr(authority[1] + authority[2])[2:-1], 100) or "a request that names no host"


async def _request(http: h11.Connection, client: socket.socket) -> tuple[h11.Request, Host, bytes]:
    try:
        request = await next_event(http, client)
        assert isinstance(request, h11.Request)
        if request.method == b"CONNECT":
            return request, parse_host(request.target.decode(), 443), b""
        if not (url := _URL.fullmatch(request.target)):
            raise Refused("the proxy takes CONNECT and http:// URLs only")
        return request, parse_host(url[1].decode(), 80), b"/" + url[2].removeprefix(b"/")
    except h11.RemoteProtocolError:
        raise Refused("it is not a valid host name or request") from None
    except ValueError as error:
        raise Refused(str(error)) from None


def _onward(request: h11.Request, wanted: Host, path: bytes, upstream: Upstream | None) -> h11.Request:
    """Built anew from what was checked, so that the next hop cannot read another host or request into it."""
    authority = str(wanted).removesuffix(":80").encode()
    chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
    headers = [(b"Host", authority), *_passed(request.headers.raw_items(), b"host", *[b"content-length"] * chunked)]
    if upstream:
        path, headers = b"http://" + authority + path, headers + upstream.headers
    return h11.Request(method=request.method, target=path, headers=headers)


def _passed(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> _Headers:
    kept = [(name, value) for name, value in headers if name.lower() not in (*_OF_ONE_HOP, *dropped)]
    return [*kept, (b"Connection", b"close")]


async def _exchange(http: h11.Connection, client: socket.socket, request: h11.Request, server: socket.socket) -> None:
    loop, onward = asyncio.get_running_loop(), h11.Connection(h11.CLIENT)
    answering = asyncio.Event()

    async def send_body() -> None:
        while http.their_state is h11.SEND_BODY:
            event = await next_event(http, client)
            assert isinstance(event, h11.Data | h11.EndOfMessage)
            try:
                await loop.sock_sendall(server, onward.send(event))
            except OSError:  # its answer may say why it stopped reading
                break
        await _drain(client)
        await answering.wait()  # a client may close its own side and still want the answer
        with suppress(OSError):
            server.shutdown(socket.SHUT_WR)
        await loop.create_future()

    async def answer() -> None:
        try:
            while isinstance(event := await next_event(onward, server), h11.InformationalResponse):
                await loop.sock_sendall(client, _head(event, event.headers.raw_items()))
        except (OSError, h11.RemoteProtocolError):
            return await loop.sock_sendall(client, _complaint(502, "The host gave no valid HTTP answer"))
        assert isinstance(event, h11.Response)
        await loop.sock_sendall(client, _head(event, _passed(event.headers.raw_items())) + onward.trailing_data[0])
        answering.set()
        await pour(server, client)

    await loop.sock_sendall(server, onward.send(request))
    await until(asyncio.FIRST_COMPLETED, send_body(), answer())
    await _linger(client)


def _head(response: h11.Response | h11.InformationalResponse, headers: _Headers) -> bytes:
    status = b"HTTP/%b %d %b" % (response.http_version, response.status_code, response.reason)
    return b"\r\n".join([status, *map(b": ".join, headers), b"", b""])


def _complaint(status: int, text: str) -> bytes:
    """The text is the status phrase too, as that is all that most clients print."""
    said = one_line(text, 400).encode("ascii", "replace")
    head = b"HTTP/1.1 %d %b\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
    return head % (status, said, len(said) + 1) + said + b"\n"


async def _decline(client: socket.socket, status: int, text: str) -> None:
    await asyncio.get_running_loop().sock_sendall(client, _complaint(status, text))
    await _linger(client)


async def _linger(client: socket.socket) -> None:
    """Closing with a body unread would reset the connection, and lose the answer."""
    client.shutdown(socket.SHUT_WR)
    async with asyncio.timeout(2):
        await _drain(client)


async def _drain(client: socket.socket) -> None:
    while await asyncio.get_running_loop().sock_recv(client, 1 << 16):  # noqa: ASYNC110
        await asyncio.sleep(0)  # while there is more to read, that never lets another task run
