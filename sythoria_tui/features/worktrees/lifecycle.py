"""A conversation's worktree, from its creation to its apply or discard. Paths are relative to the project."""

import asyncio
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sythoria_tui.domain.progress import Progress
from sythoria_tui.domain.text import encodable
from sythoria_tui.domain.tools import FileChange
from sythoria_tui.features.checkpoints.comparing import Pair
from sythoria_tui.features.worktrees import catching_up, creation, pending, plan, removal, repository, review
from sythoria_tui.features.worktrees.record import Record, exclusive, home_of, load, root, save
from sythoria_tui.workspace.files.layers import layers_of
from sythoria_tui.workspace.git.distrust import distrust
from sythoria_tui.workspace.git.runner import OUR_EMAIL
from sythoria_tui.workspace.merging.jobs import WorkspaceError, attempt
from sythoria_tui.workspace.merging.scratch import delete, scratch
from sythoria_tui.workspace.merging.versions import parents

WorktreeError = WorkspaceError
_Result = TypeVar("_Result")


class Worktree:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._turn = asyncio.Lock()
        distrust(Path(record.project))
        self.project = Path(record.project)
        self.folder = record.tree.resolve() / record.prefix  # stands for the project
        self.branch = record.name
        self.lacking = tuple(encodable(record.shown(path)) for path in record.lacking)
        self.layers = layers_of(self.folder)  # None where commands cannot have it at the project's path
        self.remarks = ""  # after an apply, on the ignored files that it could not simply bring

    def exists(self) -> bool:
        return self._record.phase == "ready" and self._record.tree.is_dir()

    async def pending(self) -> tuple[str, ...]:
        """The changed paths. A rename counts as two."""

        def work() -> tuple[str, ...]:
            found = pending.scan(self._record)
            left = pending.left_on_branch(self._record)
            return self._shown({*found.present, *found.removed, *found.repositories, *left, *found.ignored.paths()})

        return await self._use("read the worktree", work)

    async def pairs(self) -> list[Pair]:
        return await self._use("read the worktree", lambda: review.pairs(self._record))

    async def track(self, change: FileChange) -> None:
        """Takes note of a file tool's edit, so that it is reviewed and applied even if git ignores the file."""

        def work() -> None:
            path, tree = Path(change.path), self._record.tree.resolve()
            if path.is_relative_to(tree):
                self._record = pending.track(self._record, path.relative_to(tree).as_posix(), change.before)

        await self._use("read the worktree", work)

    async def catch_up(self) -> tuple[str, ...]:
        """Merges in what has changed in the project since. Returns the files whose conflicts are not resolved."""

        def work() -> tuple[str, ...]:
            if not (left := catching_up.unresolved(self._record, pending.scan(self._record).present)):
                before = self._record.base
                with scratch(self._record.home) as folder:
                    self._record = catching_up.catch_up(self._record, folder)
                if self._record.base != before:
                    left = catching_up.unresolved(self._record, pending.scan(self._record).present)
            return self._shown(set(left))

        return await self._use("merge into the worktree", work)

    async def apply(self, by_user: bool = True, only: Collection[str] = (), tidy: bool = True) -> tuple[str, ...]:
        """Merges the changes into the user's files, all or none, then removes the worktree. Returns their paths.

        With `only`, it merges those files and folders, and the worktree goes on with the rest.
        Without `tidy`, the removal, which is slow, is left to `recover`.
        Only the user's own apply replaces an ignored file that was there, unless it is part of a package.
        A cancel takes the changes back. One that comes too late for that is ignored, so the caller learns the truth.
        """
        applied: list[tuple[str, ...]] = []

        def is_wanted(path: str) -> bool:
            shown = path and encodable(self._record.shown(path))
            return bool(shown) and (not only or not {".", *parents(shown), shown}.isdisjoint(only))

        def work() -> None:
            with scratch(self._record.home) as folder, exclusive():
                _take_back_unfinished(self._record)
                planned, brought, merged = plan.make(self._record, folder, by_user, is_wanted)

                def commit() -> None:
                    if only:
                        self._record = pending.settle(self._record, merged, folder / "settled.index")
                    else:
                        self._record = save(self._record, phase="applied")

                if (staging := self._record.transaction.staging).exists():  # a kill left that of an earlier part
                    delete(staging)
                brought.prepare(planned)
                self._record.transaction.carry_out(planned, "apply the worktree", commit)
                applied.append(self._shown(brought.shortened({*planned.writes, *planned.removals})))
                self.remarks = brought.remarks()
                brought.conclude()
            _finish(self._record) if tidy and not only else delete(self._record.transaction.staging)

        try:
            await self._use("apply the worktree", work)
        except (asyncio.CancelledError, WorkspaceError):
            if not applied:  # else only the tidying up is left, which `recover` and `create` take up again
                raise
        return applied[0]

    async def commits(self) -> list[str]:
        """Those that were made in it, oldest first. Our own, which hold the user's uncommitted work, are left out."""

        def work() -> list[str]:
            listing = ("log", "--reverse", "--first-parent", "--no-merges", "--no-show-signature", "--format=%H %ce")
            rows = self._record.git.line(*listing, "HEAD", f"^{self._record.head}", "--").splitlines()
            return [commit for commit, _, committer in (row.partition(" ") for row in rows) if committer != OUR_EMAIL]

        return await self._use("read the worktree", work)

    async def settle(self, paths: Collection[str]) -> None:
        """These files are no longer pending, because the project has the same changes."""

        def work() -> None:
            with scratch(self._record.home) as folder:
                inside = {Path(self._record.prefix, path).as_posix() for path in paths}
                self._record = pending.settle(self._record, inside, folder / "settled.index")

        await self._use("read the worktree", work)

    async def discard(self) -> None:
        def work() -> None:
            _take_back_unfinished(self._record)
            if self.exists():
                with suppress(OSError):  # a discard is how one frees a full disk
                    self._record = save(self._record, phase="discarded")
            removal.remove(self._record)

        async with self._turn:
            await attempt("remove the worktree", work)

    async def _use(self, purpose: str, work: Callable[[], _Result]) -> _Result:
        async with self._turn:
            if not self.exists():
                raise WorkspaceError(f"The worktree at {self._record.tree} is gone. :worktree discard forgets it.")
            if problem := _cut_off(self._record):
                raise WorkspaceError(problem)
            return await attempt(purpose, work)

    def _shown(self, paths: set[str]) -> tuple[str, ...]:
        return tuple(sorted(encodable(self._record.shown(path)) for path in paths))


async def check(project: Path) -> None:
    """Raises where no worktree could be made."""
    await attempt("read the repository", lambda: _usable_repository(project))


async def create(project: Path, owner: str, copy: tuple[str, ...], progress: Progress) -> Worktree:
    """Starts from HEAD plus the uncommitted and untracked files. The ignored ones that `copy` names are copied."""
    loop = asyncio.get_running_loop()
    started: list[Record] = []

    def report(text: str, done: int, total: int) -> None:
        loop.call_soon_threadsafe(progress, text, done, total)

    def work() -> Record:
        found = _usable_repository(project)
        if existing := _settle(owner)[0]:
            raise WorkspaceError(f"There is already a worktree at {existing.tree}. Apply or discard it first.")
        removal.sweep(found.common_dir)
        started.append(creation.draft(found, project, owner))
        return creation.build(started[0], found, copy, report)

    try:
        return Worktree(await attempt("create a worktree", work))
    except BaseException:
        if started:
            with suppress(WorkspaceError):  # the first failure is the one to tell, and `recover` tries again
                await attempt("remove the worktree", lambda: removal.remove(started[0]))
        raise


async def recover(owner: str) -> tuple[Worktree | None, str]:
    """The owner's worktree, if it has one, and a notice of whatever had to be settled first."""
    if not os.path.lexists(home_of(owner)):  # noqa: ASYNC240 (one stat costs less than a thread)
        return None, ""
    record, notice = await attempt("recover the worktree", lambda: _settle(owner))
    return Worktree(record) if record else None, encodable(notice)


async def find(owner: str) -> Worktree | None:
    """For a look at one that its owner may be working in, so nothing is settled."""
    record = await attempt("read the worktree", lambda: load(home_of(owner))) if owner else None
    return worktree if record and (worktree := Worktree(record)).exists() else None


async def settle_applies() -> list[str]:
    """Takes back every apply that was killed, whichever conversation began it. Returns notices."""

    def work() -> list[str]:
        notices = []
        for home in root().glob("*/"):
            with suppress(WorkspaceError):  # a record that cannot be read is told of to its owner
                record = load(home)
                if record and record.phase in ("applying", "applied") and os.path.isdir(record.top):
                    with exclusive():  # a living process has finished by now
                        notices.append(_take_back_unfinished(record))
                        delete(record.transaction.staging)
        return [encodable(notice) for notice in notices if notice]

    if not os.path.lexists(root()):  # noqa: ASYNC240 (one stat costs less than a thread)
        return []
    return await attempt("take back an apply that was cut short", work)


def _usable_repository(project: Path) -> repository.Repository:
    distrust(project)
    found = repository.find(project)
    repository.refuse_ignored_project(found)
    return found


def _settle(owner: str) -> tuple[Record | None, str]:
    home = home_of(owner)
    record = load(home)
    if record is None:
        if kept := next(home.glob("sythoria-*"), None):
            raise WorkspaceError(f"The worktree's record is gone. Copy what you need from {kept}, then delete it.")
        delete(home)
        return None, ""
    if record.phase in ("creating", "applied", "discarded"):
        _finish(record)
        return None, "The worktree's changes were applied in full." if record.phase == "applied" else ""
    notice = ""
    if record.phase == "applying":
        with exclusive():
            notice = _take_back_unfinished(record)
        record = load(home) or record
    if not record.tree.is_dir():
        return None, removal.remove_remains(record)
    for leftover in (*home.glob("scratch-*"), *home.glob("mounts-*"), *home.glob("*.lock")):
        delete(leftover)
    return record, _cut_off(record) or notice


def _take_back_unfinished(record: Record) -> str:
    """Settles an apply that was killed, or that failed again while it was being taken back. Returns a notice."""
    stored = load(record.home)
    if stored is None or stored.phase != "applying":
        return ""
    if not os.path.isdir(stored.top):
        raise WorkspaceError(
            f"An apply was cut short, and {stored.top} is gone. "
            f"Put that folder back, or copy what you need from {stored.home} and delete it."
        )
    left = stored.transaction.take_back(stored.steps)
    return f"An apply to {stored.top} was cut short and taken back. The worktree has every change. {left}".rstrip()


def _finish(record: Record) -> None:
    delete(record.transaction.staging)
    removal.remove(record)


def _cut_off(record: Record) -> str:
    if record.git_dir.is_dir():
        return ""
    return (
        f"The repository at {record.top} was moved, or has forgotten the worktree. Its files are still in "
        f"{record.tree}. Move the repository back, or copy what you need and run :worktree discard."
    )
