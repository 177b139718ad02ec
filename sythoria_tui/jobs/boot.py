"""Gives a job its process: by a fork where that is safe, else by running this file as a script.

A job and its app run from a copy of the package. They import lazily, so an upgrade would otherwise mix two versions.
"""

import atexit
import gc
import os
import socket
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_VERSION_FILE = "sythoria-version"  # beside the package in a copy. Each job that runs from the copy locks it


def spawn(data_folder: str, may_fork: bool) -> socket.socket:
    """A line to a new job. A fork shares what has been loaded, and suits a process that has done nothing else."""
    if sys.platform == "win32":
        raise OSError("Windows has no Unix sockets")
    script, (ours, theirs) = os.path.join(_PACKAGE, "jobs", "boot.py"), socket.socketpair()
    with theirs:
        if not (may_fork and sys.platform == "linux" and threading.active_count() == 1):
            command, nowhere = [sys.executable, "-P", script, data_folder], subprocess.DEVNULL
            subprocess.run(command, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere, check=False)
        elif child := os.fork():
            threading.Thread(target=os.waitpid, args=(child, 0), daemon=True).start()
        else:
            try:
                ours.close()
                _become_job(theirs.detach(), data_folder)
                atexit._run_exitfuncs()
            finally:
                os._exit(0)  # and not back into the program that it was forked from
    return ours


@cache
def import_from_copy(data_folder: str) -> None:
    """From now on, in this process. It blocks."""
    with suppress(OSError):  # with a full disk it still runs, but an upgrade may break it
        _import_from(os.path.join(_held_copy(os.path.join(data_folder, "code")), "sythoria_tui"))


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


def _become_job(line: int, data_folder: str) -> None:
    import fcntl

    os.setsid()
    if os.fork():  # so that it is nobody's child, and no cleanup of a process tree takes it along
        os._exit(0)
    gc.disable()  # until the job is up
    line, nowhere = fcntl.fcntl(line, fcntl.F_DUPFD_CLOEXEC, 3), os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
        os.set_inheritable(stream, True)
    for inherited in map(int, os.listdir("/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd")):
        if inherited > 2 and inherited != line:  # whoever reads such a pipe would wait for the job's end
            with suppress(OSError):
                os.close(inherited)
    try:
        import_from_copy(data_folder)
        main = import_module("sythoria_tui.job_process.main").main
    except Exception as error:
        os.write(line, f"{type(error).__name__}: {error}".encode(errors="replace"))
    else:
        main(line)


def _import_from(package: str) -> None:
    """Whatever has not been imported yet."""
    global _PACKAGE
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "sythoria_tui" and hasattr(module, "__path__"):
            module.__path__ = [os.path.join(package, *name.split(".")[1:])]
    _PACKAGE = package


if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(_PACKAGE))
    import_module("sythoria_tui")
    del sys.path[0]
    _become_job(0, sys.argv[1])
