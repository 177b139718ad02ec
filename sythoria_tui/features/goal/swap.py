"""Putting the check's files as they were in the place of the model's, for the length of one command.

The model's versions are first copied to a folder of ours, with a record of where they belong. Three things put them
back: the process that made the swap; after a kill, a second process that waits for its lock; and after a power cut,
the next launch.
"""

import os
import random
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from sythoria_tui.workspace.files.whole import digest, write_atomic
from sythoria_tui.workspace.merging.versions import FOLDER, is_folder, look, parents

_KEPT_SUFFIX = ".sythoria-kept"


class Content(NamedTuple):
    data: bytes  # of a link: its target
    mode: int  # with the type's bits


class _Swapped(msgspec.Struct):
    path: bytes
    own: str  # the digest of what was there; empty for nothing
    stand_in: str


class _Record(msgspec.Struct):
    root: bytes
    files: list[_Swapped]
    new_folders: list[bytes]


class Swap:
    """`begin` and `end` block. `end` must follow `begin`, whether or not that raised."""

    def __init__(self, home: Path | None) -> None:
        """Without a `home`, the copies go among the system's temporary files."""
        self._folder = (home or Path(tempfile.gettempdir())) / f"sythoria-check-{os.urandom(8).hex()}"
        self._lock = _lock_of(self._folder)
        self._guardian: subprocess.Popen[bytes] | None = None

    def begin(self, root: Path, files: Mapping[str, Content | None]) -> None:
        """None stands for no file. Raises OSError where one cannot be put in place."""
        self._folder.mkdir(parents=True, mode=0o700)
        self._lock.acquire()
        record = _Record(os.fsencode(root), [], [])
        missing = {folder for path, old in files.items() if old for folder in parents(path)}
        missing = {folder for folder in missing if not is_folder(root, folder)}
        if blocked := [folder for folder in missing if os.path.lexists(root / folder)]:
            raise OSError(f"{min(blocked)} is no longer a folder")
        record.new_folders = [os.fsencode(folder) for folder in sorted(missing)]
        for number, (path, old) in enumerate(files.items()):
            if (own := _content(root, path)) in (FOLDER, "special"):
                raise OSError(f"{path} is no longer a file")
            if own:
                _copy(root / path, self._folder / str(number))
            record.files.append(_Swapped(os.fsencode(path), own, digest_of(old) if old else ""))
        write_atomic(self._folder / "record", msgspec.msgpack.encode(record))
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._folder],
            cwd=self._folder.anchor,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for folder in sorted(missing):
            (root / folder).mkdir()
        for path, old in files.items():
            if old:
                _write(root / path, old)
            else:
                (root / path).unlink(missing_ok=True)

    def end(self) -> list[str]:
        """Gives what the user must be told."""
        try:
            return _put_back(self._folder)
        finally:
            if self._guardian:
                self._guardian.kill()
                self._guardian.wait()
            self._lock.release()


def digest_of(content: Content) -> str:
    return "link " * stat.S_ISLNK(content.mode) + digest(content.data)


def recover(home: Path) -> list[str]:
    """Ends the swaps of processes that are gone, and gives what the user must be told. It blocks."""
    notices = []
    for record in home.glob("*/record"):
        with suppress(Timeout), _lock_of(record.parent).acquire(timeout=0):
            notices += _put_back(record.parent)
    return notices


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / "lock", thread_local=False)


def _put_back(folder: Path) -> list[str]:
    """Can be cut short and repeated. The copies stay until all are back."""
    notices = []
    with suppress(FileNotFoundError):
        record = msgspec.msgpack.decode((folder / "record").read_bytes(), type=_Record)
        root = Path(os.fsdecode(record.root))
        for number, swapped in enumerate(record.files if root.is_dir() else ()):
            path = os.fsdecode(swapped.path)
            try:
                notices += _put_one_back(root, path, swapped, folder / str(number))
            except OSError as error:
                return [f"{root / path} could not be put back ({error}). The model's files wait in {folder}."]
        for name in map(os.fsdecode, reversed(record.new_folders)):
            with suppress(OSError):  # something else is in it now
                if is_folder(root, f"{name}/__pycache__"):
                    shutil.rmtree(root / name / "__pycache__")
                if is_folder(root, name):
                    (root / name).rmdir()
        (folder / "record").unlink()
    shutil.rmtree(folder, ignore_errors=True)
    return notices


def _put_one_back(root: Path, path: str, swapped: _Swapped, copy: Path) -> list[str]:
    now = _content(root, path)
    is_untouched = now in (swapped.stand_in, "")
    if not swapped.own:
        if now and is_untouched:
            (root / path).unlink()
        return []
    if now == swapped.own != swapped.stand_in:
        return []
    for folder in parents(path):
        if not is_folder(root, folder):
            (root / folder).mkdir()  # it fails on a link, which must not be followed
    target = path if is_untouched else path + _KEPT_SUFFIX
    data = os.fsencode(os.readlink(copy)) if copy.is_symlink() else copy.read_bytes()
    _write(root / target, Content(data, copy.lstat().st_mode))
    if is_untouched:
        return []
    return [f"{path} was saved while the check ran as it was. That version stays, and the model's is in {target}."]


def _content(root: Path, path: str) -> str:
    return version.content if (version := look(root, path)) else ""


def _copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target, follow_symlinks=False)
    if not target.is_symlink():
        with open(target, "rb+") as file:
            os.fsync(file.fileno())
        shutil.copymode(source, target)


def _write(path: Path, content: Content) -> None:
    """It gets a new time, so that a build takes it up."""
    temporary = path.with_name(".sythoria-check.tmp")
    temporary.unlink(missing_ok=True)
    if stat.S_ISLNK(content.mode):
        os.symlink(content.data, temporary)
    else:
        write_atomic(temporary, content.data)
        temporary.chmod(stat.S_IMODE(content.mode))
        if path.suffix == ".py":  # Python trusts its cache while a source has the same size and whole second
            os.utime(temporary, (earlier := temporary.stat().st_mtime - random.randrange(2, 1 << 16), earlier))
    os.replace(temporary, path)


if __name__ == "__main__":
    with _lock_of(Path(sys.argv[1])).acquire(poll_interval=0.01):
        _put_back(Path(sys.argv[1]))
