"""The clock that stamps files, and when one was made."""

import os
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

_COARSE_CLOCK = 5  # Linux's CLOCK_REALTIME_COARSE, which gives files their times
_STATX_BTIME, _AT_FDCWD, _AT_SYMLINK_NOFOLLOW = 0x800, -100, 0x100


def file_time() -> int:
    """No file that is made from now on gets an earlier time."""
    return time.clock_gettime_ns(_COARSE_CLOCK) if sys.platform == "linux" else time.time_ns() - 20_000_000


def born(path: Path) -> int | None:
    """When the file was made, which a rename does not change. None where the system does not say."""
    if sys.platform != "linux":
        with suppress(OSError, AttributeError):
            return int(path.lstat().st_birthtime * 1e9)
        return None
    with suppress(AttributeError, ImportError):  # os.stat does not ask Linux for it
        import ctypes

        answer = ctypes.create_string_buffer(256)
        failed = ctypes.pythonapi.statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
        if not failed and struct.unpack_from("I", answer)[0] & _STATX_BTIME:
            seconds, rest = struct.unpack_from("qI", answer, 80)
            return int(seconds * 10**9 + rest) or None
    return None
