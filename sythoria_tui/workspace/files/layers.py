"""The project's ignored files, which lie beneath a worktree and are not copied into it.

Commands get them through overlays, and the worktree's own folder is the upper layer of each. So it holds only what
was made or changed there, and a whiteout for what was deleted. This module reads the layers as the kernel does, for
whoever works outside those mounts.
"""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.whole import digest, write_atomic

_FILE = "layers.json"
_PLACEHOLDER = stat.S_IFREG | 0o404  # an empty file with a mode that nothing else has
_OPAQUE = "user.overlay.opaque"
_MOST_LINKS = 40


class Beneath(Struct, frozen=True):
    """An ignored file or folder."""

    is_folder: bool
    lowers: tuple[str, ...]  # its places in the worktrees that this one comes from, and last in the project


class Stored(Struct, frozen=True, kw_only=True):
    top: str  # of the user's repository, where commands see the worktree
    common_dir: str
    origins: tuple[str, ...]  # the tops that the lower layers lie in
    beneath: dict[str, Beneath]  # by its path from the top
    read_only: bool = False  # the system has no overlays


class Layers:
    """Takes and gives paths under `tree`, whichever layer holds them."""

    def __init__(self, tree: Path, stored: Stored) -> None:
        self.tree, self.top, self.common_dir = tree, Path(stored.top), Path(stored.common_dir)
        self.origins, self.beneath, self.read_only = stored.origins, stored.beneath, stored.read_only
        self._stored = stored

    def save(self) -> None:
        import json  # unlike msgspec, it carries the lone surrogates that stand for a name's undecodable bytes

        write_atomic(self.tree.with_name(_FILE), json.dumps(msgspec.to_builtins(self._stored)).encode())

    def in_use(self) -> Iterator[tuple[str, Beneath]]:
        """Those that still have their mount point. A file's is gone once the worktree has a copy of its own."""
        for name, entry in self.beneath.items():
            point = self.tree / name
            if os.path.realpath(point) == str(point) and (point.is_dir() if entry.is_folder else is_placeholder(point)):
                yield name, entry

    def upper_of_file(self, name: str) -> Path:
        """Its mount point is in the way, so a command's copy of a single file starts out in a folder apart."""
        return self.tree.with_name("files") / digest(os.fsencode(name))[:16] / name.rpartition("/")[2]

    def take_in_files(self) -> None:
        for name, entry in list(self.in_use()):
            if not entry.is_folder:
                with suppress(FileNotFoundError):
                    self.upper_of_file(name).replace(self.tree / name)

    def stack(self, path: Path) -> list[Path]:
        """Where it is on disk, topmost first: several places for a merged folder, and none if it does not exist."""
        parts = path.relative_to(self.tree).parts if path.is_relative_to(self.tree) else ()
        for depth in range(1, len(parts) + 1):
            if (entry := self.beneath.get(name := "/".join(parts[:depth]))) is None:
                continue
            point, lowers = self.tree / name, [*map(Path, entry.lowers)]
            if entry.is_folder and point.is_dir():
                places = [point, *filter(os.path.isdir, lowers)]
            elif not entry.is_folder and is_placeholder(point):
                places = _visible([self.upper_of_file(name), *lowers])
            else:
                break
            for part in parts[depth:]:
                places = _visible([place / part for place in places])
            return places
        return _visible([path])

    def on_disk(self, path: Path) -> Path:
        """A path that does not exist gives one that does not."""
        if places := self.stack(path):
            return places[0]
        return self.tree.with_name("deleted") / path.name if path.is_relative_to(self.tree) else path

    def names_in(self, folder: Path) -> list[str]:
        places = [place for place in self.stack(folder) if place.is_dir()]
        names = sorted({name for place in places for name in os.listdir(place)})
        return [name for name in names if _visible([place / name for place in places])]

    def resolved(self, path: Path) -> Path:
        """With its links followed as a command follows them, to whom the project's path means the worktree."""
        at, rest, links = Path(path.anchor), list(reversed(path.parts[1:])), 0
        while rest:
            if (name := rest.pop()) == "..":
                at = (self.top if at == self.tree else at).parent
                continue
            step = self.tree if at / name == self.top else at / name
            if (link := self.on_disk(step)).is_symlink() and (links := links + 1) <= _MOST_LINKS:
                target = link.readlink()
                at = Path(target.anchor) if target.is_absolute() else at
                rest += reversed(target.parts[target.is_absolute() :])
            else:
                at = step
        return at

    def bring_up(self, path: Path) -> None:
        """Before a file is written in the worktree's own folder, as the kernel would before a command writes it."""
        parts = path.relative_to(self.tree).parts
        steps = [self.tree.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
        if not any(step.relative_to(self.tree).as_posix() in self.beneath for step in steps):
            return
        if self.read_only and any(self.tree / name in steps for name, _ in self.in_use()):
            raise OSError(errno.EROFS, "this system has no overlays, so a worktree's ignored files are read-only")
        for step in steps:
            if is_whiteout(step):
                step.unlink()
                if step != path and sys.platform == "linux":
                    step.mkdir()
                    os.setxattr(step, _OPAQUE, b"y")
            elif (source := self.on_disk(step)) == step or not os.path.lexists(source):
                continue
            elif source.is_dir():
                step.mkdir(stat.S_IMODE(source.stat().st_mode))
            else:
                Path(shutil.copy2(source, self.tree.with_name("copy"))).replace(step)
                self.upper_of_file("/".join(parts)).unlink(missing_ok=True)


def layers_of(folder: Path) -> Layers | None:
    """Of the worktree that holds a resolved folder. None for any other, and where commands get no mounts."""
    worktrees = data_folder().resolve() / "worktrees"
    parts = folder.relative_to(worktrees).parts if folder.is_relative_to(worktrees) else ()
    tree = worktrees.joinpath(*parts[:2])
    return _load(tree) if len(parts) >= 2 and tree.with_name(_FILE).exists() else None


@lru_cache(maxsize=64)
def _load(tree: Path) -> Layers:
    import json

    return Layers(tree, msgspec.convert(json.loads(tree.with_name(_FILE).read_bytes()), Stored))


def make_placeholder(path: Path) -> None:
    path.touch()
    path.chmod(stat.S_IMODE(_PLACEHOLDER))


def is_placeholder(path: Path) -> bool:
    return (status := _status(path)) is not None and (status.st_mode, status.st_size) == (_PLACEHOLDER, 0)


def is_whiteout(path: Path) -> bool:
    return (status := _status(path)) is not None and _hides(status)


def make_whiteout(path: Path) -> None:
    os.mknod(path, stat.S_IFCHR, 0)


def is_opaque(folder: Path) -> bool:
    """Whether it was deleted and made again, so that nothing shows through it."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(folder, _OPAQUE) == b"y"
    return False


def _visible(places: Sequence[Path]) -> list[Path]:
    found: list[Path] = []
    for place in places:
        if (status := _status(place)) is None:
            continue
        if not stat.S_ISDIR(status.st_mode):
            return found or [place] * (not _hides(status))
        found.append(place)
        if is_opaque(place):
            break
    return found


def _hides(status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and not status.st_rdev


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except OSError:
        return None
