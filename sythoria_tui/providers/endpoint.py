"""From a provider's name and the settings to where its requests go."""

import difflib
import ipaddress
import re
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import ProviderSettings, Settings
from sythoria_tui.domain.text import one_line
from sythoria_tui.providers.conventions import lane_address, usual_address, usual_headers, variable
from sythoria_tui.providers.presets import PRESETS, Lane, Preset, provider_names

_PASTED_ROUTE = lazy_re(r"/(?:chat/completions|responses|messages|models|api/chat)$")


class Endpoint(Struct, frozen=True, kw_only=True):
    name: str
    preset: Preset
    url: SplitResult
    lane_urls: dict[Lane, SplitResult] = {}  # for those that are served elsewhere
    key_env: str | None = None
    key_command: str | None = None
    headers: dict[str, str] = {}  # with their ${VARIABLES} as written
    extra_body: dict[str, Any] = {}
    priced_as: str | None = None  # none for a server that merely speaks like a service
    may_return: bool = True  # once it is gone; the built-in model's server does not

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    @property
    def address(self) -> str:
        """The URL as it may be shown: a password or a query could hold a key."""
        return self.origin + self.url.path

    @property
    def label(self) -> str:
        """What a message calls it. A server that stands in for a hosted service is not that service."""
        named = self.is_usual or (self.preset.base_url is not None and not self.preset.hosted)
        return self.preset.label if named else f"The server at {self.origin.partition('//')[2]}"

    @property
    def is_usual(self) -> bool:
        """Whether this is the preset's own server."""
        return _serves(self.preset, self.url)

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.url.hostname or "")

    @property
    def is_self_hosted(self) -> bool:
        """Whether it is a server that people run themselves, or on their own network."""
        host = self.url.hostname or ""
        with suppress(ValueError):
            if not ipaddress.ip_address(host).is_global:
                return True
        is_near = "." not in host or host.endswith(".local")
        return is_near or (self.preset.base_url is not None and not self.preset.hosted and host != "ollama.com")


def resolve(settings: Settings, name: str) -> Endpoint:
    if name not in PRESETS and name not in settings.providers:
        raise _unknown(name, provider_names(settings))
    own = settings.providers.get(name, ProviderSettings())
    chosen = name == (settings.provider or "custom")
    base_url = (settings.base_url if chosen else None) or own.base_url
    if name == "custom" and base_url and own.base_url and not same_server(base_url, own.base_url):
        own = ProviderSettings()  # a bare --base-url pairs no key with its server
    preset = _preset(own.like or (name if name in PRESETS else "custom"))
    url = parse_url(base_url) if base_url else _usual_url(name, PRESETS.get(name, preset))
    # Only the service that is named, or the one at this address, lends its key and its prices.
    owner = preset if preset.hosted and _serves(preset, url) else _hosted_at(url)
    if owner and (preset is PRESETS["custom"] or (name == "openai" and not own.like)):
        preset = owner
    lender = PRESETS[name] if name in PRESETS and name != "custom" else owner
    elsewhere = {lane: lane_address(lane.host, url.geturl(), bool(base_url)) for lane in preset.lanes if lane.host}
    top = settings if chosen else Settings()
    key_env, key_command = _key_source((top, own), lender)
    return Endpoint(
        name=name,
        preset=preset,
        url=url,
        lane_urls={lane: parse_url(address) for lane, address in elsewhere.items() if address},
        key_env=key_env,
        key_command=key_command,
        headers=usual_headers(name) | own.headers,
        extra_body=merged(own.extra_body, top.extra_body),
        priced_as=preset.priced_as if owner or name in PRESETS else None,
    )


def merged(base: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged at every depth. Any other value of `extra` replaces the one in `base`."""
    both = {name for name, value in extra.items() if isinstance(value, dict) and isinstance(base.get(name), dict)}
    return base | extra | {name: merged(base[name], extra[name]) for name in both}


def _usual_url(name: str, preset: Preset) -> SplitResult:
    address, source = usual_address(name)
    if address or preset.base_url:
        return parse_url(address or preset.base_url or "", source if address else "The base URL")
    step = f"Set {source}, or base_url" if source else "Give --base-url, or set base_url"
    raise UsageError(f"Provider {name} has no address. {step} in config.toml.")


def _key_source(
    layers: tuple[Settings | ProviderSettings, ...], lender: Preset | None
) -> tuple[str | None, str | None]:
    """The key's variable or its command, from the first layer that names either."""
    for layer in layers:
        if layer.key_env or layer.key_command:
            return layer.key_env, layer.key_command
    names = lender.key_envs if lender else ()
    return next(filter(variable, names), names[0] if names else None), lender.key_command if lender else None


def parse_url(text: str, subject: str = "The base URL") -> SplitResult:
    """The base URL, without a trailing slash or a route that was pasted along with it."""
    text = text.strip()
    try:
        if "://" not in text and _is_loopback(urlsplit(f"//{text}").hostname or ""):
            text = f"http://{text}"
        url = urlsplit(text)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", text)
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{subject} is not a web address. Write it like http://localhost:8000/v1.")
    return url._replace(path=_PASTED_ROUTE.sub("", url.path.rstrip("/")), fragment="")


def same_server(first: str, second: str) -> bool:
    return origin_of(parse_url(first)) == origin_of(parse_url(second))


def origin_of(url: SplitResult) -> str:
    host = url.netloc.rpartition("@")[2].lower()
    return f"{url.scheme}://{host.removesuffix(':443' if url.scheme == 'https' else ':80')}"


def _preset(name: str) -> Preset:
    if name not in PRESETS:
        raise _unknown(name, list(PRESETS))
    return PRESETS[name]


def _unknown(name: str, known: list[str]) -> UsageError:
    close = difflib.get_close_matches(name.lower(), known, 1)
    step = f"Did you mean {close[0]}?" if close else f"Choose one of: {', '.join(known)}."
    return UsageError(f'There is no provider "{one_line(name, 40)}". {step}')


def _hosted_at(url: SplitResult) -> Preset | None:
    return next(
        (preset for preset in PRESETS.values() if preset.hosted and preset.base_url and _serves(preset, url)), None
    )


def _serves(preset: Preset, url: SplitResult) -> bool:
    if preset.hosts:
        return url.scheme == "https" and re.fullmatch(preset.hosts, url.hostname or "") is not None
    return preset.base_url is not None and origin_of(url) == origin_of(urlsplit(preset.base_url))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
