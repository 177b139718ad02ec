"""What the journal's records add up to: the turns that changed files, and which of them are undone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from sythoria_tui.features.checkpoints.journal import (
    Applied,
    Began,
    Branched,
    Change,
    Ended,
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


def chained(changes: Iterable[Change], chains: Chains | None = None) -> Chains:
    """Adds the changes. One that goes on from the last of its path becomes one with it."""
    chains = {} if chains is None else chains
    for change in changes:
        chain = chains.setdefault(change.path, [])
        if chain and chain[-1].after == change.after:  # two snapshots saw the same change
            continue
        if chain and chain[-1].after == change.before:
            change = replace(change, before=chain.pop().before)
        if change.before != change.after:
            chain.append(change)
        elif not chain:
            del chains[change.path]
    return chains


def changes_of(turns: Iterable[Turn]) -> Iterator[Change]:
    return (change for turn in turns for chain in turn.chains.values() for change in chain)


def files_in(chains: Chains) -> list[str]:
    """The paths that were ever anything but a folder."""
    return [
        path
        for path, chain in chains.items()
        if any(held and not held.is_folder for change in chain for held in (change.before, change.after))
    ]


class History:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.undos: list[Restored] = []  # those that can be redone, the latest last
        self.unended: dict[str, Began] = {}
        self.edited: dict[str, dict[str, None]] = {}  # by folder, the paths that were followed singly, the latest last
        self.pruned = 0

    @property
    def kept(self) -> list[Turn]:
        return self.turns[self.pruned :]

    def blobs(self) -> Iterator[tuple[str, str]]:
        """All that an undo, a redo or a diff may need, each with its path, the newest first."""
        changes = [*changes_of(self.kept), *(change for undo in self.undos for change in undo.changes)]
        changes += (Change(path, held, None) for began in self.unended.values() for path, held in began.before.items())
        for change in reversed(changes):
            yield from ((held.blob, change.path) for held in (change.after, change.before) if held and held.blob)

    def take(self, record: Record) -> None:
        match record:
            case Began():
                self.unended[record.name] = record
                self._note_edited(record.folder, record.before)
            case Ended():
                self.unended.pop(record.name, None)
            case Made():
                turn = self._turn(record)
                chained(record.changes, turn.chains)
                turn.lost.update(record.lost)
                self._tell_unended(record)
            case Restored():
                self._tell_unended(record)
                undo = next((each for each in self.undos if each.name == record.redoes), record)
                for place in undo.undone:
                    self.turns[place].is_undone = undo is record
                self.undos = [*self.undos, record] if undo is record else [u for u in self.undos if u is not undo]
            case Applied():
                self._move(record)
            case Branched():
                for turn in self.turns:
                    turn.number = min(turn.number, record.seq)
            case Pruned():
                self.pruned = record.turns
                self.undos = [undo for undo in self.undos if min(undo.undone) >= record.turns]

    def _note_edited(self, folder: str, paths: Iterable[str]) -> None:
        edited = self.edited.setdefault(folder, {})
        for path in paths:
            edited[path] = edited.pop(path, None)

    def _tell_unended(self, record: Made | Restored) -> None:
        """What is still running must not record the same changes again, as its own."""
        for began in self.unended.values():
            if began.folder == record.folder:
                began.before.update((each.path, each.after) for each in record.changes if each.path in began.before)

    def _turn(self, made: Made) -> Turn:
        last = self.turns[-1] if len(self.turns) > self.pruned else None
        if not last or last.is_undone or (last.number, last.folder) != (made.turn, made.folder):
            self.turns.append(last := Turn(len(self.turns), made.turn, made.folder))
        return last

    def _move(self, applied: Applied) -> None:
        """Git may have given the worktree other bytes and modes than the user had, and an undo must end at theirs."""
        turns = [turn for turn in self.turns if turn.folder == applied.worktree]
        for change in applied.changes:
            chains = [turn.chains[change.path] for turn in turns if not turn.is_undone and change.path in turn.chains]
            if sum(map(len, chains)) == 1:
                chains[0][0] = change
            elif chains:
                chains[0][0] = replace(chains[0][0], before=change.before)
        for turn in turns:
            turn.folder = applied.project
        self._note_edited(applied.project, self.edited.pop(applied.worktree, ()))
        self.undos = [
            replace(undo, folder=applied.project) if undo.folder == applied.worktree else undo for undo in self.undos
        ]
