"""One try at a request: sending it, and reading its reply to the end."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

import httpx

from sythoria_tui.domain.errors import ContextOverflow, Transient
from sythoria_tui.domain.model import Completion, Opaque, ReasoningDelta, TextDelta
from sythoria_tui.providers.endpoint import merged
from sythoria_tui.providers.failures import Refusal
from sythoria_tui.providers.frames import END, FrameSplitter, parse_json
from sythoria_tui.providers.presets import Lane
from sythoria_tui.providers.transport import Transport
from sythoria_tui.providers.wire.base import Exchange, arguments_of

# What reading JSON of an unexpected shape raises.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
_DRAIN_SECONDS = 0.05


class Reply:
    def __init__(self, transport: Transport, exchange: Exchange, lane: Lane) -> None:
        self._transport = transport
        self._exchange = exchange
        self._lane = lane
        self._silence = 0.0  # seconds spent waiting since the last frame that was no keep-alive
        self._who = transport.endpoint.label
        self._has_frames = False

    async def deltas(self) -> AsyncGenerator[TextDelta | ReasoningDelta, None]:
        exchange = self._exchange
        splitter = FrameSplitter(json_lines=exchange.json_lines)
        body = await asyncio.to_thread(exchange.body) if exchange.request.image_keys else exchange.body()
        body = merged(body | exchange.request.extra_body, self._transport.endpoint.extra_body)
        async with self._transport.open(exchange.route, body, lane=self._lane, betas=exchange.betas) as response:
            pieces = response.aiter_bytes()
            while not exchange.ended:
                piece = await self._next(pieces)
                failure = self._read(splitter.feed(piece)) if piece is not None else self._read_last(splitter)
                for delta in self._take_deltas():  # what came before a failure is still the user's
                    yield delta
                if failure:
                    raise failure
            # Only a response that was read to its end leaves its connection open for the next request.
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._next(pieces)

    def completion(self, origin: str) -> Completion:
        exchange, request = self._exchange, self._exchange.request
        calls, stop, usage = exchange.calls(), exchange.stop, exchange.usage
        if not self._has_frames and "empty_overflow" in exchange.quirks:
            raise ContextOverflow(f"{self._who} sent nothing, as it does when a prompt is too long. Use :compact.")
        if stop is None:
            message = f"{self._who} cut its reply off before the end. Try again with :retry."
            raise Transient(message, "reply cut off", retries=3)
        # Some servers report a call that the limit cut off as finished.
        if calls and usage and usage.output >= request.max_output and arguments_of(calls[-1]) is None:
            stop = "length"
        data = exchange.opaque()
        opaque = Opaque(origin, data) if data else None
        calls, detail = (
            calls if request.allow_calls else (),
            self._transport.quote(exchange.detail) if exchange.detail else "",
        )
        return Completion(
            calls=calls, stop=stop, usage=usage, opaque=opaque, detail=detail, interim=exchange.is_interim
        )

    async def _next(self, pieces: AsyncIterator[bytes]) -> bytes | None:
        since, patience = time.monotonic(), self._transport.longest_stall - self._silence
        try:
            if patience <= 0:  # a timeout alone would never fire while keep-alives lie ready
                raise TimeoutError
            async with asyncio.timeout(patience):
                return await anext(pieces, None)
        except (httpx.RequestError, TimeoutError) as error:
            if self._exchange.stop is not None:
                return None  # the answer is whole, and at most its usage is lost
            if isinstance(error, TimeoutError):
                raise self._transport.stalled(self._transport.longest_stall) from None
            raise
        finally:
            self._silence += time.monotonic() - since

    def _read(self, frames: list[bytes]) -> Exception | None:
        for frame in frames:
            self._has_frames = True
            if frame == END:
                self._exchange.ended = True
            if self._exchange.ended:
                break
            if not frame.startswith((b"{", b"[")):  # a keep-alive
                continue
            try:
                parsed = parse_json(frame)
                parsed = parsed[0] if isinstance(parsed, list) else parsed  # Gemini wraps its errors
                self._exchange.read(parsed)
                if self._silence and self._exchange.is_news(parsed):
                    self._silence = 0
            except Refusal as refusal:
                return refusal
            except MISSHAPEN:
                return self._unreadable()
        return None

    def _read_last(self, splitter: FrameSplitter) -> Exception | None:
        has_begun, failure = self._has_frames, self._read(splitter.finish())
        if has_begun and isinstance(failure, Transient):  # the stream ended within a frame, so it was cut
            failure = None
        if not self._has_frames and (body := splitter.unframed.strip()):
            failure = self._read([body])
            if self._exchange.stop is None:
                failure = Refusal(200, body)
        self._exchange.ended = True
        return failure

    def _take_deltas(self) -> list[TextDelta | ReasoningDelta]:
        exchange = self._exchange
        try:
            reasoning, text = "".join(exchange.reasoning), "".join(exchange.text)
        except TypeError:
            raise self._unreadable() from None
        exchange.reasoning.clear()
        exchange.text.clear()
        return [*([ReasoningDelta(reasoning)] if reasoning else []), *([TextDelta(text)] if text else [])]

    def _unreadable(self) -> Transient:
        message = f"{self._who} sent a reply that is cut off or malformed. Try again, or check --provider."
        return Transient(message, "unreadable reply", retries=1, lasts=False)
