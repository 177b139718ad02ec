"""HTTP to one endpoint: its key, proxy and certificates, and the form of its base URL."""

import asyncio
import os
import re
import socket
import ssl
import urllib.request
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import anyio
import certifi
import httpx
import msgspec

from sythoria_tui.domain.errors import ProviderError, Transient, UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.text import one_line, redacted
from sythoria_tui.providers import keys
from sythoria_tui.providers.conventions import with_variables
from sythoria_tui.providers.endpoint import Endpoint
from sythoria_tui.providers.failures import Refusal
from sythoria_tui.providers.frames import MAX_REPLY_BYTES, parse_json
from sythoria_tui.providers.presets import Lane

_CONNECT_SECONDS = 10
_LOOKUP_SECONDS = 20
_USUAL_SILENCE = 300
_LONGEST_SILENCE = 3600  # of a model that is known to be alive, or that runs on the user's own hardware
_PROBES = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}  # each system has some
_MAX_ERROR_BYTES = 64 * 1024
_MAX_REDIRECTS = 3
_WEB_TOKEN = "eyJ"  # how a JWT starts, such as one from Entra ID
_HEADER_NAME = lazy_re(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CLOUD_ROUTE = r"(?:(?:/openai|/anthropic)(?:/v1)?|/endpoints/openapi|/publishers/anthropic/models{})$"


@cache
def load_backend() -> None:
    """httpx imports httpcore with its first transport, and anyio's backend with its first request."""
    httpx.AsyncHTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    anyio.run(anyio.sleep, 0)


class _Ask(NamedTuple):
    lane: Lane
    content: bytes | None  # none for a GET
    betas: Sequence[str]


class Transport:
    def __init__(self, endpoint: Endpoint, key: str | None, settings: Settings) -> None:
        """Call it in a thread. With a key of None, the keyring is asked once the server turns out to want one."""
        self.endpoint = endpoint
        self._key = key
        self._renewing = asyncio.Lock()
        self._settings = settings
        self._has_answered = False
        # In seconds: with no byte at all, and with nothing but keep-alives.
        self.longest_silence = settings.stall_timeout or (
            _LONGEST_SILENCE if endpoint.is_self_hosted else _USUAL_SILENCE
        )
        self.longest_stall = settings.stall_timeout or _LONGEST_SILENCE
        self._bases: dict[Lane, list[str]] = {}  # once the form that answers is known
        self._own_headers = with_variables(endpoint.headers, endpoint.name)
        # Servers that run on this machine by design, the built-in one among them, are never behind a proxy.
        direct = endpoint.is_loopback and endpoint.preset.base_url is not None and not endpoint.preset.hosted
        proxies = {} if direct else urllib.request.getproxies()
        self._has_proxy = endpoint.url.scheme in proxies or "all" in proxies
        # Loading the certificate store is most of a client's cost. A context without it trusts nobody.
        try:
            verify = trusted() if endpoint.url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._url = httpx.URL(endpoint.url.geturl())
            self._lane_urls = {lane: httpx.URL(url.geturl()) for lane, url in endpoint.lane_urls.items()}
            self._client = httpx.AsyncClient(
                headers={"user-agent": "sythoria-tui"},
                verify=verify,
                trust_env=not direct,
                timeout=httpx.Timeout(self.longest_silence, connect=_CONNECT_SECONDS),
            )
        except OSError as error:
            raise UsageError(f"The certificates cannot be loaded ({error}). Check SSL_CERT_FILE.") from None
        except ImportError:
            raise UsageError("A SOCKS proxy needs one more package. Run: pip install 'httpx[socks]'") from None
        except (ValueError, httpx.InvalidURL):
            raise UsageError("The base URL or a proxy's URL is not valid. Check it, and HTTPS_PROXY.") from None
        for name, value in self._own_headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise UsageError(f'"{one_line(name)}" cannot be the name of a header of provider {endpoint.name}.')
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"Header {one_line(name)} of provider {endpoint.name} must be one line of ASCII.")

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def quote(self, text: str) -> str:
        """Outside text as it may stand in a message: short, on one line and without a key."""
        secrets = keys.known_secrets(self._settings) | {self._key or ""}
        return one_line(redacted(text, secrets), 400)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def fetch(self, route: str, body: Any = None, **query: str) -> Any:
        """The JSON at a route. See `open`."""
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS), self.open(route, body, query=query) as response:
                content = await read_start(response, MAX_REPLY_BYTES)
        except TimeoutError:
            raise ProviderError(f"{self.endpoint.address} did not answer in time. Check that it is running.") from None
        try:
            return parse_json(content)
        except ValueError:
            raise Refusal(response.status_code, content[:_MAX_ERROR_BYTES]) from None

    @asynccontextmanager
    async def open(
        self,
        route: str,
        body: Any = None,
        *,
        lane: Lane | None = None,
        query: dict[str, str] | None = None,
        betas: Sequence[str] = (),
    ) -> AsyncIterator[httpx.Response]:
        """A successful response, not yet read, to a GET or to a POST of `body`.

        "models" is below the base URL, and "/props" below the server's root, which is the base without its version.
        `lane` is how a cloud serves the request's model.
        """
        ask = _Ask(lane or self.endpoint.preset.lanes[-1], None if body is None else msgspec.json.encode(body), betas)
        try:
            response = await self._find(route, ask, query or {})
            try:
                yield response
            finally:
                await response.aclose()
        except httpx.RequestError as error:
            raise self._network_error(error) from None

    async def _find(self, route: str, ask: _Ask, query: dict[str, str]) -> httpx.Response:
        """Tries the base URL with and without /v1, and keeps the form that answers."""
        lane = ask.lane
        bases = self._bases.get(lane) or _base_paths(self.endpoint, lane)
        params = dict(parse_qsl(self.endpoint.url.query)) | query
        url = self._lane_urls.get(lane, self._url).copy_with(params=params or None)
        if route.startswith("/"):
            root = bases[0].removesuffix("/v1").removesuffix("/openai")
            return await self._authorized(url.copy_with(path=root + route), ask)
        refusals = []
        for base in bases:
            try:
                response = await self._authorized(url.copy_with(path=f"{base}/{route}"), ask)
            except Refusal as refusal:
                if not refusal.is_wrong_route:
                    raise
                refusals.append(refusal)
            else:
                if ask.content is not None:  # some servers list their models under both forms
                    self._bases[lane] = [base]
                return response
        raise refusals[0]

    async def _authorized(self, url: httpx.URL, ask: _Ask) -> httpx.Response:
        sent_key = self._key
        try:
            return await self._send(url, ask)
        except Refusal as refusal:
            if refusal.status not in (401, 403):
                raise
            async with self._renewing:  # runs that were refused together share one new key
                if self.endpoint.key_command and refusal.is_stale_key and self._key == sent_key:
                    self._key = await keys.key_from_command(self.endpoint, self._settings)
                elif self._key is None:
                    self._key = await keys.saved_key(self.endpoint) or ""
            if not self._key or self._key == sent_key:
                raise
        return await self._send(url, ask)

    async def _send(self, url: httpx.URL, ask: _Ask) -> httpx.Response:
        server = url.scheme, url.netloc
        for _ in range(_MAX_REDIRECTS + 1):
            method = "GET" if ask.content is None else "POST"
            request = self._client.build_request(method, url, content=ask.content, headers=self._headers(url, ask))
            request.extensions["trace"] = _probe_when_idle
            response = await self._client.send(request, stream=True)
            self._has_answered = True
            if response.is_success:
                return response
            try:
                if response.next_request is None:
                    body = b""
                    with suppress(TimeoutError):  # keep-alives can follow an error's status too
                        async with asyncio.timeout(min(self.longest_silence, _LOOKUP_SECONDS)):
                            body = await read_start(response, _MAX_ERROR_BYTES)
                    raise Refusal(response.status_code, body, response.headers)
            finally:
                await response.aclose()
            url = response.next_request.url
            if (url.scheme, url.netloc) != server:
                break
        target = self.quote(str(url.copy_with(query=None, userinfo=b"")))
        raise ProviderError(
            f"{self.endpoint.address} redirects to {target}, and nothing was sent there. "
            "If that is your server, use it as the base URL."
        )

    def _headers(self, url: httpx.URL, ask: _Ask) -> httpx.Headers:
        headers, endpoint = httpx.Headers({"content-type": "application/json"}), self.endpoint
        is_messages = endpoint.preset.wire == "messages" or url.path.endswith("/messages")
        if is_messages:
            headers["anthropic-version"] = "2023-06-01"
        if self._key and "gemini" in endpoint.preset.windows and "/v1beta/models/" in url.path:
            headers["x-goog-api-key"] = self._key  # Gemini's own API, where its windows are
        elif self._key and ask.lane.key_header and endpoint.is_usual and not self._key.startswith(_WEB_TOKEN):
            headers[ask.lane.key_header] = self._key
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
            if is_messages and not endpoint.is_usual and endpoint.key_env != "ANTHROPIC_AUTH_TOKEN":
                headers["x-api-key"] = self._key  # a gateway reads one of the two
            elif endpoint.key_env == "AZURE_OPENAI_API_KEY" and not endpoint.is_usual:
                headers["api-key"] = self._key
        headers.update(self._own_headers)
        if ask.betas:
            headers["anthropic-beta"] = ",".join([*headers.get_list("anthropic-beta"), *ask.betas])
        return headers

    def _network_error(self, error: httpx.RequestError) -> ProviderError:
        address, detail = self.endpoint.address, self.quote(str(error)) or type(error).__name__
        lasts = self._may_be_an_outage
        if "certificate" in detail.lower() and isinstance(error, httpx.ConnectError):  # each system has its own words
            message = (
                f"The certificate of {address} is not trusted: {detail}. "
                "Add its authority's to the system's certificates, or point SSL_CERT_FILE at it."
            )
            # One that was trusted before means a sign-in page on the way, as on a hotel's network.
            return Transient(message, "certificate not trusted", retries=0, lasts=lasts, unreachable=True)
        if "[SSL" in detail and isinstance(error, httpx.ConnectError) and not lasts:
            return ProviderError(f"{address} does not speak TLS: {detail}. Try http:// in the base URL.")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            step = "Check that the server is running and that the address is right."
            if self._has_proxy:
                step += " A proxy is set: check it too, or list this host in NO_PROXY."
            message = f"Cannot connect to {address} ({detail}). {step}"
            return Transient(message, "cannot connect", retries=2 * lasts, lasts=lasts, unreachable=True)
        if isinstance(error, httpx.TimeoutException):
            return self.stalled(self.longest_silence)
        message = f"The connection to {address} broke ({detail}). Try again."
        return Transient(message, "connection lost", retries=3, lasts=lasts)

    def stalled(self, seconds: float) -> ProviderError:
        message = (
            f"{self.endpoint.address} sent no answer for {seconds:g} s. "
            "Try again, or raise stall_timeout in config.toml if the model is this slow."
        )
        if self._settings.stall_timeout:
            return ProviderError(message)
        return Transient(message, "no answer", retries=0, lasts=self._may_be_an_outage)

    @property
    def _may_be_an_outage(self) -> bool:
        """An address that has never answered is more likely a wrong one."""
        return self._has_answered and self.endpoint.may_return


async def _probe_when_idle(event: str, info: dict[str, Any]) -> None:
    """A connection that died unseen, as in a laptop's sleep, then fails within two minutes."""
    if event.endswith("connect_tcp.complete") and (link := info["return_value"].get_extra_info("socket")):
        with suppress(OSError):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _PROBES.items():
                if hasattr(socket, name):
                    link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def read_start(response: httpx.Response, limit: int) -> bytes:
    content = bytearray()
    async for piece in response.aiter_bytes():
        content += piece
        if len(content) >= limit:
            break
    return bytes(content[:limit])


def _base_paths(endpoint: Endpoint, lane: Lane) -> list[str]:
    path = endpoint.lane_urls.get(lane, endpoint.url).path
    if lane.path:  # the address may be the cloud's own, that of any of its lanes, or a gateway's
        root = re.sub(_CLOUD_ROUTE.format("|/v1" if lane.path.endswith("/v1") else ""), "", path)
        return list(dict.fromkeys([root + lane.path, path or "/v1"] if path or not endpoint.is_usual else [lane.path]))
    if endpoint.preset.wire == "ollama":
        return [path.removesuffix("/v1").removesuffix("/api")]
    if endpoint.preset.hosted and endpoint.is_usual:
        return [httpx.URL(endpoint.preset.base_url or "").path.rstrip("/")]
    if path.endswith("/v1") or not path:
        return [path or "/v1", path.removesuffix("/v1")]
    return [path, f"{path}/v1"]


def trusted() -> ssl.SSLContext:
    """Those that the environment names, else the system's, where a company's own authority is. It blocks."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return httpx.create_ssl_context()
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())  # a small container has none of its own
    return context
