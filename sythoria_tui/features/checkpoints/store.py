"""One conversation's snapshots, and the record of who changed what. Every call blocks, and one runs at a time."""

import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.tools import FileChange
from sythoria_tui.features.checkpoints import all_stores, folder_state, journal, ownership
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.folder_state import Draft, FolderState, News
from sythoria_tui.features.checkpoints.history import History, chained, changes_of
from sythoria_tui.features.checkpoints.journal import Began, Change, Disowned, Ended, Hand, Held, Made, Pruned, Record
from sythoria_tui.features.checkpoints.objects import Objects
from sythoria_tui.features.checkpoints.survey import holds_home, ignored_among
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED
from sythoria_tui.workspace.files.times import born, file_time
from sythoria_tui.workspace.git.branch import current_branch
from sythoria_tui.workspace.git.runner import has_git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.scratch import delete, scratch
from sythoria_tui.workspace.merging.versions import is_folder, parents
from sythoria_tui.workspace.scanner import Scanner

_MOST_UNTIDY = 8 << 20
_MOST_HISTORY = 2 << 30
_MOST_FOLLOWED = 200
_CLAIM_SECONDS = 10
_LONGEST_EDIT = 2 * 10**9  # nanoseconds


class ShadowStore:
    def __init__(self, home: Path, contents: Contents, scanners: Callable[[str], Scanner]) -> None:
        self.home, self.history, self.contents, self.journal = home, History(), contents, home / "journal"
        self.marks = Counter[str]()  # by folder, how often this process has seen a turn change the project
        self._claim = all_stores.claim(home, _CLAIM_SECONDS)
        self._scanners, self._states = scanners, dict[str, FolderState]()
        self._live: set[str] = set()  # the unended whose work is still going on
        self._stopped: dict[str, int] = {}  # when the others stopped
        self._turn_began = (-1, 0)
        self._alive, self._neighbours = ownership.LastAlive(home / "alive"), ownership.Neighbours(home)
        try:
            self.objects = Objects(home)
            for leftover in home.glob("scratch-*"):
                delete(leftover)
            for record in journal.read(self.journal, Record, mend=True):
                self.history.take(record)
            for began in self.history.unended.values():
                self._stopped[began.name] = max(began.at + _LONGEST_EDIT * (not began.whole), self._alive.time())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._alive.stop()
        self._claim.release()

    def write(self, record: Record) -> None:
        journal.append(self.journal, [record])
        self.history.take(record)

    def begin(self, wish: Began, paths: Iterable[str], draft: Draft | None = None) -> Began:
        """Stores what may be about to change: these paths, or with `whole` all that is covered or was ever edited."""
        self._end_abandoned()
        folder, watcher = wish.folder, self._watcher(wish.folder)
        whole = wish.whole and not holds_home(Path(folder))
        if whole or watcher:  # what a running command did comes before what this does
            self._update(folder, watcher, draft)
        if wish.whole:
            covers = self._states[folder].covers if whole else lambda path: False
            edited = list(filterfalse(covers, self.history.edited.get(folder, ())))[-_MOST_FOLLOWED:]
            before = self.hold(folder, (path for path in edited if not _has_grown(folder, path)), strict=False)
            self._alive.start()
        else:
            before = self.hold(folder, (each for path in paths for each in (*parents(path), path)))
        self.write(
            began := replace(
                wish,
                name=new_name(),
                whole=whole,
                before=before,
                at=file_time(),
                branch=current_branch(folder),
            )
        )
        self._live.add(began.name)
        if self._turn_began[0] != began.turn:
            self._turn_began = began.turn, began.at
        return began

    def end(self, name: str, reported: FileChange | None = None) -> None:
        """Records what has changed. If that cannot be stored, the next `begin` or `catch_up` tries again."""
        if not (began := self.history.unended.get(name)):
            return
        try:
            self._record(began, reported)
            self.write(Ended(name, current_branch(began.folder) if name in self._live else ""))
        except BaseException:
            self._stopped.setdefault(name, time.time_ns())
            raise
        finally:
            self._live.discard(name)

    def end_turn(self) -> None:
        """Commands that run on answer for no change from here on."""
        self._alive.stop()
        live = (each for each in self.history.unended.values() if each.name in self._live and not each.aside)
        running = [each for each in live if each.by == "command"]
        try:
            for began in running:
                self._record(began)
                self.write(replace(began, by="late"))
        except BaseException:
            self._stopped |= {began.name: time.time_ns() for began in running}
            raise

    def catch_up(self) -> None:
        """Brings the history up to now, with what running commands have done so far."""
        self._end_abandoned()
        for folder in self._watched():
            self._update(folder, self._watcher(folder))
        self._disown()

    def note_restored(self) -> None:
        """Or a running command would get the blame."""
        with suppress(OSError, SythoriaError):  # the files are back, and that is what must be told
            for folder in self._watched():
                self._update(folder, None)

    def left_out(self, folder: str, turn: int) -> dict[str, str]:
        """The data that no undo could bring back, with the reason. What this turn has made is not the user's yet."""
        if not (state := self._states.get(folder)):
            return {}
        turns = [
            each for each in self.history.kept if each.number >= turn and each.folder == folder and not each.is_late
        ]
        changes = [change for change in changes_of(turns) if any(held and held.why for held in change.sides)]
        earlier = {change.before.looks for change in changes if change.before}
        made = {
            change.path
            for change in changes
            if change.after and change.after.looks not in earlier and not (change.before and change.before.why)
        }
        return state.survey.left_out(but=made.difference(*(each.moved_in for each in turns)))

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
                found[path] = self.contents.hold(place, os.lstat(place).st_mode, self.objects.put, known.get(path))
            except NotCovered as why:
                if strict:
                    raise WorkspaceError(f"Cannot take a snapshot of {path}: {why}.") from why
        return found

    def keep(self, content: bytes, mode: int) -> Held:
        return self.contents.of([content], mode, self.objects.put)

    def forget(self, folder: str | None) -> None:
        """Lets go of the files of this folder, or of all, but for those that turns changed."""
        self._states = {name: kept for name, kept in self._states.items() if folder not in (None, name)}
        key = folder_state.key_of(Path(folder)) if folder else "*"
        for path in (*self.home.glob(f"base-{key}"), *self.home.glob(f"listing-{key}")):
            path.unlink()
            self.objects.untidy += _MOST_UNTIDY

    @property
    def is_untidy(self) -> bool:
        return self.objects.untidy >= _MOST_UNTIDY

    def tidy(self) -> None:
        """Once enough has gathered, turns versions into deltas and drops those that nothing needs."""
        if not self.is_untidy or not has_git():
            return
        bases = [pack for base in self.home.glob("base-*") for pack in folder_state.packs_in(base)]
        listed = dict(each for listing in self.home.glob("listing-*") for each in folder_state.blobs_in(listing))
        history = self.history
        self.objects.tidy(dict(history.blobs()) | listed, bases)
        if self.objects.size(without=[*bases, *listed]) > _MOST_HISTORY and len(history.kept) > 1:
            self.write(Pruned(history.pruned + len(history.kept) // 2))
            self.objects.tidy(dict(history.blobs()) | listed, bases)

    def _end_abandoned(self) -> None:
        """Ends what a kill or a full disk left open: edits first, as they are sure of their files."""
        for began in sorted(self.history.unended.values(), key=lambda each: (each.whole, each.by == "late")):
            if began.name not in self._live:
                self.end(began.name)

    def _record(self, began: Began, reported: FileChange | None = None) -> None:
        if not os.path.isdir(began.folder):
            return
        if cause := began if began.whole and began.by != "late" else self._watcher(began.folder):
            self._update(began.folder, cause)
        before = began.before | (self._unforeseen(began, reported) if reported else {})
        now = self.hold(began.folder, before, before, strict=False)
        changes = [Change(path, before[path], held) for path, held in now.items() if held != before[path]]
        ignored = ignored_among(Path(began.folder), (change.path for change in changes))
        self._made(began, changes, began.at, ignored, [])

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
        return max(running, key=lambda began: (began.by != "late", began.turn, began.at), default=None)

    def _update(self, folder: str, cause: Began | None, draft: Draft | None = None) -> None:
        if folder not in self._states:
            self._states[folder] = FolderState(Path(folder), self.home, self.objects, self.contents)
        record = partial(self._found, cause) if cause else None
        self._states[folder].update(self._scanners(folder), record, cause.at if cause else 0, draft)

    def _found(self, began: Began, news: News) -> None:
        state, unended = self._states[began.folder], self.history.unended.values()
        followed = {path for each in unended if each.folder == began.folder for path in each.before}
        changes = [change for change in news.changes if change.path not in followed]
        ignored = [
            change.path
            for change in changes
            if state.survey.is_ignored(change.path, any(held and held.is_folder for held in change.sides))
        ]
        self._made(began, changes, state.looked or began.at, ignored, self._moved_in(began, changes, news))

    def _moved_in(self, began: Began, changes: Sequence[Change], news: News) -> list[str]:
        earlier = {path for turn in self.history.kept for path in turn.moved_in}
        sources = {seen.stamp[2] for path, seen in news.before.items() if seen and seen.held and path not in earlier}
        start = self._turn_began[1] if self._turn_began[0] == began.turn else began.at
        found = []
        for change in changes:
            old, new, place = news.before[change.path], news.after[change.path], Path(began.folder, change.path)
            if not new or not stat.S_ISREG(new.stamp[0]) or (old and old.stamp[2] == new.stamp[2]):
                continue
            birth = born(place)  # a move from another disk gives it a new one
            is_old = (birth is not None and birth < start) or (
                (not birth or began.may_move_in) and new.stamp[3] < start
            )
            with suppress(OSError):
                if is_old and new.stamp[2] not in sources and place.lstat().st_nlink == 1:
                    found.append(change.path)
        return found

    def _made(self, began: Began, changes: list[Change], since: int, ignored: list[str], moved_in: list[str]) -> None:
        if not changes:
            return
        stopped = self._stopped.get(began.name)
        late = ownership.changed_after(stopped, Path(began.folder), changes) if stopped is not None else set()
        turn = max([began.turn, *(each.number for each in self.history.turns)])  # a command may outlast its turn
        branch, is_ignored = current_branch(began.folder) if stopped is None else began.branch, set(ignored)
        blank = Made(turn, began.folder, [], since=since, at=time.time_ns(), aside=began.aside, branch=branch)
        hands: tuple[tuple[Hand, bool], ...] = ((began.by, False), ("late", True))
        for by, is_late in hands:
            some = [change for change in changes if (change.path in late) == is_late]
            for start in range(0, len(some), journal.PATHS_A_LINE):
                line = some[start : start + journal.PATHS_A_LINE]
                paths = {change.path for change in line}
                made = replace(blank, name=new_name(), by=by, changes=line, ignored=sorted(paths & is_ignored))
                self.write(replace(made, moved_in=sorted(paths.intersection(moved_in))))
                self.marks[began.folder] += by == "edit" or (by == "command" and not paths <= is_ignored)

    def _disown(self) -> None:
        """Gives up what another conversation did while one of the last turns' commands ran."""
        numbers = sorted({turn.number for turn in self.history.kept})[-2:]
        mine = [made for made in self.history.made if made.by != "edit" and made.at and made.turn in numbers]
        if not mine:
            return
        names = self.history.names  # a copy of this conversation has our own records too
        theirs = [each for each in self._neighbours.since(min(m.since for m in mine)) if each[1].name not in names]
        theirs.sort(key=lambda each: each[1].since)
        for made in mine if theirs else ():
            own = {os.path.join(made.folder, path): chain for path, chain in chained(made.changes).items()}
            deeds = []
            for home, deed in theirs:
                if made.since <= deed.since <= made.at and (made.name, deed.name) not in self.history.disowned:
                    places = ((os.path.join(deed.folder, change.path), change) for change in deed.changes)
                    if shared := [(own[place], change) for place, change in places if own.get(place)]:
                        deeds.append(deed.name)
                        self._borrow(home, (change for _, change in shared))
                        for chain, change in shared:
                            chain[-1:] = ownership.without(chain[-1], change)
            if deeds:
                self.write(Disowned(made.name, [change for chain in own.values() for change in chain], deeds))

    def _borrow(self, home: Path, changes: Iterable[Change]) -> None:
        with scratch(self.home) as folder, suppress(OSError, SythoriaError):  # an undo then names the file
            Objects(home).export({held.blob for each in changes for held in each.sides if held and held.blob}, folder)
            for blob in folder.glob("?" * 40):
                with open(blob, "rb") as content:
                    self.objects.put(blob.name, content, blob.stat().st_size)


def new_name() -> str:
    return os.urandom(6).hex()


def _has_grown(folder: str, path: str) -> bool:
    with suppress(OSError):
        return os.lstat(os.path.join(folder, path)).st_size > LARGEST_EDITED
    return False
