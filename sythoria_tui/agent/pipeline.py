"""The way of every tool call: through the plug-ins' stages to its record. Each gets one result, in the calls' order."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call, CallReporter, Delivery, Denied, Unasked
from sythoria_tui.agent.repeats import Repeats
from sythoria_tui.agent.schemas import arguments_for
from sythoria_tui.agent.stages import Plugins
from sythoria_tui.context.messages import parse_arguments
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.errors import StoreError, SythoriaError, ToolError
from sythoria_tui.domain.events import Output
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.phrases import phrase_for
from sythoria_tui.domain.records import CallState, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Effect, Tool, ToolContext, ToolOutput
from sythoria_tui.domain.waiting import stop, uninterrupted
from sythoria_tui.tools.shell import Stopped

_LARGEST_RESULT = 2 << 20  # characters; our own tools stay below it
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    state: CallState
    output: ToolOutput
    addenda: Sequence[str] = ()
    unasked: bool = False  # it was denied because nobody could be asked


@dataclass(frozen=True)
class Denial:
    call: str  # its id
    title: str
    effect: Effect
    unasked: bool


@dataclass(eq=False)
class _Attempt:
    """A call as the model wrote it, and what has become of it."""

    written: ToolCall
    reporter: CallReporter
    tool: Tool | None
    call: Call | None = None


class Pipeline:
    def __init__(self, plugins: Plugins) -> None:
        self.denials: list[Denial] = []  # of any agent, so far
        self._plugins = plugins

    async def dispatch(
        self, agent: Agent, calls: Sequence[ToolCall], tools: Mapping[str, Tool], repeats: Repeats
    ) -> None:
        attempts = [_Attempt(call, _reporter(agent, call), tools.get(call.name)) for call in calls]
        for attempt in attempts:
            attempt.reporter.report("waiting")
        for batch in _batches(attempts):
            await self._side_by_side(agent, batch, tools, repeats)

    async def run_check(self, agent: Agent, tool: Tool, arguments: dict[str, Any], by_user: bool) -> Ending:
        """It takes the same stages, and is no part of the model's conversation. The user's own needs no consent."""
        reporter = CallReporter(agent, f"goal-{new_id(6)}", "goal", arguments)
        assert not isinstance(tool.arguments, dict)
        call = Call(reporter, tool, tool.arguments(**arguments), live_context(reporter), "goal" if by_user else "check")
        try:
            ending = await self._ending(call)
        except asyncio.CancelledError:
            reporter.report("cancelled", agent.clean(call.output.text) if call.output else "")
            raise
        reporter.report(ending.state, agent.clean(ending.output.text))
        return ending

    async def _side_by_side(
        self, agent: Agent, batch: list[_Attempt], tools: Mapping[str, Tool], repeats: Repeats
    ) -> None:
        tasks = [asyncio.create_task(self._attempt(attempt, tools)) for attempt in batch]
        unanswered = deque(batch)

        async def record(ending: Ending) -> None:
            attempt = unanswered.popleft()
            if ending.state == "denied" and attempt.tool:
                title = agent.clean(one_line(phrase_for(attempt.tool.name).title(attempt.reporter.arguments), 200))
                self.denials.append(Denial(attempt.written.id, title, attempt.tool.effect, ending.unasked))
            result = _result(attempt.reporter, ending)
            if warning := repeats.warning(attempt.written, attempt.tool, result):
                result = msgspec.structs.replace(result, addendum=f"{result.addendum}\n{warning}".strip())
            await _record(attempt.reporter, ending.state, result)

        try:
            for task in tasks:
                await uninterrupted(record(await task))
        except asyncio.CancelledError:
            await stop(*tasks)
            while unanswered and (call := unanswered[0].call) and call.output:  # what has happened is still told
                await uninterrupted(record(Ending(_state_after_cancel(call), call.output, call.addenda)))
            raise
        except Exception:
            await stop(*tasks)
            raise

    async def _attempt(self, attempt: _Attempt, tools: Mapping[str, Tool]) -> Ending:
        try:
            if attempt.tool is None:
                names = one_line(", ".join(tools) or "none", 400)
                raise ToolError(f"There is no tool {one_line(attempt.written.name)!r} in this run. Its tools: {names}.")
            arguments, warnings = arguments_for(attempt.tool, attempt.written.arguments)
        except ToolError as error:
            return Ending("failed", _failure(attempt.reporter.agent, error))
        attempt.call = Call(attempt.reporter, attempt.tool, arguments, live_context(attempt.reporter), addenda=warnings)
        return await self._ending(attempt.call)

    async def _ending(self, call: Call) -> Ending:
        try:
            stages = self._stages(call)
            output = await (stages if call.tool.effect == "read" else call.agent.rights.while_writing(stages))
        except Denied as error:
            return Ending("denied", _failure(call.agent, error), call.addenda, isinstance(error, Unasked))
        except Exception as error:
            failure = _failure(call.agent, error)
            if call.output:  # it ran, and the model must know that
                return Ending(_state_after_cancel(call), call.output, [*call.addenda, failure.text])
            return Ending("failed", failure, call.addenda)
        return Ending("failed" if output.is_error else "done", output, call.addenda)

    async def _stages(self, call: Call) -> ToolOutput:
        for plugin in self._plugins:
            await plugin.rewrite(call)
        for plugin in self._plugins:
            await plugin.before(call)
        try:
            for plugin in self._plugins:
                await plugin.vet(call)
            for plugin in self._plugins:
                await plugin.permit(call)
        except Denied as error:  # the same key may stop the agent, and that must not hide the answer
            call.output = _Denial(call.agent.explain(error), is_error=True)
            raise
        if call.tool.effect == "write":
            async with call.agent.workspace.writing:
                await self._starting(call)
                output = await uninterrupted(self._run(call))  # no cancel leaves half an edit
        else:
            await self._starting(call)
            output = await self._run(call)
        for plugin in self._plugins:
            call.output = output = await plugin.after(call, output)
        for plugin in self._plugins:
            call.output = output = await plugin.vet_output(call, output)
        return output

    async def _starting(self, call: Call) -> None:
        for plugin in self._plugins:
            await plugin.starting(call)
        call.agent.doing(one_line(phrase_for(call.reporter.tool).title(call.reporter.arguments), 60), phase="tool")
        call.reporter.report("running")

    async def _run(self, call: Call) -> ToolOutput:
        try:
            returned = await call.tool.run(call.arguments, call.context)
            call.output = returned if isinstance(returned, ToolOutput) else ToolOutput(str(returned))
        except Stopped as stopped:
            call.output = _Partial(*msgspec.structs.astuple(stopped.output))
            raise
        except Exception as error:
            call.output = _failure(call.agent, error)
        finally:
            if call.tool.effect != "read":
                await uninterrupted(self._wrote(call, call.output or ToolOutput("", is_error=True)))
        return call.output

    async def _wrote(self, call: Call, output: ToolOutput) -> None:
        for plugin in self._plugins:
            await plugin.wrote(call, output)


class _Denial(ToolOutput, frozen=True):
    """Why a call did not run."""


class _Partial(ToolOutput, frozen=True):
    """What a tool had to show when it was stopped."""


async def answer_open_calls(agent: Agent, text: str, state: CallState = "cancelled") -> None:
    for call in tuple(agent.transcript.open_calls):
        reporter = _reporter(agent, call)
        await uninterrupted(_record(reporter, state, _result(reporter, Ending(state, ToolOutput(text, is_error=True)))))


async def abandon_open_calls(agent: Agent, why: str) -> None:
    await answer_open_calls(agent, f"No result: the run was {why}. The call may or may not have had its effect.")


def live_context(reporter: CallReporter) -> ToolContext:
    """With which what a tool prints reaches the clients at once."""
    agent = reporter.agent
    return replace(
        agent.tool_context(), show_output=lambda text: agent.services.emit(Output(reporter.id, text, agent.channel))
    )


def _reporter(agent: Agent, call: ToolCall) -> CallReporter:
    arguments: dict[str, Any] = {}
    with suppress(ValueError):
        arguments = parse_arguments(call.arguments)
    return CallReporter(agent, call.id, call.name, arguments)


def _batches(attempts: list[_Attempt]) -> Iterator[list[_Attempt]]:
    def may_overlap(attempt: _Attempt) -> bool:
        tool = attempt.tool
        return tool is None or not (tool.effect != "read" or tool.alone or tool.asks)

    for together, group in groupby(attempts, may_overlap):
        neighbours = list(group)
        yield from [neighbours] if together else ([attempt] for attempt in neighbours)


def _state_after_cancel(call: Call) -> CallState:
    assert call.output
    if isinstance(call.output, _Denial):
        return "denied"
    return "cancelled" if isinstance(call.output, _Partial) else "failed" if call.output.is_error else "done"


def _failure(agent: Agent, error: Exception) -> ToolOutput:
    if isinstance(error, StoreError):
        raise error
    if not isinstance(error, SythoriaError):
        _log.error("A tool call failed", exc_info=error)
    return ToolOutput(agent.explain(error), is_error=True)


def _result(reporter: CallReporter, ending: Ending) -> ToolResult:
    agent, output, text = reporter.agent, ending.output, reporter.agent.clean(ending.output.text)
    if len(text) > _LARGEST_RESULT:
        kept = _LARGEST_RESULT // 2
        text = f"{text[:kept]}\n[… {len(text) - 2 * kept:,} characters were not kept …]\n{text[-kept:]}"
    return ToolResult(
        call_id=reporter.id,
        tool=reporter.tool,
        text=text,
        is_error=output.is_error,
        shape=output.shape,
        path=agent.clean(output.path),
        first_line=output.first_line,
        diff=agent.clean(output.diff),
        delivers=output.delivers if isinstance(output, Delivery) else (),
        denied=ending.state == "denied",
        excerpt=output.excerpt,
        images=output.images,
        addendum=agent.clean("\n".join(ending.addenda)),
        cancelled=ending.state == "cancelled",
        details=output.details,
        advice=agent.clean(output.advice),
    )


async def _record(reporter: CallReporter, state: CallState, result: ToolResult) -> None:
    await reporter.agent.transcript.append(result)
    if _log.isEnabledFor(logging.DEBUG):
        subject = reporter.agent.clean(phrase_for(reporter.tool).subject(reporter.arguments)[:1000])
        _log.debug("Run %s: %s %s %s", reporter.agent.id, reporter.tool, one_line(subject, 60), state)
    reporter.report(state, result.text)
