"""Putting commands into their workspace's sandbox."""

import asyncio
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.stages import Stages
from sythoria_tui.agent.workspace import Workspaces
from sythoria_tui.domain.confinement import STEERING, Confinement
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.workspace.files.paths import as_named, followed


class Confining(Stages):
    def __init__(self, workspaces: Workspaces) -> None:
        self._workspaces = workspaces
        self._given: defaultdict[str, list[Confinement]] = defaultdict(list)  # by agent

    @property
    def is_supported(self) -> bool:
        return sys.platform == "linux"

    async def confine(self, call: Call) -> bool:
        """False where the sandbox cannot be used, and then the user has been told why."""
        if not call.context.confinement:
            confinement, notices = await self.attempt(call.agent, call.context)
            call.context = replace(call.context, confinement=confinement)
            for notice in notices:
                await call.agent.lineage()[-1].remark_once(notice)
        return call.context.confinement is not None

    async def attempt(self, agent: Agent, context: ToolContext) -> tuple[Confinement | None, list[str]]:
        """With what the user should know of it."""
        from sythoria_tui.sandbox.bounds import Place
        from sythoria_tui.sandbox.survey import DenyRules

        workspace, deny = agent.workspace, DenyRules(context.denied, context.edit_denied, context.rule_roots)
        sandbox, scanner = workspace.need_sandbox(), workspace.scanner
        place = Place(context.root, context.checkout, context.readable, deny, scanner, lambda: workspace.uncovered)
        try:
            return await uninterrupted(asyncio.to_thread(sandbox.confinement, place)), sandbox.warnings
        except SythoriaError as error:
            fate = "are refused" if agent.services.settings.yes else "need consent"
            return None, [f"Commands {fate}, because the sandbox cannot be used: {error}"]

    async def starting(self, call: Call) -> None:
        if not call.agent.workspace.sandbox or call.tool.effect == "read":
            return
        if call.context.confinement:
            self._given[call.agent.record.id].append(call.context.confinement)
        elif call.scope.kind != "edits" or steers(call.scope.subject, call.context):
            await self.share_the_folder(call.agent)

    async def agent_ended(self, agent: Agent, report: str) -> None:
        if given := self._given.pop(agent.record.id, None):  # its servers go on, and the user is back at work
            await self.share_the_folder(agent, given)

    async def share_the_folder(self, agent: Agent, only: Sequence[Confinement] | None = None) -> None:
        """Someone other than the running commands may now make a hook or a settings file, so it must be left alone."""
        if sandbox := agent.workspace.sandbox:
            await asyncio.to_thread(sandbox.share_the_folder, only)

    async def closing(self) -> None:
        for workspace in self._workspaces:
            await workspace.close_sandbox()


def steers(name: str, context: ToolContext) -> bool:
    """Whether the file holds our settings, hooks or rules, by its own name or through a link."""
    root, named = context.root, as_named(name, context)
    path = followed(named, context)
    parts = [part for each in (named, path) if each.is_relative_to(root) for part in each.relative_to(root).parts]
    linked = (path.is_relative_to(os.path.realpath(root / each)) for each in STEERING)
    return any(part.lower() in STEERING for part in parts) or any(linked)
