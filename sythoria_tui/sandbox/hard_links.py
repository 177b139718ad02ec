"""Keeping a write to a hard link from changing the file's places outside the project.

uv and pnpm link every package to one store, which the user's other projects share. No mount can tell such a file from
its neighbours, and installing must go on working. So a few such files get copies of their own. A folder with many is
put under an overlay, and what commands change there replaces the files when they end, which breaks the link.
"""

import os
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox.namespace import Mounts, Namespace, shared
from sythoria_tui.workspace.files.layers import is_opaque, is_whiteout
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.scanner import Scanner, Stamp, Tree

_MOST_READ_ONLY = 100
_MOST_COPIED, _MOST_BYTES_COPIED = 1000, 32 << 20
_BELIEVED = 200  # times as long as a search took, unless a package has come or gone
_DAY = 86_400
_Links = dict[str, os.stat_result]


class Linked(NamedTuple):
    files: list[Path]  # to be read-only
    folders: list[Path]  # to be under an overlay


class _Searched(NamedTuple):
    signs: list[int]
    until: float
    has_many: bool


class HardLinks:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._listed: dict[str, tuple[Mapping[str, Stamp], _Links]] = {}
        self._own: tuple[Tree, frozenset[str], list[str]] = {}, frozenset(), []  # its folders, and what gave them
        self._searched: dict[str, _Searched] = {}
        self.has_overlays = True

    def guard(self, remade: Sequence[str], read_only: Collection[Path]) -> Linked:
        """Makes the copies, and gives what is left to mount."""
        links = _shared_with_outside(self._among_own_files(frozenset(f"{path}/" for path in read_only)))
        is_whole_project = len(links) > _MOST_READ_ONLY  # as after `cp -al`
        files = [
            path
            for path in map(Path, links)
            if not ((is_whole_project or self._is_ignored(path.parent)) and _unlink_from_others(path))
        ]
        return Linked(files, [Path(path) for path in remade if Path(path) not in read_only and self._has_many(path)])

    def _is_ignored(self, folder: Path) -> bool:
        """A build must be able to clear it."""
        return self._own[0][f"{folder}/".removeprefix(f"{self._scanner.root}/")].rules.only_tracked

    def _among_own_files(self, skipped: frozenset[str]) -> _Links:
        found, top, scanner = _Links(), f"{self._scanner.root}/", self._scanner
        if (tree := scanner.scan()) is not self._own[0] or skipped != self._own[1]:
            self._own = tree, skipped, [*_own_folders(tree, top, set(skipped))]
            self._listed = {prefix: self._listed[prefix] for prefix in self._own[2] if prefix in self._listed}
        for prefix in self._own[2]:
            try:
                stamps = scanner.stamps(prefix)
            except OSError:
                continue
            if not (known := self._listed.get(prefix)) or known[0] is not stamps:
                known = self._listed[prefix] = stamps, _links(top + prefix + name for name in tree[prefix].files)
            if known[1]:
                found |= {path: status for path, status in known[1].items() if f"{path}/" not in skipped}
        return found

    def _has_many(self, folder: str) -> bool:
        places = (Path(folder), Path(folder, ".pnpm"), *Path(folder).glob("lib/*/site-packages"))
        signs = [os.stat(place).st_ctime_ns for place in places if os.path.isdir(place)]
        known, start = self._searched.get(folder), time.monotonic()
        if known and known.signs == signs and start < known.until and (self.has_overlays or not known.has_many):
            return known.has_many
        links = _shared_with_outside(_links(_files_under(folder)))
        until = start + _BELIEVED * (time.monotonic() - start)
        has_many = len(links) > _MOST_COPIED or sum(each.st_size for each in links.values()) > _MOST_BYTES_COPIED
        if not (has_many and self.has_overlays):
            has_many = not all(_unlink_from_others(Path(path)) for path in links)
        self._searched[folder] = _Searched(signs, until, has_many)
        return has_many


class _Layered(Namespace):
    def __init__(self, folders: Sequence[Path], within: Sequence[str], writable: Sequence[Path]) -> None:
        (home := data_folder() / "layers").mkdir(parents=True, exist_ok=True, mode=0o700)
        for left in home.glob("mounts-*-*"):  # by a process that was killed
            if time.time() - left.stat().st_mtime > _DAY and not os.path.exists(f"/proc/{left.name.split('-')[1]}"):
                delete(left)
        mounts = Mounts(home)
        self._uppers = {folder: mounts.new_folder() for folder in folders}
        self._written: set[tuple[int, int, int]] = set()
        for folder, upper in self._uppers.items():
            shutil.copymode(folder, upper)
            mounts.overlay(folder, upper, [folder])
        super().__init__(mounts, within, writable)
        self._handles = {folder: os.open(folder, os.O_RDONLY) for folder in folders}  # a parent may be renamed

    def command_ended(self, was_last: bool) -> None:
        try:
            for folder, handle in self._handles.items():
                self._write_back(self._uppers[folder], Path(f"/proc/self/fd/{handle}"))
                with suppress(OSError):  # whoever emptied it meant to remove it, which a mount point forbids
                    if was_last:
                        folder.rmdir()
        finally:
            for handle in self._handles.values() if was_last else ():
                os.close(handle)

    def _write_back(self, upper: Path, lower: Path, is_whole: bool = False) -> None:
        names = os.listdir(upper)
        for name in set(os.listdir(lower)).difference(names) if is_whole else ():
            delete(lower / name)
        for source, target in ((upper / name, lower / name) for name in names):
            with suppress(FileNotFoundError):  # another command is still at work there
                status = source.lstat()
                if is_whiteout(source):
                    delete(target)
                elif stat.S_ISDIR(status.st_mode):
                    if target.is_symlink() or not target.is_dir():
                        target.unlink(missing_ok=True)
                        target.mkdir(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
                    self._write_back(source, target, is_whole or is_opaque(source))
                elif (state := (status.st_ino, status.st_mtime_ns, hash(source))) not in self._written:
                    self._written.add(state)
                    _put(source, target)


def layered(
    folders: Sequence[Path], within: Sequence[str], writable: Sequence[Path]
) -> AbstractContextManager[Namespace]:
    """Each folder under an overlay, for as long as a command runs."""
    return shared((*folders, *within), lambda: _Layered(folders, within, writable))


def _put(source: Path, target: Path) -> None:
    """The old file stays until the new one is whole, as the disk may be full."""
    staged = target.with_name(f".sythoria-{os.urandom(4).hex()}")
    try:
        try:
            os.link(source, staged, follow_symlinks=False)
        except OSError:
            if not (source.is_symlink() or source.is_file()):
                return delete(target)
            shutil.copy2(source, staged, follow_symlinks=False)
        if target.is_dir() and not target.is_symlink():
            delete(target)
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)  # a rename between two links to one file leaves both


def _own_folders(tree: Tree, top: str, skipped: set[str]) -> Iterator[str]:
    for prefix, folder in tree.items():
        if folder.remade or folder.unread or top + prefix in skipped:
            skipped.update(f"{top}{prefix}{name}/" for name in folder.folders)
        else:
            yield prefix


def _files_under(top: str) -> Iterator[str]:
    pending = [top]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    yield entry.path


def _links(paths: Iterable[str]) -> _Links:
    found = {}
    for path in paths:
        try:
            if (status := os.lstat(path)).st_nlink > 1 and stat.S_ISREG(status.st_mode):
                found[path] = status
        except OSError:
            continue
    return found


def _shared_with_outside(links: _Links) -> _Links:
    places = defaultdict[int, int](int)
    for status in links.values():
        places[status.st_ino] += 1
    return {path: status for path, status in links.items() if places[status.st_ino] < status.st_nlink}


def _unlink_from_others(path: Path) -> bool:
    """The file stays just as it is, but for its inode."""
    copy = path.with_name(f".sythoria-{os.urandom(4).hex()}")
    try:
        shutil.copy2(path, copy)
        with suppress(OSError):  # only root may give a file away
            os.chown(copy, path.stat().st_uid, path.stat().st_gid)
        copy.replace(path)
    except OSError as error:
        with suppress(OSError):
            copy.unlink()
        return isinstance(error, FileNotFoundError)
    return True
