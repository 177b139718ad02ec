"""A conversation's hold on its worktree."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Error, Notice, Status
from sythoria_tui.domain.records import new_id
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.tools import ToolOutput
from sythoria_tui.domain.waiting import stop, uninterrupted
from sythoria_tui.features.worktrees.lifecycle import Worktree, WorktreeError, create, recover, settle_applies


class Isolation(Plugin):
    def __init__(self, chat: Chat) -> None:
        self.worktree: Worktree | None = None
        self.pending: tuple[str, ...] = ()  # as last counted
        self._chat, self._agent, self._tree = chat, chat.agent, chat.tree
        self._changed = chat.services.status_changed
        self._counting: asyncio.Task[None] | None = None
        self._stale = False
        self._has_written = False  # since the last count began
        self._counted_at = -1  # the scanner's version then
        self.keepers: list[Callable[[], str]] = []  # each says what still needs the chat's folder, if anything does
        self._entered: dict[str, Worktree] = {}  # by folder

    def status(self, status: Status) -> Status:
        return replace(status, pending=len(self.pending))

    async def opened(self) -> None:
        """Finds the worktree that an earlier process left."""
        try:
            await self.current()
            for notice in await settle_applies():
                self._agent.services.emit(Notice(notice))
        except SythoriaError as error:
            self._agent.services.emit(Error(str(error)))
        self.recount()

    async def current(self) -> Worktree | None:
        owner = self._agent.record.worktree
        if owner and not (self.worktree and self.worktree.exists()):
            found, notice = await recover(owner)
            self._hold(found)
            if notice:
                self._agent.services.emit(Notice(notice))
            if not self.worktree:
                self.forget()
        return self.worktree

    async def turn_begins(self) -> None:
        """Without its worktree the turn fails, as its edits would land in the user's checkout."""
        agent = self._agent
        if await self.current() or not agent.record.isolated:
            return
        agent.doing("Creating a worktree")
        agent.transcript.update(worktree=new_id(8))
        await agent.transcript.append()  # first, so that a crash leaves nothing without an owner
        project, copy = Path(agent.record.project), agent.services.settings.worktree_copy
        try:
            self._hold(worktree := await create(project, agent.record.worktree, copy, agent.doing))
        except WorktreeError as error:
            raise WorktreeError(f"{error} To work in the project itself: :worktree off, then :retry.") from error
        if lacks := _lacks(worktree):
            await agent.remark(f"{lacks} What you list under worktree_copy in config.toml is copied into the next one.")

    def briefing(self, agent: Agent) -> str:
        lacks = _lacks(worktree) if (worktree := self._entered.get(agent.spec.worktree or "")) else ""
        return f"[{lacks}]" if lacks else ""

    def enter(self, worktree: Worktree) -> None:
        """Runs may work in it from now on. The chat's own needs no such call."""
        self._entered[str(worktree.folder)] = worktree

    def leave(self, worktree: Worktree) -> None:
        self._entered.pop(str(worktree.folder), None)

    async def paths(self) -> tuple[str, ...]:
        """What is pending now."""
        worktree = await self.current()
        paths = await worktree.pending() if worktree else ()
        self.pending = paths
        self._changed()
        return paths

    def refuse_if_kept(self, what: str) -> None:
        if why := next(filter(None, (keeper() for keeper in self.keepers)), ""):
            raise WorktreeError(f"Cannot {what}: {why}")

    async def refuse_if_pending(self, what: str) -> None:
        self.refuse_if_kept(what)
        if paths := await self.paths():
            raise WorktreeError(
                f"Cannot {what}: the worktree holds changes to {counted(len(paths), 'file')} "
                f"({one_line(', '.join(paths[:20]), 200)}). Run :worktree apply or :worktree discard first."
            )

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        if not call.agent.spec.worktree:
            return
        if (worktree := self._entered.get(call.agent.spec.worktree)) and (change := output.change):
            try:
                await worktree.track(change)
            except WorktreeError as error:
                await self._agent.remark(str(error), error=True)
        self._has_written = True
        if self.worktree and output.change and not self._is_pending(output.change.path):
            self.recount()

    async def stepping(self, course: Course) -> None:
        """A count runs `git status`. The snapshot after each command has had the scanner look already."""
        if self._has_written and self.worktree and self._scanned() != self._counted_at:
            self.recount()

    def recount(self) -> None:
        self._stale, self._has_written, self._counted_at = True, False, self._scanned()
        if self.worktree and (not self._counting or self._counting.done()):
            self._counting = asyncio.create_task(self._count())

    async def agent_ended(self, agent: Agent, report: str) -> None:
        if self._has_written:  # the scanner does not look among installed packages
            self.recount()
        if self._counting and not agent.parent:
            await asyncio.wait([self._counting])

    async def discard(self) -> None:
        if worktree := await self.current():
            await uninterrupted(worktree.discard())
        self.forget()

    def forget(self) -> None:
        self._hold(None)
        self.pending = ()
        self._agent.transcript.update(worktree="")
        self._changed()

    async def deleted(self) -> None:
        await self.discard()

    async def closed(self) -> None:
        """A worktree with nothing in it goes, unless a child that can be resumed works there."""
        await stop(self._counting)
        needed = any(
            agent.spec.worktree and agent.record.state == "interrupted" for agent in self._tree.children.values()
        )
        with suppress(SythoriaError):  # in doubt it stays
            self.refuse_if_kept("remove the worktree")
            if self.worktree and not needed and not await self.paths():
                await self.discard()

    def _hold(self, worktree: Worktree | None) -> None:
        if self.worktree:
            self.leave(self.worktree)
        if worktree:
            self.enter(worktree)
        self.worktree, self._chat.worktree = worktree, str(worktree.folder) if worktree else ""

    def _scanned(self) -> int:
        return self._agent.services.workspaces.at(self._chat.worktree).scanner.version if self.worktree else -1

    def _is_pending(self, path: str) -> bool:
        return Path(path).as_posix().removeprefix(f"{Path(self._chat.worktree).as_posix()}/") in self.pending

    async def _count(self) -> None:
        while self._stale and self.worktree:
            self._stale = False
            with suppress(WorktreeError):  # the commands that need the truth report it
                self.pending = await self.worktree.pending()
            self._changed()


def _lacks(worktree: Worktree) -> str:
    names = one_line(", ".join(worktree.lacking), 300)
    lacking = f"The worktree lacks the project's {names}. Commands that need any of it will fail." * bool(names)
    if (layers := worktree.layers) and layers.read_only and layers.beneath:
        fixed = one_line(", ".join(layers.beneath), 300)
        return f"This system has no overlays, so these are read-only in the worktree: {fixed}. {lacking}".strip()
    return f"The worktree could not be mounted at the project's path. {lacking}" if names and not layers else lacking


PLUGINS = (Isolation,)
