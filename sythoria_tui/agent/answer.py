"""One request to the model, and its answer into the transcript."""

import asyncio
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing
from itertools import takewhile
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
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
    async def next_for(self, agent: Agent, model: str, budget: Budget) -> tuple[Preamble, dict[str, Tool]]: ...

    def takes_no_tools(self, model: str) -> None: ...


async def ask(agent: Agent, preambles: PreambleSource, allow_calls: bool, extra_body: Mapping[str, str] = {}) -> Asked:
    model, overflows, remarks = await agent.model(), 0, 0
    agent.services.spending.allow_request(model)
    agent.transcript.update(requests=agent.record.requests + 1)
    while True:
        agent.doing("Thinking", phase="model")
        budget = agent.engine.budget(model, has_tools=bool(agent.rights.permitted()))
        preamble, tools = await preambles.next_for(agent, model.name, budget)
        request = replace(
            await agent.engine.prepare(model, preamble, agent.turn, allow_calls), extra_body=dict(extra_body)
        )
        agent.services.spending.allow_request(model)  # a summary may have been paid for meanwhile
        agent.doing("Thinking", phase="model")
        try:
            answer, completion = await _answer(agent, model, request)
        except ContextOverflow as error:
            if (overflows := overflows + 1) > _OVERFLOW_RETRIES:
                advice = "Set --context-size to the model's true window."
                raise ProviderError(f"The request was still too large after three retries. {advice} {error}") from error
            await agent.engine.overflowed(error, model)
            if (window := agent.engine.budget(model, has_tools=True).window) != budget.window:
                await agent.remark(
                    f"The server refused the request's size. The window is now {window.tokens:,} tokens."
                )
        except AllowanceExceeded:
            before, model = model, await agent.model()
            if model.window.tokens >= before.window.tokens or (overflows := overflows + 1) > _OVERFLOW_RETRIES:
                raise
            await agent.remark(f"Requests now stay within {model.window.tokens:,} tokens, for your per-minute limit.")
        except ToolsUnsupported as error:
            if not request.tools:
                raise
            preambles.takes_no_tools(model.name)
            await agent.remark(agent.clean(f"{error} Going on without tools."))
        else:
            if answer.stop == "refused":
                await _leave_turn_out(agent, model)
                return Asked(answer, tools, f"{agent.clean(completion.detail)} {_AFTER_A_REFUSAL}".strip())
            await agent.engine.look_ahead(model)
            is_remark = completion.interim and answer.stop == "done" and not answer.calls
            if not is_remark or (remarks := remarks + 1) > _MOST_REMARKS:
                return Asked(answer, tools, "")
            await agent.transcript.append(NoteToModel(text=_AFTER_A_REMARK))


async def _leave_turn_out(agent: Agent, model: ReadyModel) -> None:
    """What set off a refusal would set off another in every request that holds it."""
    results = [entry for entry in agent.transcript.entries[agent.turn :] if isinstance(entry, ToolResult)]
    await agent.engine.drop_turn(model, agent.turn)
    if results:
        await agent.transcript.append(NoteToModel(text=_TURN_LEFT_OUT))


def final_answer(entries: Sequence[Entry]) -> str:
    """The last thing that the model said, with the pieces joined if the output limit cut it."""
    answers = [entry for entry in entries if isinstance(entry, AssistantMessage) and entry.text.strip()]
    cut = takewhile(lambda answer: answer.stop == "length" and not answer.calls, reversed(answers[:-1]))
    return "".join(answer.text for answer in [*reversed(list(cut)), *answers[-1:]])


async def _answer(agent: Agent, model: ReadyModel, request: Request) -> tuple[AssistantMessage, Completion]:
    """What was streamed is kept, however the stream ends."""
    _log.debug("Run %s asks %s: %d messages", agent.id, model.name, len(request.messages))
    try:
        completion = await _stream(agent, model, request)
    except asyncio.CancelledError:
        _count_unreported(agent, model)
        if agent.activity.text:
            await agent.transcript.append(_message(agent, model, stop="cancelled"))
        raise
    except Exception:
        if agent.activity.text:
            _count_unreported(agent, model)
            await agent.transcript.append(NoteToUser(text=agent.without_keys(agent.activity.text), level="fragment"))
        raise
    else:
        _count(agent, model, completion)
        most = min(request.window // _WINDOW_PER_CALL, _MOST_CALLS)
        calls = (
            _distinct(agent, completion.calls[:most]) if request.allow_calls and completion.stop != "refused" else ()
        )
        opaque = completion.opaque if len(calls) == len(completion.calls) else None
        answer = replace(_message(agent, model, completion.stop), calls=calls, opaque=opaque, usage=completion.usage)
        await agent.transcript.append(answer)
        if calls and len(completion.calls) > most:
            title = f"Only the first {most} of {len(completion.calls)} calls were taken"
            advice = "Make the others in later steps."
            await agent.post(InboxItem(kind="event", title=title, text=advice, advice=advice))
        return answer, completion
    finally:
        agent.activity.void_stream()


async def _stream(agent: Agent, model: ReadyModel, request: Request) -> Completion:
    """Calls that the model wrote as text come back as calls, and are never shown as text."""
    completion, reply = None, ReplyFilter(request.tools)
    is_waiting = had_to_wait = False

    def show(deltas: Iterable[TextDelta | ReasoningDelta]) -> None:
        for delta in deltas:
            agent.activity.streamed(type(delta)(encodable(delta.text)))

    try:
        async with aclosing(model.provider.stream(request)) as chunks:
            async for chunk in chunks:
                if is_waiting and not isinstance(chunk, Retrying):
                    is_waiting = False
                    agent.doing("Thinking", phase="model")
                if isinstance(chunk, TextDelta | ReasoningDelta):
                    show(reply.feed(chunk.text) if isinstance(chunk, TextDelta) else [chunk])
                elif isinstance(chunk, Retrying):
                    reply, is_waiting, had_to_wait = ReplyFilter(request.tools), True, True
                    _start_over(agent, model, chunk)
                else:
                    completion = chunk
    finally:
        held, written = reply.finish([request.system, *(m.text for m in request.messages if m.role != "assistant")])
        show(held)
    if completion is None:
        raise ProviderError("The model's stream ended before its answer did. Try :retry.")
    if had_to_wait:
        agent.engine.outage_ended()
    return replace(completion, calls=written, opaque=None) if written and not completion.calls else completion


def _start_over(agent: Agent, model: ReadyModel, wait: Retrying) -> None:
    """The half answer is taken back, but it was paid for."""
    if agent.activity.text or agent.activity.reasoning:
        _count_unreported(agent, model)
    agent.activity.void_stream()
    agent.services.spending.allow_request(model)
    _log.info("Run %s tries again in %.1f s: %s", agent.id, wait.seconds, wait.reason)
    agent.doing(f"Trying again: {agent.clean(wait.reason)}", phase="model")
    agent.services.emit(Retry(agent.channel, wait.seconds, wait.attempt, agent.clean(wait.reason)))


def _count(agent: Agent, model: ReadyModel, completion: Completion) -> None:
    usage = completion.usage
    if usage:
        agent.engine.tokens = usage.input + usage.output or agent.engine.tokens
        agent.spend(usage)
    if not usage or not usage.input + usage.output:
        _count_unreported(agent, model, completion.calls)
    if not usage or usage.cost is None:
        agent.services.spending.answered_without_cost(model)


def _count_unreported(agent: Agent, model: ReadyModel, calls: Sequence[ToolCall] = ()) -> None:
    """Our own count stands in for the budget's sake, and stays out of the totals, which are the provider's."""
    written = len(agent.activity.text) + len(agent.activity.reasoning) + sum(len(call.arguments) for call in calls)
    sent = agent.transcript.last_sent
    usage = Usage(sent.tokens if sent else 0, written // _CHARACTERS_PER_TOKEN)
    least = usage.input * model.prices.cached + usage.output * model.prices.input if model.prices else None
    agent.services.spending.add(replace(usage, cost=least))


def _message(agent: Agent, model: ReadyModel, stop: str) -> AssistantMessage:
    text, reasoning = agent.without_keys(agent.activity.text), agent.without_keys(agent.activity.reasoning)
    return replace(AssistantMessage(text=text, reasoning=reasoning, model=model.name), stop=stop)


def _distinct(agent: Agent, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        call_id = encodable(call.id) if call.id and call.id not in by_id else f"call_{os.urandom(6).hex()}"
        by_id[call_id] = ToolCall(call_id, encodable(call.name) or "unnamed", agent.without_keys(call.arguments))
    return tuple(by_id.values())
