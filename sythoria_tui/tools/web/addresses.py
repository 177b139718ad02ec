"""Which URLs may be fetched, and at which addresses."""

from collections.abc import Sequence

import httpx

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.hosts import is_forbidden, is_literal, is_loopback, is_public
from sythoria_tui.domain.text import one_line

_PORTS = {"http": 80, "https": 443}


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip()).copy_with(fragment=None)
        host = url.host
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"{one_line(text)} is not a valid URL: {one_line(str(error))}") from error
    if url.scheme not in _PORTS or not host:
        raise ToolError(f"{one_line(text)} cannot be fetched: give a URL that starts with http:// or https://.")
    if url.userinfo:
        raise ToolError("A URL with a user name or password is not fetched.")
    if not 0 < port_of(url) < 65536:
        raise ToolError(f"{one_line(text)} is not a valid URL: there is no port {url.port}.")
    if is_literal(host):
        check_addresses(host, [host])
    return url


def port_of(url: httpx.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


def host_and_port(url: httpx.URL) -> str:
    """In ASCII, so that a look-alike letter shows."""
    host = url.raw_host.decode()
    return f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"


def check_addresses(host: str, addresses: Sequence[str]) -> None:
    """A name must not lead to this machine or its network unless the user can see that from the URL."""
    for address in addresses:
        if is_forbidden(address):
            raise ToolError(f"{host} is a link-local or multicast address, and those are never fetched.")
        named = is_literal(host) or (host.rstrip(".") == "localhost" and is_loopback(address))
        if not named and not is_public(address):
            raise ToolError(
                f"{host} leads to the private address {address}, which is fetched only where the URL itself names it."
            )
