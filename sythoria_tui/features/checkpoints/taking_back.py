"""What an undo or a redo does to the store: which changes go back, in which folders, and which must stay."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.features.checkpoints import all_stores, restoring
from sythoria_tui.features.checkpoints.comparing import Content, pairs_of
from sythoria_tui.features.checkpoints.history import Turn, chained, changes_of
from sythoria_tui.features.checkpoints.journal import Applied, Change, Restored
from sythoria_tui.features.checkpoints.restoring import Care
from sythoria_tui.features.checkpoints.store import ShadowStore, new_name
from sythoria_tui.features.checkpoints.survey import ignored_among
from sythoria_tui.workspace.files.times import file_time
from sythoria_tui.workspace.git.branch import current_branch
from sythoria_tui.workspace.merging.jobs import WorkspaceError, locked
from sythoria_tui.workspace.merging.plan import first
from sythoria_tui.workspace.merging.scratch import scratch
from sythoria_tui.workspace.merging.versions import parents

_MOST_SHRINKING, _SMALLEST_COPY = 4096, 32  # by which compression may make a copy smaller, and to how many bytes


@dataclass
class Outcome:
    done: list[Restored] = field(default_factory=list)
    stays: dict[str, str] = field(default_factory=dict)  # paths left as they are, each with words to follow it

    @property
    def changes(self) -> list[Change]:
        return [change for each in self.done for change in each.changes]


def undo(
    store: ShadowStore, turns: Sequence[Turn], but: Collection[str] = (), singly: Sequence[tuple[Turn, set[str]]] = ()
) -> Outcome:
    """Takes back these turns except for the paths in `but`, and single paths of other turns."""
    but = _with_other_names(store, turns, but)
    parts = [*((turn, turn.standing.keys() - but) for turn in turns), *singly]
    parts.sort(key=lambda part: (part[0].number, part[0].place))
    wanted = []
    for folder in dict.fromkeys(turn.folder for turn, _ in reversed(parts)):
        here = [(turn, paths) for turn, paths in parts if turn.folder == folder]
        _refuse_other_branch(folder, here[-1][0].branch)
        narrowed = [dataclasses.replace(turn, gone=turn.chains.keys() - paths) for turn, paths in here]
        record = Restored(
            "",
            folder,
            undone=[turn.place for turn in turns if turn.folder == folder],
            changes=[change for chain in store.history.chains(narrowed).values() for change in chain],
            kept=sorted(but),
            taken=[(turn.place, sorted(paths)) for turn, paths in singly if turn.folder == folder],
        )
        wanted.append((record, _care(store, [turn for turn, _ in here], is_named=not turns)))
    return restore(store, wanted)


def undo_singly(store: ShadowStore, chosen: Sequence[tuple[Turn, set[str]]], what: str) -> Outcome:
    """Of each turn, those of the paths that it has. Refused unless any of them goes back."""
    turns = [turn for turn, _ in chosen if not turn.is_late]
    own = _with_other_names(store, turns, {path for turn, paths in chosen if not turn.is_late for path in paths})
    own |= _emptied(turns, own)
    singly = [
        (turn, some) for turn, paths in chosen if (some := turn.standing.keys() & (paths if turn.is_late else own))
    ]
    if not (outcome := undo(store, [], (), singly)).done:
        fates = [f"{path} {fate}." for path, fate in outcome.stays.items()] or [f"No snapshot holds {what}."]
        raise WorkspaceError("\n".join(["Nothing was changed.", *first(fates)]))
    return outcome


def put(
    store: ShadowStore,
    folder: str,
    turns: Sequence[Turn],
    sides: Mapping[str, tuple[Content | None, Content | None]],
    is_all: bool,
) -> Outcome:
    """Turns each file from its first version into its second. With `is_all`, the turns have no change left in them."""
    _refuse_other_branch(folder, turns[-1].branch if turns else "")
    changes = [
        Change(path, *(store.keep(side.data, side.mode) if side else None for side in (wanted, now)))
        for path, (now, wanted) in sides.items()
    ]
    folders = _emptied(turns, sides.keys()) if is_all else set()
    changes += (change for change in changes_of(turns) if change.path in folders)
    taken = [(turn.place, sorted(turn.standing.keys() & {*sides, *folders})) for turn in turns if is_all]
    record = Restored("", folder, changes=changes, taken=[each for each in taken if each[1]], amends=not is_all)
    moved_in = {path for turn in turns for path in turn.moved_in} if is_all and len(sides) == 1 else ()
    if not (outcome := restore(store, [(record, Care(moved_in))])).done:
        raise WorkspaceError(" ".join(["Nothing was changed:", *map(" ".join, outcome.stays.items())]) + ".")
    return outcome


def _with_other_names(store: ShadowStore, turns: Sequence[Turn], paths: Collection[str]) -> set[str]:
    """A rename goes back whole or stays whole, as half of one would leave the file under neither name."""
    chains = chained(changes_of(turns)) if paths else {}
    ends = (Change(path, chain[0].before, chain[-1].after) for path, chain in chains.items())
    lone = [change for change in ends if not all(change.sides)]
    pairs = pairs_of(store, lone) if any(change.path in paths for change in lone) else []
    names = ({pair.path, pair.old_path} for pair in pairs if pair.old_path)
    return set(paths).union(*(both for both in names if not both.isdisjoint(paths)))


def _emptied(turns: Sequence[Turn], paths: Collection[str]) -> set[str]:
    """The folders above these paths in which the turns changed nothing else."""
    changed, above = {path for turn in turns for path in turn.standing}, {x for path in paths for x in parents(path)}
    return (above & changed).difference(*map(parents, changed.difference(paths, above)))


def redo(store: ShadowStore, undone: Restored) -> Outcome:
    _refuse_other_branch(undone.folder, undone.branch)
    return restore(store, [(Restored("", undone.folder, [], undone.changes, redoes=undone.name), Care())])


def echo(store: ShadowStore, changes: Sequence[Change], project: str, worktree: str) -> list[str]:
    """Does in a worktree what was done in the project that it started from. Returns the paths that it changed."""
    ignored = set(ignored_among(Path(project), (change.path for change in changes)))  # it sees those as they are
    changes = [change for change in changes if change.path not in ignored]
    care = Care(optional={change.path for change in changes})
    done = restore(store, [(Restored("", worktree, changes=_inverted(changes), is_echo=True), care)])
    return [change.path for change in done.changes]


def move(store: ShadowStore, old: str, new: str) -> None:
    """Files a lost worktree's turns under another folder. Where a copy of the conversation has it, their changes
    are first made there too."""
    if replay := old in store.history.left:
        turns = [turn for turn in store.history.kept if turn.folder == old and not turn.is_late]
        restore(store, [(Restored("", new, changes=_inverted(changes_of(turns)), is_echo=True), Care())])
    dropped = (
        [] if replay else sorted({path for turn in store.history.kept for path in turn.standing if turn.folder == old})
    )
    store.write(Applied(old, new, [], new_name(), dropped=dropped, branch=current_branch(new)))


def restore(store: ShadowStore, wanted: Sequence[tuple[Restored, Care]]) -> Outcome:
    """Each record comes with the changes to take back. No folder changes unless every one is free of conflicts."""
    all_stores.settle(store.home.parent)
    outcome, now = Outcome(), file_time()
    with scratch(store.home) as folder, locked(store.home.parent):
        planner = restoring.Planner(store.objects, store.contents, folder)
        plans = [planner.plan(Path(record.folder), chained(record.changes), care) for record, care in wanted]
        for (record, _), planned in zip(wanted, plans, strict=True):
            outcome.stays |= planned.stays
            if not record.undone and not record.redoes and planned.stays and not planned.changes:
                continue
            record = replace(
                record,
                name=f"sythoria-{new_name()}",
                changes=planned.changes,
                kept=sorted({each for path in (*record.kept, *planned.stays) for each in (*parents(path), path)}),
                taken=[(place, sorted(set(paths) - planned.stays.keys())) for place, paths in record.taken],
                follows=outcome.done[-1].name if outcome.done else "",
                branch=current_branch(record.folder),
                at=now,
            )
            restoring.carry_out(planned, record, store.journal, store.history.take)
            outcome.done.append(record)
    store.note_restored()
    return outcome


def _care(store: ShadowStore, turns: Sequence[Turn], is_named: bool) -> Care:
    moved_in = {path for turn in turns for path in turn.moved_in}
    if is_named:
        return Care(moved_in)
    chains = chained(changes_of(turns))
    by_products = {path for turn in turns for path in turn.chains if turn.is_by_product(path)}
    made = {path for path, chain in chains.items() if not chain[0].before}.difference(*(each.edited for each in turns))
    since = [turn for turn in store.history.kept if turn.number >= turns[0].number and turn.folder == turns[0].folder]
    smallest = _smallest_copy(since) if moved_in <= chains.keys() else _SMALLEST_COPY
    return Care(
        moved_in,
        {path for path in made - by_products if smallest and _size(turns[0].folder, path) >= smallest},
        by_products | {path for turn in turns for path in turn.ignored & made},
    )


def _smallest_copy(turns: Iterable[Turn]) -> int:
    """The fewest bytes that could hold something which these turns destroyed and no snapshot has. 0 without any."""
    changes = [change for turn in turns for chain in turn.chains.values() for change in chain]
    still_there = {change.after.looks for change in changes if change.after}
    lost = [
        held.looks[0] if not held.is_folder else _SMALLEST_COPY
        for change in changes
        if (held := change.before) and held.why not in ("", "remade") and held.looks not in still_there
    ]
    return min((min(size, max(size // _MOST_SHRINKING, _SMALLEST_COPY)) for size in lost if size), default=0)


def _size(folder: str, path: str) -> int:
    place = os.path.join(folder, path)
    return os.path.getsize(place) if os.path.isfile(place) and not os.path.islink(place) else 0


def _inverted(changes: Iterable[Change]) -> list[Change]:
    return [Change(change.path, change.after, change.before) for change in reversed(list(changes))]


def _refuse_other_branch(folder: str, branch: str) -> None:
    if branch and (now := current_branch(folder)) and now != branch:
        raise WorkspaceError(
            f"Nothing was changed: those changes were made on {branch}, and you are now on {now}. Switch back first."
        )
