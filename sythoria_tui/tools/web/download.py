"""One bounded GET, at an address that was checked. It sends no cookies or credentials."""

import asyncio
import os
import ssl
import zlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.hosts import is_literal, is_public
from sythoria_tui.domain.text import one_line
from sythoria_tui.sandbox.gateway.sockets import resolve
from sythoria_tui.tools.web.addresses import check_addresses, host_and_port, parse_url, port_of

LARGEST = 5 << 20
SECONDS = 30
_CONNECT_SECONDS = 8  # for each address
_MOST_REDIRECTS = 8
_HEADERS = {
    "user-agent": "sythoria-tui",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip",
}


class Page(NamedTuple):
    url: httpx.URL
    response: httpx.Response  # its status and headers
    body: bytes = b""
    is_cut: bool = False
    moved_to: str = ""  # on another host


def _transport(proxy: str | None) -> httpx.AsyncBaseTransport:
    import truststore

    own = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    return httpx.AsyncHTTPTransport(verify=True if own else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT), proxy=proxy)


@dataclass(frozen=True)
class Downloader:
    resolve: Callable[[str, int], Awaitable[list[str]]] = resolve
    transport: Callable[[str | None], httpx.AsyncBaseTransport] = _transport

    async def get(self, url: httpx.URL) -> Page:
        try:
            async with asyncio.timeout(SECONDS):
                return await self._get(url)
        except TimeoutError:
            raise ToolError(f"{host_and_port(url)} did not give the whole page in {SECONDS} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError, zlib.error) as error:
            cause = one_line(str(error) or type(error).__name__, 200).rstrip(".")
            raise ToolError(f"Cannot fetch from {host_and_port(url)}: {cause}.") from error

    async def _get(self, url: httpx.URL) -> Page:
        host, proxy = url.raw_host.decode(), await asyncio.to_thread(_proxy_for, url)
        try:
            addresses = [host] if is_literal(host) else await self.resolve(host, port_of(url))
        except OSError:
            if not proxy:  # behind one, only it may know outside names
                raise
            addresses = []
        check_addresses(host, addresses)
        proxy = proxy if all(map(is_public, addresses)) else None
        async with await asyncio.to_thread(self.transport, proxy) as transport:
            for _ in range(_MOST_REDIRECTS + 1):
                # The checked addresses are used as they are: a second look-up could give others.
                async with aclosing(await _send(transport, url, [host] if proxy else addresses)) as response:
                    if not response.has_redirect_location:
                        return Page(url, response, *await _body(response))
                target = url.join(response.headers["location"])
                if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                    return Page(url, response, moved_to=str(target))
                url = parse_url(str(target))
        raise ToolError(f"{one_line(str(url), 200)} redirects more than {_MOST_REDIRECTS} times.")


def _proxy_for(url: httpx.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _send(transport: httpx.AsyncBaseTransport, url: httpx.URL, addresses: list[str]) -> httpx.Response:
    def request(address: str) -> httpx.Request:
        extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_SECONDS}}
        headers = {"host": url.netloc.decode(), **_HEADERS}
        return httpx.Request("GET", url.copy_with(host=address), headers=headers, extensions=extensions)

    for address in addresses[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request(address))
    return await transport.handle_async_request(request(addresses[-1]))


async def _body(response: httpx.Response) -> tuple[bytes, bool]:
    """Unpacked here, since httpx would unpack a small chunk to any size."""
    packing = response.headers.get("content-encoding", "").strip().lower()
    if packing not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise ValueError(f"it is packed as {packing}, which was not asked for")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32) if packing not in ("", "identity") else None
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += unpacker.decompress(chunk, LARGEST + 1 - len(body)) if unpacker else chunk
        if len(body) > LARGEST or (unpacker and unpacker.eof):
            break
    else:
        if unpacker and body:
            raise ValueError("the page breaks off before its end")
    return bytes(body[:LARGEST]), len(body) > LARGEST
