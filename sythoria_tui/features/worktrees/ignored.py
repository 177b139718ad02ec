"""What commands installed, made or changed among a worktree's ignored files, and bringing that to the project."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sythoria_tui.domain.text import encodable
from sythoria_tui.features.worktrees.beneath import THROWAWAY
from sythoria_tui.features.worktrees.record import Record, load_stamps, note_stamps, stamp
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.ignore import is_secret_name, names_in
from sythoria_tui.workspace.files.layers import Layers, is_opaque, is_whiteout, layers_of, make_whiteout
from sythoria_tui.workspace.files.remade import remade
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.merging.merge import Merged
from sythoria_tui.workspace.merging.plan import Plan, first
from sythoria_tui.workspace.merging.versions import Version, fingerprint, look, look_for_file, parents

_CACHES_AMONG_PACKAGES = frozenset({"__pycache__", ".cache", ".vite", ".vite-temp", ".tmp"})
_JOURNALS = ("-wal", "-shm", "-journal")  # with the database of that name, they are one whole


class Change(NamedTuple):
    path: str  # from the top
    packages: str  # the folder of dependencies that holds it, if one does
    is_removal: bool = False  # of all that is at the path


class _Side:
    """The worktree, or the folder that it was made from, which may be a worktree too."""

    def __init__(self, top: Path) -> None:
        self.top, self.layers = top, layers_of(top)

    def place(self, path: str) -> Path:
        return self.layers.on_disk(self.top / path) if self.layers else self.top / path

    def names(self, path: str) -> list[str]:
        return self.layers.names_in(self.top / path) if self.layers else names_in(self.top / path)

    def is_folder(self, path: str) -> bool:
        return (place := self.place(path)).is_dir() and not place.is_symlink()

    def version(self, path: str) -> Version | None:
        place = self.place(path)
        return look_for_file(place.parent, place.name) if place.parent.is_dir() else None

    def everything(self, path: str) -> Iterator[str]:
        if os.path.lexists(self.place(path)):
            yield path
        for name in self.names(path) if self.is_folder(path) else ():
            yield from self.everything(f"{path}/{name}")


class Ignored:
    """`listed` is git's list of the ignored entries. `merged` are the paths that go the way of tracked files."""

    def __init__(self, record: Record, listed: Iterable[str], merged: Collection[str]) -> None:
        self._record, self._merged = record, merged
        self._ours, self._theirs = _Side(record.tree.resolve()), _Side(Path(record.top))
        self._copies, self._applied = load_stamps(record, "copies"), load_stamps(record, "applied")
        self._listed = sorted(path.rstrip("/") for path in listed if not THROWAWAY.search(path))

    def paths(self) -> set[str]:
        """Those that an apply would bring. A folder of dependencies counts as one."""
        found = set[str]()
        for change in self._changes(enough=found):
            if self._counts(change):
                found.add(f"{change.packages}/" if change.packages else change.path)
        return found

    def is_new(self, path: str) -> bool:
        return not os.path.lexists(self._theirs.place(path))

    def add_to(self, plan: Plan, by_user: bool, wanted: Callable[[str], bool]) -> "Brought":
        brought, changes = (
            Brought(self._record, self._theirs.layers),
            [each for each in self._changes() if wanted(each.path)],
        )
        for change in current_stop().guard(changes):
            path, known = change.path, len(plan.writes) + len(plan.removals) + len(brought.removed)
            if not change.is_removal:
                self._add_file(plan, change, by_user, brought)
            elif self._counts(change) and not any(map(self._was_changed, self._files(path))):
                brought.removed.append(path)
                for each in self._theirs.everything(path):
                    if mine := look_for_file(plan.top, each):
                        plan.removals.add(each)
                        plan.seen[each] = fingerprint(mine)
                    else:
                        brought.folders.add(each)
            elif os.path.lexists(self._theirs.place(path)):
                brought.spared.add(f"{change.packages}/" if change.packages else path)
            if change.packages and known != len(plan.writes) + len(plan.removals) + len(brought.removed):
                brought.packages.add(change.packages)
        return brought

    def _add_file(self, plan: Plan, change: Change, by_user: bool, brought: "Brought") -> None:
        path = target = change.path
        ours, theirs = self._ours.version(path), self._theirs.version(path)
        if not ours or ours.content == "special" or fingerprint(ours) == fingerprint(theirs):
            return
        database = next((path.removesuffix(end) for end in _JOURNALS if path.endswith(end)), path)
        whole = [each for end in ("", *_JOURNALS) if os.path.lexists(self._theirs.place(each := database + end))]
        has_journal = any(each != database and self._theirs.place(each).lstat().st_size for each in whole)
        if whole and (has_journal or any(map(self._was_changed, whole)) or not (by_user or change.packages)):
            name = PurePosixPath(database)
            if change.packages or not by_user or is_secret_name(name.name):
                brought.apart[path] = ours.path
                return
            target = f"{name.with_name(f'{name.stem}.{self._record.name}{name.suffix}')}{path[len(database) :]}"
            brought.beside[path] = target
        if (layers := self._theirs.layers) and any(is_whiteout(plan.top / each) for each in parents(target)):
            layers.bring_up(plan.top / target)
        plan.seen[target] = "" if target in brought.folders else fingerprint(look(plan.top, target))
        brought.written.append(path)
        plan.writes[target] = Merged(ours.path, stat.S_IMODE(ours.mode), ours)

    def _counts(self, change: Change) -> bool:
        """Data is never deleted by an apply. Nor is an environment that was only wiped, as by `git clean`."""
        if not change.is_removal:
            return True
        if not change.packages or not os.path.lexists(self._theirs.place(change.path)):
            return False
        ours, theirs = self._ours.names(change.packages), self._theirs.names(change.packages)
        return bool(ours) and ("pyvenv.cfg" in ours or "pyvenv.cfg" not in theirs)

    def _files(self, path: str) -> Iterator[str]:
        found = self._theirs.everything(path)
        return (each for each in found if "__pycache__" not in each and not self._theirs.is_folder(each))

    def _was_changed(self, path: str) -> bool:
        """In the project, since the worktree was made. Another link to a file changes its ctime too."""
        status = (place := self._theirs.place(path)).lstat()
        if stamp(place) == self._applied.get(path):
            return False
        has_own_ctime = status.st_nlink == 1 and not self._theirs.layers
        return max(status.st_mtime_ns, status.st_ctime_ns * has_own_ctime) > self._record.created

    def _changes(self, enough: Collection[str] = ()) -> Iterator[Change]:
        """It looks no further into a folder of dependencies that is among `enough`."""
        homes: dict[str, str | None] = {"": ""}

        def packages_above(path: str) -> str | None:
            if (above := path.rpartition("/")[0]) not in homes:
                outer = packages_above(above)
                homes[above] = self._packages_at(above, is_ignored=False) if outer == "" else outer
            return homes[above]

        for path in self._listed:
            if (packages := packages_above(path)) is not None:
                yield from self._changes_at(path, packages, enough)
        for path in self._copies:
            if not os.path.lexists(self._ours.top / path) and path not in self._merged:
                gone = next(each for each in (*parents(path), path) if not os.path.lexists(self._ours.top / each))
                if (packages := packages_above(gone)) and gone not in homes:
                    homes[gone] = None
                    yield Change(gone, packages, is_removal=True)

    def _packages_at(self, folder: str, is_ignored: bool) -> str | None:
        """The folder, if it holds dependencies. None for a cache."""
        above, _, name = folder.rpartition("/")
        inside = {*self._ours.names(folder), *self._theirs.names(folder)}
        kind = remade(name, inside, names_in(self._ours.top / above), is_ignored)
        return None if kind == "cache" or name == ".cache" else folder if kind else ""

    def _changes_at(self, path: str, packages: str, enough: Collection[str]) -> Iterator[Change]:
        current_stop().check()
        own, name = self._ours.top / path, path.rpartition("/")[2]
        is_cache = name in _CACHES_AMONG_PACKAGES if packages else THROWAWAY.search(name)
        if is_cache or f"{packages}/" in enough or path in self._merged:
            return
        if is_whiteout(own):
            yield Change(path, packages, is_removal=True)
        elif own.is_dir() and not own.is_symlink():
            names = names_in(own)
            if (inside := packages or (self._packages_at(path, is_ignored=True) if names else "")) is None:
                return
            if is_opaque(own):
                yield from (Change(each, inside, is_removal=True) for each in self._missing(path))
            for each in names:
                yield from self._changes_at(f"{path}/{each}", inside, enough)
        elif self._is_touched(path):
            if self._theirs.is_folder(path):
                yield Change(path, packages, is_removal=True)
            yield Change(path, packages)

    def _is_touched(self, path: str) -> bool:
        place, layers = self._ours.place(path), self._ours.layers
        if layers and path in layers.beneath and place not in (self._ours.top / path, layers.upper_of_file(path)):
            return False
        if os.path.lexists(self._record.originals / path) or not (place.is_file() or place.is_symlink()):
            return False
        if (now := stamp(place)) == self._copies.get(path):
            return False
        # An overlay copies a file, with its time, as soon as it is opened for writing, as SQLite does to read.
        theirs = self._theirs.place(path)
        is_from_an_archive = not place.lstat().st_mtime_ns % 10**9
        return now != stamp(theirs) or (
            is_from_an_archive and not (place.is_file() and filecmp.cmp(place, theirs, False))
        )

    def _missing(self, path: str) -> Iterator[str]:
        """What the project has in a folder that the worktree deleted and made again."""
        if not self._theirs.is_folder(path):
            yield from [path] * os.path.lexists(self._theirs.place(path))
            return
        for each in (f"{path}/{name}" for name in self._theirs.names(path)):
            if not os.path.lexists(own := self._ours.top / each):
                yield each
            elif own.is_dir() and not own.is_symlink() and not is_opaque(own):
                yield from self._missing(each)


@dataclass
class Brought:
    """What became of the ignored files, beyond the plan's own writes."""

    record: Record
    target: Layers | None  # where the project is a worktree too
    packages: set[str] = field(default_factory=set)  # the folders of dependencies that change
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)  # among those
    spared: set[str] = field(default_factory=set)  # deleted in the worktree alone
    beside: dict[str, str] = field(default_factory=dict)  # the name that the worktree's version gets
    apart: dict[str, Path] = field(default_factory=dict)  # versions that have no place in the project

    @property
    def _store(self) -> Path:
        return data_folder() / "set-aside" / self.record.name

    def prepare(self, plan: Plan) -> None:
        """An apply that is taken back leaves new times on the user's files, which must not pass for their changes."""
        replaced = (path for path in (*self.written, *plan.removals) if path not in self.beside and plan.seen.get(path))
        note_stamps(self.record, "applied", Path(self.record.top), [*replaced])
        for path, source in self.apart.items():
            (self._store / path).parent.mkdir(parents=True, exist_ok=True)
            (self._store / path).unlink(missing_ok=True)
            shutil.copy2(source, self._store / path, follow_symlinks=False)

    def conclude(self) -> None:
        """After the plan has been carried out. The worktree may go on, where only a part was applied."""
        record = self.record
        with suppress(OSError):
            note_stamps(record, "copies", record.tree, [*self.written, *self.apart])
            note_stamps(record, "applied", Path(record.top), set(self.written) - self.beside.keys())
        for path in self.removed:  # what lies beneath a worktree is deleted there by a whiteout
            if self.target and self.target.stack(own := self.target.tree / path) and not os.path.lexists(own):
                with suppress(OSError):
                    own.parent.mkdir(parents=True, exist_ok=True)
                    make_whiteout(own)

    def shortened(self, paths: Iterable[str]) -> set[str]:
        """With each folder of dependencies in place of its files."""
        folders = tuple(f"{folder}/" for folder in self.packages)
        return {*folders, *(path for path in paths if not path.startswith(folders))}

    def remarks(self) -> str:
        shown = self.record.shown
        lines = first(
            f"{shown(path)} has changed in the project too, so both are kept: the worktree's is {shown(name)}."
            for path, name in self.beside.items()
        )
        if self.apart:
            names = ", ".join(first(map(shown, self.apart)))
            lines.append(f"The project keeps its own {names}. What the worktree had there is in {self._store}.")
        if self.spared:
            names = ", ".join(first(map(shown, self.spared)))
            lines.append(f"Deleted in the worktree, but kept in the project: {names}.")
        return encodable("\n".join(lines))
