"""One conversation's snapshots. Every call blocks, and one runs at a time."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.tools import FileChange
from sythoria_tui.features.checkpoints import all_stores, comparing, folder_state, journal, restoring
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.folder_state import Draft, FolderState
from sythoria_tui.features.checkpoints.history import History, Turn, chained, changes_of, files_in
from sythoria_tui.features.checkpoints.journal import Began, Change, Ended, Held, Made, Pruned, Record, Restored
from sythoria_tui.features.checkpoints.objects import Objects
from sythoria_tui.features.checkpoints.survey import TooLarge
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED
from sythoria_tui.workspace.git.runner import has_git
from sythoria_tui.workspace.merging.jobs import WorkspaceError, locked
from sythoria_tui.workspace.merging.scratch import delete, scratch
from sythoria_tui.workspace.merging.versions import is_folder, parents

_MOST_UNTIDY = 8 << 20
_MOST_HISTORY = 1 << 30
_MOST_FOLLOWED = 200
_CLAIM_SECONDS = 10


class ShadowStore:
    def __init__(self, home: Path, contents: Contents) -> None:
        self.home, self.history = home, History()
        self.too_large: dict[str, str] = {}  # the folders in which only single files are followed, and why
        self._claim = all_stores.claim(home, _CLAIM_SECONDS)
        self._contents, self._journal = contents, home / "journal"
        self._states: dict[str, FolderState] = {}
        self._live: set[str] = set()  # the unended whose work is still going on
        try:
            self._objects = Objects(home)
            for leftover in home.glob("scratch-*"):
                delete(leftover)
            for record in journal.read(self._journal, Record, mend=True):
                self.history.take(record)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._claim.release()

    def write(self, record: Record) -> None:
        journal.append(self._journal, [record])
        self.history.take(record)

    def begin(self, turn: int, folder: str, paths: Iterable[str], whole: bool, draft: Draft | None = None) -> Began:
        """Stores what may be about to change: these paths, or with `whole` all that is covered or was ever edited."""
        self._end_abandoned()
        watcher = self._watcher(folder)
        if whole or watcher:  # what a running command did comes before what this does
            self._update(folder, watcher, draft)
        is_mirrored = bool(whole or watcher) and folder not in self.too_large
        covers = self._states[folder].covers if is_mirrored else lambda path: False
        if whole:
            edited = list(filterfalse(covers, self.history.edited.get(folder, ())))[-_MOST_FOLLOWED:]
            before = self.hold(folder, (path for path in edited if not _has_grown(folder, path)), strict=False)
        else:
            before = self.hold(folder, filterfalse(covers, (each for path in paths for each in (*parents(path), path))))
        self.write(began := Began(os.urandom(6).hex(), turn, folder, is_mirrored, before))
        self._live.add(began.name)
        return began

    def end(self, began: Began, reported: FileChange | None = None) -> None:
        """Records what has changed. If that cannot be stored, the next `begin` or `catch_up` tries again."""
        self._live.discard(began.name)
        if os.path.isdir(began.folder):
            if began.whole:
                self._update(began.folder, began)
            before = began.before | (self._unforeseen(began, reported) if reported else {})
            now = self.hold(began.folder, before, before, strict=False)
            self._made(began, changes_between(before, now), [])
        self.write(Ended(began.name))

    def catch_up(self) -> None:
        """Brings the history up to now, with what running commands have done so far."""
        self._end_abandoned()
        for folder in self._watched():
            self._update(folder, self._watcher(folder))

    def hold(
        self, folder: str, paths: Iterable[str], known: Mapping[str, Held | None] = {}, strict: bool = True
    ) -> dict[str, Held | None]:
        """Stores these paths as they are. One that cannot be read raises if `strict`, and else is left out."""
        found: dict[str, Held | None] = {}
        for path in dict.fromkeys(paths):
            place, above = os.path.join(folder, path), path.rpartition("/")[0]
            if (above and not is_folder(Path(folder), above)) or not os.path.lexists(place):
                found[path] = None
                continue
            try:
                found[path] = self._contents.hold(place, os.lstat(place).st_mode, self._objects.put, known.get(path))
            except NotCovered as why:
                if strict:
                    raise WorkspaceError(f"Cannot take a snapshot of {path}: {why}.") from why
        return found

    def keep(self, content: bytes, mode: int) -> Held:
        return self._contents.of([content], mode, self._objects.put)

    def undo(self, turns: Sequence[Turn]) -> list[Restored]:
        by_folder: dict[str, list[Turn]] = {}
        for turn in turns:
            by_folder.setdefault(turn.folder, []).append(turn)
        return self._restore(
            [
                Restored(_restore_name(), folder, [turn.place for turn in some], list(changes_of(some)))
                for folder, some in by_folder.items()
            ]
        )

    def redo(self, undo: Restored) -> list[Restored]:
        return self._restore([Restored(_restore_name(), undo.folder, [], undo.changes, redoes=undo.name)])

    def diff(self, turns: Sequence[Turn], legacy: str) -> list[PendingChange]:
        with scratch(self.home) as folder:
            return comparing.changes(self._objects, chained(changes_of(turns)), folder, legacy)

    def counts(self, turns: Sequence[Turn]) -> tuple[int, int, int]:
        """Of the files that they changed, and of the lines added and removed."""
        chains = chained(changes_of(turns))
        with scratch(self.home) as folder:
            return len(files_in(chains)), *comparing.line_counts(self._objects, chains, folder)

    def forget(self, folder: str | None) -> None:
        """Lets go of the files of this folder, or of all, but for those that turns changed."""
        self._states = {name: kept for name, kept in self._states.items() if folder not in (None, name)}
        key = folder_state.key_of(Path(folder)) if folder else "*"
        for path in (*self.home.glob(f"base-{key}"), *self.home.glob(f"listing-{key}")):
            path.unlink()
            self._objects.untidy += _MOST_UNTIDY

    @property
    def is_untidy(self) -> bool:
        return self._objects.untidy >= _MOST_UNTIDY

    def tidy(self) -> None:
        """Once enough has gathered, turns versions into deltas and drops those that nothing needs."""
        if not self.is_untidy or not has_git():
            return
        bases = [pack for base in self.home.glob("base-*") for pack in folder_state.packs_in(base)]
        history = self.history
        if self._objects.size(without=bases) > _MOST_HISTORY and len(history.kept) > 1:
            self.write(Pruned(history.pruned + len(history.kept) // 2))
        listed = [each for listing in self.home.glob("listing-*") for each in folder_state.blobs_in(listing)]
        self._objects.tidy(dict([*history.blobs(), *listed]).items(), bases)

    def _end_abandoned(self) -> None:
        """Ends what a kill or a full disk left open."""
        for began in list(self.history.unended.values()):
            if began.name not in self._live:
                self.end(began)

    def _unforeseen(self, began: Began, edit: FileChange) -> dict[str, Held | None]:
        """What a host's own tool says that it overwrote, where no snapshot has that."""
        place = Path(edit.path)
        if not place.is_relative_to(began.folder) or not place.is_file():
            return {}
        path = place.relative_to(began.folder).as_posix()
        if path in began.before or (began.whole and self._states[began.folder].covers(path)):
            return {}
        return {path: None if edit.before is None else self.keep(edit.before, place.stat().st_mode)}

    def _watched(self) -> set[str]:
        return {began.folder for began in self.history.unended.values() if began.whole and os.path.isdir(began.folder)}

    def _watcher(self, folder: str) -> Began | None:
        """What is running there, and so answers for any change."""
        running = (began for began in self.history.unended.values() if began.whole and began.folder == folder)
        return max(running, key=lambda began: began.turn, default=None)

    def _update(self, folder: str, cause: Began | None, draft: Draft | None = None) -> None:
        if folder in self.too_large:
            return
        if folder not in self._states:
            self._states[folder] = FolderState(Path(folder), self.home, self._objects, self._contents)
        try:
            self._states[folder].update(partial(self._made, cause) if cause else None, draft)
        except TooLarge as why:
            self.too_large[folder] = str(why)

    def _made(self, began: Began, changes: list[Change], lost: list[str]) -> None:
        turn = max([began.turn, *(last.number for last in self.history.turns[-1:])])  # a command may outlast its turn
        for start in range(0, max(len(changes), bool(lost)), journal.PATHS_A_LINE):
            self.write(Made(turn, began.folder, changes[start : start + journal.PATHS_A_LINE], lost))

    def _restore(self, wanted: Sequence[Restored]) -> list[Restored]:
        """Each comes with the changes to take back. No folder changes unless every one is free of conflicts."""
        all_stores.settle(self.home.parent)
        with scratch(self.home) as folder, locked(self.home.parent):
            planner = restoring.Planner(self._objects, self._contents, folder)
            plans = [planner.plan(Path(each.folder), chained(each.changes)) for each in wanted]
            done = []
            for each, (plan, changes) in zip(wanted, plans, strict=True):
                done.append(replace(each, changes=changes))
                restoring.carry_out(plan, done[-1], self._journal, self.history.take)
        with suppress(OSError, SythoriaError):  # the files are back, and that is what must be told
            for top in self._watched():  # or a running command would get the blame
                self._update(top, None)
        return done


def changes_between(before: Mapping[str, Held | None], after: Mapping[str, Held | None]) -> list[Change]:
    return [Change(path, before[path], held) for path, held in after.items() if held != before[path]]


def _has_grown(folder: str, path: str) -> bool:
    with suppress(OSError):
        return os.lstat(os.path.join(folder, path)).st_size > LARGEST_EDITED
    return False


def _restore_name() -> str:
    return f"sythoria-{os.urandom(5).hex()}"
