"""The one reader of a workspace's tree. Snapshots and the sandbox both learn from it what is there and what changed."""

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.ignore import Rules, names_in, repository_root
from sythoria_tui.workspace.files.notifications import Notifications
from sythoria_tui.workspace.files.remade import PACKAGES, Remade, remade
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.repository import Repository

MOST_FOLDERS = 100_000
MOST_NAMES = 2_000_000
_IGNORE_FILES = (".gitignore", ".sythoriaignore")
_TICK, _COARSE_TICK = 30_000_000, 2_000_000_000  # nanoseconds in which a second change may get the same time
# No notification tells of a write through a memory map, a hard link elsewhere or another machine. So they are believed
# for this many seconds for each path, which is about 30 times what it takes to look at it.
_BELIEVED = 1e-4

Stamp = tuple[int, int, int, int, int]  # mode, size, inode, and the times of the content and of any change
stamp_of = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")


@dataclass(frozen=True, eq=False, slots=True)
class Folder:
    """One listing. It is the same object for as long as its names and rules are, so what is made of it can be kept."""

    rules: Rules  # for its entries
    inode: int = 0
    files: tuple[str, ...] = ()  # all that is no folder
    folders: tuple[str, ...] = ()  # .git, our own data and installed packages are named here, but are not entered
    remade: Remade = ""  # where it is, or lies in, such a folder in which git tracks nothing
    unread: str = ""  # why it could not be listed


Tree = Mapping[str, Folder]  # by prefix: "" for the root, "src/lib/" below it. A folder comes before those in it


@dataclass(slots=True)
class _Known:
    folder: Folder
    inherited: Rules
    surroundings: tuple[int, Remade]  # all else that its parent has a say in
    stamp: Stamp | None = None  # None if it is too recent to be trusted
    sources: tuple[tuple[str, Stamp | None], ...] = ()  # of its rules
    below: tuple[tuple[str, Rules], ...] = ()


class Scanner:
    """Nothing is read before the first `scan`. Calls block, and any thread may make them.

    In a worktree, the .sythoriaignore files of the checkout `twin` count as well.
    """

    def __init__(self, root: Path, twin: Path | None = None) -> None:
        self.root, self.twin = root, twin
        self.version = 0  # grows whenever any caller's look finds a change
        self._lock = threading.RLock()
        self._notifications: Notifications | None = None
        self._known: dict[str, _Known] = {}
        self._tree: Tree = {}
        self._stamps: dict[str, dict[str, Stamp]] = {}
        self._current: set[str] = set()  # the prefixes whose stamps need no second look
        self._suspect: set[str] = set()
        self._above: tuple[object, Rules] = None, Rules()
        self._index: tuple[int, ...] = ()
        self._believed_until = 0.0

    def scan(self) -> Tree:
        """The same object as last time, if no name has changed. Raises SythoriaError for a broken .sythoriaignore."""
        with self._lock:
            if not self._notifications:
                self._notifications = Notifications()
                self._ours = os.path.realpath(data_folder()) + "/"
            watched = self._notifications.watched
            self._suspect |= self._notifications.changed() | (self._known.keys() - watched.keys())
            if is_sweep := time.monotonic() >= self._believed_until:
                self._suspect.update(self._known)
            self._current -= self._suspect
            rules, index = self._inherited(), Repository(repository_root(self.root)).index_stamp()
            stale = {prefix for prefix in self._suspect if not self._is_unchanged(prefix)}
            if index != self._index:  # git may have begun to track them
                stale |= {key for key, each in self._known.items() if each.folder.remade and not each.surroundings[1]}
            if stale or not self._known or self._known[""].inherited is not rules or index != self._index:
                self._walk(rules, stale, self._notifications)
            self._suspect, self._index = set(), index
            if is_sweep and not self.twin:  # nor do older kernels tell of writes through a worktree's overlay
                paths = len(self._known) + sum(len(each.folder.files) for each in self._known.values())
                self._believed_until = time.monotonic() + min(paths * _BELIEVED, 10)
            return self._tree

    def stamps(self, prefix: str) -> Mapping[str, Stamp]:
        """Of a folder's entries, as of the last scan or later. The same object as last time, if none has changed."""
        with self._lock:
            if prefix not in self._current:
                path, known = f"{self.root}/{prefix}", self._known.get(prefix)
                names = (*known.folder.files, *known.folder.folders) if known else os.listdir(path)
                if (found := _stamps(path, names)) != self._stamps.get(prefix):
                    self._stamps[prefix] = found
                    self.version += 1
                self._current.update([prefix] if known else ())
            return self._stamps[prefix]

    def doubt(self) -> None:
        """The next scan looks at everything."""
        self._believed_until = 0

    def close(self) -> None:
        with self._lock:
            if self._notifications:
                self._notifications.close()
            self._notifications, self._known, self._tree, self._stamps, self._current = None, {}, {}, {}, set()

    def _inherited(self) -> Rules:
        tops = [(place, repository_root(place)) for place in (self.root, self.twin) if place]
        folders = [each for place, top in tops for each in place.parents if each.is_relative_to(top)]
        sources = tops, _sources(f"{folder}/{name}" for folder in folders for name in _IGNORE_FILES)
        if sources != self._above[0]:
            rules = Rules.above(self.root, self.root)
            twins = Rules.above(self.twin, self.twin, git=False).own if self.twin else ()
            self._above = sources, replace(rules, own=twins + rules.own)
        return self._above[1]

    def _is_unchanged(self, prefix: str) -> bool:
        if not (known := self._known.get(prefix)) or known.stamp != _stamp(f"{self.root}/{prefix}") or not known.stamp:
            return False
        return all(stamp == _stamp(path) for path, stamp in known.sources)

    def _walk(self, rules: Rules, stale: set[str], notifications: Notifications) -> None:
        """The project's own folders come before ignored ones, in case there are too many."""
        known: dict[str, _Known] = {}
        first, last, stop = deque([("", rules, Folder(rules))]), deque[tuple[str, Rules, Folder]](), current_stop()
        room = MOST_NAMES
        while first or last:
            stop.check()
            prefix, rules, parent = (first or last).popleft()
            entry, surroundings = self._known.get(prefix), (parent.inode, parent.remade)
            if len(known) >= MOST_FOLDERS or room <= 0:
                entry = _Known(Folder(rules, unread="the project has too many files"), rules, (0, ""))
            elif not entry or prefix in stale or entry.inherited is not rules or entry.surroundings != surroundings:
                notifications.watch(prefix, f"{self.root}/{prefix}")
                if not (entry := self._list(prefix, rules, parent, entry)):
                    continue
            known[prefix] = entry
            room -= len(entry.folder.files)
            for name, below in entry.below:
                if name not in PACKAGES or _is_tracked(below):
                    (last if below.only_tracked else first).append((f"{prefix}{name}/", below, entry.folder))
        for prefix in self._known.keys() - known.keys():
            notifications.drop(prefix)
            self._stamps.pop(prefix, None)
            self._current.discard(prefix)
        self._known, tree = known, {prefix: each.folder for prefix, each in known.items()}
        self._tree = self._tree if tree == self._tree else tree

    def _list(self, prefix: str, inherited: Rules, parent: Folder, old: _Known | None) -> _Known | None:
        path, surroundings = f"{self.root}/{prefix}", (parent.inode, parent.remade)
        self._current.discard(prefix)
        files: list[str] = []
        folders: list[str] = []
        try:
            stamp = stamp_of(os.stat(path))
            with os.scandir(path) as listing:
                for entry in listing:
                    (folders if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
        except OSError as error:
            if not prefix:
                raise
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                return None
            return _Known(Folder(inherited, unread=error.strerror or "it cannot be read"), inherited, surroundings)
        special = [name for name in (*files, *folders) if name[0] == "." and name.lower() in (*_IGNORE_FILES, ".git")]
        twins = [f"{self.twin}/{prefix}.sythoriaignore"] if self.twin else []
        sources = _sources([path + name for name in special if name != ".git"] + twins)
        is_nested = ".git" in special and bool(prefix)
        if old and old.inherited is inherited and old.sources == sources and is_nested == _is_nested(old):
            rules, below = old.folder.rules, dict(old.below)
        else:
            rules, below = _with_files(inherited, Path(path), special), {}
            if self.twin:
                twin = self.twin / prefix
                rules = replace(rules, own=rules.with_files(twin, names_in(twin)).own)
        name = prefix[:-1].rpartition("/")[2]
        kind = remade(name, files + folders, parent.files, inherited.only_tracked) if prefix else ""
        kind = parent.remade or (kind if kind and not _is_tracked(inherited) else "")
        entered = (each for each in folders if each.lower() != ".git" and f"{path}{each}/" != self._ours)
        return _Known(
            Folder(rules, stamp[2], tuple(files), tuple(folders), kind),
            inherited,
            surroundings,
            None if is_recent(stamp) or os.name == "nt" else stamp,  # there, FAT gives a folder no new time
            sources,
            tuple((each, below.get(each) or rules.below(each)) for each in entered),
        )


def is_recent(stamp: Stamp) -> bool:
    """Whether it may change again and keep these times."""
    changed = max(stamp[3:])
    return abs(time.time_ns() - changed) < (_TICK if changed % 1_000_000_000 else _COARSE_TICK)


def _with_files(rules: Rules, folder: Path, names: list[str]) -> Rules:
    """A .gitignore guards nothing, so a command that breaks one must not keep its own undo from working."""
    try:
        return rules.with_files(folder, names)
    except SythoriaError:
        return rules.with_files(folder, [name for name in names if name.lower() != ".gitignore"])


def _is_nested(known: _Known) -> bool:
    return known.folder.rules.repository is not known.inherited.repository


def _is_tracked(rules: Rules) -> bool:
    return bool(rules.repository and rules.repository.as_it_is_now().tracks(rules.folder[:-1]))


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def _sources(paths: Iterable[str]) -> tuple[tuple[str, Stamp | None], ...]:
    return tuple((path, _stamp(path)) for path in paths)


def _stamps(folder: str, names: Iterable[str]) -> dict[str, Stamp]:
    """Through the folder's handle where the system allows it, which spares a walk down the path for each file."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY) if os.stat in os.supports_dir_fd else None
    start, stamps = folder if handle is None else "", {}
    try:
        for name in names:
            try:
                stamp = stamp_of(os.lstat(start + name, dir_fd=handle))
            except FileNotFoundError:
                continue
            # A folder's own times tell only of its entries, which have their own stamps.
            stamps[name] = (stamp[0], 0, stamp[2], 0, 0) if stat.S_ISDIR(stamp[0]) else stamp
    finally:
        if handle is not None:
            os.close(handle)
    return stamps
