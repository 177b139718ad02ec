"""Host names, as a command asks for them and as the user allows them."""

from contextlib import suppress
from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line

REGISTRIES = "registries"  # stands in a list of hosts for the package registries and the user's mirrors
_AUTHORITY = lazy_re(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::(?P<port>[0-9]{1,5}))?")
_LABEL = lazy_re(r"(?!-)[a-z0-9_-]{1,63}(?<!-)")
_NUMBER = lazy_re(r"[0-9]+|0x[0-9a-f]*")  # a resolver reads 127.1 and 0x7f000001 as addresses
_HOLDING_IPV4 = (ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"), ip_network("::/96"))


class Host(NamedTuple):
    name: str  # lower-case ASCII, or an address in its shortest form
    port: int  # in a rule, 0 is any

    def __str__(self) -> str:
        return (f"[{self.name}]" if ":" in self.name else self.name) + f":{self.port}" * bool(self.port)

    @property
    def is_local(self) -> bool:
        """Whether the name itself says that it is this machine."""
        return is_loopback(self.name) if is_literal(self.name) else f".{self.name}".endswith(".localhost")


class HostRule(NamedTuple):
    host: Host
    subdomains: bool = False  # those of the host, and not the host itself

    def __str__(self) -> str:
        return "*." * self.subdomains + str(self.host)

    def covers(self, wanted: Host) -> bool:
        name, port = self.host
        named = wanted.name.endswith(f".{name}") if self.subdomains else wanted.name == name
        return named and port in (0, wanted.port)


class Reach(IntEnum):
    """The addresses that an allowed name may lead to."""

    PUBLIC = 1
    PRIVATE = 2
    MACHINE = 3  # the machine's own loopback too


def parse_host(text: str, usual_port: int = 0) -> Host:
    """HOST[:PORT]. Raises ValueError for anything that another program might read as a different host."""
    if not text.isascii() or not (found := _AUTHORITY.fullmatch(text.lower())):
        raise ValueError("it is not a valid host name")
    port = int(found["port"] or usual_port)
    if found["port"] and not 0 < port < 65536:
        raise ValueError(f"there is no port {port}")
    name = found["v6"] or found["name"].removesuffix(".")
    if is_literal(name):
        return Host(str(ip_address(name)), port)
    labels = name.split(".")
    if found["v6"] or len(name) > 253 or not all(map(_LABEL.fullmatch, labels)) or _NUMBER.fullmatch(labels[-1]):
        raise ValueError("it is not a valid host name")
    return Host(name, port)


def parse_rule(text: str) -> HostRule:
    """What the user wrote after --allow-host, other than `registries`."""
    typed = text.strip()
    subdomains, rest = typed.startswith("*."), typed.removeprefix("*.")
    with suppress(UnicodeError):
        name, colon, port = rest.partition(":")
        rest = name.encode("idna").decode() + colon + port
    try:
        host = parse_host(rest)
        if subdomains and (is_literal(host.name) or host.is_local):
            raise ValueError("only a domain has subdomains")
    except ValueError as error:
        forms = f"Write example.com, example.com:8443, *.example.com, localhost:5432 or {REGISTRIES}"
        raise _bad(typed, f"{'it is a URL' if '://' in typed else error}. {forms}") from None
    if is_literal(host.name) and is_forbidden(host.name):
        raise _bad(typed, "link-local and multicast addresses are never reached")
    if host.is_local and not host.port:
        raise _bad(typed, f"this machine is opened one port at a time. Write {host}:PORT")
    return HostRule(host, subdomains)


def checked_entry(text: str) -> str:
    """An entry of a list of hosts, in its plain form. Raises UsageError."""
    return REGISTRIES if text.strip().lower() == REGISTRIES else str(parse_rule(text))


def _bad(typed: str, why: str) -> UsageError:
    return UsageError(f"{one_line(typed, 200)!r} cannot be allowed: {why}.")


def is_literal(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def is_public(address: str) -> bool:
    plain = _plain(address)
    return plain.is_global and not (isinstance(plain, IPv6Address) and plain.is_site_local)


def is_loopback(address: str) -> bool:
    return (plain := _plain(address)).is_loopback or plain.is_unspecified


def is_forbidden(address: str) -> bool:
    """Clouds keep a machine's credentials at a link-local address."""
    return (plain := _plain(address)).is_link_local or plain.is_multicast


def _plain(address: str) -> IPv4Address | IPv6Address:
    """An IPv6 address that only wraps an IPv4 one counts as that."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv4Address) or parsed.is_loopback:
        return parsed
    if any(parsed in network for network in _HOLDING_IPV4):
        return IPv4Address(parsed.packed[-4:])
    return parsed.sixtofour or parsed
