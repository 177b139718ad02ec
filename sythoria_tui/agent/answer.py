"""One request to the model, and its answer into the transcript."""

import asyncio
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing
from itertools import takewhile
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from sythoria_tui.agent.run import Run
from sythoria_tui.agent.written_calls import ReplyFilter
from sythoria_tui.context.budget import Budget
from sythoria_tui.domain.entries import (
    AssistantMessage,
    Entry,
    InboxItem,
    NoteToModel,
    NoteToUser,
    Preamble,
    ToolResult,
)
from sythoria_tui.domain.errors import AllowanceExceeded, ContextOverflow, ProviderError, ToolsUnsupported
from sythoria_tui.domain.events import Retry
from sythoria_tui.domain.model import (
    Completion,
    ReadyModel,
    ReasoningDelta,
    Request,
    Retrying,
    TextDelta,
    ToolCall,
    Usage,
)
from sythoria_tui.domain.text import encodable
from sythoria_tui.domain.tools import Tool

_OVERFLOW_RETRIES = 3
_MOST_REMARKS = 2
_AFTER_A_REMARK = "[Go on: make your next call, or give your final answer.]"
_TURN_LEFT_OUT = "[A turn ended in a refusal, and is left out here. Whatever it did to the files still stands.]"
_AFTER_A_REFUSAL = (
    "Later requests leave this turn out. Reword your message, or choose another model with :model and then :retry. "
    "If the cause is in an earlier turn, :rewind goes back before it."
)
_MOST_CALLS, _WINDOW_PER_CALL = 64, 200  # with more, their results could not all reach the model
_CHARACTERS_PER_TOKEN = 3
_log = logging.getLogger(__name__)


class Asked(NamedTuple):
    answer: AssistantMessage
    tools: dict[str, Tool]  # those that its calls may use
    detail: str  # why the model refused, where the service says


class PreambleSource(Protocol):
    async def next_for(self, run: Run, model: str, budget: Budget) -> tuple[Preamble, dict[str, Tool]]: ...

    def takes_no_tools(self, model: str) -> None: ...


async def ask(run: Run, preambles: PreambleSource, allow_calls: bool, extra_body: Mapping[str, str] = {}) -> Asked:
    model, overflows, remarks = await run.model(), 0, 0
    run.services.spending.allow_request(model)
    run.transcript.update(requests=run.record.requests + 1)
    while True:
        run.doing("Thinking", phase="model")
        budget = run.engine.budget(model, has_tools=bool(run.rights.permitted()))
        preamble, tools = await preambles.next_for(run, model.name, budget)
        request = replace(await run.engine.prepare(model, preamble, run.turn, allow_calls), extra_body=dict(extra_body))
        run.services.spending.allow_request(model)  # a summary may have been paid for meanwhile
        run.doing("Thinking", phase="model")
        try:
            answer, completion = await _answer(run, model, request)
        except ContextOverflow as error:
            if (overflows := overflows + 1) > _OVERFLOW_RETRIES:
                advice = "Set --context-size to the model's true window."
                raise ProviderError(f"The request was still too large after three retries. {advice} {error}") from error
            await run.engine.overflowed(error, model)
            if (window := run.engine.budget(model, has_tools=True).window) != budget.window:
                await run.remark(f"The server refused the request's size. The window is now {window.tokens:,} tokens.")
        except AllowanceExceeded:
            before, model = model, await run.model()
            if model.window.tokens >= before.window.tokens or (overflows := overflows + 1) > _OVERFLOW_RETRIES:
                raise
            await run.remark(f"Requests now stay within {model.window.tokens:,} tokens, for your per-minute limit.")
        except ToolsUnsupported as error:
            if not request.tools:
                raise
            preambles.takes_no_tools(model.name)
            await run.remark(run.clean(f"{error} Going on without tools."))
        else:
            if answer.stop == "refused":
                await _leave_turn_out(run, model)
                return Asked(answer, tools, f"{run.clean(completion.detail)} {_AFTER_A_REFUSAL}".strip())
            await run.engine.look_ahead(model)
            is_remark = completion.interim and answer.stop == "done" and not answer.calls
            if not is_remark or (remarks := remarks + 1) > _MOST_REMARKS:
                return Asked(answer, tools, "")
            await run.transcript.append(NoteToModel(text=_AFTER_A_REMARK))


async def _leave_turn_out(run: Run, model: ReadyModel) -> None:
    """What set off a refusal would set off another in every request that holds it."""
    results = [entry for entry in run.transcript.entries[run.turn :] if isinstance(entry, ToolResult)]
    await run.engine.drop_turn(model, run.turn)
    if results:
        await run.transcript.append(NoteToModel(text=_TURN_LEFT_OUT))


def final_answer(entries: Sequence[Entry]) -> str:
    """The last thing that the model said, with the pieces joined if the output limit cut it."""
    answers = [entry for entry in entries if isinstance(entry, AssistantMessage) and entry.text.strip()]
    cut = takewhile(lambda answer: answer.stop == "length" and not answer.calls, reversed(answers[:-1]))
    return "".join(answer.text for answer in [*reversed(list(cut)), *answers[-1:]])


async def _answer(run: Run, model: ReadyModel, request: Request) -> tuple[AssistantMessage, Completion]:
    """What was streamed is kept, however the stream ends."""
    _log.debug("Run %s asks %s: %d messages", run.id, model.name, len(request.messages))
    try:
        completion = await _stream(run, model, request)
    except asyncio.CancelledError:
        _count_unreported(run, model)
        if run.activity.text:
            await run.transcript.append(_message(run, model, stop="cancelled"))
        raise
    except Exception:
        if run.activity.text:
            _count_unreported(run, model)
            await run.transcript.append(NoteToUser(text=run.without_keys(run.activity.text), level="fragment"))
        raise
    else:
        _count(run, model, completion)
        most = min(request.window // _WINDOW_PER_CALL, _MOST_CALLS)
        calls = _distinct(run, completion.calls[:most]) if request.allow_calls and completion.stop != "refused" else ()
        opaque = completion.opaque if len(calls) == len(completion.calls) else None
        answer = replace(_message(run, model, completion.stop), calls=calls, opaque=opaque, usage=completion.usage)
        await run.transcript.append(answer)
        if calls and len(completion.calls) > most:
            title = f"Only the first {most} of {len(completion.calls)} calls were taken"
            advice = "Make the others in later steps."
            await run.post(InboxItem(kind="event", title=title, text=advice, advice=advice))
        return answer, completion
    finally:
        run.activity.void_stream()


async def _stream(run: Run, model: ReadyModel, request: Request) -> Completion:
    """Calls that the model wrote as text come back as calls, and are never shown as text."""
    completion, reply = None, ReplyFilter(request.tools)
    is_waiting = had_to_wait = False

    def show(deltas: Iterable[TextDelta | ReasoningDelta]) -> None:
        for delta in deltas:
            run.activity.streamed(type(delta)(encodable(delta.text)))

    try:
        async with aclosing(model.provider.stream(request)) as chunks:
            async for chunk in chunks:
                if is_waiting and not isinstance(chunk, Retrying):
                    is_waiting = False
                    run.doing("Thinking", phase="model")
                if isinstance(chunk, TextDelta | ReasoningDelta):
                    show(reply.feed(chunk.text) if isinstance(chunk, TextDelta) else [chunk])
                elif isinstance(chunk, Retrying):
                    reply, is_waiting, had_to_wait = ReplyFilter(request.tools), True, True
                    _start_over(run, model, chunk)
                else:
                    completion = chunk
    finally:
        held, written = reply.finish([request.system, *(m.text for m in request.messages if m.role != "assistant")])
        show(held)
    if completion is None:
        raise ProviderError("The model's stream ended before its answer did. Try :retry.")
    if had_to_wait:
        run.engine.outage_ended()
    return replace(completion, calls=written, opaque=None) if written and not completion.calls else completion


def _start_over(run: Run, model: ReadyModel, wait: Retrying) -> None:
    """The half answer is taken back, but it was paid for."""
    if run.activity.text or run.activity.reasoning:
        _count_unreported(run, model)
    run.activity.void_stream()
    run.services.spending.allow_request(model)
    _log.info("Run %s tries again in %.1f s: %s", run.id, wait.seconds, wait.reason)
    run.doing(f"Trying again: {run.clean(wait.reason)}", phase="model")
    run.services.emit(Retry(run.channel, wait.seconds, wait.attempt, run.clean(wait.reason)))


def _count(run: Run, model: ReadyModel, completion: Completion) -> None:
    usage = completion.usage
    if usage:
        run.engine.tokens = usage.input + usage.output or run.engine.tokens
        run.spend(usage)
    if not usage or not usage.input + usage.output:
        _count_unreported(run, model, completion.calls)
    if not usage or usage.cost is None:
        run.services.spending.answered_without_cost(model)


def _count_unreported(run: Run, model: ReadyModel, calls: Sequence[ToolCall] = ()) -> None:
    """Our own count stands in for the budget's sake, and stays out of the totals, which are the provider's."""
    written = len(run.activity.text) + len(run.activity.reasoning) + sum(len(call.arguments) for call in calls)
    sent = run.transcript.last_sent
    usage = Usage(sent.tokens if sent else 0, written // _CHARACTERS_PER_TOKEN)
    least = usage.input * model.prices.cached + usage.output * model.prices.input if model.prices else None
    run.services.spending.add(replace(usage, cost=least))


def _message(run: Run, model: ReadyModel, stop: str) -> AssistantMessage:
    text, reasoning = run.without_keys(run.activity.text), run.without_keys(run.activity.reasoning)
    return replace(AssistantMessage(text=text, reasoning=reasoning, model=model.name), stop=stop)


def _distinct(run: Run, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        call_id = encodable(call.id) if call.id and call.id not in by_id else f"call_{os.urandom(6).hex()}"
        by_id[call_id] = ToolCall(call_id, encodable(call.name) or "unnamed", run.without_keys(call.arguments))
    return tuple(by_id.values())
