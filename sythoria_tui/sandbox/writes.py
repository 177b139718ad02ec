"""When a confined command wrote nothing, so that a file from such a time is known to be someone else's."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from sythoria_tui.workspace.files.times import born, file_time

_TO_DISK, _ANYWHERE = b"write_bytes", b"wchar"  # the latter also counts a server's log and its answers


class Writes:
    """By the kernel's counts for the command's processes. `info` is the file that bubblewrap names the first one in."""

    def __init__(self, root: Path, info: int) -> None:
        self._root, self._info = root, info
        self._count: int | None = None
        self._since = 0  # when it was first found to be that
        self._quiet: dict[int, int] = {}  # the end of each stretch, by its start

    def sample(self) -> bool:
        """Whether it may have written since the last call."""
        now, count = file_time(), self._counted()
        if is_quiet := count is not None and count == self._count:
            self._quiet[self._since] = now
        else:
            self._count, self._since = count, time.time_ns()
        return not is_quiet

    def was_quiet(self, start: int, end: int) -> bool:
        return any(first < start and end < last for first, last in list(self._quiet.items()))

    def cannot_have_made(self, path: Path) -> bool:
        """Making an empty file or a link counts as no write, so only a file with content tells."""
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        files = [each for each in (inside if path.is_dir() and not path.is_symlink() else [path]) if _has_content(each)]
        return bool(files) and all(self.was_quiet(born(each) or 0, each.lstat().st_ctime_ns) for each in files)

    def _counted(self) -> int | None:
        """A process that has ended is counted with its parent. None before the command's start and after its end."""
        with suppress(OSError, ValueError):
            if first := re.search(rb'"child-pid": (\d+)', os.pread(self._info, 4096, 0)):
                processes = Path(f"/proc/{int(first[1])}/root/proc")
                if processes.stat().st_dev != os.stat("/proc").st_dev:  # else it is still being set up
                    counts = [*_counts(processes, _counter(self._root))]
                    return sum(counts) if counts else None
        return None


@cache
def _counter(root: Path) -> bytes:
    """Some file systems, such as tmpfs, do not count what goes to them."""
    own = Path("/proc/thread-self/io")
    with suppress(OSError), open(os.open(root, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb", 0) as nameless:
        before = _count(own, _TO_DISK)
        nameless.write(b"x")
        return _TO_DISK if _count(own, _TO_DISK) > before else _ANYWHERE
    return _ANYWHERE


def _counts(processes: Path, name: bytes) -> Iterator[int]:
    for process in filter(str.isdecimal, os.listdir(processes)):
        with suppress(OSError):  # it has just ended
            yield _count(processes / process / "io", name)


def _count(file: Path, name: bytes) -> int:
    words = file.read_bytes().split()
    return int(words[words.index(name + b":") + 1])


def _has_content(path: Path) -> bool:
    return not path.is_symlink() and path.is_file() and path.stat().st_size > 0
