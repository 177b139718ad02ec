"""Where each of Claude Code's hook events falls in a conversation, and what a hook's reply does there."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.answer import final_answer
from sythoria_tui.agent.call import Call, Denied
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.schemas import arguments_for
from sythoria_tui.config.claude_names import counterpart, from_claude, names_of, to_claude
from sythoria_tui.config.hooks import Hook
from sythoria_tui.domain.entries import NoteToModel
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, FileChange, ToolOutput
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.hooks.replies import Reply, about, replaced_by, response_of
from sythoria_tui.features.hooks.runner import MOST_CONTINUATIONS, HookRunner
from sythoria_tui.features.rules.plugin import attempt_of, plain_arguments
from sythoria_tui.features.trust.plugin import tell_once
from sythoria_tui.workspace.files.paths import as_named
from sythoria_tui.workspace.files.whole import LARGEST_FILE, digest, read_limited

_Inputs = list[dict[str, Any]]


class Hooks(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat.agent
        self._runner = HookRunner(chat.plugin(Checkpoints))
        self._start = "resume" if chat.transcript.stored else "startup"
        self._started: set[Hook] = set()
        self._session_context = self._unsent = ""
        self._halts: dict[str, str] = {}  # these two are by agent
        self._continuations = Counter[str]()

    async def vet_message(self, text: str) -> str:
        await self._start_session()
        reply = await self._fire(self._chat, "UserPromptSubmit", (), {"prompt": text})
        if reason := reply.objection or reply.halt:
            raise SythoriaError(f"A UserPromptSubmit hook refused the message: {reason}")
        self._continuations.pop(self._chat.id, None)
        self._runner.wakes = 0
        return f"[From a hook]\n{reply.context}" if reply.context else ""

    async def agent_began(self, agent: Agent) -> None:
        self._halts.pop(agent.id, None)
        self._continuations.pop(agent.id, None)
        if not agent.parent:
            await self._start_session()
            if unsent := self._unsent:
                self._unsent = ""
                await agent.transcript.append(NoteToModel(text=unsent))

    def live_work(self, agent: Agent) -> str:
        return "" if agent.parent else self._session_context

    def halting(self, agent: Agent) -> str:
        return f"A hook stopped the work: {agent.clean(self._halts[agent.id])}" if agent.id in self._halts else ""

    async def rewrite(self, call: Call) -> None:
        hooks, waiting = await self._for_call(call, "PreToolUse")
        for hook in (hook for hook in waiting if hook.is_guard):
            call.insist_on_asking(about(hook, "guards this call, and waits for :trust. :trust off declines it."))
        if not hooks:
            return
        inputs = await asyncio.to_thread(_inputs, call)
        replies = [await self._fire_for_call(call, hooks, {"tool_input": given}) for given in inputs]
        reply = sum(replies, Reply())
        if reason := reply.objection or reply.halt:
            raise Denied(f"A hook blocked this call: {reason}")
        if reply.updated_input and _as_seen(call)[0] == call.tool.name:
            _update(call, inputs, [each.updated_input or given for given, each in zip(inputs, replies, strict=True)])
        if reply.verdict == "ask":
            call.insist_on_asking(call.agent.clean(reply.why_ask))
        call.verdict = call.verdict or reply.verdict

    async def vet_output(self, call: Call, output: ToolOutput) -> ToolOutput:
        if output.is_error or not (hooks := (await self._for_call(call, "PostToolUse"))[0]):
            return output
        if not output.change:  # what a cancel records. The hooks may have been about to redact it
            call.output = ToolOutput("[The call ran, but its result was not kept: its hooks were stopped.]")
        for given in await asyncio.to_thread(_inputs, call):
            pending = hooks
            while pending:  # where several replace the result, each gets what the one before it left
                fields = {"tool_input": given, "tool_response": response_of(call, output)}
                reply = await self._fire_for_call(call, pending, fields)
                if reply.objection:
                    call.addenda.append(f"[A hook objects to the result. The call did run.]\n{reply.objection}")
                if reply.new_outputs:
                    output = replaced_by(reply.new_outputs[0][1], call, output)
                pending = [hook for hook, _ in reply.new_outputs[1:]]
        if await asyncio.to_thread(_has_changed, output.change):
            call.addenda.append("[A hook then changed the file. Read it again before you edit those lines.]")
        return output

    async def stopping(self, agent: Agent) -> str:
        event, names = ("SubagentStop", [agent.record.title]) if agent.parent else ("Stop", [])
        if not _hooks(agent, event, names):
            return ""
        fields = {
            "stop_hook_active": self._continuations[agent.id] > 0,
            "last_assistant_message": final_answer(agent.transcript.entries[agent.turn :]),
        }
        reply = await self._fire(agent, event, names, fields)
        if reply.halt:
            await agent.remark(f"A {event} hook: {agent.clean(reply.halt)}")
        objection = "\n".join(filter(None, [reply.objection, reply.context]))
        if reply.halt or not objection:
            return ""
        self._continuations[agent.id] += 1
        if self._continuations[agent.id] > MOST_CONTINUATIONS:
            self._halts[agent.id] = f"it still objects after {MOST_CONTINUATIONS} more tries. {objection}"
        else:
            await agent.remark(f"A {event} hook sent the model on: {one_line(agent.clean(objection), 200)}")
        return f"[A hook does not let you stop yet]\n{objection}"

    async def compacting(self, agent: Agent, manual: bool, focus: str) -> None:
        trigger = "manual" if manual else "auto"
        reply = await self._fire(agent, "PreCompact", [trigger], {"trigger": trigger, "custom_instructions": focus})
        if reply.objection and manual:
            raise SythoriaError(f"A PreCompact hook refused: {reply.objection}")
        if reply.objection:  # the next request must fit
            tell_once(agent, [f"A PreCompact hook cannot hold back a full window: {one_line(reply.objection, 200)}"])
        if not agent.parent:
            await self._session_start(
                await self._runner.trusted(agent, _hooks(agent, "SessionStart", ["compact"])), "compact"
            )

    async def closing(self) -> None:
        await self._runner.close()

    async def _start_session(self) -> None:
        """With the first message, since nothing is read at launch; or with the first after :trust."""
        due = [hook for hook in _hooks(self._chat, "SessionStart", [self._start]) if hook not in self._started]
        if hooks := await self._runner.trusted(self._chat, due):
            self._unsent += await self._session_start(hooks, self._start)
            commands = {hook.command for hook in hooks}
            self._started.update(hook for hook in due if hook.command in commands)

    async def _session_start(self, hooks: list[Hook], source: str) -> str:
        reply = await self._runner.run(self._chat, hooks, {"source": source, "model": self._chat.spec.model.model})
        tell_once(self._chat, [f"A SessionStart hook says: {text}" for text in (reply.objection, reply.halt) if text])
        context = self._chat.clean(f"[From a hook]\n{reply.context}") if reply.context else ""
        self._session_context = context or self._session_context
        return context

    async def _fire(self, agent: Agent, event: str, names: Sequence[str], fields: Mapping[str, Any]) -> Reply:
        return await self._runner.run(agent, await self._runner.trusted(agent, _hooks(agent, event, names)), fields)

    async def _for_call(self, call: Call, event: str) -> tuple[list[Hook], list[Hook]]:
        """The hooks that match it: those that may run, and those that wait for trust."""
        has_any = call.origin != "goal" and _hooks(call.agent, event, ())
        hooks = _hooks(call.agent, event, _names(call)) if has_any else []

        def narrowed() -> list[Hook]:
            attempt = attempt_of(call)
            return [hook for hook in hooks if not hook.condition or hook.condition.covers(attempt)]

        return await self._runner.sorted_by_trust(call.agent, await asyncio.to_thread(narrowed) if hooks else [])

    async def _fire_for_call(self, call: Call, hooks: list[Hook], fields: Mapping[str, Any]) -> Reply:
        name = _names(call)[0]
        reply = await self._runner.run(
            call.agent, hooks, {"tool_name": name, "tool_use_id": call.reporter.id, **fields}
        )
        if reply.halt:
            self._halts[call.agent.id] = reply.halt
        if reply.context:
            call.addenda.append(f"[From a hook]\n{reply.context}")
        return reply


def _hooks(agent: Agent, event: str, names: Sequence[str]) -> list[Hook]:
    """An event without names ignores matchers."""
    hooks = agent.services.setups.known(agent.project).hooks
    return [hook for hook in hooks if hook.event == event and (not names or hook.matches(names))]


def _as_seen(call: Call) -> tuple[str, dict[str, Any]]:
    """The tool and arguments that a hook is told of."""
    if not isinstance(call.arguments, Arguments):
        return call.tool.name, plain_arguments(call)
    tool, arguments = counterpart(call.tool.name, plain_arguments(call))
    return tool, dict(arguments)


def _names(call: Call) -> tuple[str, ...]:
    return (*names_of(_as_seen(call)[0], call.tool.full_name)[:-1], call.tool.name)


def _inputs(call: Call) -> _Inputs:
    tool, arguments = _as_seen(call)
    if not isinstance(call.arguments, Arguments):
        return [arguments]
    if arguments.get("path"):
        with suppress(ToolError):  # scripts count on an absolute one
            arguments["path"] = str(as_named(arguments["path"], call.context))
    return to_claude(tool, arguments)


def _update(call: Call, inputs: _Inputs, updates: _Inputs) -> None:
    """An update replaces the input. One that lacks a required argument can only be meant as a change to it."""

    def parsed(each: _Inputs) -> Any:
        given = from_claude(call.tool.name, each) if isinstance(call.arguments, Arguments) else each[0]
        return arguments_for(call.tool, msgspec.json.encode(given).decode())[0]

    try:
        try:
            arguments = parsed(updates)
        except (ToolError, KeyError):
            arguments = parsed([given | update for given, update in zip(inputs, updates, strict=True)])
    except ToolError as error:
        raise ToolError(f"Not run: a hook's updatedInput does not fit this tool. {error}") from error
    if arguments != call.arguments:
        before, call.arguments = plain_arguments(call), arguments
        changed = {name: value for name, value in plain_arguments(call).items() if value != before.get(name)}
        call.addenda.append(f"[A hook changed the arguments: {one_line(msgspec.json.encode(changed).decode(), 400)}]")


def _has_changed(change: FileChange | None) -> bool:
    try:
        return change is not None and digest(read_limited(Path(change.path), LARGEST_FILE)) != change.after
    except (OSError, SythoriaError):
        return False


PLUGINS = (Hooks,)
