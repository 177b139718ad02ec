"""Telling a turn's changes from those made after it died, by another conversation, or long before it."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.features.checkpoints import journal
from sythoria_tui.features.checkpoints.journal import Applied, Change, Made, Record, Restored
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.versions import is_folder, parents

_DYING = 5_000_000  # nanoseconds from a kill until the watching process hears of it


class LastAlive:
    """A file whose time says until when this process ran commands, however it ended.

    A shell that waits on our pipe stamps it at a kill. For a power cut it is also stamped once a second.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._watch: tuple[threading.Event, subprocess.Popen[bytes] | None] | None = None

    def time(self) -> int:
        return self._file.stat().st_mtime_ns - _DYING if self._file.exists() else 0

    def start(self) -> None:
        if self._watch:
            return
        self._file.touch()
        stopped, shell = threading.Event(), None
        with suppress(OSError):  # there is none on Windows
            words = ["/bin/sh", "-c", 'read line; : > "$0"', str(self._file)]
            quiet = subprocess.DEVNULL
            shell = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True
            )
        self._watch = stopped, shell

        def beat() -> None:
            while not stopped.wait(1):
                self._stamp()

        threading.Thread(target=beat, name="sythoria-alive", daemon=True).start()

    def stop(self) -> None:
        if self._watch:
            (stopped, shell), self._watch = self._watch, None
            stopped.set()
            if shell:
                with shell:
                    shell.kill()
            self._stamp()

    def _stamp(self) -> None:
        with suppress(OSError):
            os.utime(self._file, ns=(time.time_ns() + _DYING,) * 2)


class Neighbours:
    """What other conversations have recorded as their own."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._read: dict[Path, tuple[int, list[Made]]] = {}

    def since(self, moment: int) -> Iterator[tuple[Path, Made]]:
        """Each with its store."""
        for file in self._home.parent.glob("*/journal"):
            with suppress(OSError, WorkspaceError):  # it has just been deleted, or is of no use to its owner either
                if file.parent != self._home and (status := file.stat()).st_mtime_ns >= moment - 2 * 10**9:
                    if self._read.get(file, (0,))[0] != status.st_size:
                        self._read[file] = status.st_size, list(filter(None, map(_deed, journal.read(file, Record))))
                    yield from ((file.parent, made) for made in self._read[file][1] if made.since >= moment)


def without(change: Change, other: Change) -> list[Change]:
    """What is left of a change to one path, given what another did to it meanwhile."""
    if change.before == other.after:  # theirs came just before
        return [change]
    pieces = Change(change.path, change.before, other.before), Change(change.path, other.after, change.after)
    return [each for each in pieces if each.before != each.after]


def changed_after(moment: int, top: Path, changes: Sequence[Change]) -> set[str]:
    """The paths that were changed after that time.

    A deletion leaves only its folder's time. Where a later new file explains that as well, it counts as earlier.
    """

    def is_late(path: str) -> bool:
        with suppress(OSError):
            return os.lstat(top / path).st_ctime_ns > moment
        return False

    late = {change.path for change in changes if change.after and is_late(change.path)}
    explained = {path.rpartition("/")[0] for path in late}
    arrived = {change.after for change in changes if change.path in late and not change.before}
    for change in changes:
        if not change.after and change.before in arrived and change.before and not change.before.is_folder:
            late.add(change.path)  # it was renamed
        elif not change.after:
            folder = next(each for each in reversed(["", *parents(change.path)]) if not each or is_folder(top, each))
            late.update([change.path] if folder not in explained and is_late(folder) else ())
    return late


def _deed(record: Record) -> Made | None:
    match record:
        case Made() if record.by != "late":
            return record
        case Restored():
            return Made(0, record.folder, record.changes, name=record.name, since=record.at, by="edit")
        case Applied():
            return Made(0, record.project, record.done, name=record.name, since=record.at, by="edit")
    return None
