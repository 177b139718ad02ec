"""Undo, redo and diff for one conversation, and what the user is told of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sythoria_tui.domain.card import FileLines
from sythoria_tui.domain.entries import Changed, Entry
from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import counted, encodable
from sythoria_tui.domain.views import Span
from sythoria_tui.features.checkpoints import all_stores, earlier
from sythoria_tui.features.checkpoints.history import History, Turn
from sythoria_tui.features.checkpoints.journal import Applied, Change, Held, Restored
from sythoria_tui.features.checkpoints.snapshots import Snapshots
from sythoria_tui.features.checkpoints.store import ShadowStore, changes_between
from sythoria_tui.features.checkpoints.timeline import Timeline, files_of, nth_last
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.plan import first
from sythoria_tui.workspace.merging.versions import parents

T = TypeVar("T")
_GONE = (
    f"their snapshots are gone. They are kept for {all_stores.KEPT_DAYS} days or until room runs out, "
    "and a fork of a conversation has none"
)


@dataclass(frozen=True)
class Report:
    amount: str  # such as "3 files"
    listing: str


class Undoing:
    def __init__(self, snapshots: Snapshots, entries: Sequence[Entry]) -> None:
        self._snapshots, self._entries = snapshots, entries

    async def adopt_earlier(self, database: Store, owner: str, folders: Sequence[str]) -> None:
        """Takes over the undo data of version 0.1, unless that has been done."""
        if not (edits := earlier.standing_edits(self._entries)):
            return
        if await self._snapshots.use("read the snapshots", lambda store: not store.history.turns):
            keys = {edit.before for edit in edits if edit.before}
            contents = {key: data for key in keys if (data := await database.get(owner, key)) is not None}
            await self._snapshots.use("store a snapshot", lambda store: earlier.adopt(store, edits, contents, folders))

    async def ask(self, question: Callable[[Timeline], T]) -> T:
        entries = list(self._entries)

        def answer(store: ShadowStore) -> T:
            store.catch_up()
            return question(Timeline(store.history, entries))

        if await self._snapshots.exist():
            return await self._snapshots.use("read the snapshots", answer)
        return question(Timeline(History(), entries))

    async def undo(self) -> Report:
        if turns := await self.ask(Timeline.last):
            return await self._undo(turns)
        if await self.ask(lambda timeline: timeline.is_pruned(0)):
            raise WorkspaceError(f"The earlier turns cannot be undone: {_GONE}.")
        lost = _lost(await self.ask(lambda timeline: timeline.since(0)))
        raise WorkspaceError(f"There are no changes to undo. {lost}".strip())

    async def rewind(self, back: int) -> Report | None:
        """To before the Nth last turn. None if no file has changed since."""
        number = nth_last(self._entries, back).number
        turns, is_pruned = await self.ask(lambda timeline: (timeline.since(number), timeline.is_pruned(number)))
        if is_pruned:
            raise WorkspaceError(f"Nothing was changed. The files cannot go back that far: {_GONE}.")
        return await self._undo(turns) if any(turn.chains for turn in turns) else None

    async def redo(self) -> Report:
        if not (undo := await self.ask(Timeline.last_undo)):
            raise WorkspaceError("There is nothing to redo.")
        return _report(await self._snapshots.use("restore the files", lambda store: store.redo(undo)), "")

    async def diff(self, span: Span, number: int, legacy: str) -> list[PendingChange]:
        if not (turns := await self.ask(lambda timeline: timeline.spanned(span, number))):
            return []
        return await self._snapshots.use("compare the snapshots", lambda store: store.diff(turns, legacy))

    async def line(self, number: int) -> Changed | None:
        """For the turn that began here, and is ending."""
        turns = await self.ask(lambda timeline: timeline.since(number))
        if not any(turn.chains for turn in turns):
            return None
        files, added, removed = await self._snapshots.use("compare the snapshots", lambda store: store.counts(turns))
        changes = await self._snapshots.use("compare the snapshots", lambda store: store.diff(turns, "latin-1"))
        paths = tuple(FileLines(encodable(change.path), change.added, change.removed) for change in changes)
        return Changed(turn=number, files=files, added=added, removed=removed, paths=paths) if files else None

    async def files_since(self, back: int) -> str:
        number = nth_last(self._entries, back).number
        return _listing(await self.ask(lambda timeline: files_of(timeline.since(number))))

    async def before_apply(self, project: str, pending: Sequence[str]) -> dict[str, Held | None]:
        """Stores the user's own version of each file that an apply is about to change."""
        paths = [each for path in pending if not path.startswith("../") for each in (*parents(path), path)]

        def hold(store: ShadowStore) -> dict[str, Held | None]:
            store.catch_up()
            changed = {path for turn in store.history.kept for path in turn.chains}
            return store.hold(project, (path for path in paths if path in changed), strict=False)

        return await self._snapshots.use("store a snapshot", hold) if await self._snapshots.exist() else {}

    async def after_apply(self, worktree: str, project: str, before: dict[str, Held | None]) -> None:
        """From here on the worktree's turns are undone in the project."""

        def record(store: ShadowStore) -> None:
            after = store.hold(project, before, before, strict=False)
            store.write(Applied(worktree, project, changes_between(before, after)))

        if await self._snapshots.exist():
            await self._snapshots.use("store a snapshot of the apply, so it cannot be undone", record)

    async def _undo(self, turns: list[Turn]) -> Report:
        changing = [turn for turn in turns if turn.chains]
        return _report(await self._snapshots.use("restore the files", lambda store: store.undo(changing)), _lost(turns))


def _report(done: Sequence[Restored], remark: str) -> Report:
    changes = [change for each in done for change in each.changes]
    files = [change for change in changes if any(held and not held.is_folder for held in (change.before, change.after))]
    lines = [_line(change, "" if files else "/") for change in files or changes]
    amount = counted(len(lines), "folder" if lines and not files else "file")
    return Report(amount, f"{_listing(lines) or 'The files were like that already.'}\n{remark}".strip())


def _line(change: Change, slash: str) -> str:
    return change.path + slash + (" (removed)" if not change.after else "" if change.before else " (brought back)")


def _listing(lines: Iterable[str]) -> str:
    return encodable("\n".join(first(lines)))


def _lost(turns: Sequence[Turn]) -> str:
    names = ", ".join(first({path for turn in turns for path in turn.lost} - files_of(turns)))
    return names and encodable(f"These cannot come back, as they are ignored, secret, unreadable or too large: {names}")
