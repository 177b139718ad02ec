"""What the journal's records add up to: the turns that changed files, and which of them are undone."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import takewhile

from msgspec.structs import replace

from sythoria_tui.features.checkpoints.coverage import by_product
from sythoria_tui.features.checkpoints.journal import (
    Applied,
    Applying,
    Began,
    Branched,
    Change,
    Disowned,
    Ended,
    Left,
    Made,
    Pruned,
    Record,
    Restored,
)

Chains = dict[str, list[Change]]  # each path's changes, oldest first; between two, the user changed it


@dataclass(eq=False)
class Turn:
    place: int  # in the history
    number: int  # where it lies in the transcript
    folder: str
    chains: Chains = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    is_undone: bool = False
    is_late: bool = False  # these changes came after the turn, while its command still ran
    aside: bool = False
    branch: str = ""
    edited: set[str] = field(default_factory=set)  # the paths that a file tool changed
    ignored: set[str] = field(default_factory=set)
    moved_in: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)  # the paths whose changes were taken back

    @property
    def standing(self) -> Chains:
        return {path: chain for path, chain in self.chains.items() if path not in self.gone}

    def is_by_product(self, path: str) -> bool:
        """Whether nobody would call it a change to the project."""
        chain = self.chains.get(path, [])
        if any(held and held.why == "remade" for change in chain for held in change.sides):
            return True
        return path in self.ignored and path not in self.edited and bool(by_product(path))


def chained(changes: Iterable[Change], chains: Chains | None = None) -> Chains:
    """Adds the changes. One that goes on from the last of its path becomes one with it."""
    chains = {} if chains is None else chains
    for change in changes:
        chain = chains.setdefault(change.path, [])
        if chain and chain[-1] == change:
            continue
        if chain and chain[-1].after == change.before:
            change = replace(change, before=chain.pop().before)
        if change.before != change.after:
            chain.append(change)
        elif not chain:
            del chains[change.path]
    return chains


def changes_of(turns: Iterable[Turn]) -> Iterator[Change]:
    """Those that stand."""
    return (change for turn in turns for chain in turn.standing.values() for change in chain)


def files_in(chains: Chains) -> list[str]:
    """The paths that were ever anything but a folder."""
    return [
        path
        for path, chain in chains.items()
        if any(held and not held.is_folder for change in chain for held in change.sides)
    ]


class History:
    def __init__(self) -> None:
        self._records: list[Record] = []
        self.disowned: set[tuple[str, str]] = set()  # the names of our record, and of another conversation's
        self._start_over()

    def _start_over(self) -> None:
        self.turns: list[Turn] = []
        self.undos: list[Restored] = []  # those that can be redone, the latest last
        self.unended: dict[str, Began] = {}
        self.applying: dict[str, Applying] = {}
        self.left: dict[str, bool] = {}  # worktrees, and whether each was discarded
        self.edited: dict[str, dict[str, None]] = {}  # by folder, the paths that were followed singly, the latest last
        self.pruned = 0
        self._taken: dict[str, list[tuple[Turn, set[str]]]] = {}  # by each undo
        self._came_before: dict[str, int] = {}  # and the place of the next turn

    @property
    def kept(self) -> list[Turn]:
        return self.turns[self.pruned :]

    @property
    def made(self) -> list[Made]:
        return [record for record in self._records if isinstance(record, Made)]

    @property
    def names(self) -> set[str]:
        return {getattr(record, "name", "") for record in self._records}

    def chains(self, turns: Sequence[Turn]) -> Chains:
        """The standing changes of turns in one folder, less the hunks that were taken back from exactly those."""
        first, chains = min(turn.place for turn in turns), Chains()
        earlier = [turn for turn in self.turns[:first] if turn.folder == turns[0].folder]
        amends = [undo for undo in self.undos if undo.amends and undo.folder == turns[0].folder]
        for turn in (*turns, None):
            while amends and (not turn or self._came_before[amends[0].name] <= turn.place):
                for change in amends.pop(0).changes:
                    is_shared = any(change.path in each.chains and change.path not in each.gone for each in earlier)
                    if (chain := chains.get(change.path)) and chain[-1].after == change.before and not is_shared:
                        chained([change], chains)
            chained(changes_of([turn] if turn else []), chains)
        return chains

    def blobs(self) -> Iterator[tuple[str, str]]:
        """All that an undo, a redo or a diff may need, each with its path, the newest first."""
        changes = [change for turn in self.kept for chain in turn.chains.values() for change in chain]
        changes += (change for undo in self.undos for change in undo.changes)
        for before in [each.before for each in self.unended.values()] + [x.before for x in self.applying.values()]:
            changes += (Change(path, held, None) for path, held in before.items())
        for change in reversed(changes):
            yield from ((held.blob, change.path) for held in (change.after, change.before) if held and held.blob)

    def take(self, record: Record) -> None:
        if not isinstance(record, Disowned):
            self._records.append(record)
            self._add(record)
            return
        self.disowned.update((record.name, deed) for deed in record.deeds)
        self._start_over()
        for at, each in enumerate(self._records):
            if isinstance(each, Made) and each.name == record.name:
                self._records[at] = replace(each, changes=record.changes)
            self._add(self._records[at])

    def _add(self, record: Record) -> None:
        match record:
            case Began():
                self.unended[record.name] = record
                self._note_edited(record.folder, record.before)
            case Ended():
                self.applying.pop(record.name, None)
                if (began := self.unended.pop(record.name, None)) and record.branch and began.by != "late":
                    for turn in takewhile(lambda each: each.number >= began.turn, reversed(self.turns)):
                        if turn.folder == began.folder:  # its command may have switched to a new branch
                            turn.branch = record.branch
            case Made():
                self._file(record)
                self._tell_unended(record)
            case Restored():
                self._tell_unended(record)
                self._restore(record)
            case Applying():
                self.applying[record.name] = record
            case Applied():
                self.applying.pop(record.name, None)
                self._move(record)
            case Left():
                self.left[record.worktree] = record.is_discarded
            case Branched():
                for turn in self.turns:
                    turn.number = min(turn.number, record.seq)
            case Pruned():
                self.pruned = record.turns
                self.undos = [
                    undo for undo in self.undos if all(turn.place >= record.turns for turn, _ in self._taken[undo.name])
                ]

    def _note_edited(self, folder: str, paths: Iterable[str]) -> None:
        edited = self.edited.setdefault(folder, {})
        for path in paths:
            edited[path] = edited.pop(path, None)

    def _tell_unended(self, record: Made | Restored) -> None:
        """What is still running must not record the same changes again, as its own."""
        for began in self.unended.values():
            if began.folder == record.folder:
                began.before.update((each.path, each.after) for each in record.changes if each.path in began.before)

    def _file(self, made: Made) -> None:
        turn, key = (
            self.turns[-1] if len(self.turns) > self.pruned else None,
            (made.turn, made.folder, made.by == "late"),
        )
        if not turn or turn.is_undone or turn.gone or (turn.number, turn.folder, turn.is_late) != key:
            self.turns.append(turn := Turn(len(self.turns), made.turn, made.folder, is_late=key[2], aside=made.aside))
        chained(made.changes, turn.chains)
        turn.branch = made.branch
        turn.lost.update(made.lost)
        turn.edited.update(change.path for change in made.changes if made.by == "edit")
        turn.ignored.update(made.ignored)
        turn.moved_in.update(made.moved_in)

    def _restore(self, record: Restored) -> None:
        if undo := next((each for each in self.undos if each.name == record.redoes), None):
            self.undos.remove(undo)
            for turn, paths in self._taken.pop(undo.name):
                turn.gone -= paths
                turn.is_undone = turn.is_undone and turn.place not in undo.undone
        elif not record.is_echo and not record.redoes:
            self.undos.append(record)
            taken = [(self.turns[place], set(paths)) for place, paths in record.taken]
            for turn in map(self.turns.__getitem__, record.undone):
                turn.is_undone = True
                taken.append((turn, turn.standing.keys() - record.kept))
            for turn, paths in taken:
                turn.gone |= paths
            self._taken[record.name], self._came_before[record.name] = taken, len(self.turns)

    def _move(self, applied: Applied) -> None:
        turns = [turn for turn in self.turns if turn.folder == applied.worktree]
        for change in applied.changes:
            path = change.path
            if chains := [turn.chains[path] for turn in turns if path in turn.chains and path not in turn.gone]:
                chains[0][0] = replace(chains[0][0], before=change.before)
                if sum(map(len, chains)) == 1 or not change.after:
                    chains[-1][-1] = replace(chains[-1][-1], after=change.after)
        for turn in turns:
            for path in set(applied.dropped) - turn.gone:
                turn.chains.pop(path, None)
            if applied.only is None:
                turn.folder, turn.branch = applied.project, applied.branch
            elif paths := turn.standing.keys() & applied.only:
                chains_of_part = {path: turn.chains.pop(path) for path in sorted(paths)}
                part = copy(turn)
                part.place, part.folder, part.branch = len(self.turns), applied.project, applied.branch
                part.chains, part.gone = chains_of_part, set()
                self.turns.append(part)
        if applied.only is None:
            self._note_edited(applied.project, self.edited.pop(applied.worktree, ()))
            self.undos = [
                replace(undo, folder=applied.project, branch=applied.branch)
                if undo.folder == applied.worktree
                else undo
                for undo in self.undos
            ]
