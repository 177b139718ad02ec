"""Starts a job's process, which runs this file as a script. So it imports nothing of ours at the top.

A job runs from a copy of the package. Python imports lazily, and so an upgrade would otherwise mix two versions in it.
"""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from socket import socket
    from subprocess import Popen

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_VERSION_FILE = "sythoria-version"  # beside the package in a copy. Each job that runs from the copy locks it


def spawn(data_folder: str) -> "tuple[socket, Popen[bytes]]":
    """A line to a new job, and the process that ends as soon as it has forked the job off."""
    import socket
    import subprocess

    if sys.platform == "win32":
        raise OSError("Windows has no Unix sockets")
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", os.path.abspath(__file__), os.path.join(data_folder, "code")]
        nowhere = subprocess.DEVNULL
        return ours, subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere, start_new_session=True
        )


def build() -> str:
    """Differs between any two installations."""
    if _is_copy():
        return os.path.basename(os.path.dirname(_PACKAGE))
    return f"{zlib.crc32(os.fsencode(repr((_PACKAGE, sorted(_stamps(_PACKAGE)))))):08x}"


def version() -> str:
    with suppress(OSError), open(os.path.join(os.path.dirname(_PACKAGE), _VERSION_FILE)) as file:
        return file.read()
    from importlib import metadata

    try:
        return metadata.version("sythoria-tui")
    except metadata.PackageNotFoundError:
        return "unknown"


def _is_copy() -> bool:
    return os.path.exists(os.path.join(os.path.dirname(_PACKAGE), _VERSION_FILE))


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry.name, entry.stat().st_size, entry.stat().st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


def _held_copy(copies: str) -> str:
    """The folder of this build's copy, which is not removed while this process lives."""
    import fcntl

    os.makedirs(os.path.dirname(copies), mode=0o700, exist_ok=True)
    os.makedirs(copies, mode=0o700, exist_ok=True)
    copy = os.path.join(copies, build())
    turn = os.open(os.path.join(copies, "lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not os.path.exists(marker := os.path.join(copy, _VERSION_FILE)):
            _make_copy(copies, copy)
        fcntl.flock(os.open(marker, os.O_RDONLY), fcntl.LOCK_SH)
    finally:
        os.close(turn)
    return copy


def _make_copy(copies: str, copy: str) -> None:
    import fcntl
    import shutil

    for old in (entry.path for entry in os.scandir(copies) if entry.is_dir()):
        with suppress(BlockingIOError), open(marker := os.path.join(old, _VERSION_FILE), "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.unlink(marker)
            shutil.rmtree(old, ignore_errors=True)
    shutil.copytree(_PACKAGE, target := os.path.join(copy, "sythoria_tui"), dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):  # an installation may be read-only
        os.chmod(folder, 0o700)
    with open(os.path.join(copy, _VERSION_FILE), "w") as file:
        file.write(version())


def _main(copies: str) -> None:
    if os.fork():  # so that it is nobody's child, and no cleanup of a process tree takes it along
        os._exit(0)
    import gc

    gc.disable()  # until the job is up
    line = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    source = os.path.dirname(_PACKAGE)
    with suppress(OSError):  # with a full disk it still runs, but an upgrade may break it
        source = _held_copy(copies)
    try:
        sys.path.insert(0, source)
        import_module("sythoria_tui")
        del sys.path[0]
        main = import_module("sythoria_tui.job.main").main
    except Exception as error:
        os.write(line, f"{type(error).__name__}: {error}".encode(errors="replace"))
    else:
        main(line)


if __name__ == "__main__":
    _main(sys.argv[1])
