"""The plug-in that takes a snapshot around everything that may change the project's files."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.events import Error, Notice
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.domain.tools import FileChange, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.background.plugin import BackgroundCommand, BackgroundCommands
from sythoria_tui.features.checkpoints import applying, comparing
from sythoria_tui.features.checkpoints.comparing import Versions
from sythoria_tui.features.checkpoints.journal import Began, Hand, Left
from sythoria_tui.features.checkpoints.snapshots import Snapshots, settle_restores
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.features.checkpoints.survey import holds_home
from sythoria_tui.features.checkpoints.undoing import Undoing
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED
from sythoria_tui.workspace.files.paths import locate
from sythoria_tui.workspace.git.distrust import distrust

_MOVES_IN = lazy_re(r"""\bmv\s(?:[^;&|\n]{0,500}\s)?["']?(?:[/~$]|\.\./)""")
_REFUSED_WRITE = lazy_re(r"read-?only|resource busy|unable to open database", re.IGNORECASE)


class Checkpoints(Plugin):
    def __init__(self, chat: Chat) -> None:
        agent = chat.agent
        self.snapshots = Snapshots(
            agent.services.store,
            agent.id,
            agent.services.models.secrets,
            lambda folder: agent.services.workspaces.at(folder).scanner,
        )
        self._chat, self._agent, self._background = chat, agent, chat.plugin(BackgroundCommands)
        self.number = 0  # under which changes are filed now: where the turn began in the transcript
        self.before_restore: list[Callable[[], Awaitable[None]]] = []  # for an undo, a redo and their like
        self.after_restore: list[Callable[[], Awaitable[None]]] = []
        self._first: int | None = None  # the number that the turn in progress began with
        self._has_adopted = self._is_deleted = False
        self._calls: dict[Agent, Began] = {}  # an agent has one call at a time that may change files
        self._commands: dict[BackgroundCommand, asyncio.Task[None]] = {}

    async def undoing(self) -> Undoing:
        agent = self._agent
        undoing = Undoing(self.snapshots, agent.transcript.entries)
        if not self._has_adopted:
            folders = [self._chat.worktree or agent.spec.folder, agent.record.project, *agent.record.earlier_projects]
            await undoing.adopt_earlier(agent.services.store, agent.id, folders)
            self._has_adopted = True
            await self._settle_applies()
        return undoing

    def mark(self, agent: Agent) -> int:
        """Grows whenever a turn changes a file in the agent's folder, but for what commands do to ignored ones."""
        return self.snapshots.store.marks[agent.spec.folder] if self.snapshots.store else 0

    async def versions(self, folder: str) -> Versions:
        """Of the standing changes there, but for files that git ignores."""
        await self.undoing()
        read = partial(comparing.versions, folder=folder)
        return await self.snapshots.use("read the snapshots", read) if await self.snapshots.exist() else {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """For work that the user starts without a message. Beside a turn in progress, it is part of that one."""
        if is_own := self._first is None:
            self._advance(len(self._agent.transcript.entries))
        first = self._first
        try:
            yield
        finally:
            if is_own and self._first == first and self._agent.record.state != "running":
                await uninterrupted(self._end_turn())

    @asynccontextmanager
    async def covering(self, agent: Agent) -> AsyncIterator[None]:
        """For what changes files without being a call. Raises SythoriaError if no snapshot can be stored."""
        if self._first is None and not agent.parent:  # it prepares the next turn
            self._advance(len(self._agent.transcript.entries) + 1)
        began = await self._begin(agent)
        try:
            if began:
                await self._guard_what_is_left_out(agent)
            yield
        finally:
            await self._end(began)

    @asynccontextmanager
    async def editing(self, agent: Agent, paths: Sequence[str]) -> AsyncIterator[None]:
        """The same, for what changes these paths alone."""
        began = await self._begin(
            agent, [path for path in paths if not path.endswith("/") and not path.startswith("../")]
        )
        try:
            yield
        finally:
            await self._end(began)

    @asynccontextmanager
    async def applying(self, worktree: str, project: str, is_partial: bool = False) -> AsyncIterator[None]:
        """Around an apply. From then on, what it brought is undone in the project."""
        await self.undoing()
        if not await self.snapshots.exist():
            yield
            return
        record = await self.snapshots.use(
            "store a snapshot", lambda store: applying.begin(store, worktree, project, is_partial)
        )
        try:
            yield
        except BaseException:
            with suppress(SythoriaError):  # it is tried again before the snapshots are next used
                await uninterrupted(self._settle_applies())
            raise
        try:
            purpose = "store a snapshot of the apply, so it cannot be undone yet"
            await uninterrupted(self.snapshots.use(purpose, lambda store: applying.finish(store, record)))
        except SythoriaError as error:
            self._agent.services.emit(Error(str(error)))

    async def commands_ended(self) -> None:
        """Once the background commands have been stopped, waits until their changes are on record."""
        if self._commands:
            await asyncio.wait(self._commands.values())

    async def forget(self, worktree: str, is_discarded: bool | None = None) -> None:
        """Of a worktree that goes. It was discarded by the user, or else a copy of the conversation has it now."""

        def drop(store: ShadowStore) -> None:
            store.forget(worktree)
            if is_discarded is not None:
                store.write(Left(worktree, is_discarded))

        await self.commands_ended()
        with suppress(SythoriaError):  # a discard is how one frees a full disk
            if await self.snapshots.exist():
                await self.undoing()
                await self.snapshots.use("drop the worktree's snapshot", drop)
                self.snapshots.tidy_soon()
                for hear in self.after_restore if is_discarded else ():
                    await hear()

    async def opened(self) -> None:
        self.number = len(self._agent.transcript.entries)
        distrust(self._agent.project)
        try:
            for notice in await settle_restores():
                self._agent.services.emit(Notice(notice))
        except SythoriaError as error:
            self._agent.services.emit(Error(str(error)))

    async def user_says(self, text: str) -> str:
        self._advance(len(self._agent.transcript.entries) + 1)
        return ""

    async def agent_began(self, agent: Agent) -> None:
        if agent.parent:
            return
        if self._first is None:  # it goes on without a new message
            self._advance(len(agent.transcript.entries))
        distrust(Path(agent.spec.folder))
        tools = await self._chat.toolbox.known(agent, agent.spec)
        if agent.rights.may_write and any(
            tools[name].effect == "execute" for name in agent.spec.tools if name in tools
        ):
            await self.snapshots.prepare(agent.spec.folder)

    async def starting(self, call: Call) -> None:
        if call.tool.effect == "read":
            return
        await self._end(self._calls.pop(call.agent, None))  # its call was refused after all
        paths = await asyncio.to_thread(_edited, call) if call.scope.kind == "edits" else None
        writes_outside = not call.context.confinement or bool(self._agent.services.settings.sandbox.writable)
        try:
            began = await self._begin(call.agent, paths, writes_outside and bool(_MOVES_IN.search(call.scope.subject)))
        except SythoriaError as error:
            raise ToolError(f"Not run, because it could not be undone. {error}") from error
        if began:
            self._calls[call.agent] = began
            if paths is None:
                await self._tell_what_is_left_out(call)

    async def after(self, call: Call, output: ToolOutput) -> ToolOutput:
        workspace = call.agent.workspace
        if not (call.context.confinement and workspace.uncovered):
            return output
        is_named = any(
            path.relative_to(workspace.folder).parts[0] in call.scope.subject for path in workspace.uncovered
        )
        if (is_named and output.is_error) or _REFUSED_WRITE.search(output.text[-20_000:]):
            call.addenda.append(
                f"[{_read_only(workspace.uncovered, workspace.folder)}, or you can ask with unsandboxed=true.]"
            )
        return output

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        began = self._calls.pop(call.agent, None)
        started = (each for each in self._background.active if each.owner is call.agent and each not in self._commands)
        if began and (command := next(started, None)):
            self._commands[command] = asyncio.create_task(self._follow(command, began))
        else:
            await self._end(began, output.change)

    async def agent_ended(self, agent: Agent, report: str) -> None:
        await self._end(self._calls.pop(agent, None))
        if not agent.parent:
            await self._end_turn()

    async def deleted(self) -> None:
        self._is_deleted = True

    async def closed(self) -> None:
        await self.commands_ended()
        try:
            await (self.snapshots.delete() if self._is_deleted else self.snapshots.close())
        except SythoriaError as error:
            self._agent.services.emit(Error(str(error)))

    def _advance(self, number: int) -> None:
        self.number = number
        self._first = number if self._first is None else self._first

    async def _end_turn(self) -> None:
        number, self._first = self._first, None
        if self.snapshots.store and number is not None:
            with suppress(SythoriaError):  # it is recorded later, by the files' times
                await self.snapshots.use("record what has changed", ShadowStore.end_turn)
                if line := await (await self.undoing()).line(number, self._agent.services.settings.legacy_encoding):
                    await self._agent.transcript.append(line)

    async def _settle_applies(self) -> None:
        if await self.snapshots.exist():
            await self.snapshots.use("read the snapshots", lambda store: applying.settle(store, self._chat.worktree))

    async def _begin(self, agent: Agent, paths: list[str] | None = None, may_move_in: bool = False) -> Began | None:
        """Without paths, any file may change."""
        folder = agent.spec.folder
        if agent.spec.kind == "builder":  # only its landing can be undone
            return None
        if not os.path.isdir(folder):  # noqa: ASYNC240 (one stat); the tool tells of it
            return None
        await self.undoing()
        aside = bool(agent.parent) and folder not in (self._chat.folder, self._agent.spec.folder)
        by: Hand = "command" if paths is None else "edit"
        wish = Began("", self.number, folder, paths is None, by=by, aside=aside, may_move_in=may_move_in)
        return await self.snapshots.begin(wish, paths or ())

    async def _end(self, began: Began | None, reported: FileChange | None = None) -> None:
        if not began:
            return
        try:
            await self.snapshots.end(began, reported)
        except SythoriaError as error:
            await self._agent.remark_once(f"{error} Until then nothing more may change your files.")
        self.snapshots.tidy_soon()

    async def _guard_what_is_left_out(self, agent: Agent) -> dict[Path, str]:
        """The sandbox keeps it read-only."""
        workspace, since = agent.workspace, self.number if self._first is None else self._first
        allowed = [name for name in self._agent.services.settings.sandbox.writable if "\0" not in name]

        def find(store: ShadowStore) -> dict[Path, str]:
            found = store.left_out(str(workspace.folder), since)
            writable = [os.path.realpath(os.path.expanduser(name)) for name in allowed]
            places = {workspace.folder / path: why for path, why in found.items()}
            return {place: why for place, why in places.items() if not any(map(place.is_relative_to, writable))}

        workspace.uncovered = await self.snapshots.use("read the snapshots", find)
        return workspace.uncovered

    async def _tell_what_is_left_out(self, call: Call) -> None:
        workspace = call.agent.workspace
        if holds_home(workspace.folder):
            await self._agent.remark_once(
                f"{workspace.folder} holds your home folder, which is too much for a snapshot. "
                ":undo covers only the file tools' edits here."
            )
        left_out = await self._guard_what_is_left_out(call.agent)
        if left_out and call.context.confinement:
            await self._agent.remark_once(f"{_read_only(left_out, workspace.folder)}.")
        elif left_out:
            await self._agent.remark_once(
                f"{_listed(left_out, workspace.folder)}, so :undo cannot take back a change there."
            )

    async def _follow(self, command: BackgroundCommand, began: Began) -> None:
        await command.told.wait()
        await self._end(began)
        del self._commands[command]


def _listed(left_out: dict[Path, str], folder: Path) -> str:
    named = [f"{path.relative_to(folder).as_posix()} {why}" for path, why in list(left_out.items())[:5]]
    return encodable(one_line("; ".join(named), 600)) + f"; {len(left_out) - 5} more are left out" * (len(left_out) > 5)


def _read_only(left_out: dict[Path, str], folder: Path) -> str:
    return (
        f"{_listed(left_out, folder)}. A change there could not be undone, so it is read-only in the sandbox. "
        "Its full path under [sandbox] writable in config.toml allows changes"
    )


def _edited(call: Call) -> list[str]:
    """The file that an edit is about to change. None where the tool is going to refuse it."""
    try:
        path = locate(call.scope.subject, call.context, writing=True)
    except ToolError:
        return []
    if os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) <= LARGEST_EDITED):
        return []
    return [path.relative_to(call.context.root).as_posix()] if path != call.context.root else []


PLUGINS = (Checkpoints,)
