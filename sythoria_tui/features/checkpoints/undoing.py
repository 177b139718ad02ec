"""Undo, redo and diff for one conversation, and what the user is told of them."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct

from sythoria_tui.domain.card import FileLines
from sythoria_tui.domain.entries import Changed, Entry
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import counted, encodable, one_line
from sythoria_tui.features.checkpoints import all_stores, comparing, earlier, taking_back
from sythoria_tui.features.checkpoints.coverage import by_product
from sythoria_tui.features.checkpoints.history import History, Turn, chained, changes_of, files_in
from sythoria_tui.features.checkpoints.journal import Change, Hand, Held
from sythoria_tui.features.checkpoints.snapshots import Snapshots
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.features.checkpoints.taking_back import Outcome
from sythoria_tui.features.checkpoints.timeline import Timeline, files_of, nth_last
from sythoria_tui.protocol.undo import Undoable
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.plan import first
from sythoria_tui.workspace.merging.versions import parents

T = TypeVar("T")
_MOST_ALIKE = 8
_GONE = (
    f"their snapshots are gone. They are kept for {all_stores.KEPT_DAYS} days or until room runs out, "
    "and a fork of a conversation has none"
)


class Report(Struct, frozen=True):
    amount: str  # such as "3 files"
    listing: str
    outcome: Outcome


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

    async def turns(self, back: int) -> list[Turn]:
        """Those that go back before the Nth last turn, or with 0 those of an undo."""
        if not back:
            if turns := await self.ask(Timeline.last):
                return turns
            if await self.ask(lambda timeline: timeline.is_pruned(0)):
                raise WorkspaceError(f"The earlier turns cannot be undone: {_GONE}.")
            raise WorkspaceError(f"There are no changes to undo.\n{_apart(await self.late(0))}".strip())
        number = nth_last(self._entries, back).number
        turns, is_pruned = await self.ask(lambda timeline: (timeline.since(number), timeline.is_pruned(number)))
        if is_pruned:
            raise WorkspaceError(f"Nothing was changed. The files cannot go back that far: {_GONE}.")
        return turns

    async def late(self, number: int) -> list[Turn]:
        """What changed after the turns from this one on, while their commands still ran."""
        return await self.ask(lambda timeline: timeline.remaining(number, late=True))

    async def undo(self, back: int = 0, but: Collection[str] = (), also: Collection[str] = ()) -> Report | None:
        """`also` names files that changed after their turn. None if no file has changed since."""
        if not (turns := [turn for turn in await self.turns(back) if turn.standing]):
            return None
        late = await self.late(turns[0].number)
        kept = named_in(turns, but, "Those turns")
        singly = [
            (turn, paths) for turn in late if (paths := {path for path in turn.standing if encodable(path) in also})
        ]
        outcome = await self._snapshots.use(
            "restore the files", lambda store: taking_back.undo(store, turns, kept, singly)
        )
        lost = ", ".join(first({path for turn in turns for path in turn.lost} - files_of(turns)))
        return _report(outcome, lost and f"These cannot come back, as no snapshot holds them: {lost}", _apart(late))

    async def undo_paths(self, names: Collection[str]) -> Report:
        """All that the conversation did to these files and folders. A late change goes only by its own name."""
        turns, late = await self.ask(Timeline.remaining), await self.late(0)
        apart = {name for name in names if any(name in turn.standing for turn in late)} - named_in(turns, names)
        paths = named_in(turns, [name for name in names if name not in apart], "This conversation")
        chosen = (*((turn, paths) for turn in turns), *((turn, apart) for turn in late))
        undo = partial(taking_back.undo_singly, chosen=chosen, what="them")
        return _report(await self._snapshots.use("restore the files", undo))

    async def preview(self, back: int) -> list[Undoable]:
        turns = await self.turns(back)
        late = await self.late(turns[0].number) if turns else []
        edited, found = {path for turn in turns for path in turn.edited}, []
        for some in (turns, late):
            chains, wanted = chained(changes_of(some)), files_of(some)
            for path in sorted(wanted.intersection(chains)):
                by: Hand = "late" if some is late else "edit" if path in edited else "command"
                change = Change(path, chains[path][0].before, chains[path][-1].after)
                found.append(Undoable(encodable(path), by, _effect(change.after, change.before)))
        made = (path for turn in turns for path in files_in(turn.standing) if turn.is_by_product(path))
        found += (Undoable(encodable(name), "command") for name in sorted(set(map(by_product, made)) - {""}))
        return sorted(found, key=lambda each: ("command", "edit", "late").index(each.by))

    async def redo(self, after_each: Callable[[Outcome], Awaitable[None]]) -> Report:
        """An undo that reached several folders comes back one folder at a time."""
        whole, follows = Outcome(), ""
        while (undo := await self.ask(Timeline.last_undo)) and (not whole.done or undo.name == follows):
            outcome = await self._snapshots.use("restore the files", partial(taking_back.redo, undone=undo))
            await after_each(outcome)
            whole, follows = Outcome(whole.done + outcome.done, whole.stays | outcome.stays), undo.follows
        if not whole.done:
            raise WorkspaceError("There is nothing to redo.")
        return _report(whole)

    async def line(self, number: int, legacy: str) -> Changed | None:
        """For the turn that began here, and is ending."""
        turns = await self.ask(lambda timeline: timeline.since(number))
        wanted = files_of(turns)
        changes = [each for path, chain in chained(changes_of(turns)).items() if path in wanted for each in chain]

        def count(store: ShadowStore) -> tuple[FileLines, ...]:
            sums: dict[str, tuple[int, int]] = {}
            for pair in comparing.pairs_of(store, changes):
                lines, (added, removed) = comparing.lines_of(pair, legacy), sums.get(pair.path, (0, 0))
                more, fewer = lines.counts if lines else (0, 0)
                sums[pair.path] = added + more, removed + fewer
                sums |= {pair.old_path: (0, 0)} if pair.old_path else {}
            return tuple(FileLines(encodable(path), *sums[path]) for path in sorted(sums))

        if not changes or not (paths := await self._snapshots.use("compare the snapshots", count)):
            return None
        added, removed = sum(each.added for each in paths), sum(each.removed for each in paths)
        return Changed(turn=number, files=len(paths), added=added, removed=removed, paths=paths)

    async def files_since(self, back: int) -> str:
        number = nth_last(self._entries, back).number
        return _listing(await self.ask(lambda timeline: files_of(timeline.since(number))))


def named_in(turns: Iterable[Turn], names: Collection[str], who: str = "") -> set[str]:
    """The changed paths that are, or lie in, one of these. With `who`, a name that has none is refused."""
    found, wanted, unused = set[str](), set(names), set(names)
    for path in {path for turn in turns for path in turn.standing}:
        if matches := {".", *parents(shown := encodable(path)), shown} & wanted:
            found.add(path)
            unused -= matches
    if who and unused:
        raise WorkspaceError(
            f"{who} left no change to {one_line(', '.join(sorted(unused)), 200)}. :diff lists the files."
        )
    return found


def _report(outcome: Outcome, *remarks: str) -> Report:
    changes = outcome.changes
    files = [change for change in changes if any(held and (held.why or not held.is_folder) for held in change.sides)]
    lines = [_line(change, "" if files else "/") for change in files or changes]
    amount = counted(len(lines), "folder" if lines and not files else "file")
    listing = _listing(lines) or "The files were like that already." * (not outcome.stays)
    return Report(amount, encodable("\n".join(filter(None, [listing, _stays(outcome), *remarks]))), outcome)


def _line(change: Change, slash: str) -> str:
    return change.path + slash + (f" ({effect})" if (effect := _effect(*change.sides)) else "")


def _effect(now: Held | None, then: Held | None) -> str:
    return "removed" if not then else "" if now else "brought back"


def _listing(lines: Iterable[str]) -> str:
    return encodable("\n".join(first(lines)))


def _stays(outcome: Outcome) -> str:
    alike: dict[str, list[str]] = {}
    for path, fate in sorted(outcome.stays.items()):
        alike.setdefault(fate, []).append(path)
    lines = [f"{path} {fate}" for fate, paths in alike.items() for path in paths[:_MOST_ALIKE]]
    more = len(outcome.stays) - len(lines)
    return encodable("\n".join([*lines, *[f"The same goes for {more:,} more."] * bool(more)]))


def _apart(late: Iterable[Turn]) -> str:
    paths = {path for turn in late for path in files_in(turn.standing) if not turn.is_by_product(path)}
    names = ", ".join(first(paths))
    return names and f"Left alone, as they changed after the turn had ended: {names}. :undo PATH takes one back."
