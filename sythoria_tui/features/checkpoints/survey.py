"""Finding the paths of a folder that are not as they were listed.

It compares each file's times, as `git status` does. Git itself would not do: it sees no permission but the execute
bit, no empty folder and no file in a nested repository.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sythoria_tui.features.checkpoints.journal import Held
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.ignore import Rules, names_in, repository_root
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.repository import Repository
from sythoria_tui.workspace.git.runner import Git, GitError

MOST_FILES = 200_000
MOST_BYTES = 2 << 30
LARGEST_UNTRACKED = 10 << 20
_LARGEST_GROWN = 64 << 20  # of a file that was covered while it was small
_IGNORE_FILES = (".gitignore", ".sythoriaignore")
_TICK, _COARSE_TICK = 30_000_000, 2_000_000_000  # nanoseconds in which a second change may get the same time

Stamp = tuple[int, int, int, int, int]
_stamp = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")
_held = attrgetter("held")


class Seen(Struct, frozen=True, array_like=True, gc=False):
    stamp: Stamp
    held: Held | None = None  # None where it is not covered


Listing = dict[str, dict[str, Seen]]  # by folder, as a prefix of paths, and then by name


class _Quiet(NamedTuple):
    """A folder that was found just as it is listed, so that one comparison tells whether it still is."""

    own: Stamp | None  # while this holds, it has the same names
    stamps: dict[str, Stamp]
    folders: list[str]
    files: int


class TooLarge(Exception):
    """Its message completes "The folder …"."""


@dataclass
class Findings:
    unread: dict[str, Stamp] = field(default_factory=dict)  # covered paths that may have changed
    uncovered: dict[str, Stamp] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)  # nothing is listed under them any more, either
    files: int = 0
    size: int = 0  # of the unread


class Survey:
    def __init__(self, root: Path) -> None:
        self.root, self.listing = root, Listing()
        self._rules: dict[str, Rules] = {}
        self._quiet: dict[str, _Quiet] = {}
        self._ours = os.path.realpath(data_folder())
        self._in_doubt = True  # the ignore files may have changed since each path was judged
        self._index: tuple[int, ...] = ()
        self._doubted: set[str] = set()  # folders with something uncovered that git may have begun to track
        self._uncovered: set[tuple[int, ...]] | None = None

    def seen(self, path: str) -> Seen | None:
        name = path.rpartition("/")[2]
        return self.listing.get(path.removesuffix(name), {}).get(name)

    def note(self, path: str, seen: Seen | None) -> None:
        name = path.rpartition("/")[2]
        self._quiet.pop(path.removesuffix(name), None)
        if seen:
            self.listing.setdefault(path.removesuffix(name), {})[name] = seen
        else:
            self.listing.get(path.removesuffix(name), {}).pop(name, None)

    def below(self, path: str) -> Iterator[str]:
        """All that is listed under a path."""
        pending = [f"{path}/"]
        while pending:
            prefix = pending.pop()
            for name in self.listing.get(prefix, ()):
                yield prefix + name
                pending.append(f"{prefix}{name}/")

    def look(self, may_uncover: bool) -> Findings:
        """After a command, what was covered before it stays so, whatever it did to the ignore files."""
        if Path.home().resolve().is_relative_to(self.root):
            raise TooLarge("is or holds your home folder")
        self._uncovered = None
        if may_uncover and (index := Repository(repository_root(self.root)).index_stamp()) != self._index:
            self._index, self._rules = index, {}
            self._doubted = {each for each, names in self.listing.items() if not all(map(_held, names.values()))}
        found, pending, stop = Findings(), [""], current_stop()
        while pending:
            stop.check()
            pending += self._look_in(pending.pop(), found, may_uncover)
            if found.files > MOST_FILES:
                raise TooLarge(f"holds over {MOST_FILES:,} files")
            if found.size > MOST_BYTES:
                raise TooLarge(f"holds over {MOST_BYTES >> 30} GiB")
        return found

    def judged(self) -> None:
        """The findings of a look that could uncover have been noted."""
        self._in_doubt, self._doubted = False, set()

    def _look_in(self, prefix: str, found: Findings, may_uncover: bool) -> list[str]:
        """Returns the folders to look in next."""
        listed, quiet, own = self.listing.get(prefix, {}), self._quiet.get(prefix), None
        try:
            own = _stamp(os.stat(folder := f"{self.root}/{prefix}"))
            own = None if _is_recent(own) or os.name == "nt" else own  # there, FAT gives a folder no new time
            stamps = _stamps(folder, list(quiet.stamps) if quiet and own and quiet.own == own else os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            if not prefix:
                raise
            stamps = {}
        except OSError:  # it cannot be read, so what is listed stands
            return []
        if quiet and (quiet.own, quiet.stamps) == (own, stamps) and not (may_uncover and self._doubts(prefix)):
            found.files += quiet.files
            return quiet.folders
        if any(stamps.get(name) != (listed[name].stamp if name in listed else None) for name in _IGNORE_FILES):
            self._rules = {each: rules for each, rules in self._rules.items() if not each.startswith(prefix)}
            self._in_doubt = True
        judge_all, folders, files = may_uncover and self._doubts(prefix), [], found.files
        for name, stamp in stamps.items():
            old = listed.get(name)
            if old and old.stamp == stamp and not judge_all:
                is_covered = old.held is not None
            elif not (is_covered := self._covers(prefix, name, stamp, old, judge_all)):
                if not old or old.held or old.stamp != stamp:
                    found.uncovered[prefix + name] = stamp
            elif not (old and old.held and old.stamp == stamp):
                found.unread[prefix + name] = stamp
                found.size += stamp[1]
            if is_covered:
                if stat.S_ISDIR(stamp[0]):
                    folders.append(f"{prefix}{name}/")
                else:
                    found.files += 1
        found.gone += (prefix + name for name in listed.keys() - stamps.keys())
        if not judge_all and stamps == (as_listed := {name: seen.stamp for name, seen in listed.items()}):
            self._quiet[prefix] = _Quiet(own, as_listed, folders, found.files - files)
        return folders

    def _doubts(self, prefix: str) -> bool:
        return self._in_doubt or prefix in self._doubted

    def _covers(self, prefix: str, name: str, stamp: Stamp, old: Seen | None, judge_all: bool) -> bool:
        mode, size = stamp[:2]
        is_folder = stat.S_ISDIR(mode)
        stays = bool(old and old.held) and not judge_all
        if not stays:
            if name.lower() == ".git" or (is_folder and f"{self.root}/{prefix}{name}" == self._ours):
                return False
            if not judge_all and self._was_uncovered(stamp, old):
                return False
            rules = self._rules_in(prefix)
            if rules.protects(name, is_folder) or rules.ignores(name, is_folder):
                return False
        if is_folder or size <= (_LARGEST_GROWN if stays else LARGEST_UNTRACKED):
            return True
        with suppress(GitError):
            return bool(Git(self.root / prefix).run("ls-files", "--", f":(literal){name}"))
        return False

    def _was_uncovered(self, stamp: Stamp, old: Seen | None) -> bool:
        """Whether it is such a folder, or such a file under a new name, so that an undo must not take it for new."""
        if old:
            return stat.S_ISDIR(old.stamp[0]) and stat.S_ISDIR(stamp[0])
        if self._uncovered is None:
            everything = (seen for names in self.listing.values() for seen in names.values())
            self._uncovered = {seen.stamp[:4] for seen in everything if not seen.held}
        return stamp[:4] in self._uncovered

    def _rules_in(self, prefix: str) -> Rules:
        if prefix not in self._rules:
            name = prefix[:-1].rpartition("/")[2]
            above = (
                self._rules_in(prefix[: -len(name) - 1]).below(name) if prefix else Rules.above(self.root, self.root)
            )
            self._rules[prefix] = above.with_files(self.root / prefix, names_in(self.root / prefix))
        return self._rules[prefix]


def settled(stamp: Stamp) -> Stamp:
    """The stamp to list for a file that is read now. If it may change again unseen, no later stamp equals this one."""
    return (*stamp[:4], -1) if _is_recent(stamp) and not stat.S_ISDIR(stamp[0]) else stamp


def _is_recent(stamp: Stamp) -> bool:
    changed = max(stamp[3:])
    return abs(time.time_ns() - changed) < (_TICK if changed % 1_000_000_000 else _COARSE_TICK)


def _stamps(folder: str, names: list[str]) -> dict[str, Stamp]:
    """Through the folder's handle where the system allows it, which spares a walk down the path for each file."""
    if os.stat in os.supports_dir_fd:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with suppress(FileNotFoundError):  # one went meanwhile
                return {name: _stamp(os.lstat(name, dir_fd=handle)) for name in names}
        finally:
            os.close(handle)
    stamps = {}
    for name in names:
        with suppress(FileNotFoundError):
            stamps[name] = _stamp(os.lstat(folder + name))
    return stamps
