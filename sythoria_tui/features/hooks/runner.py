"""Running the hooks of one event, side by side."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sythoria_tui.agent.agent import Agent
from sythoria_tui.config.hooks import Hook
from sythoria_tui.config.trust import fingerprint
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.events import Notice
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import stop
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.hooks.replies import Reply, about, reply_of, silence
from sythoria_tui.features.hooks.transcript_file import HookTranscripts, compact
from sythoria_tui.features.trust.plugin import ask_for_trust, tell_once
from sythoria_tui.tools.filters import in_shell, run_filter
from sythoria_tui.tools.running import command_environment
from sythoria_tui.workspace.files.whole import explained

MOST_CONTINUATIONS = 8
_SENDER = "hook"
_MOST_AT_ONCE = 16
_LAST_SECONDS = 2  # that hooks which nothing waits for still get when the conversation is left


class HookRunner:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.wakes = 0  # since the user's last message
        self._checkpoints = checkpoints
        self._transcripts = HookTranscripts()
        self._detached: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    async def trusted(self, agent: Agent, hooks: Iterable[Hook]) -> list[Hook]:
        return (await self.sorted_by_trust(agent, hooks))[0]

    async def sorted_by_trust(self, agent: Agent, hooks: Iterable[Hook]) -> tuple[list[Hook], list[Hook]]:
        """Those that may run, each command once, and those that the user has neither trusted nor declined."""
        setups, project = agent.services.setups, agent.project
        trust, kept, waiting = setups.trust, dict[tuple[object, ...], Hook](), []
        for hook in hooks:
            runnable = hook.runnable.moved(project, Path(agent.spec.folder))
            mark = setups.known(project).runnables.get(hook.runnable, "")
            if not hook.needs_trust or await trust.may_run(project, runnable, hook.folder):
                if hook.kind == "command":
                    kept.setdefault((hook.command, hook.folder, hook.variables), hook)
                else:
                    tell_once(agent, [about(hook, "is skipped: only hooks of type 'command' are run.")])
            elif not trust.was_declined(project, mark):
                waiting.append(hook)
                if trust.covers(project, mark):
                    tell_once(agent, [about(hook, "does not run: a file that it names has changed since :trust.")])
                    await ask_for_trust(agent, {runnable: await asyncio.to_thread(fingerprint, runnable, hook.folder)})
        return list(kept.values()), waiting

    async def run(self, agent: Agent, hooks: Sequence[Hook], fields: Mapping[str, Any]) -> Reply:
        """The hooks are trusted ones of one event."""
        if not hooks:
            return Reply()
        data = compact({**await self._common(agent), "hook_event_name": hooks[0].event, **fields})
        for detached in (hook for hook in hooks if hook.detached):
            self._detached.add(task := asyncio.create_task(self._unattended(agent, detached, data)))
            task.add_done_callback(self._detached.discard)
        if not (awaited := [hook for hook in hooks if not hook.detached]):
            return Reply()
        before, phase = agent.activity.label, agent.activity.phase
        agent.doing(f"{awaited[0].event} hook: {one_line(awaited[0].command, 50)}")
        try:
            return await self._all(agent, awaited, data)
        finally:
            agent.doing(before, phase=phase)

    async def close(self) -> None:
        if self._detached:
            await asyncio.wait(self._detached, timeout=_LAST_SECONDS)
            await stop(*self._detached)
        await asyncio.to_thread(self._transcripts.remove)

    async def _common(self, agent: Agent) -> dict[str, str]:
        async def transcript(of: Agent) -> str:
            return await asyncio.to_thread(self._transcripts.updated, of.id, of.transcript.entries[:])

        chat = agent.lineage()[-1]
        unasked = "bypassPermissions" if agent.services.settings.yes else "default"
        common = {
            "session_id": chat.id,
            "transcript_path": await transcript(chat),
            "cwd": agent.spec.folder,
            "permission_mode": unasked if chat.rights.may_write else "plan",
        }
        if agent.parent:
            common.update(
                agent_id=agent.id, agent_type=agent.record.title, agent_transcript_path=await transcript(agent)
            )
        return common

    async def _unattended(self, agent: Agent, hook: Hook, data: bytes) -> None:
        """What it has for the model comes with the next step."""
        try:
            reply = await self._all(agent, [hook], data)
            if text := "\n".join(filter(None, [reply.objection * hook.wakes, reply.context])):
                await agent.post(InboxItem(kind="event", title=f"From a {hook.event} hook", text=text, sender=_SENDER))
            if hook.wakes and reply.objection and not agent.parent and agent.services.person.in_app:
                agent.services.wake_chat(partial(self._may_wake, agent))
        except SythoriaError as error:
            tell_once(agent, [f"A {hook.event} hook was not run. {error}"])

    def _may_wake(self, chat: Agent) -> bool:
        """Not after a turn that the user stopped, nor without end."""
        is_unheard = any(post.sender == _SENDER for post in chat.transcript.inbox.values())
        is_wanted = is_unheard and chat.record.state in ("done", "partial") and self.wakes < MOST_CONTINUATIONS
        self.wakes += is_wanted
        return is_wanted

    async def _all(self, agent: Agent, hooks: Sequence[Hook], data: bytes) -> Reply:
        async with self._checkpoints.covering(agent):
            tasks = [asyncio.create_task(self._one(agent, hook, data)) for hook in hooks]
            try:
                return sum(await asyncio.gather(*tasks), Reply())
            finally:
                await stop(*tasks)

    async def _one(self, agent: Agent, hook: Hook, data: bytes) -> Reply:
        folder = hook.runnable.moved(agent.project, Path(agent.spec.folder)).folder
        environment = command_environment(agent.tool_context(), folder) | {"CLAUDE_PROJECT_DIR": str(hook.folder)}
        environment.update(hook.variables)
        try:
            if kept := dict(hook.variables).get("CLAUDE_PLUGIN_DATA"):
                with explained(f"make {kept}"):
                    await asyncio.to_thread(os.makedirs, kept, exist_ok=True)
            async with self._slots:
                reply = reply_of(
                    hook,
                    await run_filter(in_shell(hook.command), data, folder, environment, hook.timeout, is_hook=True),
                )
        except ToolError as error:
            reply = silence(hook, f"did not start. {error}")
        tell_once(agent, reply.faults)
        for message in reply.messages:
            agent.services.emit(Notice(agent.clean(f"{hook.event} hook: {message}")))
        return reply
