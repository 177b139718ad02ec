"""A provider over HTTP: one try at a request, and what it learns about each model from refusals."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from sythoria_tui.domain.errors import AllowanceExceeded, ContextOverflow, ProviderError, SythoriaError, Transient
from sythoria_tui.domain.model import (
    Chunk,
    Completion,
    ModelInfo,
    Opaque,
    Prices,
    Request,
    Retrying,
    TextDelta,
    Usage,
    Window,
)
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers import catalog, history, prices
from sythoria_tui.providers.endpoint import Endpoint
from sythoria_tui.providers.failures import Refusal, explain, reason_given
from sythoria_tui.providers.families import family_of
from sythoria_tui.providers.presets import PRESETS, WireName
from sythoria_tui.providers.reply import MISSHAPEN, Reply
from sythoria_tui.providers.transport import Transport, read_start
from sythoria_tui.providers.unsupported import Unsupported, other_wire, output_within
from sythoria_tui.providers.wire.base import Exchange
from sythoria_tui.providers.wire.chat import Chat
from sythoria_tui.providers.wire.messages import Messages, VertexMessages
from sythoria_tui.providers.wire.ollama import Ollama
from sythoria_tui.providers.wire.responses import Responses

_WIRES: dict[WireName, type[Exchange]] = {
    "chat": Chat,
    "responses": Responses,
    "messages": Messages,
    "vertex_messages": VertexMessages,
    "ollama": Ollama,
}
_OLLAMA_SPEAKS = (PRESETS["custom"], PRESETS["openai"], PRESETS["anthropic"])
_OPAQUE_VERSION = 1
_WINDOW_SECONDS = 4
_IDENTIFY_SECONDS = 2
_TEACHING_STATUSES = (200, 400, 404, 422, 500)
_SPOILED_REASONING = lazy_re(r"signature|thinking|reasoning|encrypted.content|different conversation|\brs_", re.I)


class HttpProvider:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._may_be_ollama = transport.endpoint.preset in _OLLAMA_SPEAKS and not transport.endpoint.is_usual
        self._unsupported: dict[str, Unsupported] = {}  # by model
        self._spoiled: set[int] = set()  # hashes of opaque data that the service refused

    @property
    def endpoint(self) -> Endpoint:
        return self._transport.endpoint

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Puts the request differently for as long as a refusal shows how."""
        await self._identify()
        endpoint, unsupported = self.endpoint, self._unsupported_by(request.model)
        wire, lane = unsupported.wire, endpoint.preset.lane(request.model)
        first_wires_error: ProviderError | None = None
        while True:
            origin = f"{_OPAQUE_VERSION} {wire} {endpoint.name} {endpoint.url.hostname} {request.model}"
            used, last = frozenset(unsupported.quirks), None
            sent = history.fitted(unsupported.admit(request), wire, used, partial(self._is_readable, origin))
            reply = Reply(self._transport, _WIRES[wire](sent, used), lane)
            try:
                async with aclosing(reply.deltas()) as deltas:
                    async for delta in deltas:
                        last = last if isinstance(last, TextDelta) else delta
                        yield delta
                break
            except Refusal as refusal:
                if refusal.is_of_policy:
                    detail = " ".join(map(self._transport.quote, (refusal.message, refusal.explanation)))
                    yield Completion(stop="refused", detail=detail.strip(), usage=Usage(cost=0))
                    return
                error, said = await self._explained(refusal, sent), reason_given(refusal, self._transport.quote)
                if isinstance(last, TextDelta):
                    raise error from None
                may_teach = type(error) in (ProviderError, Transient) and refusal.status in _TEACHING_STATUSES
                if isinstance(error, AllowanceExceeded):
                    request = _within_allowance(
                        error, refusal, replace(request, max_output=sent.max_output), unsupported
                    )
                elif first_wires_error and refusal.is_wrong_route:
                    raise first_wires_error from None
                elif not first_wires_error and (other := other_wire(refusal, wire)):
                    wire, first_wires_error = other, error
                elif not (may_teach and (unsupported.learn(refusal, said, sent, used) or self._spoil(refusal, sent))):
                    raise unsupported.sight.blamed(refusal, error, said, sent) from None
            if last:
                yield Retrying(0, 1, "request adapted")
        unsupported.wire = wire
        unsupported.sight.answered(sent)
        yield await self._priced(reply.completion(origin), request.model)

    def _unsupported_by(self, model: str) -> Unsupported:
        if model not in self._unsupported:
            self._unsupported[model] = Unsupported(model, self.endpoint.preset.lane(model))
        return self._unsupported[model]

    def _is_readable(self, origin: str, opaque: Opaque) -> bool:
        return _reader(opaque.origin) == _reader(origin) and not (self._spoiled and _hash(opaque) in self._spoiled)

    def _spoil(self, refusal: Refusal, sent: Request) -> bool:
        """Whether it was the reasoning sent back that was refused. That is then left out for good."""
        replayed = {_hash(message.opaque) for message in sent.messages if message.opaque}
        if is_refused := bool(replayed and _SPOILED_REASONING.search(refusal.text)):
            self._spoiled |= replayed
        return is_refused

    async def _explained(self, refusal: Refusal, request: Request) -> ProviderError:
        error = self._explain(refusal, request)
        if isinstance(error, ContextOverflow) and error.limit is None and self.endpoint.preset.wire == "ollama":
            loaded = await _quietly(catalog.ollama_loaded(self._transport, request.model))
            error.limit = loaded.tokens if loaded else None
        return error

    async def _priced(self, completion: Completion, model: str) -> Completion:
        usage, priced_as = completion.usage, self.endpoint.priced_as
        if usage is None or usage.cost is not None or priced_as is None:
            return completion
        cost = await asyncio.to_thread(prices.cost, priced_as, model, usage)
        return replace(completion, usage=replace(usage, cost=cost))

    async def _identify(self) -> None:
        """Ollama's /v1 cuts long prompts without a word, so a server that turns out to be Ollama gets its own API."""
        if not self._may_be_ollama:
            return
        try:
            async with asyncio.timeout(_IDENTIFY_SECONDS), self._transport.open("/") as response:
                if await read_start(response, 32) == b"Ollama is running":
                    self._transport.endpoint = replace(self.endpoint, preset=PRESETS["ollama"], priced_as=None)
                    self._unsupported.clear()
        except Transient:
            return  # it may be started later
        except (Refusal, ProviderError, TimeoutError):
            pass
        self._may_be_ollama = False

    async def window(self, model: str, size: int | None = None) -> Window | None:
        """`size` is the user's own. It replaces the window and the price step, but not the model's other limits."""
        facts = await self._facts(model, sized=bool(size))
        family, table = family_of(model), self.endpoint.preset.priced_as
        self._unsupported_by(model).told(facts)
        max_output = facts.max_output or family.max_output
        if size:
            return Window(size, "configured", max_output, facts.vision)
        tokens = facts.tokens or (await asyncio.to_thread(prices.table_window, table, model) if table else None)
        if not tokens:
            return None
        step = (await self._input_prices(model))[1] or family.price_step
        source = "server" if facts.tokens else "model table"
        return Window(tokens, source, max_output, facts.vision, step if step and step < tokens else None)

    async def input_prices(self, model: str) -> Prices | None:
        return (await self._input_prices(model))[0]

    @property
    def reports_cost(self) -> bool:
        return self.endpoint.priced_as == "openrouter"

    def allowance(self, model: str) -> int | None:
        """The size to keep requests within, once the account's per-minute limit has refused one."""
        return self._unsupported[model].allowance if model in self._unsupported else None

    async def _input_prices(self, model: str) -> tuple[Prices | None, int | None]:
        priced_as = self.endpoint.priced_as
        return await asyncio.to_thread(prices.input_prices, priced_as, model) if priced_as else (None, None)

    async def _facts(self, model: str, sized: bool) -> catalog.Facts:
        found = catalog.Facts()
        with suppress(TimeoutError):
            async with asyncio.timeout(_WINDOW_SECONDS):
                await self._identify()
                for lookup in self.endpoint.preset.windows:
                    if not found.tokens and not (sized and lookup in catalog.FOR_THE_WINDOW_ALONE):
                        found = await _quietly(catalog.LOOKUPS[lookup](self._transport, model)) or found
        return found

    async def models(self) -> list[ModelInfo]:
        if not self.endpoint.preset.lists_models:
            return []
        try:
            models = await catalog.list_models(self._transport)
        except Refusal as refusal:
            raise self._explain(refusal) from None
        except MISSHAPEN:
            raise ProviderError(f"{self.endpoint.address} sent no list of models. Check the base URL.") from None
        return [ModelInfo(name, facts.tokens) for name, facts in models.items()]

    def _explain(self, refusal: Refusal, request: Request | None = None) -> ProviderError:
        return explain(refusal, self.endpoint, self._transport.quote, self._transport.has_key, request)


def _within_allowance(
    error: AllowanceExceeded, refusal: Refusal, request: Request, unsupported: Unsupported
) -> Request:
    """With a lower output limit, where that is enough. Otherwise the caller has to send less."""
    if output := output_within(error.limit, refusal.requested, request):
        return replace(request, max_output=output)
    unsupported.allowance = error.limit if error.limit and error.limit < request.window else request.window * 4 // 5
    raise error from None


async def _quietly(lookup: Awaitable[catalog.Facts | None]) -> catalog.Facts | None:
    with suppress(Refusal, SythoriaError, *MISSHAPEN):
        return await lookup
    return None


def _reader(origin: str) -> str:
    """Some Claude models read each other's thinking, and Messages itself drops what one cannot."""
    service, _, model = origin.rpartition(" ")
    return service if "messages " in service and "claude" in model else origin


def _hash(opaque: Opaque) -> int:
    return hash(msgspec.json.encode(opaque.data, order="sorted"))
