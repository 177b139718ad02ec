"""Finding, in a folder's whole tree, what a confined command may not read and what it may not write."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.confinement import STEERING
from sythoria_tui.sandbox.system import Unavailable
from sythoria_tui.workspace.files.ignore import Rules, is_private_key, names_in, repository_root

_NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "dist-packages", "__pycache__"})
_MAY_BE_A_KEY = frozenset({"", ".json", ".txt", ".priv", ".private", ".rsa", ".pk", ".bak", ".old"})
_KEY_START = 1024
_MOST_FOLDERS = 100_000
_SETTLED_NANOSECONDS = 2 * 10**9  # a second change within one tick of the file system's clock would not show
_Stamps = tuple[tuple[int, int, int], ...]


class Steering(NamedTuple):
    """The identity of an entry that steers us or git. It stays when a folder above it is renamed."""

    folder_inode: int
    name: str
    link: str  # where it points, if it is a link


@dataclass
class Findings:
    secrets: list[str] = field(default_factory=list)
    steering: dict[Steering, str] = field(default_factory=dict)  # with each one's path


class _Listing(NamedTuple):
    changed: tuple[int, int] | None  # the folder's inode and last change; None if that is too recent to trust
    inherited: _Stamps  # of the ignore files above it
    ignore_files: list[str]
    watched: list[str]  # those, and the twin folder where more may appear
    stamps: _Stamps  # of what is watched
    below: list[tuple[str, Rules]]
    found: Findings


class Survey:
    """Lists a folder again only when it has changed. In a worktree, the ignore files of `twin` count as well."""

    def __init__(self, root: Path, twin: Path | None = None, denied: Callable[[Path], bool] | None = None) -> None:
        self.denied = denied
        self._root, self._twin = str(root), twin and str(twin)
        self._listings: dict[str, _Listing] = {}
        self._complete: Findings | None = None  # the last ones, if every folder could be listed

    def take(self) -> Findings:
        rules, inherited = self._inherited()
        if self._complete and self._listings[self._root].inherited == inherited and self._is_unchanged():
            return self._complete
        found, listings, is_complete = Findings(), {}, True
        pending = [(self._root, rules, inherited)]
        while pending:
            folder, rules, inherited = pending.pop()
            try:
                listings[folder] = listing = self._listing(folder, rules, inherited)
            except OSError:
                is_complete = False
                if os.path.isdir(folder):  # what cannot be searched stays shut
                    found.secrets.append(folder)
                continue
            if len(listings) > _MOST_FOLDERS:
                raise Unavailable(f"{self._root} has over {_MOST_FOLDERS:,} folders to search. Work in a smaller one.")
            found.secrets += listing.found.secrets
            found.steering |= listing.found.steering
            if listing.below:
                inherited += _stamps(listing.ignore_files)
                pending += [(path, below, inherited) for path, below in listing.below]
        self._listings, self._complete = listings, found if is_complete else None
        return found

    def _is_unchanged(self) -> bool:
        with suppress(OSError):
            return all(map(_is_current, self._listings, self._listings.values()))
        return False

    def _inherited(self) -> tuple[Rules, _Stamps]:
        root = Path(self._root)
        rules, at = Rules(), repository_root(root)
        files: list[str] = []
        for name in root.relative_to(at).parts:
            own = _ignore_files(str(at), names_in(at))
            rules, at, files = _with(rules, own).below(name), at / name, files + own
        return rules, _stamps(files)

    def _listing(self, folder: str, rules: Rules, inherited: _Stamps) -> _Listing:
        known = self._listings.get(folder)
        if known and known.inherited == inherited and _is_current(folder, known):
            return known
        status, twins = os.stat(folder), [self._twin + folder[len(self._root) :]] if self._twin else []
        twin_stamps = _stamps(twins)
        with os.scandir(folder) as scan:
            entries = list(scan)
        files = _ignore_files(folder, [entry.name for entry in entries])
        files += [file for twin in twins for file in _ignore_files(twin, names_in(Path(twin)))]
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
        changed = (status.st_ino, status.st_ctime_ns) if is_settled else None
        listing = _Listing(changed, inherited, files, twins + files, twin_stamps + _stamps(files), [], Findings())
        rules = _with(rules, files)
        for entry in entries:
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if name.lower() in STEERING:
                link = os.readlink(entry) if entry.is_symlink() else ""
                listing.found.steering[Steering(status.st_ino, name, link)] = entry.path
            skipped = rules.protects(name, is_folder) and not _is_environment(entry)
            if skipped or _holds_a_key(entry) or (self.denied and self.denied(Path(entry.path))):
                listing.found.secrets.append(entry.path)
            elif is_folder and name not in _NOT_SEARCHED:
                listing.below.append((entry.path, rules.below(name)))
        return listing


def secrets_above(root: Path) -> list[str]:
    """For a project within a repository, those in the folders on the way down to it. The rest may be vast."""
    rules, at = Rules(), repository_root(root)
    secrets: list[str] = []
    for step in root.relative_to(at).parts:
        names = [name for name in names_in(at) if name != step]
        rules = _with(rules, _ignore_files(str(at), names))
        protected = (at / name for name in names if rules.protects(name, os.path.isdir(at / name)))
        secrets += [str(path) for path in protected if not _is_environment(path)]
        rules, at = rules.below(step), at / step
    return secrets


def _is_current(folder: str, listing: _Listing) -> bool:
    status = os.stat(folder)
    if (status.st_ino, status.st_ctime_ns) != listing.changed:
        return False
    return not listing.watched or _stamps(listing.watched) == listing.stamps


def _ignore_files(folder: str, names: list[str]) -> list[str]:
    return [os.path.join(folder, name) for name in names if name.lower() == ".sythoriaignore"]


def _with(rules: Rules, ignore_files: list[str]) -> Rules:
    for path in map(Path, ignore_files):
        rules = rules.with_files(path.parent, [path.name])
    return rules


def _stamps(paths: list[str]) -> _Stamps:
    stamps = []
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            stamps.append((status.st_ino, status.st_ctime_ns, status.st_size))
    return tuple(stamps)


def _is_environment(entry: os.DirEntry[str] | Path) -> bool:
    """Some call their virtual environment .env."""
    return entry.name.startswith(".env") and os.path.isfile(os.path.join(entry, "pyvenv.cfg"))


def _holds_a_key(entry: os.DirEntry[str]) -> bool:
    if os.path.splitext(entry.name)[1] not in _MAY_BE_A_KEY or not entry.is_file(follow_symlinks=False):
        return False
    with suppress(OSError), open(os.open(entry, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return is_private_key(file.read(_KEY_START).decode("utf-8-sig", errors="replace"))
    return False
