"""Keeps text such as `<|im_end|>` in a file from being read as the model's own control token."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec import json
from msgspec.structs import replace

from sythoria_tui.domain.model import Chunk, Completion, Provider, Request, TextDelta, Window
from sythoria_tui.domain.patterns import lazy_re

_SEPARATOR = "\u2063"  # invisible, and of no use in code
_MARKER = lazy_re(r"<(?=\|\w+\|>)")
_SEPARATED = lazy_re(rf"<(?:{_SEPARATOR}|\\u2063)(?=\|)")


class MarkersAsText:
    """llama.cpp looks for control tokens in the whole prompt. So each is split on its way in, and joined again in
    what the model writes."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    async def window(self, model: str) -> Window | None:
        return await self._provider.window(model)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        separated = json.decode(_MARKER.sub(f"<{_SEPARATOR}", json.encode(request).decode()), type=Request)
        async with aclosing(self._provider.stream(separated)) as chunks:
            async for chunk in chunks:
                yield _joined(chunk)


def _joined(chunk: Chunk) -> Chunk:
    if isinstance(chunk, TextDelta):  # a marker may be spread over several
        return TextDelta(chunk.text.replace(_SEPARATOR, ""))
    if isinstance(chunk, Completion):
        calls = (replace(call, arguments=_SEPARATED.sub("<", call.arguments)) for call in chunk.calls)
        return replace(chunk, calls=tuple(calls))
    return chunk
