"""The plug-in that takes a snapshot around everything that may change the project's files."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.events import Error, Notice
from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.tools import FileChange, ToolOutput
from sythoria_tui.domain.views import Span
from sythoria_tui.features.background.plugin import BackgroundCommand, BackgroundCommands
from sythoria_tui.features.checkpoints.journal import Began
from sythoria_tui.features.checkpoints.snapshots import Snapshots, settle_restores
from sythoria_tui.features.checkpoints.undoing import Undoing
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED
from sythoria_tui.workspace.files.paths import locate
from sythoria_tui.workspace.git.distrust import distrust


class Checkpoints(Plugin):
    def __init__(self, chat: Chat) -> None:
        run = chat.run
        self.snapshots = Snapshots(run.services.store, run.id, run.services.models.secrets)
        self._chat, self._run, self._background = chat, run, chat.plugin(BackgroundCommands)
        self._number = 0  # under which changes are filed now
        self._first: int | None = None  # the number that the turn in progress began with
        self._has_adopted = self._is_deleted = False
        self._calls: dict[Run, Began] = {}  # a run has one call at a time that may change files
        self._commands: dict[BackgroundCommand, asyncio.Task[None]] = {}

    async def undoing(self) -> Undoing:
        run = self._run
        undoing = Undoing(self.snapshots, run.transcript.entries)
        if not self._has_adopted:
            folders = [self._chat.worktree or run.spec.folder, run.record.project, *run.record.earlier_projects]
            await undoing.adopt_earlier(run.services.store, run.id, folders)
            self._has_adopted = True
        return undoing

    async def diff(self, span: Span, number: int) -> list[PendingChange]:
        return await (await self.undoing()).diff(span, number, self._run.services.settings.legacy_encoding)

    @asynccontextmanager
    async def covering(self, run: Run) -> AsyncIterator[None]:
        """For what changes files without being a call. Raises SythoriaError if no snapshot can be stored."""
        if self._first is None:  # it prepares the next turn
            self._advance(len(self._run.transcript.entries) + 1)
        began = await self._begin(run.spec.folder, [], whole=True)
        try:
            yield
        finally:
            await self._end(began)

    def mark(self, run: Run) -> int:
        """Differs whenever a file in the run's folder has changed."""
        turns = self.snapshots.store.history.turns if self.snapshots.store else []
        return hash(repr([turn.chains for turn in turns[-2:] if turn.folder == run.spec.folder]))

    async def commands_ended(self) -> None:
        """Once the background commands have been stopped, waits until their changes are on record."""
        if self._commands:
            await asyncio.wait(self._commands.values())

    async def forget(self, worktree: str) -> None:
        await self.commands_ended()
        with suppress(SythoriaError):  # it only saves room
            if await self.snapshots.exist():
                await self.snapshots.use("drop the worktree's snapshot", lambda store: store.forget(worktree))
                self.snapshots.tidy_soon()

    async def opened(self) -> None:
        self._number = len(self._run.transcript.entries)
        distrust(self._run.project)
        try:
            for notice in await settle_restores():
                self._run.services.emit(Notice(notice))
        except SythoriaError as error:
            self._run.services.emit(Error(str(error)))

    async def user_says(self, text: str) -> str:
        self._advance(len(self._run.transcript.entries) + 1)
        return ""

    async def run_began(self, run: Run) -> None:
        if run.parent:
            return
        if self._first is None:  # it goes on without a new message
            self._advance(len(run.transcript.entries))
        distrust(Path(run.spec.folder))
        tools = await self._chat.toolbox.known(run, run.spec)
        if run.rights.may_write and any(tools[name].effect == "execute" for name in run.spec.tools if name in tools):
            await self.snapshots.prepare(run.spec.folder)

    async def starting(self, call: Call) -> None:
        if call.tool.effect == "read":
            return
        await self._end(self._calls.pop(call.run, None))  # its call was refused after all
        whole = call.scope.kind != "edits"
        paths = [] if whole else await asyncio.to_thread(_edited, call)
        try:
            began = await self._begin(call.run.spec.folder, paths, whole)
        except SythoriaError as error:
            raise ToolError(f"Not run, because it could not be undone. {error}") from error
        if began:
            self._calls[call.run] = began
            await self._tell_if_too_large(began.folder)

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        began = self._calls.pop(call.run, None)
        started = (each for each in self._background.active if each.owner is call.run and each not in self._commands)
        if began and (command := next(started, None)):
            self._commands[command] = asyncio.create_task(self._follow(command, began))
        else:
            await self._end(began, output.change)

    async def run_ended(self, run: Run, report: str) -> None:
        await self._end(self._calls.pop(run, None))
        if run.parent or self._first is None:
            return
        number, self._first = self._first, None
        if self.snapshots.store:
            with suppress(SythoriaError):  # the changes are on record even so
                if line := await (await self.undoing()).line(number):
                    await run.transcript.append(line)

    async def deleted(self) -> None:
        self._is_deleted = True

    async def closed(self) -> None:
        await self.commands_ended()
        try:
            await (self.snapshots.delete() if self._is_deleted else self.snapshots.close())
        except SythoriaError as error:
            self._run.services.emit(Error(str(error)))

    def _advance(self, number: int) -> None:
        self._number = number
        self._first = number if self._first is None else self._first

    async def _begin(self, folder: str, paths: list[str], whole: bool) -> Began | None:
        if not os.path.isdir(folder):  # noqa: ASYNC240 (one stat); the tool tells of it
            return None
        await self.undoing()
        return await self.snapshots.begin(self._number, folder, paths, whole)

    async def _end(self, began: Began | None, reported: FileChange | None = None) -> None:
        if not began:
            return
        try:
            await self.snapshots.end(began, reported)
        except SythoriaError as error:
            await self._run.remark_once(f"{error} Until then nothing more may change your files.")
        self.snapshots.tidy_soon()
        await self._tell_if_too_large(began.folder)

    async def _tell_if_too_large(self, folder: str) -> None:
        if (store := self.snapshots.store) and (why := store.too_large.get(folder)):
            await self._run.remark_once(
                f"{folder} {why}, which is too much for a snapshot. :undo covers only the file tools' edits here."
            )

    async def _follow(self, command: BackgroundCommand, began: Began) -> None:
        await command.told.wait()
        await self._end(began)
        del self._commands[command]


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
