"""Asking a model for a summary, and judging what it writes."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.context.head import Summary
from sythoria_tui.context.shorten import largest
from sythoria_tui.context.summary_request import SummaryJob
from sythoria_tui.context.tokens import count
from sythoria_tui.context.view import definitions
from sythoria_tui.domain.errors import ContextOverflow, ProviderError
from sythoria_tui.domain.model import (
    Completion,
    ReadyModel,
    ReasoningDelta,
    Request,
    Retrying,
    TextDelta,
    Usage,
    Window,
)
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import encodable

_TRIES = 4
_THINKING = lazy_re(r"\A\s*<think>.*?(?:</think>|\Z)", re.S)
_CALL_AS_TEXT = lazy_re(r'(?:```\w*\s*)?(?:<tool_call>|<function=|\[TOOL_CALLS\]|\[?\{\s*"name"\s*:)')
_SENTENCE_END = lazy_re(r"[.!?](?=\s)|(?<!\d)[.!?]\Z|[。！？]|(?<=[^\s:])(?=\n)")
_CHARACTERS_PER_TOKEN = 4


class SummaryRejected(ProviderError):
    pass


class Writer(Struct, frozen=True):
    model: Callable[[], Awaitable[ReadyModel]]  # asked before each request, which it may refuse
    spent: Callable[[Usage], None]
    lowered: Callable[[int], Awaitable[None]]  # hears of a window smaller than believed


async def write_summary(job: SummaryJob, writer: Writer, insist: bool) -> Summary:
    """Raises ProviderError, also for a summary that is no use. One that is cut off is asked for again, more briefly;
    with `insist`, so is one that is empty or too long."""
    source = await asyncio.to_thread(job.source_tokens)
    cut_off: list[Summary] = []
    failure: ProviderError = SummaryRejected("The model wrote no summary.")
    for _ in range(_TRIES):
        model = await writer.model()
        request, first = await asyncio.to_thread(job.request, model.name)
        try:
            text, completion = await ask_once(model, request, writer.spent)
        except ContextOverflow as error:
            failure, window = error, job.budget.window.tokens
            smaller = error.limit if error.limit and error.limit < window else window // 2
            if smaller == error.limit:
                await writer.lowered(smaller)
            job = replace(job, budget=replace(job.budget, window=Window(smaller, "overflow error")), share_prefix=False)
            continue
        except ProviderError as error:
            failure = error
            break
        if completion.calls or _CALL_AS_TEXT.match(text):
            failure = SummaryRejected("The model called a tool instead of writing a summary.")
            if not request.tools:
                break
            job = replace(job, share_prefix=False)
            continue
        if completion.stop == "length":
            failure = SummaryRejected("The summary was cut off before its first sentence ended.")
            if text := await asyncio.to_thread(_whole_sentences, text, job, source):
                cut_off.append(Summary(text, first, job.end))
        elif completion.stop == "refused":
            failure = SummaryRejected("The model refused to write a summary.")
        elif not text:
            failure = SummaryRejected("The summary was empty.")
        elif await asyncio.to_thread(count, text) >= source:
            failure = SummaryRejected(
                f"The summary was no shorter than the messages, which take only {source:,} tokens."
            )
        else:
            return Summary(text, first, job.end)
        if job.brevity > 1 or not (insist or completion.stop == "length"):
            break
        job = replace(job, brevity=2)
    if not cut_off:
        raise failure
    return max(cut_off, key=lambda summary: len(summary.text))


async def ask_once(model: ReadyModel, request: Request, spent: Callable[[Usage], None]) -> tuple[str, Completion]:
    """What it cost is counted however the stream ends."""
    pieces, written, completion, charged = [], 0, None, False
    try:
        async with aclosing(model.provider.stream(request)) as stream:
            async for chunk in stream:
                if isinstance(chunk, TextDelta | ReasoningDelta):
                    written += len(chunk.text)
                    pieces.append(chunk.text if isinstance(chunk, TextDelta) else "")
                elif isinstance(chunk, Retrying):
                    if written:
                        spent(_estimated(request, written, model))
                    pieces, written = [], 0
                else:
                    completion = chunk
    except asyncio.CancelledError:
        charged = True
        raise
    finally:
        if completion and completion.usage:
            spent(completion.usage)
        elif charged or written:
            spent(_estimated(request, written, model))
    if not completion:
        raise SummaryRejected("The summary's stream ended early.")
    return encodable(_THINKING.sub("", "".join(pieces)).strip()), completion


def _estimated(request: Request, written: int, model: ReadyModel) -> Usage:
    """For a request whose end never came. Its price is that of the input alone."""
    said = sum(len(message.text) + sum(len(call.arguments) for call in message.calls) for message in request.messages)
    tokens = (len(request.system) + len(definitions(request.tools)) + said) // _CHARACTERS_PER_TOKEN
    cost = tokens * model.prices.input if model.prices else None
    return Usage(tokens, written // _CHARACTERS_PER_TOKEN, cost=cost)


def _whole_sentences(text: str, job: SummaryJob, source: int) -> str:
    """As many as fit. A model that is cut off has often been repeating itself, so each line counts once."""
    text = "\n".join(dict.fromkeys(text.split("\n")))
    size = largest(lambda size: text[:size], len(text), min(job.room, source - 1), count)
    return text[: max((end.end() for end in _SENTENCE_END.finditer(text) if end.end() <= size), default=0)]
